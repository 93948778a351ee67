"""The search itself: screen in order of cost until the best finding has no rivals left to try."""

import heapq
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from threading import Event, Lock, Thread

from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.pointless import adds_pointless_code
from reflexion_engine.mutation.swaps import SwapBuilder, Swaps
from reflexion_engine.patch import Patch
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.notes import Tally
from reflexion_engine.repair.ranking import CLOSE_SECOND, RIVAL_MARGIN, ranked, score
from reflexion_engine.repair.search.agenda import HALF_WAY, Agenda, Entry
from reflexion_engine.repair.search.screener import Baseline, Screener, measure
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.screening import (
    Interrupted,
    Screen,
    ScreenSetup,
    TrialResult,
    Unavailable,
)

_SECOND_CORE_AFTER = 0.35
"""Seconds, on top of the time that the first core took to collect the tests."""
_BATCH_SECONDS = 0.03
_MOST_IN_BATCH = 32
_FIRST_TURN_SECONDS = 1.0
_RIVAL_SECONDS = 3.0
_EXPERIMENT_SECONDS = 0.5
_MOST_FINDINGS = 12
_MOST_COLLECTED = 400
_MOST_PATIENCE = 500
_BLIND_PAIR_COST = 2.0
"""Only edits up to this cost are paired although they gain nothing alone."""
_SLIGHT_GAIN = 0.1
"""The gain of an edit that mends the targets and breaks another test."""
# How much later a candidate is tried, on the scale of `costs`.
_DELAYS = {
    "import": 1.0,  # a fresh import costs as much as dozens of swaps
    "failed as a swap": 1.0,  # only what ran at import could make it pass now
    "slow": 0.7,  # the right code may do more work than the wrong
    "likely hangs": 3.0,  # it ran out of time twice, or just as the old code did
}


