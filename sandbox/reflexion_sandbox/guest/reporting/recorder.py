"""Tells the host what a test runner does, one record at a time, and keeps the run's limits."""

from __future__ import annotations

import inspect
import os
import sys
from collections import defaultdict
from contextlib import contextmanager
from time import process_time
from types import FrameType
from typing import Any, Callable, Iterator, Sequence

from ..clock import now
from ..loading import modules
from ..places import project_path
from ..serving.limits import Alarm
from ..watching.asks import Asks, failed_connections
from ..watching.opened import take_opened_files
from ..watching.subprocesses import GAVE_UP, LINES_VARIABLE, note_lines, take_lines
from ..watching.tracing import CallLog, make_tracer
from ..wire import Link, Message
from . import failures

_CALLS_OF_A_NAMED_TEST = 1000
_MOST_SUBTESTS = 2000


class Test:
    """The test, or the file being collected, that is under way."""

    def __init__(self, identifier: str, is_file: bool = False) -> None:
        self.identifier = identifier
        self.is_file = is_file
        self.phase = "collect" if is_file else "setup"
        self.started = now()
        self.outcome: str | None = None
        self.reason = ""
        self.is_red = False
        """It turns the run red without having failed, as a strict xfail that passes does."""
        self.failure: Message | None = None
        self.subtests: dict[str, str] = {}
        self.output = ""
        self.place: Message | None = None
        self.fixtures: list[Message] = []

    def fail(self, failure: Message) -> None:
        self.outcome = "failed"
        self.failure = self.failure or failure

    def add_subtest(self, name: str, outcome: str) -> None:
        if len(self.subtests) < _MOST_SUBTESTS:
            number = f" #{len(self.subtests)}" if name in self.subtests else ""
            self.subtests[name + number] = outcome


