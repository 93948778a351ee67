"""The change that `verify` judges, read from git or from a diff.

An agent's every stop waits for this module, so it imports little and reads few files.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from reflexion_engine.change import Change, Tree
from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.git import in_repository
from reflexion_engine.workspace.trees.base import Base, find_base
from reflexion_engine.workspace.trees.comparison import Comparison, differing_paths
from reflexion_engine.workspace.trees.diffs import apply_diff
from reflexion_engine.workspace.trees.files import ProjectFiles, digest_of
from reflexion_engine.workspace.trees.recorded import RecordedTree
from reflexion_engine.workspace.trees.repository import open_repository
from reflexion_engine.workspace.trees.working import read_index, read_working_tree
from reflexion_sandbox.workspace.git import GitError
from reflexion_sandbox.workspace.listing import has_skipped_name


@dataclass(frozen=True)
class Difference:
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
    """There is no commit yet, so the old tree is empty."""
    uncopied: tuple[str, ...] = ()
    """Paths that differ, but that the copy cannot hold differently on each side."""
    is_merge: bool = False
    """The old side is git's own result of a merge in progress. Nobody has tested that tree, so it
    needs a run even if the change adds nothing to it."""

    def __bool__(self) -> bool:
        return bool(self.change or self.uncopied or self.is_merge)


def read_difference(
    task: Task, settings: Settings, buffers: Mapping[str, bytes], cancel: Event
) -> Difference:
    root = task.root.resolve()
    if task.diff is not None:
        return _of_a_diff(task.diff, ProjectFiles(root, settings, buffers, cancel))
    with _open_base(root, task.base) as base:
        files = ProjectFiles(root, settings, buffers, cancel)
        found = Comparison(base.repository, base.records(), files, task.staged)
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
        return (root / path).read_bytes() if (root / path).is_file() else None
    with suppress(CannotRun), _open_base(root, task.base) as base:
        if base.revision is None:
            return None
        name = f"{base.revision}:{posixpath.normpath(base.repository.project + path)}\n"
        answer = base.repository.git(
            "cat-file", "--batch", "--follow-symlinks", given=os.fsencode(name)
        )
        header = re.match(rb"\w+ blob \d+\n", answer)
        return answer[header.end() : -1] if header else None
    return None


def changed_paths(folder: Path, base: str | None, staged: bool) -> list[str]:
    """What may differ in the repository that holds the folder, named from its top.

    It compares what git records and reads no file, so an edit that was undone may be among them.
    """
    with _open_base(folder.resolve(), base, whole=True) as found:
        repository = found.repository
        old = repository.records_of(found.merged_from) if found.merged_from else found.records()
        working = read_working_tree(repository)
        old = RecordedTree(repository, old, working.hollow).records
        new = working.records
        if staged:
            new = RecordedTree(repository, read_index(repository), working.hollow).records
    return sorted(path for path in differing_paths(old, new) if not has_skipped_name(path))


@contextmanager
def _open_base(root: Path, other: str | None, whole: bool = False) -> Iterator[Base]:
    if not (in_repository(root) or "GIT_WORK_TREE" in os.environ):
        raise CannotRun(
            f"{root} is not in a git repository, so there is nothing to compare it with. "
            "Commit the old state first, or give the change as a diff with --patch."
        )
    try:
        with open_repository(root) as repository:
            yield find_base(replace(repository, project="") if whole else repository, other)
    except GitError as error:
        raise CannotRun(f"Git failed: {error}. Check that `git status` works here.") from error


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
