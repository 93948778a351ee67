"""Runs `prepare` once for each version of what it reads, and keeps the state that it leaves."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from threading import Event, Lock

from reflexion_sandbox.errors import Cancelled, SetupFailed
from reflexion_sandbox.guest.wire.services import Service, Stage, Staged
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import Entry, Files
from reflexion_sandbox.scratch import remove_tree
from reflexion_sandbox.workers.staging import runnable_services
from reflexion_sandbox.workers.time_limits import POLL_SECONDS
from reflexion_sandbox.workers.worker_spec import WorkerSpec
from reflexion_sandbox.workspace.mirror import Mirror
from reflexion_sandbox.workspace.products import Products

_STATES_KEPT = 6
_HANDOVER = ".reflexion-state"
"""The folder through which a guest hands files over. Only one in the copy will do."""


@dataclass(frozen=True)
class Workshop:
    """A runner's means of preparing in its own copy."""

    mirror: Mirror
    patched: Callable[[Files], AbstractContextManager[None]]
    perform: Callable[[Stage], Staged]


@dataclass(frozen=True)
class Prepared:
    """What each run starts from."""

    stage: Stage | None = None
    files: Files = field(default_factory=dict)
    folders: tuple[str, ...] = ()
    read: frozenset[str] = frozenset()
    """The Python files that `prepare` read. It depends on these, and on all other kinds of file."""
    written: frozenset[str] = frozenset()
    """Those of `files` that differ from the tree's, and that git does not ignore there."""

    def added_to(self, report: RunReport, patched: Files) -> RunReport:
        services = self.stage.services if self.stage else ()
        programs = {it.command[0] for it in services if it.kind != "command"}
        outside = None if report.outside_files is None else report.outside_files | programs
        loaded = report.loaded | (self.read.intersection(patched) - self.files.keys())
        return replace(
            report,
            read_by_prepare=self.read,
            written_by_prepare=self.written,
            made_by_prepare=frozenset(self.files),
            loaded=loaded,
            outside_files=outside,
        )


@dataclass(frozen=True, eq=False)
class _Attempt:
    spec: WorkerSpec
    versions: Mapping[str, object]
    prepared: Prepared
    failure: SetupFailed | None = None
    state: str = ""

    def holds_for(self, spec: WorkerSpec, versions: Mapping[str, object]) -> bool:
        """Whether the attempt is still good for these files.

        Programs such as `make` go by names and dates, so only unread Python may differ.
        """
        if spec != self.spec or versions.keys() != self.versions.keys():
            return False
        return all(
            path.endswith(".py") and path not in self.prepared.read and new and self.versions[path]
            for path, new in versions.items()
            if new != self.versions[path]
        )


class Preparations:
    """What `prepare` has left in one sandbox and its copies. Guests can only read `folder`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._lock = Lock()
        self._empty_states: dict[tuple[Service, ...], str] = {}
        self._attempts: list[_Attempt] = []

    def forget_failures(self) -> None:
        """Drop the failed attempts, since their cause may be mended, or may have been chance."""
        self._attempts = [attempt for attempt in self._attempts if not attempt.failure]

    def get(self, spec: WorkerSpec, files: Files, workshop: Workshop, cancel: Event) -> Prepared:
        """What a run with these files starts from. Raises SetupFailed if a command fails."""
        if not (spec.setup.services or spec.setup.prepare):
            return Prepared()
        services, versions = runnable_services(spec), workshop.mirror.versions(files)
        spec = replace(spec, seed=0, is_closed=True, copy="")
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if cancel.is_set():
                raise Cancelled
        try:
            attempt = next((it for it in self._attempts if it.holds_for(spec, versions)), None)
            if attempt is None:
                attempt = self._attempt(
                    _Attempt(spec, versions, Prepared()), services, files, workshop
                )
            self._attempts = [attempt, *(it for it in self._attempts if it is not attempt)]
            if len(self._attempts) > _STATES_KEPT and (state := self._attempts.pop().state):
                remove_tree(state)
        finally:
            self._lock.release()
        if attempt.failure:
            raise attempt.failure.with_traceback(None)
        return attempt.prepared

    def _attempt(
        self, attempt: _Attempt, services: tuple[Service, ...], files: Files, workshop: Workshop
    ) -> _Attempt:
        spec, mirror = attempt.spec, workshop.mirror
        empty = self._empty_state(services, workshop)
        stage = Stage(services, empty, spec.options.setup_folder, spec.setup.prepare)
        if not stage.commands and all(service.kind != "command" for service in services):
            return replace(attempt, prepared=Prepared(stage))
        with workshop.patched(files):
            products = Products(mirror.tree, spec.root, files)
            try:
                staged = workshop.perform(replace(stage, save_to=_HANDOVER))
            except SetupFailed as failure:
                return replace(attempt, prepared=Prepared(read=products.read()), failure=failure)
            state, read = self._take_over(mirror), products.read()
            made, folders = products.left()
        # What a command holds in memory cannot be saved, so then every run prepares anew.
        if not staged.has_fed_a_command:
            stage = replace(stage, state=state, commands=())
        written = frozenset(
            path
            for path in made.keys() - products.built
            if _data(made[path]) != _data(files.get(path, mirror.snapshot.get(path)))
        )
        prepared = Prepared(stage if services else None, made, tuple(folders), read, written)
        return replace(attempt, prepared=prepared, state=state)

    def _empty_state(self, services: tuple[Service, ...], workshop: Workshop) -> str:
        """The built-in services' data before `prepare`. No code of the project has touched it."""
        built_in = tuple(service for service in services if service.kind == "postgres")
        if built_in and built_in not in self._empty_states:
            with workshop.patched({}):
                workshop.perform(Stage(built_in, "", ".", save_to=_HANDOVER))
                self._empty_states[built_in] = self._take_over(workshop.mirror)
        return self._empty_states.get(built_in, os.path.join(self._folder, "none"))

    def _take_over(self, mirror: Mirror) -> str:
        """Move a guest's saved state out of the copy, and return its folder.

        Only guests ever read it, so a link in it leads nowhere that they could not go.
        """
        os.makedirs(self._folder, exist_ok=True)
        state = tempfile.mkdtemp(dir=self._folder)
        os.rename(os.path.join(mirror.tree.path, _HANDOVER), state)
        return state


def _data(file: bytes | Entry | None) -> bytes | None:
    return file.data if isinstance(file, Entry) else file
