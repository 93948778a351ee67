"""The loop, through real litellm and a scripted server. This proves wiring, not skill."""

import itertools
import threading

import pytest

from reflexion_engine import events
from reflexion_engine.store import lessons
from tests.support.samples import NOTE, RIGHT, STATS, TEST_MEAN, WRONG, edit, returning
from tests.support.scripted_server import Answer, ScriptedServer, Silence


def faults(outcome):
    return [getattr(attempt.verdict, "fault", "verified") for attempt in outcome.attempts]


def evaluations(done):
    return sum(isinstance(e, events.StageStarted) and e.stage == "evaluate" for e in done.events)


def test_a_right_reply_costs_one_call_and_leaves_a_note(run):
    outcome = run(STATS, TEST_MEAN, replies=[RIGHT]).outcome
    assert (outcome.status, outcome.origin, outcome.usage.calls) == ("fixed", "model", 1)
    assert [(n.file, n.line, n.text) for n in outcome.reflections] == [
        ("stats.py", 4, "The divisor counts one value too many.")
    ]


@pytest.mark.slow
def test_a_bare_patch_gets_a_note_from_the_evidence(run):
    (note,) = run(STATS, TEST_MEAN, replies=[returning("total / len(values)")]).outcome.reflections
    assert note.text == "`mean([2, 4, 6])` returned 3.0, but test_mean expects 4."


def test_the_reflection_on_a_wrong_patch_is_in_the_next_prompt(run):
    done = run(STATS, TEST_MEAN, replies=[WRONG, NOTE, RIGHT])
    assert faults(done.outcome) == ["still_failing", "verified"]
    assert [attempt.usage.calls for attempt in done.outcome.attempts] == [1, 1]
    note = done.outcome.reflections[0]
    assert (note.file, note.line, note.attempt) == ("stats.py", 4, 1)
    assert note.lesson == "A mean divides by the count itself."
    assert "+    return total / (len(values) + 2)" in done.prompts[1]
    assert "The divisor is not the number of values." in done.prompts[2]
    assert all(TEST_MEAN in prompt and "assert 3.0 == 4" in prompt for prompt in done.prompts)


@pytest.mark.slow
def test_a_reflection_in_plain_prose_is_accepted(run):
    prose = "Adding to the length only shrinks the quotient further."
    done = run(STATS, TEST_MEAN, replies=[WRONG, prose, RIGHT])
    assert done.outcome.reflections[0].text == prose
    assert prose in done.prompts[2]


@pytest.mark.slow
def test_plain_retries_make_no_reflection(run):
    outcome = run(STATS, TEST_MEAN, replies=[WRONG, RIGHT], reflect=False).outcome
    assert (outcome.status, outcome.usage.calls) == ("fixed", 2)


@pytest.mark.slow
def test_a_regression_goes_back_to_the_reflector(run):
    breaking = RIGHT + edit("stats.py", "    return max(values) - min(values)", "    return 0")
    done = run(STATS, TEST_MEAN, replies=[breaking, "Leave spread alone.", RIGHT])
    assert faults(done.outcome) == ["regression", "verified"]
    assert "test_spread" in done.prompts[1]


@pytest.mark.parametrize(
    ("reply", "fault", "told"),
    [
        ("It looks fine to me.", "no_edit", "changed nothing"),
        (returning("total / (len(values)"), "syntax", "syntax error"),
        (edit("stats.py", "    return nothing_like_it", "    return 1"), "bad_edit", "applied"),
        (edit("test_stats.py", "    assert mean([1, 2]) == 1.5", "    pass"), "refused", "refused"),
        (returning("total / count"), "still_failing", "`count`, which is not defined"),
        (Answer(RIGHT, cut_off=True), "bad_edit", "cut off"),
    ],
)
@pytest.mark.slow
def test_a_plain_cause_gets_its_note_with_no_model_call(run, reply, fault, told):
    done = run(STATS, TEST_MEAN, replies=[reply, RIGHT])
    assert faults(done.outcome) == [fault, "verified"]
    assert done.outcome.usage.calls == 2
    assert told in done.outcome.reflections[0].text
    assert told in done.prompts[1]


def test_a_reply_that_changes_nothing_costs_no_test_run(run):
    same = returning("total / (len(values) + 1)")
    done = run(STATS, TEST_MEAN, replies=[same], max_trials=2)
    assert faults(done.outcome) == ["no_edit", "no_edit"]
    assert evaluations(done) == 0


