"""Doubts, changed calls and leads, as the terminal, the report and the JSON give them."""

import time
from dataclasses import replace

from reflexion_engine import events
from reflexion_engine.records import ChangedCall, Doubt, Lead, Outcome, Verification
from reflexion_engine.store.codec import decode, encode
from reflexion_server.cli import terminal
from reflexion_server.cli.arguments import flag_settings, parse_arguments
from reflexion_server.outcome_json import outcome_json
from reflexion_server.report import render_report
from tests.support.sample_run import OUTCOME

DOUBT = Doubt("silenced", "It swallows every error.", "stats.py", 2)
ROWS = (ChangedCall("mean([1 | 2])", "ZeroDivisionError", "3.0"),)
DOUBTED = replace(
    OUTCOME,
    warnings=(DOUBT.text, "The copy is large."),
    doubts=(DOUBT,),
    behaviour=ROWS,
    behaviour_note="No varied calls were made.",
    verification=Verification(1, 2, unchecked=("test_mail.py::test_send",)),
)
GUESSED = Outcome("gave_up", "Unsure.", leads=(Lead(OUTCOME.patch, "search", (DOUBT,), ROWS),))


def shown(outcome, capfd):
    screen = terminal.Terminal()
    screen.print_diff(outcome.patch)
    screen.summarise(outcome, applied=False)
    return capfd.readouterr()


def test_a_doubted_patch_shows_each_thing_once(capfd):
    screen, report = shown(DOUBTED, capfd).err, render_report(DOUBTED)
    for text in (DOUBT.text, "The copy is large.", "No varied calls", "test_mail.py::test_send"):
        assert screen.count(text) == report.count(text) == 1
    assert "Changes  mean([1 | 2]): ZeroDivisionError -> 3.0\n" in screen
    assert "Doubt    [silenced] It swallows" in screen and "with 1 doubt;" in screen
    assert "- `silenced` at `stats.py:2`: It swallows" in report
    assert "| `mean([1 \\| 2])` | `ZeroDivisionError` | `3.0` | no |" in report


def test_a_lead_is_marked_as_a_guess_and_is_never_the_patch(capfd):
    out, screen = shown(GUESSED, capfd)
    assert out == outcome_json(GUESSED)["diff"] == ""
    assert "Unproved Lead 1" in screen and "| +    return sum(xs) / len(xs)" in screen
    report = render_report(GUESSED)
    assert "## Unproved leads" in report and "## Patch" not in report


def test_a_saved_outcome_gives_the_same_json():
    for outcome in (DOUBTED, GUESSED):
        assert outcome_json(decode(Outcome, encode(outcome))) == outcome_json(outcome)


def test_strict_is_a_setting_only_when_given():
    assert flag_settings(parse_arguments(["fix", "--strict"])) == {"strict": True}
    assert flag_settings(parse_arguments(["fix"])) == {}


def test_a_pipe_is_told_what_a_silent_stage_is_doing(capfd, monkeypatch):
    monkeypatch.setattr(terminal, "_SILENCE_SECONDS", 0.01)
    screen, expected = "", "Working  Testing the patch (attempt 2), 340 of 5,200 tests ("
    with terminal.Terminal() as view:
        view.show(events.StageStarted("evaluate", 2))
        view.show(events.Progressed("tests", 340, 5200))
        for _ in range(3000):
            if expected in (screen := screen + capfd.readouterr().err):
                break
            time.sleep(0.01)
    assert expected in screen
