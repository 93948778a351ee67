"""What became of one test. `reflexion_sandbox.report` makes these records public."""

from __future__ import annotations

from dataclasses import field
from typing import FrozenSet, Literal, Mapping

from . import Record, Shown
from .services import Service

TestOutcome = Literal["passed", "failed", "skipped", "xfailed", "xpassed"]
Phase = Literal["collect", "setup", "call", "teardown"]
ObstacleKind = Literal[
    "variable", "dotenv", "path", "excluded", "write", "network", "terminal", "refused"
]
Lines = Mapping[str, FrozenSet[int]]

TIMEOUT = "Timeout"
"""The exception name of a test that hit its time limit."""
CRASH = "Crash"
"""The exception name of a test during which the process or the pytest session ended."""


class Frame(Shown):
    """One level of a stack."""

    path: str
    """The file, relative to the root if `in_project`, else as Python names it."""
    line: int
    function: str
    in_project: bool
    source: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    """Local names and their reprs."""


class Comparison(Shown):
    """The operator and the reprs of both sides of a failed `assert`."""

    operator: str
    left: str
    right: str


class Failure(Shown):
    """The exception that failed a test, and where it was raised."""

    exception: str
    message: str
    phase: Phase = "call"
    frames: tuple[Frame, ...] = ()
    """The stack, outermost first, without pytest's frames. A syntax error's place comes last."""
    comparison: Comparison | None = None
    service: Service | None = None
    """The server to which a database driver was connecting."""


class Call(Shown):
    """One of the last calls of a project function during a failing test."""

    path: str
    line: int
    """The first line of the function's code object."""
    function: str
    arguments: Mapping[str, str]
    result: str | None
    """The repr of what it returned, or None if it raised."""


class Place(Record):
    path: str
    line: int


class Obstacle(Record):
    """Something that the user has, that a test asked for by name, and that the sandbox withheld.

    The kind `refused` is an action that a blind run may not take where there is no isolation.
    """

    kind: ObstacleKind
    name: str
    importing: Place | None = None
    """The line outside any test that led to the asking, such as one at the top of a module."""
    service: Service | None = None
    """A throwaway service that would answer instead."""


class Reading(Record):
    """A file of the project, other than Python, that was opened for reading. It may not exist."""

    path: str
    by: str
    """The innermost project file on the stack."""
    as_template: bool = False


class TestResult(Record):
    """One test, or one file that failed to collect (its node id is then its path).

    `passed` means exactly one passed setup, call and teardown. An error in a fixture or a
    subtest is `failed`. A strict xfail that passes is `xpassed`.
    """

    __test__ = False

    node_id: str
    outcome: TestOutcome
    seconds: float = 0.0
    failure: Failure | None = None
    output: str = ""
    place: Place | None = None
    """Where the test is defined, which for an inherited test is not the node id's file."""
    fixtures: tuple[Place, ...] = ()
    """For a failing test, the project's own fixtures that it uses."""
    lines: Lines = field(default_factory=dict)
    calls: tuple[Call, ...] = ()
    """The last calls of project functions, the most recent last."""
    reason: str = ""
    """Why it was skipped."""
    is_red: bool = False
    """Whether the test is `xpassed`, and the runner counts that as a failure."""
    subtests: Mapping[str, str] = field(default_factory=dict)
    """The outcome of each subtest. Empty if they and the test all passed."""
    obstacles: tuple[Obstacle, ...] = ()
    readings: tuple[Reading, ...] = ()

    @property
    def timed_out(self) -> bool:
        return self.failure is not None and self.failure.exception == TIMEOUT

    @property
    def uncollected(self) -> bool:
        return self.failure is not None and self.failure.phase == "collect"
