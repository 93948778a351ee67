"""Whether a test that fails on both sides of a change fails worse. Failing later is progress."""

import ast
from typing import get_args

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import statement_at
from reflexion_sandbox.report import CRASH, TIMEOUT, Failure, Phase, TestResult

Texts = tuple[Project, Project]
"""The project without the change and with it."""

_FAILED_CHECKS = ("AssertionError", "Failed", "DocTestFailure")
_ENDS_THE_RUN = {TIMEOUT: "hangs", CRASH: "ends the test process"}
_PHASES = get_args(Phase)


def is_failed_check(failure: Failure) -> bool:
    return failure.exception in _FAILED_CHECKS


def how_worse(old: TestResult, new: TestResult, texts: Texts | None) -> str | None:
    """Words that complete a sentence which starts with the test."""
    was, now = old.failure, new.failure
    if was is None or now is None or was.exception in _ENDS_THE_RUN:
        return None
    if now.exception in _ENDS_THE_RUN and (new.uncollected or not old.uncollected):
        return f"failed before, and now {_ENDS_THE_RUN[now.exception]}"
    progress = _PHASES.index(now.phase) - _PHASES.index(was.phase)
    if not progress and texts and not (old.subtests or new.subtests):
        progress = _progress_in_the_test(old, new, texts)
    if progress < 0:
        return "failed before, and now fails earlier"
    if not progress and is_failed_check(was) and not is_failed_check(now):
        return "failed a check before, and now raises"
    return None


def _progress_in_the_test(old: TestResult, new: TestResult, texts: Texts) -> int:
    """How many lines further the test gets. It is 0 where lines cannot tell."""
    was, now = _failing_step(old, texts[0]), _failing_step(new, texts[1])
    if was is None or now is None or ast.dump(was[1]) == ast.dump(now[1]):
        return 0
    # In a loop, an earlier line may belong to a later round.
    return 1 if was[2] and now[2] else now[0] - was[0]


def _failing_step(result: TestResult, project: Project) -> tuple[int, ast.stmt, bool] | None:
    """The test's own statement that failed: its line within the test, and if a loop holds it."""
    place, frames = result.place, result.failure.frames if result.failure else ()
    frame = next((frame for frame in frames if place and frame.path == place.path), None)
    if place is None or frame is None or frame.line < place.line:
        return None
    file = project.view(place.path)
    if (statement := statement_at(file, frame.line)) is None:
        return None
    is_repeated = any(isinstance(up, ast.For | ast.While) for up in file.ancestors(statement))
    return statement.lineno - place.line, statement, is_repeated
