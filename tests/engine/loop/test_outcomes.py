"""How the patches of one run add up."""

from reflexion_engine import events
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import ChangedCall, Doubt, Lead, Task, Verification, Verified
from reflexion_engine.reporting.run_log import RunLog


def patch(before, after):
    return Patch((FileChange("a.py", before, after),))


def verified(before, after, *rows):
    return Verified(patch(before, after), Verification(), behaviour=rows)


def test_doubts_and_behaviour_cover_every_patch_and_unchecked_is_said_once(tmp_path):
    log = RunLog(Task(tmp_path), lambda event: None)
    first = verified("0", "1", ChangedCall("f(1)", "0", "1"), ChangedCall("f(2)", "0", "5"))
    second = verified("1", "2", ChangedCall("f(1)", "1", "2"), ChangedCall("f(2)", "5", "0"))
    log.accept("search", first, [Doubt("unchecked", "3 unchecked."), Doubt("silenced", "Hidden.")])
    log.accept("rule", second, [Doubt("unchecked", "2 unchecked.")])
    outcome = log.finish("fixed")
    assert (outcome.patch, outcome.origin) == (patch("0", "2"), "search")
    assert outcome.behaviour == (ChangedCall("f(1)", "0", "2"),)
    assert [doubt.kind for doubt in outcome.doubts] == ["silenced", "unchecked"]
    assert outcome.warnings == ("Hidden.", "2 unchecked.")


def test_at_most_three_leads_stand_and_each_applies_to_the_users_text(tmp_path):
    log = RunLog(Task(tmp_path), lambda event: None)
    log.accept("rule", verified("0", "1"), [])
    log.still_failing(["test_b"])
    log.hold_back(Lead(patch("1", after), "search") for after in "22345")
    assert [lead.patch for lead in log.finish("partial").leads] == [patch("0", n) for n in "234"]


def test_progress_and_previews_are_not_saved(tmp_path):
    heard, saved = [], []
    log = RunLog(Task(tmp_path), heard.append, saved.append)
    log.emit(events.Progressed("failures", 1, 2))
    log.preview("model", patch("0", "1"))
    assert (len(heard), saved) == (2, [])
