"""The command's side of `update-tests`, `add-tests` and `fix --traceback`."""

import pytest

from tests.support.command import fix_json, reflexion
from tests.support.git import git

SOUND = """
    --- words.py
    def greet(name):
        return f"Hello, {name}!"
    --- test_words.py
    from words import greet

    def test_greet():
        assert greet("Ada") == "Hello Ada"
"""


@pytest.mark.slow
def test_a_stale_test_is_updated_and_never_called_fixed(project):
    root = project(SOUND)
    done = reflexion("update-tests", "--apply", cwd=root)
    assert done.returncode == 0, done.stderr
    assert 'Expects  test_words.py:4  "Hello Ada" -> "Hello, Ada!"' in done.stderr
    assert "\nUpdated " in done.stderr and "Fixed" not in done.stderr
    assert '"Hello, Ada!"' in (root / "test_words.py").read_text()
    assert "# Reflexion update-tests: Updated" in reflexion("show", cwd=root).stdout
    assert reflexion("lessons", cwd=root).stdout == ""


@pytest.mark.slow
def test_a_traceback_comes_from_a_file_or_standard_input(project):
    root = project(SOUND)
    assert "Cannot read gone.log" in fix_json(root, "--traceback", "gone.log")["reason"]
    piped = fix_json(root, "--traceback", "-", stdin=None, input="It broke.")
    assert piped["status"] == "cannot_run" and "no Python traceback" in piped["reason"]


@pytest.mark.slow
def test_the_tests_that_a_branch_lacks_are_added(project):
    root = project({})
    for step in ("init", "add .", "commit -m start"):
        git(root, *step.split())
    test = b"import rules\n\n\ndef test_adult():\n    assert rules.is_adult(40)\n"
    project({"rules.py": b"def is_adult(age):\n    return age >= 18\n", "test_rules.py": test})
    for step in ("add .", "commit -m rules"):
        git(root, *step.split())

    clean = reflexion("add-tests", cwd=root)
    assert clean.returncode == 3 and "--base" in clean.stderr, clean.stderr
    done = reflexion("add-tests", "--base", "HEAD~", "--apply", cwd=root)

    assert done.returncode == 0, done.stderr
    assert "new: assert rules.is_adult(18) is True" in done.stderr and "\nConfirm " in done.stderr
    assert "assert rules.is_adult(18) is True" in (root / "test_rules.py").read_text()
    assert "# Reflexion add-tests: Added" in reflexion("show", cwd=root).stdout
