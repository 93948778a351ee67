"""The same journeys in each editor, through the real server, sandbox and a scripted model.

They share one window, and each run checks several things, since editors are dear to test.
"""

import json
import re
import subprocess

import pytest

from tests.editors.drivers.machine import Account, wait_for
from tests.editors.drivers.model import NOTE, Model, edit
from tests.editors.drivers.neovim import FORMAT_ON_SAVE, VERSIONS, Neovim, with_plugin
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
    settings = model.settings | {"mutationSeconds": 0}  # test_abilities.py has the survivors.
    if request.param == "vscode":
        code_server = request.getfixturevalue("code_server")
        code_server.configure({f"reflexion.{key}": v for key, v in settings.items()})
        editor = VSCode(request.getfixturevalue("browser"), code_server, workspace)
    else:
        account = Account(tmp_path_factory.mktemp("home"))
        init = with_plugin(**settings) + FORMAT_ON_SAVE
        editor = Neovim(request.param, account, init, workspace)
    with editor:
        yield editor


@pytest.fixture
def editor(running_editor, model, request):
    yield running_editor
    running_editor.picture(request.node.name)
    running_editor.reset()
    model.release()


@pytest.fixture
def root(workspace):
    name = f"shop{len(list(workspace.iterdir()))}"
    files = {"calc.py": BUGGY.encode(), "test_calc.py": TEST.encode()}
    return write_project(workspace / name, files)


def start_fix(editor, root):
    editor.open(root / "test_calc.py", 4)
    editor.code_action("Reflexion fix: test_add")


def wait_for_text(path, text):
    wait_for(lambda: path.read_text() == text, path.read_text)


def commit(root):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)


def test_a_review_takes_no_key_fits_a_small_window_and_waits_until_it_is_applied(
    editor, model, root
):
    remark = "  # The first amount and the second amount, both in cents, with no tax"
    buggy = "# Far down.\n" * 60 + BUGGY.replace("a - b", f"a - b{remark}")
    markup = "<b>bold</b> [go](command:reflexion.clear) %{1+1}"
    test = TEST.replace(" == 5", f".__eq__(5), {markup!r}")
    write_project(root, {"calc.py": buggy.encode(), "test_calc.py": test.encode()})
    before = read_tree(root)
    patches = [
        edit("calc.py", f"    return a - b{remark}", f"    return a {sign} b{remark}")
        for sign in "*+"
    ]
    model.play(*patches, held=True)
    start_fix(editor, root)
    model.wait_until_asked()
    editor.start_search("nee")
    model.release()
    assert editor.end_search("dle") == "needle"
    editor.see_review("Fix for test_add", "<b>bold</b> [go]", "(command:reflexion.clear) %{1+1}")
    assert not editor.is_unsaved() and read_tree(root) == before
    editor.see_change_in_small_windows(f"return a + b{remark}")

    model.play(RIGHT, held=True)
    start_fix(editor, root)
    model.wait_until_asked()
    editor.see("Attempt 1")
    editor.cancel()
    editor.see("ancelled")
    editor.see_review("return a + b")

    editor.open(root / "test_calc.py")
    editor.type_at_end("if")
    editor.apply()
    editor.see("does not parse")
    editor.replace_line(6, "# Done.")
    editor.apply()
    editor.see("pytest will not see")
    editor.picture("applied")
    editor.save_the_rest()
    wait_for(lambda: "# Done." in (root / "test_calc.py").read_text(), editor.screen)
    assert (root / "calc.py").read_text() == buggy.replace("a - b", "a + b")
    editor.see_no_review()
    editor.open(root / "calc.py", 62)
    editor.see_note(NOTE)
    assert not editor.is_unsaved()
    editor.undo()
    wait_for(lambda: "a - b" in editor.text(), editor.text)


