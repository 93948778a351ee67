"""The one recorder of the project's lines that run, which can also follow calls for a listener.

It uses `sys.monitoring` where there is one: a line then reports once, and costs nothing after.
Traced subprocesses import this at start-up, so it imports little.
"""

from __future__ import annotations

import dis
import os
import sys
import threading
from itertools import chain, repeat
from os import getpid  # Bound now, since tests mock it.
from time import process_time

from ..clock import now
from ..places import project_path
from .logs import Log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Callable, Iterator, Literal, Sequence

    Interest = Literal["follow", "skip", "never"]
    Leaving = Literal["return", "yield", "raise"]
    Wanted = Callable[[str, CodeType], bool]
    TraceFunction = Callable[[FrameType, str, Any], Any]

LINES_VARIABLE = "REFLEXION_LINES"
"""The variable that makes subprocesses record lines: the paths to record, one a line, or `*`."""
_LOG = Log("lines")
_GAVE_UP = "gave up"
_MONITORING_TOOL = 4
# `settrace` slows all code. A run that should keep its speed is traced for this much CPU time,
# and then for this share of the time that passes.
_FIRST_SECONDS, _LATER_SHARE = 2.0, 0.1
_EVENTS_BETWEEN_LOOKS = 2000
# Where a suspended frame stands, by the version of Python.
_SUSPENDED_AT = ("YIELD_VALUE", "YIELD_FROM", "LOAD_CONST", "RESUME")
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED


class CallListener:
    """The base of listeners to calls, in the project and outside it. By itself it follows none."""

    def enter(self, frame: FrameType) -> Interest:
        """Whether to follow a frame that starts or resumes.

        "never" declines its later calls too.
        """
        return "never"

    def leave(self, frame: FrameType, how: Leaving, value: Any) -> None:
        """Hear that a followed frame ends or is suspended.

        `value` is its result or its exception.
        """


def make_tracer(wanted: Wanted = lambda path, code: True, is_rationed: bool = False) -> Tracer:
    """The process's tracer, which records the lines of the `wanted` code."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(_MONITORING_TOOL) is None:
        return _MonitoringTracer(wanted, monitoring)
    return _SettraceTracer(wanted, is_rationed)


def trace_all_processes(
    paths: Sequence[str] | None = None, is_job: bool = True, is_rationed: bool = True
) -> Tracer:
    """A tracer of these files, or of all, to which forks and Python subprocesses add lines."""
    if paths is None or paths:
        os.environ[LINES_VARIABLE] = "*" if paths is None else "\n".join(paths)
    chosen = frozenset(paths or ())
    if paths is None:
        tracer = make_tracer()
    else:
        tracer = make_tracer(lambda path, code: path in chosen, is_rationed)
    tracer.job_process = getpid() if is_job else 0
    return tracer


def trace_subprocess() -> None:
    paths = os.environ[LINES_VARIABLE]
    trace_all_processes(None if paths == "*" else paths.split("\n"), is_job=False).start()


class Tracer:
    """Makes one recording at a time, such as that of a test."""

    def __init__(self, wanted: Wanted) -> None:
        self.job_process: int | None = None
        """The id of the job's process, if other processes are to log their lines for it."""
        self.watched: tuple[str, int, Callable[[FrameType], None]] | None = None
        """A path, a line, and what to call each time before it runs."""
        self.has_foreign_lines = False
        """Whether `lines` has ever included one that another process ran."""
        self._wanted = wanted
        self._has_gaps = False
        self._lines: dict[str, set[int]] = {}
        self._reset(CallListener())

    def start(self, listener: CallListener | None = None) -> None:
        """Forget the last recording, and begin the next."""
        self._lines = {}
        self._reset(listener or CallListener())
        self.resume()

    def go_on_with(self, listener: CallListener) -> None:
        """Keep the lines so far, and let a new listener hear of all calls afresh."""
        self._reset(listener)
        self.resume()

    def resume(self) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        raise NotImplementedError

    def lines(self) -> dict[str, frozenset[int]]:
        for entry in _LOG.take() if self.job_process else ():
            number, _, path = entry.partition(" ")
            if number.isdigit():
                self._lines.setdefault(path, set()).add(int(number))
                self.has_foreign_lines = True
            self._has_gaps |= entry == _GAVE_UP
        return {path: frozenset(lines) for path, lines in list(self._lines.items()) if lines}

    def places(self) -> frozenset[tuple[str, int]]:
        return frozenset((path, line) for path, lines in self.lines().items() for line in lines)

    def is_complete(self) -> bool:
        """Whether no line was lost, as when another tracer took over. Ask after `lines`."""
        return not self._has_gaps

    def _reset(self, listener: CallListener) -> None:
        self._listener = listener
        self._followed: dict[int, int] = {}
        """The ids of the frames that the listener follows, each with that of its code."""
        self._declined: dict[int, CodeType] = {}
        """The declined code by its id. Holding the code keeps the id from being used again."""

    def _path_of(self, code: CodeType) -> str | None:
        path = project_path(code.co_filename)
        return path if path and self._wanted(path, code) else None

    def _note(self, path: str, line: int) -> None:
        lines = self._lines.setdefault(path, set())
        if line and line not in lines:
            lines.add(line)
            if self.job_process not in (None, getpid()):
                _LOG.append(f"{line} {path}")

    def _enter(self, frame: FrameType, code: CodeType) -> None:
        if id(code) not in self._declined:
            interest = self._listener.enter(frame)
            if interest == "follow":
                self._followed[id(frame)] = id(code)
            elif interest == "never":
                self._declined[id(code)] = code

    def _leave(self, frame: FrameType, how: Leaving, value: Any) -> None:
        if id(frame) in self._followed:
            if how != "yield":
                del self._followed[id(frame)]
            self._listener.leave(frame, how, value)


