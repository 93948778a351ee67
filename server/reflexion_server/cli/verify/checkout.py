"""What the command asks of a git checkout as a whole."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from reflexion_engine.records import Task
from reflexion_engine.store.stops import digest
from reflexion_engine.workspace.difference import both_listings
from reflexion_sandbox.workspace.git import GitError, fields, git


def top_of(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder, if any. A repository of dotfiles is not one."""
    home = Path.home()
    above = (each for each in folder.parents if not home.is_relative_to(each))
    return next((each for each in (folder, *above) if (each / ".git").exists()), None)


def superprojects(top: Path) -> list[Path]:
    """The checkouts that hold this one as a submodule, the nearest first."""
    with suppress(GitError):
        if (top / ".git").is_file():
            name = os.fsdecode(git(top, "rev-parse", "--show-superproject-working-tree").strip())
            return [Path(name), *superprojects(Path(name))] if name else []
    return []


def listed_files(top: Path, base: str | None, *globs: str) -> list[PurePosixPath]:
    """The files that git tracks, would add, or had at the base. Empty if git fails."""
    at_base = [f"--with-tree={commit}"] if (commit := _base_commit(top, base)) else []
    with suppress(GitError):
        kinds = ("--cached", "--others", "--exclude-standard", *at_base)
        return list(map(PurePosixPath, fields(git(top, "ls-files", "-z", *kinds, "--", *globs))))
    return []


def change_digest(change: Task) -> str:
    """A digest that changes when the base moves, or a file that git sees is edited."""
    top = top_of(change.root)
    if top is None:
        return digest(change.root, change.diff)
    paths = (top / path for path in both_listings(change).differing)
    return digest(_base_commit(top, change.base), *(digest(path, _content(path)) for path in paths))


def version_at_base(file: Path, base: str | None) -> bytes:
    """Git's id of the file before the change, if it has one."""
    if (top := top_of(file.parent)) and (commit := _base_commit(top, base)):
        with suppress(GitError):
            return git(top, "rev-parse", f"{commit}:{file.relative_to(top).as_posix()}")
    return b""


def _base_commit(top: Path, base: str | None) -> str | None:
    with suppress(GitError):
        return git(top, "merge-base", "--end-of-options", base or "HEAD", "HEAD").decode().strip()
    return None


def _content(path: Path) -> object:
    if path.is_symlink():
        return os.readlink(path)
    return (path.read_bytes(), os.access(path, os.X_OK)) if path.is_file() else None
