"""Makes the task's tests fail in the sandbox, with no patch."""

import difflib
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.obstacles import needs, with_obstacles
from reflexion_engine.diagnose.oracle import mark_oracle
from reflexion_engine.diagnose.set_up import set_up_fault
from reflexion_engine.errors import CannotRun, GaveUp
from reflexion_engine.findings import CheckSetting, Finding, InTerminal, RaiseLimit
from reflexion_engine.settings import Settings
from reflexion_engine.time_limits import (
    GLANCE_SECONDS,
    HANG_CPU_SECONDS,
    HANG_WALL_SECONDS,
    INQUIRY_SECONDS,
)
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import covers, file_of, function_of, narrowed, results_for
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest

_REPEAT_HANG_SECONDS = 0.3
_FLAKY_RUNS = 12
# unittest runs a class's tests by name, so a later one in the file may come first.
_SORTED_BY_NAME = re.compile(r"class \w+\(.*TestCase\)")
_CHANCE = re.compile(
    r"\b(random|secrets|threading)\.|\b(u?random|rand(int|range)|choice|shuffle|uuid[14]|getpid)\("
    r"|\b(time|time_ns|perf_counter|monotonic|now)(_ns)?\(\)|\b(SystemRandom|Random|Thread)\("
)


@dataclass(frozen=True)
class Reproduction:
    failures: tuple[TestResult, ...]
    results: Mapping[str, TestResult]
    prelude: tuple[str, ...] = ()
    """Tests that must run first for the failures to show."""
    asked: tuple[str, ...] = ()
    """The tests, files and folders that the user named."""
    fixed: tuple[str, ...] = ()
    """Tests that failed at first, and pass with the fixes so far."""

    def after(self, failures: Sequence[TestResult], now: Sequence[TestResult]) -> "Reproduction":
        """A copy with the results `now` in place of these failures.

        A test that passes now counts as having passed, so a later patch that breaks it regresses.
        """
        replaced = {failure.node_id for failure in failures}
        others = (result for result in self.failures if result.node_id not in replaced)
        uncollected = {failure.node_id for failure in failures if failure.uncollected}
        known = {test: r for test, r in self.results.items() if test not in uncollected}
        return replace(
            self,
            failures=(*(result for result in now if result.outcome == "failed"), *others),
            # Order matters to `find_prelude`.
            results=known | {result.node_id: result for result in now},
            fixed=(*self.fixed, *(r.node_id for r in now if r.outcome == "passed")),
        )


def baseline_request(settings: Settings, tests: Sequence[str]) -> RunRequest:
    """The request for tests whose duration is not yet known."""
    return RunRequest(
        tuple(tests),
        test_seconds=settings.test_timeout or HANG_WALL_SECONDS,
        test_cpu_seconds=settings.test_timeout or HANG_CPU_SECONDS,
        repeat_timeout_seconds=_REPEAT_HANG_SECONDS,
    )


def reproduce(environment: Environment, tests: Sequence[str]) -> Reproduction:
    request = baseline_request(environment.settings, tests)
    report = _without_strays(checked_run(environment, replace(request, observe=True)), tests)
    if report.failed:
        failures = mark_oracle(environment.project, report)
        failures = with_obstacles(environment, report, failures, request)
        results = {**report.results, **{failure.node_id: failure for failure in failures}}
        return _in_usual_order(environment, Reproduction(failures, results, asked=tuple(tests)))
    skipped = [result for result in report.results.values() if result.outcome == "skipped"]
    for result in with_obstacles(environment, report, skipped, request):
        if met := result.obstacles:
            # It may well be the test that fails for the user.
            raise CannotRun(
                needs(environment, met).within(f"{result.node_id} is skipped: it needs")
            )
    passing = [node_id for node_id in report.results if report.passed(node_id)]
    if tests and passing:
        traced = environment.run(replace(request, trace=True, budget_seconds=GLANCE_SECONDS))
        code = executed_code(environment.project, traced.results.values())
        require_steady(environment, report.results, passing, code)
        if late := _after_earlier_tests(environment, passing):
            return late
    return Reproduction((), report.results)


