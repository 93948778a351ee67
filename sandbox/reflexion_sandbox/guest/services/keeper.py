"""The process that runs a job's services. It is no child of the job, so tests never meet it."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep
from typing import NoReturn, Sequence

from ..loading.imports import PATCHED_VARIABLE
from ..places import COPY
from ..serving import processes
from ..serving.limits import cap_resources
from ..watching.logs import LOG_PREFIX
from ..wire import Link, Record
from ..wire.jobs import Job
from ..wire.services import Mark, Stage, Staged
from .ports import connections, listening_ports
from .servers import SERVERS, Server, spawn

_START_SECONDS = 30
_LAST_BYTES = 6000
_FOLDER = f"{LOG_PREFIX}-services"


class _Failed(Exception):
    def __init__(self, answer: Staged) -> None:
        self.answer = answer


def keep(job: Job, link: Link) -> NoReturn:
    """Answer the job until SIGTERM, which ends every service too."""

    def end(*_: object) -> NoReturn:
        processes.end_descendants()
        os._exit(0)

    signal.signal(signal.SIGTERM, end)
    processes.become_supervisor()
    cap_resources(job.memory_bytes)
    os.environ[PATCHED_VARIABLE] = "\n".join(job.patched)
    try:
        keeper = _Keeper(link.receive(Stage))
        link.send(keeper.begin())
        while True:
            link.send(keeper.restart(is_marked=isinstance(link.receive(Record), Mark)))
    except _Failed as failed:
        link.send(failed.answer)
    except OSError as error:
        link.send(Staged(f"could not be set up: {error}"))
    finally:
        end()


class _Keeper:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._state = stage, stage.state
        self._servers = [SERVERS[it.kind](it, f"{_FOLDER}/{it.port}") for it in stage.services]
        self._running: list[subprocess.Popen[bytes]] = []

    def begin(self) -> Staged:
        stage = self._stage
        os.chdir(os.path.join(COPY, stage.folder))
        os.environ["PWD"] = os.getcwd()
        os.mkdir(_FOLDER)
        taken = listening_ports()  # With `allow_network`, the user may just have started theirs.
        for server in self._servers:
            if server.service.port in taken:
                return Staged(f"found port {server.service.port} taken")
        if stage.state:
            self._start()
        else:
            self._create()
        calls = self._calls_to_commands()
        for command in stage.commands:
            _prepare(command)
        answer = Staged(has_fed_a_command=bool(self._calls_to_commands() - calls))
        if stage.save_to:
            self._save(os.path.join(COPY, stage.save_to))
        return answer

    def restart(self, is_marked: bool) -> Staged:
        if not any(server.was_written() for server in self._servers):
            return Staged()
        if is_marked and not self._stage.commands:
            self._state = f"{_FOLDER}/marked"
            self._save(self._state)
        processes.end_descendants()
        self._start()
        for command in self._stage.commands:
            _prepare(command)
        return Staged()

    def _create(self) -> None:
        for server in self._servers:
            os.mkdir(server.data, 0o700)
            if not server.create():
                raise _failure(server, "could not make its data folder")

    def _start(self) -> None:
        """Start the services in their order, since one may need those before it."""
        self._running = []
        for server in self._servers:
            _copy(f"{self._state}/{server.service.port}", server.data)
            self._running.append(_started(server))
            server.was_written()

    def _save(self, folder: str) -> None:
        for server, process in reversed(list(zip(self._servers, self._running))):
            process.send_signal(server.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1 if server.service.kind == "command" else _START_SECONDS)
        processes.end_descendants()
        os.makedirs(folder, exist_ok=True)
        for server in self._servers:
            _copy(server.data, f"{folder}/{server.service.port}")

    def _calls_to_commands(self) -> set[tuple[int, int]]:
        ports = {it.port for it in self._stage.services if it.kind == "command"}
        return {it[:2] for it in connections() if ports.intersection(it[:2])}


def _started(server: Server) -> subprocess.Popen[bytes]:
    try:
        process = server.start()
    except OSError as error:
        raise _failure(server, f"could not start: {error.strerror}", error) from None
    deadline = monotonic() + _START_SECONDS
    while not server.is_ready():
        code = process.poll()
        if code:  # A process that exits with 0 may have left a daemon that serves.
            raise _failure(server, f"exited with code {code}")
        if monotonic() > deadline:
            raise _failure(server, f"did not open port {server.service.port} in {_START_SECONDS} s")
        sleep(0.005)
    return process


def _prepare(command: Sequence[str]) -> None:
    log, words = f"{_FOLDER}/prepare.log", tuple(command)
    Path(log).write_bytes(b"")
    try:
        code = spawn(command, log).wait()
    except OSError as error:
        problem, is_missing = f"could not start: {error.strerror}", _is_missing(error)
        raise _Failed(Staged(problem, "prepare", words, "", is_missing)) from None
    if code:
        raise _Failed(Staged(f"exited with code {code}", "prepare", words, _end_of(log)))


def _failure(server: Server, problem: str, error: OSError | None = None) -> _Failed:
    command = server.service.command
    return _Failed(Staged(problem, "services", command, _end_of(server.log), _is_missing(error)))


def _is_missing(error: OSError | None) -> bool:
    """Whether an installed program is lacking. One that is named by a path is the project's."""
    return isinstance(error, FileNotFoundError) and os.sep not in str(error.filename)


def _end_of(log: str) -> str:
    with suppress(OSError):
        return Path(log).read_bytes()[-_LAST_BYTES:].decode(errors="replace")
    return ""


def _copy(source: str, target: str) -> None:
    """Make the target equal to the source, copying only what differs in size or time."""
    os.makedirs(target, 0o700, exist_ok=True)
    present = {entry.name: entry for entry in os.scandir(target)}
    for entry in os.scandir(source) if os.path.isdir(source) else ():
        path = os.path.join(target, entry.name)
        if entry.is_dir(follow_symlinks=False):
            _copy(entry.path, path)
        elif entry.is_file(follow_symlinks=False):
            if entry.name not in present or _stamp(present[entry.name]) != _stamp(entry):
                shutil.copy2(entry.path, path)
        else:
            continue
        present.pop(entry.name, None)
    for entry in present.values():
        (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def _stamp(entry: os.DirEntry[str]) -> tuple[int, int]:
    status = entry.stat(follow_symlinks=False)
    return status.st_size, status.st_mtime_ns
