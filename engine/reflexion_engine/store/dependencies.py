"""What a run can read outside the copy, with stamps that change when it does."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.paths import is_within, relative_to
from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.workspace.listing import list_project, stamp_of

if TYPE_CHECKING:
    from reflexion_sandbox.installation import Installation

# Looking through more would take longer than a stored answer should.
_WHOLE_FOLDER = SandboxOptions(include_dotenv=True, max_files=20_000, max_copy_mb=1 << 30)
_USUAL_ENVIRONMENTS = (".venv", "venv")
_ABSENT = ""


@dataclass(frozen=True)
class Dependencies:
    files: Mapping[str, str] = field(default_factory=dict)
    """For a folder among them, the stamp follows only the names in it."""
    folders: Mapping[str, str] = field(default_factory=dict)
    """Their stamps follow all that they hold."""

    def __or__(self, other: "Dependencies") -> "Dependencies":
        """The dependencies of both. Where both have a stamp, the first one's counts."""
        return Dependencies({**other.files, **self.files}, {**other.folders, **self.folders})

    def are_unchanged(self, root: Path) -> bool:
        if any(_file_stamp(file) != stamp for file, stamp in self.files.items()):
            return False
        return all(folder_stamp(folder, root) == stamp for folder, stamp in self.folders.items())


def of_environment(
    root: Path, installation: "Installation", exposed: Iterable[str]
) -> Dependencies | None:
    """The dependencies of a Python environment, or None if there is too much to watch.

    Packages are too many to look through. Installing or removing one changes its folder, and a run
    reports the files that it read from them.
    """
    on_the_path = [
        folder
        for folder in installation.extra_folders
        if not is_within(folder, str(root))
        or any(is_within(folder, p) for p in installation.prefixes)
    ]
    packages = [folder for folder in on_the_path if folder.endswith("-packages")]
    programs = [
        *filter(os.path.isabs, os.get_exec_path()),
        os.path.dirname(installation.executable),
    ]
    usual = [str(root / name / "pyvenv.cfg") for name in _USUAL_ENVIRONMENTS]
    files = [installation.executable, *installation.site_folders, *packages, *programs, *usual]
    folders = {}
    for folder in {*on_the_path} - {*packages} | {
        str(root / os.path.expanduser(p)) for p in exposed
    }:
        if (stamp := folder_stamp(folder, root)) is None:
            return None
        folders[folder] = stamp
    return Dependencies({file: _file_stamp(file) for file in files}, folders)


def now() -> int:
    """The time in nanoseconds, by the clock that dates files, which lags behind the exact one."""
    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_mtime_ns


def of_files(files: Iterable[str], since: int) -> Dependencies | None:
    """The files' stamps, or None if one has changed since `since`, which is in nanoseconds."""
    stamps = {file: _file_stamp(file) for file in files}
    for file, stamp in stamps.items():
        if stamp != _ABSENT and int(stamp.partition(" ")[0]) >= since and not os.path.isdir(file):
            return None
    return Dependencies(stamps)


def folder_stamp(folder: str, root: Path) -> str | None:
    """A digest of a folder's listing, or None if it holds too much.

    The project, which may lie inside, is left out: it has a digest of its own.
    """
    folder = os.path.realpath(folder)
    if not os.path.isdir(folder):
        return _file_stamp(folder)
    skip = {relative_to(str(root), folder)} if is_within(str(root), folder) else set()
    try:
        listing = list_project(folder, _WHOLE_FOLDER, skip, False, Event())
    except SandboxError:
        return None
    held = (sorted(listing.files.items()), sorted(listing.links.items()), sorted(listing.folders))
    return hashlib.sha256(ascii(held).encode()).hexdigest()[:32]


def _file_stamp(file: str) -> str:
    try:
        stamp = stamp_of(os.stat(file))
    except (OSError, ValueError):
        return _ABSENT
    return f"{stamp.changed or stamp.modified} {stamp.modified} {stamp.size} {stamp.inode}"
