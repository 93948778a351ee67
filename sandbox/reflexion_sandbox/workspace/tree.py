"""The folder in which tests run, and a record of what it should hold.

Tests can put anything here, such as a link in place of a folder. `repair` never follows a link,
and everything else is called only on a repaired tree while no test is running.
"""

import os
import shutil
import stat
from contextlib import suppress

from reflexion_sandbox.scratch import remove_tree
from reflexion_sandbox.workspace.listing import Stamp, stamp_of

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_FOLDER_MODE = 0o755


class Tree:
    def __init__(self, path: str) -> None:
        self.path = path
        self.files: dict[str, Stamp] = {}
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()
        os.makedirs(path)
        os.chmod(path, _FOLDER_MODE)
        self._folder_mode = os.stat(path).st_mode

    def write(self, path: str, data: bytes, like: Stamp | None = None) -> None:
        """Write a file, with the mode and the time of modification of `like`."""
        full = self._vacate(path)
        descriptor = os.open(full, _CREATE, (like.mode & 0o777 | 0o400) if like else 0o644)
        try:
            written = os.write(descriptor, data)
            while written < len(data):
                written += os.write(descriptor, data[written:])
        finally:
            os.close(descriptor)
        self._record(path, full, like)

    def copy(self, path: str, source: str, like: Stamp) -> None:
        full = self._vacate(path)
        shutil.copyfile(source, full)
        os.chmod(full, like.mode & 0o777 | 0o400)
        self._record(path, full, like)

    def link(self, path: str, target: str) -> None:
        full = self._vacate(path)
        with suppress(OSError):  # Windows lets few users make links.
            os.symlink(target, full)
            self.links[path] = os.readlink(full)

    def make_folder(self, path: str) -> None:
        if path and path not in self.folders:
            full = self._vacate(path)
            os.mkdir(full)
            os.chmod(full, _FOLDER_MODE)
            self.folders.add(path)

    def is_leaf(self, path: str) -> bool:
        return path in self.files or path in self.links

    def inside(self, path: str) -> list[str]:
        """All that a folder holds. Empty for anything else."""
        everything = (*self.folders, *self.files, *self.links) if path in self.folders else ()
        return [inner for inner in everything if inner.startswith(f"{path}/")]

    def remove(self, path: str) -> None:
        if path in self.folders:
            inside = f"{path}/"
            self.folders = {p for p in self.folders if p != path and not p.startswith(inside)}
            self.files = {p: s for p, s in self.files.items() if not p.startswith(inside)}
            self.links = {p: t for p, t in self.links.items() if not p.startswith(inside)}
        elif self.files.pop(path, None) is None and self.links.pop(path, None) is None:
            return
        remove_tree(f"{self.path}/{path}")

    def repair(self) -> set[str]:
        """Delete whatever differs from the record. Returns the recorded paths that are gone."""
        if not os.path.isdir(self.path) or os.path.islink(self.path):
            remove_tree(self.path)
            os.makedirs(self.path)
        intact: set[str] = set()
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            full = os.path.join(self.path, folder)
            if os.lstat(full).st_mode != self._folder_mode:
                os.chmod(full, _FOLDER_MODE)
            with os.scandir(full) as scan:
                entries = list(scan)
            for entry in entries:
                path = f"{folder}/{entry.name}" if folder else entry.name
                if self.is_intact(path, entry):
                    intact.add(path)
                    if path in self.folders:
                        waiting.append(path)
                else:
                    remove_tree(entry.path)
        if len(intact) == len(self.files) + len(self.links) + len(self.folders):
            return set()
        gone = {*self.files, *self.links, *self.folders} - intact
        self.folders -= gone
        for path in gone:
            self.files.pop(path, None)
            self.links.pop(path, None)
        return gone

    def is_intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            return self.links.get(path) == os.readlink(entry.path)
        if entry.is_dir(follow_symlinks=False):
            return path in self.folders
        status = entry.stat(follow_symlinks=False)
        return stat.S_ISREG(status.st_mode) and self.files.get(path) == stamp_of(status)

    def _vacate(self, path: str) -> str:
        self.make_folder(path.rpartition("/")[0])
        self.remove(path)
        return f"{self.path}/{path}"

    def _record(self, path: str, full: str, like: Stamp | None) -> None:
        # An old time makes any write show, however coarse the file system's clock.
        modified = like.modified if like else os.stat(full).st_mtime_ns - 2_000_000_000
        os.utime(full, ns=(modified, modified))
        self.files[path] = stamp_of(os.lstat(full))
