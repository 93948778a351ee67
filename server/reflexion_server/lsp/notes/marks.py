"""What the board holds: notes and failures, pinned to lines that move."""

import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol.types import DiagnosticSeverity

from reflexion_engine.patch import Hunk, moved
from reflexion_engine.records import Reflection
from reflexion_server.lsp.runs.history import FixRun

CAUSE = "cause"
"""The code of a note that says why a test fails."""
_MOST_COMPARED = 50
_numbers = itertools.count(1)


@dataclass(eq=False)
class Pin:
    path: Path
    line: int
    """The line in the file's present text, counted from 0."""

    def follow(self, old: list[str], hunks: list[Hunk]) -> None:
        """Stay on the same line of code, or on what is most like it in its place."""
        hunk = next((hunk for hunk in hunks if hunk.start <= self.line < hunk.stop), None)
        if hunk:
            offset = _closest(old[self.line], self.line - hunk.start, hunk)
            self.line = moved(hunks, hunk.start) + offset
        else:
            self.line = moved(hunks, self.line)


@dataclass(frozen=True)
class Link:
    pin: Pin
    label: str


@dataclass(eq=False, kw_only=True)
class Mark:
    """A diagnostic in one project.

    A plain `Mark` is something that `verify` holds against a change.
    """

    root: Path
    pin: Pin
    message: str
    code: str
    severity: DiagnosticSeverity = DiagnosticSeverity.Error
    links: Sequence[Link] = ()
    id: str = field(default_factory=lambda: f"note-{next(_numbers)}")
    is_outdated: bool = False
    """Whether the project has been edited since the run that found it."""

    @property
    def text(self) -> str:
        return f"Out of date: {self.message}" if self.is_outdated else self.message

    @property
    def pins(self) -> list[Pin]:
        return [self.pin, *(link.pin for link in self.links)]


@dataclass(eq=False, kw_only=True)
class Note(Mark):
    reflection: Reflection
    run: FixRun
    code: str = "note"
    severity: DiagnosticSeverity = DiagnosticSeverity.Information


@dataclass(eq=False, kw_only=True)
class FailedTest(Mark):
    """The one state of a test that did not pass, from whichever job ran it last."""

    node_id: str
    code: str = "failure"


@dataclass(eq=False, kw_only=True)
class SurvivingFault(Mark):
    """A line in which a fault would go unnoticed."""

    code: str = "survivor"
    severity: DiagnosticSeverity = DiagnosticSeverity.Hint


def _closest(line: str, offset: int, hunk: Hunk) -> int:
    nearest_first = sorted(range(len(hunk.lines)), key=lambda index: abs(index - offset))

    def likeness(index: int) -> float:
        return difflib.SequenceMatcher(None, line[:200], hunk.lines[index][:200]).ratio()

    return max(nearest_first[:_MOST_COMPARED], key=likeness, default=0)
