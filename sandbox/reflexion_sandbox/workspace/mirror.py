"""Keeps the snapshot equal to the project, and the copy equal to the snapshot plus a patch."""

import os
import time
from collections.abc import Collection, Mapping
from copy import copy as shallow_copy
from threading import Event

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.paths import is_within, parents, relative_to
from reflexion_sandbox.request import Entry, Files
from reflexion_sandbox.workspace.listing import Listing, Stamp
from reflexion_sandbox.workspace.snapshot import KEPT_FILE_BYTES, Snapshot
from reflexion_sandbox.workspace.tree import Tree

# A file this new could be written again without its stamp changing.
_RECENT_NANOSECONDS = 100_000_000
_COARSE_CLOCK_NANOSECONDS = 2_000_000_000
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Mirror:
    def __init__(self, root: str, copy: str, pack: str) -> None:
        self.snapshot = Snapshot(root, pack)
        self._root = root
        self.tree = Tree(copy)
        self._listing = Listing()
        self._settled: dict[str, Stamp] = {}
        """Files that need not be read again while their stamp stays the same."""
        self._folders: set[str] = set()
        self._links: dict[str, str] = {}
        self._mount_points: dict[str, bool] = {}
        """Paths that the isolation covers with the real thing, each with whether it is a folder."""
        self._patched: set[str] = set()

    def share(self, paths: Collection[str], mounted: bool) -> None:
        """Show these paths of the project in place: by a mount if possible, else by a link."""
        self._mount_points = {
            path: os.path.isdir(os.path.join(self._root, path)) for path in paths if mounted
        }
        self._links = {path: os.path.join(self._root, path) for path in paths if not mounted}
        for path, is_folder in self._mount_points.items():
            if path in self.snapshot:
                self._forget(path)
            if path not in (self.tree.folders if is_folder else self.tree.files):
                self._put(path)

    def show_instead(self, path: str, stand_in: str) -> None:
        """Make a path of the copy a link to a stand-in. Call it between `share` and `update`."""
        self._links[path] = stand_in

    def update(self, listing: Listing, buffers: Mapping[str, bytes], cancel: Event) -> None:
        tree, snapshot = self.tree, self.snapshot
        buffers = self._placed(buffers, listing)
        self._listing = listing
        self._links |= {
            path: self._link_target(path, to) for path, to in listing.link_texts.items()
        }
        leaves = {*self._links, *self._mount_points, *buffers}
        self._folders = listing.folders | {parent for path in leaves for parent in parents(path)}
        for path in [p for p in snapshot if p not in listing.files and p not in buffers]:
            self._forget(path)
        for path in (tree.folders - self._folders) | (tree.links.keys() - self._links.keys()):
            if path not in self._mount_points:
                tree.remove(path)
        for path in tree.files.keys() - listing.files.keys() - leaves:
            tree.remove(path)
        for path in sorted(self._folders - tree.folders):
            tree.make_folder(path)
        for path, target in self._links.items():
            if tree.links.get(path) != target:
                tree.link(path, target)
        now = time.time_ns()
        for path, stamp in listing.files.items():
            if self._settled.get(path) != stamp and path not in buffers:
                if cancel.is_set():
                    raise Cancelled
                self._take(path, stamp, now)
        for path, data in buffers.items():
            self._settled.pop(path, None)
            self._keep(path, data)

    def twin(self, copy: str) -> "Mirror":
        """A second copy of the same snapshot. It is good until the next update."""
        twin = shallow_copy(self)
        twin.tree, twin._patched = Tree(copy), set()
        for path in sorted({*self._folders, *self._links, *self._mount_points, *self.snapshot}):
            twin._put(path)
        return twin

    def holds(self, path: str) -> bool:
        """Whether tests find this path of the project as the user does."""
        shown = any(p in self._links or p in self._mount_points for p in (*parents(path), path))
        return shown or path in self.snapshot or path in self._folders

    def versions(self, files: Files) -> dict[str, object]:
        """For each path of the patched project, a value that changes when its content does."""
        stamps = {**self._listing.files, **self._listing.shared}
        return {**stamps, **self._links, **self.snapshot.places(), **files}

    def apply(self, files: Files, folders: Collection[str] = ()) -> None:
        """Change the copy until the next `restore`."""
        for path in files:
            if not self._is_replaceable(path, files):
                raise SandboxError(f"Cannot patch {path}: it is not a plain file of the project.")
        tree = self.tree
        deleted = [path for path, file in files.items() if file is None and tree.is_leaf(path)]
        for path in deleted:
            self._patched.add(path)
            tree.remove(path)
        for path, file in files.items():
            if file is not None:
                self._patched.update((path, *tree.inside(path)))
                self._write(path, file)
        # An empty folder would still import, as a namespace package.
        for folder in sorted({f for path in deleted for f in parents(path)}, reverse=True):
            if folder in tree.folders and not os.listdir(f"{tree.path}/{folder}"):
                tree.remove(folder)
        for folder in folders:
            self._patched.add(folder)
            tree.make_folder(folder)

    def restore(self) -> tuple[tuple[str, ...], bool]:
        """Undo the patch and whatever tests did to the copy.

        Returns the snapshot's files that tests changed, and whether the mounts still stand.
        """
        gone = self.tree.repair()
        patched, self._patched = self._patched, set()
        for path in patched:
            self.tree.remove(path)
            for folder in parents(path):
                if folder not in self._folders:
                    self.tree.remove(folder)
        for path in sorted(gone | patched):
            self._put(path)
        changed = tuple(sorted(path for path in gone if path in self.snapshot))
        return changed, (gone | patched).isdisjoint(self._mount_points)

    def _write(self, path: str, file: bytes | Entry) -> None:
        if isinstance(file, Entry) and file.mode == "link":
            self.tree.link(path, self._link_target(path, os.fsdecode(file.data)))
            return
        present = self._listing.files.get(path) or self._listing.shared.get(path)
        mode = present.mode if present else 0o644
        if isinstance(file, Entry):
            mode = mode | 0o111 if file.mode == "executable" else mode & ~0o111
        like = Stamp(size=0, modified=_a_moment_ago(), changed=0, inode=0, mode=mode)
        self.tree.write(path, file.data if isinstance(file, Entry) else file, like)

    def _take(self, path: str, stamp: Stamp, now: int) -> None:
        try:
            if stamp.size > KEPT_FILE_BYTES and not path.endswith(".py"):
                os.close(os.open(f"{self._root}/{path}", _READ))
                data = None
            else:
                data = _read(f"{self._root}/{path}", stamp.size)
        except OSError:  # Unreadable, or deleted since it was listed.
            self._forget(path)
            return
        if data is None:
            self.snapshot.refer(path)
            self._put(path)
        else:
            self._keep(path, data)
        is_coarse = stamp.modified % 1_000_000_000 == 0 and stamp.changed % 1_000_000_000 == 0
        recent = _COARSE_CLOCK_NANOSECONDS if is_coarse else _RECENT_NANOSECONDS
        if abs(now - (stamp.changed or stamp.modified)) > recent:
            self._settled[path] = stamp
        else:
            self._settled.pop(path, None)

    def _keep(self, path: str, data: bytes) -> None:
        like, present = self._listing.files.get(path), self.tree.files.get(path)
        if not (self.snapshot.is_kept(path) and self.snapshot[path] == data):
            self.snapshot.keep(path, data)
        elif present and (like is None or like.mode == present.mode):
            return
        self.tree.write(path, data, like)

    def _put(self, path: str) -> None:
        if self._mount_points.get(path):
            self.tree.make_folder(path)
        elif path in self._mount_points:
            self.tree.write(path, b"")
        elif path in self._links:
            self.tree.link(path, self._links[path])
        elif path in self._folders:
            self.tree.make_folder(path)
        elif self.snapshot.is_kept(path):
            self.tree.write(path, self.snapshot[path], self._listing.files.get(path))
        elif path in self.snapshot and os.path.isfile(source := f"{self._root}/{path}"):
            self.tree.copy(path, source, self._listing.files[path])

    def _forget(self, path: str) -> None:
        self.snapshot.drop(path)
        self._settled.pop(path, None)
        self.tree.remove(path)

    def _placed(self, buffers: Mapping[str, bytes], listing: Listing) -> dict[str, bytes]:
        """The buffers that belong in the copy, each under the real path of its file."""
        placed = {}
        for given, data in buffers.items():
            real = os.path.realpath(os.path.join(self._root, given))
            if not is_within(real, self._root) or os.path.isdir(real):
                continue
            path = relative_to(real, self._root)
            left_out = (
                os.path.lexists(os.path.join(self._root, part))
                and part not in listing.folders
                and part not in listing.files
                for part in (*parents(path), path)
            )
            if not any(left_out) and listing.files.keys().isdisjoint(parents(path)):
                placed[path] = data
        return placed

    def _link_target(self, path: str, target: str) -> str:
        """The target of a link in the copy.

        A link into the project must lead into the copy instead, or writes would pass through it.
        """
        folder = os.path.dirname(path)
        way = os.path.normpath(os.path.join(folder, target))
        if not os.path.isabs(way) and way.split(os.sep)[0] != os.pardir:
            return target
        real = os.path.realpath(os.path.join(self._root, folder, target))
        if not is_within(real, self._root):
            return real
        return os.path.relpath(real, os.path.join(self._root, folder))

    def _is_replaceable(self, path: str, files: Files) -> bool:
        """Whether a patch may write this path.

        Only an `Entry` takes the place of a link or a folder, and nothing is written through a link
        or into an environment or exposed path.
        """
        tree, file, above = self.tree, files[path], parents(path)
        if os.path.isabs(path) or any(part in ("", ".", "..") for part in path.split("/")):
            return False
        if os.name == "nt" and ("\\" in path or ":" in path):
            return False
        touched = (*above, path, *tree.inside(path))
        if any(p in self._mount_points and p not in self._listing.shared for p in touched):
            return False
        if file is None:
            return True
        if isinstance(file, bytes) and (path in tree.folders or path in tree.links):
            return False
        return not any(files[p] is not None if p in files else tree.is_leaf(p) for p in above)


def _a_moment_ago() -> int:
    return time.time_ns() - _COARSE_CLOCK_NANOSECONDS


def _read(path: str, size: int) -> bytes:
    descriptor = os.open(path, _READ)
    try:
        data = os.read(descriptor, size + 1)
        while len(data) != size and (more := os.read(descriptor, 1 << 20)):
            data += more
        return data
    finally:
        os.close(descriptor)
