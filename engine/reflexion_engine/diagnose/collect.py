"""Gathers the evidence on one failing test function, within a time budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile, zip_longest

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.causes import group_by_cause
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.localise import localise
from reflexion_engine.diagnose.mentions import Mentions
from reflexion_engine.diagnose.oracle import fixable_readings
from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.diagnose.related import nearest_tests, tests_in
from reflexion_engine.diagnose.reproduce import (
    Reproduction,
    executed_code,
    find_prelude,
    flaky,
    require_steady,
    run_in_order,
    symptom,
)
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest

# The number of tests is the usual limit, so that the same failure gives the same prompt.
_COVERAGE_TESTS = 30
_COVERAGE_FILES = 3
_COVERAGE_SECONDS = 1.0
_MOST_TRACED = 12
_TRACING_SLOWDOWN = 15
_SHARED_CODE = 0.5


def collect_evidence(
    environment: Environment, reproduction: Reproduction, targets: Sequence[TestResult]
) -> Evidence:
    project = environment.project
    mentions = Mentions.of(project, targets)
    own = file_of(targets[0].node_id)
    others = _varied_first(project, targets, reproduction.failures)
    prelude = reproduction.prelude
    mentioned = Subject((own, *mentions.modules), names=mentions.names, steps_of_callers=0)
    files = _ranked(environment, own, mentioned)[:_COVERAGE_FILES]
    neighbours = tests_in(project, files)
    related = nearest_tests(neighbours, mentions.wording)[:_COVERAGE_TESTS]
    if len(related) < _COVERAGE_TESTS:
        # Doctests and inherited tests do not show in the text.
        related += files

    report = _trace(environment, prelude, targets, others, related)
    if passing := next((t.node_id for t in targets if report.passed(t.node_id)), None):
        ran = list(reproduction.results)
        prelude = () if prelude else find_prelude(environment, passing, ran[: ran.index(passing)])
        if not prelude:
            raise flaky(passing)
        report = _trace(environment, prelude, targets, others, related)
    elif not prelude and (prelude := _needed_first(environment, reproduction, targets[0], report)):
        report = _trace(environment, prelude, targets, others, related)

    # Under the tracer and its short limits, a new failure says little; a pass is a pass.
    baseline = dict(reproduction.results)
    for node_id, result in report.results.items():
        earlier = baseline.get(node_id)
        if earlier and earlier.outcome == result.outcome:
            # Run first, a test also reads the templates that an earlier test had cached.
            read = fixable_readings(project, result.readings) if result.failure else ()
            readings = tuple(dict.fromkeys(earlier.readings + read))
            baseline[node_id] = replace(
                earlier, lines=result.lines, calls=result.calls, readings=readings
            )
        elif not earlier and result.outcome != "failed":
            baseline[node_id] = result
    traced = tuple(baseline[target.node_id] for target in targets)
    siblings = _siblings(report, traced)
    baseline |= {sibling.node_id: sibling for sibling in siblings}
    companions = _companions(environment, traced, [baseline[other.node_id] for other in others])

    seconds = max((t.seconds for t in targets if not t.timed_out), default=0.0)
    evidence = Evidence(
        targets=traced,
        companions=companions,
        siblings=tuple(sibling.node_id for sibling in siblings),
        prelude=prelude,
        asked=reproduction.asked,
        fixed=reproduction.fixed,
        baseline=baseline,
        import_lines=report.import_lines,
        test_seconds=environment.settings.test_timeout or _limit(seconds, least=10.0),
        test_cpu_seconds=environment.settings.test_timeout or _limit(seconds, least=3.0),
    )
    if not any(target.timed_out for target in traced):
        code = executed_code(project, traced)
        require_steady(environment, baseline, evidence.target_ids, code, prelude)
    suspects, line_scores = localise(environment, evidence, mentions, neighbours.values())
    functions = frozenset((suspect.file, suspect.function) for suspect in suspects[:5])
    paths = tuple(dict.fromkeys(suspect.file for suspect in suspects[:5])) or mentioned.paths
    files = _ranked(environment, own, Subject(paths, functions, steps_of_callers=1))
    return replace(evidence, suspects=suspects, line_scores=line_scores, related=files)


def _ranked(environment: Environment, own: str, subject: Subject) -> tuple[str, ...]:
    return tuple(dict.fromkeys((own, *Ranking.of(environment, subject).files)))


def _needed_first(
    environment: Environment, reproduction: Reproduction, target: TestResult, traced: RunReport
) -> tuple[str, ...]:
    """The earlier tests that set up what the target needs, if it fails otherwise without them."""
    alone, test = traced.results.get(target.node_id), target.node_id
    if alone is None or alone.timed_out or symptom(alone) == symptom(target):
        return ()
    before = takewhile(lambda result: result.node_id != test, reproduction.results.values())
    earlier = tuple(result.node_id for result in before if result.outcome == "passed")
    same_file = tuple(other for other in earlier if file_of(other) == file_of(test))
    if symptom(run_in_order(environment, (test,)).results.get(test)) == symptom(target):
        return ()  # It was only the tracer that changed the failure.
    likeliest = {*earlier[:1], *same_file, *earlier[-1:]}
    return find_prelude(environment, test, [t for t in earlier if t in likeliest], like=target)


def _varied_first(
    project: Project, targets: Sequence[TestResult], failures: Sequence[TestResult]
) -> list[TestResult]:
    """The other failures, one of each cause first, since only the first few are traced."""
    named = {target.node_id for target in targets}
    others = [result for result in failures if result.node_id not in named]
    if len(others) <= _MOST_TRACED:
        return others
    rounds = zip_longest(*group_by_cause(project, [targets[0], *others]))
    return [r for one_of_each in rounds for r in one_of_each if r and r.node_id not in named]


def _trace(
    environment: Environment,
    prelude: tuple[str, ...],
    targets: Sequence[TestResult],
    others: Sequence[TestResult],
    related: Sequence[str],
) -> RunReport:
    failing = [*targets[:_MOST_TRACED], *others[:_MOST_TRACED]]
    ids = [result.node_id for result in failing]
    order = tuple(dict.fromkeys((*prelude, *ids, function_of(ids[0]), *related)))
    slowest = max((result.seconds for result in failing if not result.timed_out), default=0.0)
    return environment.run(
        RunRequest(
            order,
            first=order,
            trace=True,
            observe=True,
            budget_seconds=_COVERAGE_SECONDS + (30.0 if prelude else slowest),
            test_seconds=2.0 + _TRACING_SLOWDOWN * slowest,
            test_cpu_seconds=0.3 + _TRACING_SLOWDOWN * slowest,
            repeat_timeout_seconds=0.1,
        )
    )


def _siblings(report: RunReport, targets: Sequence[TestResult]) -> list[TestResult]:
    function, named = function_of(targets[0].node_id), {target.node_id for target in targets}
    trust_hangs = any(target.timed_out for target in targets)
    return [
        result
        for result in report.failed
        if function_of(result.node_id) == function
        and result.node_id not in named
        and (trust_hangs or not result.timed_out)
    ]


def _companions(
    environment: Environment, targets: Sequence[TestResult], others: Sequence[TestResult]
) -> tuple[TestResult, ...]:
    project = environment.project

    def functions(result: TestResult) -> set[tuple[str, int]]:
        return {
            (path, symbol.start)
            for path, lines in result.lines.items()
            if not is_read_only(project, path)
            for symbol in project.symbols(path)
            if not symbol.is_class
            and not lines.isdisjoint(range(symbol.node.body[0].lineno, symbol.end + 1))
        }

    mine = set().union(*map(functions, targets))
    found = []
    for other in others:
        theirs = functions(other)
        if mine & theirs and len(mine & theirs) >= _SHARED_CODE * min(len(mine), len(theirs)):
            found.append(other)
    return tuple(found)


def _limit(baseline_seconds: float, least: float) -> float:
    """A test's time limit. It is generous, since the test goes further once the code is right."""
    roomy = max(least, 10 * baseline_seconds)
    return min(roomy, max(30.0, 3 * baseline_seconds))
