"""Does a patch only add tests, each of which always passes and notices a mutant?"""

import ast
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from reflexion_engine.code.python_file import PythonFile, versions, view
from reflexion_engine.code.syntax import Assignment, Definition, Import, bound_names, is_docstring
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.judge.checks import SUITE_AGREES
from reflexion_engine.judge.checks.reproduces import NewTestOnly, new_tests
from reflexion_engine.judge.checks.text import check_scope, check_syntax
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.strength import SurvivingMutant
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
_REACHES_OTHER_TESTS = re.compile(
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
        (_check_passes, notices, ignores_text, _check_steady, *SUITE_AGREES, _check_in_suite),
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
    """Does it leave the other tests as they were? New code can change them without editing them."""
    for change in trial.patch.changes:
        old, new = versions(change)
        known = set(map(ast.dump, old.tree.body))
        added = [it for it in new.tree.body if ast.dump(it) not in known and not is_docstring(it)]
        if stray := [it for it in added if not _only_defines(it)]:
            reason = f"Line {stray[0].lineno} of {change.path} would run for every test."
        elif len(_REACHES_OTHER_TESTS.findall(new.text)) > len(
            _REACHES_OTHER_TESTS.findall(old.text)
        ):
            if change.before is None:
                continue
            reason = f"New set-up in {change.path} would apply to its other tests too."
        elif taken := _shadowed(old, new):
            reason = f"{change.path} already uses the name `{min(taken)}`, so leave that as it is."
        else:
            continue
        return Rejected("refused", f"{reason} Keep what a new test needs inside that test.")
    return None


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, Assignment):
        return bool(bound_names([statement]))
    return isinstance(statement, Definition | Import)


def _shadowed(old: PythonFile, new: PythonFile) -> set[str]:
    """The names in use that now mean something else, such as a fixture's or an earlier test's."""
    nodes = list(ast.walk(old.tree))
    used = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load)}
    used |= {it.arg for it in nodes if isinstance(it, ast.arg)}
    starred = [it for it in nodes if isinstance(it, ast.ImportFrom) and it.names[0].name == "*"]
    modules = {it.module for it in starred}
    as_before = {
        name
        for name, dotted in new.imports.items()
        if old.imports.get(name) == dotted or dotted.rpartition(".")[0] in modules
    }
    known = set(map(ast.dump, old.tree.body))
    classes = {it.name for it in old.symbols if it.is_class}
    fresh = bound_names(it for it in new.tree.body if ast.dump(it) not in known)
    twice = {name.rstrip("'") for name in Tests(new).parts.keys() - Tests(old).parts if "'" in name}
    names = [it.name for it in new.symbols if it.is_class]
    return (
        (fresh & used) - as_before - classes | twice | {it for it in classes if names.count(it) > 1}
    )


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
