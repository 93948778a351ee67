"""One state for each test, whichever job ran it, and advice that suits an editor."""

import ast
import re
from pathlib import Path

import pytest

import reflexion_engine
from tests.lsp.samples import CALC, edit, lend_model
from tests.lsp.test_other_jobs import SOUND, committed


def said(editor, path="test_calc.py"):
    return [mark["message"] for mark in editor.diagnostics(path)]


def last_status(editor):
    editor.catch_up()
    return editor.all("reflexion/status")[-1]


@pytest.mark.slow
def test_the_newest_result_replaces_the_others_and_an_edit_dates_it(connect):
    editor = committed(connect(SOUND, "full"))
    editor.type("calc.py", "a + b", "a - b")
    editor.command("run")
    assert last_status(editor)["actions"] == ["why"]
    editor.command("verify")
    (verdict,) = said(editor)
    assert "fails now" in verdict

    editor.type("calc.py", "a - b", "a + b")
    assert said(editor) == [f"Out of date: {verdict}"]
    editor.type("calc.py", "a + b", "a - b")
    assert said(editor) == [verdict]
    editor.command("run", uri=editor.uri("test_calc.py"), name="test_double")
    assert said(editor) == [verdict]

    why = next(it for it in editor.actions("test_calc.py", "def test_add") if "Why" in it["title"])
    assert editor.start_command(why["command"]).result()["status"] == "explained"
    (cause,) = editor.diagnostics("calc.py")
    assert (cause["code"], editor.marked_text("calc.py", cause)) == ("cause", "return a - b")

    editor.fix("test_calc.py")
    editor.command("discard")
    (failure,) = said(editor)
    assert failure.startswith("test_add failed")

    editor.type("calc.py", "a - b", "b + a")
    assert editor.command("verify")["status"] == "verified"
    assert said(editor) == editor.diagnostics("calc.py", "cause") == []


ADULT = """
    --- rules.py
    def is_adult(age):
        return False
    --- test_rules.py
    from rules import is_adult


    def test_adult():
        assert is_adult(30) and not is_adult(5)
"""


@pytest.mark.slow
def test_the_survivor_of_a_fix_is_a_hint_until_its_test_is_added(connect):
    editor = connect(ADULT, "full", mutationSeconds=60)
    lend_model(editor, edit("    return False", "    # By law.\n    return age >= 18", "rules.py"))
    editor.fix("test_rules.py")
    assert "no test notices" in str(editor.wait_for("reflexion/review")["summary"])
    editor.command("apply")
    (hint,) = editor.diagnostics("rules.py", "survivor")
    assert (hint["severity"], editor.marked_text("rules.py", hint)) == (4, "return age >= 18")
    assert hint["message"].startswith("is_adult(")

    editor.settings["model"] = "none"
    editor.type("rules.py", "", "# Rules.\n")
    add = next(it for it in editor.actions("rules.py", "age >= 18") if "Add" in it["title"])
    assert editor.start_command(add["command"]).result()["status"] == "added"
    assert editor.command("apply")["applied"]
    assert "is_adult(18)" in editor.text("test_rules.py")
    assert editor.diagnostics("rules.py", "survivor") == []


@pytest.mark.slow
def test_a_file_that_did_not_load_is_cleared_by_one_of_its_tests(connect):
    editor = connect(SOUND.replace("def double", "def twice"))
    editor.command("run")
    assert said(editor)
    editor.type("calc.py", "def twice", "def double")
    editor.command("run", uri=editor.uri("test_calc.py"), name="test_add")
    assert said(editor) == []


HINDERED = {"test_env.py": b"def test_env():\n    assert open('.env').read()\n", ".env": b"A=1"}


@pytest.mark.slow
def test_a_hindered_test_gives_its_cause_and_runs_again_once_allowed(connect):
    editor = connect(HINDERED, "full")
    editor.command("run")
    status = last_status(editor)
    assert "failed" not in status["message"] and ".env, which the copy" in status["message"]
    assert status["actions"] == ["allow"]
    assert [mark["severity"] for mark in editor.diagnostics("test_env.py")] == [2]
    editor.answers["reflexion/pick"] = lambda params: 0
    assert editor.command("allow", id=status["id"])["changed"]
    assert last_status(editor)["message"] == "All tests: 1 passed."
    assert said(editor, "test_env.py") == []


@pytest.mark.slow
def test_each_message_names_the_folder_of_a_test_that_may_have_a_twin(connect, project):
    twin = "def test_add():\n    pass\n"
    editor = connect(f"{CALC}--- shop/test_shop.py\n{twin}", "full")
    editor.command("run", uri=editor.uri("shop/test_shop.py"), name="test_add")
    assert last_status(editor)["message"] == "test_add in shop: 1 passed."

    other = project(f"--- test_calc.py\n{twin}", "other")
    editor.change_folders(added=[other])
    editor.command("fix", uri=(other / "test_calc.py").as_uri(), name="test_add")
    status = last_status(editor)
    editor.change_folders(removed=[other])
    assert status["title"] == "Reflexion fix: test_add in other"
    assert status["message"].startswith("other: test_calc.py::test_add passes")


def test_verify_outside_git_advises_no_flag(connect):
    editor = connect(SOUND, "full")
    assert "--patch" in editor.command("verify")["reason"]
    assert last_status(editor)["message"].endswith("Commit the old state first.")


FOR_A_TERMINAL = re.compile(r"(?:^|[ (])--[a-z]{2}|`(?:reflexion|git|pip|uv|pytest|python) [-a-z]")
NEVER_IN_AN_EDITOR = (
    "diff --git ",
    "merge.reflexion.driver",
    "Under `pytest` with no `python -m`",  # It says what happens, and advises nothing.
    "Run `reflexion fix` first",  # `reflexion show`
    "as `git diff --binary` makes it",  # `verify --patch`
    "stage it with `git add`",  # `verify --staged`
)


def test_advice_for_a_terminal_is_always_a_typed_remedy():
    """Such a remedy is worded for editors, or left out."""
    found = []
    for file in Path(reflexion_engine.__file__).parent.rglob("*.py"):
        if file.name in ("findings.py", "dependencies.py"):
            continue
        nodes = list(ast.walk(ast.parse(file.read_text())))
        calls = (node for node in nodes if isinstance(node, ast.Call))
        typed = [call for call in calls if getattr(call.func, "id", "") == "InTerminal"]
        exempt = {part for call in typed for part in ast.walk(call)}
        exempt |= {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in exempt)
        found += [
            f"{file.name}: {text}"
            for text in texts
            if len(text.split()) > 3 and FOR_A_TERMINAL.search(text)
            if not any(known in text for known in NEVER_IN_AN_EDITOR)
        ]
    assert found == []
