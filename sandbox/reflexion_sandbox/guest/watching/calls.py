"""What a tracer's listeners keep of a test: its last calls, and the values at a watched line."""

from __future__ import annotations

import inspect
from collections import deque
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, Any, Sequence

from ..places import project_path
from ..reporting.values import clip, describe, describe_names
from ..wire.results import Call
from ..wire.tests import Values
from .tracer import CallListener

if TYPE_CHECKING:
    from .tracer import Interest, Leaving

_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_CALLS_SHOWN, _CALLS_SHOWN_PER_FUNCTION = 12, 3
_MAX_DEPTH = 60
_WATCHED_AT_EACH_END, _MAX_WATCHED = 4, 2000
_REPR_MODULES = ("reprlib", "_pytest._io.saferepr", describe.__module__)


class CallLog(CallListener):
    """The last calls of project functions, with their arguments and results.

    Describing a call is slow, so past `allowance` calls each function gets only a few.
    """

    def __init__(self, test_file: str | None = None, allowance: int = 0) -> None:
        self._test_file = test_file
        self._allowance = allowance
        self._counts: dict[int, int] = {}
        self._open: dict[int, Call] = {}
        self._finished: deque[Call] = deque(maxlen=200)

    def enter(self, frame: FrameType) -> Interest:
        code = frame.f_code
        path = project_path(code.co_filename)
        is_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
        if not path or path == self._test_file or not is_function or code.co_flags & _YIELDS:
            return "never"
        if id(frame) in self._open:
            return "follow"
        if _serves_a_message(frame):
            return "skip"
        count = self._counts[id(code)] = self._counts.get(id(code), 0) + 1
        is_spent = self._allowance <= 0 or len(self._open) > _MAX_DEPTH
        if count > _CALLS_SHOWN_PER_FUNCTION and is_spent:
            return "never"
        self._allowance -= 1
        parameters, values = inspect.getargs(code), frame.f_locals
        arguments = {
            name: describe(values[name], 120, passive=True)
            for name in (*parameters.args, parameters.varargs, parameters.varkw)
            if name and name in values
        }
        self._open[id(frame)] = Call(path, code.co_firstlineno, code.co_name, arguments, None)
        return "follow"

    def leave(self, frame: FrameType, how: Leaving, value: Any) -> None:
        if how != "yield" and (call := self._open.pop(id(frame), None)):
            result = describe(value, passive=True) if how == "return" else None
            self._finished.append(replace(call, result=result))

    def last(self) -> tuple[Call, ...]:
        shown: list[Call] = []
        for call in [*self._open.values(), *reversed(self._finished)]:
            same = [other for other in shown if (other.path, other.line) == (call.path, call.line)]
            if len(same) < _CALLS_SHOWN_PER_FUNCTION and len(shown) < _CALLS_SHOWN:
                shown.append(call)
        return tuple(reversed(shown))


class Watcher:
    """The values of expressions, or of the locals, the first and last times that a line runs."""

    def __init__(self, expressions: Sequence[str]) -> None:
        self._expressions = expressions
        self._hits = 0
        self._first: list[dict[str, str]] = []
        self._last: deque[dict[str, str]] = deque(maxlen=_WATCHED_AT_EACH_END)

    def hit(self, frame: FrameType) -> None:
        self._hits += 1
        if self._hits <= _MAX_WATCHED:
            values = {text: _evaluate(text, frame) for text in self._expressions}
            kept = self._first if len(self._first) < _WATCHED_AT_EACH_END else self._last
            kept.append(values or describe_names(frame.f_locals))

    def take(self) -> tuple[Values, ...]:
        taken = tuple(map(Values, (*self._first, *self._last)))
        self._hits, self._first = 0, []
        self._last.clear()
        return taken


def _serves_a_message(frame: FrameType) -> bool:
    """Whether it runs for a repr that pytest or we asked for, and so is no part of the test."""
    caller = frame.f_back
    for _ in range(4):
        if caller is None:
            break
        if caller.f_globals.get("__name__") in _REPR_MODULES:
            return True
        caller = caller.f_back
    return False


def _evaluate(expression: str, frame: FrameType) -> str:
    try:
        return describe(eval(expression, {**frame.f_globals, **frame.f_locals}), 400)
    except Exception as error:
        return clip(f"<{type(error).__name__}: {error}>", 200)
