"""Every byte outside the change stays, and every position is exact."""

import pytest

from tests.lsp.samples import CALC, edit
from tests.support.projects import read_tree, split_files

TEST = split_files(CALC)["test_calc.py"].replace(b", double", b"").partition(b"\n\ndef test_d")[0]
CHINESE = "# coding: gbk\n# 加法\ndef add(a, b):\n    return a - b  # 两数之和\n"
EUROS = "# coding: cp1252\n# café\ndef add(a, b):\n    return a - b  # in €\n"
SOURCES = {
    "crlf": ("X = 1\r\n\r\ndef add(a, b):\r\n    return a - b\r\n", "utf-8"),
    "mixed endings": ("X = 1\nY = 2\r\ndef add(a, b):\n    return a - b\r\nZ = 3\n", "utf-8"),
    "no final newline": ("def add(a, b):\n    return a - b  # é😋", "utf-8"),
    "tabs and a form feed": ("X = '\u2028'\n\f\ndef add(a, b):\n\treturn a - b\n", "utf-8"),
    "bom": ("def add(a, b): return a - b\n", "utf-8-sig"),
    "cp1252": (EUROS, "cp1252"),
    "latin-1": ("# coding: latin-1\ndef add(a, b):\n    return a - b  # é\n", "latin-1"),
    "gbk": (CHINESE, "gbk"),
    "emoji before the bug": ("def add(a, b):\n    _ = '😋加é'; return a - b\n", "utf-8"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["usual", "utf-8"])
@pytest.mark.parametrize("name", SOURCES)
def test_only_the_slip_changes(connect, kind, name):
    source, encoding = SOURCES[name]
    editor = connect({"calc.py": source.encode(encoding), "test_calc.py": TEST}, kind)
    before = read_tree(editor.root)
    editor.open("calc.py", source)

    assert editor.fix("test_calc.py")["status"] == "fixed"
    assert editor.text("calc.py") == source.replace("a - b", "a + b")
    (note,) = editor.diagnostics("calc.py", "note")
    line = next(line for line in editor.text("calc.py").split("\n") if "a + b" in line)
    assert editor.marked_text("calc.py", note) == line.strip()
    assert read_tree(editor.root) == before


@pytest.mark.parametrize("name", ["crlf", "bom"])
@pytest.mark.slow
def test_a_file_that_is_not_open(connect, name):
    source, encoding = SOURCES[name]
    editor = connect({"calc.py": source.encode(encoding), "test_calc.py": TEST})
    editor.fix("test_calc.py")
    assert editor.text("calc.py") == source.replace("a - b", "a + b")


@pytest.mark.slow
def test_a_client_that_sends_the_bom_keeps_it(connect):
    source = "\ufeffdef add(a, b): return a - b\n"
    editor = connect({"calc.py": source.encode(), "test_calc.py": TEST})
    editor.open("calc.py", source)
    editor.fix("test_calc.py")
    assert editor.text("calc.py") == source.replace("a - b", "a + b")


@pytest.mark.slow
@pytest.mark.parametrize(("source", "encoding"), [(CHINESE, "gbk"), (EUROS, "cp1252")])
def test_unsaved_edits_to_a_misread_buffer_stop_the_run(connect, source, encoding):
    editor = connect({"calc.py": source.encode(encoding), "test_calc.py": TEST})
    editor.open("calc.py", source.encode(encoding).decode("latin-1") + "X = 1\n")
    assert "Reopen it in that encoding" in editor.fix("test_calc.py")["reason"]


@pytest.mark.slow
def test_a_buffer_that_has_lost_characters_is_not_edited(connect):
    editor = connect({"calc.py": EUROS.encode("cp1252"), "test_calc.py": TEST})
    editor.open("calc.py", EUROS.encode("cp1252").decode("utf-8", "replace"))
    editor.fix("test_calc.py")
    assert editor.all("workspace/applyEdit") == []
    assert "Reopen it with the encoding cp1252" in editor.messages()[-1]


@pytest.mark.slow
def test_our_clients_are_told_how_to_reopen_a_misread_file(connect):
    editor = connect({"calc.py": CHINESE.encode("gbk"), "test_calc.py": TEST}, "reviewing")
    editor.open("calc.py", CHINESE.encode("gbk").decode("utf-8", "replace"))
    editor.answers["workspace/applyEdit"] = lambda params: {"applied": True}
    editor.fix("test_calc.py")
    editor.command("apply")
    (expected,) = editor.wait_for("workspace/applyEdit")["expected"]
    assert (expected["text"], expected["encoding"]) == (CHINESE, "gbk")
    assert expected["after"] == CHINESE.replace("a - b", "a + b")
    assert editor.wait_for("reflexion/applied")["save"] == [editor.uri("calc.py")]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["usual", "utf-8"])
