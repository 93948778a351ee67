"""Does a patch add one real test, which fails today just as the traceback does?"""

import ast
from collections import Counter
from dataclasses import replace

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_name
from reflexion_engine.diagnose.crash import Crash, origin_of
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.judge.reading.file import MODULE, Tests
from reflexion_engine.judge.suite.comparison import compare
from reflexion_engine.judge.targets import describe, failures_in
from reflexion_engine.judge.trial import Trial
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.scope import is_test_file, why_read_only
from reflexion_sandbox.globs import matches

_ESCAPES = ("a skip or an expected failure", "a way to swallow an error")


class NewTestOnly:
    def objection(
        self, environment: Environment, evidence: Evidence, change: FileChange
    ) -> str | None:
        project, path = environment.project, change.path
        if matches(path, environment.settings.read_only, anywhere=True):
            return f"{path} is listed in the setting `read_only`."
        if not is_test_file(project, path) or why_read_only(project, path) != "a test":
            return f"{path} is not a test file. Only add the test: the fix comes afterwards."
        old, new = (Tests(view(text)) for text in (change.before or "", change.after))
        if _statements(old) - _statements(new):
            return f"What {path} already holds is read-only. Only add a test, and its imports."
        return None

    def trim(self, patch: Patch) -> tuple[Patch, str]:
        return patch, ""


def _statements(tests: Tests) -> Counter[str]:
    outside = getattr(tests.parts[MODULE], "body", ())
    found = Counter(
        ast.dump(it) for it in outside if not isinstance(it, ast.Import | ast.ImportFrom)
    )
    found.update(f"{name} {ast.dump(it)}" for name, it in tests.parts.items() if name != MODULE)
    return found + Counter(map(str, tests.file.imports.items()))


def new_tests(patch: Patch) -> list[str]:
    """The node ids of the test functions that it adds."""
    return [
        f"{change.path}::{name.replace('.', '::')}"
        for change in patch.changes
        for name in Tests(view(change.after)).parts
        if name.rpartition(".")[2].startswith("test")
        and name not in Tests(view(change.before or "")).parts
    ]


def check_asserts(crash: Crash, trial: Trial) -> Rejected | None:
    reason = _flaw(crash, trial)
    return Rejected("refused", reason) if reason else None


def _flaw(crash: Crash, trial: Trial) -> str | None:
    patch = trial.patch
    tests = new_tests(patch)
    if len(tests) != 1 or len(patch.changes) != 1 or tests[0].endswith("'"):
        return "Add exactly one test function, with a new name, in one file."
    said = "\n".join(failure.message for failure in crash.failures)
    files = {suspect.file for suspect in trial.context.evidence.suspects}
    if Unfit(trial.context.environment, files, said).secret_in(patch):
        return "The test holds what looks like a secret. Use a short, made-up value."
    file = Tests(view(patch.changes[0].after))
    test = file.parts[tests[0].partition("::")[2].replace("::", ".")]
    if escapes := [it for it in _ESCAPES if file.means(test, set())[it]]:
        return f"The test has {escapes[0]}. Let the exception through."
    crashes = {"Exception", "BaseException", *(it.exception for it in crash.failures)}
    for claim in file.assertions(test):
        if claim.kind == "raises":
            classes = (node for it in claim.operands for node in ast.walk(it))
            if crashes.isdisjoint(map(last_name, classes)):
                return None
        elif _says_something(file, claim.kind, claim.operands):
            return None
    return "The test must assert the right behaviour: the value, or the proper exception."


def _says_something(file: Tests, kind: str, operands: tuple[ast.expr, ...]) -> bool:
    shapes = {ast.dump(file.resolved(operand)) for operand in operands}
    has_a_way_out = any(isinstance(it, ast.BoolOp) for it in operands)
    is_computed = any(map(file.work, operands)) or "_" in kind
    return is_computed and len(shapes) == len(operands) and not has_a_way_out


def check_reproduces(crash: Crash, trial: Trial) -> Rejected | None:
    environment, patch = trial.context.environment, trial.patch
    project, (test,), change = environment.project, new_tests(patch), patch.changes[0]
    request = baseline_request(environment.settings, [change.path])
    report = trial.context.runs.run(request, patch)
    own = {t: r for t, r in report.results.items() if function_of(t) in (test, change.path)}
    wanted = f"It must fail with {crash.describe(project)}."
    failed = [result for result in own.values() if result.failure]
    if not failed:
        what = "does not fail on today's code" if own else "is not collected"
        return Rejected("still_failing", f"The new test {what}. {wanted}")
    for result in failed:
        if result.uncollected or not crash.is_shown_by(project, result):
            frame = origin_of(project, result.failure) if result.failure else None
            where = f"in `{frame.function}`" if frame else "in the test itself"
            reason = describe({result.node_id: result}, f"fails otherwise, {where}")
            return Rejected("still_failing", f"{reason}\n{wanted}", (result,))
    others = {t: r for t, r in report.results.items() if t not in own}
    if change.before is not None and any(r.outcome != "passed" for r in others.values()):
        before = trial.context.runs.run(request, NO_PATCH)
        if broken := compare(before, replace(report, results=others)).broken:
            return Rejected("regression", describe(broken, "fails now"), failures_in(broken))
    return None
