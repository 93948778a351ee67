"""Tells the host what a test runner does, one record at a time, and keeps the run's limits."""

from __future__ import annotations

import inspect
import os
import sys
from contextlib import contextmanager
from time import process_time
from types import FrameType
from typing import Any, Callable, ContextManager, Iterator, Literal, Sequence

from ..clock import now
from ..loading import modules
from ..places import project_path
from ..serving.limits import TIMED_OUT, Alarm
from ..watching.accesses import AccessLog
from ..watching.calls import CallLog
from ..watching.opened import OPENED_LOG, TOO_MANY
from ..wire import Link
from ..wire.results import TIMEOUT, Failure, Phase, Place, TestOutcome, TestResult
from ..wire.tests import (
    Began,
    Collected,
    Ended,
    Exiting,
    Finished,
    Found,
    Opened,
    RootOrder,
    RunTests,
    Selection,
    SetupBegan,
    SetupEnded,
)
from . import failures
from .recording import Recording

_CALLS_OF_A_NAMED_TEST = 1000
_MOST_SUBTESTS = 2000


class Test:
    """The test, or the file being collected, that is under way."""

    def __init__(self, identifier: str, is_file: bool = False) -> None:
        self.identifier = identifier
        self.is_file = is_file
        self.phase: Phase = "collect" if is_file else "setup"
        self.started = now()
        self.outcome: TestOutcome | None = None
        self.reason = ""
        self.is_red = False
        """Whether it turns the run red without failing, as a strict xfail that passes does."""
        self.failure: Failure | None = None
        self.subtests: dict[str, str] = {}
        self.output = ""
        self.place: Place | None = None
        self.fixtures: list[Place] = []

    def fail(self, failure: Failure | None) -> None:
        self.outcome = "failed"
        self.failure = self.failure or failure

    def add_subtest(self, name: str, outcome: str) -> None:
        if len(self.subtests) < _MOST_SUBTESTS:
            number = f" #{len(self.subtests)}" if name in self.subtests else ""
            self.subtests[name + number] = outcome


