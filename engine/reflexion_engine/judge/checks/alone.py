"""Does the target fail only because it was run without the tests before it?"""

from reflexion_engine.causes.order import find_order, only_fails_alone, orders_as_run
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.reproduce import experiments_on
from reflexion_engine.judge.trial import Trial
from reflexion_engine.time_limits import INQUIRY_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.suite import Baselines
from reflexion_sandbox.request import RunRequest


def check_not_only_alone(trial: Trial) -> None:
    evidence = trial.context.evidence
    if next(iter(trial.suite.after.results), None) != evidence.target_ids[0]:
        refuse_if_only_alone(trial.context.environment, evidence)


def refuse_if_only_alone(environment: Environment, evidence: Evidence) -> None:
    """Raises GaveUp if the first target passes in the unpatched suite, thanks to other tests."""
    target = evidence.targets[0]
    if evidence.prelude or target.uncollected or target.timed_out:
        return
    suite = Baselines.of(environment.sandbox).so_far(environment)
    if evidence.asked and target.node_id not in suite.results:
        suite = environment.run(RunRequest(last=target.node_id, budget_seconds=INQUIRY_SECONDS))
    if suite.passed(target.node_id):
        orders = orders_as_run(environment.project, suite.results, target.node_id)
        if cause := find_order(experiments_on(environment, target), orders):
            raise only_fails_alone(cause)