class Recorder:
    def __init__(self, link: Link, job: Message, alarm: Alarm, asks: Asks) -> None:
        self.job = job
        self.done = set(job["done"])
        """Tests and files that must not run, mostly because an earlier process has run them."""
        self.current: Test | None = None
        self.stopped = False
        self.has_failed_file = False
        self.status_without_failures: int | None = None
        """What the exit status would be had no test failed, if it would be another."""
        self.gave_up = 0
        self.unread_output: Callable[[], str] = str
        self._link = link
        self._alarm = alarm
        self._asks = asks
        self._tracer = make_tracer(job["watch"]) if job["trace"] or job["watch"] else None
        if self._tracer and job["trace"]:
            os.environ[LINES_VARIABLE] = self._tracer.subprocess_log
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=note_lines)
        self._cover_log = f"{modules.LOADED_LOG}-covered"
        self._is_covering: Callable[[], bool] = bool
        if job["cover"] and not self._tracer:
            os.environ[LINES_VARIABLE] = "\n".join([self._cover_log, *job["cover"]])
            self._is_covering = note_lines()
        self._failures = 0
        self._is_past_last = False
        self._started_cpu = process_time()
        self._tests_started: float | None = None
        self._failed_connections = failed_connections() if job["observe"] else 0
        alarm.report = self._report_timeout

    @classmethod
    def unheard(cls, tests: Sequence[str]) -> Recorder:
        """For a runner that needs one although its tests are only being held."""
        job: Message = defaultdict(lambda: None, tests=tests, first=tests, done=())
        return cls(Link(os.open(os.devnull, os.O_WRONLY), lambda: None), job, Alarm(), Asks(""))

    def begin_collection(self) -> None:
        if self._tracer:
            self._tracer.start(CallLog(None, 0))

    @contextmanager
    def collecting(self, identifier: str) -> Iterator[Test]:
        """Files may nest, as a conftest.py does in the file that needs it."""
        outer = self.current
        try:
            yield self._begin(Test(identifier, is_file=True))
        finally:
            self._alarm.clear()
            self.current = outer
            self._link.send({"kind": "begin", "id": outer and outer.identifier, "collecting": True})

    def collected(self, ids: list[str], unmatched: list[str]) -> None:
        if self._tracer:
            self._tracer.pause()
        self._link.send(
            {
                "kind": "collected",
                "ids": ids,
                "unmatched": unmatched,
                "cpu_seconds": process_time() - self._started_cpu,
                "import_path": [str(entry) for entry in sys.path],
                **self._observed(),
                **modules.reached(self.job["root_order"]),
            }
        )

    def found(self, ids: list[str]) -> None:
        """Name tests that were collected, whether or not they were then deselected."""
        self._link.send({"kind": "found", "ids": ids})

    def should_stop(self) -> bool:
        """Ask between tests. The first always runs."""
        budget, most = self.job["budget_seconds"], self.job["max_failures"]
        started = self._tests_started
        is_spent = budget is not None and started is not None and now() - started >= budget
        self.stopped = (
            self._is_past_last or is_spent or (most is not None and self._failures >= most)
        )
        return self.stopped

    def begin(self, test: Test, own_file: str | None = None, is_named: bool = False) -> Test:
        """Calls of functions in `own_file` are not recorded."""
        self._tests_started = self._tests_started or now()
        if self._tracer:
            self._tracer.start(CallLog(own_file, _CALLS_OF_A_NAMED_TEST if is_named else 0))
            self._tracer.pause()
        return self._begin(test)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """The project's own code runs inside."""
        if self.current:
            self.current.phase = name
        if self._tracer:
            self._tracer.resume()
        try:
            yield
        finally:
            if self._tracer:
                self._tracer.pause()

    @contextmanager
    def untraced(self) -> Iterator[None]:
        """For describing a failure in the middle of a phase."""
        if self._tracer:
            self._tracer.pause()
        try:
            yield
        finally:
            if self._tracer:
                self._tracer.resume()

    @contextmanager
    def shared_setup(self) -> Iterator[None]:
        """Set-up for many tests, such as a database's, is not the first one's own time."""
        test, started = self.current, now()
        self._alarm.clear()
        self._link.send({"kind": "setup"})
        try:
            yield
        finally:
            seconds = now() - started
            self._link.send({"kind": "setup_done", "seconds": seconds})
            if test:
                test.started += seconds
                self._set_alarm(test)
            if self._tests_started:
                self._tests_started += seconds

    def finish(self, test: Test) -> None:
        failed = test.outcome == "failed"
        self._failures += failed and not test.is_file
        self.has_failed_file |= failed and test.is_file
        self._is_past_last |= test.identifier == self.job["last"]
        is_plain = not failed and set(test.subtests.values()) <= {"passed"}
        self._link.send(
            {
                "kind": "result",
                "id": test.identifier,
                "outcome": test.outcome or "passed",
                "seconds": now() - test.started,
                "failure": test.failure if failed else None,
                "reason": test.reason,
                "is_red": test.is_red,
                "subtests": {} if is_plain else test.subtests,
                "output": test.output,
                "place": test.place,
                "fixtures": test.fixtures if failed else [],
                "calls": self._tracer.calls.last() if self._tracer and failed else [],
                **self._observed(),
            }
        )
        if self.current is test and not test.is_file:
            self.current = None
            self._alarm.clear()

    def covered(self) -> dict[str, list[int]] | None:
        noted = take_lines(self._cover_log)
        if not self._is_covering() or GAVE_UP in noted:
            return None
        return {path: sorted(lines) for path, lines in noted.items()}

    def _begin(self, test: Test) -> Test:
        self.current = test
        self._link.send({"kind": "begin", "id": test.identifier, "collecting": test.is_file})
        self._set_alarm(test)
        return test

    def _set_alarm(self, test: Test) -> None:
        seconds = self.job["collect_cpu_seconds" if test.is_file else "test_cpu_seconds"]
        shorter = self.job["repeat_timeout_seconds"]
        if seconds and shorter and test.identifier.partition("[")[0] in self.job["hung"]:
            seconds = min(seconds, shorter)
        self._alarm.set(seconds)

    def _report_timeout(self, frame: FrameType | None, message: str) -> None:
        """The last thing that this process does."""
        test = self.current
        if test is not None:
            if self._tracer:
                self._tracer.pause()
            test.failure = None
            test.fail(failures.from_stack(frame, "Timeout", message, test.phase))
            test.output = test.output or self.unread_output()
            self.finish(test)
        self._link.send({"kind": "imports", **modules.reached(self.job["root_order"])})

    def _observed(self) -> Message:
        tracer, earlier = self._tracer, self._failed_connections
        self._failed_connections = failed_connections() if self.job["observe"] else 0
        return {
            "lines": tracer.lines() if tracer and self.job["trace"] else {},
            "watched": tracer.watcher.take() if tracer and tracer.watcher else [],
            "opened": take_opened_files(),
            "asks": self._asks.take(),
            "failed_to_connect": self._failed_connections > earlier,
        }


def place_of(function: Any) -> Message | None:
    try:
        code = inspect.unwrap(function).__code__
    except (AttributeError, ValueError):
        return None
    path = project_path(code.co_filename)
    return {"path": path, "line": code.co_firstlineno} if path else None
