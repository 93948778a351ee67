"""Runs collected tests, each within a limit on its CPU time."""

from __future__ import annotations

import signal
import threading
from _thread import interrupt_main
from contextlib import contextmanager, suppress
from time import process_time, sleep
from types import FrameType
from typing import Any, Iterator

from ..places import project_path
from ..runners import HeldTest
from ..serving.forking import CAN_FORK
from ..watching import audit
from ..wire.screening import Trial, TrialResult
from .swaps import LiveCode

_CLOCK_TICK_SECONDS = 0.02


class Stop(BaseException):
    """Time is up."""


class Stopwatch:
    """Raises `Stop` in code that takes more than its CPU time."""

    def __init__(self, seconds: float) -> None:
        self.expired = False
        self._seconds = seconds
        self._started = process_time()
        self._is_running = False

    @contextmanager
    def running(self) -> Iterator[None]:
        self.expired, self._is_running = False, True
        self._started = process_time()
        if CAN_FORK:
            signal.signal(signal.SIGPROF, self._expire)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        else:
            signal.signal(signal.SIGINT, self._expire)
            threading.Thread(target=self._watch, daemon=True).start()
        try:
            # The second timer kills code that is stuck in C, or that swallows the exception.
            self._set_timers(self._seconds, 2 * self._seconds + 0.03)
            yield
        finally:
            self._is_running = False
            self._set_timers(0, 0)

    def _set_timers(self, gentle: float, deadly: float) -> None:
        if CAN_FORK:
            signal.setitimer(signal.ITIMER_PROF, gentle)
            signal.setitimer(signal.ITIMER_VIRTUAL, deadly)

    def _expire(self, number: int, frame: FrameType | None) -> None:
        if CAN_FORK or self._is_overdue():  # The thread's signal may be late.
            self.expired = True
            raise Stop

    def _watch(self) -> None:
        """Interrupt code that is overdue. This thread stands in for timers where there are none."""
        while self._is_running:
            if self._is_overdue():
                interrupt_main()
            sleep(_CLOCK_TICK_SECONDS)

    def _is_overdue(self) -> bool:
        spent = process_time() - self._started
        return self._is_running and spent > self._seconds + _CLOCK_TICK_SECONDS


class Runner:
    """Runs trials on the held tests."""

    def __init__(self, tests: dict[str, HeldTest], code: LiveCode) -> None:
        self.code = code
        self._tests = tests
        self._parameters = [test.plain[1] for test in tests.values() if test.plain]
        self._used_runner = False
        self._state = code.state(self._parameters)

    def run(self, trial: Trial) -> TrialResult:
        stopwatch, escapes = Stopwatch(trial.cpu_seconds), _Escapes()
        if trial.strict:
            audit.listen((*audit.PROCESS_EVENTS, "exec"), escapes.on_event)
        started = process_time()
        passed, failed = set(), 0
        for name in trial.tests:
            passes = False
            with suppress(BaseException), stopwatch.running():
                passes = self._passes(name, trial.strict)
            if passes and not stopwatch.expired:
                passed.add(name)
            else:
                failed += 1
            if failed > trial.tolerance or stopwatch.expired:
                break
        return TrialResult(
            "timeout" if stopwatch.expired else None,
            frozenset(passed),
            cpu_seconds=process_time() - started,
            imported=frozenset(escapes.imported),
            started_process=escapes.started_process,
        )

    def is_unchanged(self) -> bool:
        if self._used_runner or self._state is None:
            return False
        return self.code.state(self._parameters) == self._state

    def _passes(self, name: str, through_runner: bool) -> bool:
        """Whether a test passes. One that is called directly raises if it fails."""
        test = self._tests[name]
        if test.plain and not through_runner:
            function, arguments = test.plain
            function(**arguments)
            return True
        self._used_runner = True
        return test.run()


class _Escapes:
    """What is out of a swap's reach: files that a test loads afresh, and other processes."""

    def __init__(self) -> None:
        self.imported: set[str] = set()
        self.started_process = False

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.started_process |= event in audit.PROCESS_EVENTS
        if event == "exec":
            path = project_path(getattr(arguments[0], "co_filename", ""))
            self.imported.update([path] if path else [])
