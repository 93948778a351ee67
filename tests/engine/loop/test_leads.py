"""What becomes of a patch that passes: delivered, reviewed, or held back as a lead."""

import pytest

from reflexion_engine.patch import Patch
from reflexion_engine.pipeline import fixing
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.records import Doubt, Proposal
from tests.support.samples import RIGHT, STATS, TEST_MEAN
from tests.support.scripted_server import HttpError

RIVALS = Doubt("rivals", "Two patches pass, and disagree on mean([]).")
APPROVES = "VERDICT: CAUSE\nREASON: A mean divides by the count."
OBJECTS = "VERDICT: SYMPTOM\nREASON: It is right by luck."


@pytest.fixture
def found(monkeypatch):
    """Puts a proposer of our own in the place of search, which offers these divisors."""

    def found(*divisors, **marks):
        class Finder(Proposer):
            def __init__(self, job):
                pass

            def propose(self, problem):
                project = problem.environment.project
                for divisor in divisors:
                    text = project.source("stats.py").text.replace("(len(values) + 1)", divisor)
                    patch = Patch.of([project.change("stats.py", text)])
                    problem.submit(Proposal(patch, "search", **marks))

        monkeypatch.setattr(fixing, "FIX_PROPOSERS", (Finder, ModelLoop))

    return found


@pytest.mark.slow
def test_guesses_are_leads_and_the_reason_tells_them_apart(run, found):
    found("len(values)", "7", "len(set(values))", doubts=(RIVALS,), is_guess=True)
    outcome = run(STATS, task={"hint": "Count."}).outcome
    assert (outcome.status, bool(outcome.patch), outcome.doubts) == ("gave_up", False, ())
    assert [RIVALS in lead.doubts for lead in outcome.leads] == [True, True]
    assert RIVALS in outcome.reason and "--model" in outcome.reason
    assert any("hint is unused" in warning for warning in outcome.warnings)


@pytest.mark.slow
def test_a_guess_that_the_model_vouches_for_is_delivered_with_its_answer(run, found):
    found("len(values)", doubts=(RIVALS,), is_guess=True)
    done = run(STATS, TEST_MEAN, replies=[APPROVES])
    outcome = done.outcome
    assert (outcome.status, outcome.origin, outcome.leads) == ("fixed", "search", ())
    assert RIVALS in done.prompts[0] and "+    return total / len(values)" in done.prompts[0]
    (doubt,) = outcome.doubts
    assert doubt.kind == "rivals" and doubt.endswith("unfounded: A mean divides by the count.")
    assert outcome.warnings == (doubt.text,)


@pytest.mark.extra
@pytest.mark.slow
def test_the_loop_goes_on_when_the_model_rejects_what_search_found(run, found):
    found("len(set(values))")
    done = run(STATS, TEST_MEAN, replies=[OBJECTS, RIGHT])
    assert (done.outcome.status, done.outcome.origin, done.outcome.doubts) == ("fixed", "model", ())
    assert "right by luck" in done.prompts[1]


@pytest.mark.slow
def test_a_rejected_search_patch_is_only_a_lead(run, found):
    found("len(set(values))")
    outcome = run(STATS, TEST_MEAN, replies=[OBJECTS, "GIVE UP: no idea."]).outcome
    assert (outcome.status, outcome.leads[0].doubts[-1].kind) == ("gave_up", "review")
    assert "right by luck" in outcome.reason


@pytest.mark.parametrize(("strict", "status"), [(False, "fixed"), (True, "gave_up")])
@pytest.mark.slow
def test_a_model_out_of_reach_leaves_a_doubt_which_strict_holds_back(run, found, strict, status):
    found("len(values)")
    outcome = run(STATS, TEST_MEAN, replies=[HttpError(401)], strict=strict).outcome
    doubts = outcome.leads[0].doubts if strict else outcome.doubts
    assert (outcome.status, bool(outcome.patch)) == (status, not strict)
    assert [doubt.kind for doubt in doubts] == ["unreviewed"]
