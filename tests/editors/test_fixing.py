"""The same scenarios in each editor, through the real server, sandbox and a scripted model."""

import re
import subprocess

import pytest

from tests.editors.drivers.machine import Account, wait_for
from tests.editors.drivers.model import NOTE, Model, edit
from tests.editors.drivers.neovim import VERSIONS, Neovim, with_plugin
from tests.editors.drivers.vscode import VSCode
from tests.support.projects import read_tree, write_project

pytestmark = pytest.mark.slow

BUGGY = "# Sums.\ndef add(a, b):\n    return a - b\n"
FIXED = BUGGY.replace("a - b", "a + b")
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
RIGHT = edit("calc.py", "    return a - b", "    return a + b")
WRONG = edit("calc.py", "    return a - b", "    return a * b")

# Each holds a `value` that returns 1 where 2 is wanted.
ODD_FILES = {
    "crlf": b"# one\r\ndef value():\r\n    return 1\r\n# two\r\n",
    "mixed": b"# one\ndef value():\r\n    return 1\r\n# two\r\n# three\n",
    "unended": b"def value():\n    return 1",
    "paged": b"# one\n\x0c\ndef value():\n\treturn 1\n",
    "bom": b"\xef\xbb\xbfdef value(): return 1\n",
    "cp1252": "# coding: cp1252\n# 5 €\ndef value():\n    return 1  # é\n".encode("cp1252"),
    "latin": "# coding: latin-1\ndef value():\n    return 1  # café\n".encode("latin-1"),
    "gbk": "# coding: gbk\n# 中文\ndef value():\n    return 1\n".encode("gbk"),
    "emoji": 'def value():\n    "😋中文"; return 1\n'.encode(),
}


@pytest.fixture(scope="module")
def model():
    with Model() as model:
        yield model


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Reached through a symlink, with a space and an accent in both names."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "réal place").mkdir()
    (folder / "réal place/README.md").touch()
    (folder / "my projéts").symlink_to(folder / "réal place")
    return folder / "my projéts"


@pytest.fixture(scope="module", params=[*VERSIONS, "vscode"])
def running_editor(request, tmp_path_factory, model, workspace):
    if request.param == "vscode":
        code_server = request.getfixturevalue("code_server")
        code_server.configure({f"reflexion.{key}": v for key, v in model.settings.items()})
        editor = VSCode(request.getfixturevalue("browser"), code_server, workspace)
    else:
        account = Account(tmp_path_factory.mktemp("home"))
        editor = Neovim(request.param, account, with_plugin(**model.settings), workspace)
    with editor:
        yield editor


@pytest.fixture
def editor(running_editor, model):
    yield running_editor
    running_editor.reset()
    model.release()


@pytest.fixture
def root(workspace, request):
    name = re.sub(r"\W+", "_", request.node.name)[-40:]
    files = {"calc.py": BUGGY.encode(), "test_calc.py": TEST.encode()}
    return write_project(workspace / name, files)


def start_fix(editor, root):
    editor.open(root / "test_calc.py", 4)
    editor.code_action("Reflexion fix: test_add")


def wait_for_text(path, text):
    wait_for(lambda: path.read_text() == text, path.read_text)


def test_fix_with_a_reflection_then_review_apply_and_undo(editor, model, root):
    model.play(WRONG, RIGHT)
    before = read_tree(root)
    start_fix(editor, root)
    editor.see_review("Fix for test_add", "return a + b", "model", "1 test", "Cost")
    assert read_tree(root) == before

    editor.apply()
    wait_for_text(root / "calc.py", FIXED)
    editor.see("Applied")
    editor.see_no_review()
    editor.open(root / "calc.py")
    editor.see_note(NOTE)
    assert not editor.is_unsaved()

    editor.undo()
    wait_for(lambda: editor.text() == BUGGY, editor.text)


def test_retry_carries_the_hint_and_discard_changes_nothing(editor, model, root):
    others = (RIGHT.replace("a + b", code) for code in ("sum((a, b))", "b + a"))
    model.play(RIGHT, *others)
    start_fix(editor, root)
    editor.see_review("return a + b")
    editor.retry('use "sum" | please')
    wait_for(lambda: 'use "sum" | please' in model.prompts[-1], editor.screen)
    editor.see_review("return sum((a, b))", root.name, "add(2, 3)")
    editor.mark_wrong()
    wait_for(lambda: "must not give" in model.prompts[-1], editor.screen)
    editor.see_review("return b + a")
    editor.discard()
    editor.see_no_review()
    editor.see_idle()
    assert (root / "calc.py").read_text() == BUGGY


