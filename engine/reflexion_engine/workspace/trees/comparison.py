"""Compares two of git's trees, as files that take the place of the working tree's."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from reflexion_engine.change import Change, Tree
from reflexion_engine.workspace.trees.files import ProjectFiles, TooLarge
from reflexion_engine.workspace.trees.recorded import RecordedTree, conversions, is_attributes_file
from reflexion_engine.workspace.trees.repository import (
    EXECUTABLE,
    PLAIN,
    SUBMODULE,
    Record,
    Records,
    Repository,
)
from reflexion_engine.workspace.trees.working import UNTRACKED, read_index, read_working_tree
from reflexion_sandbox.paths import parents
from reflexion_sandbox.request import Entry
from reflexion_sandbox.workspace.git import fields, joined, names_a_filter
from reflexion_sandbox.workspace.listing import is_env_file

_Side = dict[str, Entry | None]


class TreeComparison:
    """The difference between two of git's trees.

    Its results name paths from the project's root. Inside, they are named from git's top.
    """

    def __init__(
        self, repository: Repository, old: Records, files: ProjectFiles, staged: bool
    ) -> None:
        self._repository, self._files = repository, files
        self._working = read_working_tree(repository)
        self._note_edits_that_git_misses(staged)
        hollow = self._working.hollow
        self._old = RecordedTree(repository, old, hollow)
        self._staged = RecordedTree(repository, read_index(repository), hollow) if staged else None
        self._new = (self._staged or self._working).records
        self._unknown = self._old.unknown | (self._staged.unknown if self._staged else set())

        before, after, failed = self._both_sides()
        changed = [path for path in before if before[path] != after[path]]
        alike = [path for path in before if before[path] == after[path]]
        self.change = Change(self._in_project(before, changed), self._in_project(after, changed))
        self.common = self._in_project(after, alike if staged else [])
        self.uncopied = tuple(sorted(map(self._name, self._uncopied(changed, {*alike}, failed))))

    @property
    def blob_ids(self) -> dict[str, str]:
        """The blob ids of the files that are certain to hold what git records."""
        working, project = self._working, self._repository.project
        doubted = working.unwatched | working.filtered
        return {
            self._name(path): record.id
            for path, record in working.records.items()
            if record.id and path not in doubted and path.startswith(project)
        }

    def _note_edits_that_git_misses(self, staged: bool) -> None:
        working, project = self._working, self._repository.project
        unsaved = {project + path for path in self._files.unsaved}
        if unknown := unsaved - working.records.keys():
            unsaved -= set(self._ignored(unknown))
        hidden = {path for path in working.unwatched if self._name(path) in self._files}
        for path in unsaved | hidden if staged else unsaved:
            working.mark_edited(path)

    def _ignored(self, paths: Collection[str]) -> list[str]:
        asked = ("check-ignore", "--no-index", "-z", "--stdin")
        return fields(self._repository.git(*asked, given=joined(paths), good_statuses=(0, 1)))

    def _both_sides(self) -> tuple[_Side, _Side, set[str]]:
        """The old and the new version of each file that may differ from the disk.

        The third part is the paths that could not be rebuilt.
        """
        old, new, working = self._old.records, self._new, self._working.records
        suspects = differing_paths(old, working) | differing_paths(new, working)
        in_place = not any(map(is_attributes_file, suspects))
        reconverted = set() if in_place else self._reconverted()
        paths = [path for path in sorted(suspects | reconverted) if self._can_vary(path, suspects)]
        before = self._at_hand(old, [path for path in paths if path not in reconverted])
        before |= self._check_out(self._old, [p for p in paths if p not in before], in_place)
        after = self._at_hand(new, paths)
        if self._staged:  # Staging converts a file, so the disk may not hold what was recorded.
            after |= self._check_out(self._staged, paths, in_place)
        made = [path for path in paths if path in before and path in after]
        old_side, new_side = (
            {path: self._with_mode_on_disk(path, side[path]) for path in made}
            for side in (before, after)
        )
        return old_side, new_side, {*paths} - {*made}

    def _at_hand(self, records: Records, paths: list[str]) -> _Side:
        """A tree's version of those paths that need no checkout."""
        side: _Side = {}
        for path in paths:
            if self._is_on_disk(records, path):
                with suppress(OSError, TooLarge):
                    side[path] = self._with_gits_mode(path, self._files.entry(self._name(path)))
            elif not _file_record(records, path):
                side[path] = None
        return side

    def _check_out(self, tree: RecordedTree, paths: list[str], in_place: bool) -> Tree:
        """A tree's version of the paths. An env file that a filter encrypts is left out."""
        recorded = {path for path in paths if _file_record(tree.records, path)}
        env_files = [] if self._files.settings.include_dotenv else [*filter(is_env_file, recorded)]
        attributes = tree.conversions(env_files)
        encrypted = {path for path in env_files if names_a_filter(attributes[path]["filter"])}
        return tree.check_out(recorded - encrypted, in_place)

    def _is_on_disk(self, records: Records, path: str) -> bool:
        """Whether the disk already holds a tree's version of the path."""
        return _file_record(records, path) == _file_record(self._working.records, path)

    def _can_vary(self, path: str, suspects: Collection[str]) -> bool:
        """Whether it is a file that the copy can hold differently on each side."""
        files, name, project = self._files, self._name(path), self._repository.project
        trees = (self._old.records, self._new, self._working.records)
        if not path.startswith(project) or not any(_file_record(tree, path) for tree in trees):
            return False
        is_missing = _file_record(self._working.records, path) and name not in files
        is_under_a_file = any(it in files and project + it not in suspects for it in parents(name))
        is_unknown = not self._unknown.isdisjoint(parents(path))
        return files.has_room_for(name) and not (is_missing or is_under_a_file or is_unknown)

    def _reconverted(self) -> set[str]:
        """Files that the old attributes would have checked out otherwise than today's."""
        old = self._old.records
        kept = [path for path in old if _file_record(old, path) and self._is_on_disk(old, path)]
        inside = tuple(f"{path}/" for path, record in old.items() if record.mode == SUBMODULE)
        kept = [path for path in kept if not path.startswith(inside)]
        then, now = self._old.conversions(kept), conversions(self._repository, kept)
        return {path for path in kept if then[path] != now[path]}

    def _with_gits_mode(self, path: str, entry: Entry | None) -> Entry | None:
        """The entry with the mode that git sees, which differs if `core.fileMode` is off."""
        mode = self._working.records.get(path, UNTRACKED).mode
        if entry is None or entry.mode == "link" or mode not in (PLAIN, EXECUTABLE):
            return entry
        return replace(entry, mode="executable" if mode == EXECUTABLE else "file")

    def _with_mode_on_disk(self, path: str, entry: Entry | None) -> Entry | None:
        """The entry with its mode on disk, if git takes the mode for unchanged."""
        trees, name = (self._old.records, self._new, self._working.records), self._name(path)
        is_unchanged = len({tree.get(path, UNTRACKED).mode for tree in trees}) == 1
        if entry is None or entry.mode == "link" or not is_unchanged:
            return entry
        return replace(entry, mode="executable" if self._files.is_executable(name) else "file")

    def _uncopied(self, changed: list[str], alike: set[str], failed: set[str]) -> set[str]:
        """The paths that differ for git, and are not in the change."""
        old, new, project = self._old.records, self._new, self._repository.project
        explained = {folder for path in changed for folder in (*parents(path), path)}
        left = {
            path
            for path in differing_paths(old, new) - explained
            if path.startswith(project) and self._unknown.isdisjoint(parents(path))
            if path in old or new[path].id or not self._files.is_cache(self._name(path))
        }
        # Git lists these, but they leave the old side as it was: the same bytes, as after
        # `git rm --cached`, or an untracked file that is never copied, such as a private `.env`.
        untracked = {path for path in left if path not in old and new[path] == UNTRACKED}
        harmless = alike | {p for p in untracked if not self._files.has_room_for(self._name(p))}
        if changed or left - harmless:
            return (left - harmless) | failed
        return {path for path in left if self._name(path) not in self._files.unsaved}

    def _name(self, path: str) -> str:
        return path.removeprefix(self._repository.project)

    def _in_project(self, side: Tree, paths: list[str]) -> Tree:
        return {self._name(path): side[path] for path in paths}


def differing_paths(one: Records, other: Records) -> set[str]:
    return {path for path, _ in one.items() ^ other.items()}


def _file_record(records: Records, path: str) -> Record | None:
    record = records.get(path)
    return None if record is None or record.mode == SUBMODULE else record
