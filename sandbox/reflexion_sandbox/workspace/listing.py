"""Decides what belongs in the copy. Git's list would not do: tests need ignored files too."""

import os
import re
import stat
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import NamedTuple

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.globs import matches
from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.workspace.git import holds_project_code, is_tracked_in_the_clear

LARGE_FILE_BYTES = 16 << 20
_MAX_SHARED_FILES = 200
_SKIPPED_NAMES = frozenset(
    {".git", ".hg", ".svn", ".jj", "node_modules", ".tox", ".nox", ".direnv", ".pixi", ".cache"}
    | {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".terraform", ".next"}
)
_COVERAGE_DATA = ".coverage"
_DOTENV = re.compile(r"\.envrc|\.env(\.(?!(example|sample|template|dist)$).+)?")
_CODE = re.compile(r".*\.(py|so|pyd|dylib|dll)(\.[\d.]+)?")


class Stamp(NamedTuple):
    """The parts of a file's status that change when the file does."""

    size: int
    modified: int
    changed: int
    inode: int
    mode: int


def stamp_of(status: os.stat_result) -> Stamp:
    # Windows reports the inode and the creation time differently from one call to another.
    changed, inode = (0, 0) if os.name == "nt" else (status.st_ctime_ns, status.st_ino)
    return Stamp(status.st_size, status.st_mtime_ns, changed, inode, status.st_mode)


@dataclass
class Listing:
    files: dict[str, Stamp] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    """Symbolic links, each with the real path that it leads to."""
    link_texts: dict[str, str] = field(default_factory=dict)
    """The same links, each with its target as written."""
    shared: dict[str, Stamp] = field(default_factory=dict)
    """Large data files that tests read in place."""
    dotenv_files: list[str] = field(default_factory=list)
    """The env files that are left out."""
    caches: set[str] = field(default_factory=set)
    """The environments and tools' caches that were recognised by their content."""


def list_project(
    root: str, options: SandboxOptions, skip: Collection[str], share_large: bool, cancel: Event
) -> Listing:
    """List what belongs in the copy, without the paths in `skip`. Raises if it is too large."""
    listing = Listing()
    waiting = deque([""])
    while waiting:
        if cancel.is_set():
            raise Cancelled
        folder = waiting.popleft()
        entries = _entries(os.path.join(root, folder))
        names = {entry.name for entry in entries}
        if folder and _is_environment_or_cache(Path(root, folder), names):
            listing.caches.add(folder)
            continue
        if folder:
            listing.folders.add(folder)
        prefix = f"{folder}/" if folder else ""
        for entry in entries:
            name = entry.name
            path = prefix + name
            if name in _SKIPPED_NAMES or path in skip or matches(path, options.exclude):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(path)
            elif name.startswith(".env") and not options.include_dotenv and _is_private(entry):
                listing.dotenv_files.append(path)
            elif path == _COVERAGE_DATA and not is_tracked_in_the_clear(Path(entry.path)):
                listing.caches.add(path)
            elif entry.is_symlink():
                listing.links[path] = os.path.realpath(entry.path)
                listing.link_texts[path] = os.readlink(entry.path)
            else:
                _add_file(listing, path, entry)
                if len(listing.files) > options.max_files:
                    counts = dict.fromkeys(listing.files, 1)
                    raise _too_large(f"{options.max_files:,} files", counts, "files", "max_files")
    if share_large:
        _share_large_files(listing)
    if sum(stamp.size for stamp in listing.files.values()) > options.max_copy_mb << 20:
        sizes = {path: stamp.size / (1 << 20) for path, stamp in listing.files.items()}
        raise _too_large(f"{options.max_copy_mb:,} MB", sizes, "MB", "max_copy_mb")
    return listing


def is_env_file(path: str) -> bool:
    return _DOTENV.fullmatch(path.rpartition("/")[2]) is not None


def has_skipped_name(path: str) -> bool:
    """Whether its name, or a folder's, is that of a cache or of version control."""
    return not _SKIPPED_NAMES.isdisjoint(path.split("/"))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _add_file(listing: Listing, path: str, entry: os.DirEntry[str]) -> None:
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return
    if stat.S_ISREG(status.st_mode):
        listing.files[path] = stamp_of(status)


def _is_private(entry: os.DirEntry[str]) -> bool:
    """Whether it is an env file that not everybody with a clone can read."""
    is_env = is_env_file(entry.name) and not entry.is_dir()
    return is_env and not is_tracked_in_the_clear(Path(entry.path))


def _is_environment_or_cache(folder: Path, names: set[str]) -> bool:
    is_virtualenv = "pyvenv.cfg" in names and not names.isdisjoint(("bin", "Scripts"))
    if is_virtualenv or "conda-meta" in names:
        return True
    # pytest pays the tag no heed, so it must not hide tests.
    return "CACHEDIR.TAG" in names and not holds_project_code(folder)


def _share_large_files(listing: Listing) -> None:
    large = [
        (stamp.size, path)
        for path, stamp in listing.files.items()
        if stamp.size > LARGE_FILE_BYTES and not _CODE.fullmatch(path)
    ]
    for _, path in sorted(large, reverse=True)[:_MAX_SHARED_FILES]:
        listing.shared[path] = listing.files.pop(path)


def _too_large(
    limit: str, weights: dict[str, int] | dict[str, float], unit: str, setting: str
) -> SandboxError:
    totals: Counter[str] = Counter()
    for path, weight in weights.items():
        top, slash, _ = path.partition("/")
        totals[top + slash] += weight  # type: ignore[assignment]
    largest = ", ".join(f"{name} ({total:,.0f} {unit})" for name, total in totals.most_common(3))
    return SandboxError(
        f"The project holds more than {limit}, most of it in {largest}. "
        f"Leave folders out with the `exclude` setting, or raise the limit.",
        setting,
    )
