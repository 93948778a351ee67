"""The job `update-tests`, as a list of stages."""

from dataclasses import replace

from reflexion_engine.diagnose.reproduce import Reproduction, baseline_request
from reflexion_engine.diagnose.staleness import why_not_stale
from reflexion_engine.errors import GaveUp
from reflexion_engine.judge.checks import SUITE_AGREES
from reflexion_engine.judge.checks.targets import check_targets
from reflexion_engine.judge.checks.text import check_scope, check_syntax
from reflexion_engine.judge.checks.updated import check_strength, check_updated
from reflexion_engine.judge.goal import Goal
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.trial import Policy
from reflexion_engine.judge.updates.listing import expectations_in
from reflexion_engine.judge.updates.policy import FailingTestsOnly, is_asked
from reflexion_engine.pipeline import opening, stages
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.pipeline.proposers.given import GivenPatch
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.pipeline.proposers.new_values import ValuesFromTheRun
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import covers, function_of

_MOST_REASONS = 10
UPDATE = Goal(
    Policy(
        (check_scope, check_syntax, check_strength),
        (check_targets, check_updated, *SUITE_AGREES),
        FailingTestsOnly(),
    ),
    "The user changed the code on purpose, and it is right. Update this stale test to match",
    prompts="update",
)


def update_stale_tests(job: Job) -> str | None:
    job = replace(job, goal=UPDATE)
    if job.settings.uses_model and not job.task.proposal:
        opening.prepare_models(job)
    with opening.snapshot(job) as environment:
        found, set_aside = stages.reproduce_failures(job, environment)
        if not found.failures:
            return stages.why_nothing_fails(job, found, "update")
        proposers: list[Proposer] = (
            [GivenPatch(job)] if job.task.proposal else [ValuesFromTheRun(job), ModelLoop(job)]
        )
        try:
            return _update_in_turn(job, environment, found, set_aside, proposers)
        finally:
            job.log.list_expectations(expectations_in(job.log.so_far.patch))
            for proposer in proposers:
                proposer.finish(fixed=not job.log.so_far.remaining)


def _update_in_turn(
    job: Job,
    environment: Environment,
    found: Reproduction,
    set_aside: dict[str, str],
    proposers: list[Proposer],
) -> str | None:
    """Gives every stale test a turn, since each needs its own edit. Returns why any remains."""
    while True:
        crashes = ((r.node_id, why_not_stale(environment.project, r)) for r in found.failures)
        set_aside |= {test: reason for test, reason in crashes if reason}
        if not (waiting := [r for r in found.failures if r.node_id not in set_aside]):
            reasons = list(dict.fromkeys(set_aside[r.node_id] for r in found.failures))
            job.log.warn(*reasons[1:_MOST_REASONS])
            return next(iter(reasons), None)
        targets = [r for r in waiting if covers(function_of(waiting[0].node_id), r.node_id)]
        try:
            stale = replace(found, failures=tuple(waiting))
            problem = _by_function(stages.localise(job, environment, stale, targets))
            solution = solve(problem, proposers)
        except GaveUp as error:
            set_aside |= {target.node_id: error.finding for target in targets}
            continue
        stages.accept(problem, solution)
        environment = environment.after(solution.verdict.patch)
        found = _still_failing(environment, found)
        job.log.still_failing(result.node_id for result in found.failures)


def _by_function(problem: Problem) -> Problem:
    """The problem for the whole test function, since a case's id may hold its stale value."""
    evidence = problem.evidence
    targets = tuple(replace(t, node_id=function_of(t.node_id)) for t in evidence.targets[:1])
    asked = tuple(map(function_of, evidence.asked))
    return replace(problem, evidence=replace(evidence, targets=targets, siblings=(), asked=asked))


def _still_failing(environment: Environment, found: Reproduction) -> Reproduction:
    functions = tuple(dict.fromkeys(function_of(result.node_id) for result in found.failures))
    order = (*found.prelude, *functions)
    report = environment.run(replace(baseline_request(environment.settings, order), first=order))
    others = {t: r for t, r in found.results.items() if not any(covers(f, t) for f in functions)}
    failures = tuple(result for result in report.failed if is_asked(found.asked, result.node_id))
    return replace(found, failures=failures, results={**others, **report.results})
