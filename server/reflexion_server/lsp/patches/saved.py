"""Runs and reviews on disk, so that a server that restarts can take them up again.

A record is locked for as long as its server lives, which keeps other windows away from it.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import BaseFileLock, FileLock

from reflexion_engine.hiding.records import hidden
from reflexion_engine.records import Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_engine.store import files
from reflexion_server.applying.proof import Proof
from reflexion_server.applying.state import ProjectState
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.target import JobName

log = logging.getLogger(__name__)
_VERSION = 1
_KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class SavedFix:
    root: str
    tests: tuple[str, ...]
    hint: str = ""
    proof: Proof | None = None
    """The proof of its patch, or None while the run is going."""
    job: JobName = "fix"
    traceback: str | None = None


class SavedWork:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        """Whether records may change. Shutting down turns it off, so that they stay."""
        self._held: dict[FixRun, tuple[Path, BaseFileLock]] = {}

    def keep(self, run: FixRun, proof: Proof | None = None) -> None:
        if not self.enabled:
            return
        target, lean = run.target, proof and _lean(proof)
        hint, traceback = run.hint, target.traceback
        if hint or traceback:  # The user's own words have not passed through the engine.
            hint, traceback = hidden((hint, traceback), redactor_for(Task(target.root)))
        record = SavedFix(str(target.root), target.tests, hint, lean, target.job, traceback)
        try:
            if run not in self._held:
                path = _folder() / f"{uuid.uuid4().hex}.json"
                files.make_private_folder(path.parent)
                self._held[run] = path, _lock(path)
            files.write_record(self._held[run][0], record, _VERSION)
        except OSError as error:
            log.warning("The review will not survive a restart: %s", error)

    def drop(self, run: FixRun) -> None:
        if self.enabled and run in self._held:
            with suppress(OSError):
                _remove(*self._held.pop(run))

    def take_abandoned(self, is_ours: Callable[[Path], bool]) -> Iterator[SavedFix]:
        """The records of servers that have gone, oldest first, for the roots that are ours."""
        paths = []
        with suppress(OSError):
            paths = sorted(_folder().glob("*.json"), key=lambda path: path.stat().st_mtime)
        for path in paths if self.enabled else ():
            with suppress(OSError):
                lock = _lock(path)
                record = files.read_record(path, SavedFix, _VERSION)
                if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    _remove(path, lock)
                elif record and is_ours(Path(record.root)):
                    _remove(path, lock)
                    yield record
                else:
                    lock.release()


def _lean(proof: Proof) -> Proof:
    """The proof without the bulk that a review does not need."""
    state, outcome = proof.state, proof.outcome
    stamps = {path: state.stamps[path] for path in proof.rests_on(set(state.stamps))}
    failures = tuple(replace(result, lines={}) for result in outcome.failures)
    outcome = replace(outcome, attempts=(), failures=failures)
    return Proof(outcome, ProjectState(stamps, state.buffers))


def _folder() -> Path:
    return files.user_folder("state") / "reviews"


def _lock(path: Path) -> BaseFileLock:
    """Locks a record. Raises OSError if a live server holds it."""
    lock = FileLock(path.with_suffix(".lock"), timeout=0, mode=0o600)
    lock.acquire()
    return lock


def _remove(path: Path, lock: BaseFileLock) -> None:
    path.unlink(missing_ok=True)
    lock.release()
    path.with_suffix(".lock").unlink(missing_ok=True)
