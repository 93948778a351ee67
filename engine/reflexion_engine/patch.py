"""A patch: whole texts before and after, from which diffs and edits are derived."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.source import SourceText, split_lines


@dataclass(frozen=True)
class Hunk:
    """Replace the old lines `[start, stop)`, counted from 0, with `lines`."""

    start: int
    stop: int
    lines: tuple[str, ...]

    @property
    def growth(self) -> int:
        return len(self.lines) - (self.stop - self.start)

    @property
    def touched_lines(self) -> range:
        """The old lines that it replaces, or the two around an insertion, counted from 1."""
        if self.start == self.stop:
            return range(self.start, self.start + 2)
        return range(self.start + 1, self.stop + 1)


def placed(hunks: Iterable[Hunk]) -> Iterator[tuple[Hunk, range]]:
    """Each hunk, with the lines of the new text that it writes, counted from 0."""
    shift = 0
    for hunk in hunks:
        yield hunk, range(hunk.start + shift, hunk.start + shift + len(hunk.lines))
        shift += hunk.growth


def moved(hunks: Iterable[Hunk], index: int) -> int:
    """The index of an old line in the new text. Both are counted from 0."""
    return index + sum(hunk.growth for hunk in hunks if hunk.stop <= index)


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str | None
    """The old text, or None for a new file."""
    after: str
    encoding: str = "utf-8"

    @cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        return tuple(line_hunks(split_lines(self.before or ""), split_lines(self.after)))

    def line_before(self, line: int) -> int:
        """The line of the old text that stands where `line` of the new text does."""
        old = line
        for hunk, new in placed(self.hunks):
            if line - 1 in new:
                return max(min(line - new.start + hunk.start, hunk.stop), 1)
            if line > new.stop:
                old -= hunk.growth
        return old

    @cached_property
    def added_lines(self) -> frozenset[int]:
        """The lines of the new text that the hunks wrote, counted from 1."""
        return frozenset(index + 1 for _, new in placed(self.hunks) for index in new)

    @cached_property
    def removed_lines(self) -> frozenset[int]:
        """The lines of the old text that the hunks replaced, counted from 1."""
        return frozenset(index + 1 for hunk in self.hunks for index in range(hunk.start, hunk.stop))

    def before_bytes(self) -> bytes | None:
        return None if self.before is None else SourceText(self.before, self.encoding).encode()

    def after_bytes(self) -> bytes:
        return SourceText(self.after, self.encoding).encode()


@dataclass(frozen=True)
class Patch:
    changes: tuple[FileChange, ...] = ()

    @classmethod
    def of(cls, changes: Iterable[FileChange]) -> "Patch":
        """A patch of the changes that change something, sorted by path."""
        real = (change for change in changes if change.before != change.after)
        return cls(tuple(sorted(real, key=lambda change: change.path)))

    def __bool__(self) -> bool:
        return bool(self.changes)

    def get(self, path: str) -> FileChange | None:
        return next((change for change in self.changes if change.path == path), None)

    def then(self, later: "Patch") -> "Patch":
        """One patch with the effect of this one and of `later`, which was made on top of it."""
        merged = {change.path: change for change in self.changes}
        for change in later.changes:
            earlier = merged.get(change.path)
            merged[change.path] = replace(earlier, after=change.after) if earlier else change
        return Patch.of(merged.values())

    def files(self) -> dict[str, bytes]:
        return {change.path: change.after_bytes() for change in self.changes}

    def diff(self) -> str:
        """A unified diff for reading."""
        return "".join(_file_diff(c.path, c.before, c.after) for c in self.changes)

    def diff_bytes(self) -> bytes:
        """The diff in each file's own bytes, BOM included, which is what `git apply` needs."""
        parts = []
        # An empty new file has a header alone, which would claim a plain diff that came after it.
        for change in sorted(self.changes, key=lambda c: not (c.before or c.after)):
            before = change.before_bytes()
            old = None if before is None else before.decode("utf-8", "surrogateescape")
            new = change.after_bytes().decode("utf-8", "surrogateescape")
            parts.append(_file_diff(change.path, old, new))
        return "".join(parts).encode("utf-8", "surrogateescape")


def line_hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    """The smallest whole-line replacements that turn `old` into `new`."""
    # Trimming the common ends first keeps a small edit in a large file linear.
    head, most = 0, min(len(old), len(new))
    while head < most and old[head] == new[head]:
        head += 1
    tail = 0
    while tail < most - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000)
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        if tag != "equal":
            yield Hunk(head + start, head + stop, tuple(new[new_start:new_stop]))


def _file_diff(path: str, before: str | None, after: str) -> str:
    name = f"{path}\t" if " " in path else path
    old_name = "/dev/null" if before is None else f"a/{name}"
    lines = difflib.unified_diff(_git_lines(before or ""), _git_lines(after), old_name, f"b/{name}")
    diff = "".join(x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines)
    return diff or f"diff --git a/{path} b/{path}\nnew file mode 100644\n"


def _git_lines(text: str) -> list[str]:
    """The lines as diff tools see them, broken at LF alone."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
