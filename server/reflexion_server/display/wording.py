"""Phrases that read the same in the terminal, the report and the editor."""

import math
import time
from collections.abc import Sequence

from reflexion_engine.events import Event, Progressed, StageStarted
from reflexion_engine.records import ChangedCall, Expectation, Outcome, Usage

LEAD_WARNING = "Nothing vouches for these patches, so they are never applied."

_STAGES = {
    "snapshot": "copying the project",
    "reproduce": "reproducing the failure",
    "explain": "looking for the cause",
    "localise": "locating the fault",
    "search": "trying rules and search",
    "act": "asking the model",
    "evaluate": "testing the patch",
    "review": "reviewing the patch",
    "reflect": "reflecting on the failure",
    "mutate": "looking for faults that the tests would miss",
}
ORIGINS = {"rule": "a rule", "search": "search", "model": "the model"}


class Activity:
    """What a run is doing and how far it is, as one line."""

    def __init__(self, only: str = "", form: str = "Attempt {attempt}: {doing}") -> None:
        """`only`, if given, is shown in place of every stage's name."""
        self._only = only
        self._form = form
        self._stage = only or "Starting"
        self._progress = ""
        self._first: tuple[float, Progressed] | None = None
        """When the run of tests that is under way was first heard of, and how far it was."""

    def follow(self, event: Event) -> bool:
        """Take in an event, and say whether it changed the line."""
        if isinstance(event, StageStarted):
            doing = _STAGES.get(event.stage, event.stage)
            if event.attempt:
                doing = self._form.format(attempt=event.attempt, doing=doing)
            self._stage, self._progress = self._only or doing.capitalize(), ""
        elif isinstance(event, Progressed):
            self._progress = f", {progress(event)}{self._time_left(event)}"
        return isinstance(event, StageStarted | Progressed)

    def _time_left(self, event: Progressed) -> str:
        now = time.monotonic()
        started, first = self._first or (now, event)
        if event.total != first.total or event.done < first.done:  # Another run has begun.
            started, first = now, event
        self._first = started, first
        seconds, done = now - started, event.done - first.done
        if event.unit != "tests" or not done or event.done >= event.total:
            return ""
        left = math.ceil(seconds * (event.total - event.done) / done)
        return f", about {round(left / 60)} min left" if left > 90 else f", about {left} s left"

    def __str__(self) -> str:
        return self._stage + self._progress


def progress(event: Progressed) -> str:
    unit = {"seconds": "s", "failures": "failures mended"}.get(event.unit, event.unit)
    return f"{event.done:,} of {event.total:,} {unit}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def price(usage: Usage, unknown: str = "cost unknown") -> str:
    return unknown if usage.cost is None else f"${usage.cost:.4f}"


def changed_call(row: ChangedCall) -> str:
    return f"{row.call}: {row.before} -> {row.after}" + ("  (tested)" if row.tested else "")


def expectation(changed: Expectation) -> str:
    old, new = (" ".join(map(str.strip, side.splitlines())) for side in (changed.old, changed.new))
    change = f"{old} -> {new or '(nothing)'}" if old else f"new: {new}"
    return f"{changed.file}:{changed.line}  {change}"


def remarks(outcome: Outcome) -> list[str]:
    """The warnings that are not doubts."""
    doubts = {*outcome.doubts, *outcome.unknowns}
    doubts.update(doubt for lead in outcome.leads for doubt in lead.doubts)
    return [warning for warning in outcome.warnings if warning not in doubts]


def lead_title(number: int, origin: str) -> str:
    return f"Lead {number}, by {ORIGINS[origin]}"