def test_a_root_with_odd_characters_reached_through_a_symlink(connect, project, tmp_path, kind):
    link = tmp_path / "lien é; 100%"
    link.symlink_to(project(CALC, "mon projét+@"))
    editor = connect(kind=kind, root=link)
    editor.fix("test_calc.py")
    assert list(editor.buffers) == [editor.uri("calc.py")]
    assert "a + b" in editor.text("calc.py")
    assert editor.diagnostics("calc.py", "note")


@pytest.mark.parametrize("kind", ["usual", "utf-8"])
def test_the_bug_is_only_in_an_unsaved_buffer(connect, kind):
    editor = connect(CALC.replace("a - b", "a + b"), kind)
    editor.type("calc.py", "    return a + b", "    # unsaved\n    return a - b")
    assert editor.fix("test_calc.py")["status"] == "fixed"
    assert "    # unsaved\n    return a + b" in editor.text("calc.py")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["usual", "utf-8"])
def test_the_code_and_its_test_have_no_files_yet(connect, kind):
    editor = connect({}, kind)
    editor.open("calc.py", "def add(a, b):\n    return a - b\n")
    editor.open("checks/test_new.py", TEST.decode())
    assert editor.fix("checks/test_new.py")["status"] == "fixed"
    assert editor.text("calc.py") == "def add(a, b):\n    return a + b\n"
    assert list(read_tree(editor.root)) == ["pyproject.toml"]


@pytest.mark.slow
def test_a_patch_over_several_files_is_one_minimal_edit(connect, model):
    editor = connect(
        CALC.replace("RATE = 2", "from signs import SIGN\nRATE = 2") + "--- signs.py\nSIGN = 0\n"
    )
    reply = edit("    return a - b", "    return a + b * SIGN") + edit(
        "SIGN = 0", "SIGN = 1", "signs.py"
    )
    model(editor, reply)
    editor.open("calc.py")
    editor.fix("test_calc.py")
    (request,) = editor.all("workspace/applyEdit")
    calc, signs = request["edit"]["documentChanges"]
    assert (calc["textDocument"]["version"], signs["textDocument"]["version"]) == (1, None)
    assert [each["newText"] for each in calc["edits"]] == ["    return a + b * SIGN\n"]
    assert editor.text("signs.py") == "SIGN = 1\n"


@pytest.mark.slow
def test_a_patch_may_create_a_file(connect, model):
    editor = connect(CALC.replace("RATE = 2", "RATE = 2  # x"), "reviewing")
    reply = edit("    return a - b", "    from sums import plus\n    return plus(a, b)")
    model(
        editor,
        reply
        + "sums.py\n<<<<<<< SEARCH\n=======\ndef plus(a, b):\n    return a + b\n>>>>>>> REPLACE\n",
    )
    editor.fix("test_calc.py")
    assert editor.wait_for("reflexion/review")["files"][1]["before"] is None
    editor.command("apply")
    assert editor.text("sums.py") == "def plus(a, b):\n    return a + b\n"
    assert editor.wait_for("reflexion/applied")["save"] == [
        editor.uri("calc.py"),
        editor.uri("sums.py"),
    ]


@pytest.mark.slow
def test_a_client_that_cannot_create_files_gets_no_part_of_such_a_patch(connect, model):
    editor = connect()
    new_file = "sums.py\n<<<<<<< SEARCH\n=======\nfrom operator import add\n>>>>>>> REPLACE\n"
    model(editor, edit("    return a - b", "    import sums\n    return sums.add(a, b)") + new_file)
    editor.fix("test_calc.py")
    assert editor.all("workspace/applyEdit") == []
    assert "cannot create files" in editor.messages()[-1]
    (editor.root / "sums.py").touch()
    assert editor.command("apply")["applied"] and editor.command("undo")["undone"]
    assert editor.text("sums.py") == ""
    assert "'kind'" not in str(editor.all("workspace/applyEdit"))
