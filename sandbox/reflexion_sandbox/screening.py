"""Tries many small changes cheaply, by swapping code in a process that has collected the tests.

A pass here proves nothing: a swap misses whatever was computed at import.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal

from reflexion_sandbox.sandbox import Channel, Sandbox

Problem = Literal["timeout", "invalid", "unswappable"]
_Message = dict[str, Any]

_POLL_SECONDS = 0.03
_START_SECONDS = 60.0
_SLACK_SECONDS = 2.0


class Interrupted(Exception):
    """The caller wanted to stop before the answer came."""


class Unavailable(Exception):
    """The tests could not be collected for screening."""


@dataclass(frozen=True)
class Swap:
    """New code for the functions that start in the lines `first` to `last`, or a new value."""

    path: str
    first: int
    last: int
    source: str
    """A module that defines them on the same lines, or the expression for `constant`."""
    constant: str = ""


@dataclass(frozen=True)
class Trial:
    swaps: tuple[Swap, ...]
    tests: tuple[str, ...]
    cpu_seconds: float
    """For each check: a test, or one `assert` in it."""
    seconds: float
    """Wall time for all of it."""
    tolerance: int = 0
    """The number of failed checks after which it still goes on."""
    strict: bool = False
    """Take no short cut around pytest, and note the files that the tests load."""


@dataclass(frozen=True)
class TrialResult:
    problem: Problem | None = None
    passed: frozenset[str] = frozenset()
    checks: Mapping[str, int] = field(default_factory=dict)
    """The number of checks that passed, for each test that ran."""
    failed_checks: int = 0
    slowest_check: float = 0.0
    cpu_seconds: float = 0.0
    imported: frozenset[str] = frozenset()
    started_process: bool = False

    @property
    def passed_checks(self) -> int:
        return sum(self.checks.values())


@dataclass(frozen=True)
class Example:
    """Code to run among a file's names. With no `expected` literal it only prepares the next."""

    path: str
    source: str
    expected: str | None


@dataclass(frozen=True)
class ScreenSetup:
    files: Mapping[str, bytes]
    tests: tuple[str, ...]
    suspects: tuple[str, ...]
    """Files that will be swapped."""
    helpers: tuple[str, ...]
    """Test files whose assertions are counted one by one."""


class Screen:
    """One launch, started again if it dies. For use by one thread, which must close it."""

    def __init__(
        self, sandbox: Sandbox, setup: ScreenSetup, cancel: Event, should_stop: Callable[[], bool]
    ) -> None:
        self._sandbox = sandbox
        self._setup = setup
        self._cancel = cancel
        self._should_stop = should_stop
        self._launch = ExitStack()
        self._channel: Channel | None = None
        self._collected: frozenset[str] | None = None

    def start(self) -> Channel:
        """Returns while the tests are still being collected."""
        if self._channel is None:
            setup = self._setup
            launch = self._sandbox.launch("screening", setup.files, self._cancel, blind=True)
            self._channel = self._launch.enter_context(launch)
            files = {"tests": setup.tests, "suspects": setup.suspects, "helpers": setup.helpers}
            self._channel.send(files | {"keeps_setup": self._sandbox.slow_setup_seconds > 0})
        return self._channel

    def collected(self) -> frozenset[str]:
        self.start()
        if self._collected is None:
            seconds = _START_SECONDS + 2 * self._sandbox.slow_setup_seconds
            if (reply := self._receive(seconds)) is None:
                raise Unavailable
            self._collected = frozenset(reply["collected"])
        return self._collected

    def close(self) -> None:
        self._channel = self._collected = None
        self._launch.close()

    def run(self, trials: Sequence[Trial]) -> list[TrialResult]:
        replies = self._ask([_job("tests", trial) for trial in trials])
        return [_result(trial, reply) for trial, reply in zip(trials, replies, strict=True)]

    def try_examples(self, trial: Trial, examples: Sequence[Example]) -> list[bool | None]:
        """Whether each example holds with the trial's swaps, or None if it cannot be judged."""
        listed = [(example.path, example.source, example.expected) for example in examples]
        [reply] = self._ask([_job("examples", trial) | {"examples": listed}])
        return list(reply.get("verdicts", [None] * len(examples)))

    def _ask(self, jobs: list[_Message]) -> list[_Message]:
        results: list[_Message] = []
        batch = len(jobs)
        while waiting := jobs[len(results) :][:batch]:
            self.collected()
            self.start().send({"jobs": waiting})
            reply = self._receive(sum(job["seconds"] for job in waiting) + _SLACK_SECONDS)
            if reply is None or reply["spent"]:
                self.close()
            if reply is not None:
                results += reply["results"]
            elif len(waiting) == 1:
                results.append({"problem": "timeout"})
            else:
                batch = 1  # One of them took the process down with it.
        return results

    def _receive(self, seconds: float) -> _Message | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                if (reply := self.start().receive(_POLL_SECONDS)) is not None:
                    return reply
            except EOFError:
                break
            if self._should_stop():
                self.close()
                raise Interrupted
        return None


def _job(task: str, trial: Trial) -> _Message:
    return vars(trial) | {"task": task, "swaps": [vars(swap) for swap in trial.swaps]}


def _result(trial: Trial, reply: _Message) -> TrialResult:
    outcomes = list(zip(trial.tests, reply.get("outcomes", ()), strict=False))
    return TrialResult(
        reply["problem"],
        frozenset(test for test, (passed, _) in outcomes if passed),
        {test: checks for test, (_, checks) in outcomes},
        reply.get("failed", 0),
        reply.get("slowest", 0.0),
        reply.get("seconds", 0.0),
        frozenset(reply.get("imported", ())),
        reply.get("started_process", False),
    )
