"""Gathers the evidence on one failing test function, within a time budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from reflexion_engine.causes.chance import UNORDERED, find_seed, too_flaky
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
    experiments_on,
    order_behind,
    require_steady,
)
from reflexion_engine.records import Cause, Suspect
from reflexion_engine.time_limits import GLANCE_SECONDS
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
_SEEDS = 5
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
    causes = tuple(cause for cause in reproduction.causes if cause.failing == targets[0].node_id)
    odd = next((target for target in targets if report.passed(target.node_id)), targets[0])
    first = report.results.get(odd.node_id)
    if not prelude and (cause := order_behind(environment, reproduction, odd, first)):
        prelude, causes = cause.tests, (cause,)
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
        require_steady(environment, baseline, traced, prelude)
    suspects, line_scores = localise(environment, evidence, mentions, neighbours.values())
    functions = frozenset((suspect.file, suspect.function) for suspect in suspects[:5])
    paths = tuple(dict.fromkeys(suspect.file for suspect in suspects[:5])) or mentioned.paths
    files = _ranked(environment, own, Subject(paths, functions, steps_of_callers=1))
    causes += tuple(_hash_seed(environment, evidence, suspects[:1]))
    return replace(
        evidence, suspects=suspects, line_scores=line_scores, related=files, causes=causes
    )


def _ranked(environment: Environment, own: str, subject: Subject) -> tuple[str, ...]:
    return tuple(dict.fromkeys((own, *Ranking.of(environment, subject).files)))


def _hash_seed(environment: Environment, evidence: Evidence, top: Sequence[Suspect]) -> list[Cause]:
    """The seed that the failure depends on. Looking is slow, so it takes a sign of one."""
    project, target = environment.project, evidence.targets[0]
    compared = target.failure and target.failure.comparison
    is_reordered = compared and sorted(compared.left) == sorted(compared.right)
    functions = filter(None, (project.function_at(it.file, it.line) for it in top))
    has_set = any(UNORDERED.search(project.text_of(function)) for function in functions)
    is_kept = bool(environment.sandbox.kept_seed)
    if evidence.prelude or target.timed_out or not (is_kept or is_reordered or has_set):
        return []
    lab = experiments_on(environment, target)
    if (cause := find_seed(lab, _SEEDS, GLANCE_SECONDS)) is None:
        return []
    if cause.kind == "chance":
        raise too_flaky(cause)
    environment.sandbox.keep_seed(lab.usual.seed)
    return [cause]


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
