"""Runs collected tests and counts the checks that pass, which shows partial progress."""

from __future__ import annotations

import ast
import os
import re
import signal
import sys
import threading
from _thread import interrupt_main
from contextlib import contextmanager, suppress
from time import process_time, sleep
from types import FrameType
from typing import Any, Iterator, Sequence

from ..places import COPY, project_path
from ..runners import HeldTest
from ..serving.forking import CAN_FORK
from ..watching import audit
from ..wire.screening import Trial, TrialResult
from .swaps import LiveCode

_CLOCK_TICK_SECONDS = 0.02
_CHECK = "__reflexion_check__"
_CATCHES = re.compile(r"raises|except\b|assertRaises|suppress")


class Stop(BaseException):
    """The outcome is known, or time is up."""


class Stopwatch:
    """Raises `Stop` in code that takes more than its CPU time between two laps."""

    def __init__(self, seconds: float) -> None:
        self.expired = False
        self.slowest = 0.0
        self._seconds = seconds
        self._lap = process_time()
        self._is_running = False

    @contextmanager
    def running(self) -> Iterator[None]:
        self.expired, self._is_running = False, True
        self._lap = process_time()
        if CAN_FORK:
            signal.signal(signal.SIGPROF, self._expire)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        else:
            signal.signal(signal.SIGINT, self._expire)
            threading.Thread(target=self._watch, daemon=True).start()
        try:
            self.lap()
            yield
        finally:
            self._is_running = False
            self._set_timers(0, 0)

    def lap(self) -> None:
        now = process_time()
        self.slowest = max(self.slowest, now - self._lap)
        self._lap = now
        # The second timer kills code that is stuck in C, or that swallows the exception.
        self._set_timers(self._seconds, 2 * self._seconds + 0.03)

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
        spent = process_time() - self._lap
        return self._is_running and spent > self._seconds + _CLOCK_TICK_SECONDS


class Runner:
    """Runs trials on the held tests."""

    def __init__(self, tests: dict[str, HeldTest], code: LiveCode, helpers: Sequence[str]) -> None:
        self.code = code
        self._tests = tests
        self._parameters = [test.plain[1] for test in tests.values() if test.plain]
        self._used_runner = False
        for path in helpers:
            with suppress(OSError, SyntaxError, ValueError, RecursionError):
                self._count_assertions(path)
        self._state = code.state(self._parameters)

    def run(self, trial: Trial) -> TrialResult:
        self._tolerance = trial.tolerance
        self._passed = self._failed = 0
        self._stopwatch = Stopwatch(trial.cpu_seconds)
        escapes = _Escapes()
        if trial.strict:
            audit.listen((*audit.PROCESS_EVENTS, "exec"), escapes.on_event)
        started = process_time()
        checks: dict[str, int] = {}
        good = set()
        for name in trial.tests:
            passed, failed = self._passed, self._failed
            try:
                with self._stopwatch.running():
                    self._run_test(name, trial.strict or self._state is None)
                    if (passed, failed) == (self._passed, self._failed):
                        self._passed += 1
                    self._stopwatch.lap()
            except Stop:
                pass
            except BaseException:
                self._failed += 1
            checks[name] = self._passed - passed
            if failed == self._failed and not self._stopwatch.expired:
                good.add(name)
            if self._failed > self._tolerance or self._stopwatch.expired:
                break
        return TrialResult(
            "timeout" if self._stopwatch.expired else None,
            frozenset(good),
            checks,
            self._failed,
            self._stopwatch.slowest,
            process_time() - started,
            frozenset(escapes.imported),
            escapes.started_process,
        )

    def is_unchanged(self) -> bool:
        if self._used_runner or self._state is None:
            return False
        return self.code.state(self._parameters) == self._state

    def _run_test(self, name: str, through_runner: bool) -> None:
        test = self._tests[name]
        if test.plain and not through_runner:
            function, arguments = test.plain
            function(**arguments)
            return
        self._used_runner = True
        if not test.run() and self._failed <= self._tolerance and not self._stopwatch.expired:
            self._failed += 1

    def _check(self, holds: Any) -> None:
        if self._stopwatch.expired:
            raise Stop
        if holds:
            self._passed += 1
        else:
            self._failed += 1
            if self._failed > self._tolerance:
                raise Stop
        self._stopwatch.lap()

    def _count_assertions(self, path: str) -> None:
        """Recompile a test file's functions so that a failed `assert` is counted, not raised."""
        functions = self.code.functions.get(path)
        if not functions:
            return
        with open(os.path.join(COPY, path), "rb") as file:
            source = file.read()
        tree = ast.parse(source)
        _soften(tree, may_be_caught=bool(_CATCHES.search(source.decode("latin-1"))))
        module = compile(tree, functions[0].__code__.co_filename, "exec", dont_inherit=True)
        for function, code in list(self.code.counterparts(path, module, 1, sys.maxsize)):
            if _CHECK in code.co_names and function.__code__.co_freevars == code.co_freevars:
                function.__globals__[_CHECK] = self._check
                function.__code__ = code


def _soften(node: Any, may_be_caught: bool, is_soft: bool = False) -> None:
    """Turn assertions into counted checks, except those that something may catch."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        is_soft = not may_be_caught or node.name.startswith("test")
    elif isinstance(node, (ast.With, ast.Try)) and may_be_caught:
        is_soft = False
    for block in (getattr(node, field, []) for field in ("body", "orelse")):
        for index, statement in enumerate(block):
            if not isinstance(statement, ast.Assert):
                _soften(statement, may_be_caught, is_soft)
            elif is_soft:
                counted: Any = ast.parse(f"try: {_CHECK}(0)\nexcept Exception: {_CHECK}(0)").body[0]
                for part in ast.walk(counted):
                    ast.copy_location(part, statement)
                counted.body[0].value.args = [statement.test]
                block[index] = counted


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
