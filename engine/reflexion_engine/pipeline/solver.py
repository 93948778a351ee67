"""Asks each proposer about one failure, then delivers the best patch or holds it back."""

from collections.abc import Sequence

from reflexion_engine.errors import CannotRun, GaveUp, HeldBack, LimitReached, NeedsConsent, Stopped
from reflexion_engine.findings import Finding, NameModel
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.solution import Solution
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_sandbox.errors import Cancelled


def solve(problem: Problem, proposers: Sequence[Proposer]) -> Solution:
    """Raises GaveUp, or HeldBack once the leads are logged."""
    problem.start_baseline()
    stopped = ""
    try:
        for proposer in proposers:
            proposer.propose(problem)
    except (GaveUp, CannotRun, Cancelled) as error:
        held = problem.best.value
        if held is None or (isinstance(error, Cancelled) and problem.budget.seconds_left()):
            raise
        if isinstance(error, NeedsConsent) and held.is_guess:
            raise  # With consent, the model may well find a patch that is more than a lead.
        stopped = error.finding if isinstance(error, Stopped) else ""
        if isinstance(error, CannotRun):
            problem.log.warn(error.finding.within("The model could not look for a better patch."))
        elif isinstance(error, LimitReached) and not held.is_reviewed:
            problem.log.warn(error.finding)
    ranked, settings = problem.best.ranked, problem.environment.settings
    if not ranked:
        raise GaveUp("Rules and search found no patch. A model can try harder.", NameModel())
    for solution in ranked:
        if not solution.is_guess and not (settings.strict and solution.doubts):
            return solution
    problem.log.hold_back(solution.as_lead() for solution in ranked)
    raise HeldBack(Finding.joined(_why_held_back(ranked, settings.uses_model), stopped))


def _why_held_back(leads: Sequence[Solution], has_model: bool) -> str:
    first = leads[0]
    if not first.is_guess:
        return Finding.joined(
            "A patch passes, but `strict` holds it back as a lead.", first.doubts[0]
        )
    doubts = [doubt for lead in leads for doubt in lead.patch_doubts]
    rivals = [doubt for doubt in doubts if doubt.kind == "rivals"]
    about_review = [doubt for doubt in first.doubts if doubt.kind in ("review", "unreviewed")]
    telling = dict.fromkeys([*(rivals + doubts)[:1], *about_review])
    opening = (
        "A patch passes the tests, but it is only a lead."
        if len(leads) == 1
        else "Several patches pass the tests, but they are only leads."
    )
    if any(doubt.kind == "test_setup" for doubt in telling):
        return Finding.joined(opening, *telling)
    test = "" if rivals else "Add a test that settles it."  # A doubt about rivals names the test.
    model = (
        "Or give the model a hint."
        if has_model
        else Finding.of("A model can settle it too.", NameModel())
    )
    return Finding.joined(opening, *telling, test, model)
