import pytest

from reflexion_engine.store.lessons import all_lessons
from tests.lsp.samples import OTHER, RIGHT, SWALLOW, SWALLOWED, TWO_BUGS, after
from tests.support.projects import read_tree


@pytest.fixture
def reviewing(connect):
    """An editor that shows a review of the fix for `test_add`."""
    editor = connect(kind="reviewing")
    editor.open("calc.py")
    assert editor.fix("test_calc.py")["status"] == "fixed"
    return editor


def endings(editor, kind):
    statuses = editor.all("reflexion/status")
    return [s for s in statuses if (s["state"], s["kind"]) == ("finished", kind)]


@pytest.mark.slow
def test_nothing_is_touched_until_the_review_is_accepted(reviewing):
    editor, before = reviewing, read_tree(reviewing.root)
    (review,) = editor.all("reflexion/review")
    assert review["title"] == "Fix for test_add"
    assert review["summary"][:2] == [
        "Found by search, with no model.",
        "Checked against 2 of 2 tests.",
    ]
    assert review["summary"][2].startswith("Isolation: ")
    assert review["summary"][3] == "Cost: nothing."
    assert "+    return a + b\n" in review["diff"]
    (file,) = review["files"]
    assert file["before"] == editor.text("calc.py")
    assert editor.command("review") == review
    assert editor.all("workspace/applyEdit") == editor.messages() == []

    assert editor.command("apply")["applied"]
    assert editor.text("calc.py") == file["after"]
    assert editor.all("reflexion/reviewClosed") == [{"id": review["id"], "reason": "applied"}]
    applied = editor.wait_for("reflexion/applied")
    assert (applied["save"], applied["unsaved"]) == ([editor.uri("calc.py")], [])
    assert endings(editor, "verify") == []
    assert read_tree(editor.root) == before
    assert not editor.command("apply")["applied"]


@pytest.mark.slow
def test_apply_asked_for_twice_edits_once(reviewing):
    requests = [reviewing.start("apply"), reviewing.start("apply")]
    assert [request.result()["applied"] for request in requests] == [True, False]
    assert len(reviewing.all("workspace/applyEdit")) == 1


@pytest.mark.slow
def test_typing_during_the_review_is_rebased_and_tested_again(reviewing):
    reviewing.type("calc.py", "", "# typed\n")
    assert reviewing.command("apply")["applied"]
    assert reviewing.text("calc.py").startswith(
        "# typed\nRATE = 2\n\n\ndef add(a, b):\n    return a + b\n"
    )
    assert [ending["status"] for ending in endings(reviewing, "verify")] == ["fixed"]
    applied = reviewing.wait_for("reflexion/applied")
    assert (applied["save"], applied["unsaved"]) == ([], [reviewing.uri("calc.py")])
    assert "calc.py had other unsaved changes, so it is not saved." in applied["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("calc.py", "a - b", "a - b - 1", "have been edited"),
        ("calc.py", "(a, b):\n", "(a, b):\n    b = b + 1\n", "no longer holds"),
        ("test_calc.py", "== 8", "== 80", "no longer holds"),
        ("calc.py", "(a, b):\n", "(a, b):\n    b = -b\n", "passes without the fix"),
    ],
)
def test_typing_that_spoils_the_patch_is_refused_with_a_retry(reviewing, path, old, new, cause):
    reviewing.type(path, old, new)
    assert not reviewing.command("apply")["applied"]
    assert reviewing.all("workspace/applyEdit") == []
    assert reviewing.wait_for("reflexion/reviewClosed")["reason"] == "stale"
    (ending,) = endings(reviewing, "verify")
    assert (ending["status"], ending["actions"]) == ("stale", ["retry"])
    assert cause in ending["message"]


@pytest.mark.slow
def test_a_file_changed_on_disk_during_the_review_is_rebased(reviewing):
    reviewing.close("calc.py")
    file = reviewing.root / "calc.py"
    file.write_text("# pulled\n" + file.read_text())
    assert reviewing.command("apply")["applied"]
    assert reviewing.text("calc.py") == file.read_text().replace("a - b", "a + b")


@pytest.mark.slow
def test_a_test_changed_on_disk_during_the_review_is_run_again(reviewing):
    file = reviewing.root / "test_calc.py"
    file.write_text(file.read_text().replace("== 8", "== 80"))
    assert "no longer holds" in reviewing.command("apply")["message"]


@pytest.mark.slow
def test_a_keystroke_that_races_the_edit_leads_to_another_round(reviewing):
    def type_first(params):
        reviewing.answers["workspace/applyEdit"] = reviewing.apply_edit
        reviewing.type("calc.py", "", "# late\n")
        return reviewing.apply_edit(params)

    reviewing.answers["workspace/applyEdit"] = type_first
    assert reviewing.command("apply")["applied"]
    assert reviewing.text("calc.py").startswith(
        "# late\nRATE = 2\n\n\ndef add(a, b):\n    return a + b\n"
    )


@pytest.mark.slow
def test_an_edit_that_the_editor_refuses_stays_in_review(reviewing):
    refusal = {"applied": False, "failureReason": "calc.py is read-only"}
    reviewing.answers["workspace/applyEdit"] = lambda params: refusal
    assert not reviewing.command("apply")["applied"]
    assert "calc.py is read-only. It is still in review." in reviewing.messages()[-1]
    assert reviewing.command("discard") == {"discarded": True}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["usual", "reviewing"])
