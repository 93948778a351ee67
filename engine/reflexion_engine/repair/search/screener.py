"""Runs candidates on one screen: first the targets, then everything else for those that pass."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.swaps import SwapBuilder
from reflexion_engine.patch import Patch
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.examples import examples_near
from reflexion_engine.repair.search.agenda import Entry
from reflexion_engine.repair.support import Checks, condition_in, nodes_around
from reflexion_sandbox.screening import Screen, Swap, Trial, TrialResult, Unavailable

_LEAST_CPU_SECONDS = 0.003
_HANG_CPU_SECONDS = 0.025
_QUICK_TEST_SECONDS = 0.05
_ROOMY_CPU_SECONDS = 0.1
_SLOWDOWN = 3
"""A candidate that takes this many times as long as the old code counts as hanging."""
_LEAST_TOLERANCE = 2
_MOST_FAILED_CHECKS = 50
_ALL_CHECKS = 1000
_MOST_IN_EXPERIMENT = 20


@dataclass(frozen=True)
class Baseline:
    """How the unpatched code does on the screen."""

    result: TrialResult
    strict: bool
    reloaded: frozenset[str]

    def mended_by(self, finding: Finding, plan: TestPlan) -> int:
        """How many checks the candidate fixes: those that failed, or that a hang cut off."""
        gained = sum(finding.checks.get(t, 0) for t in plan.targets) - self.result.passed_checks
        in_targets = min(gained, self.result.failed_checks or gained)
        return max(in_targets, len(plan.targets)) + len(finding.checks.keys() & plan.also_failing)


def measure(screen: Screen, plan: TestPlan) -> Baseline:
    """Measures the unpatched code on the screen.

    Raises Unavailable unless the targets fail on the screen as they did in a real run, and in that
    process alone.
    """
    if not screen.collected().issuperset(plan.targets):
        raise Unavailable
    seconds = plan.seconds_of(plan.targets)
    cpu = _HANG_CPU_SECONDS + _SLOWDOWN * seconds
    trial = Trial((), plan.targets, cpu, _wall_seconds(cpu), tolerance=_MOST_FAILED_CHECKS)
    strict, quick = screen.run([replace(trial, strict=True), trial])
    if strict.passed.intersection(plan.targets) or strict.started_process:
        raise Unavailable
    needs_pytest = bool(quick.passed)
    return Baseline(strict if needs_pytest else quick, needs_pytest, strict.imported)


class Screener:
    def __init__(
        self, screen: Screen, modules: Modules, plan: TestPlan, baseline: Baseline
    ) -> None:
        self.screen = screen
        self._modules = modules
        self._plan = plan
        self._baseline = baseline

    def try_targets(self, batch: Sequence[tuple[Entry, tuple[Swap, ...]]]) -> list[TrialResult]:
        known = self._baseline.result
        # Going on after a failed check shows partial progress, which is worth little time.
        is_quick = known.cpu_seconds < _QUICK_TEST_SECONDS or known.problem == "timeout"
        tolerance = max(known.failed_checks - 1, _LEAST_TOLERANCE) if is_quick else 0
        trials = []
        for entry, swaps in batch:
            cpu = self._cpu_seconds(entry)
            wall = _wall_seconds(cpu) + _SLOWDOWN * self._plan.seconds_of(self._plan.targets)
            trials.append(
                Trial(swaps, self._plan.targets, cpu, wall, tolerance, self._baseline.strict)
            )
        return self.screen.run(trials)

    def confirm(
        self, entry: Entry, patch: Patch, swaps: tuple[Swap, ...], first: TrialResult
    ) -> Finding | None:
        """Runs the related tests on a candidate that passed the targets. None if it breaks one."""
        collected = self.screen.collected()
        passing = [test for test in self._plan.passing_near(patch) if test in collected]
        others = [test for test in self._plan.also_failing if test in collected]
        checks = dict(first.checks)
        while passing:
            [result] = self.screen.run([self.trial(swaps, passing, entry.patience)])
            checks |= {test: result.checks[test] for test in result.passed}
            broken = next((test for test in passing if test not in result.passed), None)
            if broken is None:
                break
            # Some tests pass only in their own company, so blame needs a second look.
            [unpatched] = self.screen.run([self.trial((), passing[: passing.index(broken) + 1])])
            if broken in unpatched.passed:
                return None
            passing = passing[passing.index(broken) + 1 :]
        if others:
            checks |= self.passing_among(swaps, others)
        unfixed = tuple(test for test in others if test not in checks)
        return self._with_examples(Finding(entry.candidate, patch, checks, unfixed), swaps)

    def count_checks(self, finding: Finding, builder: SwapBuilder) -> Checks:
        """Finds out by experiment which checks bear on the edit."""
        plan, candidate = self._plan, finding.candidate
        module = self._modules[candidate.edits[0].path]
        failed = [test for test in (*plan.targets, *plan.also_failing) if test in finding.checks]
        near = [test for test in finding.checks if test not in failed]
        near = [test for test in near if plan.reaches(test, finding.patch)]
        tests = [*failed, *near[:_MOST_IN_EXPERIMENT]]

        def run_with(node: ast.expr, text: str, tolerance: int) -> TrialResult | None:
            built = builder.build(Candidate((module.rewrite(node, text),), (), 0.0))
            if not built:
                return None
            [result] = self.screen.run(
                [replace(self.trial(built.swaps, tests), tolerance=tolerance)]
            )
            return None if result.problem else result

        total = sum(finding.checks[test] for test in tests)
        mended = self._baseline.mended_by(finding, plan)
        # A check that still holds when the edited expression raises does not run it.
        around = nodes_around(self._modules, candidate)
        for node in around[1:2]:
            if isinstance(node, ast.expr) and (result := run_with(node, "(1 / 0)", _ALL_CHECKS)):
                total -= result.passed_checks

        def passes_with(node: ast.expr, constant: bool) -> bool:
            result = (
                run_with(node, f"({constant})", 0) if len(near) <= _MOST_IN_EXPERIMENT else None
            )
            return result is not None and result.passed.issuperset(tests)

        condition = condition_in(self._modules, candidate)
        is_one_sided = is_bypassable = False
        if condition and not isinstance(module.parents[condition], ast.While):
            is_one_sided = passes_with(condition, True) or passes_with(condition, False)
        elif around and isinstance(branch := module.parents[around[0]], ast.If):
            is_bypassable = passes_with(branch.test, around[0] not in branch.body)
        kept = max(total - mended, 0)
        return Checks(mended, kept, finding.examples_held, is_one_sided, is_bypassable)

    def passing_among(self, swaps: tuple[Swap, ...], tests: Sequence[str]) -> dict[str, int]:
        """The tests that pass with the swaps, each with its number of checks."""
        [result] = self.screen.run([replace(self.trial(swaps, tests), tolerance=_ALL_CHECKS)])
        return {test: result.checks[test] for test in result.passed}

    def trial(self, swaps: tuple[Swap, ...], tests: Sequence[str], patience: float = 1) -> Trial:
        """A trial with generous limits, for the few candidates that pass the targets."""
        cpu = patience * (_ROOMY_CPU_SECONDS + _SLOWDOWN * self._plan.seconds_of(tests))
        return Trial(swaps, tuple(tests), cpu, _wall_seconds(cpu), strict=self._baseline.strict)

    def _with_examples(self, finding: Finding, swaps: tuple[Swap, ...]) -> Finding:
        examples = examples_near(self._modules.project, finding.patch, self._plan.evidence.suspects)
        if not examples:
            return finding
        verdicts = self.screen.try_examples(self.trial(swaps, ()), examples)
        broken = tuple(
            f"{example.source} == {example.expected}"
            for example, verdict in zip(examples, verdicts, strict=True)
            if verdict is False
        )
        return replace(finding, examples_held=verdicts.count(True), examples_broken=broken)

    def _cpu_seconds(self, entry: Entry) -> float:
        usual = _LEAST_CPU_SECONDS + _SLOWDOWN * self._baseline.result.slowest_check
        return min(
            usual * entry.patience,
            self._plan.evidence.test_cpu_seconds or self._plan.evidence.test_seconds,
        )


def _wall_seconds(cpu_seconds: float) -> float:
    """A wall-clock limit. It only stops code that sleeps, so it allows for a busy machine."""
    return 2.0 + 10 * cpu_seconds
