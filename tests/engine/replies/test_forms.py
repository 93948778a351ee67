"""One fix, in the many ways that models write it."""

import pytest

from reflexion_engine.agent.replies.scanning import prose
from reflexion_engine.models.thinking import strip_thinking

CALC = '''\
"""Sums."""

import math


def add(a, b):
    """Both together."""
    total = a - b
    return total


def root(x):
    return math.sqrt(x)
'''
FILES = {"src/pkg/calc.py": CALC.encode(), "tests/test_calc.py": b"def test_add():\n    assert 0\n"}
FIXED = {"src/pkg/calc.py": CALC.replace("a - b", "a + b").encode()}
BLOCK = "<<<<<<< SEARCH\n    total = a - b\n=======\n    total = a + b\n>>>>>>> REPLACE\n"
HEADER = "--- a/src/pkg/calc.py\n+++ b/src/pkg/calc.py\n"
BODY = "-    total = a - b\n+    total = a + b\n     return total\n"
FUNCTION = "def add(a, b):\n    total = a + b\n    return total\n"
OLD_FUNCTION = FUNCTION.replace("+", "-")
WRONG = BLOCK.replace("a + b", "a * b")


def fence(text, info="python"):
    return f"```{info}\n{text}```\n"


def indented(text):
    return "".join(f"   {line}" for line in text.splitlines(keepends=True))


FORMS = {
    "block": f"src/pkg/calc.py\n{BLOCK}",
    "block with no name": BLOCK,
    "block in a fence": f"The sign.\n\nsrc/pkg/calc.py\n{fence(BLOCK)}\nDone.",
    "name in the fence": fence(f"src/pkg/calc.py\n{BLOCK}"),
    "name as a comment": fence(f"# src/pkg/calc.py\n{BLOCK}"),
    "name on the fence": fence(BLOCK, "python:src/pkg/calc.py"),
    "name on the marker": BLOCK.replace("SEARCH", "SEARCH src/pkg/calc.py"),
    "decorated name": f"### **File: `src/pkg/calc.py`**\n{fence(BLOCK)}",
    "name in a sentence": f"In `calc.py`, change this:\n{fence(BLOCK)}",
    "the test's name in a sentence": f"To make test_calc.py pass:\n{fence(BLOCK)}",
    "short name": f"calc.py\n{BLOCK}",
    "name with a line": f"./src/pkg/calc.py:8\n{BLOCK}",
    "name with backslashes": f"src\\pkg\\calc.py\n{BLOCK}",
    "short markers": BLOCK.replace("<<<<<<<", "<<<<").replace(">>>>>>>", ">>>>"),
    "block in a list": f"1. Change it:\n{indented(fence(BLOCK))}",
    "block twice": BLOCK + BLOCK,
    "block without indentation": BLOCK.replace("    ", ""),
    "block with tabs": BLOCK.replace("    ", "\t"),
    "block with other spacing": BLOCK.replace("a - b", "a-b"),
    "block with part of a line": BLOCK.replace("    total = ", ""),
    "block with blank ends": BLOCK.replace("b\n", "b\n\n"),
    "block with CRLF": BLOCK.replace("\n", "\r\n"),
    "block and an illustration": BLOCK + "It now reads:\n" + fence("def add(a, b):\n    ...\n"),
    "diff": f"{HEADER}@@ -8,2 +8,2 @@\n{BODY}",
    "git diff": f"diff --git a/x b/x\nindex 12..34 100644\n{HEADER}@@ -8,2 +8,2 @@ def add\n{BODY}",
    "diff in a fence": "Here:\n" + fence(f"{HEADER}@@ -8,2 +8,2 @@\n{BODY}", "diff"),
    "counts too large": f"{HEADER}@@ -8,9 +8,9 @@\n{BODY}\nThat is all.",
    "counts too small": f"{HEADER}@@ -1 +1 @@\n{BODY}",
    "bare @@": f"{HEADER}@@\n{BODY}",
    "dotted @@": f"{HEADER}@@ ... @@\n{BODY}",
    "no @@": HEADER + BODY,
    "no header": fence(BODY, "diff"),
    "no prefixes": f"--- calc.py\t2024-01-01\n+++ calc.py\t2024-01-02 10:00\n@@\n{BODY}",
    "diff with CRLF": f"{HEADER}@@\n{BODY}".replace("\n", "\r\n"),
    "diff shifted": f"{HEADER}@@\n{BODY.replace('    ', '        ')}",
    "diff indented": indented(fence(f"{HEADER}@@\n{BODY}", "diff")),
    "context without its space": fence(
        f'{HEADER}@@\ndef add(a, b):\n    """Both together."""\n{BODY}', "diff"
    ),
    "a space after the signs": f"{HEADER}@@\n- total = a - b\n+ total = a + b\n",
    "diff and a list": f"{HEADER}@@\n{BODY}\n- The sign was wrong.\n- Now it is right.",
    "diff with no last newline": f"{HEADER}@@\n{BODY}".rstrip(),
    "function": fence(FUNCTION),
    "function in a plain fence": "Try this:\n" + fence(FUNCTION, ""),
    "function in tildes": f"~~~\n{FUNCTION}~~~",
    "function under a name": f"calc.py\n{fence(FUNCTION)}",
    "function with examples": fence(f"import os\n{FUNCTION}\nresult = add(1, 2)\nprint(result)\n"),
    "function with its test": fence(f"{FUNCTION}\ndef test_add():\n    assert add(1, 2) == 3\n"),
    "old function, then new": fence(OLD_FUNCTION) + "becomes\n" + fence(FUNCTION),
    "new function, then old": fence(FUNCTION) + "in place of\n" + fence(OLD_FUNCTION),
    "function and a command": fence(FUNCTION) + fence("pytest tests/test_calc.py\n", "bash"),
    "function among remarks": fence(f"# ... existing code ...\n\n{FUNCTION}\n# rest unchanged\n"),
    "whole file": "src/pkg/calc.py\n" + fence(CALC.replace("a - b", "a + b")),
    "whole file with no name": fence(CALC.replace("a - b", "a + b")),
    "thinking": f"<think>\n{WRONG}</think>\n{BLOCK}",
    "thinking with no opening tag": f"Maybe\n{WRONG}no.</think>{BLOCK}",
    "thinking that never ends": f"{BLOCK}<think>\nOr\n{WRONG}",
}