class _MonitoringTracer(Tracer):
    def __init__(self, wanted: Wanted, monitoring: Any) -> None:
        super().__init__(wanted)
        self._monitoring = monitoring
        self._is_active = False
        events = monitoring.events
        callbacks = {
            events.LINE: self._on_line,
            events.PY_START: self._on_start,
            events.PY_RESUME: self._on_start,
            events.PY_RETURN: self._leaving("return"),
            events.PY_YIELD: self._leaving("yield"),
            events.PY_UNWIND: self._leaving("raise"),
        }
        monitoring.use_tool_id(_MONITORING_TOOL, "reflexion")
        for event, callback in callbacks.items():
            monitoring.register_callback(_MONITORING_TOOL, event, callback)
        self._all_events = sum(callbacks)
        # Without PY_START, Python 3.13.0 has no line event for a function on one line.
        self._line_events = events.LINE | events.PY_START

    def resume(self) -> None:
        self._is_active = True
        is_listening = type(self._listener) is not CallListener
        events = self._all_events if is_listening else self._line_events
        self._monitoring.set_events(_MONITORING_TOOL, events)
        self._monitoring.restart_events()

    def pause(self) -> None:
        self._is_active = False

    def _on_line(self, code: CodeType, line: int) -> Any:
        if self._is_active and (path := self._path_of(code)):
            self._note(path, line)
            if self.watched and self.watched[:2] == (path, line):
                self.watched[2](sys._getframe(1))
                return None
        return self._monitoring.DISABLE

    def _on_start(self, code: CodeType, offset: int) -> Any:
        if self._is_active:
            self._enter(sys._getframe(1), code)
        return (
            None if self._is_active and id(code) not in self._declined else self._monitoring.DISABLE
        )

    def _leaving(self, how: Leaving) -> Callable[[CodeType, int, Any], Any]:
        def on_leave(code: CodeType, offset: int, value: Any) -> Any:
            self._leave(sys._getframe(1), how, value)
            is_over = id(code) in self._declined or not self._is_active
            if is_over and how != "raise" and id(code) not in self._followed.values():
                return self._monitoring.DISABLE  # Python does not allow this for an exception.
            return None

        return on_leave


