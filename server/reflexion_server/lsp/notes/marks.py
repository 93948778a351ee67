"""What the board holds: notes and failures, pinned to lines that move."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from reflexion_engine.patch import Hunk, moved
from reflexion_engine.records import Reflection
from reflexion_server.lsp.runs.history import FixRun

_MOST_COMPARED = 50


@dataclass(eq=False)
class Pin:
    path: Path
    line: int
    """From 0, in the file's present text."""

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


@dataclass(frozen=True, eq=False)
class Note:
    id: str
    pin: Pin
    links: tuple[Link, ...]
    message: str
    reflection: Reflection
    run: FixRun


@dataclass(frozen=True, eq=False)
class FailedTest:
    id: str
    pin: Pin
    links: tuple[Link, ...]
    message: str
    root: Path
    node_id: str


@dataclass(frozen=True, eq=False)
class DoubtMark:
    """What `verify` holds against the user's changes."""

    id: str
    pin: Pin
    links: tuple[Link, ...]
    message: str
    root: Path
    kind: str
    rejects: bool


Mark = Note | FailedTest | DoubtMark


def pins_of(mark: Mark) -> list[Pin]:
    return [mark.pin, *(link.pin for link in mark.links)]


def _closest(line: str, offset: int, hunk: Hunk) -> int:
    nearest_first = sorted(range(len(hunk.lines)), key=lambda index: abs(index - offset))

    def likeness(index: int) -> float:
        return difflib.SequenceMatcher(None, line[:200], hunk.lines[index][:200]).ratio()

    return max(nearest_first[:_MOST_COMPARED], key=likeness, default=0)
