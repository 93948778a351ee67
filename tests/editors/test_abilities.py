"""One session in each editor: marks, causes, porting, a verdict's cure and survivors."""

import re
import sys

import pytest

from reflexion_sandbox.service_programs import program_of
from tests.editors.drivers.machine import Account, wait_for
from tests.editors.drivers.model import Model, edit
from tests.editors.drivers.neovim import VERSIONS, Neovim, with_plugin
from tests.editors.drivers.vscode import VSCode
from tests.support.git import git
from tests.support.programs import missing, need
from tests.support.projects import write_project

pytestmark = pytest.mark.slow

FILES = """
    --- calc.py
    def add(a, b):
        return a + b


    def is_adult(age):
        return age > 17
    --- test_calc.py
    from calc import add, is_adult


    def test_add():
        assert add(2, 2) == 4


    def test_adult():
        assert is_adult(30) and not is_adult(5)
"""
OLD_STYLE = """\
import collections


def test_kind():
    assert isinstance({}, collections.Mapping)
"""
PORT = edit("test_old.py", OLD_STYLE, OLD_STYLE.replace("collections", "collections.abc"))
NEEDS_REDIS = """\
import socket


def test_cache():
    socket.create_connection(("127.0.0.1", 6379)).close()
"""


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def root(tmp_path):
    root = write_project(tmp_path / "shop", FILES)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(root, *arguments)
    text = (root / "calc.py").read_text()
    (root / "calc.py").write_text(text.replace("a + b", "a - b").replace("> 17", ">= 18"))
    return root


@pytest.fixture(params=[*VERSIONS, "vscode"])
def editor(request, tmp_path, model, root):
    need("bwrap")  # Its own loopback keeps the test of Redis from any server of this machine.
    if not program_of("redis", sys.executable):
        missing("Redis is not installed")
    settings = model.settings | {"mutationSeconds": 60, "maxTrials": 2}
    if request.param == "vscode":
        code_server = request.getfixturevalue("code_server")
        code_server.configure({f"reflexion.{key}": value for key, value in settings.items()})
        editor = VSCode(request.getfixturevalue("browser"), code_server, root)
    else:
        editor = Neovim(request.param, Account(tmp_path / "home"), with_plugin(**settings), root)
    with editor:
        yield editor


def take_offer(editor, message, button, subcommand):
    """Does what a message offers: its button, or the command that it names."""
    editor.see(message)
    editor.picture(f"offer-{subcommand}")
    if is_vscode(editor):
        editor.toast(message).get_by_role("button", name=button).click()
    else:
        editor.see(f":Reflexion {subcommand}")
        editor.start(subcommand)


def is_vscode(editor):
    return isinstance(editor, VSCode)


def test_from_a_failure_to_a_verified_and_tested_change(editor, model, root):
    ask_why(editor, root)
    mark_a_result(editor, model, root)
    add_a_test(editor, root)
    port_a_test(editor, model, root)
    cure_a_verdict(editor, root)


def ask_why(editor, root):
    editor.open(root / "test_calc.py", 4)
    editor.start("run")
    take_offer(editor, "test_add: 1 failed", "Why Does This Fail?", "why")
    editor.see_problems("Cause: ", "test_add failed")
    editor.open(root / "calc.py", 2)
    editor.see_note("Cause: ")
    editor.picture("cause")


def mark_a_result(editor, model, root):
    codes = ("a * b", "b * a", "a + b")
    model.play(*(edit("calc.py", "    return a - b", f"    return {code}") for code in codes))
    editor.open(root / "test_calc.py", 4)
    editor.code_action("Reflexion fix: test_add")
    editor.see_review("return a * b", "Checked against")
    page = editor.summary.locator("body").inner_text() if is_vscode(editor) else editor.screen()
    a, b = re.search(r"(?is)What changes.*?add\((-?\d+), (-?\d+)\)", page).groups()
    right = str(int(a) + int(b))
    if is_vscode(editor):
        editor.summary.get_by_role("link", name="Wrong").first.click()
    else:
        editor.start("wrong 1")
    editor.answer_prompt("What should it give?", "[1,")
    editor.picture("bad-literal")
    editor.answer_prompt("is not a Python value", right)
    editor.picture("keep")
    editor.choose("Keep it as a test")
    editor.see_review("return a + b", "must give", "Checked against")
    editor.picture("marked")
    assert f"add({a}, {b}) == {right}\n" in (root / "test_calc.py").read_text()
    editor.apply()
    wait_for(lambda: "a + b" in (root / "calc.py").read_text(), editor.screen)
    editor.command("Reflexion: Marks and Hints" if is_vscode(editor) else "Reflexion marks")
    editor.picture("marks")
    editor.choose("Remove all")
    editor.see("There are no marks or hints")


def port_a_test(editor, model, root):
    (root / "test_old.py").write_text(OLD_STYLE)
    model.play(PORT)
    editor.open(root / "test_old.py", 4)
    editor.code_action("Reflexion fix: test_kind")
    take_offer(editor, "No fix for test_kind", "Port Tests Too", "port")
    editor.see_review("collections.abc.Mapping", "Checked against")
    editor.apply()
    wait_for(lambda: "abc" in (root / "test_old.py").read_text(), editor.screen)


def cure_a_verdict(editor, root):
    git(root, "add", ".")
    git(root, "commit", "-m", "Go on")
    (root / "test_cache.py").write_text(NEEDS_REDIS)
    editor.start("verify")
    take_offer(editor, "Inconclusive", "Allow for This Project", "allow")
    editor.picture("service")
    editor.choose("Give its tests a throwaway redis")
    editor.see("Verified. The change to 1 file")


def add_a_test(editor, root):
    editor.start("verify")
    editor.see("No test would notice a fault at calc.py:6")
    editor.picture("survivor")
    editor.open(root / "calc.py", 6)
    editor.code_action("Reflexion: Add this test")
    editor.see_review("New test for line 6 of calc.py", "is_adult(1")
    editor.picture("new-test")
    editor.apply()
    wait_for(lambda: "is_adult(1" in (root / "test_calc.py").read_text(), editor.screen)
