"""The job `fix`, as a list of stages."""

from dataclasses import replace

from reflexion_engine.diagnose.staleness import broken_by_own_edit
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.judge.goal import FIX_WITH_TESTS
from reflexion_engine.judge.strength import changed_lines, find_survivors
from reflexion_engine.judge.targets import listed
from reflexion_engine.pipeline import stages
from reflexion_engine.pipeline.explaining import FindCauses
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.given import GivenPatch
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.pipeline.proposers.search import RulesAndSearch
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.pipeline.turns import solve_in_turn
from reflexion_engine.records import MOST_SURVIVORS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import Baselines

FIX_PROPOSERS = (RulesAndSearch, FindCauses, ModelLoop)
"""The cheapest first."""


def fix_in(job: Job, environment: Environment) -> str | None:
    if job.task.with_tests:
        job = replace(job, goal=FIX_WITH_TESTS)
    found, set_aside = stages.reproduce_failures(job, environment)
    if not found.failures:
        return stages.why_nothing_fails(job, found)
    if job.task.proposal:
        problem = stages.localise(job, environment, found, found.failures)
        stages.accept(problem, solve(problem, [GivenPatch(job)]))
        return None
    if not environment.base and (tests := broken_by_own_edit(environment, found.failures)):
        broken = f"Your uncommitted changes break {listed(tests)}. You may have meant them."
        job.log.warn(Finding.of(broken, RunJob("update-tests")))
    proposers = [proposer(job) for proposer in FIX_PROPOSERS]
    reason = solve_in_turn(job, environment, found, set_aside, proposers)
    _show_survivors(job, environment)
    return reason


def _show_survivors(job: Job, environment: Environment) -> None:
    """Lists the faults in the patch's own lines that the tests would miss, by the patched text."""
    patch = job.log.so_far.patch
    fixed = environment.holding(patch.files())
    lines = {p: n for p, n in changed_lines(patch).items() if not is_read_only(fixed.project, p)}
    run = Baselines.of(fixed.sandbox).so_far(fixed)
    if lines and run.ending == "finished" and job.settings.mutation_seconds != 0:
        job.log.stage("mutate")
        left = job.budget.seconds_left()
        found = find_survivors(fixed, lines, run, most=MOST_SURVIVORS, seconds_left=left)
        job.log.list_survivors(found.shown, found.note)
