"""The job `fix`, as a list of stages."""

from reflexion_engine.diagnose.staleness import broken_by_own_edit
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.judge.targets import listed
from reflexion_engine.pipeline import stages
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.given import GivenPatch
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.pipeline.proposers.search import RulesAndSearch
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.pipeline.turns import solve_in_turn
from reflexion_engine.workspace.environment import Environment

FIX_PROPOSERS = (RulesAndSearch, ModelLoop)
"""The cheapest first."""


def fix_in(job: Job, environment: Environment) -> str | None:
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
    return solve_in_turn(job, environment, found, set_aside, proposers)
