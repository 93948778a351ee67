"""The files of a folder that not everybody with a clone of it can read."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from reflexion_sandbox.paths import PYTEST_CONFIGURATION, parents
from reflexion_sandbox.workspace.git import GitError, fields, git
from reflexion_sandbox.workspace.listing import has_skipped_name, is_env_file

_BUILT = re.compile(
    r"(?:\b_version|_pb2|_pb2_grpc)\.py$|\.(?:so|pyd|dylib|dll|mo)(?:\.[\d.]+)?$|\.(?:egg|dist)-info/"
)
"""Ignored files that a build makes from the project's own sources."""


def private_files(folder: Path, files: Collection[str]) -> set[str]:
    """The files that git ignores. Where git cannot say, all but Python and its configuration."""
    public: set[str] = set()
    with suppress(GitError):
        public.update(fields(git(folder, "ls-files", "-z", "--cached", "--recurse-submodules")))
        new = fields(git(folder, "ls-files", "-z", "--others", "--exclude-standard"))
        public.update(path for path in new if not is_env_file(path))
    if public.isdisjoint(files):
        public = {path for path in files if path.endswith((".py", *PYTEST_CONFIGURATION))}
    return {path for path in files if path not in public and not _BUILT.search(path)}


def public_parts(folder: str) -> list[str]:
    """The fewest paths that hold all of a folder but its private files."""
    if not os.path.isdir(folder) or any(Path(folder).glob("*.dist-info")):
        return [folder]  # An archive, or installed packages.
    files = list(_files(folder))
    private = private_files(Path(folder), files)
    if not private:
        return [folder]
    mixed = {parent for path in private for parent in parents(path)}
    parts = {
        min((part for part in (*parents(path), path) if part not in mixed), key=len)
        for path in files
        if path not in private
    }
    # A link would bring its target into view.
    return sorted(p for part in parts if not os.path.islink(p := os.path.join(folder, part)))


def _files(folder: str) -> Iterator[str]:
    """The files in a folder. An environment counts as one file."""
    for top, folders, names in os.walk(folder):
        is_environment = "pyvenv.cfg" in names
        folders[:] = [name for name in folders if not (is_environment or has_skipped_name(name))]
        for name in ["pyvenv.cfg"] if is_environment else names:
            yield Path(top, name).relative_to(folder).as_posix()
