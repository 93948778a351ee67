"""The project's files as the sandbox would copy them."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Mapping
from pathlib import Path
from threading import Event

from reflexion_engine.change import Tree
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.git import blob_id
from reflexion_sandbox.globs import matches
from reflexion_sandbox.paths import is_within, parents, relative_to
from reflexion_sandbox.request import Entry, SandboxOptions
from reflexion_sandbox.workspace.listing import has_skipped_name, list_project

_LARGEST_CHANGED_FILE = 256 << 20


class TooLarge(Exception):
    """The file is too large to hold in memory."""


class ProjectFiles:
    def __init__(
        self, root: Path, settings: Settings, buffers: Mapping[str, bytes], cancel: Event
    ) -> None:
        self.root = root
        self.settings = settings
        options = SandboxOptions(
            include_dotenv=settings.include_dotenv,
            exclude=settings.exclude,
            max_files=settings.max_files,
            max_copy_mb=settings.max_copy_mb,
        )
        exposed = (os.path.realpath(root / os.path.expanduser(p)) for p in settings.expose_paths)
        self._exposed = {relative_to(p, str(root)) for p in exposed if is_within(p, str(root))}
        self._listing = list_project(str(root), options, self._exposed, True, cancel)
        self._stamps = self._listing.files | self._listing.shared
        self.unsaved = _unsaved(root, buffers)
        """The buffers that differ from their files, each by the path of the file itself."""

    def __contains__(self, path: str) -> bool:
        is_new = path in self.unsaved and not os.path.lexists(self.root / path)
        return is_new or path in self._stamps or path in self._listing.links

    def entry(self, path: str) -> Entry | None:
        """A file as the copy would hold it, or None. Raises OSError or TooLarge."""
        if path not in self:
            return None
        if path not in self.unsaved:
            return read_entry(self.root / path)
        return Entry(self.unsaved[path], "executable" if self.is_executable(path) else "file")

    def is_executable(self, path: str) -> bool:
        return path in self._stamps and bool(self._stamps[path].mode & stat.S_IXUSR)

    def is_cache(self, path: str) -> bool:
        """Whether it belongs to a tool's cache or an environment, which are never copied."""
        return has_skipped_name(path) or not self._listing.caches.isdisjoint((*parents(path), path))

    def has_room_for(self, path: str) -> bool:
        """Whether the copy could hold another version of this file."""
        is_exposed = not self._exposed.isdisjoint((*parents(path), path))
        is_withheld = path in self._listing.dotenv_files
        is_excluded = matches(path, self.settings.exclude)
        return not (is_exposed or is_withheld or is_excluded or self.is_cache(path))

    def digest(self, blob_ids: Mapping[str, str], replaced: Tree) -> str:
        """A digest of all that the copy holds once some files are replaced.

        `blob_ids` are those of the files that git vouches for. They outlast a commit or a stash,
        which the times of the other files do not.
        """
        like = next(iter(blob_ids.values()), "")
        described: dict[str, object] = dict(self._listing.link_texts)
        for path, stamp in self._stamps.items():
            is_known = path in blob_ids and stamp.mode & stat.S_IRUSR
            described[path] = (
                (blob_ids[path], stamp.size, self.is_executable(path)) if is_known else stamp
            )
        holding = {posixpath.dirname(path) for path in (*described, *self._listing.folders)}
        described |= dict.fromkeys(self._listing.folders - holding, "an empty folder")
        unsaved = {path: self.entry(path) for path in self.unsaved}
        for path, entry in {**unsaved, **replaced}.items():
            if entry is None:
                described.pop(path, None)
            elif entry.mode == "link":
                described[path] = os.fsdecode(entry.data)
            else:
                described[path] = (
                    blob_id(entry.data, like),
                    len(entry.data),
                    entry.mode == "executable",
                )
        return digest_of(sorted(described.items()))


def read_entry(file: Path) -> Entry:
    """A file or a link as it is on disk. Raises OSError or TooLarge."""
    status = file.lstat()
    if stat.S_ISLNK(status.st_mode):
        return Entry(os.fsencode(os.readlink(file)), "link")
    if status.st_size > _LARGEST_CHANGED_FILE:
        raise TooLarge
    return Entry(file.read_bytes(), "executable" if status.st_mode & stat.S_IXUSR else "file")


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _unsaved(root: Path, buffers: Mapping[str, bytes]) -> dict[str, bytes]:
    unsaved = {}
    for given, data in buffers.items():
        file = Path(os.path.realpath(root / given))
        is_saved = file.is_dir() or (file.is_file() and file.read_bytes() == data)
        if file.is_relative_to(root) and not is_saved:
            unsaved[file.relative_to(root).as_posix()] = data
    return unsaved
