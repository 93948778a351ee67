"""The stages that jobs are made of."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from reflexion_engine.agent.rule_notes import on_fix
from reflexion_engine.diagnose.collect import collect_evidence
from reflexion_engine.diagnose.reproduce import Reproduction, hang_warning, reproduce
from reflexion_engine.diagnose.surroundings import environment_fault
from reflexion_engine.errors import CannotRun
from reflexion_engine.events import FailureReproduced
from reflexion_engine.judge.goal import FIX
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.solution import Solution
from reflexion_engine.pipeline.job import Job
from reflexion_engine.repair.notes import describe_failure
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.report import TestResult


def reproduce_failures(job: Job, environment: Environment) -> tuple[Reproduction, dict[str, str]]:
    """The failures, and for each that is not the code's fault, its remedy."""
    job.log.stage("reproduce")
    found = reproduce(environment, job.task.tests)
    job.log.warn(*environment.sandbox.warnings)  # The first run may have taught it more.
    faults: dict[str, str] = {
        result.node_id: why
        for result in found.failures
        if (why := environment_fault(environment, result, job.task.with_tests))
    }
    if faults and len(faults) == len(found.failures):
        raise CannotRun(next(iter(faults.values())))
    if found.failures:
        job.log.emit(FailureReproduced(found.failures))
        job.log.warn(*faults.values(), *hang_warning(job.settings, found.failures))
    return found, faults


def localise(
    job: Job, environment: Environment, found: Reproduction, targets: Sequence[TestResult]
) -> Problem:
    job.log.stage("localise")
    evidence = collect_evidence(environment, found, targets)
    job.log.suspects(evidence.suspects)
    job.log.explain(*evidence.causes)
    return Problem(environment, evidence, job.log, job.budget, found, job.goal or FIX)


def accept(problem: Problem, solution: Solution) -> Reproduction:
    """Adds the patch to the run's. Returns what may be left to fix."""
    log, found, verdict = problem.log, problem.found, solution.verdict
    evidence = solution.mends_instead or problem.evidence
    targets = [result for result in found.failures if result.node_id in evidence.target_ids]
    passed = [replace(t, outcome="passed", failure=None) for t in targets if not t.uncollected]
    left = found.after(targets, [*passed, *verdict.uncovered])
    language = problem.environment.settings.language
    note = solution.note or on_fix(verdict.patch, evidence, "")
    log.note(replace(note, text=note.text or describe_failure(evidence.targets[0], language)))
    log.warn(*(doubt.text for doubt in solution.patch_doubts), *verdict.remarks)
    log.accept(solution.origin, verdict, solution.doubts)
    log.still_failing(result.node_id for result in left.failures)
    return left


def why_nothing_fails(job: Job, found: Reproduction, verb: str = "fix") -> str:
    counts = Counter(result.outcome for result in found.results.values())
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    if len(found.results) == counts["passed"] == 1:
        (test,) = found.results
        return f"{test} passes, so there is nothing to {verb}. Name a failing test."
    where = f" in {file_of(job.task.tests[0])}" if len(job.task.tests) == 1 else ""
    return f"No test fails{where} ({tally}), so there is nothing to {verb}."
