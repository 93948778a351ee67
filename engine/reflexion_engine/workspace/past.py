"""The project as each commit had it, as files to put in place of today's."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.git import in_repository
from reflexion_engine.workspace.trees.comparison import TreeComparison
from reflexion_engine.workspace.trees.files import ProjectFiles
from reflexion_engine.workspace.trees.recorded import RecordedTree
from reflexion_engine.workspace.trees.repository import (
    SUBMODULE,
    Record,
    Repository,
    open_repository,
)
from reflexion_sandbox.request import Entry
from reflexion_sandbox.workspace.git import GitError, fields
from reflexion_sandbox.workspace.listing import is_env_file

TODAY = ""
"""The revision that is the working tree with the editor's unsaved text. Its parent is HEAD."""
_MOST_COMMITS = 5000
_ABSENT = "000000"


class Past:
    """Reads the repository, and never writes to it. Every method may raise GitError."""

    def __init__(self, repository: Repository, head: str, today: ProjectFiles) -> None:
        self._repository, self._head, self._today = repository, head, today
        self._at_head = repository.records_of(head)
        self._uncommitted = TreeComparison(repository, self._at_head, today, False).change.before
        self._parents = {TODAY: [head]}
        self._entries: dict[tuple[str, Record], Entry] = {}
        self.renames: dict[str, str] = {}
        """Today's path for each older one, among the revisions read so far."""
        self.history = cache(self._history)
        self._differences = cache(self._differences_at)

    @property
    def is_shallow(self) -> bool:
        return self._repository.line("rev-parse", "--is-shallow-repository") == "true"

    def parents(self, revision: str) -> list[str]:
        """For a revision of a history that has been read."""
        return self._parents.get(revision, [])

    def subject(self, commit: str) -> str:
        return self._repository.line("rev-list", "-1", "--format=%s", commit).partition("\n")[2]

    def commits_to(self, paths: Iterable[str], since: str | None = None) -> list[str]:
        """The commits of HEAD's own line that changed these files, the newest first."""
        names = [f":(literal){self._repository.project}{path}" for path in sorted(paths)][:200]
        span = f"{since}..{self._head}" if since else self._head
        asked = ("rev-list", "--first-parent", f"-{_MOST_COMMITS}", span, "--", *names)
        known = set(self.history()[:-1])
        return [it for it in self._repository.line(*asked).split() if it in known] if names else []

    def commit_that_wrote(self, path: str, text: str) -> str:
        """The last commit that added this text to the file, or else HEAD."""
        asked = ("log", "-1", "--no-show-signature", "--format=%H", f"-S{text.strip()}", self._head)
        name = f":(literal){self._repository.project}{path}"
        return (text.strip() and self._repository.line(*asked, "--", name)) or self._head

    def files(self, revision: str, goes_back: Callable[[str], bool]) -> dict[str, Entry | None]:
        """What the revision has in place of today's files, among those that go back."""
        if revision == TODAY:
            return {}
        records = self._differences(revision)
        wanted = {path: it for path, it in records.items() if goes_back(path) and self._fits(path)}
        self._check_out({path: it for path, it in wanted.items() if it})
        files = {path: entry for path, entry in self._uncommitted.items() if goes_back(path)}
        for path, record in wanted.items():
            if record is None or (path, record) in self._entries:
                files[path] = record and self._entries[path, record]
        return files

    def git_can_show(self, paths: Iterable[str]) -> bool:
        """Whether `git diff` sees the edits to these files, which are then tracked and saved."""
        project, unsaved = self._repository.project, self._today.unsaved
        return all(project + path in self._at_head and path not in unsaved for path in paths)

    def names_in(self, revision: str, paths: list[str]) -> list[str]:
        """These files, and the names that they had in the revision."""
        then = self._differences(revision) if revision else {}
        older = [old for old, new in self.renames.items() if new in paths and old in then]
        return list(dict.fromkeys(older + paths))

    def _history(self, tip: str = TODAY) -> list[str]:
        """The revision and its first parents."""
        asked = ("rev-list", "--first-parent", "--parents", f"-{_MOST_COMMITS}", tip or self._head)
        rows = [line.split() for line in self._repository.line(*asked).splitlines()]
        self._parents |= {commit: parents for commit, *parents in rows}
        return [*([] if tip else [TODAY]), *(row[0] for row in rows)]

    def _differences_at(self, commit: str) -> dict[str, Record | None]:
        """The commit's files that differ from HEAD's. A renamed one stands under both names, so
        that today's tests find it."""
        project = self._repository.project
        asked = ("diff-tree", "-r", "-z", "-M", f"--relative={project}", commit, self._head)
        listed = iter(fields(self._repository.git(*asked)))
        records: dict[str, Record | None] = {}
        for about in listed:
            mode, new_mode, name, _, status = about.removeprefix(":").split()
            paths = [next(listed) for _ in range(2 if status.startswith("R") else 1)]
            if len(paths) > 1:
                self.renames[paths[0]] = paths[1]
            if SUBMODULE not in (mode, new_mode):
                records |= dict.fromkeys(paths, None if mode == _ABSENT else Record(mode, name))
        return records

    def _fits(self, path: str) -> bool:
        return self._today.has_room_for(path) and not is_env_file(posixpath.basename(path))

    def _check_out(self, records: Mapping[str, Record]) -> None:
        project = self._repository.project
        new = {project + p: it for p, it in records.items() if (p, it) not in self._entries}
        tree = RecordedTree(self._repository, new, hollow=())
        for path, entry in tree.check_out(new, in_place=True).items():
            self._entries[path.removeprefix(project), new[path]] = entry


@contextmanager
def open_past(environment: Environment, buffers: Mapping[str, bytes]) -> Iterator[Past | None]:
    """The project's history, or None if git has none to give."""
    root, past = environment.sandbox.root.resolve(), None
    with ExitStack() as stack:
        with suppress(GitError):
            repository = stack.enter_context(open_repository(root)) if in_repository(root) else None
            if repository and (head := repository.commit("HEAD")):
                today = ProjectFiles(root, environment.settings, buffers, environment.cancel)
                past = Past(repository, head, today)
        yield past
