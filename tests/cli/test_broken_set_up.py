"""When no test can run, every command gives the same cause and cure."""

import tempfile
import threading
from pathlib import Path

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import SetSetting
from reflexion_engine.records import Task
from reflexion_engine.run import fix, run_tests, update_tests
from reflexion_engine.settings import Settings
from tests.support.command import reflexion
from tests.support.git import git
from tests.support.projects import write_project

TEST = "def test_it(): pass\n"
LOADS = "import os\nif not os.path.exists({!r}): raise ValueError('SHOP_NAME is required')\n"
MEMBER = f"--- api/pyproject.toml\n--- api/test_it.py\n{TEST}--- api/conftest.py\n"
WITHHELD = "--- .gitignore\n.env\n--- .env\nSHOP_NAME=x\n"
# The project's files, the root within them, words of the cause, and the settings that cure it.
BROKEN = {
    "env file": (
        f"{WITHHELD}--- test_it.py\n{TEST}--- conftest.py\n{LOADS.format('.env')}",
        ".",
        "asking for .env",
        {"include_dotenv"},
    ),
    "env file above the root": (
        f"{WITHHELD}{MEMBER}{LOADS.format('../.env')}",
        "api",
        "/.env",
        None,
    ),
    "wrong folder, then an env file": (
        f"{WITHHELD}{MEMBER}{LOADS.format('../.env')}",
        ".",
        "must start in api",
        {"run_from", "include_dotenv"},
    ),
    "wrong folder": (
        f"--- data.txt\n{MEMBER}{LOADS.format('../data.txt')}",
        ".",
        "must start in api",
        {"run_from"},
    ),
    "variable": (
        f"--- test_it.py\nimport os\nos.environ['SHOP_TOKEN']\n{TEST}",
        ".",
        "the variable SHOP_TOKEN",
        {"pass_env"},
    ),
    "package": (
        f"--- test_it.py\n{TEST}--- conftest.py\nimport zzz_not_installed\n",
        ".",
        "pip install zzz_not_installed",
        set(),
    ),
    "no tests": ("--- shop.py\n", ".", "finds no tests", set()),
    "wrong root": (
        f"--- src/shop.py\n--- tests/test_it.py\n{TEST}",
        "src",
        "There are some",
        set(),
    ),
}


@pytest.fixture
def plain_folder():
    """Outside pytest's own temporary folders, where a test's asking for a file is passed over."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[] if "then" in k else pytest.mark.slow) for k in BROKEN]
)
def test_every_command_gives_one_account(plain_folder, monkeypatch, kind):
    files, folder, words, cure = BROKEN[kind]
    monkeypatch.setenv("SHOP_TOKEN", "secret")
    top = write_project(plain_folder, files)
    git(top, "init")
    task, settings, cancel = Task(top / folder), Settings(), threading.Event()
    with pytest.raises(CannotRun) as raised:
        run_tests(task, settings, cancel=cancel)
    account = raised.value.finding
    assert words in account
    assert cure in (None, {r.setting for r in account.remedies if isinstance(r, SetSetting)})
    for job in (fix, update_tests):
        outcome = job(task, settings, emit=lambda event: None, cancel=cancel)
        assert (outcome.status, outcome.reason) == ("cannot_run", account)
    doctor = reflexion("doctor", "--root", task.root, cwd=task.root).stdout
    assert account in doctor and "collects" not in doctor


NAMED_LAST = """
    --- it_test.py
    import unittest
    class It(unittest.TestCase):
        def test_it(self):
            self.assertEqual(1 + 1, 2)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "runner", "test"),
    [
        (BROKEN["wrong folder, then an env file"][0], "auto", "api/test_it.py::test_it"),
        (NAMED_LAST, "unittest", "it_test.py::It::test_it"),
    ],
    ids=["folder", "pattern"],
)
def test_the_cure_works(project, files, runner, test):
    task = Task(project(files))
    with pytest.raises(CannotRun) as raised:
        run_tests(task, Settings(runner=runner), cancel=threading.Event())
    cure = {each.setting: each.value for each in raised.value.finding.remedies}
    assert run_tests(task, Settings(runner=runner, **cure), cancel=threading.Event()).passed(test)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("conftest", "words"),
    [
        (
            "import shop\n",
            "at shop.py:1: NameError: name 'oops' is not defined. To mend the code",
        ),
        ("\noops\n", "at conftest.py:2: NameError: name 'oops' is not defined. Correct that line"),
    ],
)
def test_a_conftest_that_raises_fails_the_doctor_with_its_place(project, conftest, words):
    root = project(f"--- shop.py\noops\n--- test_it.py\n{TEST}--- conftest.py\n{conftest}")
    done = reflexion("doctor", cwd=root)
    assert done.returncode == 2 and words in done.stdout


@pytest.mark.slow
def test_an_env_file_above_the_root_is_named_without_isolation_but_not_blamed_for_a_slip(project):
    root = project(BROKEN["env file above the root"][0]) / "api"
    task, settings, cancel = Task(root), Settings(isolation="process"), threading.Event()
    with pytest.raises(CannotRun, match=r"for want of SHOP_NAME.*run_from = \"api\""):
        run_tests(task, settings, cancel=cancel)
    (root / "conftest.py").write_text("SHOP_NAME\n")
    assert run_tests(task, settings, cancel=cancel).failed[0].failure.exception == "NameError"


@pytest.mark.slow
def test_verify_gives_the_same_account(project):
    root = project(BROKEN["wrong folder, then an env file"][0])
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(root, *command)
    (root / "api/shop.py").write_text("RATE = 1\n")
    with pytest.raises(CannotRun) as raised:
        run_tests(Task(root), Settings(), cancel=threading.Event())
    assert raised.value.finding in reflexion("verify", cwd=root).stdout