def test_a_buffer_with_no_file_is_fixed_while_the_user_types_and_stays_unsaved(editor, model, root):
    buggy, fixed = "def add(a, b): return a - b", "def add(a, b): return a + b"
    model.play(edit("calc.py", buggy, fixed), held=True)
    (root / "calc.py").unlink()
    editor.open_new(root / "calc.py")
    editor.replace_line(1, f"# Sums.\n{buggy}")
    start_fix(editor, root)
    model.wait_until_asked()
    editor.open(root / "calc.py")
    editor.replace_line(1, "# Mine.\n# Also mine.")
    model.release()
    editor.see_review("return a + b")
    editor.apply()
    editor.see("not saved")
    assert editor.text().rstrip() == f"# Mine.\n# Also mine.\n{fixed}"
    assert not (root / "calc.py").exists()
    editor.undo()
    wait_for(lambda: editor.text().rstrip() == f"# Mine.\n# Also mine.\n{buggy}", editor.text)


def test_odd_files_keep_every_other_byte_and_a_new_file_comes_and_goes(editor, model, root):
    opened = {f"open_{name}.py": ODD_FILES[name] for name in ("mixed", "bom", "cp1252", "gbk")}
    files = {f"file_{name}.py": data for name, data in ODD_FILES.items()} | opened
    modules = ", ".join(name.removesuffix(".py") for name in files)
    test = f"import {modules}\n\n\ndef test_add():\n    for module in {modules}:\n"
    test += "        assert module.value() == 2\n    from maths.sums import TWO\n"
    write_project(root, files | {"test_calc.py": test.encode()})
    replies = ["maths/sums.py\n<<<<<<< SEARCH\n=======\nTWO = 2\n>>>>>>> REPLACE\n"]
    for name, data in files.items():
        codec = "cp1252" if name.endswith(("cp1252.py", "latin.py")) else "utf-8-sig"
        line = next(line for line in data.splitlines() if b"return 1" in line).decode(codec)
        replies.append(edit(name, line, line.replace("return 1", "return 2")))
    for name in opened:
        editor.open(root / name)
    model.play("\n".join(replies))

    start_fix(editor, root)
    editor.see_review()
    editor.picture("review-of-many-files")
    assert not (root / "maths").exists()
    editor.apply()
    editor.see("Applied")

    if isinstance(editor, VSCode):  # It gives a file one line ending as it loads it.
        for name in ("file_mixed.py", "open_mixed.py"):
            files[name] = re.sub(rb"\r?\n", b"\r\n", files[name])
    expected = {name: data.replace(b"return 1", b"return 2") for name, data in files.items()}
    assert {name: (root / name).read_bytes() for name in files} == expected
    assert (root / "maths/sums.py").read_text() == "TWO = 2\n"

    editor.undo_as_offered()
    editor.see("Undid")
    assert {name: (root / name).read_bytes() for name in files} == files
    assert not (root / "maths/sums.py").exists()


SLOW = """import time
from calc import add

def test_slow():
    time.sleep(3 if add(1, 1) > 2 else 0)
    assert add(9, 0) == 9
"""


def test_a_preview_is_withdrawn_two_reviews_wait_and_typing_over_one_spoils_it(editor, model, root):
    (root / "test_slow.py").write_text(SLOW)
    (root / "test_more.py").write_text(TEST.replace("test_add", "test_more"))
    model.play(RIGHT.replace("a + b", "b + 2"), RIGHT)
    start_fix(editor, root)
    editor.see_in_review("The other checks are still running")
    editor.see("is withdrawn")
    editor.see_review("return a + b")

    editor.open(root / "test_more.py", 4)
    editor.code_action("Reflexion fix: test_more")
    editor.see("is ready for review")
    editor.next_review()
    editor.see_review("Fix for test_more")
    editor.discard()
    editor.see_review("Fix for test_add")

    model.play(RIGHT.replace("a + b", "sum((a, b))"))
    editor.retry('use "sum" | please')
    editor.see_review("return sum((a, b))")
    assert 'use "sum" | please' in model.prompts[0]
    editor.open(root / "calc.py")
    editor.replace_line(3, "    return b - a")
    editor.apply()
    editor.see_no_review()
    editor.see("Try Again" if isinstance(editor, VSCode) else ":Reflexion retry")
    assert editor.text() == BUGGY.replace("a - b", "b - a")


