"""Runs collected tests and counts the checks that pass, which shows partial progress."""

from __future__ import annotations

import ast
import inspect
import os
import re
import signal
import sys
from contextlib import contextmanager, suppress
from time import process_time
from types import FrameType
from typing import Any, Iterator

import pytest

from .places import COPY, project_path
from .screening_swaps import LiveCode
from .wire import Message

_CHECK = "__reflexion_check__"
_CATCHES = re.compile(r"raises|except\b|assertRaises|suppress")
_PLAIN_MARKS = ("parametrize", "timeout")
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
    """Also a pytest plugin, to hear of failed subtests."""

    def __init__(
        self, config: Any, items: dict[str, Any], code: LiveCode, helpers: list[str]
    ) -> None:
        self.code = code
        self._items = items
        self._plain = {name for name, item in items.items() if _is_plain(config, item)}
        self._used_pytest = False
        for path in helpers:
            with suppress(OSError, SyntaxError, ValueError, RecursionError):
                self._count_assertions(path)
        for item in items.values():
            item.repr_failure = item._repr_failure_py = lambda *args, **options: "failed"
        config.pluginmanager.register(self)
        self._parameters = [_parameters(items[name]) for name in self._plain]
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
        if self._used_pytest or self._state is None:
            return False
        return self.code.state(self._parameters) == self._state

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reported_failure |= report.outcome != "passed"

    def _run_test(self, name: str, through_pytest: bool) -> None:
        item = self._items[name]
        if name in self._plain and not through_pytest:
            item.obj(**_parameters(item))
            return
        self._used_pytest = True
        self._reported_failure = False
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        if self._reported_failure and self._failed <= self._tolerance:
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


def _is_plain(config: Any, item: Any) -> bool:
    """Whether calling the function is all that pytest would do, which is far cheaper."""
    if type(item) is not pytest.Function or item.cls or inspect.iscoroutinefunction(item.obj):
        return False
    if config.getini("filterwarnings") or config.getoption("pythonwarnings", None):
        return False
    if any(mark.name not in _PLAIN_MARKS for mark in item.iter_markers()):
        return False
    for hook in ("runtest_setup", "runtest_call", "runtest_protocol", "pyfunc_call"):
        for implementation in getattr(config.hook, f"pytest_{hook}").get_hookimpls():
            if project_path(implementation.function.__code__.co_filename):
                return False
    for name, definitions in item._fixtureinfo.name2fixturedefs.items():
        fixture = definitions[-1]
        is_parameter = fixture.func.__name__ == "get_direct_param_fixture_func"
        is_a_plugins = not fixture.baseid and not project_path(fixture.func.__code__.co_filename)
        if not is_parameter and (name in item._fixtureinfo.argnames or not is_a_plugins):
            return False
    return set(item._fixtureinfo.argnames) == set(_parameters(item))


def _parameters(item: Any) -> dict[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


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