class _SettraceTracer(Tracer):
    def __init__(self, wanted: Wanted, is_rationed: bool) -> None:
        self._is_rationed = is_rationed
        self._began, self._spent = now(), 0.0
        self._last_look: float | None = None
        """The CPU time at the last check, or None while tracing is off for want of time."""
        super().__init__(wanted)

    def go_on_with(self, listener: CallListener) -> None:
        holder = None if self._last_look is None else self._on_call
        if sys.gettrace() is not holder:
            self._has_gaps = True  # Another tracer has taken over.
        elif self._has_time():
            super().go_on_with(listener)
        else:
            self._give_up()

    def resume(self) -> None:
        self._last_look = process_time()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def pause(self) -> None:
        sys.settrace(None)
        threading.settrace(None)  # type: ignore[arg-type, unused-ignore]

    def is_complete(self) -> bool:
        return super().is_complete() and sys.gettrace() is self._on_call

    def _reset(self, listener: CallListener) -> None:
        super()._reset(listener)
        self._events: Iterator[bool] = repeat(True)
        if self._is_rationed:
            rations = iter(lambda: self._has_time() and repeat(True, _EVENTS_BETWEEN_LOOKS), False)
            self._events = chain.from_iterable(rations)  # type: ignore[arg-type]
        events, followed, declined = self._events, self._followed, self._declined
        # By the id of declined code: its line tracer, and the lines that it has yet to show.
        settled: dict[int, tuple[TraceFunction | None, set[int]]] = {}
        paths: dict[int, tuple[str | None, CodeType]] = {}

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            """The trace function. It runs at every call, so its common path is one look-up."""
            if not next(events, False):
                return self._give_up()
            code = frame.f_code
            known = settled.get(id(code))
            if known and not (followed and id(frame) in followed):
                return known[0] if known[1] else None
            try:
                if id(code) not in paths:
                    paths[id(code)] = (self._path_of(code), code)
                path = paths[id(code)][0]
                self._enter(frame, code)
            except (TypeError, AttributeError):  # The interpreter is shutting down.
                return None
            if id(frame) in followed or (self.watched and self.watched[0] == path):
                frame.f_trace_lines = path is not None
                return self._call_tracer(path or "", code)
            unseen = _lines_of(code) - self._lines.get(path, set()) if path else set()
            on_line = self._line_tracer(path, unseen) if path else None
            if id(code) in declined:
                settled[id(code)] = (on_line, unseen)
            return on_line

        self._on_call = on_call

    def _line_tracer(self, path: str, unseen: set[int]) -> TraceFunction:
        events, seen = self._events, self._lines.setdefault(path, set())

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line" and (frame.f_lineno in unseen or frame.f_lineno not in seen):
                self._note(path, frame.f_lineno)
                unseen.discard(frame.f_lineno)
                frame.f_trace_lines = bool(unseen)
            return on_event if next(events, False) else self._give_up()

        return on_event

    def _call_tracer(self, path: str, code: CodeType) -> TraceFunction:
        watched, seen = self.watched, self._lines.setdefault(path, set())
        error, raised_at = None, None

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal error, raised_at
            if event == "line":
                if frame.f_lineno not in seen:
                    self._note(path, frame.f_lineno)
                if watched and watched[:2] == (path, frame.f_lineno):
                    watched[2](frame)
            elif event == "exception" and not issubclass(argument[0], StopIteration):
                error, raised_at = argument[1], frame.f_lasti
                # Before 3.12 an exception gets its traceback only once it is caught.
                BaseException.with_traceback(error, argument[2])
            elif event == "return":  # It also stands for a yield, and for an uncaught exception.
                instruction = dis.opname[code.co_code[frame.f_lasti]]
                if instruction.startswith("RETURN"):
                    self._leave(frame, "return", argument)
                elif instruction in _SUSPENDED_AT and frame.f_lasti != raised_at:
                    self._leave(frame, "yield", argument)
                else:
                    self._leave(frame, "raise", StopIteration() if error is None else error)
                error = None  # It holds the frame, whose objects must not outlive it.
            return on_event

        return on_event

    def _has_time(self) -> bool:
        if self._last_look is not None:
            earlier, self._last_look = self._last_look, process_time()
            self._spent += max(self._last_look - earlier, 0.0)  # A fork's clock starts anew.
        return self._spent < _FIRST_SECONDS + _LATER_SHARE * (now() - self._began)

    def _give_up(self) -> Any:
        sys.settrace(None)
        self._last_look = None
        if not self._has_gaps:
            self._has_gaps = True
            _LOG.append(_GAVE_UP)


def _lines_of(code: CodeType) -> set[int]:
    lines = {line for _, line in dis.findlinestarts(code) if line}
    if len(lines) > 1 and code.co_flags & _IS_FUNCTION and code.co_name[0] != "<":
        lines.discard(code.co_firstlineno)  # A call does not run its `def`.
    return lines
