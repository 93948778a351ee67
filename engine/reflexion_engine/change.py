"""A change: two trees of bytes, with modes, links and deletions."""

from collections.abc import Mapping
from dataclasses import dataclass

from reflexion_sandbox.request import Entry

Tree = Mapping[str, Entry | None]
"""Files by path. None stands for a file that does not exist."""


@dataclass(frozen=True)
class Change:
    """The files in which two trees differ. Both sides have the same paths."""

    before: Tree
    after: Tree

    def __bool__(self) -> bool:
        return bool(self.after)

    def data(self, path: str) -> tuple[bytes | None, bytes | None]:
        """The old and the new bytes of a file. Both are None if the change does not touch it."""
        old, new = self.before.get(path), self.after.get(path)
        return (old.data if old else None), (new.data if new else None)
