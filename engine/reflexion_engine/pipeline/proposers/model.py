"""The model: it reviews what search found, and runs the loop if that is not good enough."""

from functools import cached_property, partial

from reflexion_engine.agent.loop import ReflexionLoop
from reflexion_engine.agent.prompter import Prompter
from reflexion_engine.agent.reviewer import review_found
from reflexion_engine.diagnose.causes import exception_of
from reflexion_engine.errors import NeedsConsent, Stuck
from reflexion_engine.findings import RunJob
from reflexion_engine.judge.goal import FIX
from reflexion_engine.judge.problem import Problem
from reflexion_engine.models.metered import MeteredModel
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.prompts.templates import Templates
from reflexion_engine.workspace.environment import Environment

_NO_CONSENT = (
    "No isolation works here, so a model's patches would run with your own rights. Install "
    "bubblewrap, or accept that by setting `isolation` to `process`."
)


class ModelLoop(Proposer):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._last_trial = job.settings.max_trials

    @property
    def is_spent(self) -> bool:
        job = self._job
        has_trials = job.budget.trials < self._last_trial and job.budget.calls_left() > 0
        return not (job.settings.uses_model and has_trials)

    def propose(self, problem: Problem) -> None:
        settings, budget, held = self._job.settings, self._job.budget, problem.best.value
        if not settings.uses_model or _needs_no_review(problem):
            return
        job = self._job
        templates = Templates(settings, (job.goal or FIX).prompts, job.log.redactor)
        prompter_for = partial(Prompter, self._model, templates, task=job.task)
        prompter = prompter_for(problem)
        if held and review_found(problem, prompter, held):
            return
        if not may_run_model_patches(problem.environment):
            raise NeedsConsent(_NO_CONSENT, RunJob("doctor"))
        left = settings.max_trials - budget.trials
        share = max(left - problem.waiting, (left + 1) // 2)
        try:
            loop = ReflexionLoop(problem, prompter, prompter_for)
            loop.run(min(budget.trials + share, self._last_trial))
        except Stuck:
            # One try at another failure shows whether the model can do anything else.
            self._last_trial = min(budget.trials + 1, settings.max_trials)
            raise
        self._last_trial = settings.max_trials

    def finish(self, fixed: bool) -> None:
        if "_model" in vars(self):
            self._model.settle(fixed)

    @cached_property
    def _model(self) -> MeteredModel:
        job = self._job
        return MeteredModel(
            job.session.client(),
            job.settings,
            job.budget,
            job.log.emit,
            job.stop,
            root=job.task.root,
            fresh=job.task.fresh,
        )


def _needs_no_review(problem: Problem) -> bool:
    """Whether a rule has mended a plain slip. A name that is missing as a module loads may rather
    have moved in an upgrade, and any name that exists lets the module load."""
    held, target = problem.best.value, problem.evidence.targets[0]
    may_have_moved = target.uncollected and exception_of(target) == "AttributeError"
    return held is not None and held.origin == "rule" and not (any(held.weakness) or may_have_moved)


def may_run_model_patches(environment: Environment) -> bool:
    return environment.sandbox.contained or environment.settings.isolation == "process"
