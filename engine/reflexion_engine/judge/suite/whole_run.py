"""The user's whole run of the suite on the new code, and what runs beside it on the other cores.

Selection only orders. Batches can reject a change early, and the old side runs only what the
verdict needs, but nothing short of the whole run can verify.
"""

import math
import os
import time
from dataclasses import replace

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.ranking import Ranking
from reflexion_engine.judge.suite.batches import Batches
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.confirming import (
    Confirmation,
    Extent,
    joined,
    with_what_must_run,
)
from reflexion_engine.judge.suite.old_run import OldRun
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.time_limits import (
    GLANCE_SECONDS,
    INQUIRY_SECONDS,
    LONG_SUITE_SECONDS,
    POLL_SECONDS,
)
from reflexion_engine.workspace.aside import Aside
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_test_file
from reflexion_engine.workspace.suite import Baselines, as_user
from reflexion_sandbox.report import Progress, RunReport

_MOST_BATCHES_AT_ONCE = 4


class WholeRun:
    """Runs the suite on both sides of anybody's change."""

    def __init__(
        self, runs: Runs, patch: Patch, ranking: Ranking, old: OldRun, old_tests: Environment | None
    ) -> None:
        """`old_tests` is the new code under the old tests, if a later check will run them."""
        self._runs, self._patch, self._old, self._old_tests = runs, patch, old, old_tests
        self._environment = environment = runs.environment
        self._takes_turns = environment.sandbox.reaches_services
        """Two runs at once could meet in a service."""
        self._known_seconds = ranking.record.suite_seconds
        self._allowed_seconds = min(environment.settings.suite_seconds, runs.seconds_left())
        self._seconds_for_batches = 2 * min(LONG_SUITE_SECONDS, environment.settings.suite_seconds)
        self._projected_seconds = math.inf
        self._workers: list[Aside[None]] = []
        self._began = time.monotonic()
        self._is_beside = False
        self.batches = Batches(patch, ranking)
        self.report = RunReport("stopped")
        """Of the whole run alone, as far as it got."""

    @property
    def suite_seconds(self) -> float | None:
        """What the suite takes, if this run has shown it."""
        if self.report.ending == "finished":
            return self.report.seconds
        is_long = self.report.seconds > LONG_SUITE_SECONDS
        return min(self._projected_seconds, 100 * self.report.seconds) if is_long else None

    def compare(self, evidence: Evidence) -> BothSides:
        runs, patch, request = self._runs, self._patch, as_user(self._environment)
        try:
            if self._takes_turns and (self._known_seconds or math.inf) >= LONG_SUITE_SECONDS:
                self.batches.work(runs, self._began + self._seconds_for_batches)
            if not self.batches.regression:
                self._run_the_suite()
            while self.report.ending == "stopped" and self._is_batching and self._wants_batches:
                time.sleep(POLL_SECONDS)
            self._end_batches()
            if self.report.ending == "stopped" and (early := self.batches.regression):
                early.runs = runs
                return early
            after = with_what_must_run(runs, evidence, patch, request, self.report)
            if after.ending == "stopped":
                # Out of the user's order, a failure proves nothing that a batch has not said.
                early_results = self.batches.results.items()
                passed = {test: r for test, r in early_results if r.outcome == "passed"}
                after = joined(after, replace(self.batches.report, results=passed))
            elif not self._takes_turns:
                self._start_beside()
            before = self._old.to_judge(patch, after)
        finally:
            self._end_batches()
            self._old.end()
        return BothSides(
            runs, patch, Confirmation.of(runs, patch, Extent.WHOLE, request, (before, after))
        )

    def _run_the_suite(self) -> None:
        new = self._environment.holding(self._patch.files()).project
        python = (change.path for change in self._patch.changes if change.path.endswith(".py"))
        cover = tuple(path for path in python if not is_test_file(new, path))
        request = replace(as_user(self._environment), cover=cover)
        self._began = time.monotonic()
        if not (self._takes_turns or self._is_long):
            self._start_beside()
        self.report = self._runs.run(request, self._patch, is_patient=True, is_enough=self._steer)

    def _steer(self, progress: Progress) -> bool:
        """Gives the other cores their work as the run goes on. True ends the run."""
        if progress.collected and progress.results:
            self._projected_seconds = (
                self._elapsed * len(progress.collected) / len(progress.results)
            )
        if self.batches.regression or self._takes_turns:
            return bool(self.batches.regression) or self._cannot_end
        if self._is_long:
            self.batches.hear(progress.results)
        if self._is_long and self._wants_batches:
            self._start_batches()
            return False
        self._end_batches()
        if self._cannot_end:
            return True
        self._start_beside()
        return False

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def _is_long(self) -> bool:
        known = self._known_seconds
        if known is not None and self._elapsed < known + GLANCE_SECONDS:
            return known >= LONG_SUITE_SECONDS
        return self._elapsed > GLANCE_SECONDS and self._projected_seconds >= LONG_SUITE_SECONDS

    @property
    def _cannot_end(self) -> bool:
        """Whether it is sure not to end within the user's limits. The record may be of another
        branch or a busier day, so it counts only once this run has been slow too."""
        allowed = self._allowed_seconds
        is_known = min(self._known_seconds or 0.0, self._projected_seconds) > 1.1 * allowed
        return (is_known and self._elapsed > INQUIRY_SECONDS) or self._elapsed > 2 * allowed

    @property
    def _wants_batches(self) -> bool:
        batches = self.batches
        is_early = self._elapsed < self._seconds_for_batches and (
            self._is_batching or not batches.is_done
        )
        has_time = (
            self._runs.seconds_left() > GLANCE_SECONDS and not self._environment.cancel.is_set()
        )
        return (is_early or batches.has_suspects) and has_time and not batches.regression

    @property
    def _is_batching(self) -> bool:
        return not all(worker.is_over for worker in self._workers)

    def _start_batches(self) -> None:
        if self._is_batching:
            return
        if not self._workers and self._is_beside:
            self._old.end()
            Baselines.of(self._environment.sandbox).stop()
            self._is_beside = False
        count = min(max(_cores() - 1, 1), _MOST_BATCHES_AT_ONCE)
        self._workers = [
            Aside(self._environment, lambda twin: self.batches.work(self._runs.on(twin)))
            for _ in range(count)
        ]

    def _end_batches(self) -> None:
        for worker in self._workers:
            worker.end()

    def _start_beside(self) -> None:
        """The old tests on the new code, and the old side."""
        if not self._is_beside:
            self._is_beside = True
            if self._old_tests:
                Baselines.of(self._environment.sandbox).start(self._old_tests, {})
            self._old.has_a_core = _cores() > (2 if self._old_tests else 1)
            self._old.start()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
