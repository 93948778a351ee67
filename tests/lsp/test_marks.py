"""A result that is marked as wrong binds later fixes, and hints add up."""

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import ChangedCall, RightResult
from reflexion_engine.store import files
from reflexion_server.lsp.workflows.marking import right_result
from tests.lsp.samples import CALC, edit, lend_model
from tests.store.test_frozen_samples import SAMPLES
from tests.support.lsp_client import FULL, LspClient

REVIEW = "reflexion/review"
THIN = """
    --- calc.py
    def add(a, b):
        return a - b
    --- test_calc.py
    from calc import add


    def test_add():
        assert add(2, 2) == 4
"""


def returning(code):
    return edit("    return a - b", f"    return {code}")


def untested_row(review):
    rows = review["behaviour"] or review["leads"][0]["behaviour"]
    return next(row for row in rows if not row["tested"] and row["after"] != str(summed(row)))


def summed(row):
    return sum(eval(row["call"].removeprefix("add")))


def answer(editor, *typed, choice=None):
    script = list(typed)
    editor.answers["reflexion/input"] = lambda params: script.pop(0)
    editor.answers["reflexion/pick"] = lambda params: choice


def patches_in_turn(editor, *codes):
    """The model gives the next patch only when it is asked for an edit."""
    script = [returning(code) for code in codes]

    def reply(params):
        if "<<<<<<< SEARCH" not in str(params["messages"]):
            return {"text": "VERDICT: CAUSE"}
        return {"text": script.pop(0) if script[1:] else script[0]}

    lend_model(editor).answers["reflexion/complete"] = reply


@pytest.mark.slow
def test_marks_and_hints_add_up_and_outlast_a_restart_until_they_are_cleared(project):
    root = project(THIN)

    def start(*codes):
        editor = LspClient(root, capabilities=FULL)
        editor.settings = {"maxTrials": 2, "cache": False}
        editor.configuration = lambda scope: editor.settings
        patches_in_turn(editor, *codes)
        return editor

    with start("a * b") as editor:
        assert editor.command("fix", hint="Keep it short.")["status"] == "fixed"
        row = untested_row(editor.wait_for(REVIEW))
        assert editor.command("retry", wrong=99)["status"] == "cannot_run"
        patches_in_turn(editor, "b * a")
        outcome = editor.command("retry", wrong=row["number"], hint="No loops.")
        assert (outcome["status"], outcome["leads"]) == ("gave_up", [])
        assert "is marked as wrong" in outcome["attempts"][0]["reason"]
        assert "marks" in editor.all("reflexion/status")[-1]["actions"]

    with start("a * b * 1", "a + b") as editor:
        assert "a + b" in editor.command("fix")["diff"]
        mark = f"`{row['call']}` must not give `{row['after']}`."
        for said in (mark, "Keep it short.", "No loops."):
            assert said in str(editor.all("reflexion/complete")[0])
            assert said in str(editor.wait_for(REVIEW)["summary"])
        picks = [0, None]
        editor.answers["reflexion/pick"] = lambda params: picks.pop(0)
        assert editor.command("marks") == [f"Mark: {mark}", "Hint: No loops."]
        assert editor.command("apply")["applied"]
        assert editor.command("clearMarks") == {"cleared": 1}


@pytest.mark.slow
def test_the_right_result_binds_the_search_and_is_kept_as_a_test(connect):
    editor = connect(THIN, "full")
    patches_in_turn(editor, "a * b")
    editor.command("fix")
    row = untested_row(editor.wait_for(REVIEW))
    answer(editor, None)
    assert editor.command("wrong", wrong=row["number"]) is None
    assert editor.all("reflexion/reviewClosed") == []

    editor.settings = {}
    answer(editor, "[1,", f" {summed(row)} ", choice=0)
    outcome = editor.command("wrong", wrong=row["number"])
    assert "is not a Python value" in editor.all("reflexion/input")[-1]["prompt"]
    assert f"assert {row['call']} == {summed(row)}\n" in editor.text("test_calc.py")
    diffs = [it["diff"] for it in (outcome, *outcome["leads"]) if it["diff"]]
    assert diffs and all("return a + b" in diff for diff in diffs)


