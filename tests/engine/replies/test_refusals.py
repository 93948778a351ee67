"""A reply is applied whole and in the right place, or not at all."""

import pytest

TWICE = {"calc.py": b"def a(x):\n    return x\n" + b"\n" * 10 + b"def b(x):\n    return x\n"}
CALC = {"calc.py": b"def add(a, b):\n    c = a - b\n    return c\n"}


def block(old, new, name="calc.py"):
    return f"{name}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def test_one_block_that_matches_nothing_spoils_all(read):
    verdict = read(CALC, block("c = a - b", "c = a + b") + block("    return cc + 1", "    pass"))
    assert verdict.fault == "bad_edit"
    assert "Block 2 of 2 matches nothing in calc.py" in verdict.reason
    assert "    return c" in verdict.reason.partition("nearest text")[2]


def test_text_that_occurs_twice_is_ambiguous(read):
    verdict = read(TWICE, block("    return x", "    return -x"))
    assert "ambiguous" in verdict.reason
    assert "lines 2, 14" in verdict.reason


@pytest.mark.parametrize("header", ["@@ -14 +14 @@", "@@ -12,1 +12,1 @@"])
def test_a_hunk_says_which_occurrence(read, header):
    text = read(TWICE, f"--- calc.py\n+++ calc.py\n{header}\n-    return x\n+    return -x\n")
    assert text["calc.py"] == TWICE["calc.py"][: -len("x\n")] + b"-x\n"


@pytest.mark.parametrize("header", ["@@", "@@ -8 +8 @@", "@@ -7 +7 @@"])
def test_a_line_number_that_favours_neither_settles_nothing(read, header):
    verdict = read(TWICE, f"--- calc.py\n+++ calc.py\n{header}\n-    return x\n+    return -x\n")
    assert "ambiguous" in verdict.reason


def test_line_numbers_are_those_before_the_first_hunk(read):
    grow = "@@ -1 +1,13 @@\n" + "+# note\n" * 12 + " def a(x):\n"
    reply = f"--- calc.py\n+++ calc.py\n{grow}@@ -14 +26 @@\n-    return x\n+    return -x\n"
    assert read(TWICE, reply)["calc.py"].endswith(b"def b(x):\n    return -x\n")


@pytest.mark.parametrize(
    "remark",
    [
        "# rest unchanged",
        "# ... existing code ...",
        "# The rest of the function remains the same",
        "# (rest of the code)",
        "pass  # remaining logic unchanged",
        "...",
        "# ...",
        "# 其余代码保持不变",
    ],
)
def test_a_remark_in_place_of_code_is_refused(read, remark):
    verdict = read(CALC, f"```python\ndef add(a, b):\n    c = a + b\n    {remark}\n```")
    assert verdict.fault == "refused"
    assert "in place of code" in verdict.reason


@pytest.mark.parametrize(
    "comment", ["# The rest of the sum is carried", "# b is unchanged", "# ...and then we add"]
)
def test_an_ordinary_comment_is_not_such_a_remark(read, comment):
    assert "calc.py" in read(CALC, block("    c = a - b", f"    {comment}\n    c = a + b"))


def test_a_short_name_for_two_files_is_refused(read):
    files = {"a/calc.py": CALC["calc.py"], "b/calc.py": CALC["calc.py"]}
    whole = "calc.py\n```python\ndef add(a, b):\n    return a + b\n```"
    for reply in (block("c = a - b", "c = a + b"), whole):
        assert "a/calc.py or b/calc.py" in read(files, reply, ["a/calc.py"]).reason


def test_a_block_for_no_file_creates_none(read):
    assert "does not exist" in read(CALC, block("c = a - b", "c = a + b", "sums.py")).reason


@pytest.mark.parametrize(
    "name", ["../calc.py", "/etc/calc.py", "a/../../calc.py", "C:\\x\\calc.py", "~/calc.py"]
)
def test_a_path_out_of_the_workspace_is_refused(read, name):
    replies = (
        block("c = a - b", "c = a + b", name),
        block("", "x = 1", name),
        f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x = 1\n",
        f"{name}\n```python\ndef add(a, b):\n    return a + b\n```",
    )
    assert [read(CALC, reply, ["calc.py"]).fault for reply in replies] == ["refused"] * 4