def test_cancel_stops_the_run(editor, model, root):
    model.play(RIGHT, held=True)
    start_fix(editor, root)
    model.wait_until_asked()
    editor.see("Attempt 1")
    editor.cancel()
    editor.see("ancelled")
    editor.see_idle()
    assert (root / "calc.py").read_text() == BUGGY


def test_typing_during_the_run_moves_the_patch_and_stays_unsaved(editor, model, root):
    model.play(RIGHT, held=True)
    start_fix(editor, root)
    model.wait_until_asked()
    editor.open(root / "calc.py")
    editor.replace_line(1, "# Mine.\n# Also mine.")
    model.release()
    editor.see_review("return a + b")
    editor.apply()
    editor.see("not saved")
    assert editor.text() == FIXED.replace("# Sums.", "# Mine.\n# Also mine.")
    assert (root / "calc.py").read_text() == BUGGY

    editor.undo()
    wait_for(lambda: editor.text() == BUGGY.replace("# Sums.", "# Mine.\n# Also mine."))


def test_typing_over_the_patch_in_review_is_refused_with_a_retry(editor, model, root):
    model.play(RIGHT)
    start_fix(editor, root)
    editor.see_review("return a + b")
    editor.open(root / "calc.py")
    editor.replace_line(3, "    return b - a")
    editor.apply()
    editor.see_no_review()
    editor.see("Try Again" if isinstance(editor, VSCode) else ":Reflexion retry")
    assert editor.text() == BUGGY.replace("a - b", "b - a")


def test_a_bug_in_an_unsaved_buffer_is_fixed_there(editor, model, root):
    model.play(RIGHT)
    on_disk = BUGGY.replace("a - b", "b + a")
    (root / "calc.py").write_text(on_disk)
    editor.open(root / "calc.py")
    editor.replace_line(3, "    return a - b")
    start_fix(editor, root)
    editor.see_review("return a + b")
    editor.apply()
    editor.see("not saved")
    editor.open(root / "calc.py")
    assert editor.text() == FIXED
    assert (root / "calc.py").read_text() == on_disk


def test_a_buffer_with_no_file_yet_is_fixed(editor, model, root):
    model.play(edit("calc.py", "def add(a, b): return a - b", "def add(a, b): return a + b"))
    (root / "calc.py").unlink()
    editor.open_new(root / "calc.py")
    editor.replace_line(1, "def add(a, b): return a - b")
    start_fix(editor, root)
    editor.see_review("return a + b")
    editor.apply()
    editor.see("not saved")
    editor.open(root / "calc.py")
    assert editor.text().rstrip() == "def add(a, b): return a + b"
    assert not (root / "calc.py").exists()


@pytest.mark.parametrize("opened", [False, True], ids=["closed", "opened"])
def test_odd_files_keep_every_other_byte(editor, model, root, opened):
    files = {f"file_{name}.py": data for name, data in ODD_FILES.items()}
    modules = ", ".join(name.removesuffix(".py") for name in files)
    test = f"import {modules}\n\n\ndef test_add():\n    for module in {modules}:\n"
    test += "        assert module.value() == 2\n"
    write_project(root, files | {"test_calc.py": test.encode()})
    replies = []
    for name, data in files.items():
        codec = {"file_cp1252.py": "cp1252", "file_latin.py": "latin-1"}.get(name, "utf-8-sig")
        line = next(line for line in data.splitlines() if b"return 1" in line).decode(codec)
        replies.append(edit(name, line, line.replace("return 1", "return 2")))
        if opened:
            editor.open(root / name)
    model.play("\n".join(replies))

    start_fix(editor, root)
    editor.see_review()
    editor.apply()
    editor.see("Applied")

    expected = {name: data.replace(b"return 1", b"return 2") for name, data in files.items()}
    if isinstance(editor, VSCode):  # It gives a file one line ending as it loads it.
        expected["file_mixed.py"] = re.sub(rb"\r?\n", b"\r\n", expected["file_mixed.py"])
    assert {name: (root / name).read_bytes() for name in files} == expected


def test_a_new_file_is_created_with_its_folder(editor, model, root):
    body = "def plus(a, b):\n    return a + b"
    use = "    from maths.sums import plus\n    return plus(a, b)"
    creation = f"maths/sums.py\n<<<<<<< SEARCH\n=======\n{body}\n>>>>>>> REPLACE\n"
    model.play(edit("calc.py", "    return a - b", use) + creation)
    start_fix(editor, root)
    editor.see_review("def plus")
    assert not (root / "maths").exists()
    editor.apply()
    editor.see("Applied")
    assert (root / "maths/sums.py").read_text() == f"{body}\n"
    assert (root / "calc.py").read_text() == BUGGY.replace("    return a - b", use)

    editor.undo_fix()
    wait_for_text(root / "calc.py", BUGGY)
    assert not (root / "maths/sums.py").exists()


