"""The difference between a good and a bad revision, as pieces that can be undone one by one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from reflexion_engine.change import Change
from reflexion_engine.code.project import Project
from reflexion_engine.patch import FileChange, Hunk, line_hunks
from reflexion_engine.source import split_lines
from reflexion_sandbox.report import Lines
from reflexion_sandbox.request import Entry, Files

_LONGEST_TEXT = 1 << 20


class Piece(NamedTuple):
    path: str
    hunk: Hunk | None
    """What leads from the bad text back to the good. None if the file goes back as a whole."""


class Reversal:
    """The way back from a bad revision to a good one. Each is what differs from today's files."""

    def __init__(self, today: Project, good: Files, bad: Files) -> None:
        self._today, self._good, self._bad = today, good, bad
        every = sorted({*good, *bad})
        self.paths = [path for path in every if self._entry(good, path) != self._entry(bad, path)]

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for path in self.paths for piece in self._pieces_of(path)]

    def files(self, undone: Sequence[Piece]) -> Files:
        """The bad revision with these pieces undone."""
        return {**self._bad, **self.change(undone).before}

    def change(self, pieces: Sequence[Piece]) -> Change:
        """The change that these pieces made."""
        paths = dict.fromkeys(piece.path for piece in pieces)
        before = {path: self._without(path, pieces) for path in paths}
        return Change(before, {path: self._entry(self._bad, path) for path in paths})

    def is_made(self, piece: Piece, revision: Files) -> bool:
        """Whether a revision between the two has this piece already."""
        path, hunk = piece
        if hunk is None:
            return self._entry(revision, path) != self._entry(self._good, path)
        there, bad = self._text(revision, path), self._text(self._bad, path)
        texts = ("".join(hunk.lines), "".join(split_lines(bad)[hunk.start : hunk.stop]))
        is_changed = there != self._text(self._good, path)
        return is_changed and all(there.count(text) == bad.count(text) for text in texts if text)

    def place(
        self, pieces: Sequence[Piece], renames: Mapping[str, str], ran: Lines
    ) -> tuple[str, str | None, int | None]:
        """A piece's path, and its file and line today, if it has any. A line that ran is best."""
        places = []
        for path, hunk in pieces:
            file = path if path in self._today.files else renames.get(path, "")
            if file in self._today.files:
                since = FileChange(file, self._text({}, file), self._text(self._bad, path))
                last = max(len(self._today.lines(file)), 1)
                lines = (since.line_before(line) for line in (hunk.touched_lines if hunk else [1]))
                places += [(path, file, min(max(line, 1), last)) for line in lines]
        executed = [place for place in places if place[2] in ran.get(place[1], ())]
        return next(iter(executed or places), (pieces[0].path, None, None))

    def _pieces_of(self, path: str) -> Iterator[Piece]:
        good, bad = self._entry(self._good, path), self._entry(self._bad, path)
        if good and bad and _is_text(good) and _is_text(bad):
            lines = (split_lines(self._text(side, path)) for side in (self._bad, self._good))
            if hunks := list(line_hunks(*lines)):
                yield from (Piece(path, hunk) for hunk in hunks)
                return
        yield Piece(path, None)

    def _without(self, path: str, pieces: Sequence[Piece]) -> Entry | None:
        hunks = [piece.hunk for piece in pieces if piece.path == path and piece.hunk]
        if not hunks or not (bad := self._entry(self._bad, path)):
            return self._entry(self._good, path)
        lines = split_lines(self._text(self._bad, path))
        for hunk in reversed(hunks):
            lines[hunk.start : hunk.stop] = hunk.lines
        return Entry("".join(lines).encode("latin-1"), bad.mode)

    def _entry(self, revision: Files, path: str) -> Entry | None:
        file = revision[path] if path in revision else self._today.files.get(path)
        return Entry(file) if isinstance(file, bytes) else file

    def _text(self, revision: Files, path: str) -> str:
        """A file's bytes as characters, which keeps them exact in any encoding."""
        entry = self._entry(revision, path)
        return entry.data.decode("latin-1") if entry else ""


def _is_text(entry: Entry) -> bool:
    return entry.mode != "link" and len(entry.data) < _LONGEST_TEXT and b"\0" not in entry.data
