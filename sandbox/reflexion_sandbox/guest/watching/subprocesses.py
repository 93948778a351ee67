"""The project lines that run in Python processes which a traced test forks or starts."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from io import FileIO  # Bound now, since tests mock these.
from itertools import repeat
from os import fsdecode, fsencode, unlink

from ..places import project_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Callable

LINES_VARIABLE = "REFLEXION_LINES"
"""The file in which to note them, then the only paths to note, if not all; one a line."""
_MONITORING_TOOL = 3
# `settrace` slows every call and line, so noting chosen files stops after about a second's worth.
_MOST_EVENTS = 1_500_000
GAVE_UP = ""
"""Noted as a path, once the lines are no longer all known."""


def note_lines() -> Callable[[], bool]:
    """Each line is written at once, since the process may end in any way.

    The result tells whether lines are still being noted: another tracer may have taken over.
    """
    log, *only = os.environ.get(LINES_VARIABLE, "").split("\n")
    if not log:
        return bool
    seen: set[tuple[str, int]] = set()
    paths: dict[str, str | None] = {}

    def path_of(filename: str) -> str | None:
        if filename not in paths:
            path = project_path(filename)
            paths[filename] = path if not only or path in only else None
        return paths[filename]

    def note(code: CodeType, line: int) -> Any:
        place = (code.co_filename, line)
        if place not in seen and path_of(place[0]):
            seen.add(place)
            append(log, f"{line} {path_of(place[0])}")
        return monitoring and monitoring.DISABLE

    events = repeat(1, _MOST_EVENTS) if only else repeat(1)

    def give_up() -> Any:
        sys.settrace(None)
        append(log, f"0 {GAVE_UP}")

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            note(frame.f_code, frame.f_lineno)
        return on_line if next(events, 0) else give_up()

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        try:
            if not next(events, 0):
                return give_up()
            return on_line if path_of(frame.f_code.co_filename) else None
        except (TypeError, AttributeError):  # The interpreter is shutting down.
            return None

    monitoring: Any = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(_MONITORING_TOOL) is None:
        monitoring.use_tool_id(_MONITORING_TOOL, "reflexion lines")
        monitoring.register_callback(_MONITORING_TOOL, monitoring.events.LINE, note)
        monitoring.set_events(_MONITORING_TOOL, monitoring.events.LINE | monitoring.events.PY_START)
        return lambda: True
    import threading

    threading.settrace(on_call)
    sys.settrace(on_call)
    return lambda: sys.gettrace() is on_call


def take_lines(log: str) -> dict[str, set[int]]:
    """In the test's own process: what has been noted since the last call."""
    lines: dict[str, set[int]] = {}
    for entry in take(log):
        number, _, path = entry.partition(" ")
        if number.isdigit():
            lines.setdefault(path, set()).add(int(number))
    return lines


def take(log: str, remove: bool = True) -> list[str]:
    try:
        with FileIO(log) as file:
            text = fsdecode(file.read())
        if remove:
            unlink(log)
    except OSError:
        return []
    return text.split("\n")[:-1]


def append(log: str, line: str) -> None:
    with suppress(OSError), FileIO(log, "a") as file:
        file.write(fsencode(f"{line}\n"))
