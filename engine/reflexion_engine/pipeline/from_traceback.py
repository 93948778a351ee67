"""The job `fix --traceback`, as a list of stages: a test that shows the crash, then the fix."""

from dataclasses import replace
from functools import partial

from reflexion_engine.diagnose.crash import Crash
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.diagnose.tracebacks import read_tracebacks
from reflexion_engine.errors import CannotRun, GaveUp
from reflexion_engine.findings import Finding, NameModel
from reflexion_engine.judge.checks.reproduces import (
    NewTestOnly,
    check_asserts,
    check_reproduces,
    new_tests,
)
from reflexion_engine.judge.checks.text import check_scope, check_syntax
from reflexion_engine.judge.goal import Goal
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.solution import Solution
from reflexion_engine.judge.trial import Policy
from reflexion_engine.patch import Patch
from reflexion_engine.pipeline import opening
from reflexion_engine.pipeline.fixing import fix_in
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.given import GivenPatch
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.records import Doubt, Lead, Proposal
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only

_ONLY_THE_TEST = (
    "This adds a test that reproduces the crash, and no fix. It fails until there is one."
)


def fix_from_traceback(job: Job) -> str | None:
    found = read_tracebacks(job.task.traceback or "")
    if not job.task.proposal:
        opening.prepare_models(job)
    with opening.snapshot(job) as environment:
        crash = Crash.of(environment.project, found)
        fixes = tuple(_split(environment, patch)[1] for patch in job.task.discarded)
        job = replace(job, task=replace(job.task, discarded=tuple(filter(None, fixes))))
        test, fix = _test_and_fix(environment, job.task.proposal)
        if not test and (tests := _tests_that_show(job, environment, crash)):
            return fix_in(_with_targets(job, tests, fix), environment)
        written = _write_test(_with_targets(job, (), test), environment, crash)
        patch = written.verdict.patch
        job.log.accept("model", written.verdict, ())
        try:
            reason = fix_in(
                _with_targets(job, tuple(new_tests(patch)), fix), environment.after(patch)
            )
        finally:
            if is_alone := job.log.so_far.patch == patch:
                job.log.withdraw(Lead(patch, "model", (Doubt("suite_red", _ONLY_THE_TEST),)))
        only = "Only a test of the crash was achieved, and it is offered as a lead."
        return Finding.joined(only, reason or "") if is_alone else reason


def _tests_that_show(job: Job, environment: Environment, crash: Crash) -> tuple[str, ...]:
    job.log.stage("reproduce")
    related = crash.evidence(environment.project).related
    request = baseline_request(job.settings, job.task.tests)
    first = () if job.task.tests else related
    request = replace(request, first=first, budget_seconds=job.settings.suite_seconds)
    failed = environment.run(request).failed
    return tuple(it.node_id for it in failed if crash.is_shown_by(environment.project, it))


def _write_test(job: Job, environment: Environment, crash: Crash) -> Solution:
    what = crash.describe(environment.project)
    if not (job.settings.uses_model or job.task.proposal):
        raise CannotRun(
            f"No test fails with {what}, and only a model can write one, unless you do.",
            NameModel(),
        )
    goal = Goal(
        Policy(
            (check_scope, check_syntax, partial(check_asserts, crash)),
            (partial(check_reproduces, crash),),
            NewTestOnly(),
        ),
        "A user's program crashed as shown below, and no test covers that yet. "
        "Write a test that reproduces it, probably in",
        prompts="traceback",
    )
    job = replace(job, goal=goal)
    evidence = crash.evidence(environment.project)
    job.log.suspects(evidence.suspects)
    proposer = (GivenPatch if job.task.proposal else ModelLoop)(job)
    problem = Problem(environment, evidence, job.log, job.budget, goal=goal)
    try:
        return solve(problem, [proposer])
    except GaveUp as error:
        raise GaveUp(error.finding.within(f"No test was written that fails with {what}.")) from None
    finally:
        proposer.finish(fixed=False)


def _test_and_fix(environment: Environment, given: Proposal | None) -> tuple[Proposal | None, ...]:
    """A patch that is to be proved again, as its test and its fix."""
    if given is None:
        return None, None
    parts = _split(environment, given.patch)
    return tuple(replace(given, patch=part) if part else None for part in parts)


def _split(environment: Environment, patch: Patch) -> tuple[Patch, Patch]:
    """A patch's test, and its fix."""
    tests = [c for c in patch.changes if is_read_only(environment.project, c.path)]
    return Patch.of(tests), Patch.of(c for c in patch.changes if c not in tests)


def _with_targets(job: Job, tests: tuple[str, ...], proposal: Proposal | None) -> Job:
    return replace(job, task=replace(job.task, tests=tests, proposal=proposal))
