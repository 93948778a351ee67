"""Undo takes back a fix and the formatting that it caused, and none of the user's text."""

import subprocess
import sys

import pytest

from reflexion_server.applying.formatting import is_reformatted
from tests.lsp.samples import CALC, RIGHT, edit, lend_model

UNTIDY = CALC.replace("RATE = 2", "RATE=2")
UNTIDY_FIX = edit("    return a - b", "    return (a+b)")


def ruff(text):
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def format_and_save(editor):
    editor.type("calc.py", editor.text("calc.py"), ruff(editor.text("calc.py")))
    editor.save("calc.py")


@pytest.mark.slow
def test_undo_after_format_on_save_keeps_what_was_typed_since(connect):
    editor = lend_model(connect(UNTIDY, "full"), UNTIDY_FIX)
    before = editor.text("calc.py")
    editor.fix("test_calc.py")
    editor.command("apply")
    format_and_save(editor)
    editor.type("calc.py", "    return a * RATE", "\n    return a * RATE  # mine")
    editor.save("calc.py")
    editor.type("calc.py", "a + b", "a + b  # also mine")
    editor.save("calc.py")
    assert "were edited" in editor.command("undo")["message"]

    editor.type("calc.py", "  # also mine", "")
    twice = [editor.start("undo"), editor.start("undo")]
    assert [each.result()["undone"] for each in twice] == [True, False]
    mine = before.replace("    return a * RATE", "\n    return a * RATE  # mine")
    assert editor.text("calc.py") == mine
    assert [applied["undone"] for applied in editor.all("reflexion/applied")] == [False, True]


@pytest.mark.slow
def test_undo_after_the_user_typed_and_then_saved_with_a_formatter(connect):
    editor = lend_model(connect(UNTIDY, "full"), UNTIDY_FIX)
    editor.type("calc.py", "", "FIRST=1\n")
    before = editor.text("calc.py")
    editor.fix("test_calc.py")
    editor.command("apply")
    editor.type("calc.py", "", "SECOND=2\n")
    format_and_save(editor)
    assert editor.command("undo")["undone"]
    assert editor.text("calc.py") == "SECOND=2\n" + before


@pytest.mark.slow
def test_undo_after_an_edit_to_a_line_that_only_the_formatter_changed(connect):
    editor = lend_model(connect(UNTIDY, "full"), RIGHT)
    before = editor.text("calc.py")
    editor.fix("test_calc.py")
    editor.command("apply")
    format_and_save(editor)
    editor.type("calc.py", "RATE = 2", "RATE = 3")
    assert editor.command("undo")["undone"]
    assert editor.text("calc.py") == before.replace("RATE=2", "RATE = 3")

    editor.type("calc.py", "RATE = 3", "import os\nRATE=2")
    editor.save("calc.py")
    editor.fix("test_calc.py")
    editor.command("apply")
    editor.type("calc.py", "import os\n", "")
    format_and_save(editor)
    editor.type("calc.py", "RATE = 2", "RATE = 3")
    assert not editor.command("undo")["undone"]  # The old code may need the pruned import.


MODULE = """\
import sys, os
from a import c, b
#note
def f( x ):
    '''  Says.  '''
    return {u'k':(x+0XFF),
      'long': 1.}
"""


@pytest.mark.parametrize(
    ("old", "new", "is_layout"),
    [
        ("import sys, os", "import os\nimport sys", True),
        ("import c, b", "import b", True),
        ("import c, b", "import c, b, d", False),
        ("from a ", "from .a ", False),
        ("#note", "#note too", False),
        ("#note\n", "", False),
        ("Says.", "Says more.", False),
        ("'k'", "'k '", False),
        ("x+", "-x+", False),
    ],
)
def test_only_layout_and_pruned_imports_count_as_formatting(old, new, is_layout):
    assert is_reformatted("m.py", MODULE, ruff(MODULE.replace(old, new))) == is_layout
    assert not is_reformatted("m.py", MODULE, MODULE + "if")
