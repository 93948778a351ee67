"""What has changed lately: since the last commit, or in it.

If git fails or is absent, no change is reported, since history only helps to rank suspects.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from reflexion_engine.code.project import Project
from reflexion_engine.patch import FileChange, Hunk, Patch, line_hunks
from reflexion_engine.source import SourceText, bare_lines
from reflexion_engine.workspace.git import blob_ids, blobs, in_repository, is_blob
from reflexion_sandbox.workspace.git import GitError

_MOST_COMPARED = 5000
_MOST_CHANGED = 200


@dataclass(frozen=True)
class RecentChanges:
    patch: Patch = field(default_factory=Patch)
    """The changes, for reading only: with LF endings, and the files that bear on the test first."""
    deleted: tuple[str, ...] = ()
    is_committed: bool = False


def recent_changes(root: Path, project: Project, relevant: Sequence[str]) -> RecentChanges:
    """The uncommitted changes to Python files and `relevant` ones. If there are none, what the
    last commit did to the relevant ones."""
    committed = _blob_ids(root, "HEAD")
    paths = [*dict.fromkeys([*relevant, *project.python_files])][:_MOST_COMPARED]
    differing = [
        path
        for path in paths
        if path in committed and not is_blob(project.files.get(path, b""), committed[path])
    ]
    patch, deleted = _since(root, project, differing, "HEAD"), _deleted(root, project, committed)
    if patch or deleted or not committed:
        return RecentChanges(patch, deleted)
    before = _blob_ids(root, "HEAD^")
    touched = [path for path in dict.fromkeys(relevant) if before.get(path) != committed.get(path)]
    patch, deleted = _since(root, project, touched, "HEAD^"), _deleted(root, project, before)
    return RecentChanges(patch, deleted, is_committed=True)


def changed_lines(
    root: Path, project: Project, paths: Iterable[str], revision: str = "HEAD"
) -> dict[str, frozenset[int]]:
    """The lines that differ from a commit, with those on both sides of a deletion."""
    history = History.read(root, project, paths, revision)
    return {path: history.lines(path) for path in history.hunks}


class History:
    """How some files differ from a commit."""

    def __init__(self, project: Project, committed: Mapping[str, str]) -> None:
        self._project = project
        self.hunks: dict[str, list[Hunk]] = {}
        """For each changed file, the hunks that lead back to the commit, without line endings."""
        for path, old in committed.items():
            if hunks := list(line_hunks(bare_lines(project.source(path).text), bare_lines(old))):
                self.hunks[path] = hunks

    @classmethod
    def read(
        cls, root: Path, project: Project, paths: Iterable[str], revision: str = "HEAD"
    ) -> Self:
        """Compares files with a revision. Those that git does not know are left out."""
        return cls(project, _committed_texts(root, paths, revision))

    def lines(self, path: str) -> frozenset[int]:
        spans = (hunk.touched_lines for hunk in self.hunks.get(path, ()))
        last = len(self._project.lines(path))
        return frozenset(line for span in spans for line in span if 1 <= line <= last)


def _since(root: Path, project: Project, paths: list[str], revision: str) -> Patch:
    changes = []
    for path, old in _committed_texts(root, paths[:_MOST_CHANGED], revision).items():
        texts = (old, project.source(path).text)
        before, after = ("".join(f"{line}\n" for line in bare_lines(text)) for text in texts)
        if before != after and path in project.files:
            changes.append(FileChange(path, before, after))
    return Patch(tuple(changes))


def _deleted(root: Path, project: Project, committed: Iterable[str]) -> tuple[str, ...]:
    gone = (path for path in committed if path.endswith(".py") and path not in project.files)
    return tuple(path for path in gone if not os.path.lexists(root / path))


def _blob_ids(root: Path, revision: str) -> dict[str, str]:
    with suppress(GitError):
        return blob_ids(root, revision) if in_repository(root) else {}
    return {}


def _committed_texts(root: Path, paths: Iterable[str], revision: str) -> dict[str, str]:
    names = {f"{revision}:./{path}": path for path in paths} if in_repository(root) else {}
    with suppress(GitError):
        return {names[name]: SourceText.decode(b).text for name, b in blobs(root, names).items()}
    return {}
