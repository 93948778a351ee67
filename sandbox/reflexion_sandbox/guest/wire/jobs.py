"""What the host asks of a worker, and what the worker itself answers."""

from __future__ import annotations

from typing import Literal

from . import Record
from .services import Stage
from .tests import RootOrder, RunTests


class RunScript(Record):
    code: str


class Launch(Record):
    """Run `main(link)` of a guest module, which then talks to the host by itself."""

    module: str


class Job(Record):
    """A task, and the process in which to do it."""

    task: RunTests | RunScript | Launch
    folder: str
    root_order: RootOrder
    import_path: tuple[str, ...]
    patched: tuple[str, ...]
    offers_bytecode: bool
    memory_bytes: int
    is_fenced: bool
    stage: Stage | None = None
    """The services and commands to start first. With them, the job's first record is `Staged`."""
    numbered: tuple[str, ...] = ()
    """The test functions whose cases are named by their position."""


class Preload(Record):
    """Import these now, so that every later job inherits them."""

    modules: tuple[str, ...]


class Interrupt(Record):
    """End the job: with a report of where it stood, with a dump of its stack, or at once."""

    how: Literal["report", "dump", "kill"]


class Reply(Record):
    """What a worker says for itself."""


class Ready(Reply):
    """The worker has started, or has done a `Preload`."""

    has_imported_project: bool
    can_fork: bool


class Exited(Reply):
    """The end of a job. Every process that it started is gone."""

    code: int | None
    excess: str | None = None
    """The limit for which it was killed, as in "printed more than 64 MB"."""
    left_processes: bool = False
    is_reusable: bool = False


class Bytecode(Record):
    """Compiled code in base 64, offered for the cache."""

    name: str
    code: str
