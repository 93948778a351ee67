"""Runs the examples of docstrings. They may not write, delete, start a process or connect."""

from __future__ import annotations

import ast
import math
import traceback
from contextlib import suppress
from typing import Any

from ..reporting.values import describe
from ..watching import audit
from ..wire.screening import Trial, TrialResult
from .runs import Runner, Stop, Stopwatch

_FORBIDDEN = (
    *audit.SIDE_EFFECT_EVENTS,
    *("socket.__new__", "sqlite3.connect", "ctypes.dlopen", "ctypes.dlsym", "ctypes.call_function"),
)


def try_examples(runner: Runner, trial: Trial) -> TrialResult:
    audit.listen((*_FORBIDDEN, "open"), _forbid)
    namespaces = {path: dict(names) for path, names in runner.code.namespaces.items()}
    verdicts: list[bool | None] = []
    for example in trial.examples:
        path, source, expected, verdict = example.path, example.source, example.expected, None
        try:
            with Stopwatch(trial.cpu_seconds).running():
                if expected is None:
                    exec(source, namespaces[path])
                else:
                    verdict = _holds(eval(source, namespaces[path]), ast.literal_eval(expected))
        except (NameError, SyntaxError, PermissionError, Stop):
            pass
        except BaseException as error:
            # An error in the example's own frame means that it was misread.
            depth = len(list(traceback.walk_tb(error.__traceback__)))
            verdict = False if expected is not None and depth > 2 else None
        verdicts.append(verdict)
    return TrialResult(examples=tuple(verdicts))


def _holds(result: Any, stated: Any) -> bool | None:
    """Whether an example holds. None if it states another type, and so is only an illustration."""
    if _agree(result, stated):
        return True
    kinds = {float if type(value) is int else type(value) for value in (result, stated)}
    return False if len(kinds) == 1 or type(None) in kinds else None


def _agree(first: Any, second: Any) -> bool:
    if isinstance(first, (int, float)) and isinstance(second, (int, float)):
        with suppress(OverflowError):
            return first == second or math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9)
    if type(first) is type(second) and type(first) in (list, tuple):
        return len(first) == len(second) and all(map(_agree, first, second))
    with suppress(Exception):
        if first == second:
            return True
    return describe(first, 2000) == describe(second, 2000)


def _forbid(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or audit.opens_to_write(event, arguments):
        raise PermissionError(event)
