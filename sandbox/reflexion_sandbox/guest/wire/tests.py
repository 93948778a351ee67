"""A job that runs tests, and the events by which the host follows it."""

from __future__ import annotations

from typing import Literal, Mapping

from . import Record, Shown
from .results import Lines, Place, TestResult

AccessKind = Literal[
    "read",
    "write",
    "missing",
    "variable",
    "program",
    "socket",
    "socket_file",
    "address",
    "terminal",
    "refused",
]
RootOrder = Literal["first", "last", "over", "none"]
"""Where the root stands on `sys.path`. With "over" it also displaces modules that are imported."""


class Watch(Record):
    """Record values just before a line runs: the expressions, or else the locals."""

    path: str
    line: int
    expressions: tuple[str, ...] = ()


class Trace(Record):
    """Record, for each test, the last calls if it fails, and its lines or a watch or both."""

    has_lines: bool
    watch: Watch | None


class Cover(Record):
    """Record which lines of these files run, over the whole run, and which functions tests use."""

    paths: tuple[str, ...]


class Selection(Record):
    """Which tests to run. `RunRequest` explains the fields."""

    tests: tuple[str, ...] = ()
    first: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    last: str | None = None
    collect_only: bool = False
    only: tuple[str, ...] = ()


class Limits(Record):
    """The limits that the guest keeps itself. The host watches wall time."""

    max_failures: int | None = None
    budget_seconds: float | None = None
    test_cpu_seconds: float | None = None
    collection_cpu_seconds: float | None = None
    repeat_timeout_seconds: float | None = None
    hung: tuple[str, ...] = ()
    """The test functions of which a case has timed out."""


class RunTests(Record):
    selection: Selection
    limits: Limits = Limits()
    recording: Trace | Cover | None = None
    observe: bool = False
    as_user: bool = False


class Access(Record):
    """The project's use of a file, a variable or an address, by name."""

    kind: AccessKind
    name: str
    by: str
    """The innermost project file on the stack."""
    through: str
    """"template" or "library" if the access went through one, else empty."""
    importing: Place | None


class Values(Shown):
    """What a watch saw, one time that its line ran."""

    texts: Mapping[str, str]


class Observed(Record):
    """What was seen during one test, or during collection."""

    accesses: tuple[Access, ...]
    watched: tuple[Values, ...]
    failed_to_connect: bool


class Survey(Record):
    """What a run that reached its end found out about imports."""

    standard_modules: tuple[str, ...] = ()
    library_modules: tuple[str, ...] = ()
    other_root_order: RootOrder | None = None
    """Another place for the root on `sys.path`, worth trying if imports fail."""


class Event(Record):
    """What a job that runs tests says."""


class Began(Event):
    """A test, or the loading of a file, has begun. With no `node_id`, neither is under way."""

    node_id: str | None
    is_file: bool


class SetupBegan(Event):
    """Set-up that several tests share is under way."""


class SetupEnded(Event):
    seconds: float


class Finished(Event):
    result: TestResult
    observed: Observed


class Used(Event):
    """The project's functions, as `path::name`, that ran since the last such event."""

    functions: tuple[str, ...]
    is_partial: bool


class Found(Event):
    """Tests that were collected, whether or not they were then deselected."""

    ids: tuple[str, ...]


class Collected(Event):
    ids: tuple[str, ...]
    unmatched: tuple[str, ...]
    cpu_seconds: float
    import_path: tuple[str, ...]
    lines: Lines
    observed: Observed


class Imported(Event):
    """The patched files that have run, and the project files that another copy stands in for."""

    loaded: frozenset[str]
    bypassed: frozenset[str]


class Opened(Event):
    """Files outside the standard library that were imported or opened for reading."""

    paths: tuple[str, ...]
    is_complete: bool


class Ended(Event):
    """The runner has returned. Threads and exit handlers may yet keep the process alive."""

    error: Literal["usage", "internal"] | None
    stopped: bool
    """Whether a limit left tests out."""
    covered: Lines | None
    survey: Survey


class Exiting(Event):
    """Nothing is left that could change the exit status."""

    status_without_failures: int | None
