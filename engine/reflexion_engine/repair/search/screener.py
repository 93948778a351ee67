"""Runs candidates on a screen: first the targets, then the nearby tests for those that pass."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.swaps import SwapBuilder
from reflexion_engine.patch import Patch
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.examples import examples_near
from reflexion_engine.repair.notes import Tally
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.screening import Interrupted, Screen, ScreenSetup, Swap, Trial, Unavailable

# Limits on a test's CPU time, in seconds. Each grows with what the test is known to take.
_HASTY = 0.004
_FAIR = 0.025
_ROOMY = 0.2
_SLOWDOWN = 4
"""A candidate that takes this many times as long as is known to suffice counts as hanging."""
_BATCH_SECONDS = 0.05
_MOST_IN_BATCH = 50
_MOST_COLLECTED = 400


@dataclass
class Sifted:
    """What has become of the candidates so far."""

    findings: list[Finding] = field(default_factory=list)
    to_import: list[Candidate] = field(default_factory=list)
    """Those on which a swap cannot decide."""


def open_screen(environment: Environment, plan: TestPlan, must_stop: Callable[[], bool]) -> Screen:
    evidence = plan.evidence
    paths = {path for path, _ in evidence.line_scores}
    near = [r.node_id for r in plan.passing if not paths.isdisjoint(r.lines)]
    setup = ScreenSetup(
        environment.files(),
        (*plan.targets, *plan.also_failing, *near[:_MOST_COLLECTED]),
        tuple(sorted({path for t in evidence.targets for path in t.lines} & paths)),
    )
    return Screen(environment.sandbox, setup, environment.cancel, must_stop)


class Screener:
    def __init__(
        self,
        screen: Screen,
        modules: Modules,
        plan: TestPlan,
        tally: Tally,
        must_stop: Callable[[], bool],
    ) -> None:
        """Raises Unavailable unless the targets fail on the screen as they did in a real run, and
        in that process alone."""
        self._screen = screen
        self._modules = modules
        self._plan = plan
        self._tally = tally
        self._must_stop = must_stop
        if not screen.collected().issuperset(plan.targets):
            raise Unavailable
        self._needs_runner = False
        trial = replace(self._trial((), plan.targets, _FAIR), tolerance=len(plan.targets))
        by_runner, called = screen.run([replace(trial, strict=True), trial])
        if by_runner.passed or by_runner.started_process:
            raise Unavailable
        self._needs_runner = bool(called.passed)
        baseline = by_runner if self._needs_runner else called
        self._failing_seconds = 0.0 if baseline.problem else baseline.cpu_seconds
        self._passing_seconds: float | None = None
        self._swaps = SwapBuilder(modules, plan.evidence)
        self._swaps.reloaded = by_runner.imported

    def sift(self, candidates: Iterator[Candidate], sifted: Sifted) -> None:
        """Tries each candidate in haste, and again with more time if it ran out.

        A failing test stops early, so only a candidate that passes shows how long it needs.
        """
        limit = _HASTY + _SLOWDOWN * (self._passing_seconds or self._failing_seconds)
        most = _ROOMY + 10 * limit
        slow = self._try(candidates, limit, sifted)
        while slow:
            if self._passing_seconds is None:
                needed = min(10 * limit, most)
            else:
                needed = _FAIR + _SLOWDOWN * self._passing_seconds
            if needed <= limit:
                break
            limit, slow = needed, self._try(iter(slow), needed, sifted)
        for _ in slow:
            self._tally.count(False)

    def _try(self, waiting: Iterator[Candidate], limit: float, sifted: Sifted) -> list[Candidate]:
        """Returns the candidates that ran out of time."""
        slow, targets = [], self._plan.targets
        unpatched = replace(self._trial((), targets, limit), cpu_seconds=limit)
        size = _BATCH_SECONDS / (self._failing_seconds + _BATCH_SECONDS / _MOST_IN_BATCH)
        while batch := list(islice(waiting, math.ceil(size))):
            if self._must_stop():
                raise Interrupted
            built = {candidate: self._swaps.build(candidate) for candidate in batch}
            sifted.to_import += [candidate for candidate in batch if not built[candidate]]
            swappable = [(candidate, swaps) for candidate, swaps in built.items() if swaps]
            trials = [replace(unpatched, swaps=swaps.swaps) for _, swaps in swappable]
            for (candidate, swaps), result in zip(swappable, self._screen.run(trials), strict=True):
                if result.passed.issuperset(targets):
                    self._tally.count(True)
                    self._passing_seconds = max(self._passing_seconds or 0.0, result.cpu_seconds)
                    if finding := self._confirm(candidate, swaps.swaps):
                        sifted.findings.append(finding)
                elif result.problem == "timeout":
                    slow.append(candidate)
                elif result.problem == "unswappable" or not (result.problem or swaps.is_complete):
                    sifted.to_import.append(candidate)
                else:
                    self._tally.count(False)
        return slow

    def _confirm(self, candidate: Candidate, swaps: tuple[Swap, ...]) -> Finding | None:
        """Runs the nearby tests on a candidate that passed the targets. None if it breaks one."""
        patch, collected = candidate.patch(self._modules.project), self._screen.collected()
        passing = [test for test in self._plan.passing_near(patch) if test in collected]
        while passing:
            passed = self._passed(swaps, passing)
            broken = next((n for n, test in enumerate(passing) if test not in passed), None)
            if broken is None:
                break
            # Some tests pass only in their own company, so blame needs a second look.
            if passing[broken] in self._passed((), passing[: broken + 1]):
                return None
            passing = passing[broken + 1 :]
        others = [test for test in self._plan.also_failing if test in collected]
        mended = self._passed(swaps, others, tolerance=len(others)) if others else ()
        unfixed = tuple(test for test in others if test not in mended)
        return Finding(candidate, patch, unfixed, self._examples_broken(patch, swaps))

    def _passed(
        self, swaps: tuple[Swap, ...], tests: Sequence[str], tolerance: int = 0
    ) -> frozenset[str]:
        [result] = self._screen.run([replace(self._trial(swaps, tests), tolerance=tolerance)])
        return result.passed

    def _examples_broken(self, patch: Patch, swaps: tuple[Swap, ...]) -> tuple[str, ...]:
        examples = examples_near(self._modules.project, patch, self._plan.evidence.suspects)
        verdicts = self._screen.try_examples(self._trial(swaps, ()), examples) if examples else []
        return tuple(
            f"{example.source} == {example.expected}"
            for example, verdict in zip(examples, verdicts, strict=True)
            if verdict is False
        )

    def _trial(self, swaps: tuple[Swap, ...], tests: Sequence[str], least: float = _ROOMY) -> Trial:
        cpu = least + _SLOWDOWN * self._plan.seconds_of(tests)
        # The wall-clock limit only stops code that sleeps, so it allows for a busy machine.
        return Trial(swaps, tuple(tests), cpu, 2.0 + 10 * cpu, strict=self._needs_runner)
