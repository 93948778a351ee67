"""Which tests a candidate must pass, and what is known of it once it has passed them."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.code.syntax import last_name
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.related import tests_in
from reflexion_engine.judge.marked import against_marks
from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.deadline import run_in_time
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Failure, RunReport, TestResult

_MOST_TARGETS = 30
_MOST_PASSING = 150
_PASSING_SECONDS = 1.5
_LEAST_CPU_SECONDS = 0.2
_SLOWDOWN = 5
"""A candidate that takes this many times as long as the old code counts as hanging."""
_MOST_RELATED_FILES = 10
_RELATED_SECONDS = 3.0
_CHECK = re.compile("assert|raises")
_FLAG = re.compile(r"""(\w+)["']?\]?\s*[=:]\s*(?:True|False)\b""")
_LOOP = ast.For | ast.While | ast.comprehension


@dataclass(frozen=True)
class Finding:
    """A candidate with which the targets pass and no related test breaks."""

    candidate: Candidate
    patch: Patch
    unfixed: tuple[str, ...] = ()
    """Tests that failed along with the targets, and still do."""
    examples_broken: tuple[str, ...] = ()
    """The examples in docstrings that do not hold with it."""


class TestPlan:
    __test__ = False

    def __init__(
        self, environment: Environment, evidence: Evidence, time_is_up: Callable[[], bool]
    ) -> None:
        self._time_is_up = time_is_up
        self._environment = environment
        self._project = environment.project
        self.evidence = evidence
        self.targets = evidence.target_ids[:_MOST_TARGETS]
        companions = (result.node_id for result in evidence.companions)
        also = dict.fromkeys(
            [*evidence.target_ids[_MOST_TARGETS:], *evidence.siblings, *companions]
        )
        self.also_failing = tuple(also)[:_MOST_TARGETS]
        self.passing = [r for r in evidence.baseline.values() if r.outcome == "passed"]
        self.fails_to_collect = any(target.uncollected for target in evidence.targets)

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

    def still_failing_there(self, finding: Finding) -> list[str]:
        """The tests that still fail although they run the edit, and no function that could hold
        a second fault, which is one that the targets do not run."""
        edited = self._lines_of(finding.patch)
        own = self._functions_run(self.evidence.targets)
        results = filter(None, map(self.evidence.baseline.get, finding.unfixed))
        return [
            result.node_id
            for result in results
            if result.node_id in self.evidence.siblings
            or (_ran(result, edited) and self._functions_run([result]) <= own)
        ]

    def rests_on_one_check(self, finding: Finding) -> bool:
        """Whether a single test runs the edit, and that test asserts just once."""
        target, *further = self.evidence.targets
        edited, left_out = self._lines_of(finding.patch), {target.node_id, *finding.unfixed}
        others = (r for test, r in self.evidence.baseline.items() if test not in left_out)
        if further or any(_ran(result, edited) for result in others):
            return False
        frames = target.failure.frames if target.failure else ()
        places = [(frame.path, frame.line) for frame in frames if frame.in_project]
        places += [(target.place.path, target.place.line)] if target.place else []
        functions = {
            function.node
            for path, line in places
            if is_read_only(self._project, path)
            and (function := self._project.function_at(path, line))
        }
        nodes = [node for function in functions for node in ast.walk(function)]
        checks = [n for n in nodes if isinstance(n, ast.Assert) or _CHECK.match(last_name(n))]
        return len(checks) <= 1 and not any(isinstance(node, _LOOP) for node in nodes)

    def unread_flags(self) -> list[str]:
        """The names that the targets set to True or False, and that no code which they run reads.
        A constructor only stores them."""
        project, in_tests, in_source = self._project, "", ""
        for target in self.evidence.targets:
            for path, lines in target.lines.items():
                for line in sorted(lines):
                    text = "".join(project.lines(path)[line - 1 : line])
                    function = project.function_at(path, line)
                    if is_read_only(project, path):
                        in_tests += text
                    elif function and function.node.name != "__init__":
                        in_source += text
        return [flag for flag in _FLAG.findall(in_tests) if flag not in in_source]

    @property
    def has_further_checks(self) -> bool:
        """Whether `rules_out` needs the sandbox."""
        return bool(self._environment.marks) or self._has_untraced_tests

    def rules_out(self, patch: Patch) -> bool:
        """Whether it gives a result that the user has marked as wrong, or breaks a test of the
        related files that no trace had shown to be near. It is then neither fix nor rival."""
        if against_marks(self._environment, self.evidence, patch):
            return True
        if not self._has_untraced_tests:
            return False
        failed = self._run_related_files(patch).failed
        return any(self._related_unpatched.passed(result.node_id) for result in failed)

    @cached_property
    def _has_untraced_tests(self) -> bool:
        written = tests_in(self._project, self.evidence.related[:_MOST_RELATED_FILES])
        traced = {function_of(test) for test, r in self.evidence.baseline.items() if r.lines}
        return not self.fails_to_collect and not traced.issuperset(written)

    @cached_property
    def _related_unpatched(self) -> RunReport:
        return self._run_related_files(Patch())

    def _run_related_files(self, patch: Patch) -> RunReport:
        files = self.evidence.related[:_MOST_RELATED_FILES]
        request = replace(
            self.evidence.target_request(),
            tests=files,
            first=files,
            budget_seconds=_RELATED_SECONDS,
        )
        return run_in_time(self._environment, request, patch, self._time_is_up)

    def _functions_run(self, results: Iterable[TestResult]) -> set[tuple[str, int]]:
        return {
            (path, function.start)
            for result in results
            for path, lines in result.lines.items()
            if not is_read_only(self._project, path)
            for line in lines
            if (function := self._project.function_at(path, line))
        }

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
        self, candidate: Candidate, patch: Patch, patience: float = 1.0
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
        report = run_in_time(self._environment, request, patch, self._time_is_up)
        failed = {result.node_id: result.failure for result in report.failed}
        for test in self.targets:
            if test in failed or not (self.fails_to_collect or report.passed(test)):
                return failed.get(test)
        if report.ending in ("aborted", "usage_error") and not failed:
            return None
        if not failed.keys().isdisjoint(passing):
            return None
        return Finding(candidate, patch, tuple(failed))


def _ran(result: TestResult, spans: Iterable[tuple[str, range | None]]) -> bool:
    return any(
        (ran := result.lines.get(path)) and (span is None or not ran.isdisjoint(span))
        for path, span in spans
    )
