"""What the command asks of a git checkout as a whole."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from reflexion_engine.records import Task
from reflexion_engine.store.stops import digest
from reflexion_engine.workspace.difference import changed_paths
from reflexion_sandbox.workspace.git import GitError, fields, git


def top_of(folder: Path) -> Path | None:
    """None outside a checkout. A repository of dotfiles is not that of the projects below it."""
    home = Path.home()
    above = (each for each in folder.parents if not home.is_relative_to(each))
    return next((each for each in (folder, *above) if (each / ".git").exists()), None)


def listed_files(top: Path, *globs: str) -> list[PurePosixPath]:
    """Those that git tracks or would add. If git fails, the run says why."""
    with suppress(GitError):
        listing = git(
            top, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *globs
        )
        return list(map(PurePosixPath, fields(listing)))
    return []


def change_digest(change: Task) -> str:
    """It stays the same until a file that git sees is edited. The task's root is any folder."""
    top = top_of(change.root)
    if top is None:
        return digest(change.root, change.diff)
    paths = (top / path for path in changed_paths(top, change.base, change.staged))
    return digest(*(digest(path, _content(path)) for path in paths))


def version_at_base(file: Path, base: str | None) -> bytes:
    """Git's id of the file before the change, if it has one."""
    if top := top_of(file.parent):
        with suppress(GitError):
            commit = git(top, "merge-base", "--end-of-options", base or "HEAD", "HEAD").decode()
            return git(top, "rev-parse", f"{commit.strip()}:{file.relative_to(top).as_posix()}")
    return b""


def _content(path: Path) -> object:
    if path.is_symlink():
        return os.readlink(path)
    return (path.read_bytes(), os.access(path, os.X_OK)) if path.is_file() else None
