"""What the sandbox observed. Every text in here is bounded in size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

TestOutcome = Literal["passed", "failed", "skipped", "xfailed", "xpassed"]
Phase = Literal["collect", "setup", "call", "teardown"]
Ending = Literal["finished", "stopped", "aborted", "usage_error"]
ObstacleKind = Literal["variable", "dotenv", "path", "excluded", "write", "network", "refused"]
Lines = Mapping[str, frozenset[int]]

TIMEOUT = "Timeout"
"""The exception name of a test that hit its time limit."""
CRASH = "Crash"
"""The exception name of a test during which the process or the pytest session ended."""


@dataclass(frozen=True)
class Frame:
    path: str
    """Relative to the root if `in_project`, else as Python names it."""
    line: int
    function: str
    in_project: bool
    source: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    """Local names and their reprs."""


@dataclass(frozen=True)
class Comparison:
    """The operator and the reprs of both sides of a failed `assert`."""

    operator: str
    left: str
    right: str


@dataclass(frozen=True)
class Failure:
    exception: str
    message: str
    phase: Phase = "call"
    frames: tuple[Frame, ...] = ()
    """Outermost first, without pytest's own. A syntax error's place is the last frame."""
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Call:
    """One of the last calls of a project function during a failing test."""

    path: str
    line: int
    """The first line of the function's code object."""
    function: str
    arguments: Mapping[str, str]
    result: str | None
    """The repr of what it returned, or None if it raised."""


@dataclass(frozen=True)
class Place:
    path: str
    line: int


@dataclass(frozen=True)
class Obstacle:
    """Something that the user has, that a test asked for by name, and that the sandbox withheld.

    `refused` is what a blind run may not do where there is no isolation.
    """

    kind: ObstacleKind
    name: str
    importing: Place | None = None
    """The line outside any test that led to the asking, such as one at the top of a module."""


@dataclass(frozen=True)
class Reading:
    """A file of the project, other than Python, that was opened for reading. It may not exist."""

    path: str
    by: str
    """The innermost project file on the stack."""
    as_template: bool = False


@dataclass(frozen=True)
class TestResult:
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
    """The most recent last."""
    reason: str = ""
    """Why it was skipped."""
    is_red: bool = False
    """It is `xpassed`, and the runner counts that as a failure."""
    subtests: Mapping[str, str] = field(default_factory=dict)
    """Each one's outcome. Empty if they and the test all passed."""
    obstacles: tuple[Obstacle, ...] = ()
    readings: tuple[Reading, ...] = ()

    @property
    def timed_out(self) -> bool:
        return self.failure is not None and self.failure.exception == TIMEOUT

    @property
    def uncollected(self) -> bool:
        return self.failure is not None and self.failure.phase == "collect"


@dataclass(frozen=True)
class RunReport:
    """`ending` is `stopped` when the request's budget or failure limit left tests out, and
    `aborted` when the run broke off or broke the protocol. `problem` then says how."""

    ending: Ending
    results: Mapping[str, TestResult] = field(default_factory=dict)
    """By node id, in the order run."""
    collected: tuple[str, ...] = ()
    """The selected node ids in the order planned, whether they ran or not."""
    unmatched: tuple[str, ...] = ()
    """Entries of `tests` that select nothing. The others still run."""
    problem: str | None = None
    loaded: frozenset[str] = frozenset()
    """The patched Python files whose patched text is proved to have been executed."""
    bypassed: tuple[str, ...] = ()
    """Project files of which some other copy was imported, so that a patch cannot reach them."""
    left_processes: bool = False
    changed_files: tuple[str, ...] = ()
    """Files of the snapshot that the run rewrote or removed. They have been restored."""
    import_lines: Lines = field(default_factory=dict)
    """With `trace`, the project lines that ran during collection."""
    watched: tuple[Mapping[str, str], ...] = ()
    output: str = ""
    seconds: float = 0.0
    obstacles: tuple[Obstacle, ...] = ()
    """Those met during collection."""
    readings: tuple[Reading, ...] = ()
    """Those made during collection."""
    exit_code: int | None = None
    """With `as_user`, the status had no test failed, if one process ran them all and exited."""
    own_status: int | None = None
    """With `as_user`, the status with which the user's command would have ended: that of the
    process, after every hook and exit handler. Negative for a signal. None if we cut the run
    short. The run goes on past a file that fails to load, so 1 may stand for pytest's 2 or 4."""
    deselected: tuple[str, ...] = ()
    """Node ids that were collected, and then dropped by the project's options or hooks."""
    outside_files: frozenset[str] | None = None
    """With `as_user`, the absolute paths outside the snapshot and the standard library that the
    run's Python processes imported or tried to open for reading. None if they are not known."""
    never_exited: bool = False
    covered: Lines | None = None
    """The lines of the request's `cover` that ran. None if a crash or another tracer lost some."""

    @property
    def failed(self) -> tuple[TestResult, ...]:
        return tuple(result for result in self.results.values() if result.outcome == "failed")

    def passed(self, node_id: str) -> bool:
        result = self.results.get(node_id)
        return result is not None and result.outcome == "passed"


@dataclass(frozen=True)
class Progress:
    results: Mapping[str, TestResult]
    collected: tuple[str, ...]
    running: str | None
    seconds: float
    """For which that test has been running."""


Follower = Callable[[Progress], Literal["stop", "time_out"] | None]
"""Hears of a run several times a second. It may stop the run, or time out the running test."""


@dataclass(frozen=True)
class ScriptReport:
    output: str
    """Standard output and standard error together."""
    exit_code: int | None
    """None if it ran out of time."""
