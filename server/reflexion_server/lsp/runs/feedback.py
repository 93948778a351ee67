"""The results that the user marked as wrong and the hints that they gave, kept for each project."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

from reflexion_engine.hiding.records import hidden
from reflexion_engine.records import ChangedCall, MarkedResult, RightResult, Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_engine.store import files
from reflexion_engine.workspace.node_ids import function_of
from reflexion_server.lsp.runs.target import JobName, Target

log = logging.getLogger(__name__)
_VERSION = 1


@dataclass(frozen=True)
class Said:
    """A mark or a hint, with the request that it was given for."""

    what: MarkedResult | str
    tests: tuple[str, ...]
    job: JobName
    crash: int | None
    """The checksum of the traceback, if there was one."""

    def __str__(self) -> str:
        return f"Hint: {self.what}" if isinstance(self.what, str) else f"Mark: {self.what}"

    def is_for(self, target: Target) -> bool:
        is_alike = (self.job, self.crash) == (target.job, _crash(target))
        return is_alike and (self.tests == target.tests or any(map(target.touches, self.tests)))


@dataclass(frozen=True)
class _Stored:
    said: tuple[Said, ...]


class Feedback:
    """The file is read at each use, since another window may have added to it."""

    def __init__(self) -> None:
        self._unstored: dict[Path, tuple[Said, ...]] = {}

    def of(self, root: Path) -> tuple[Said, ...]:
        if root in self._unstored:
            return self._unstored[root]
        try:
            stored = files.read_record(_file(root), _Stored, _VERSION)
        except OSError:
            return ()
        return stored.said if stored else ()

    def bearing_on(self, target: Target) -> list[Said]:
        return [said for said in self.of(target.root) if said.is_for(target)]

    def hint(self, target: Target) -> str:
        return "\n".join(it.what for it in self.bearing_on(target) if isinstance(it.what, str))

    def marks(self, target: Target) -> tuple[MarkedResult, ...]:
        """All of the project's marks. Those for this traceback hold for any test of it."""
        return tuple(
            replace(it.what, tests=()) if it.crash and it.is_for(target) else it.what
            for it in self.of(target.root)
            if isinstance(it.what, MarkedResult) and target.job == "fix"
        )

    def add_hint(self, target: Target, hint: str) -> None:
        if hint.strip():
            self._add(target, hint.strip(), target.tests, self.of(target.root))

    def add_mark(
        self, target: Target, row: ChangedCall, right: RightResult | None, failing: tuple[str, ...]
    ) -> None:
        """Adds a mark. A right result replaces the one that was typed for its call before."""
        makers = row.replay.tests if row.replay else ()
        tests = tuple(test for test in failing if function_of(test) in makers) or failing
        kept = tuple(
            replace(it, what=replace(it.what, right=None))
            if right and isinstance(it.what, MarkedResult) and it.what.row.call == row.call
            else it
            for it in self.of(target.root)
        )
        self._add(target, MarkedResult(row, right, tests), tests, kept)

    def remove(self, root: Path, unwanted: list[Said]) -> None:
        if unwanted:
            self._store(root, tuple(it for it in self.of(root) if it not in unwanted))

    def drop_hints(self, target: Target) -> None:
        """Drops the hints that have served. Marks are about the code, and stay."""
        self.remove(target.root, [it for it in self.bearing_on(target) if isinstance(it.what, str)])

    def _add(
        self,
        target: Target,
        what: MarkedResult | str,
        tests: tuple[str, ...],
        earlier: tuple[Said, ...],
    ) -> None:
        said = Said(what, tests, target.job, _crash(target))
        said = hidden(said, redactor_for(Task(target.root)))
        # Two marks may read alike, where their results are cut short.
        if isinstance(what, MarkedResult) or said not in earlier:
            self._store(target.root, (*earlier, said))

    def _store(self, root: Path, said: tuple[Said, ...]) -> None:
        try:
            files.write_record(_file(root), _Stored(said), _VERSION)
            self._unstored.pop(root, None)
        except OSError as error:
            log.warning("Marks and hints will not survive a restart: %s", error)
            self._unstored[root] = said


def _crash(target: Target) -> int | None:
    text = target.traceback
    return None if text is None else crc32("".join(text.split()).encode(errors="replace"))


def _file(root: Path) -> Path:
    return files.project_folder("state", "feedback", root) / "feedback.json"
