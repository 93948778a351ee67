"""The job `why`, as a list of stages, and the same search as a step of `fix`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from reflexion_engine.causes.commands import command_for
from reflexion_engine.causes.inquiry import Inquiry
from reflexion_engine.causes.order import find_order, other_orders
from reflexion_engine.diagnose.causes import group_by_cause
from reflexion_engine.diagnose.reproduce import (
    Reproduction,
    experiments_on,
    failures_in_own_run,
    hang_warning,
    own_runs,
    run_by_themselves,
)
from reflexion_engine.diagnose.surroundings import lack_of, withheld_from
from reflexion_engine.errors import GaveUp
from reflexion_engine.events import FailureReproduced
from reflexion_engine.findings import Finding, RaiseLimit
from reflexion_engine.judge.checks.alone import refuse_if_only_alone
from reflexion_engine.judge.problem import Problem
from reflexion_engine.phrase import count
from reflexion_engine.pipeline import stages
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.records import Cause, CauseKind
from reflexion_engine.session import encode_buffers
from reflexion_engine.time_limits import GLANCE_SECONDS, INQUIRY_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.past import open_past
from reflexion_sandbox.report import RunReport, TestResult

_MOST_EXPLAINED = 5
_SECONDS_FOR_ORDERS = 20.0
_SHARE_FOR_LOOKING_BACK = 0.3


def explain_in(job: Job, environment: Environment) -> str | None:
    """Logs the causes of the task's failures. Returns what was tried for one that has none."""
    job.log.stage("reproduce")
    found, own_run = _failures(job, environment)
    if not found.failures:
        return stages.why_nothing_fails(job, found, "explain")
    job.log.emit(FailureReproduced(found.failures))
    job.log.warn(*environment.sandbox.warnings, *hang_warning(job.settings, found.failures))
    job.log.stage("explain")
    environment.on_progress = lambda done, total: None  # That of one experiment says nothing.
    if found.causes:
        job.log.explain(*found.causes)
        return None
    samples = [group[0] for group in group_by_cause(environment.project, found.failures)]
    reasons = []
    with open_past(environment, encode_buffers(job.task)) as past:
        for failure in samples[:_MOST_EXPLAINED]:
            lab = experiments_on(environment, failure, traces=True)
            inquiry = Inquiry(lab, past, job.log.learn_secrets, tuple(found.results), own_run)
            causes = _in_surroundings(environment, lab.seen) or inquiry.explain()
            told = {cause.diff for cause in job.log.so_far.causes if cause.diff}
            job.log.explain(*(cause for cause in causes if cause.diff not in told))
            if not causes:
                reasons.append(
                    Finding.joined(f"No cause was proved for {lab.test}.", *inquiry.tried)
                )
    if left := samples[_MOST_EXPLAINED:]:
        job.log.warn(f"Other failures were not looked into. Name one, such as {left[0].node_id}.")
    job.log.warn(*reasons[1:])
    return next(iter(reasons), None)


def _failures(job: Job, environment: Environment) -> tuple[Reproduction, RunReport | None]:
    """What fails, and the user's own run if it took that to show it."""
    tests = job.task.tests
    alone = run_by_themselves(environment, tests) if tests else None
    if alone and alone.failures:
        return alone, None
    passing = alone
    for number, report in enumerate(own_runs(environment, alone, INQUIRY_SECONDS)):
        found = failures_in_own_run(environment, report, alone)
        if found.failures:
            return found, report
        passing = passing or found
        if report.ending == "stopped" and not tests:
            ran = f"The {count(len(report.results), 'test')} that ran in the time allowed pass."
            raise GaveUp(f"{ran} Name the one that fails.", RaiseLimit("suite_seconds"))
        if alone and number == 0:
            for shuffled in _in_other_orders(environment, alone, report):
                return shuffled, None
    return passing or Reproduction((), {}), None


def _in_other_orders(
    environment: Environment, alone: Reproduction, suite: RunReport
) -> Iterator[Reproduction]:
    """The user has seen these tests fail, so it may have been in an order that is not today's."""
    passing = (result for result in alone.results.values() if result.outcome == "passed")
    named = list(islice(passing, _MOST_EXPLAINED + 1))
    for result in named if len(named) <= _MOST_EXPLAINED else ():
        lab = experiments_on(environment, result, traces=True)
        orders = other_orders(lab, suite.collected, _SECONDS_FOR_ORDERS / len(named))
        if cause := find_order(lab, orders):
            failure = lab.result(replace(lab.usual, earlier=cause.tests))
            yield replace(alone, failures=(failure or result,), causes=(cause,))


def _in_surroundings(environment: Environment, result: TestResult) -> list[Cause]:
    """What the sandbox withholds, or else a package or plugin that is not installed."""
    lack, test = lack_of(environment, result), result.node_id
    if lack is None or result.failure is None:
        return []
    kind: CauseKind = "sandbox" if withheld_from(environment, result) else "dependency"
    place = next((it for it in reversed(result.failure.frames) if it.in_project), result.place)
    file, line = (place.path, place.line) if place else (None, None)
    return [Cause(kind, lack, file, line, command=command_for(environment, test), failing=test)]


class FindCauses(Proposer):
    """Proposes nothing, but proves causes for the proposers after it and for the user.

    It only glances if a patch is at hand. Its time is for the whole run.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._spent = 0.0

    @property
    def is_spent(self) -> bool:
        return True

    def propose(self, problem: Problem) -> None:
        job, evidence, held = self._job, problem.evidence, problem.best.value
        is_solved = held is not None and not held.is_guess
        if not is_solved:
            refuse_if_only_alone(problem.environment, evidence)
        target, started = evidence.targets[0], time.monotonic()
        seconds = (GLANCE_SECONDS if is_solved else INQUIRY_SECONDS) - self._spent
        is_users = target.node_id in job.log.so_far.tests and not job.task.traceback
        if seconds <= 0 or target.timed_out or not is_users:
            return
        unpatched = Environment(problem.environment.sandbox, job.settings, job.stop)
        lab = experiments_on(unpatched, target)
        lab.usual = replace(lab.usual, earlier=evidence.prelude)
        lab.deadline = started + seconds
        with open_past(unpatched, encode_buffers(job.task)) as past:
            inquiry = Inquiry(lab, past, job.log.learn_secrets)
            causes = inquiry.by_recent_history(_SHARE_FOR_LOOKING_BACK * seconds)
            job.log.explain(*(causes or filter(None, [inquiry.by_package()])))
        self._spent += time.monotonic() - started