@pytest.mark.parametrize(
    "patches",
    [
        [WRONG],
        [WRONG, returning("total  /  (len(values) + 2)  # again")],
        [WRONG, returning("total / 7")],
        ["READ stats.py"],
        [edit("stats.py", "    return nothing_like_it", "    return 1")],
    ],
    ids=["same", "equivalent", "A-B-A-B", "action", "unusable"],
)
@pytest.mark.slow
def test_a_model_that_repeats_itself_is_stopped_within_twelve_calls(run, patches):
    cycle = itertools.cycle(patches)
    script = [lambda prompt: NOTE if "Write no patch" in prompt else next(cycle)]
    done = run(STATS, TEST_MEAN, replies=script, max_trials=50, max_calls=100)
    assert done.outcome.status == "gave_up"
    assert "repeats itself" in done.outcome.reason
    assert len(done.prompts) <= 12
    assert evaluations(done) <= len(patches)
    assert any("Review the whole course" in prompt for prompt in done.prompts)


@pytest.mark.slow
def test_prompts_stop_growing_and_a_strategy_reaches_the_actor(run):
    numbers = itertools.count(2)

    def model(prompt):
        number = next(numbers)
        if "Review the whole course" in prompt:
            return f"GOAL: Average the values.\nNEXT: Look at the sum, idea {number}."
        if "Write no patch" in prompt:
            return f"ROOT CAUSE: The offset {number} is no better than the last."
        return returning(f"total / (len(values) + {number})")

    done = run(STATS, TEST_MEAN, replies=[model], max_trials=14, max_calls=100)
    sizes = [len(prompt) for prompt in done.prompts if "SEARCH" in prompt]
    assert "max_trials" in done.outcome.reason
    assert len(sizes) == 14
    assert max(sizes[9:]) < 1.05 * sizes[8]
    assert "Strategy: Average the values." in done.prompts[-2]
    assert sum(note.kind == "strategic" for note in done.outcome.reflections) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply", ["GIVE UP: The mean of 2, 4 and 6 is not 5.", "The test is wrong: the mean is not 5."]
)
def test_the_model_may_say_that_the_test_is_wrong(run, reply):
    outcome = run(STATS.replace("== 4", "== 5"), TEST_MEAN, replies=[reply]).outcome
    assert (outcome.status, outcome.usage.calls) == ("gave_up", 1)
    (note,) = outcome.reflections
    assert (note.file, note.line) == ("test_stats.py", 5)
    assert "is not 5" in note.text
    assert "is not 5" in outcome.reason


def test_a_run_that_meets_a_limit_keeps_its_notes(run):
    outcome = run(STATS, TEST_MEAN, replies=[WRONG], max_calls=1).outcome
    assert outcome.status == "gave_up"
    assert "max_calls" in outcome.reason
    assert [note.kind for note in outcome.reflections] == ["tactical", "diagnosis"]


PARSER = """
--- parser.py
def parse(text):
    return int(text)
--- test_parser.py
from parser import parse


def test_thousands():
    assert parse("1,000") > 0
"""
SWALLOW = edit(
    "parser.py",
    "    return int(text)",
    "    try:\n        return int(text)\n    except Exception:\n        return 1",
)
SYMPTOM = "VERDICT: SYMPTOM\nREASON: Any bad text now gives 1."


@pytest.mark.slow
def test_a_bad_review_sends_the_loop_on(run):
    honest = edit("parser.py", "    return int(text)", '    return int(text.replace(",", ""))')
    outcome = run(PARSER, replies=[SWALLOW, SYMPTOM, honest]).outcome
    assert faults(outcome) == ["review", "verified"]
    assert "replace" in outcome.patch.diff()
    assert outcome.warnings == ()


@pytest.mark.slow
def test_a_badly_reviewed_patch_is_kept_as_a_fallback(run):
    outcome = run(PARSER, replies=[SWALLOW, SYMPTOM, "No idea."], max_trials=2).outcome
    assert outcome.status == "fixed"
    assert any("Any bad text now gives 1." in warning for warning in outcome.warnings)


@pytest.mark.slow
def test_a_good_review_ends_the_run_and_keeps_the_warning(run):
    outcome = run(PARSER, replies=[SWALLOW, "VERDICT: CAUSE\nREASON: Fine."]).outcome
    assert (outcome.status, outcome.usage.calls) == ("fixed", 2)
    assert outcome.warnings


