"""The change that `verify` judges, read from git or from a diff.

An agent's every stop waits for this module, so it imports little and reads few files.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

from reflexion_engine.change import Change, Tree
from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import InTerminal
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.git import in_repository
from reflexion_engine.workspace.trees.base import Base, find_base
from reflexion_engine.workspace.trees.comparison import TreeComparison, differing_paths
from reflexion_engine.workspace.trees.diffs import apply_diff
from reflexion_engine.workspace.trees.files import ProjectFiles, digest_of
from reflexion_engine.workspace.trees.recorded import RecordedTree
from reflexion_engine.workspace.trees.repository import Repository, open_repository
from reflexion_engine.workspace.trees.working import read_index, read_working_tree
from reflexion_sandbox.workspace.git import GitError
from reflexion_sandbox.workspace.listing import has_skipped_name


@dataclass(frozen=True)
class Difference:
    """A change, with what identifies its two trees and what the copy cannot show of it."""

    change: Change
    old_tree: str
    new_tree: str
    """Digests of all that the copy holds on each side."""
    base: str
    """What the change is compared with, in words."""
    common: Tree = field(default_factory=dict)
    """What both sides hold in place of the working tree's files, such as work that is not staged.
    It shares no path with the change."""
    is_first: bool = False
    """Whether there is no commit yet, so that the old tree is empty."""
    uncopied: tuple[str, ...] = ()
    """Paths that differ, but that the copy cannot hold differently on each side."""
    is_merge: bool = False
    """The old side is git's own result of a merge in progress. Nobody has tested that tree, so it
    needs a run even if the change adds nothing to it."""

    def __bool__(self) -> bool:
        return bool(self.change or self.uncopied or self.is_merge)


class Listings(NamedTuple):
    """The paths on each side of a change, from the repository's top."""

    old: Collection[str]
    new: Collection[str]
    differing: list[str]


def read_difference(
    task: Task, settings: Settings, buffers: Mapping[str, bytes], cancel: Event
) -> Difference:
    root = task.root.resolve()
    if task.diff is not None:
        return _of_a_diff(task.diff, ProjectFiles(root, settings, buffers, cancel))
    with _open_base(root, task.base) as base:
        files = ProjectFiles(root, settings, buffers, cancel)
        found = TreeComparison(base.repository, base.records(), files, task.staged)
    change, common, blob_ids = found.change, found.common, found.blob_ids
    return Difference(
        change,
        files.digest(blob_ids, {**common, **change.before}),
        _with_uncopied(files.digest(blob_ids, {**common, **change.after}), found.uncopied),
        base.name,
        common,
        is_first=base.revision is None,
        uncopied=found.uncopied,
        is_merge=base.merged_from is not None,
    )


def base_text(task: Task, path: str) -> bytes | None:
    """A file as the old side has it. None if it has none, or if the old side cannot be found."""
    root = task.root.resolve()
    if task.diff is not None:
        return _on_disk(root / path)
    with suppress(CannotRun), _open_base(root, task.base) as base:
        return _recorded(base.repository, base.revision, path) if base.revision else None
    return None


def new_text(task: Task, path: str) -> bytes | None:
    """A file as it is staged, or else on disk. None if there is none."""
    if task.staged and not (task.root / path).is_symlink():
        with suppress(GitError), open_repository(task.root.resolve()) as repository:
            return _recorded(repository, "", path)
    return _on_disk(task.root / path)


def both_listings(task: Task) -> Listings:
    """The old and the new paths of the whole repository that holds the task's root.

    It compares what git records and reads no file, so an edit that was undone may count.
    """
    with _open_base(task.root.resolve(), task.base, whole=True) as found:
        repository = found.repository
        old = repository.records_of(found.merged_from) if found.merged_from else found.records()
        working = read_working_tree(repository)
        old = RecordedTree(repository, old, working.hollow).records
        new = working.records
        if task.staged:
            new = RecordedTree(repository, read_index(repository), working.hollow).records
    differing = (path for path in differing_paths(old, new) if not has_skipped_name(path))
    return Listings(old, new, sorted(differing))


def _on_disk(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _recorded(repository: Repository, revision: str, path: str) -> bytes | None:
    """A file's bytes in a revision, or in the index if `revision` is empty."""
    name = f"{revision}:{posixpath.normpath(repository.project + path)}\n"
    answer = repository.git("cat-file", "--batch", "--follow-symlinks", given=os.fsencode(name))
    header = re.match(rb"\w+ blob \d+\n", answer)
    return answer[header.end() : -1] if header else None


@contextmanager
def _open_base(root: Path, other: str | None, whole: bool = False) -> Iterator[Base]:
    if not (in_repository(root) or "GIT_WORK_TREE" in os.environ):
        raise CannotRun(
            f"{root} is not in a git repository, so there is nothing to compare it with. "
            "Commit the old state first.",
            InTerminal("Or give `verify` the change as a diff, with --patch."),
        )
    try:
        with open_repository(root) as repository:
            yield find_base(replace(repository, project="") if whole else repository, other)
    except GitError as error:
        check = InTerminal("Check that `git status` works here.")
        raise CannotRun(f"Git failed: {error}.", check) from error


def _of_a_diff(diff: bytes, files: ProjectFiles) -> Difference:
    try:
        change, uncopied = apply_diff(diff, files)
    except GitError as error:
        raise CannotRun(
            f"The diff cannot be applied: {error}. Give a unified diff against the "
            "files as they are now, as `git diff --binary` makes it."
        ) from error
    new_tree = _with_uncopied(files.digest({}, change.after), uncopied)
    return Difference(change, files.digest({}, {}), new_tree, "the working tree", uncopied=uncopied)


def _with_uncopied(digest: str, uncopied: tuple[str, ...]) -> str:
    return digest_of((digest, uncopied)) if uncopied else digest
