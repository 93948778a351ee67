"""Runs the tests that a change is likeliest to break, in growing batches, to reject it early."""

import math
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from threading import Lock

from reflexion_engine.diagnose.ranking import Ranking
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.confirming import Confirmation, Extent
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.time_limits import GLANCE_SECONDS, INQUIRY_SECONDS
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport, TestResult

_MOST_FILES_A_BATCH = 16
_MOST_EXAMINED_AT_ONCE = 5


class Batches:
    """Several threads may `work` at once, each in a copy of its own."""

    def __init__(self, patch: Patch, ranking: Ranking) -> None:
        self.results: dict[str, TestResult] = {}
        self.regression: BothSides | None = None
        """A batch in which a test fails that passes on the old side."""
        self._patch, self._ranking = patch, ranking
        self._lock = Lock()
        self._read: set[str] = set()
        self._waiting: deque[tuple[str, ...]] | None = None
        self._suspects: list[str] = []
        self._examined: set[str] = set()
        self._examining: set[str] = set()
        self._unfinished: list[tuple[str, ...]] = []
        """The batches that are running, or that broke off."""
        self._in_order: Mapping[str, TestResult] = {}

    def hear(self, results: Mapping[str, TestResult]) -> None:
        """Takes the user's whole run so far. Its failures go first, and its passes stand."""
        self._in_order = results
        self._suspect(result for result in results.values() if result.outcome == "failed")

    def _suspect(self, failures: Iterable[TestResult]) -> None:
        with self._lock:
            functions = dict.fromkeys(function_of(result.node_id) for result in failures)
            self._suspects += [test for test in functions if test not in self._examined]
            self._examined.update(functions)

    @property
    def is_complete(self) -> bool:
        """Whether every test that reaches the change has run."""
        with self._lock:
            return self._waiting is not None and not (self._waiting or self._unfinished)

    @property
    def is_done(self) -> bool:
        """Whether no batch is left to begin."""
        return self._waiting is not None and not self._waiting

    @property
    def has_suspects(self) -> bool:
        """Whether a failure waits to be examined, or is being examined."""
        return bool(self._suspects or self._examining)

    @property
    def report(self) -> RunReport:
        return RunReport(
            "stopped",
            self.results,
            tuple(test for test in self.results if "::" in test),
            outside_files=frozenset(self._read),
        )

    def work(self, runs: Runs, deadline: float = math.inf) -> None:
        """Until a regression is found, nothing is left, or the clock passes the deadline."""
        while not self.regression:
            with self._lock:
                suspects = tuple(self._suspects[:_MOST_EXAMINED_AT_ONCE])
                self._examining.update(suspects)
                del self._suspects[: len(suspects)]
                batch = () if suspects or time.monotonic() > deadline else self._next()
                self._unfinished += [batch] if batch else []
            if suspects:
                try:
                    self._examine(runs, suspects)
                finally:
                    self._examining.difference_update(suspects)
            elif batch:
                self._run(runs, batch)
            else:
                return

    def _next(self) -> tuple[str, ...]:
        if self._waiting is None:
            files, size = self._ranking.files, 1
            self._waiting = deque(filter(None, [self._ranking.tests]))
            while files:
                self._waiting.append(files[:size])
                files, size = files[size:], min(2 * size, _MOST_FILES_A_BATCH)
        return self._waiting.popleft() if self._waiting else ()

    def _run(self, runs: Runs, batch: tuple[str, ...]) -> None:
        """A batch that takes long gives way to the others, and goes on later."""
        files = set(map(file_of, batch))
        done = tuple(test for test in list(self.results) if file_of(test) in files)
        request = replace(as_user(runs.environment), only=batch, skip=done, max_failures=1)
        report = runs.run(
            replace(request, budget_seconds=INQUIRY_SECONDS), self._patch, is_patient=True
        )
        self._suspect(report.failed)
        with self._lock:
            self.results.update(report.results)
            self._read |= report.outside_files or set()
            has_progressed = not report.results.keys().isdisjoint(report.collected)
            if report.ending == "stopped" and has_progressed and self._waiting is not None:
                self._give_back(self._waiting, batch, report)
            elif report.ending != "finished":
                return
            self._unfinished.remove(batch)

    def _give_back(
        self, waiting: deque[tuple[str, ...]], batch: tuple[str, ...], report: RunReport
    ) -> None:
        slow = file_of(list(report.results)[-1])
        left = {file_of(test) for test in report.collected if test not in self.results}
        rest = tuple(entry for entry in batch if file_of(entry) in left)
        if report.failed:
            waiting.extendleft(filter(None, [rest]))
        else:
            waiting.extendleft(filter(None, [tuple(e for e in rest if file_of(e) != slow)]))
            waiting.extend(filter(None, [tuple(e for e in rest if file_of(e) == slow)]))

    def _examine(self, runs: Runs, tests: tuple[str, ...]) -> None:
        request = replace(as_user(runs.environment), only=tests)
        before = runs.run(request)
        if not any(map(before.passed, before.results)):
            return
        cleared = self._cleared(runs, tests)
        after = runs.run(replace(request, skip=cleared), self._patch, is_patient=True)
        reports = before, replace(after, ending="stopped")
        run = Confirmation.of(runs, self._patch, Extent.WHOLE, request, reports)
        # A new test, or one that fails either way, may need tests of other files before it.
        for test in run.changes.new_failures:
            if test not in self._in_order:
                run.changes.broken.pop(test, None)
        both = BothSides(runs, self._patch, run)
        in_order = RunReport("stopped", self._in_order)
        if any(before.passed(test) and not in_order.passed(test) for test in both.regressions):
            self.regression = both

    def _cleared(self, runs: Runs, tests: tuple[str, ...]) -> tuple[str, ...]:
        """The cases that may have failed only for want of the earlier tests of their files.

        A test in an edited file may have come to need them, so it must be seen to fail there."""
        seen = set(map(function_of, list(self._in_order)))
        if not (unseen := [test for test in tests if test not in seen and "::" in test]):
            return ()
        files = tuple(dict.fromkeys(map(file_of, unseen)))
        edited = set(filter(self._patch.get, files))
        seconds = INQUIRY_SECONDS if edited else GLANCE_SECONDS
        request = replace(as_user(runs.environment), only=files, budget_seconds=seconds)
        report = runs.run(request, self._patch, until=unseen, is_patient=True)
        cases = [test for test in report.collected if function_of(test) in unseen]
        passed = {test: report.results[test] for test in cases if report.passed(test)}
        with self._lock:
            self.results.update(passed)
        return (*passed, *(t for t in cases if t not in report.results and file_of(t) in edited))