class Recorder:
    """What a runner reports to, as it collects and runs the tests of `job`."""

    def __init__(
        self, link: Link, job: RunTests, root_order: RootOrder, alarm: Alarm, accesses: AccessLog
    ) -> None:
        self.job = job
        self.selection = job.selection
        self.done = set(job.selection.skip)
        """Tests and files that must not run, mostly because an earlier process has run them."""
        self.recording = Recording(job, accesses)
        self.current: Test | None = None
        self.stopped = False
        self.has_failed_file = False
        self.status_without_failures: int | None = None
        """What the exit status would be had no test failed, if it would be another."""
        self.error: Literal["usage", "internal"] | None = None
        """Why the runner gave up, if it did."""
        self.unread_output: Callable[[], str] = str
        self._link = link
        self._root_order = root_order
        self._alarm = alarm
        self._inherited_modules = set(sys.modules)
        self._failures = 0
        self._is_past_last = False
        self._started_cpu = process_time()
        self._tests_started: float | None = None
        alarm.report = self._report_timeout

    @classmethod
    def unheard(cls, tests: Sequence[str]) -> Recorder:
        """A recorder that sends nothing, for a runner that only collects tests for other code."""
        job = RunTests(Selection(tuple(tests), tuple(tests)))
        return cls(Link(os.open(os.devnull, os.O_WRONLY)), job, "first", Alarm(), AccessLog())

    def begin_collection(self) -> None:
        self.recording.start(CallLog())

    @contextmanager
    def collecting(self, identifier: str) -> Iterator[Test]:
        """The context in which a file is collected. It may nest, as for a conftest.py."""
        outer = self.current
        try:
            yield self._begin(Test(identifier, is_file=True))
        finally:
            self._alarm.clear()
            self.current = outer
            self._link.send(Began(outer.identifier if outer else None, is_file=True))

    def collected(self, ids: Sequence[str], unmatched: Sequence[str]) -> None:
        self.recording.set_tracing(False)
        self._report_files()
        self._report_usage(is_due=True)
        self._link.send(
            Collected(
                tuple(ids),
                tuple(unmatched),
                process_time() - self._started_cpu,
                tuple(map(str, sys.path)),
                self.recording.lines(),
                self.recording.observed(),
            )
        )

    def found(self, ids: Sequence[str]) -> None:
        self._link.send(Found(tuple(ids)))

    def should_stop(self) -> bool:
        """Whether a limit is reached. Ask between tests, so that the first always runs."""
        budget, most = self.job.limits.budget_seconds, self.job.limits.max_failures
        started = self._tests_started
        is_spent = budget is not None and started is not None and now() - started >= budget
        has_failed_enough = most is not None and self._failures >= most
        self.stopped = self._is_past_last or is_spent or has_failed_enough
        return self.stopped

    def begin(self, test: Test, own_file: str | None = None, is_named: bool = False) -> Test:
        """Start a test. Calls of functions in `own_file` are not recorded."""
        self._tests_started = self._tests_started or now()
        self.recording.start(CallLog(own_file, _CALLS_OF_A_NAMED_TEST if is_named else 0))
        self.recording.set_tracing(False)
        return self._begin(test)

    def phase(self, name: Phase) -> ContextManager[None]:
        """The context of a test's set-up, call or teardown, in which its code is traced."""
        if self.current:
            self.current.phase = name
        return self.recording.tracing(True)

    @contextmanager
    def shared_setup(self) -> Iterator[None]:
        """The context of set-up that many tests share.

        Its time does not count for the first test.
        """
        test, started = self.current, now()
        self._alarm.clear()
        self._link.send(SetupBegan())
        try:
            yield
        finally:
            seconds = now() - started
            self._link.send(SetupEnded(seconds))
            if test:
                test.started += seconds
                self._set_alarm(test)
            if self._tests_started:
                self._tests_started += seconds

    def finish(self, test: Test) -> None:
        failed = test.outcome == "failed"
        if failed and test.is_file:
            self.has_failed_file = True
        elif failed:
            self._failures += 1
        self._is_past_last |= test.identifier == self.selection.last
        is_plain = not failed and set(test.subtests.values()) <= {"passed"}
        result = TestResult(
            test.identifier,
            test.outcome or "passed",
            now() - test.started,
            failure=test.failure if failed else None,
            output=test.output,
            place=test.place,
            fixtures=tuple(test.fixtures) if failed else (),
            lines=self.recording.lines(),
            calls=self.recording.calls.last() if failed else (),
            reason=test.reason,
            is_red=test.is_red,
            subtests={} if is_plain else test.subtests,
        )
        self._link.send(Finished(result, self.recording.observed()))
        self._report_opened()
        self._report_usage()
        if self.current is test and not test.is_file:
            self.current = None
            self._alarm.clear()

    def end(self) -> None:
        covered = self.recording.covered()
        self._report_usage(is_due=True)
        self._report_files()
        survey = modules.survey(self._inherited_modules)
        self._link.send(Ended(self.error, self.stopped, covered, survey))

    def exit(self) -> None:
        self._report_opened()
        self._link.send(Exiting(self.status_without_failures))

    def _begin(self, test: Test) -> Test:
        self.current = test
        self._link.send(Began(test.identifier, test.is_file))
        self._set_alarm(test)
        return test

    def _set_alarm(self, test: Test) -> None:
        limits = self.job.limits
        seconds = limits.collection_cpu_seconds if test.is_file else limits.test_cpu_seconds
        shorter = limits.repeat_timeout_seconds
        if seconds and shorter and test.identifier.partition("[")[0] in limits.hung:
            seconds = min(seconds, shorter)
        self._alarm.set(seconds)

    def _report_timeout(self, frame: FrameType | None) -> None:
        """Report the running test as timed out, with its stack. The process ends afterwards."""
        if test := self.current:
            self.recording.set_tracing(False)
            test.failure = None
            test.fail(failures.from_stack(frame, TIMEOUT, TIMED_OUT, test.phase))
            test.output = test.output or self.unread_output()
            self.finish(test)
        self._report_files()

    def _report_files(self) -> None:
        self._link.send(modules.imported(self._root_order))
        self._report_opened()

    def _report_usage(self, is_due: bool = False) -> None:
        if used := self.recording.used(is_due):
            self._link.send(used)

    def _report_opened(self) -> None:
        if self.job.as_user and (paths := set(OPENED_LOG.take())):
            own = (path for path in paths - {TOO_MANY} if not modules.is_standard(path))
            self._link.send(Opened(tuple(own), is_complete=TOO_MANY not in paths))


def place_of(function: Any) -> Place | None:
    try:
        code = inspect.unwrap(function).__code__
    except (AttributeError, ValueError):
        return None
    path = project_path(code.co_filename)
    return Place(path, code.co_firstlineno) if path else None