@pytest.mark.parametrize(
    "tail",
    [
        "<<<<<<< SEARCH\n    return c\n",
        "<<<<<<< SEARCH\n    return c\n=======\n    ret",
        "<<<<<<< SEAR",
        "```python\ndef other():\n    x = 1\n",
        "```diff\n@@\n-    return c\n",
    ],
)
def test_a_reply_that_breaks_off_is_not_applied_in_part(read, tail):
    assert read(CALC, block("c = a - b", "c = a + b") + tail).fault == "bad_edit"


@pytest.mark.parametrize(
    "reply",
    ["--- a/calc.py\n+++ /dev/null\n@@\n-x\n", "diff --git a/calc.py b/b.py\nrename to b.py"],
)
def test_no_file_is_deleted(read, reply):
    assert read(CALC, reply).fault == "refused"


def test_a_patch_that_does_not_compile_says_where(read):
    verdict = read(CALC, block("c = a - b", "c = (a + b"))
    assert verdict.fault == "syntax"
    assert "calc.py:2" in verdict.reason
    assert read(CALC, block("c = a - b", "break")).fault == "syntax"
    assert read(CALC, "```python\ndef add(a, b)\n    return a + b\n```").fault == "syntax"


def test_a_newer_python_may_know_syntax_that_ours_does_not(read):
    reply = block("c = a - b", "c = a <+> b")
    assert "calc.py" in read(CALC, reply, python_version=(3, 99))


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("I think the sign is wrong.", "no edit"),
        ("", "no edit"),
        ("```\nAssertionError: 1 != 2\n```", "no edit"),
        ("```python\nprint(add(1, 2))\n```", "no edit"),
        ("```python\ndef add(a,b):\n    c = (a-b)\n    return c\n```", "changes nothing"),
        (block("c = a - b", "c = a - b"), "changes nothing"),
    ],
)
def test_a_reply_without_a_change(read, reply, words):
    verdict = read(CALC, reply, ["calc.py"])
    assert verdict.fault == "no_edit"
    assert words in verdict.reason


def test_a_character_that_the_encoding_lacks(read):
    files = {"calc.py": b"# coding: latin-1\nsign = 'e'\n"}
    assert "as an escape" in read(files, block("sign = 'e'", "sign = '€'")).reason


@pytest.mark.parametrize(
    "name", ["\ud800a.py", "a.py@@ -0,0 +1 @@", "dev/null", ".py", "calc.py/b.py"]
)
def test_a_garbled_name_creates_no_file(read, name):
    assert read(CALC, f"--- /dev/null\n+++ {name}\n@@\n+x = 1\n").fault in ("bad_edit", "refused")


def test_a_diff_prefix_on_a_title_creates_no_file(read):
    assert list(read(CALC, "a/calc.py\n<<<<<<< SEARCH\n=======\nX = 1\n>>>>>>> REPLACE")) == [
        "calc.py"
    ]


@pytest.mark.parametrize("line", ["SEARCH", "<<<<<<< SEARCH", "```", "</think>", "@a"])
def test_a_model_that_repeats_one_line_is_read_to_the_end(read, line):
    assert read(CALC, f"{line}\n" * 10_000).fault in ("no_edit", "bad_edit")


@pytest.mark.parametrize("opening", ["**b.py**\nChange this:", "In `b.py`, change this:"])
@pytest.mark.parametrize(
    "edit", [block("c = a - b", "c = a + b", ""), "```\ndef add(a, b):\n    return a + b\n```"]
)
def test_a_file_that_the_reply_speaks_of_comes_before_a_suspect(read, opening, edit):
    files = {"a.py": CALC["calc.py"], "b.py": CALC["calc.py"]}
    assert list(read(files, f"{opening}\n{edit}", ["a.py"])) == ["b.py"]


def test_a_path_in_a_files_text_is_no_title(read):
    assert read(CALC, "list.txt\n```\nsrc/x.py\ny\n```") == {"list.txt": b"src/x.py\ny\n"}


def test_a_function_under_a_new_comment_leaves_the_files_own(read):
    files = {"a.py": b"# Licence\ndef f():\n    return 1\n"}
    reply = "a.py\n```python\n# Fixed\ndef f():\n    return 2\n```"
    assert read(files, reply) == {"a.py": files["a.py"].replace(b"1", b"2")}
