"""Runs collected tests and counts the checks that pass, which shows partial progress."""

from __future__ import annotations

import ast
import os
import re
import signal
import sys
from contextlib import contextmanager, suppress
from time import process_time
from types import FrameType
from typing import Any, Iterator

from ..places import COPY, project_path
from ..runners import HeldTest
from ..wire import Message
from .swaps import LiveCode

_CHECK = "__reflexion_check__"
_CATCHES = re.compile(r"raises|except\b|assertRaises|suppress")
_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn")


class Stop(BaseException):
    """The outcome is known, or time is up."""


class Stopwatch:
    """Raises `Stop` in code that takes more than its CPU time between two laps."""

    def __init__(self, seconds: float) -> None:
        self.expired = False
        self.slowest = 0.0
        self._seconds = seconds
        self._lap = process_time()
        self._events = 0
        self._has_timers = hasattr(signal, "setitimer")

    @contextmanager
    def running(self) -> Iterator[None]:
        self.expired = False
        self._lap = process_time()
        if self._has_timers:
            signal.signal(signal.SIGPROF, self._expire)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        elif sys.gettrace() is None:
            sys.settrace(self._trace)
        try:
            self.lap()
            yield
        finally:
            self._set_timers(0, 0)
            if sys.gettrace() == self._trace:
                sys.settrace(None)

    def lap(self) -> None:
        now = process_time()
        self.slowest = max(self.slowest, now - self._lap)
        self._lap = now
        # The second timer kills code that is stuck in C, or that swallows the exception.
        self._set_timers(self._seconds, 2 * self._seconds + 0.03)

    def _set_timers(self, gentle: float, deadly: float) -> None:
        if self._has_timers:
            signal.setitimer(signal.ITIMER_PROF, gentle)
            signal.setitimer(signal.ITIMER_VIRTUAL, deadly)

    def _expire(self, number: int, frame: FrameType | None) -> None:
        self.expired = True
        raise Stop

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._events += 1
        # Tracing is slow, and the clocks of systems without timers are coarse.
        if not self._events % 500 and process_time() - self._lap > 3 * self._seconds + 0.02:
            self._expire(0, frame)
        return self._trace if project_path(frame.f_code.co_filename) else None


class Runner:
    def __init__(self, tests: dict[str, HeldTest], code: LiveCode, helpers: list[str]) -> None:
        self.code = code
        self._tests = tests
        self._parameters = [test.plain[1] for test in tests.values() if test.plain]
        self._used_runner = False
        for path in helpers:
            with suppress(OSError, SyntaxError, ValueError, RecursionError):
                self._count_assertions(path)
        self._state = code.state(self._parameters)

    def run(self, job: Message) -> Message:
        self._tolerance = job["tolerance"]
        self._passed = self._failed = 0
        self._stopwatch = Stopwatch(job["cpu_seconds"])
        escapes = _Escapes()
        if job["strict"]:
            sys.addaudithook(escapes.audit)
        started = process_time()
        outcomes = []
        for name in job["tests"]:
            passed, failed = self._passed, self._failed
            try:
                with self._stopwatch.running():
                    self._run_test(name, job["strict"] or self._state is None)
                    if (passed, failed) == (self._passed, self._failed):
                        self._passed += 1
                    self._stopwatch.lap()
            except Stop:
                pass
            except BaseException:
                self._failed += 1
            is_good = failed == self._failed and not self._stopwatch.expired
            outcomes.append([is_good, self._passed - passed])
            if self._failed > self._tolerance or self._stopwatch.expired:
                break
        return {
            "problem": "timeout" if self._stopwatch.expired else None,
            "outcomes": outcomes,
            "failed": self._failed,
            "slowest": self._stopwatch.slowest,
            "seconds": process_time() - started,
            "imported": sorted(escapes.imported),
            "started_process": escapes.started_process,
        }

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
        if not test.run() and self._failed <= self._tolerance:
            self._failed += not self._stopwatch.expired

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
    """An assertion that something may catch must still raise."""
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
    """A file that a test loads afresh is out of a swap's reach, and so is another process."""

    def __init__(self) -> None:
        self.imported: set[str] = set()
        self.started_process = False

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        self.started_process |= event in _PROCESS_EVENTS
        if event == "exec":
            path = project_path(getattr(arguments[0], "co_filename", ""))
            self.imported.update([path] if path else [])
