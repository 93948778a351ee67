"""The records by which a job is given its throwaway services."""

from __future__ import annotations

from typing import Literal

from . import Record, Shown

USUAL_PORTS = {"postgres": 5432, "redis": 6379}


class Service(Shown):
    """A server that tests call on a port of loopback: a built-in kind, or any command."""

    port: int
    kind: Literal["postgres", "redis", "command"] = "command"
    user: str = ""
    database: str = ""
    command: tuple[str, ...] = ()
    """The command that starts it. For a built-in kind, the host fills in the program."""


class Stage(Record):
    """Start these services, and then run these commands."""

    services: tuple[Service, ...]
    state: str
    """The folder of the data to start from. Without one, the services start empty."""
    folder: str
    commands: tuple[tuple[str, ...], ...] = ()
    save_to: str = ""
    """Where in the copy to leave the services' data afterwards."""


class Staged(Shown):
    """The answer to a `Stage`, a `Mark` or a `Restore`. All is well unless it has a `problem`."""

    problem: str = ""
    """What went wrong, as in "exited with code 1"."""
    step: Literal["services", "prepare"] = "services"
    command: tuple[str, ...] = ()
    output: str = ""
    is_missing: bool = False
    """Whether the command's program was not found."""
    has_fed_a_command: bool = False
    """Whether the commands called a service whose memory cannot be saved."""


class Mark(Record):
    """Make the services' present data the state to restore."""


class Restore(Record):
    """Start the services anew from that state."""