@pytest.mark.parametrize("reply", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_patch(read, reply):
    assert read(FILES, reply, ["src/pkg/calc.py"]) == FIXED


MALFORMED = {
    "name in a wrong folder": f"lib/calc.py\n{BLOCK}",
    "dashed markers": BLOCK.replace("<<<<<<<", "-------").replace(">>>>>>>", "+++++++"),
    "fence for the last marker": fence(BLOCK.replace(">>>>>>> REPLACE\n", "")),
    "a divider too many": BLOCK.replace(">>>>>>>", "=======\n>>>>>>>"),
    "block with line numbers": BLOCK.replace("    total", "8 |     total"),
    "headings": "SEARCH:\n" + fence("total = a - b\n") + "REPLACE:\n" + fence("total = a + b\n"),
    "function with no fence": f"The fix:\n\n{FUNCTION}\nIt adds now.",
    "old line, then new": "Change\n" + fence("total = a - b\n") + "to\n" + fence("total = a + b\n"),
    "new code, with its file in a sentence": "Create `sums.py`:\n" + fence("def f():\n    pass\n"),
    "bare diff with a line that lost its space": f"{HEADER}@@\n-import math\nx = 1\n+import os\n",
}


@pytest.mark.parametrize("reply", MALFORMED.values(), ids=MALFORMED)
def test_a_reply_that_fits_no_form_is_sent_back(read, reply):
    assert read(FILES, reply, ["src/pkg/calc.py"]).fault in ("bad_edit", "no_edit")


@pytest.mark.parametrize("reply", [BLOCK, fence(FUNCTION)])
def test_the_file_is_found_with_no_name_and_no_suspect(read, reply):
    assert read(FILES, reply) == FIXED


def test_prose_has_neither_edits_nor_thinking():
    reply = f"<think>secret</think>The sign.\n\ncalc.py\n{fence(BLOCK)}\n{HEADER}@@\n{BODY}\nDone."
    assert prose(reply) == "The sign.\n\nDone."


@pytest.mark.parametrize(
    "code", ['text.split("</think>")', "re.sub(r'<think>.*?</think>', '', x)", "tag = '</think>'"]
)
def test_a_tag_in_code_is_not_thinking(code):
    assert strip_thinking(f"Use\n{code}\n") == f"Use\n{code}\n"


def test_an_apostrophe_does_not_hide_the_end_of_thinking():
    assert strip_thinking("It's the sign, isn't it?</think>Here's the fix.") == "Here's the fix."
