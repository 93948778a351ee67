"""What a review shows of the proof, and how a patch lasts through typing, undo and restarts."""

import threading

import pytest

from reflexion_engine.store.lessons import all_lessons
from tests.lsp.samples import CALC, RIGHT, SWALLOW, SWALLOWED, edit, lend_model
from tests.support.lsp_client import FULL, NO_ANSWER, PATIENCE, LspClient

REVIEW = "reflexion/review"


@pytest.fixture
def editor(connect):
    editor = lend_model(connect(kind="full"), RIGHT)
    assert editor.fix("test_calc.py")["status"] == "fixed"
    return editor


def last_status(editor):
    return editor.all("reflexion/status")[-1]


@pytest.mark.slow
def test_a_lead_is_shown_as_one_and_never_applied(connect):
    editor = connect(SWALLOWED, "full", autoApply=True, strict=True, maxTrials=1)
    lend_model(editor, SWALLOW, "ACCEPT")
    outcome = editor.fix("test_calc.py")
    assert (outcome["status"], outcome["diff"]) == ("gave_up", "")
    review = editor.wait_for(REVIEW)
    assert (review["state"], review["title"]) == ("leads", "Unproved leads for test_parse")
    assert [file["path"] for file in review["files"]] == ["Lead 1/calc.py"]
    assert review["leads"][0]["doubts"][0]["kind"] == "silenced"
    assert "review" in last_status(editor)["actions"]
    assert not editor.command("apply")["applied"]
    assert editor.all("workspace/applyEdit") == []


@pytest.mark.slow
def test_a_second_review_waits_behind_the_first(connect):
    editor = connect(CALC.replace("a * RATE", "a * RAET"), "full")
    editor.fix("test_calc.py", "def test_add")
    editor.fix("test_calc.py", "def test_double")
    review, status = editor.wait_for(REVIEW), last_status(editor)
    assert review["title"] == "Fix for test_add"
    assert review["others"] == [
        {"id": status["id"], "title": "Fix for test_double", "folder": "project"}
    ]
    assert (status["level"], status["actions"]) == ("info", ["review"])
    assert editor.command("review", id=status["id"])["others"][0]["id"] == review["id"]


@pytest.mark.slow
def test_the_patch_waits_for_a_half_typed_line_and_a_read_only_file(editor):
    def refusal():
        answer = editor.command("apply")
        assert not answer["applied"] and "The fix is kept" in answer["message"]
        return answer["message"]

    (editor.root / "calc.py").chmod(0o444)
    assert "calc.py is read-only" in refusal()
    (editor.root / "calc.py").chmod(0o644)
    editor.type("calc.py", "a * RATE", "a * (RATE")
    assert "calc.py does not parse at line 9" in refusal()
    editor.type("calc.py", "a * (RATE", "a * RATE\nRAT")
    assert "does not load" in refusal()
    editor.type("calc.py", "\nRAT\n", "\n")
    assert editor.command("apply")["applied"]


@pytest.mark.slow
def test_a_new_file_on_disk_is_part_of_the_proof(editor):
    test = "from calc import add\n\ndef test_old():\n    assert add(5, 3) == 2\n"
    (editor.root / "test_new.py").write_text(test)
    assert "no longer holds" in editor.command("apply")["message"]


@pytest.mark.slow
def test_an_unsaved_buffer_that_the_proof_used_is_named(connect):
    editor = lend_model(connect(kind="full"), RIGHT)
    editor.type("test_calc.py", "== 5", "== 2 + 3")
    editor.fix("test_calc.py")
    editor.command("apply")
    applied = editor.wait_for("reflexion/applied")
    assert (applied["needed"], applied["level"]) == ([editor.uri("test_calc.py")], "warning")
    assert "unsaved changes to test_calc.py" in applied["message"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["discard", "undo", "keys"])
def test_a_patch_that_is_taken_back_loses_its_note_and_lesson(editor, monkeypatch, how):
    for name, folder in editor.user_folders.items():
        monkeypatch.setenv(name, folder)
    before = editor.text("calc.py")
    assert editor.command("notes")
    if how == "discard":
        editor.command("discard")
    else:
        editor.command("apply")
        assert all_lessons(editor.root)
    if how == "undo":
        editor.type("calc.py", "a + b", "a + b  # mine")
        assert not editor.command("undo")["undone"]
        editor.type("calc.py", "  # mine", "")
        assert editor.command("undo")["undone"]
    elif how == "keys":
        editor.type("calc.py", "a + b", "a - b")
        editor.command("run")  # The lesson goes in the background meanwhile.
    assert editor.text("calc.py") == before
    assert editor.command("notes") == all_lessons(editor.root) == []
    assert not editor.command("undo")["undone"]
    if how == "keys":
        editor.type("calc.py", "a - b", "a + b")  # The editor's redo.
        assert editor.command("undo")["undone"]


