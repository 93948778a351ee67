"""Tries many small changes cheaply, by swapping code in a process that has collected the tests.

A pass here proves nothing: a swap misses whatever was computed at import.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from threading import Event
from typing import TypeVar

from reflexion_sandbox.guest.wire import Record
from reflexion_sandbox.guest.wire.screening import (
    Collect,
    Example,
    Held,
    Results,
    Swap,
    Trial,
    TrialResult,
    Trials,
)
from reflexion_sandbox.report import Lines
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Channel, Sandbox
from reflexion_sandbox.workers.time_limits import GRACE_SECONDS, POLL_SECONDS, SILENCE_SECONDS

__all__ = [
    "Example",
    "Interrupted",
    "Screen",
    "ScreenSetup",
    "Swap",
    "Trial",
    "TrialResult",
    "Unavailable",
]

_Record = TypeVar("_Record", bound=Record)


class Interrupted(Exception):
    """The caller wanted to stop before the answer came."""


class Unavailable(Exception):
    """The tests could not be collected for screening."""


@dataclass(frozen=True)
class ScreenSetup:
    files: Files
    tests: tuple[str, ...]
    suspects: tuple[str, ...]
    """Files that will be swapped."""
    is_traced: bool = False
    """Whether to note the lines of the suspects that run on import. Surveys need it."""


class Screen:
    """A guest process that tries edits, started again if it dies. One thread uses and closes it."""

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
        self.import_lines: Lines = {}
        """With `is_traced`, the lines that ran before any test. Known once tests are collected."""

    def start(self) -> Channel:
        """Launch, if need be. Returns while the tests are still being collected."""
        if self._channel is None:
            setup = self._setup
            launch = self._sandbox.launch("screening", setup.files, self._cancel, blind=True)
            self._channel = self._launch.enter_context(launch)
            keeps_setup = self._sandbox.slow_setup_seconds > 0
            self._channel.send(Collect(setup.tests, setup.suspects, keeps_setup, setup.is_traced))
        return self._channel

    def collected(self) -> frozenset[str]:
        self.start()
        if self._collected is None:
            seconds = SILENCE_SECONDS + 2 * self._sandbox.slow_setup_seconds
            if (reply := self._receive(Held, seconds)) is None:
                raise Unavailable
            self._collected, self.import_lines = reply.tests, reply.import_lines
        return self._collected

    def close(self) -> None:
        self._channel = self._collected = None
        self._launch.close()

    def run(self, trials: Sequence[Trial]) -> list[TrialResult]:
        results: list[TrialResult] = []
        batch = len(trials)
        while waiting := tuple(trials[len(results) :][:batch]):
            self.collected()
            self.start().send(Trials(waiting))
            reply = self._receive(Results, sum(it.seconds for it in waiting) + GRACE_SECONDS)
            if reply is None or reply.is_spent:
                self.close()
            if reply is not None and reply.results:
                results += reply.results[: len(waiting)]
            elif len(waiting) == 1:
                results.append(TrialResult("timeout"))
            else:
                batch = 1  # One of them took the process down with it.
        return results

    def try_examples(self, trial: Trial, examples: Sequence[Example]) -> list[bool | None]:
        """Whether each example holds with the trial's swaps, or None if it cannot be judged."""
        [result] = self.run([replace(trial, tests=(), examples=tuple(examples))])
        return list(result.examples or [None] * len(examples))

    def _receive(self, kind: type[_Record], seconds: float) -> _Record | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                if (reply := self.start().receive(kind, POLL_SECONDS)) is not None:
                    return reply
            except EOFError:
                break
            if self._should_stop():
                self.close()
                raise Interrupted
        return None
