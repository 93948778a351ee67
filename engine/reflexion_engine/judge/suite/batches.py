"""Runs the tests that a change is likeliest to break, in growing batches, to reject it early."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from threading import Lock

from reflexion_engine.diagnose.ranking import Ranking
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.confirming import Confirmation, Extent
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.time_limits import INQUIRY_SECONDS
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
        self.is_complete = False
        """Every test that reaches the change has run."""
        self._patch, self._ranking = patch, ranking
        self._lock = Lock()
        self._read: set[str] = set()
        self._waiting: deque[tuple[str, ...]] | None = None
        self._suspects: list[str] = []
        self._examined: set[str] = set()
        self._examining: set[str] = set()
        self._running: list[tuple[str, ...]] = []

    def suspect(self, failures: Iterable[TestResult]) -> None:
        """Tests that failed in another run go before all others."""
        with self._lock:
            functions = dict.fromkeys(function_of(result.node_id) for result in failures)
            self._suspects += [test for test in functions if test not in self._examined]
            self._examined.update(functions)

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
                self._running += [batch] if batch else []
                self.is_complete = not (
                    suspects or self._waiting or self._running or self._waiting is None
                )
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
        self.suspect(report.failed)
        with self._lock:
            self.results.update(report.results)
            self._read |= report.outside_files or set()
            self._running.remove(batch)
            if report.ending == "stopped" and report.results and self._waiting is not None:
                self._give_back(self._waiting, batch, report)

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
        after = replace(runs.run(request, self._patch, is_patient=True), ending="stopped")
        both = BothSides(
            runs,
            self._patch,
            Confirmation.of(runs, self._patch, Extent.WHOLE, request, (before, after)),
        )
        # A new test, or one that fails either way, may need others before it.
        if any(map(before.passed, both.regressions)):
            self.regression = both
