"""Finds the main checkout of a linked git worktree, from git's own files."""

import os
from pathlib import Path


def in_main_checkout(folder: Path) -> Path | None:
    """The same folder in the main checkout, or None if it is not in a linked worktree."""
    top = next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)
    if top is None:
        return None
    try:
        record = _pointed_at(top / ".git")
        # Anyone can write a pointer, but only a worktree's repository points back at it.
        is_linked = _pointed_at(record / "gitdir") == (top / ".git").resolve()
        repository = _pointed_at(record / "commondir")
    except (OSError, ValueError):
        return None
    has_checkout = repository.name == ".git"
    return repository.parent / folder.relative_to(top) if is_linked and has_checkout else None


def _pointed_at(file: Path) -> Path:
    return (file.parent / os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()).resolve()
