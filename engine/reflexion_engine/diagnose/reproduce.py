"""Makes the task's tests fail in the sandbox, with no patch."""

import difflib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from reflexion_engine.causes.chance import FLAKY_ADVICE, find_chance, too_flaky
from reflexion_engine.causes.experiments import Experiments, symptom, uses_chance
from reflexion_engine.causes.order import find_order, only_fails_alone, orders_as_run
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.obstacles import needs, with_obstacles
from reflexion_engine.diagnose.oracle import mark_oracle
from reflexion_engine.diagnose.set_up import set_up_fault
from reflexion_engine.diagnose.surroundings import lacks_a_backport
from reflexion_engine.errors import CannotRun, GaveUp
from reflexion_engine.findings import CheckSetting, Finding, InTerminal, RaiseLimit
from reflexion_engine.records import Cause
from reflexion_engine.settings import Settings
from reflexion_engine.time_limits import GLANCE_SECONDS, HANG_CPU_SECONDS, HANG_WALL_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import covers, file_of, function_of, narrowed, results_for
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import Progress, RunReport, TestResult
from reflexion_sandbox.request import RunRequest

_REPEAT_HANG_SECONDS = 0.3
_FLAKY_RUNS = 12
_MOST_OWN_RUNS = 10
_SECONDS_FOR_OWN_RUNS = 4.0
_GREEN_STATUSES = (None, 0, 5)
# unittest runs a class's tests by name, so a later one in the file may come first.
_SORTED_BY_NAME = re.compile(r"class \w+\(.*TestCase\)")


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
    causes: tuple[Cause, ...] = ()
    """What has been proved on the way."""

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
            # Order matters to `order_behind`.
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


def experiments_on(
    environment: Environment, result: TestResult, traces: bool = False
) -> Experiments:
    """With `traces`, the test is first run alone, to see what it executes and asks for."""
    limits = baseline_request(environment.settings, (result.node_id,))
    if traces and not result.timed_out:
        report = environment.run(replace(limits, trace=True, observe=True))
        if traced := report.results.get(result.node_id):
            (traced,) = with_obstacles(environment, report, [traced], limits)
            is_alike = traced.outcome == result.outcome and not traced.timed_out
            result = traced if is_alike else replace(result, lines=traced.lines, place=traced.place)
    return Experiments(environment, result, limits)


def reproduce(environment: Environment, tests: Sequence[str]) -> Reproduction:
    """The tests' failures by themselves, or else in the user's own runs."""
    alone = run_by_themselves(environment, tests)
    if alone.failures:
        return _in_usual_order(environment, alone)
    passing = [test for test, result in alone.results.items() if result.outcome == "passed"]
    if tests and passing:
        request = replace(baseline_request(environment.settings, passing), trace=True)
        traced = environment.run(replace(request, budget_seconds=GLANCE_SECONDS))
        require_steady(environment, alone.results, list(traced.results.values()))
    for report in own_runs(environment, alone, _SECONDS_FOR_OWN_RUNS):
        if (found := failures_in_own_run(environment, report, alone)).failures:
            return found
    return alone


def run_by_themselves(environment: Environment, tests: Sequence[str]) -> Reproduction:
    """One run of the tests, or of the suite, in a steady order and with no others."""
    request = replace(baseline_request(environment.settings, tests), observe=True)
    report = environment.run(request)
    if changing := _with_changing_ids(environment, report, tests):
        environment.sandbox.number_cases(changing)
        tests = [function_of(test) if function_of(test) in changing else test for test in tests]
        report = environment.run(request := replace(request, tests=tuple(tests)))
    report = _without_strays(_checked(environment, report), tests)
    if report.failed:
        failures = mark_oracle(environment.project, report)
        failures = with_obstacles(environment, report, failures, request)
        results = {**report.results, **{failure.node_id: failure for failure in failures}}
        return Reproduction(failures, results, asked=tuple(tests))
    skipped = [result for result in report.results.values() if result.outcome == "skipped"]
    for result in with_obstacles(environment, report, skipped, request):
        if met := result.obstacles:
            # It may well be the test that fails for the user.
            raise CannotRun(
                needs(environment, met).within(f"{result.node_id} is skipped: it needs")
            )
    return Reproduction((), report.results, asked=tuple(tests))


def own_runs(
    environment: Environment, alone: Reproduction | None, seconds: float
) -> Iterator[RunReport]:
    """The user's own run, and more for `seconds`, each with another hash seed and shuffle.

    The sandbox keeps the seed of the run at which the caller stops, and so replays it.
    """
    asked = alone.asked if alone else ()
    wanted = set(alone.results) if alone and asked else set()
    request = replace(as_user(environment), last=min(wanted) if len(wanted) == 1 else None)

    def follow(progress: Progress) -> Literal["stop"] | None:
        waiting = wanted.intersection(progress.collected) - progress.results.keys()
        return "stop" if wanted and progress.collected and not waiting else None

    deadline = None
    for seed in range(_MOST_OWN_RUNS):
        environment.sandbox.keep_seed(seed)
        report = environment.run(replace(request, exact_seed=seed), follow=follow)
        yield report if alone else _checked(environment, report)
        deadline = deadline or time.monotonic() + seconds
        if report.seconds > GLANCE_SECONDS:
            request = replace(request, tests=asked)
        if time.monotonic() > deadline or (report.seconds > seconds and not asked):
            break
    environment.sandbox.keep_seed(None)


