"""What the sandbox observed. Every text in here is bounded in size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from reflexion_sandbox.guest.wire.results import (
    CRASH,
    TIMEOUT,
    Call,
    Comparison,
    Failure,
    Frame,
    Lines,
    Obstacle,
    ObstacleKind,
    Phase,
    Place,
    Reading,
    TestOutcome,
    TestResult,
)

__all__ = [
    "CRASH",
    "TIMEOUT",
    "Call",
    "Comparison",
    "Ending",
    "Failure",
    "Follower",
    "Frame",
    "Lines",
    "Obstacle",
    "ObstacleKind",
    "Phase",
    "Place",
    "Progress",
    "Reading",
    "RunReport",
    "ScriptReport",
    "TestOutcome",
    "TestResult",
]

Ending = Literal["finished", "stopped", "aborted", "usage_error"]


@dataclass(frozen=True)
class Usage:
    """The project's functions, as `path::name`, that a test or a few quick ones in a row ran."""

    tests: tuple[str, ...]
    functions: tuple[str, ...]
    is_partial: bool = False
    """Whether they may have run others, in another process or while nothing was traced."""


@dataclass(frozen=True)
class RunReport:
    """What became of a run.

    `ending` is `stopped` when the request's budget or failure limit left tests out, and
    `aborted` when the run broke off or broke the protocol. `problem` then says how.
    """

    ending: Ending
    results: Mapping[str, TestResult] = field(default_factory=dict)
    """The results by node id, in the order run."""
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
    """The obstacles that collection met."""
    readings: tuple[Reading, ...] = ()
    """The files that collection read."""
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
    usage: tuple[Usage, ...] = ()
    """With `cover`. Before Python 3.12 it has gaps where tests compute much."""
    failed_setup: Literal["services", "prepare"] | None = None
    """The setting whose command failed, so that the run was aborted before any test."""
    read_by_prepare: frozenset[str] = frozenset()
    """The project's Python files that `prepare` opened."""
    written_by_prepare: frozenset[str] = frozenset()
    """The files that `prepare` created, removed or altered, but for the user's own builds."""
    made_by_prepare: frozenset[str] = frozenset()
    """Every file that `prepare` wrote, even with the text that it already had."""

    @property
    def all_readings(self) -> list[Reading]:
        """Those of collection, and those of each test."""
        return [*self.readings, *(each for test in self.results.values() for each in test.readings)]

    @property
    def failed(self) -> tuple[TestResult, ...]:
        return tuple(result for result in self.results.values() if result.outcome == "failed")

    @property
    def import_failures(self) -> int:
        """How many tests fail for want of a module, or of a name in one."""
        failures = (result.failure for result in self.failed if result.failure)
        return sum(
            failure.exception in ("ImportError", "ModuleNotFoundError")
            or (failure.exception == "AttributeError" and "module '" in failure.message)
            for failure in failures
        )

    def passed(self, node_id: str) -> bool:
        result = self.results.get(node_id)
        return result is not None and result.outcome == "passed"


@dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    results: Mapping[str, TestResult]
    collected: tuple[str, ...]
    running: str | None
    seconds: float
    """How long that test has been running."""


Follower = Callable[[Progress], Literal["stop", "time_out"] | None]
"""Hears of a run several times a second. It may stop the run, or time out the running test."""


@dataclass(frozen=True)
class ScriptReport:
    output: str
    """Standard output and standard error together."""
    exit_code: int | None
    """None if it ran out of time."""
