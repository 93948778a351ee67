"""Compares two of git's trees, as files that take the place of the working tree's."""

from collections.abc import Collection, Iterator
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


class Comparison:
    """Its results name paths from the project's root. Inside, they are named from git's top."""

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

        before, after = self._both_sides()
        changed = [path for path in before if before[path] != after[path]]
        self.change = Change(self._in_project(before, changed), self._in_project(after, changed))
        put_back = [
            p for p in before if before[p] == after[p] and not self._is_at_hand(self._new, p)
        ]
        self.common = self._in_project(after, put_back)
        self.uncopied = tuple(sorted(map(self._name, self._uncopied(before, changed))))

    @property
    def blob_ids(self) -> dict[str, str]:
        """Of the files that are certain to hold what git records."""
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

    def _both_sides(self) -> tuple[dict[str, Entry | None], dict[str, Entry | None]]:
        """Each file that either side may hold otherwise than the disk, if both can be made."""
        old, new, working = self._old.records, self._new, self._working.records
        suspects = differing_paths(old, working) | differing_paths(new, working)
        reconverted = self._reconverted() if any(map(is_attributes_file, suspects)) else set()
        paths = [path for path in sorted(suspects | reconverted) if self._can_vary(path, suspects)]
        in_place = not any(map(is_attributes_file, suspects))
        before = self._side(self._old, paths, in_place, reconverted)
        after = self._side(self._staged, paths, in_place, set())
        made = [path for path in paths if path in before and path in after]
        for path in made:
            if old.get(path, UNTRACKED).mode == new.get(path, UNTRACKED).mode:
                before[path], after[path] = (
                    self._as_on_disk(path, s[path]) for s in (before, after)
                )
        return {path: before[path] for path in made}, {path: after[path] for path in made}

    def _side(
        self, tree: RecordedTree | None, paths: list[str], in_place: bool, reconverted: set[str]
    ) -> dict[str, Entry | None]:
        """None stands for the working tree. Files that cannot be made are left out."""
        records = (tree or self._working).records
        side: dict[str, Entry | None] = {}
        wanted = []
        for path in paths:
            if self._is_at_hand(records, path) and path not in reconverted:
                with suppress(OSError, TooLarge):
                    side[path] = self._as_git_sees(path, self._files.entry(self._name(path)))
            elif _file_record(records, path):
                wanted.append(path)
            else:
                side[path] = None
        if tree:
            side |= tree.check_out(set(wanted) - self._encrypted_env_files(tree, wanted), in_place)
        return side

    def _is_at_hand(self, records: Records, path: str) -> bool:
        """Whether the disk already holds a tree's version of the path."""
        return _file_record(records, path) == _file_record(self._working.records, path)

    def _can_vary(self, path: str, suspects: Collection[str]) -> bool:
        """Whether it is a file that the copy can hold differently on each side."""
        files, name, project = self._files, self._name(path), self._repository.project
        trees = (self._old.records, self._new, self._working.records)
        if not path.startswith(project) or not any(_file_record(tree, path) for tree in trees):
            return False
        is_missing = _file_record(self._working.records, path) and name not in files
        unknown = self._old.unknown | (self._staged.unknown if self._staged else set())
        is_blocked = any(
            project + folder in unknown or (folder in files and project + folder not in suspects)
            for folder in parents(name)
        )
        return files.has_room_for(name) and not (is_missing or is_blocked)

    def _encrypted_env_files(self, tree: RecordedTree, paths: list[str]) -> set[str]:
        withheld = [] if self._files.settings.include_dotenv else list(filter(is_env_file, paths))
        found = tree.conversions(withheld)
        return {path for path, attributes in found.items() if names_a_filter(attributes["filter"])}

    def _reconverted(self) -> set[str]:
        """Files that the old attributes would have checked out otherwise than today's."""
        old = self._old.records
        kept = [path for path in old if _file_record(old, path) and self._is_at_hand(old, path)]
        inside = tuple(f"{path}/" for path, record in old.items() if record.mode == SUBMODULE)
        kept = [path for path in kept if not path.startswith(inside)]
        then, now = self._old.conversions(kept), conversions(self._repository, kept)
        return {path for path in kept if then[path] != now[path]}

    def _as_git_sees(self, path: str, entry: Entry | None) -> Entry | None:
        """With `core.fileMode` off, git has its own idea of a file's mode."""
        mode = self._working.records.get(path, UNTRACKED).mode
        if entry is None or entry.mode == "link" or mode not in (PLAIN, EXECUTABLE):
            return entry
        return replace(entry, mode="executable" if mode == EXECUTABLE else "file")

    def _as_on_disk(self, path: str, entry: Entry | None) -> Entry | None:
        """A mode that git takes for unchanged stays as the user's own tests meet it."""
        if entry is None or entry.mode == "link" or self._name(path) not in self._files:
            return entry
        if self._new.get(path, UNTRACKED).mode != self._working.records.get(path, UNTRACKED).mode:
            return entry
        return replace(
            entry, mode="executable" if self._files.is_executable(self._name(path)) else "file"
        )

    def _uncopied(self, made: Collection[str], changed: list[str]) -> Iterator[str]:
        old, new, working = self._old.records, self._new, self._working.records
        differing = {p for p in differing_paths(old, new) if p.startswith(self._repository.project)}
        unknown = self._old.unknown | (self._staged.unknown if self._staged else set())
        explained = {folder for path in changed for folder in (*parents(path), path)}
        for path in differing - explained:
            if path in made:
                # The file is as it was, though git now ignores it.
                is_uncopied = (
                    path not in new and path not in working and self._name(path) in self._files
                )
            elif path not in old and not self._staged and not new[path].id:
                is_uncopied = not self._files.is_cache(self._name(path))
            else:
                is_uncopied = True
            if is_uncopied and unknown.isdisjoint(parents(path)):
                yield path

    def _name(self, path: str) -> str:
        return path.removeprefix(self._repository.project)

    def _in_project(self, side: Tree, paths: list[str]) -> Tree:
        return {self._name(path): side[path] for path in paths}


def differing_paths(one: Records, other: Records) -> set[str]:
    return {path for path, _ in one.items() ^ other.items()}


def _file_record(records: Records, path: str) -> Record | None:
    record = records.get(path)
    return None if record is None or record.mode == SUBMODULE else record