def _without_strays(report: RunReport, tests: Sequence[str]) -> RunReport:
    """The report without files that were collected only because the project's options name them."""
    asked = {
        name: result
        for name, result in report.results.items()
        if not result.uncollected or any(covers(t, name) or covers(name, t) for t in tests)
    }
    return replace(report, results=asked) if tests and asked else report


def rerun(environment: Environment, earlier: Reproduction) -> Reproduction:
    """Which of the earlier failures the fixes so far have left."""
    if not earlier.failures:
        return earlier
    tests = (*earlier.prelude, *narrowed((r.node_id for r in earlier.failures), earlier.asked))
    request = baseline_request(environment.settings, tests)
    report = environment.run(replace(request, observe=True))
    failures = with_obstacles(
        environment, report, mark_oracle(environment.project, report), request
    )
    report = replace(report, results={**report.results, **{r.node_id: r for r in failures}})
    now: dict[str, TestResult] = {}
    for old in earlier.failures:
        own = results_for(old.node_id, earlier.asked, report)
        ran = [result for result in own if result.outcome in ("passed", "failed")]
        # A test that no longer runs has not passed, but a file that collects may hold no tests.
        now |= {result.node_id: result for result in (ran if ran or old.uncollected else [old])}
    return earlier.after(earlier.failures, list(now.values()))


def hang_warning(settings: Settings, failures: Sequence[TestResult]) -> list[str]:
    hung = [r.node_id for r in failures if r.timed_out]
    if not hung or settings.test_timeout:
        return []
    cause = f"{hung[0]} ran out of time, and counts as hanging. It may only be slow."
    return [Finding.of(cause, RaiseLimit("test_timeout"))]


def checked_run(environment: Environment, request: RunRequest) -> RunReport:
    """A run that did what was asked, or else an error that says why not."""
    report = environment.run(request)
    is_started = report.ending not in ("usage_error", "aborted")
    if is_started and report.unmatched and not (report.results and "::" not in report.unmatched[0]):
        raise CannotRun(_no_such_test(environment, report.unmatched[0]))
    if fault := set_up_fault(environment, report):
        raise CannotRun(fault)
    if report.bypassed:
        raise CannotRun(
            f"The tests import another copy of {report.bypassed[0]}, which no patch would reach. "
            "Install the project in editable mode.",
            InTerminal("`pip install -e .` does that."),
            CheckSetting("python"),
        )
    return report


def require_steady(
    environment: Environment,
    seen: Mapping[str, TestResult],
    tests: Sequence[str],
    code: str,
    prelude: tuple[str, ...] = (),
) -> None:
    """Repeat tests whose code depends on chance or the clock, and give up on one that wavers."""
    if not _CHANCE.search(code):
        return
    order = (*prelude, *tests)
    request = replace(baseline_request(environment.settings, order), first=order if prelude else ())
    deadline = time.monotonic() + GLANCE_SECONDS
    for _ in range(_FLAKY_RUNS):
        report = environment.run(request)
        for test in tests:
            if test in report.results and report.passed(test) != (seen[test].outcome == "passed"):
                raise flaky(test)
        if time.monotonic() > deadline:
            break


def executed_code(project: Project, results: Iterable[TestResult]) -> str:
    places = {(path, n) for result in results for path, ns in result.lines.items() for n in ns}
    return "".join(text for path, n in places for text in project.lines(path)[n - 1 : n])


def flaky(test: str) -> GaveUp:
    return GaveUp(
        f"{test} is flaky: with no patch it passes on some runs and fails on others, so no patch "
        "could be credited. Make it fail every time, for example by fixing its seed or clock."
    )


def find_prelude(
    environment: Environment, test: str, earlier: Sequence[str], like: TestResult | None = None
) -> tuple[str, ...]:
    """The earlier tests after which `test` fails, narrowed down as far as time allows.

    If `like` is given, it must fail in that way. Empty if it does not even after all of them.
    """

    def fails_after(prelude: Sequence[str]) -> bool:
        result = run_in_order(environment, (*prelude, test)).results.get(test)
        is_alike = like is None or symptom(result) == symptom(like)
        return result is not None and result.outcome == "failed" and is_alike

    # Twice, so that a flaky test is seldom taken for an order-dependent one.
    if not earlier or not (fails_after(earlier) and fails_after(earlier)):
        return ()
    deadline = time.monotonic() + INQUIRY_SECONDS
    while len(earlier) > 1 and time.monotonic() < deadline:
        halves = (earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2])
        if not (enough := next(filter(fails_after, halves), None)):
            break
        earlier = enough
    return tuple(earlier)


