"""Saved runs: one file each, a header line and then one line an event.

Lines are appended as the run goes, so a crash loses at most the last one.
"""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import Event, FailureReproduced, Finished
from reflexion_engine.records import Outcome
from reflexion_engine.store import files
from reflexion_engine.store.codec import decode, encode
from reflexion_sandbox.report import TestResult
from reflexion_sandbox.secrets import without_keys

_VERSION = 1
_SUFFIX = ".jsonl"
_MOST_RUNS = 20
_MOST_PROJECT_BYTES = 32 * 2**20
_MOST_EVENT_BYTES = 4 * 2**20
"""The most bytes for a run's events together, and again for its outcome."""


@dataclass(frozen=True)
class SavedRun:
    run_id: str
    started: datetime
    """In the local time zone."""
    path: Path

    @cached_property
    def events(self) -> tuple[Event, ...]:
        return tuple(_read_events(self.path))

    @property
    def outcome(self) -> Outcome:
        """The run's outcome. One that never finished counts as cancelled."""
        last = self.events[-1] if self.events else None
        if isinstance(last, Finished):
            return last.outcome
        reason = "This run has no recorded end: it is still going, or it was interrupted."
        return Outcome("cancelled", reason, run_id=self.run_id)


class RunRecorder:
    """Saves a run's events as they come. After a storage fault, the run goes unsaved."""

    def __init__(self, root: Path) -> None:
        self._started = datetime.now(UTC)
        self.run_id = f"{self._started.astimezone():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        self._root = root
        self._path: Path | None = None
        self._bytes = 0
        self._torn = False
        self._lock = threading.Lock()

    def record(self, event: Event) -> None:
        line = _line(event)
        with self._lock, contextlib.suppress(OSError):
            if not isinstance(event, Finished) and self._bytes + len(line) > _MOST_EVENT_BYTES:
                return
            self._path = self._path or self._create()
            # If a full disk tears a line, the next one must not be glued to it.
            separator, self._torn = (b"\n" if self._torn else b""), True
            with self._path.open("r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(separator + line)
            self._torn = False
            self._bytes += len(line)

    def _create(self) -> Path:
        folder = _folder(self._root)
        path = folder / f"{self.run_id}{_SUFFIX}"
        header = {"version": _VERSION, "started": self._started.isoformat()}
        files.create_private(path, json.dumps(header).encode() + b"\n")
        files.prune(folder, _VERSION, _MOST_RUNS, _MOST_PROJECT_BYTES)
        files.prune_projects(folder.parent, _VERSION)
        return path


def load(root: Path, run_id: str | None = None) -> SavedRun:
    """The last run, or the one whose id is or starts with `run_id`. Raises CannotRun."""
    runs = list_runs(root)
    matching = [run for run in runs if run.run_id.startswith(run_id or "")]
    if len(matching) == 1 or (matching and not run_id):
        return matching[0]
    if matching:
        raise CannotRun(f"Several runs start with {run_id!r}. Name one, as {matching[0].run_id}.")
    if any(p.stem.startswith(run_id or "") and files.is_newer(p, _VERSION) for p in _paths(root)):
        raise CannotRun("That run was saved by a newer reflexion-lsp. Upgrade to read it.")
    if runs:
        raise CannotRun(f"There is no saved run {run_id!r}. The last one is {runs[0].run_id}.")
    raise CannotRun(f"There is no saved run for {root}. Run `reflexion fix` first.")


def list_runs(root: Path) -> list[SavedRun]:
    """The project's saved runs, the newest first."""
    runs = []
    for path in _paths(root):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
            header = json.loads(file.readline(4096))
            if header["version"] == _VERSION:
                started = datetime.fromisoformat(header["started"]).astimezone()
                runs.append(SavedRun(path.stem, started, path))
    return sorted(runs, key=lambda run: run.started, reverse=True)


def _folder(root: Path) -> Path:
    return files.project_folder("state", "runs", root)


def _paths(root: Path) -> list[Path]:
    try:
        return list(_folder(root).glob(f"*{_SUFFIX}"))
    except OSError:
        return []


def _read_events(path: Path) -> Iterator[Event]:
    """A run's events, without damaged lines and the kinds that later releases add."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.readline()
        for line in file:
            try:
                yield decode(Event, json.loads(line))
            except (ValueError, RecursionError):
                continue


def _line(event: Event) -> bytes:
    if isinstance(event, FailureReproduced):
        return _json_line(FailureReproduced(_without_coverage(event.failures)))
    if not isinstance(event, Finished):
        return _json_line(event)
    outcome = replace(event.outcome, failures=_without_coverage(event.outcome.failures))
    line = _json_line(Finished(outcome))
    if len(line) > _MOST_EVENT_BYTES:  # Each attempt holds whole files, and has its own event.
        line = _json_line(Finished(replace(outcome, attempts=(), failures=outcome.failures[:20])))
    return line


def _json_line(event: Event) -> bytes:
    return without_keys(json.dumps(encode(event))).encode() + b"\n"


def _without_coverage(results: tuple[TestResult, ...]) -> tuple[TestResult, ...]:
    return tuple(replace(result, lines={}) for result in results)
