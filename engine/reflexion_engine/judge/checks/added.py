"""Does a patch only add tests, each of which always passes and notices a mutant?"""

import ast
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reflexion_engine.code.python_file import PythonFile, versions, view
from reflexion_engine.code.syntax import Import, bound_names, is_docstring
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.judge.checks import SUITE_AGREES
from reflexion_engine.judge.checks.reproduces import NewTestOnly, new_tests
from reflexion_engine.judge.checks.text import check_scope, check_syntax
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.strength import SurvivingMutant
from reflexion_engine.judge.suite.comparison import compare
from reflexion_engine.judge.targets import describe, failures_in, listed
from reflexion_engine.judge.trial import Check, Policy, Trial
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest

# A set of two has the wrong order under half of all seeds.
_MOST_SEEDS, _LEAST_SEEDS = 7, 3
_SECONDS_FOR_SEEDS = 5.0
_SHARED_SET_UP = re.compile(
    r"\b(autouse|pytestmark|pytest_\w+|load_tests|(?i:(async)?(set_?up|tear_?down)\w*))\s*[=(]"
)
_READS_THE_CODE = re.compile(
    r"\b(__code__|__(kw)?defaults__|(f|gi|cr)_code|co_(code|consts|names)|getsource\w*)\b"
    r"|\b(import|from) (dis|marshal)\b"
)


def adding(mutants: Sequence[SurvivingMutant], *, is_second_proof: bool = False) -> Policy:
    """The policy of `add-tests`, for tests that are meant to notice these mutants.

    In a second proof one such test is enough, since the others' mutants may lie on lines that only
    the new tests reach.
    """
    files = {mutant.survivor.file for mutant in mutants}
    notices: Check = partial(_check_notices, mutants, is_second_proof)
    ignores_text: Check = partial(_check_ignores_text, files)
    return Policy(
        (check_scope, check_syntax, _check_only_adds, partial(_check_claims, files)),
        (
            _check_passes,
            notices,
            ignores_text,
            _check_steady,
            _check_leaves_no_trace,
            *SUITE_AGREES,
            _check_in_suite,
        ),
        NewTestOnly(),
    )


def blind_request(environment: Environment, tests: Sequence[str]) -> RunRequest:
    """A run of those among the tests that the user's own run would hold."""
    return replace(baseline_request(environment.settings, ()), only=tuple(tests), blind=True)


def noticing(
    environment: Environment, patch: Patch, tests: Sequence[str], mutant: SurvivingMutant
) -> set[str]:
    """Those of the patch's tests that fail on the mutant. They must be known to pass blind."""
    report = environment.run(blind_request(environment, tests), patch.then(mutant.patch))
    return {function_of(result.node_id) for result in report.failed}.intersection(tests)


def _check_only_adds(trial: Trial) -> Rejected | None:
    """Does it leave the other tests as they were? New code can change them with no edit."""
    for change in trial.patch.changes:
        if reason := _effect_on_others(*versions(change)):
            advice = "Keep what a new test needs inside that test."
            return Rejected("refused", f"In {change.path}, {reason}. {advice}")
    return None


def _effect_on_others(old: PythonFile, new: PythonFile) -> str | None:
    known = set(map(ast.dump, old.tree.body))
    added = [it for it in new.tree.body if ast.dump(it) not in known and not is_docstring(it)]
    for statement in added:
        if not (isinstance(statement, Import) or bound_names([statement])):
            return f"line {statement.lineno} would run for every test"
    before, after = (len(_SHARED_SET_UP.findall(file.text)) for file in (old, new))
    if old.symbols and after > before:
        return "new set-up would apply to the other tests too"
    if taken := _shadowed(old, new, added):
        return f"the name `{min(taken)}` is in use already"
    return None


def _shadowed(old: PythonFile, new: PythonFile, added: list[ast.stmt]) -> set[str]:
    """The names that old code relies on and that now mean something else, such as a fixture's."""
    nodes = list(ast.walk(old.tree))
    used = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load)}
    used |= {it.arg for it in nodes if isinstance(it, ast.arg)}
    starred = {
        it.module for it in nodes if isinstance(it, ast.ImportFrom) and it.names[0].name == "*"
    }
    same_imports = {
        name
        for name, dotted in new.imports.items()
        if old.imports.get(name) == dotted or dotted.rpartition(".")[0] in starred
    }
    bound = bound_names(added) - same_imports
    bound |= bound_names(it for it in added if not isinstance(it, Import))
    defined = Counter(it.name for it in old.symbols if not it.nested)
    fresh = Counter(it.name for it in new.symbols if not it.nested) - defined
    methods = {name.rpartition(".")[2] for name in fresh if name.rpartition(".")[0] in defined}
    attributes = {it.attr for it in nodes if isinstance(it, ast.Attribute)}
    classes = {it.name for it in old.symbols if it.is_class}
    return (bound & used) - classes | (fresh.keys() & defined.keys()) | (methods & attributes)


