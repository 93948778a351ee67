"""Records the calls that tests make as lines of source, and evaluates such lines with any patch.

Both are blind launches: a call that is made again has none of its test's mocks around it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from threading import Event
from time import monotonic
from typing import Protocol, TypeVar

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.wire.behaviour import (
    WALL_PER_CPU,
    Call,
    Done,
    Evaluate,
    Evaluated,
    Line,
    RecordCalls,
    Recorded,
    Report,
    Result,
    Setting,
    Spans,
    Start,
    Trial,
)
from reflexion_sandbox.guest.wire.screening import Swap
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Channel, Sandbox
from reflexion_sandbox.workers.time_limits import GRACE_SECONDS, IMPORT_SECONDS

__all__ = [
    "SECRET",
    "Call",
    "Evaluator",
    "Line",
    "Recording",
    "Result",
    "Spans",
    "Trial",
    "Version",
]

SECRET = "<secret>"
_Report = TypeVar("_Report", bound=Report)


@dataclass
class Recording:
    """The calls that some tests made with one version, and what it takes to make them again."""

    tests: list[str] = field(default_factory=list)
    """The tests that ran."""
    results: dict[Call, Result | None] = field(default_factory=dict)
    """Each call with what it gave in its test, if that could be seen."""
    reached: dict[Line, dict[Call, str]] = field(default_factory=dict)
    """By the first line of a changed function, the calls in which it ran, each with its test."""
    used_files: set[str] = field(default_factory=set)
    """The project's files that were imported or opened. Later calls add to them."""
    unrepeatable: set[Call] = field(default_factory=set)
    """The calls that cannot be made again. Their source is for reading only."""
    lines: set[Line] = field(default_factory=set)
    names: dict[str, list[str]] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The members of each enumeration that the calls use."""
    options: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """By a function's own name, the source of each default that a call has left in place."""
    setting: Setting = field(default_factory=Setting)
    is_complete: bool = True
    """Whether every test ran to its end. One that takes too long is stopped halfway."""
    has_run_all: bool = False
    """Whether there was time to start every test."""

    def add(self, report: Recorded) -> None:
        for seen in report.calls:
            self.results.setdefault(seen.call, seen.result)
            for function in sorted(seen.reached):
                self.reached.setdefault(function, {}).setdefault(seen.call, report.test)
            if not seen.can_repeat:
                self.unrepeatable.add(seen.call)
        self.tests.append(report.test)
        self.used_files |= report.used_files
        self.lines |= report.lines
        self.names.update(report.names)
        self.choices.update(report.choices)
        self.options.update(report.options)
        self.has_run_all, self.is_complete = report.is_last, not report.is_late
        self.setting = report.setting or self.setting

    @property
    def texts(self) -> Mapping[str, str]:
        """What to show for the names that stand for values with no source."""
        unnamed = ((name, it) for name, it in self.names.items() if it[0] != "name")
        return {name: it[2] if it[0] == "pickle" else SECRET for name, it in unnamed}

    @property
    def secrets(self) -> list[str]:
        """The tests' secret arguments, as they would stand within a repr."""
        return [it[1].lstrip("b")[1:-1] for it in self.names.values() if it[0] == "secret"]


class Evaluator(Protocol):
    def __call__(
        self, trials: Sequence[Trial], seconds: float, swaps: tuple[Swap, ...] | None = None
    ) -> dict[Trial, Result]:
        """The results within a budget of CPU time, without the trials that were not reached or
        did something forbidden. With `swaps`, even none, later calls see nothing of these."""


@dataclass(frozen=True)
class Version:
    """The project with some files replaced."""

    sandbox: Sandbox
    cancel: Event
    files: Files
    spans: Spans
    variables: Mapping[str, str] = field(default_factory=dict)
    is_sealed: bool = False
    """Whether it sees only the copy and `variables`, whatever else the user lets tests see."""

    def record(
        self, tests: Sequence[str], names: Sequence[str], seconds: float, seed: int = 0
    ) -> Recording:
        """Record the tests' calls. Code that uses one of `names` counts as changed, and no test
        starts after `seconds`."""
        found, setup = Recording(), self.sandbox.slow_setup_seconds
        task = RecordCalls(tuple(tests), tuple(names), seconds, seed, keeps_setup=setup > 0)
        with self._launch(task) as channel:
            for report in _reports(channel, Recorded, seconds, 2 * setup):
                found.add(report)
        return found

    @contextmanager
    def evaluating(self, recording: Recording) -> Iterator[Evaluator]:
        """Gives a function that makes calls outside their tests."""
        if not self.sandbox.contained:
            raise SandboxError("Calls are made outside their tests only under isolation.")
        numbers = count()

        def evaluate(
            trials: Sequence[Trial], seconds: float, swaps: tuple[Swap, ...] | None = None
        ) -> dict[Trial, Result]:
            text = "".join(trial.call.source for trial in trials)
            names = {name: it for name, it in recording.names.items() if name in text}
            number = next(numbers)  # A late answer must not pass for that to the next request.
            channel.send(Evaluate(number, tuple(trials), names, seconds, swaps))
            reports = [it for it in _reports(channel, Evaluated, seconds) if it.number == number]
            recording.used_files.update(*(report.used_files for report in reports))
            results = zip(trials, (it for report in reports for it in report.results), strict=False)
            return {trial: result for trial, result in results if result}

        with self._launch(recording.setting) as channel:
            yield evaluate

    @contextmanager
    def _launch(self, task: RecordCalls | Setting) -> Iterator[Channel]:
        with self.sandbox.launch(
            "behaviour", self.files, self.cancel, blind=True, sealed=self.is_sealed
        ) as channel:
            channel.send(Start(task, self.spans, dict(self.variables)))
            yield channel


def _reports(
    channel: Channel, kind: type[_Report], seconds: float, setup: float = 0.0
) -> Iterator[_Report]:
    """The guest's reports of this kind, until it is done, dies or runs out of time."""
    working = WALL_PER_CPU * seconds + 2 * GRACE_SECONDS
    deadline = monotonic() + IMPORT_SECONDS + setup + working
    with suppress(EOFError):
        while report := channel.receive(Report, deadline - monotonic()):
            if isinstance(report, Done):
                return
            deadline = min(deadline, monotonic() + working)
            if isinstance(report, kind):
                yield report