class Explorer:
    def __init__(
        self,
        environment: Environment,
        modules: Modules,
        plan: TestPlan,
        agenda: Agenda,
        tally: Tally,
        time_is_up: Callable[[], bool],
    ) -> None:
        self._tally = tally
        self._modules = modules
        self._environment = environment
        self._plan = plan
        self._agenda = agenda
        self._time_is_up = time_is_up
        self._swaps = SwapBuilder(modules, plan.evidence)
        self._can_screen = not plan.fails_to_collect and not plan.evidence.prelude
        self._baseline: Baseline | None = None
        self._to_import: list[tuple[float, int, Entry]] = []
        self._order = count()
        self._lock = Lock()
        self._findings: list[Finding] = []
        self._found_at = self._rival_limit = math.inf

    @property
    def was_cut_short(self) -> bool:
        """Whether time ran out while a rival as likely as the best finding could still turn up."""
        return self._next_cost() < self._close_limit()

    def next_findings(self, known: Sequence[Finding] = ()) -> list[Finding]:
        """The next passing candidates and those `known`, best first. It leaves no process."""
        self._findings = []
        self._found_at = self._rival_limit = math.inf
        for finding in known:
            self._keep(finding)
        turn = _FIRST_TURN_SECONDS
        # Swapping and importing take turns, because the sandbox cannot do both at once.
        while not self._must_stop() and self._next_cost() < self._limit():
            if self._can_screen and self._agenda.frontier < self._limit():
                self._screen(time.monotonic() + turn)
            self._import(time.monotonic() + turn / 2)
            turn *= 2
        return ranked(self._findings, self._plan)

    def _limit(self) -> float:
        """The highest cost at which a candidate could still rival the best one."""
        is_late = time.monotonic() > self._found_at + _RIVAL_SECONDS
        is_plenty = len(self._findings) >= _MOST_FINDINGS
        return self._close_limit() if is_late or is_plenty else self._rival_limit

    def _close_limit(self) -> float:
        costs = (f.candidate.cost for f in self._findings)
        return min(costs, default=0.0) + CLOSE_SECOND

    def _next_cost(self) -> float:
        return min(self._agenda.frontier, self._to_import[0][0] if self._to_import else math.inf)

    def _must_stop(self) -> bool:
        if self._environment.cancel.is_set():
            raise Cancelled
        return self._time_is_up()

    def _screen(self, turn_ends: float) -> None:
        over, grace_ends = Event(), 0.0

        def should_stop() -> bool:
            return self._must_stop() and time.monotonic() > grace_ends

        second_core = Thread(target=self._assist, args=(over,), name="second screen")
        with closing(self._open_screen(should_stop)) as screen:
            try:
                opened = time.monotonic()
                screen.start()
                if first := self._agenda.take(self._limit()):  # Made while tests are collected.
                    self._agenda.retry(first, 0.0, first.patience)
                screener = self._screener(screen)
                started = time.monotonic()
                while not self._must_stop() and self._step(screener):
                    now = time.monotonic()
                    if now > turn_ends and self._importing_is_due():
                        break
                    is_long = now - started > _SECOND_CORE_AFTER + started - opened
                    if (
                        is_long
                        and (os.cpu_count() or 1) > 1
                        and second_core.ident is None
                        and not self._findings
                    ):
                        second_core.start()
                self._dismiss(second_core, over)
                grace_ends = time.monotonic() + _EXPERIMENT_SECONDS
                self._findings = ranked(self._findings, self._plan)
                for index, finding in enumerate(self._findings[:2]):
                    if not finding.measured and self._swaps.build(finding.candidate):
                        checks = screener.count_checks(finding, self._swaps)
                        self._findings[index] = replace(finding, measured=checks)
            except Unavailable:
                self._can_screen = False
            except Interrupted:
                pass
            finally:
                self._dismiss(second_core, over)

    def _assist(self, over: Event) -> None:
        """Screens on a second core. It finishes its batch, which may hold the best candidate."""
        is_ready = False

        def should_stop() -> bool:
            return self._must_stop() or (over.is_set() and not is_ready)

        failures = (Interrupted, Unavailable, Cancelled, SandboxError)
        with suppress(*failures), closing(self._open_screen(should_stop)) as screen:
            is_ready = bool(screen.collected())
            screener = self._screener(screen)
            while not over.is_set() and self._step(screener):
                pass

    @staticmethod
    def _dismiss(second_core: Thread, over: Event) -> None:
        over.set()
        if second_core.ident is not None:
            second_core.join()

    def _open_screen(self, should_stop: Callable[[], bool]) -> Screen:
        environment, plan, evidence = self._environment, self._plan, self._plan.evidence
        paths = {path for path, _ in evidence.line_scores}
        near = [r.node_id for r in plan.passing if not paths.isdisjoint(r.lines)]
        helpers = [target.place.path for target in evidence.targets if target.place]
        for failure in filter(None, (target.failure for target in evidence.targets)):
            helpers += [frame.path for frame in failure.frames if frame.in_project]
        setup = ScreenSetup(
            environment.files(),
            (*plan.targets, *plan.also_failing, *near[:_MOST_COLLECTED]),
            tuple(sorted({path for t in evidence.targets for path in t.lines} & paths)),
            tuple(p for p in sorted(set(helpers)) if is_read_only(environment.project, p)),
        )
        return Screen(environment.sandbox, setup, environment.cancel, should_stop)

    def _screener(self, screen: Screen) -> Screener:
        if self._baseline is None:
            self._baseline = measure(screen, self._plan)
            self._swaps.reloaded = self._baseline.reloaded
        return Screener(screen, self._modules, self._plan, self._baseline)

    def _step(self, screener: Screener) -> bool:
        """Screen one batch. False if there was nothing to screen."""
        assert self._baseline
        size = _BATCH_SECONDS / (
            self._baseline.result.cpu_seconds + _BATCH_SECONDS / _MOST_IN_BATCH
        )
        batch: list[tuple[Entry, Swaps]] = []
        with self._lock:
            for _ in range(math.ceil(size)):
                if (entry := self._agenda.take(self._limit())) is None:
                    break
                if swaps := self._swaps.build(entry.candidate):
                    batch.append((entry, swaps))
                else:
                    self._import_later(entry)
            is_more = self._agenda.frontier < self._limit()
        results = screener.try_targets([(entry, swaps.swaps) for entry, swaps in batch])
        for (entry, swaps), result in zip(batch, results, strict=True):
            passes = result.passed.issuperset(self._plan.targets)
            if passes and entry.candidate.cost >= self._limit():
                with self._lock:  # It is no rival, but may be wanted if the best is rejected.
                    self._agenda.retry(entry, entry.candidate.cost - entry.priority, entry.patience)
                continue
            patch = self._sensible_patch(entry) if passes else None
            finding = screener.confirm(entry, patch, swaps.swaps, result) if patch else None
            if finding and self._spoils_its_seed(screener, finding):
                finding = None
            with self._lock:
                self._count(entry, finding, passes)
                if not passes:
                    self._learn(entry, swaps, result, self._baseline.result)
        return is_more or bool(batch)

    def _sensible_patch(self, entry: Entry) -> Patch | None:
        """The entry's patch, or None if nobody would write it. Such a patch is not even a lead."""
        candidate = entry.candidate
        with self._lock:
            patch = candidate.patch(self._modules.project)
            is_blind = not candidate.is_by_rule and "undo" not in candidate.natures
            return None if is_blind and adds_pointless_code(patch) else patch

    def _spoils_its_seed(self, screener: Screener, finding: Finding) -> bool:
        """Whether a pair's second edit breaks a test that the first had fixed."""
        if not finding.unfixed or (seed := finding.candidate.seed) is None:
            return False
        with self._lock:
            alone = self._swaps.build(seed)
        return bool(alone and screener.passing_among(alone.swaps, finding.unfixed))

    def _count(self, entry: Entry, finding: Finding | None, passes: bool) -> None:
        self._tally.count(passes)
        if finding:
            mended = self._baseline.mended_by(finding, self._plan) if self._baseline else 0
            self._keep(replace(finding, mended=mended))
        if passes and entry.candidate.parts == 1 and (finding is None or finding.unfixed):
            gain = HALF_WAY if finding else _SLIGHT_GAIN
            self._agenda.pair_with(entry.candidate, gain, bool(finding))

    def _keep(self, finding: Finding) -> None:
        self._findings.append(finding)
        self._rival_limit = min(self._rival_limit, score(finding, self._plan) + RIVAL_MARGIN)
        self._found_at = min(self._found_at, time.monotonic())

    def _learn(self, entry: Entry, swaps: Swaps, result: TrialResult, before: TrialResult) -> None:
        gained = result.passed_checks - before.passed_checks
        if result.problem == "invalid":
            return
        if result.problem == "unswappable":
            self._import_later(entry)
        elif not swaps.is_complete:
            self._import_later(entry, _DELAYS["failed as a swap"])
        if (
            result.problem == "timeout"
            and not result.failed_checks
            and entry.patience < _MOST_PATIENCE
        ):
            is_like_before = before.problem == "timeout" and gained <= 0
            delay = _DELAYS["likely hangs" if is_like_before or entry.patience > 1 else "slow"]
            self._agenda.retry(entry, delay, entry.patience * 10)
        if entry.candidate.parts > 1 or entry.patience > 1:
            return
        if gained > 0:
            share = gained / (gained + max(result.failed_checks, 1))
            behaviour = (tuple(result.checks.values()), result.failed_checks)
            self._agenda.pair_with(entry.candidate, share, behaviour)
        elif entry.candidate.cost <= _BLIND_PAIR_COST:
            self._agenda.pair_with(entry.candidate, 0.0)

    def _import_later(self, entry: Entry, delay: float = 0.0) -> None:
        priority = entry.priority + delay + _DELAYS["import"] * self._can_screen
        heapq.heappush(self._to_import, (priority, next(self._order), entry))

    def _importing_is_due(self) -> bool:
        with self._lock:
            cost = self._to_import[0][0] if self._to_import else math.inf
            return cost < min(self._agenda.frontier, self._limit())

    def _import(self, turn_ends: float) -> None:
        while not self._must_stop() and self._next_cost() < self._limit():
            if self._can_screen and self._agenda.frontier < self._limit():
                if time.monotonic() > turn_ends or not self._importing_is_due():
                    return
            elif not self._can_screen and (entry := self._agenda.take(self._limit())):
                self._import_later(entry)
            if self._to_import:
                _, _, entry = heapq.heappop(self._to_import)
                if not (patch := self._sensible_patch(entry)):
                    continue
                result = self._plan.run_afresh(self._environment, entry.candidate, patch)
                finding = result if isinstance(result, Finding) else None
                if finding and finding.unfixed and self._plan.fails_to_collect:
                    finding = None
                self._count(entry, finding, finding is not None)