def test_verify_counts_unsaved_data_and_a_renamed_file_and_a_stale_test_is_updated(editor, root):
    test = b"def test_rate():\n    assert int(open('rate.json').read()) == 2\n"
    write_project(root, {"calc.py": FIXED.encode(), "rate.json": b"2\n", "test_rate.py": test})
    commit(root)
    editor.open(root / "rate.json")
    editor.replace_line(1, "3")
    editor.start("verify")
    editor.see("test_rate")
    editor.see("Rejected, for")
    editor.picture("unsaved-json")
    editor.revert()
    wait_for(lambda: not editor.is_unsaved(), editor.text)

    editor.open(root / "calc.py")
    (root / "calc.py").rename(root / "sums.py")
    editor.start("verify")
    editor.see("No module named")
    editor.picture("renamed")

    (root / "sums.py").unlink()
    (root / "calc.py").write_text(FIXED.replace("a + b", "a + b + 1"))
    editor.open(root / "test_calc.py", 4)
    editor.start("update")
    editor.see_review("Test update for test_add", "5 -> 6")
    editor.apply()
    wait_for_text(root / "test_calc.py", TEST.replace("5", "6"))


CRASH = """Traceback (most recent call last):
  File "/srv/app/calc.py", line 3, in add
    return a + b
TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'"""


def test_a_selected_line_of_a_json_log_becomes_a_test_and_a_fix(editor, model, root):
    log = json.dumps({"level": "ERROR", "exc_info": CRASH})
    write_project(root, {"calc.py": FIXED.encode(), "log.py": log.encode()})
    new_test = "def test_none():\n    assert add(2, None) == 2\n\n\ndef test_add():"
    model.play(
        edit("test_calc.py", "def test_add():", new_test),
        edit("calc.py", "    return a + b", "    return a if b is None else a + b"),
    )
    editor.open(root / "log.py")
    editor.select_all()
    editor.start("traceback")
    editor.see_review("Fix for the traceback", "b is None")
    editor.picture("traceback")
    editor.apply()
    wait_for(lambda: "b is None" in (root / "calc.py").read_text(), editor.screen)
    wait_for(lambda: "test_none" in (root / "test_calc.py").read_text(), editor.screen)


# This one is last, since the next model call after a restart would load litellm again.
def test_a_reload_keeps_marks_reviews_and_the_undo_of_a_formatted_fix(editor, model, root):
    untidy = "RATES={'a':1}\n" + BUGGY
    other = "from rate import RATE\n\n\ndef test_rate():\n    assert RATE == 2\n"
    files = {"calc.py": untidy, "ruff.toml": "", "rate.py": "RATE = 1\n", "test_rate.py": other}
    write_project(root, {name: text.encode() for name, text in files.items()})
    editor.clear()
    model.play(WRONG, RIGHT.replace("a + b", "(a+b)"), edit("rate.py", "RATE = 1", "RATE = 2"))
    start_fix(editor, root)
    editor.see_review("(a+b)")
    editor.apply()
    wait_for_text(root / "calc.py", 'RATES = {"a": 1}\n\n\n' + FIXED)
    editor.see("Applied")
    editor.open(root / "test_rate.py", 4)
    editor.code_action("Reflexion fix: test_rate")
    editor.see_review("RATE = 2")

    editor.reload()
    editor.see_review("Fix for test_rate", "RATE = 2")
    editor.see_problems(NOTE, "test_rate failed")
    editor.picture("reloaded")
    editor.discard()
    editor.see_no_review()
    editor.undo_fix()
    editor.see("Undid")
    assert (root / "calc.py").read_text() == untidy

    editor.open(root / "rate.py")
    (root / "rate.py").unlink()  # Neither git nor the next server has ever seen this file.
    editor.restart_server()
    editor.open(root / "test_rate.py", 4)
    editor.start("run")
    editor.see_problems("No module named 'rate'")