@pytest.mark.slow
def test_a_patch_that_fixes_the_siblings_too_is_preferred(run):
    text = """
    --- sign.py
    def size(number):
        return number
    --- test_sign.py
    import pytest
    from sign import size

    @pytest.mark.parametrize("number", [-2.5, -30])
    def test_size(number):
        assert size(number) > 0
    """
    narrow = edit("sign.py", "    return number", "    return number + 7")
    whole = edit("sign.py", "    return number", "    return abs(number)")
    case = "test_sign.py::test_size[-2.5]"
    assert "abs" in run(text, case, replies=[narrow, NOTE, whole]).outcome.patch.diff()
    outcome = run(text, case, replies=[narrow], max_trials=1).outcome
    assert outcome.status == "fixed"
    assert any("[-30]" in warning for warning in outcome.warnings)


@pytest.mark.slow
def test_the_same_run_again_is_free_and_a_retry_is_not(run, project):
    root = project(STATS)
    with ScriptedServer([WRONG, NOTE, RIGHT]) as server:
        calls = [
            run(root, TEST_MEAN, server=server, task={"fresh": fresh}).outcome.usage.calls
            for fresh in (False, False, True)
        ]
    assert calls == [3, 0, 1]


@pytest.mark.slow
def test_a_hint_and_a_discarded_patch_reach_the_model(run, project):
    root = project(STATS)
    first = run(root, TEST_MEAN, replies=[RIGHT]).outcome.patch
    task = {"hint": "Use statistics.", "discarded": (first,), "fresh": True}
    done = run(root, TEST_MEAN, replies=[RIGHT, returning("total / float(len(values))")], task=task)
    assert faults(done.outcome) == ["repeated", "verified"]
    assert "The user says: Use statistics." in done.prompts[0]


@pytest.mark.slow
def test_a_lesson_is_recalled_when_the_same_code_fails_again(run, project):
    root = project(STATS)
    lessons.remember(root, run(root, TEST_MEAN, replies=[RIGHT]).outcome)
    assert "one value too many" in run(root, TEST_MEAN, replies=[RIGHT]).prompts[0]
    assert "one value too many" not in run(root, TEST_MEAN, replies=[RIGHT], cache=False).prompts[0]


@pytest.mark.slow
def test_notes_are_in_the_chosen_language(run):
    note = "位置：stats.py:4\n根本原因：除数比元素个数多了一。\n下一步：直接除以元素个数。"
    done = run(STATS, TEST_MEAN, replies=["Hm.", WRONG, note, RIGHT], language="Chinese")
    assert "in Chinese" in done.prompts[2]
    texts = [note.text for note in done.outcome.reflections]
    assert texts[0].startswith("回复没有做任何修改")
    assert texts[1] == "除数比元素个数多了一。 直接除以元素个数。"


@pytest.mark.slow
def test_a_well_supported_slip_is_fixed_with_no_call(run):
    text = STATS.replace("total / (len(values) + 1)", "totl / len(values)")
    outcome = run(text, TEST_MEAN, replies=[WRONG], search=True).outcome
    assert (outcome.status, outcome.origin, outcome.usage.calls) == ("fixed", "rule", 0)


def test_cancel_stops_a_call_to_the_model(run):
    cancel = threading.Event()

    def silent(_prompt):
        cancel.set()
        return Silence()

    done = run(STATS, TEST_MEAN, replies=[silent], cancel=cancel)
    assert done.outcome.status == "cancelled"
    assert done.events[-1] == events.Finished(done.outcome)


@pytest.mark.slow
def test_the_time_limit_stops_a_running_test(run):
    text = "--- test_slow.py\nimport time\n\ndef test_slow():\n    time.sleep(600)\n"
    outcome = run(text, timeout=1.0).outcome
    assert outcome.status == "gave_up"
    assert "--timeout" in outcome.reason


def test_a_long_reason_for_giving_up_is_kept_whole(run):
    reason = " ".join(f"Point {number} shows that the test is stale." for number in range(30))
    outcome = run(STATS, TEST_MEAN, replies=[f"GIVE UP: {reason}"]).outcome
    assert outcome.reason.endswith(reason)
    assert len(outcome.reflections[0].text) <= 280


def test_a_patch_that_needs_a_package_names_it_and_the_command(run):
    needs = edit("stats.py", "    total = sum(values)", "    import frobnicator\n    total = 0")
    outcome = run(STATS, TEST_MEAN, replies=[needs, "NEEDS: frobnicator"], reflect=False).outcome
    assert outcome.status == "gave_up"
    assert all("-m pip install frobnicator" in text for text in (outcome.reason, *outcome.warnings))
    assert len(outcome.warnings) == 1
