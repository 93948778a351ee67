"""A change: two trees of bytes, with modes, links and deletions."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.source import SourceText
from reflexion_sandbox.request import Entry, Files

_LONGEST_TEXT = 1 << 20

Tree = Mapping[str, Entry | None]
"""Files by path. None stands for a file that does not exist."""


@dataclass(frozen=True)
class Change:
    """The files in which two trees differ. Both sides have the same paths."""

    before: Tree
    after: Tree
    written_as: Patch | None = field(default=None, compare=False)
    """The edit of text that it was made from, if any. Such an edit leaves modes as they are."""

    @classmethod
    def of(cls, patch: Patch) -> "Change":
        """The change that a patch makes.

        Raises UnicodeEncodeError if a file's encoding cannot hold its new text.
        """
        old = {change.path: change.before_bytes() for change in patch.changes}
        before = {path: None if data is None else Entry(data) for path, data in old.items()}
        return cls(before, {path: Entry(data) for path, data in patch.files().items()}, patch)

    def __bool__(self) -> bool:
        return bool(self.after)

    def data(self, path: str) -> tuple[bytes | None, bytes | None]:
        """The old and the new bytes of a file. Both are None if the change does not touch it."""
        old, new = self.before.get(path), self.after.get(path)
        return (old.data if old else None), (new.data if new else None)

    def only(self, paths: Iterable[str]) -> "Change":
        kept = list(paths)
        return Change({p: self.before[p] for p in kept}, {p: self.after[p] for p in kept})

    @cached_property
    def patch(self) -> Patch:
        """The change as text. A run of it still gets the true bytes, modes and deletions."""
        if self.written_as is not None:
            return self.written_as
        return _Reading(tuple(map(self._as_text, sorted(self.after))), self.after)

    def _as_text(self, path: str) -> FileChange:
        old, new = self.data(path)
        encoding = SourceText.decode((new or b"")[:1024]).encoding
        before = None if old is None else _text(path, old)
        return FileChange(path, before, _text(path, new or b""), encoding)


@dataclass(frozen=True)
class _Reading(Patch):
    tree: Files = field(default_factory=dict, compare=False)

    def files(self) -> Files:  # type: ignore[override]
        return self.tree


def _text(path: str, data: bytes) -> str:
    """A file's text for the patch. A binary or very long data file is shown as its digest."""
    if b"\0" in data or (len(data) > _LONGEST_TEXT and not path.endswith(".py")):
        return f"{hashlib.sha256(data).hexdigest()}\n"
    return SourceText.decode(data).text