def failures_in_own_run(
    environment: Environment, report: RunReport, alone: Reproduction | None
) -> Reproduction:
    """Those of the asked tests. Raises GaveUp if the whole run is red with no failing test."""
    asked = alone.asked if alone else ()
    failures = tuple(
        result
        for result in mark_oracle(environment.project, report)
        if not asked
        or any(covers(it, result.node_id) or covers(result.node_id, it) for it in asked)
    )
    if not (failures or asked) and report.own_status not in _GREEN_STATUSES:
        red = next((test for test, result in report.results.items() if result.is_red), None)
        why = f"{red} passes, but is marked to fail" if red else "a plugin or a hook sets that"
        raise GaveUp(
            f"The test run ends with the status {report.own_status}, because {why}.",
            InTerminal(f"Run `{environment.sandbox.runner.command}` to see it."),
        )
    return Reproduction(failures, report.results, asked=asked)


def _with_changing_ids(
    environment: Environment, report: RunReport, asked: Sequence[str]
) -> tuple[str, ...]:
    """The functions that fail or were not found, and whose cases get new ids at each collection."""

    def is_written_out(test: str) -> bool:
        text = environment.project.source(file_of(test)).text
        return all(
            word in text for word in re.findall(r"\w+", test.removeprefix(function_of(test)))
        )

    failing = (r.node_id for r in report.failed if r.node_id not in asked)
    doubtful = [test for test in (*report.unmatched, *failing) if not is_written_out(test)]
    if not doubtful:
        return ()
    request = RunRequest(tuple(dict.fromkeys(map(function_of, doubtful))), collect_only=True)
    first = environment.run(request) if report.unmatched else report
    fresh = set(environment.run(request).collected) - set(first.collected)
    return tuple(dict.fromkeys(map(function_of, fresh)))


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
    return _checked(environment, environment.run(request))


def _checked(environment: Environment, report: RunReport) -> RunReport:
    is_started = report.ending not in ("usage_error", "aborted")
    if is_started and report.unmatched and not (report.results and "::" not in report.unmatched[0]):
        raise CannotRun(_no_such_test(environment, report.unmatched[0]))
    may_be_ported = report.failed and all(map(lacks_a_backport, report.failed))
    if not may_be_ported and (fault := set_up_fault(environment, report)):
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
    traced: Sequence[TestResult],
    prelude: tuple[str, ...] = (),
) -> None:
    """Repeat tests whose code depends on chance or the clock, and give up on one that wavers."""
    if not uses_chance(environment.project, traced):
        return
    tests = [result.node_id for result in traced if result.node_id in seen]
    order = (*prelude, *tests)
    request = replace(baseline_request(environment.settings, order), first=order if prelude else ())
    deadline = time.monotonic() + GLANCE_SECONDS
    for _ in range(_FLAKY_RUNS):
        report = environment.run(request)
        for test in tests:
            if test in report.results and report.passed(test) != (seen[test].outcome == "passed"):
                lab = experiments_on(environment, seen[test])
                lab.usual = replace(lab.usual, earlier=prelude)
                cause = find_chance(lab)
                raise too_flaky(cause) if cause else flaky(test)
        if time.monotonic() > deadline:
            break


def flaky(test: str) -> GaveUp:
    return GaveUp(f"{test} is flaky: with no patch it passes on some runs only. {FLAKY_ADVICE}")


def order_behind(
    environment: Environment, found: Reproduction, target: TestResult, traced: TestResult | None
) -> Cause | None:
    """The earlier tests that it takes for the target to fail as it did, if it takes any.

    `traced` is its result when it ran first. Raises GaveUp if the failure cannot be had again.
    """
    is_alike = symptom(traced) == symptom(target)
    had_company = len(set(map(file_of, found.results))) > 1
    has_passed = traced is not None and traced.outcome == "passed"
    if (target.timed_out and not has_passed) or (is_alike and not had_company):
        return None
    lab = experiments_on(environment, replace(target, lines=traced.lines if traced else {}))
    alone = lab.result(lab.usual)
    orders = orders_as_run(environment.project, found.results, lab.test)
    if alone is None:
        return None
    if alone.outcome == "failed" and not has_passed:
        is_settled = symptom(alone) == symptom(target)
        return None if is_settled else find_order(lab, orders, like=target)
    if cause := find_order(lab, orders):
        if alone.outcome == "failed":
            raise only_fails_alone(cause)
        return cause
    if cause := find_chance(lab):
        raise too_flaky(cause)
    if alone.outcome == "failed":
        raise flaky(lab.test)
    raise GaveUp(
        f"{lab.test} failed, but does not fail again after the same tests, so no patch could be "
        "credited. It is flaky, or fails only under a plugin such as xdist."
    )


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
    if usual.outcome not in ("passed", "failed") or symptom(usual) == symptom(alone):
        return found
    orders = islice(orders_as_run(environment.project, report.results, test), 1)
    lab = experiments_on(environment, alone, traces=True)
    if (cause := find_order(lab, orders, like=usual if usual.failure else None)) is None:
        return found
    if usual.outcome == "passed":
        raise only_fails_alone(cause)
    return replace(found.after([alone], [usual]), prelude=cause.tests, causes=(cause,))


def _may_build_on_others(project: Project, result: TestResult) -> bool:
    place = result.place
    if not place:
        return False
    lines = project.lines(place.path)
    has_test_above = re.search(r"(?m)^\s*(async )?def test", "".join(lines[: place.line - 1]))
    return bool(has_test_above) or any(map(_SORTED_BY_NAME.match, lines))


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