def _in_usual_order(environment: Environment, found: Reproduction) -> Reproduction:
    """The failure as it is after the earlier tests of its file, if it builds on them."""
    alone = found.failures[0]
    test, file = alone.node_id, file_of(alone.node_id)
    is_named = any("::" in selector and covers(selector, test) for selector in found.asked)
    if alone.timed_out or alone.obstacles or not is_named:
        return found
    # What an earlier test leaves undone mostly shows as an error, and looking costs a run.
    is_assertion = alone.failure and alone.failure.exception == "AssertionError"
    if is_assertion and environment.sandbox.slow_setup_seconds > GLANCE_SECONDS:
        return found
    if not _may_build_on_others(environment.project, alone):
        return found
    request = replace(baseline_request(environment.settings, (file,)), observe=True, last=test)
    report = environment.run(replace(request, budget_seconds=GLANCE_SECONDS))
    usual = report.results.get(test, alone)
    if usual.outcome != "failed" or symptom(usual) == symptom(alone):
        return found
    prelude = find_prelude(environment, test, list(takewhile(test.__ne__, report.results)), usual)
    return replace(found.after([alone], [usual]), prelude=prelude) if prelude else found


def _may_build_on_others(project: Project, result: TestResult) -> bool:
    place = result.place
    if not place:
        return False
    lines = project.lines(place.path)
    has_test_above = re.search(r"(?m)^\s*(async )?def test", "".join(lines[: place.line - 1]))
    return bool(has_test_above) or any(map(_SORTED_BY_NAME.match, lines))


def symptom(result: TestResult | None) -> tuple[object, ...]:
    """A key that is equal for two runs that fail in the same way."""
    failure = result and result.failure
    if not failure:
        return ()
    places = [(frame.path, frame.line) for frame in failure.frames if frame.in_project]
    return failure.exception, failure.message.partition("\n")[0], places


def _after_earlier_tests(environment: Environment, passing: Sequence[str]) -> Reproduction | None:
    """The failure of a test that passes alone, looked for in the order of the whole suite."""
    order = environment.run(RunRequest(collect_only=True)).collected
    wanted = set(passing)
    last = max((index for index, test in enumerate(order) if test in wanted), default=0)
    if wanted.issuperset(order[: last + 1]):
        return None
    own_files = {file_of(test) for test in passing}
    suite = order[: last + 1]
    neighbours = tuple(test for test in suite if file_of(test) in own_files)
    for tests in dict.fromkeys((neighbours, suite)):
        report = run_in_order(environment, tests, INQUIRY_SECONDS)
        if failure := next((result for result in report.failed if result.node_id in wanted), None):
            test = failure.node_id
            if not (prelude := find_prelude(environment, test, tests[: tests.index(test)])):
                raise flaky(test)
            return Reproduction((failure,), {test: failure}, prelude)
    return None


def run_in_order(
    environment: Environment, tests: tuple[str, ...], budget: float | None = None
) -> RunReport:
    request = baseline_request(environment.settings, tests)
    return environment.run(replace(request, first=tests, budget_seconds=budget))


def _no_such_test(environment: Environment, test: str) -> str:
    file, command = file_of(test), environment.sandbox.runner.command
    if "::" not in test:
        return f"{command} finds no tests in {test}. Name a test file, or none for all that fail."
    if file not in environment.project.files:
        return f"There is no file {file} in the copy. Check the path, and the `exclude` setting."
    known = environment.run(RunRequest((file,), collect_only=True)).collected
    names = [*dict.fromkeys(map(function_of, known)), *known]
    if nearest := difflib.get_close_matches(test, names, n=1, cutoff=0.3):
        return f"There is no test {test}. Did you mean {nearest[0]}?"
    return f"There is no test {test}. Check the name, and that {command} is the right `runner`."
