from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from tests.lsp.samples import RIGHT, WRONG, after

LESSON = "Multiplying is not adding."


def lines_of_notes(editor):
    return [editor.marked_text("calc.py", note) for note in editor.diagnostics("calc.py", "note")]


@pytest.mark.slow
def test_a_reflection_shows_before_the_next_attempt_and_stays(connect, model):
    editor = connect()
    seen = []
    model(editor, WRONG, LESSON, after(lambda: seen.extend(editor.diagnostics("calc.py")), RIGHT))
    assert editor.fix("test_calc.py")["status"] == "fixed"

    (note,) = seen
    assert (note["source"], note["severity"]) == ("reflexion", 3)
    assert note["message"] == f"Attempt 1: {LESSON}"
    links = [
        (x["location"]["uri"], x["location"]["range"]["start"]["line"])
        for x in note["relatedInformation"]
    ]
    assert links == [(editor.uri("test_calc.py"), 3), (editor.uri("test_calc.py"), 4)]
    assert lines_of_notes(editor) == ["return a + b", "return a + b"]
    assert editor.diagnostics("test_calc.py") == []

    hover = editor.hover("calc.py", "a + b")
    assert "**Reflexion · Attempt 1**" in hover and LESSON not in hover
    assert "+    return a * b\n" in hover
    assert "+    return a + b\n" in hover
    assert "**Result:** Checked against 2 of 2 tests." in hover
    assert editor.hover("calc.py", "RATE") is None


@pytest.mark.slow
def test_notes_stay_when_the_run_gives_up_until_the_next_run(connect, model):
    editor = connect(max_trials=2)
    model(editor, WRONG, LESSON, WRONG.replace("*", "//"), "Nor is dividing.")
    assert editor.fix("test_calc.py")["status"] == "gave_up"
    assert editor.messages()[-1].startswith("No fix for test_add.")
    assert f"Attempt 1: {LESSON}" in [note["text"] for note in editor.command("notes")]
    assert editor.diagnostics("test_calc.py", "failure")

    model(editor, RIGHT)
    editor.fix("test_calc.py")
    (note,) = editor.command("notes")
    assert note["text"].startswith("Attempt 1 (the fix): ")


@pytest.mark.slow
def test_a_note_written_after_typing_lands_on_its_line(connect, model):
    editor = connect()
    model(editor, after(lambda: editor.type("calc.py", "", "# a\n# b\n"), WRONG), LESSON, RIGHT)
    editor.fix("test_calc.py")
    assert lines_of_notes(editor) == ["return a + b", "return a + b"]


def test_notes_and_their_links_follow_the_text(connect):
    editor = connect()
    editor.fix("test_calc.py")
    editor.type("calc.py", "", "import os\n\n")
    assert lines_of_notes(editor) == ["return a + b"]
    editor.type("calc.py", "    return a + b", "    print(os.sep)\n    return a + b  # sum")
    assert lines_of_notes(editor) == ["return a + b  # sum"]

    editor.type("test_calc.py", "", "# a\n")
    (note,) = editor.diagnostics("calc.py")
    assert note["relatedInformation"][0]["location"]["range"]["start"]["line"] == 4

    editor.close("calc.py")
    assert lines_of_notes(editor) == ["return a - b"]
    editor.open("calc.py", "")
    assert lines_of_notes(editor) == [""]


@pytest.mark.slow
def test_a_note_offers_its_report_and_its_dismissal(connect):
    editor = connect()
    editor.fix("test_calc.py")
    dismiss, report, _ = (action["command"] for action in editor.actions("calc.py", "a + b"))

    result = editor.start_command(report).result()
    assert editor.wait_for("window/showDocument")["uri"] == result["uri"]
    file = Path(unquote(urlparse(result["uri"]).path))
    assert file.suffix == ".md"
    assert not file.is_relative_to(editor.root)
    assert "+    return a + b" in file.read_text() == result["markdown"]

    assert editor.start_command(dismiss).result() == {"dismissed": 1}
    assert editor.diagnostics("calc.py") == []


@pytest.mark.slow
def test_a_models_markup_stays_text(connect, model):
    text = "See ![x](command:evil) <b>now</b>, not `a[0](b)`."
    note = f"Root cause: {LESSON}\nDirect cause: {text}"
    editor = connect()
    model(editor, WRONG.replace("a * b", "a * b  # ````"), note, RIGHT)
    editor.fix("test_calc.py")
    hover = editor.hover("calc.py", "a + b")
    assert r"See !\[x\](command:evil) \<b\>now\</b\>, not `a[0](b)`." in hover
    assert "\n`````diff\n" in hover
