"""Which project lines run, the last calls of project functions, and values at a watched line."""

from __future__ import annotations

import dis
import inspect
import os
import sys
import threading
from collections import deque
from types import CodeType, FrameType
from typing import Any, Callable

from ..places import project_path
from ..reporting.values import clip, describe, describe_names
from ..wire import Message
from .subprocesses import take_lines

_RETURNS = frozenset(dis.opmap[n] for n in ("RETURN_VALUE", "RETURN_CONST") if n in dis.opmap)
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_MONITORING_TOOL = 4
_CALLS_SHOWN, _CALLS_SHOWN_PER_FUNCTION = 12, 3
_MAX_DEPTH = 60
_WATCHED_AT_EACH_END, _MAX_WATCHED = 4, 2000
_REPR_MODULES = ("reprlib", "_pytest._io.saferepr", describe.__module__)
_RAISED = object()


def make_tracer(watch: Message | None) -> Tracer:
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and not watch and monitoring.get_tool(_MONITORING_TOOL) is None:
        return _MonitoringTracer(monitoring)
    return _SettraceTracer(Watcher(**watch) if watch else None)


class CallLog:
    """Describing a call is dear, so past `allowance` calls each function gets only a few."""

    def __init__(self, test_file: str | None, allowance: int) -> None:
        self._test_file = test_file
        self._allowance = allowance
        self._counts: dict[int, int] = {}
        self._open: dict[int, Message] = {}
        self._finished: deque[Message] = deque(maxlen=200)

    def enter(self, frame: FrameType, path: str) -> bool:
        """False once no further call of this function will be recorded."""
        code = frame.f_code
        if id(frame) in self._open:
            return True
        if _serves_a_message(frame):
            return True
        count = self._counts[id(code)] = self._counts.get(id(code), 0) + 1
        is_spent = self._allowance <= 0 or len(self._open) > _MAX_DEPTH
        if count > _CALLS_SHOWN_PER_FUNCTION and is_spent:
            return False
        is_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
        if not is_function or code.co_flags & _YIELDS or path == self._test_file:
            return False
        self._allowance -= 1
        starred = bool(code.co_flags & inspect.CO_VARARGS)
        starred_twice = bool(code.co_flags & inspect.CO_VARKEYWORDS)
        total = code.co_argcount + code.co_kwonlyargcount + starred + starred_twice
        names = frame.f_locals
        self._open[id(frame)] = {
            "path": path,
            "line": code.co_firstlineno,
            "function": code.co_name,
            "arguments": {
                name: describe(names[name], 120, passive=True)
                for name in code.co_varnames[:total]
                if name in names
            },
            "result": None,
        }
        return True

    def is_open(self, frame: FrameType) -> bool:
        return id(frame) in self._open

    def leave(self, frame: FrameType, result: Any) -> None:
        call = self._open.pop(id(frame), None)
        if call is not None:
            if result is not _RAISED:
                call["result"] = describe(result, passive=True)
            self._finished.append(call)

    def last(self) -> list[Message]:
        shown: list[Message] = []
        for call in [*self._open.values(), *reversed(self._finished)]:
            same = sum((c["path"], c["line"]) == (call["path"], call["line"]) for c in shown)
            if same < _CALLS_SHOWN_PER_FUNCTION and len(shown) < _CALLS_SHOWN:
                shown.append(call)
        return shown[::-1]


class Watcher:
    def __init__(self, path: str, line: int, expressions: list[str]) -> None:
        self.path = path
        self.line = line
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

    def take(self) -> list[dict[str, str]]:
        taken = [*self._first, *self._last]
        self._hits, self._first = 0, []
        self._last.clear()
        return taken


class Tracer:
    """One recording at a time: collection, then each test."""

    watcher: Watcher | None = None

    def __init__(self) -> None:
        self.calls = CallLog(None, 0)
        self.subprocess_log = os.environ["REFLEXION_LOADED"] + "-lines"
        self._lines: dict[str, set[int]] = {}

    def start(self, calls: CallLog) -> None:
        self.calls = calls
        self._lines = {}
        self.resume()

    def resume(self) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        raise NotImplementedError

    def lines(self) -> dict[str, list[int]]:
        for path, numbers in take_lines(self.subprocess_log).items():
            self._lines.setdefault(path, set()).update(numbers)
        found = list(self._lines.items())
        return {path: sorted(filter(None, list(lines))) for path, lines in found if any(lines)}


