"""Whether a test that fails on both sides of a change fails worse. Failing later is progress."""

import ast
from collections.abc import Iterator
from typing import Any, get_args

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import statement_at
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import CRASH, TIMEOUT, Failure, Frame, Phase, TestResult

Texts = tuple[Project, Project]
"""The project without the change and with it."""

_FAILED_CHECKS = ("AssertionError", "Failed", "DocTestFailure")
_ENDS_THE_RUN = {TIMEOUT: "hangs", CRASH: "ends the test process"}
_PHASES = get_args(Phase)
_MOST_ROUNDS = 10_000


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
    if not progress and texts and not (old.subtests or new.subtests or old.uncollected):
        progress = _progress(old, new, texts)
    if progress < 0:
        return "failed before, and now fails earlier"
    if not progress and is_failed_check(was) and not is_failed_check(now):
        return "failed a check before, and now raises"
    return None


def _progress(old: TestResult, new: TestResult, texts: Texts) -> int:
    """Above 0 if the test gets further, or may, and below 0 if it stops sooner. It follows the
    test and then its helpers, frame by frame."""
    for was, now in zip(_own_frames(old, texts[0]), _own_frames(new, texts[1]), strict=False):
        before, after = _Stop(was, old, texts[0]), _Stop(now, new, texts[1])
        if before.code != after.code:
            # Lines of different functions cannot be compared, but a statement can be recognised.
            if before.said != after.said:
                return after.line - before.line if was.function == now.function else 1
            continue
        for loop_before, loop_after in zip(before.loops, after.loops, strict=False):
            if loop_before.lineno - before.start != loop_after.lineno - after.start:
                break
            rounds = before.round_of(loop_before), after.round_of(loop_after)
            if rounds[0] is None or rounds[1] is None:
                if before.line != after.line or was.values != now.values:
                    return 1  # An earlier line may belong to a later round.
            elif rounds[0] != rounds[1]:
                return rounds[1] - rounds[0]
        if before.line != after.line:
            return after.line - before.line
    return 0


def _own_frames(result: TestResult, project: Project) -> Iterator[Frame]:
    home = result.place.path if result.place else None
    for index, frame in enumerate(
        f for f in (result.failure.frames if result.failure else ()) if f.in_project
    ):
        if not (is_read_only(project, frame.path) or (frame.path == home and not index)):
            return
        yield frame


class _Stop:
    """Where a frame of the tests stood."""

    def __init__(self, frame: Frame, result: TestResult, project: Project) -> None:
        self._frame, self._file = frame, project.view(frame.path)
        symbol = project.function_at(frame.path, frame.line)
        statement = statement_at(self._file, frame.line) if frame.path.endswith(".py") else None
        # An example of a doctest lies within one statement, or in no Python at all.
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            statement = None
        self.start = symbol.start if symbol else result.place.line if result.place else 0
        self.line = (statement.lineno if statement else frame.line) - self.start
        self.said = ast.dump(statement) if statement else frame.source
        self.code = project.text_of(symbol) if symbol and statement else ""
        around = self._file.ancestors(statement) if statement else ()
        self.loops = [up for up in around if isinstance(up, ast.For | ast.While)][::-1]

    def round_of(self, loop: ast.For | ast.While) -> int | None:
        """Known for a loop over values that are written out, by the values of its names."""
        if isinstance(loop, ast.While):
            return None
        names = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
        seen = [self._frame.values.get(name) for name in names]
        try:
            rows = _values_of(Tests(self._file).resolved(loop.iter))
            is_single = isinstance(loop.target, ast.Name)
            return [list(map(repr, [row] if is_single else row)) for row in rows].index(seen)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            return None


def _values_of(node: ast.expr) -> list[Any]:
    """Raises ValueError unless they are written out."""
    match node:
        case ast.Call(ast.Name("range"), arguments):
            return list(range(*map(ast.literal_eval, arguments))[:_MOST_ROUNDS])
    return list(ast.literal_eval(node))
