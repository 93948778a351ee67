"""Updating a test, starting from a traceback, and verifying, through the protocol."""

import subprocess

import pytest

from tests.lsp.samples import CALC, lend_model

SOUND = CALC.replace("a - b", "a + b")


def committed(editor):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=editor.root, check=True, capture_output=True)
    return editor


@pytest.mark.slow
def test_a_stale_test_is_updated_and_proved_again_after_typing(connect):
    editor = connect(SOUND.replace("RATE = 2", "RATE = 3"), "full")
    update = editor.actions("test_calc.py", "def test_double")[-1]
    assert editor.start_command(update["command"]).result()["status"] == "updated"
    review = editor.wait_for("reflexion/review")
    assert review["title"] == "Test update for test_double"
    assert review["expectations"] == ["test_calc.py:10  8 -> 12"]
    editor.type("calc.py", "", "# typed\n")
    assert editor.command("apply")["applied"]
    assert "double(4) == 12" in editor.text("test_calc.py")


def test_a_traceback_reaches_the_engine_whatever_the_cursor_is_on(connect):
    editor = lend_model(connect(SOUND, "full"), "")
    outcome = editor.command("fix", uri=editor.uri("test_calc.py"), line=4, traceback="Not one.")
    assert outcome["status"] == "cannot_run" and "traceback" in outcome["reason"].lower()
    assert editor.all("reflexion/status")[0]["title"] == "Reflexion fix: the traceback"


@pytest.mark.slow
def test_verify_marks_what_stands_against_an_unsaved_change(connect):
    editor = committed(connect(SOUND, "full"))
    editor.type("calc.py", "a + b", "a - b")
    assert editor.command("verify")["status"] == "rejected"
    assert [mark["severity"] for mark in editor.diagnostics("test_calc.py")] == [1]
    assert "Rejected, for 1 reason" in editor.command("report")["markdown"]

    editor.type("calc.py", "a - b", "a + b")
    editor.type("calc.py", "RATE = 2", "RATE = 3")
    editor.type("test_calc.py", "double(4) == 8", "double(4) == 12")
    assert editor.command("verify")["status"] == "verified"
    (doubt,) = editor.diagnostics("test_calc.py")
    assert (doubt["severity"], doubt["code"]) == (2, "changed_expectation")


@pytest.mark.slow
def test_an_open_tab_does_not_keep_a_renamed_file(connect):
    editor = committed(connect(SOUND, "full"))
    editor.open("calc.py")
    editor.catch_up()
    (editor.root / "calc.py").rename(editor.root / "sums.py")
    assert editor.command("verify")["status"] == "rejected"
    assert editor.command("run")["passed"] == 0


@pytest.mark.slow
def test_a_restored_tab_does_not_bring_back_a_deleted_file(connect):
    editor = committed(connect(SOUND, "full"))
    text = (editor.root / "calc.py").read_text()
    (editor.root / "calc.py").unlink()
    editor.open("calc.py", text)
    assert editor.command("verify")["status"] == "rejected"


@pytest.mark.slow
def test_a_new_buffer_counts_until_it_has_been_saved_and_deleted(connect):
    editor = connect(SOUND, "full")
    editor.open("test_new.py", "def test_new():\n    pass\n")
    assert editor.command("run")["passed"] == 3
    editor.save("test_new.py")
    editor.catch_up()
    (editor.root / "test_new.py").unlink()
    assert editor.command("run")["passed"] == 2


@pytest.mark.slow
def test_the_editor_can_tell_of_a_deleted_file_that_the_server_never_saw(connect):
    editor = connect(SOUND, "full")
    for name, unsaved, said in (("test_a.py", False, "2 passed"), ("test_b.py", True, "deleted")):
        editor.open(name, "def test_new():\n    pass\n")
        editor.notify("reflexion/deleted", {"uri": editor.uri(name), "unsaved": unsaved})
        assert said in editor.command("run")["message"]


def test_unsaved_edits_to_a_deleted_file_stop_every_job(connect):
    editor = connect(SOUND, "full")
    editor.type("calc.py", "", "# typed\n")
    editor.catch_up()
    (editor.root / "calc.py").unlink()
    for job, field in (("verify", "reason"), ("fix", "reason"), ("run", "message")):
        assert "calc.py was deleted or renamed" in editor.command(job)[field]


READS_DATA = """
    --- rate.json
    2
    --- test_rate.py
    import os

    def test_rate():
        assert int(open("rate.json").read()) == 2
        assert not os.path.exists(".env")
"""


@pytest.mark.slow
def test_an_unsaved_edit_to_a_data_file_counts(connect):
    editor = committed(connect(READS_DATA, "full"))
    editor.open(".env", "TOKEN=typed\n")
    editor.type(".git/COMMIT_EDITMSG", "", "Typed ")
    assert editor.command("verify")["status"] == "nothing_to_verify"
    assert editor.command("run")["passed"] == 1
    editor.type("rate.json", "2", "3")
    assert editor.command("verify")["status"] == "rejected"


def test_an_edited_data_file_in_another_encoding_must_be_saved(connect):
    editor = connect({"names.csv": "Zoë\n".encode("utf-16")}, "full")
    editor.open("names.csv", "Zoë\nAda\n")
    assert "is not UTF-8. Save it first." in editor.command("verify")["reason"]


def verify_inconclusively(editor):
    """Verifies a harmless edit, and returns the closing status and the report."""
    committed(editor).type("calc.py", "a * RATE", "RATE * a")
    assert editor.command("verify")["status"] == "inconclusive"
    report = editor.command("report")["markdown"]
    ended = editor.all("reflexion/status")[-1]
    assert ended["level"] == "warning"
    for text in (ended["message"], report):
        assert "Inconclusive" in text and "The change is not verified." in text
        assert "--" not in text.replace("\\", "") and "None" not in text
    return ended, report


@pytest.mark.slow
def test_a_test_that_was_red_already_is_marked_with_its_cure(connect):
    editor = connect(CALC, "full")
    ended, _ = verify_inconclusively(editor)
    (mark,) = editor.diagnostics("test_calc.py")
    assert (mark["severity"], mark["code"]) == (2, "suite_red")
    assert "known failure" in mark["message"] and "allow" in ended["actions"]
    editor.answers["reflexion/pick"] = lambda params: 0
    assert editor.command("allow", id=ended["id"])["outcome"]["status"] == "verified"


@pytest.mark.slow
def test_a_verdict_that_ran_out_of_time_offers_the_limit(connect):
    endless = "--- test_wait.py\nimport time\n\ndef test_wait():\n    time.sleep(600)\n"
    ended, report = verify_inconclusively(connect(SOUND + endless, "full", timeout=6))
    assert "reflexion.timeout" in ended["message"] and "reflexion.timeout" in report
    assert ended["setting"] == "timeout"