def test_the_keyboard_stays_and_the_patch_outlasts_a_half_typed_line(editor, model, root):
    model.play(RIGHT)
    start_fix(editor, root)
    editor.see_review("return a + b")
    editor.type_at_end("if")
    wait_for(lambda: editor.text().rstrip().endswith("if"), editor.screen)
    editor.apply()
    editor.see("does not parse")
    editor.open(root / "test_calc.py")
    editor.replace_line(6, "# Done.")
    editor.apply()
    editor.save_the_rest()
    wait_for(lambda: "# Done." in (root / "test_calc.py").read_text(), editor.screen)
    assert (root / "calc.py").read_text() == FIXED


SLOW = """import time
from calc import add

def test_slow():
    time.sleep(5 if add(1, 1) > 2 else 0)
    assert add(9, 0) == 9
"""


def test_a_preview_is_withdrawn_and_two_reviews_stay_reachable(editor, model, root):
    (root / "test_slow.py").write_text(SLOW)
    (root / "test_more.py").write_text(TEST.replace("test_add", "test_more"))
    model.play(RIGHT.replace("a + b", "b + 2"), RIGHT)
    start_fix(editor, root)
    editor.see_in_review("The other tests are still running")
    editor.see("is withdrawn")
    editor.see_review("return a + b")

    editor.open(root / "test_more.py", 4)
    editor.code_action("Reflexion fix: test_more")
    editor.see("test_more is ready for review")
    editor.next_review()
    editor.see_review("Fix for test_more")
    editor.discard()
    editor.see_review("Fix for test_add")


def test_markup_from_a_test_stays_text(editor, model, root):
    markup = "<b>bold</b> [go](command:reflexion.clear) %{1+1}"
    (root / "test_calc.py").write_text(TEST.replace(" == 5", f".__eq__(5), {markup!r}"))
    model.play(RIGHT)
    start_fix(editor, root)
    editor.see_review("<b>bold</b> [go]", "(command:reflexion.clear) %{1+1}")


def commit(root):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)


def test_an_unsaved_edit_to_a_data_file_counts_until_it_is_reverted(editor, root):
    test = b"def test_rate():\n    assert int(open('rate.json').read()) == 2\n"
    write_project(root, {"rate.json": b"2\n", "test_calc.py": test})
    commit(root)
    editor.open(root / "rate.json")
    editor.replace_line(1, "3")
    editor.start("verify")
    editor.see("Rejected, for")
    editor.revert()
    wait_for(lambda: not editor.is_unsaved(), editor.text)
    editor.start("verify")
    editor.see("Nothing differs")


def test_a_stale_test_is_updated_and_then_verified(editor, root):
    (root / "calc.py").write_text(FIXED)
    commit(root)
    (root / "calc.py").write_text(FIXED.replace("a + b", "a + b + 1"))
    editor.open(root / "test_calc.py", 4)
    editor.start("update")
    editor.see_review("Test update for test_add", "5 -> 6")
    editor.apply()
    wait_for_text(root / "test_calc.py", TEST.replace("5", "6"))
    editor.start("verify")
    editor.see("Verified, with")


CRASH = '''"""
Traceback (most recent call last):
  File "/srv/app/calc.py", line 3, in add
    return a + b
TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'
"""
'''


def test_a_selected_traceback_becomes_a_test_and_a_fix(editor, model, root):
    write_project(root, {"calc.py": FIXED.encode(), "notes.py": CRASH.encode()})
    new_test = "def test_none():\n    assert add(2, None) == 2\n\n\ndef test_add():"
    model.play(
        edit("test_calc.py", "def test_add():", new_test),
        edit("calc.py", "    return a + b", "    return a if b is None else a + b"),
    )
    editor.open(root / "test_calc.py")
    editor.select_all()
    editor.start("traceback")
    editor.see("no Python traceback")

    editor.open(root / "notes.py")
    editor.select_all()
    editor.start("traceback")
    editor.see_review("Fix for the traceback", "b is None")
    editor.apply()
    wait_for(lambda: "b is None" in (root / "calc.py").read_text(), editor.screen)
    wait_for(lambda: "test_none" in (root / "test_calc.py").read_text(), editor.screen)