def test_typing_during_the_run_is_rebased(connect, model, kind):
    editor = connect(kind=kind)
    model(editor, after(lambda: editor.type("calc.py", "", "# typed\n"), RIGHT))
    outcome = editor.fix("test_calc.py")
    assert (outcome["status"], outcome["usage"]["calls"]) == ("fixed", 1)
    assert "@@ -3,7 +3,7 @@" in outcome["diff"]
    if kind == "reviewing":
        assert editor.wait_for("reflexion/review")["files"][0]["before"] == editor.text("calc.py")
        editor.command("apply")
    assert editor.text("calc.py").startswith(
        "# typed\nRATE = 2\n\n\ndef add(a, b):\n    return a + b\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new"), [("calc.py", "a - b", "b - a"), ("test_calc.py", "== 8", "== 80")]
)
def test_typing_during_the_run_that_spoils_the_patch_is_refused(connect, model, path, old, new):
    editor = connect()
    model(editor, after(lambda: editor.type(path, old, new), RIGHT))
    outcome = editor.fix("test_calc.py")
    assert (outcome["status"], outcome["diff"]) == ("gave_up", "")
    assert editor.all("workspace/applyEdit") == []
    assert editor.messages()[-1].endswith("Run Reflexion fix again to retry.")


@pytest.mark.slow
def test_a_retry_carries_the_hint_and_offers_something_else(connect, model):
    editor = connect(kind="reviewing")
    server = model(editor, lambda prompt: OTHER if "use sum" in prompt else RIGHT)
    editor.fix("test_calc.py")
    outcome = editor.command("retry", hint="Please use sum")
    assert "sum([a, b])" in outcome["diff"]
    assert editor.wait_for("reflexion/reviewClosed")["reason"] == "retried"
    assert "Please use sum" in server.prompts[-1]
    *_, cost, hint = editor.all("reflexion/review")[-1]["summary"]
    assert "1 model call" in cost and hint == "Hint: Please use sum"


@pytest.mark.slow
def test_a_retry_does_not_offer_the_discarded_patch_again(reviewing):
    first = reviewing.wait_for("reflexion/review")["diff"]
    reviewing.settings["search_seconds"] = 2
    reviewing.command("discard")
    assert reviewing.command("retry")["diff"] != first


@pytest.mark.slow
def test_a_new_fix_after_a_discard_asks_the_model_afresh(connect, model):
    editor = connect(kind="reviewing")
    model(editor, RIGHT, OTHER)
    editor.fix("test_calc.py")
    editor.command("discard")
    assert "sum([a, b])" in editor.fix("test_calc.py")["diff"]


@pytest.mark.slow
def test_only_an_applied_fix_leaves_a_lesson(connect, model, monkeypatch):
    editor = connect(kind="reviewing")
    for name, folder in editor.user_folders.items():
        monkeypatch.setenv(name, folder)
    model(editor, "The operator was wrong.\n\n" + RIGHT)
    editor.fix("test_calc.py")
    assert all_lessons(editor.root) == []
    editor.command("apply")
    assert [lesson.function for lesson in all_lessons(editor.root)] == ["add"]


def test_auto_apply_skips_the_review(connect):
    editor = connect(kind="reviewing", autoApply=True)
    editor.fix("test_calc.py")
    assert editor.all("reflexion/review") == []
    assert "Isolation: " in editor.wait_for("reflexion/applied")["message"]


@pytest.mark.slow
def test_the_earlier_review_returns_when_the_newer_closes(connect):
    editor = connect(TWO_BUGS, "reviewing")
    editor.fix("test_calc.py", "def test_add")
    editor.fix("test_calc.py", "def test_double")
    assert editor.command("apply")["applied"]
    titles = [review["title"] for review in editor.all("reflexion/review")]
    assert titles == ["Fix for test_add", "Fix for test_double", "Fix for test_add"]
    assert editor.command("apply")["applied"]
    assert editor.command("run")["passed"] == 2


@pytest.mark.slow
def test_a_new_fix_for_the_same_test_supersedes_the_review(reviewing):
    reviewing.fix("test_calc.py")
    assert reviewing.wait_for("reflexion/reviewClosed")["reason"] == "superseded"
    reviewing.command("discard")
    assert reviewing.command("review") is None


@pytest.mark.slow
def test_a_doubted_patch_is_reviewed_in_spite_of_auto_apply(connect, model):
    editor = connect(SWALLOWED, "reviewing", autoApply=True)
    model(editor, SWALLOW, "ACCEPT")
    outcome = editor.fix("test_calc.py")
    assert editor.wait_for("reflexion/review")["warnings"] == outcome["warnings"] != []
    assert editor.all("workspace/applyEdit") == []


@pytest.mark.slow
def test_a_client_without_review_is_told_the_doubts(connect, model):
    editor = connect(SWALLOWED)
    model(editor, SWALLOW, "ACCEPT")
    (doubt,) = editor.fix("test_calc.py")["warnings"]
    message = editor.wait_for("window/showMessage")
    assert message["type"] == 2
    assert doubt in message["message"]