SLOW = """--- test_slow.py
import time
from calc import add

def test_slow():
    if add(1, 1):
        time.sleep(3)
    assert add(9, 0) == 9
"""


@pytest.mark.extra
@pytest.mark.slow
def test_a_slow_suite_shows_the_patch_early_and_withdraws_it_on_a_regression(connect):
    editor = connect(CALC + SLOW, "full")
    lend_model(editor, edit("    return a - b", "    return a + b if b else 0"), "Zero.", RIGHT)
    fixing = editor.start_fix("test_calc.py")
    preview = editor.wait_for(REVIEW)
    assert preview["state"] == "checking" and "if b else 0" in preview["diff"]
    assert not editor.command("apply")["applied"]
    assert fixing.result(PATIENCE)["status"] == "fixed"
    assert editor.all("reflexion/reviewClosed") == [{"id": preview["id"], "reason": "withdrawn"}]
    assert any("is withdrawn" in text and "test_slow" in text for text in editor.messages())
    assert [review["state"] for review in editor.all(REVIEW)] == ["checking", "checking", "proved"]


@pytest.mark.slow
def test_a_second_run_leaves_the_review_until_it_has_a_patch_and_ends_with_an_apply(editor):
    review = editor.wait_for(REVIEW)
    for job, verb in (("fix", "cancel"), ("portTests", "cancel"), ("fix", "apply")):
        asked = threading.Event()
        editor.settings["cache"] = False
        editor.answers["reflexion/complete"] = lambda params, it=asked: it.set() or NO_ANSWER
        again = editor.start(job, id=review["id"])
        assert asked.wait(PATIENCE)
        assert editor.command("review")["id"] == review["id"]
        editor.command(verb)
        assert again.result(PATIENCE)["status"] == "cancelled"
    assert editor.all("reflexion/reviewClosed") == [{"id": review["id"], "reason": "applied"}]


THIRD = "--- test_third.py\nfrom calc import RATE\n\ndef test_third():\n    assert RATE == 3\n"


@pytest.mark.slow
def test_a_restart_brings_back_reviews_marks_and_undo_and_announces_the_lost_run(project):
    root = project(CALC.replace("a * RATE", "a * RAET") + THIRD)
    files, before = ("calc.py", "test_calc.py", "test_third.py"), (root / "calc.py").read_text()

    def marks(editor):
        found = (mark for file in files for mark in editor.diagnostics(file))
        return sorted((it["message"], it["range"]["start"]["line"], it["code"]) for it in found)

    with LspClient(root, capabilities=FULL) as editor:
        editor.settings = {}
        editor.configuration = lambda scope: editor.settings
        editor.fix("test_calc.py", "def test_double")
        editor.command("apply")
        editor.save("calc.py")
        lend_model(editor, RIGHT).fix("test_calc.py")
        review, asked = editor.wait_for(REVIEW), threading.Event()
        editor.answers["reflexion/complete"] = lambda params: asked.set() or NO_ANSWER
        editor.start_fix("test_third.py")
        assert asked.wait(PATIENCE)
        shown, hover = marks(editor), editor.hover("calc.py", "a - b")
        assert {code for *_, code in shown} == {"note", "failure"} and "+    return a + b" in hover
    with LspClient(root, capabilities=FULL) as editor:
        assert editor.command("review") == review
        assert (marks(editor), editor.hover("calc.py", "a - b")) == (shown, hover)
        lost = editor.wait_for("reflexion/status", lambda status: "was lost" in status["message"])
        assert "test_third" in lost["message"] and lost["actions"] == ["retry"]

    test = root / "test_third.py"
    test.write_text("# Pulled.\n" + test.read_text())
    with LspClient(root, capabilities=FULL) as editor:
        assert editor.command("undo")["undone"]
        assert editor.text("calc.py") == before
        [failure] = editor.diagnostics("test_third.py")
        assert failure["message"].startswith("Out of date")
        assert editor.marked_text("test_third.py", failure) == "assert RATE == 3"
        assert editor.command("review")["id"] == review["id"]
        assert not any("was lost" in it["message"] for it in editor.all("reflexion/status"))
