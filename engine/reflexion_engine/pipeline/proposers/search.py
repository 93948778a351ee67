"""Rules and search, within their share of the run's time."""

import time
from collections.abc import Callable
from itertools import islice

from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.diagnose.blind import why_no_search
from reflexion_engine.diagnose.causes import cause_of
from reflexion_engine.errors import GaveUp, internal_error
from reflexion_engine.events import Progressed
from reflexion_engine.findings import NameModel
from reflexion_engine.judge.problem import Problem
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.pipeline.proposers.model import may_run_model_patches
from reflexion_engine.repair.notes import Tally
from reflexion_engine.repair.quick import QuickRepair
from reflexion_engine.reporting.outcomes import MOST_LEADS

_HEAD_START_SECONDS = 0.8
_PINNING_SECONDS = 5.0
"""The head start before a model once an edit passes, so that its rivals can be tried."""
_MOST_PROPOSALS = 4
_PLACES_FOR_A_MODEL = 3
"""One cause that shows in this many files is a model's work: search mends a place at a time."""
_TIME_SHARES = {
    "others_wait": 0.5,  # unrelated failures need their turn too
    "companions_wait": 0.75,  # a related test may show the fault better
    "alone": 1.0,
    "least_at_first": 1 / 3,  # a slow suite must not leave the search no time at all
}
_MOST_WAITING = 3
"""How many times its own length the search may wait for services and `prepare` at no cost."""
_SLIPS_OF_OUR_OWN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""A rule that trips over unusual code must not cost the model its turn."""


class RulesAndSearch(Proposer):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._discarded = set(map(fingerprint, job.task.discarded))
        self._seconds = job.settings.search_seconds
        spent = job.settings.timeout - job.budget.seconds_left()
        least = self._seconds * _TIME_SHARES["least_at_first"]
        self._first_turn: float | None = least
        self._ends = time.monotonic() - spent + self._seconds
        self._base = job.log.so_far.patch
        self._waited = 0.0

    @property
    def is_spent(self) -> bool:
        return not self._job.settings.search or time.monotonic() - self._waited >= self._ends

    def propose(self, problem: Problem) -> None:
        settings = self._job.settings
        model_waits = settings.uses_model and may_run_model_patches(problem.environment)
        if not settings.search or (model_waits and _is_widespread(problem)):
            return
        if reason := why_no_search(problem.environment, problem.evidence):
            problem.log.warn(reason)
            if settings.uses_model:
                return
            raise GaveUp(reason, NameModel())

        problem.log.stage("search")
        tally = Tally()
        time_is_up = self._clock(problem, model_waits, tally)
        quick = QuickRepair(problem.environment, problem.evidence, tally, time_is_up)
        new = (p for p in quick.proposals() if fingerprint(p.patch) not in self._discarded)
        try:
            for proposal in islice(new, _MOST_PROPOSALS):
                problem.submit(proposal)
                # Guesses that are already found cost no more search, and make the leads.
                if _has_enough(problem, model_waits) or (time_is_up() and not proposal.is_guess):
                    break
                problem.log.stage("search")
        except _SLIPS_OF_OUR_OWN as error:
            if not settings.uses_model:
                raise
            problem.log.warn(f"The search was cut short. {internal_error(error)}")
        if not settings.uses_model and not problem.best.value:
            problem.diagnosis.extend(quick.diagnosis())

    def _clock(self, problem: Problem, model_waits: bool, tally: Tally) -> Callable[[], bool]:
        """A function that says whether this failure's time is up."""
        job, started = self._job, self._now(problem)
        if self._base != job.log.so_far.patch:
            # Each kept patch earns the search its time anew.
            self._base, self._ends = job.log.so_far.patch, started + self._seconds
        left, self._first_turn = max(self._ends - started, self._first_turn or 0.0), None
        related = "companions_wait" if problem.evidence.companions else "alone"
        share = _TIME_SHARES["others_wait" if problem.waiting else related]
        setup = problem.environment.sandbox.slow_setup_seconds
        seconds = min(share * left + setup, job.budget.seconds_left())

        def time_is_up() -> bool:
            used = self._now(problem) - started
            job.log.progress(Progressed("seconds", round(min(used, seconds)), round(seconds)))
            head_start = _PINNING_SECONDS if tally.passed_targets else _HEAD_START_SECONDS
            hurry = model_waits and used > head_start
            # Each rival waits for the services to be restored, which the clock does not see.
            tries_rivals = tally.passed_targets and problem.environment.sandbox.staging_seconds
            limit = seconds * _MOST_WAITING if tries_rivals else seconds
            return used > limit or (hurry and job.session.client().ready())

        return time_is_up

    def _now(self, problem: Problem) -> float:
        """The time on a clock that stands still while services start and `prepare` runs."""
        waited = problem.environment.sandbox.staging_seconds
        self._waited = min(waited, _MOST_WAITING * self._seconds)
        return time.monotonic() - self._waited


def _has_enough(problem: Problem, model_waits: bool) -> bool:
    best = problem.best.value
    if best and best.is_guess:
        return model_waits or len(problem.best.ranked) >= MOST_LEADS
    return best is not None and not best.verdict.failing_siblings


def _is_widespread(problem: Problem) -> bool:
    project = problem.environment.project
    cause = cause_of(project, problem.evidence.targets[0])
    alike = (r.failure for r in problem.found.failures if cause_of(project, r) == cause)
    files = {failure.frames[-1].path for failure in alike if failure and failure.frames}
    return len(files) >= _PLACES_FOR_A_MODEL