def _check_claims(files: set[str], trial: Trial) -> Rejected | None:
    """Does each new test assert something, about behaviour, that may be written down?"""
    patch = trial.patch
    if not (tests := new_tests(patch)):
        return Rejected("refused", "Add a test function whose name starts with `test`.")
    added = "".join(line for c in patch.changes for hunk in c.hunks for line in hunk.lines)
    if found := _READS_THE_CODE.search(added):
        return Rejected("refused", f"`{found[0]}` looks at the code. Check what the code does.")
    if reason := Unfit(trial.context.environment, files).why(patch):
        return Rejected("refused", reason)
    for change in patch.changes:
        file = Tests(view(change.after))
        for test in (it for it in tests if file_of(it) == change.path):
            if not file.assertions(file.parts[test.partition("::")[2].replace("::", ".")]):
                return Rejected("refused", f"{test} asserts nothing.")
    return None


def _check_passes(trial: Trial) -> Rejected | None:
    """Do they pass blind, as mutants run? Otherwise any mutant would seem to be noticed."""
    request = blind_request(trial.context.environment, new_tests(trial.patch))
    report = trial.context.runs.run(request, trial.patch)
    if report.changed_files:
        return Rejected("refused", f"The new tests rewrite {listed(report.changed_files)}.")
    return _unless_all_pass(trial, report, "fails on the real code")


def _check_notices(
    mutants: Sequence[SurvivingMutant], is_one_enough: bool, trial: Trial
) -> Rejected | None:
    idle = tests = new_tests(trial.patch)
    for mutant in mutants:
        found = noticing(trial.context.environment, trial.patch, idle, mutant)
        idle = [test for test in idle if test not in found]
        if not idle or (is_one_enough and idle != tests):
            return None
    return Rejected("still_failing", f"With each of the faults, {listed(idle)} still passes.")


def _check_ignores_text(files: set[str], trial: Trial) -> Rejected | None:
    """Do they pass on code that does the same, and whose text cannot be read?"""
    environment = trial.context.environment
    project = environment.project
    opaque = Patch.of(
        project.change(path, f"exec(compile(bytes.fromhex('{text}'), __file__, 'exec'))\n")
        for path, text in ((path, project.files[path].hex()) for path in files)
    )
    request = blind_request(environment, new_tests(trial.patch))
    report = environment.run(request, trial.patch.then(opaque))
    return _unless_all_pass(trial, report, "depends on how the code is written, and so fails")


def _check_steady(trial: Trial) -> Rejected | None:
    """Do they pass in new processes too, under other hash seeds and in either order?"""
    tests = tuple(new_tests(trial.patch))
    deadline = time.monotonic() + _SECONDS_FOR_SEEDS
    for seed in range(1, _MOST_SEEDS + 1):
        if seed > _LEAST_SEEDS and time.monotonic() > deadline:
            break
        tests = tests[::-1]
        request = replace(as_user(trial.context.environment), only=tests, seed=seed)
        report = trial.context.runs.run(request, trial.patch)
        if rejection := _unless_all_pass(trial, report, "fails on some runs"):
            return rejection
    return None


def _check_leaves_no_trace(trial: Trial) -> Rejected | None:
    """Do the older tests of their files pass after them? In the suite the new ones come last."""
    runs, tests = trial.context.runs, new_tests(trial.patch)
    files = tuple(change.path for change in trial.patch.changes)
    request = replace(baseline_request(runs.environment.settings, ()), only=(*tests, *files))
    after = runs.run(request, trial.patch)
    broken = compare(runs.run(request), after).broken if after.failed else {}
    if not broken:
        return None
    return Rejected("regression", describe(broken, "fails after a new test"), failures_in(broken))


def _check_in_suite(trial: Trial) -> Rejected | None:
    return _unless_all_pass(trial, trial.suite.after, "fails in a run of the suite")


def _unless_all_pass(trial: Trial, report: RunReport, fails: str) -> Rejected | None:
    unmet: dict[str, TestResult | None] = {}
    for test in new_tests(trial.patch):
        own = {t: r for t, r in report.results.items() if function_of(t) in (test, file_of(test))}
        if not own:
            return Rejected("still_failing", f"The suite does not run {test}.")
        unmet |= {t: r for t, r in own.items() if r.outcome != "passed" or r.subtests}
    return Rejected("still_failing", describe(unmet, fails), failures_in(unmet)) if unmet else None