@pytest.mark.slow
def test_a_review_that_waited_is_checked_against_a_later_mark(connect):
    editor = connect(THIN, "full", maxTrials=1, cache=False)
    patches_in_turn(editor, "a * b")
    editor.command("fix")
    waiting = editor.wait_for(REVIEW)["id"]
    editor.fix("test_calc.py")
    review = editor.command("review", id=editor.wait_for(REVIEW)["others"][0]["id"])
    editor.command("retry", id=review["id"], wrong=untested_row(review)["number"])
    result = editor.command("apply", id=waiting)
    assert not result["applied"] and "marked as wrong" in result["message"]


@pytest.mark.slow
def test_a_released_versions_review_applies_and_takes_no_mark_that_would_bar_all(project):
    root, [sample] = project(CALC), (SAMPLES / "reviews-1").iterdir()
    stored = files.user_folder("state") / "reviews" / sample.name
    stored.parent.mkdir(parents=True)
    stored.write_text(sample.read_text().replace("/tmp/sample/project", str(root)))
    with LspClient(root, capabilities=FULL) as editor:
        assert editor.command("review")["behaviour"]
        assert "earlier version" in editor.command("retry", wrong=1)["reason"]
        assert editor.command("marks") == []
        assert editor.command("apply")["applied"]


CRASHING = THIN.replace("a - b", "a - b.real.amount").replace("add(2, 2) == 4", "add")
TRACEBACK = """Traceback (most recent call last):
  File "calc.py", line 2, in add
    return a - b.real.amount
AttributeError: 'int' object has no attribute 'amount'
"""


@pytest.mark.slow
def test_a_mark_binds_after_a_traceback_whose_new_test_leaves_no_failure(connect):
    editor = connect(CRASHING, "full", maxTrials=2, cache=False)

    def replies(name, *codes):
        test = f"def {name}():\n    assert add(2, 2) == 4\n\n\ndef test_add():"
        fixes = (edit("    return a - b.real.amount", f"    return {code}") for code in codes)
        script = [edit("def test_add():", test, "test_calc.py"), *fixes]
        lend_model(editor).answers["reflexion/complete"] = lambda params: {
            "text": script.pop(0)
            if script and "<<<<<<< SEARCH" in str(params)
            else "VERDICT: CAUSE"
        }

    replies("test_first", "a * b")
    assert editor.command("fix", traceback=TRACEBACK)["status"] == "fixed"
    assert editor.diagnostics("test_calc.py") == []
    row = untested_row(editor.wait_for(REVIEW))
    replies("test_second", "b * a", "a + b")
    outcome = editor.command("retry", wrong=row["number"], right=str(summed(row)))
    assert "return a + b" in outcome["diff"]
    assert "must give" in outcome["attempts"][1]["reason"]


@pytest.mark.parametrize(
    ("after", "typed", "kind", "text"),
    [
        ("3", " -1.50 ", "literal", "-1.5"),
        ("3", '[1,"a"]', "literal", "[1, 'a']"),
        ("3", "__import__('os').getcwd()", "text", "__import__('os').getcwd()"),
        ("3", "raises ValueError", "exception", "ValueError"),
        ("3", "KeyError('a')", "exception", "KeyError"),
        ("3", "json.JSONDecodeError", "exception", "JSONDecodeError"),
        ("3", "raises bank.errors.Overdrawn", "exception", "Overdrawn"),
        ("Decimal('1')", "Decimal('1.50')", "text", "Decimal('1.50')"),
        ("'1.5'", "1.50", "text", "1.50"),
        ("'x'", "[draft] it's", "text", "[draft] it's"),
        ("'x'", "raises prices", "text", "raises prices"),
        ("'x'", "' a '", "literal", "' a '"),
        ("'x'", "None", "literal", "None"),
    ],
)
def test_what_is_typed_is_text_unless_it_is_clearly_a_literal(after, typed, kind, text):
    assert right_result(typed, ChangedCall("f()", "0", after)) == RightResult(kind, text)


@pytest.mark.parametrize("typed", ["[1,", "1,000", "true", "'a", "[f()]", "1 + 2", "{[]}", "3"])
def test_a_bad_literal_or_the_marked_result_itself_is_refused(typed):
    with pytest.raises(CannotRun, match=r"put it in quotes|that you marked"):
        right_result(typed, ChangedCall("f()", "0", "3"))