class _SettraceTracer(Tracer):
    def __init__(self, watcher: Watcher | None) -> None:
        super().__init__()
        self.watcher = watcher
        self._paths: dict[str, str | None] = {}
        self._code_lines: dict[int, tuple[CodeType, frozenset[int]]] = {}
        self._on_call = self._call_tracer()

    def start(self, calls: CallLog) -> None:
        self._on_call = self._call_tracer()
        super().start(calls)

    def resume(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def pause(self) -> None:
        sys.settrace(None)
        threading.settrace(None)  # type: ignore[arg-type, unused-ignore]

    def _call_tracer(self) -> Callable[..., Any]:
        """The function runs at every call of the test, so its common paths are one look-up."""
        paths = self._paths
        # By the id of a code object: its line tracer, and the lines that it has yet to show.
        settled: dict[int, tuple[Callable[..., Any], set[int]]] = {}

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            code = frame.f_code
            try:
                path = paths[code.co_filename]
            except KeyError:
                path = paths[code.co_filename] = project_path(code.co_filename)
            if path is None:
                return None
            known = settled.get(id(code))
            if known is not None:
                return known[0] if known[1] else None
            seen = self._lines.setdefault(path, set())
            recorded = self.calls.enter(frame, path)
            if recorded or (self.watcher and self.watcher.path == path):
                return self._detailed_tracer(path, seen)
            unseen = set(self._lines_of(code) - seen)
            settled[id(code)] = (_line_tracer(seen, unseen), unseen)
            return settled[id(code)][0]

        return on_call

    def _detailed_tracer(self, path: str, seen: set[int]) -> Callable[..., Any]:
        watcher, calls, add = self.watcher, self.calls, seen.add
        watched = watcher.line if watcher and watcher.path == path else None

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                add(frame.f_lineno)
                if watcher and frame.f_lineno == watched:
                    watcher.hit(frame)
            elif event == "return":
                code = frame.f_code
                if code.co_code[frame.f_lasti] in _RETURNS:
                    calls.leave(frame, argument)
                elif argument is None and not code.co_flags & inspect.CO_COROUTINE:
                    calls.leave(frame, _RAISED)
            return on_event

        return on_event

    def _lines_of(self, code: CodeType) -> frozenset[int]:
        if id(code) not in self._code_lines:
            lines = {line for _, line in dis.findlinestarts(code) if line}
            if len(lines) > 1 and code.co_flags & inspect.CO_OPTIMIZED and code.co_name[0] != "<":
                lines.discard(code.co_firstlineno)
            # Holding the code object keeps its id from being used again.
            self._code_lines[id(code)] = (code, frozenset(lines))
        return self._code_lines[id(code)][1]


def _line_tracer(seen: set[int], unseen: set[int]) -> Callable[..., Any]:
    first = [True]

    def on_event(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line" and (frame.f_lineno in unseen or first):
            first.clear()
            seen.add(frame.f_lineno)
            unseen.discard(frame.f_lineno)
            if not unseen:
                frame.f_trace_lines = False
        return on_event

    return on_event


class _MonitoringTracer(Tracer):
    """On Python 3.12 and later, where each line reports once and then costs nothing."""

    def __init__(self, monitoring: Any) -> None:
        super().__init__()
        self._monitoring = monitoring
        self._events = 0
        monitoring.use_tool_id(_MONITORING_TOOL, "reflexion")
        events = monitoring.events
        for event, callback in (
            (events.LINE, self._on_line),
            (events.PY_START, self._on_start),
            (events.PY_RETURN, self._on_return),
            (events.PY_UNWIND, self._on_unwind),
        ):
            monitoring.register_callback(_MONITORING_TOOL, event, callback)
            self._events |= event
        self._active = False
        self._recorded: dict[int, int] = {}
        monitoring.set_events(_MONITORING_TOOL, self._events)

    def start(self, calls: CallLog) -> None:
        self._recorded = {}
        super().start(calls)

    def resume(self) -> None:
        self._active = True
        self._monitoring.restart_events()

    def pause(self) -> None:
        self._active = False

    def _on_line(self, code: CodeType, line: int) -> Any:
        path = project_path(code.co_filename)
        if path is not None and self._active:
            self._lines.setdefault(path, set()).add(line)
        return self._monitoring.DISABLE

    def _on_start(self, code: CodeType, offset: int) -> Any:
        path = project_path(code.co_filename)
        if path is None or not self._active or not self.calls.enter(sys._getframe(1), path):
            return self._monitoring.DISABLE
        self._recorded[id(code)] = self._recorded.get(id(code), 0) + 1
        return None

    def _on_return(self, code: CodeType, offset: int, result: Any) -> Any:
        if not self._recorded.get(id(code)):
            return self._monitoring.DISABLE
        self._leave(code, sys._getframe(1), result)
        return None

    def _on_unwind(self, code: CodeType, offset: int, error: BaseException) -> None:
        if self._recorded.get(id(code)):
            self._leave(code, sys._getframe(1), _RAISED)

    def _leave(self, code: CodeType, frame: FrameType, result: Any) -> None:
        if self.calls.is_open(frame):
            self._recorded[id(code)] -= 1
            self.calls.leave(frame, result)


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
