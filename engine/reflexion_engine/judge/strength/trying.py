"""Tries mutants on tests: many by swapping code in memory, and a few in runs of their own.

A test has noticed a mutant only if it passes without it. Only a run can show that none does.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Literal

from reflexion_engine.judge.strength.mutants import Mutant
from reflexion_engine.judge.strength.reach import Reach
from reflexion_engine.mutation.swaps import SwapBuilder
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.screening import Screen, ScreenSetup, Swap, Trial, Unavailable

Result = Literal["noticed", "passed", "unknown"]
_FIRST_ROUND_SECONDS = 0.15
_LARGEST_BATCH, _BATCH_SECONDS = 16, 1.0
_SLOWDOWN = 5
"""A mutant that takes this many times as long as the real code, and then some, hangs."""
_SWAPPED_CPU_SECONDS, _RUN_CPU_SECONDS, _WALL_SECONDS = 0.05, 0.5, 2.0


class Screening:
    """Surveys the likeliest tests, and tries the mutants on those that reach them. Each round
    takes twice as many tests as the last, for the mutants that are left."""

    def __init__(self, environment: Environment, reach: Reach, swaps: SwapBuilder) -> None:
        self._environment, self._reach, self._swaps = environment, reach, swaps
        self.noticed: set[Mutant] = set()
        self.passed: dict[Mutant, set[str]] = {}
        """The tests that each mutant has passed."""
        self.unsurveyed: list[str] = []
        """The tests that failed in their survey, or started a process."""
        self._kills: Counter[tuple[object, str]] = Counter()
        self._passes_alone: dict[str, bool] = {}
        self._screen: Screen

    def run(self, mutants: Sequence[Mutant], seconds: float) -> None:
        """`seconds` is the whole budget, past which no test is of use. Raises Cancelled."""
        environment, reach = self._environment, self._reach
        tests = reach.within(reach.candidates(mutants), seconds)
        paths = tuple(dict.fromkeys(mutant.path for mutant in mutants))
        setup = ScreenSetup(environment.files(), tuple(tests), paths, is_traced=True)
        self._screen = Screen(environment.sandbox, setup, environment.cancel, lambda: False)
        with closing(self._screen), suppress(Unavailable):
            waiting, share = set(tests) & self._screen.collected(), _FIRST_ROUND_SECONDS
            reach.note_import(self._screen.import_lines)
            left = list(mutants)
            while tests := [test for test in reach.candidates(left) if test in waiting]:
                tests = reach.within(tests, share)
                waiting.difference_update(tests)
                self._survey(tests, mutants)
                # What a batch has shown is lost if time runs out, so slow tests get small ones.
                size = min(_LARGEST_BATCH, math.ceil(_BATCH_SECONDS / (reach.seconds(tests) or 1)))
                for start in range(0, len(left), size):
                    if environment.cancel.is_set():
                        raise Cancelled
                    self._try(left[start : start + size])
                left = [mutant for mutant in left if self._gains_from_more(mutant, seconds)]
                share *= 2

    def _gains_from_more(self, mutant: Mutant, seconds: float) -> bool:
        """False once it is noticed, or if too many tests have to run with it anyway."""
        reach = self._reach
        if mutant in self.noticed or (reach.seen_tests(mutant) and not reach.is_direct(mutant)):
            return False
        return reach.seconds(reach.tests(mutant)) < seconds

    def _survey(self, tests: Sequence[str], mutants: Sequence[Mutant]) -> None:
        lines = {line for mutant in mutants for line in mutant.lines}
        by_path = {path: frozenset(n for p, n in lines if p == path) for path, _ in lines}
        # Tracing is slow, and some tests run three times.
        seconds = 3 * (_WALL_SECONDS + _SLOWDOWN * self._reach.seconds(tests))
        trial = Trial((), self._reach.in_order(tests), seconds, seconds, surveyed=by_path)
        [result] = self._screen.run([trial])
        self._reach.note_survey(result)
        self.unsurveyed += (test for test in tests if test not in result.reach)

    def _try(self, mutants: Sequence[Mutant]) -> None:
        """Tries each on the surveyed tests that reach it, until one has noticed it."""
        while trials := {m: trial for m in mutants if (trial := self._next_trial(m))}:
            failed: dict[Mutant, str] = {}
            results = self._screen.run(list(trials.values()))
            for (mutant, trial), result in zip(trials.items(), results, strict=True):
                if result.problem not in ("invalid", "unswappable"):
                    self.passed.setdefault(mutant, set()).update(result.passed)
                    if left := [test for test in trial.tests if test not in result.passed]:
                        failed[mutant] = left[0]
            new = list(set(failed.values()) - self._passes_alone.keys())
            controls = self._screen.run([self._trial((), [test]) for test in new])
            self._passes_alone |= {t: t in r.passed for t, r in zip(new, controls, strict=True)}
            for mutant, test in failed.items():
                if self._passes_alone[test]:
                    self._kills[mutant.function, test] += 1
                    self.noticed.add(mutant)
            mutants = [mutant for mutant in failed if mutant not in self.noticed]

    def _next_trial(self, mutant: Mutant) -> Trial | None:
        done, seen = self.passed.get(mutant, ()), self._reach.seen_tests(mutant)
        tests = [test for test in seen if test not in done and self._passes_alone.get(test, True)]
        tests.sort(key=lambda test: -self._kills[mutant.function, test])
        swaps = self._swaps.build(mutant.candidate) if tests else None
        return self._trial(swaps.swaps, tests) if swaps else None

    def _trial(self, swaps: tuple[Swap, ...], tests: Sequence[str]) -> Trial:
        slowest = max(self._reach.seconds([test]) for test in tests)
        wall = _WALL_SECONDS + _SLOWDOWN * self._reach.seconds(tests)
        return Trial(swaps, tuple(tests), _SWAPPED_CPU_SECONDS + _SLOWDOWN * slowest, wall)


def run_with(environment: Environment, reach: Reach, mutant: Mutant) -> Result:
    """Runs every test that could notice the mutant, with its text in the file. Raises Cancelled."""
    tests = reach.must_pass(mutant)
    slowest = _SLOWDOWN * max(reach.seconds([test]) for test in tests)

    def run(only: Sequence[str], patch: Patch) -> RunReport:
        request = RunRequest(
            only=tuple(only),
            max_failures=1,
            test_seconds=_WALL_SECONDS + slowest,
            test_cpu_seconds=_RUN_CPU_SECONDS + slowest,
            blind=True,
        )
        return environment.run(request, patch)

    report = run(tests, mutant.patch)
    if all(map(report.passed, tests)):
        return "passed" if mutant.path in report.loaded else "unknown"
    failed = next(iter(report.failed), None)
    if failed is None and report.ending == "finished":
        return "unknown"  # A test was skipped, or has another name now.
    control = run([failed.node_id if failed else tests[0]], NO_PATCH)
    passes_without_it = any(map(control.passed, control.results)) and not control.failed
    return "noticed" if passes_without_it else "unknown"
