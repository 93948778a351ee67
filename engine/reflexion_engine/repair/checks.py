"""Which tests a candidate must pass, and what it is known for once it has passed them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.related import tests_in
from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.deadline import run_in_time
from reflexion_engine.patch import Patch
from reflexion_engine.repair.support import Checks
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import function_of
from reflexion_sandbox.report import Failure, TestResult

_MOST_TARGETS = 30
_MOST_PASSING = 150
_PASSING_SECONDS = 1.5
_LEAST_CPU_SECONDS = 0.2
_SLOWDOWN = 5
"""A candidate that takes this many times as long as the old code counts as hanging."""
_WELL_TESTED, _FILES_THAT_COUNT = 30, 3


@dataclass(frozen=True)
class Finding:
    """A candidate with which the targets pass and no related test breaks."""

    candidate: Candidate
    patch: Patch
    checks: Mapping[str, int]
    """For each test that passed with it, the number of assertions that held."""
    unfixed: tuple[str, ...] = ()
    """Tests that failed along with the targets, and still do."""
    examples_held: int = 0
    examples_broken: tuple[str, ...] = ()
    mended: int = 0
    """The number of checks that it mends, if a screen has counted those that fail."""
    measured: Checks | None = None
    """Set for the best few that were screened."""


class TestPlan:
    __test__ = False

    def __init__(
        self, project: Project, evidence: Evidence, time_is_up: Callable[[], bool]
    ) -> None:
        self._time_is_up = time_is_up
        self._project = project
        self.evidence = evidence
        self.targets = evidence.target_ids[:_MOST_TARGETS]
        companions = (result.node_id for result in evidence.companions)
        also = dict.fromkeys(
            [*evidence.target_ids[_MOST_TARGETS:], *evidence.siblings, *companions]
        )
        self.also_failing = tuple(also)[:_MOST_TARGETS]
        self.passing = [r for r in evidence.baseline.values() if r.outcome == "passed"]
        self.fails_to_collect = any(target.uncollected for target in evidence.targets)

    @cached_property
    def is_well_tested(self) -> bool:
        """Whether many tests cover the code. What such code lacks is seldom a slip."""
        written = tests_in(self._project, self.evidence.related[:_FILES_THAT_COUNT])
        return len({*written, *(function_of(r.node_id) for r in self.passing)}) > _WELL_TESTED

    def seconds_of(self, tests: Iterable[str]) -> float:
        """How long the tests took with no patch, leaving out any that hung."""
        results = (self.evidence.baseline.get(test) for test in tests)
        return sum(r.seconds for r in results if r and not r.timed_out)

    def passing_near(self, patch: Patch) -> tuple[str, ...]:
        """Passing tests that run a changed function, the closest first, within a time budget."""
        loose, exact = self._lines_of(patch, loosely=True), self._lines_of(patch)
        near = [result for result in self.passing if _ran(result, loose)]
        near.sort(key=lambda result: (not _ran(result, exact), result.seconds))
        chosen, seconds = [], 0.0
        for result in near[:_MOST_PASSING]:
            if (seconds := seconds + result.seconds) < _PASSING_SECONDS:
                chosen.append(result.node_id)
        return tuple(chosen)

    def reaches(self, test: str, patch: Patch) -> bool:
        result = self.evidence.baseline.get(test)
        return result is not None and _ran(result, self._lines_of(patch))

    def _lines_of(self, patch: Patch, loosely: bool = False) -> list[tuple[str, range | None]]:
        """The changed lines, or `loosely` those of the changed functions. Outside functions,
        None stands for any line of the file."""
        spans: list[tuple[str, range | None]] = []
        for change in patch.changes:
            for hunk in change.hunks:
                start, stop = hunk.touched_lines[0], hunk.touched_lines[-1]
                function = self._project.function_at(change.path, start)
                if function and (loosely or start < function.node.body[0].lineno):
                    start, stop = function.start, function.end
                spans.append((change.path, range(start, stop + 1) if function else None))
        return spans

    def run_afresh(
        self, environment: Environment, candidate: Candidate, patch: Patch, patience: float = 1.0
    ) -> Finding | Failure | None:
        """Try a candidate by importing it. Gives a target's failure if there still is one."""
        passing = self.passing_near(patch)
        request = self.evidence.target_request()
        limit = patience * (
            _LEAST_CPU_SECONDS + _SLOWDOWN * self.seconds_of([*self.targets, *passing])
        )
        first = (*self.evidence.prelude, *self.targets)
        request = replace(
            request,
            tests=(*first, *passing, *self.also_failing),
            first=(*first, *passing),
            max_failures=None if self.fails_to_collect or self.evidence.prelude else 1,
            test_cpu_seconds=request.test_cpu_seconds if self.fails_to_collect else limit,
            budget_seconds=_PASSING_SECONDS if self.fails_to_collect else None,
        )
        report = run_in_time(environment, request, patch, self._time_is_up)
        failed = {result.node_id: result.failure for result in report.failed}
        for test in self.targets:
            if test in failed or not (self.fails_to_collect or report.passed(test)):
                return failed.get(test)
        if report.ending in ("aborted", "usage_error") and not failed:
            return None
        if not failed.keys().isdisjoint(passing):
            return None
        checks = {
            test: self._assertions(r) for test, r in report.results.items() if report.passed(test)
        }
        return Finding(candidate, patch, checks, tuple(failed))

    def _assertions(self, result: TestResult) -> int:
        place = result.place
        symbol = self._project.function_at(place.path, place.line) if place else None
        lines = self._project.lines(symbol.path)[symbol.start : symbol.end] if symbol else []
        return max(sum(line.lstrip().startswith(("assert", "self.assert")) for line in lines), 1)


def _ran(result: TestResult, spans: Iterable[tuple[str, range | None]]) -> bool:
    return any(
        (ran := result.lines.get(path)) and (span is None or not ran.isdisjoint(span))
        for path, span in spans
    )
