"""Runs the likeliest tests beside a long run of the suite, to refuse a patch of ours early."""

import time

from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.judge.suite.batches import Batches
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.time_limits import GLANCE_SECONDS, INQUIRY_SECONDS
from reflexion_engine.workspace.aside import Aside
from reflexion_sandbox.report import Progress


class Lookout:
    def __init__(self, runs: Runs, patch: Patch) -> None:
        self._runs, self._patch = runs, patch
        self._batches: Batches | None = None
        self._worker: Aside[None] | None = None
        self._began = time.monotonic()
        self._first_result_at: float | None = None
        self._deadline = 0.0
        """After it, only failures of the run itself are examined."""

    @property
    def regression(self) -> BothSides | None:
        return self._batches.regression if self._batches else None

    def hear(self, progress: Progress) -> bool:
        """Follows the run of the suite. True means that the rest of it is not needed."""
        if not (self._batches or self._is_worth_it(progress)):
            return False
        batches = self._batches = self._batches or self._ranked_batches()
        batches.hear(progress.results)
        has_work = batches.has_suspects or not (
            batches.is_done or time.monotonic() > self._deadline
        )
        if has_work and (self._worker is None or self._worker.is_over):
            self._worker = Aside(
                self._runs.environment,
                lambda twin: batches.work(self._runs.on(twin), self._deadline),
            )
        return bool(batches.regression)

    def close(self) -> None:
        if self._worker:
            self._worker.end()

    def _is_worth_it(self, progress: Progress) -> bool:
        """Whether much of the run is still to come. Two runs must not meet in a service."""
        sandbox, now = self._runs.environment.sandbox, time.monotonic()
        if sandbox.reaches_services:
            return False
        if not progress.results:
            return now - self._began > INQUIRY_SECONDS + sandbox.slow_setup_seconds
        self._first_result_at = self._first_result_at or now
        elapsed, done = now - self._first_result_at, len(progress.results)
        seconds_left = elapsed * (len(progress.collected) - done) / done
        return elapsed > GLANCE_SECONDS and seconds_left > 2 * INQUIRY_SECONDS

    def _ranked_batches(self) -> Batches:
        old, patch = self._runs.environment, self._patch
        new = old.holding(patch.files())
        self._deadline = time.monotonic() + INQUIRY_SECONDS
        return Batches(patch, Ranking.of(new, Subject.of(patch, old.project, new.project)))
