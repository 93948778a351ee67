"""What a command does to the copy: the Python files that it reads, and all that it leaves."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from reflexion_sandbox.request import Entry
from reflexion_sandbox.workspace.git import GitError, git
from reflexion_sandbox.workspace.listing import stamp_of
from reflexion_sandbox.workspace.tree import Tree

_LONG_AGO = 400_000_000 * 10**9  # In 1982, since archives cannot hold an earlier year than 1980.


class Products:
    """The traces of one command.

    Make it before the command runs, with the patch in place. Times of access show what was read,
    whatever the language of the program that read it.
    """

    def __init__(self, tree: Tree, root: str, patched: Collection[str]) -> None:
        self._tree = tree
        self._python = [path for path in tree.files if path.endswith(".py")]
        # What the user has built must look out of date, or `make` would keep it for both sides.
        self.built = built = _ignored(root, tree.files.keys() - set(patched))
        for path in {*self._python, *built}:
            modified = _LONG_AGO if path in built else tree.files[path].modified
            os.utime(full := f"{tree.path}/{path}", ns=(_LONG_AGO, modified))
            tree.files[path] = stamp_of(os.lstat(full))

    def read(self) -> frozenset[str]:
        """The Python files that were read, or all of them where no times of access are kept."""
        unread = []
        for path in self._python:
            with suppress(OSError):
                status = os.lstat(f"{self._tree.path}/{path}")
                if status.st_atime_ns == _LONG_AGO and stamp_of(status) == self._tree.files[path]:
                    unread.append(path)
        if unread and not self._shows_a_read(unread[0]):
            unread = []
        return frozenset(self._python) - frozenset(unread)

    def left(self) -> tuple[dict[str, Entry | None], list[str]]:
        """The files that were written or deleted, and the new folders. It follows no link."""
        tree = self._tree
        files: dict[str, Entry | None] = dict.fromkeys((*tree.files, *tree.links))
        folders = []
        for path, entry in _walk(tree.path):
            if tree.is_intact(path, entry):
                files.pop(path, None)
            elif entry.is_symlink():
                files[path] = Entry(os.fsencode(os.readlink(entry.path)), "link")
            elif entry.is_dir():
                folders.append(path)
            elif entry.is_file():
                is_executable = entry.stat().st_mode & stat.S_IXUSR
                files[path] = Entry(
                    Path(entry).read_bytes(), "executable" if is_executable else "file"
                )
        return files, folders

    def _shows_a_read(self, path: str) -> bool:
        with suppress(OSError):
            (file := Path(self._tree.path, path)).read_bytes()
            return file.stat().st_atime_ns != _LONG_AGO
        return False


def _walk(top: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry below a folder, but for bytecode, which would outlive a patch to its source."""
    for entry in list(os.scandir(top)):
        if entry.name != "__pycache__":
            yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{entry.name}/")


def _ignored(root: str, paths: Collection[str]) -> set[str]:
    with suppress(GitError):
        given = b"".join(os.fsencode(path) + b"\0" for path in paths)
        found = git(Path(root), "check-ignore", "-z", "--stdin", given=given, good_statuses=(0, 1))
        return {os.fsdecode(path) for path in found.split(b"\0")[:-1]}
    return set()
