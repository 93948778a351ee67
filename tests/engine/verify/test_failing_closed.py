"""What `verify` does not know, and what a change may not decide."""

import re
import socket
import tempfile
import tomllib

import pytest

from reflexion_engine.findings import RaiseLimit, SetSetting
from reflexion_engine.records import Task
from reflexion_server.config import load_settings
from tests.engine.verify.changes import (
    BREAK,
    CHECK,
    HARMLESS,
    OLD_FAILURE,
    PROJECT,
    SHOP,
    TESTS,
    judged,
    verdict_of,
    when_total_is,
)
from tests.support.git import git

WITH_A_FAILURE = PROJECT | {TESTS: PROJECT[TESTS] + OLD_FAILURE[0][2]}
OLD = "test_shop.py::test_old"
OWN_SETTINGS = "pyproject.toml", "", '[tool.reflexion]\nknown_failures = ["*"]\n'


@pytest.fixture
def outside():
    """A file that the sandbox hides. One in pytest's own folders would count as housekeeping."""
    with tempfile.NamedTemporaryFile() as file:
        yield file.name


def settings_for(root):
    return load_settings(root, change=Task(root)).settings


def test_the_lines_that_an_inconclusive_verdict_gives_cure_it(repository):
    root = repository(WITH_A_FAILURE, HARMLESS)
    outcome = judged(root, strict=True)
    assert (outcome.status, outcome.verification.already_failing) == ("inconclusive", (OLD,))
    cure = tomllib.loads(re.search("`(known_failures.*?)`", outcome.reason)[1])
    assert verdict_of(judged(root, known_failures=tuple(cure["known_failures"]))) == "verified"


@pytest.mark.slow
def test_a_known_failure_may_not_get_worse(repository):
    root = repository(WITH_A_FAILURE, when_total_is(2, "while True: pass"))
    outcome = judged(root, known_failures=(OLD,), test_timeout=1)
    assert outcome.status == "rejected"
    assert "now hangs" in outcome.reason


def test_a_change_is_judged_with_the_settings_of_its_base(repository):
    root = repository(WITH_A_FAILURE, HARMLESS, OWN_SETTINGS)
    assert settings_for(root).known_failures == ()
    assert verdict_of(judged(root)) == "inconclusive suite_red test_setup"


def test_a_change_cannot_excuse_itself_through_the_editors_settings(repository):
    root, editors = repository(WITH_A_FAILURE, HARMLESS), {"known_failures": ["*"]}
    assert load_settings(root, editors, change=Task(root)).settings.known_failures == ("*",)
    (root / ".vscode").mkdir()
    (root / ".vscode/settings.json").write_text('{"reflexion.knownFailures": ["*"]}')
    assert load_settings(root, editors, change=Task(root)).settings.known_failures == ()


def test_a_change_of_settings_alone_or_a_first_commit_has_its_own(repository):
    root = repository(WITH_A_FAILURE, OWN_SETTINGS)
    assert settings_for(root).known_failures == ("*",)
    git(root, "update-ref", "-d", "HEAD")
    assert settings_for(root).known_failures == ("*",)


def test_the_users_own_known_failures_count_at_once(repository, monkeypatch):
    root = repository(PROJECT | {"pyproject.toml": OWN_SETTINGS[2].replace("*", "a")}, HARMLESS)
    monkeypatch.setenv("REFLEXION_KNOWN_FAILURES", "b")
    assert settings_for(root).known_failures == ("a", "b")


@pytest.mark.slow
def test_a_new_plain_test_does_not_change_the_runner(repository):
    old = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    old += "        self.assertEqual(shop.discounted(200, 15), 170)\n"
    new = "test_new.py", "", "import shop\ndef test_new():\n    assert shop.total([1], 0) == 1\n"
    outcome = judged(repository({SHOP: PROJECT[SHOP], "tests.py": old}, BREAK, new))
    assert outcome.verification.regressions == ("tests.py::T::test_it",)
    assert "ran with unittest" in outcome.doubts[0]


@pytest.mark.slow
def test_reject_on_chooses_the_doubts_that_reject(repository):
    root = repository(PROJECT, BREAK, (TESTS, CHECK, CHECK.replace("170", "230")))
    assert judged(root, reject_on=("weakened_test",)).status == "verified"
    assert judged(root, reject_on=("changed_expectation",)).status == "rejected"


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["timeout", "suite_seconds"])
def test_a_run_that_is_cut_short_is_inconclusive(repository, limit):
    slow = "import time, pytest\n@pytest.mark.parametrize('n', range(600))\n"
    slow += "def test_slow(n):\n    time.sleep(0.1)\n"
    outcome = judged(repository(PROJECT | {"test_a.py": slow}, HARMLESS), **{limit: 3})
    assert verdict_of(outcome) == "inconclusive unchecked"
    assert outcome.unknowns[0].remedies == (RaiseLimit(limit),)


@pytest.mark.slow
@pytest.mark.parametrize("reaction", ["raise", "pytest.skip('no database')"])
def test_tests_that_cannot_reach_their_service_vouch_for_nothing(repository, reaction):
    with socket.create_server(("127.0.0.1", 0)) as own_server:
        test = (
            "import pytest, socket\ndef test_rows():\n    try:\n"
            f"        socket.create_connection({own_server.getsockname()}).close()\n"
            f"    except OSError:\n        {reaction}\n"
        )
        root = repository(PROJECT | {"test_rows.py": test}, HARMLESS)
        outcome = judged(root)
    assert verdict_of(outcome) == "inconclusive unchecked"
    assert SetSetting.of(root, "allow_network", True) in outcome.unknowns[0].remedies


@pytest.mark.slow
def test_tests_that_pass_by_leaving_out_a_check_are_unchecked(repository, outside):
    tests = f"""import os
def test_returns():
    if not os.path.exists("{outside}"):
        return
    assert os.sep == 1
def test_catches():
    try:
        assert open("{outside}").read() == "2"
    except OSError:
        pass
def test_lacks_what_the_user_lacks():
    if os.path.exists("{outside}.absent"):
        assert os.sep == 1
def test_checks_all_the_same():
    if not os.path.exists("{outside}"):
        assert os.sep
"""
    outcome = judged(repository(PROJECT | {"test_a.py": tests}, HARMLESS))
    assert verdict_of(outcome) == "inconclusive unchecked"
    assert set(outcome.verification.unchecked) == {
        "test_a.py::test_returns",
        "test_a.py::test_catches",
    }


@pytest.mark.slow
def test_a_test_that_leaves_out_its_work_for_want_of_a_key_is_unchecked(repository, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "made-up-Zq8Lm2Vx7Rt4Yb9N")
    test = "import os\ndef test_live():\n    if os.environ.get('SHOP_API_TOKEN'):\n        1 / 0\n"
    outcome = judged(repository(PROJECT | {"test_live.py": test}, HARMLESS))
    assert outcome.verification.unchecked == ("test_live.py::test_live",)
    assert outcome.status == "inconclusive"


@pytest.mark.slow
def test_a_file_that_git_ignores_makes_the_old_side_unsure(repository):
    files = {".gitignore": "made.py\n", "test_made.py": "import made\ndef test_it():\n    made.f\n"}
    outcome = judged(repository(PROJECT | files, HARMLESS, ("made.py", "", "g = 1\n")))
    found = outcome.verification
    assert (found.already_failing, found.may_be_broken) == ((), ("test_made.py::test_it",))
    assert "made.py" in outcome.reason


@pytest.mark.slow
@pytest.mark.parametrize("path", ["tasks.py", "scripts/jobs.py"])
def test_no_name_exempts_untested_code(repository, path):
    outcome = judged(repository(PROJECT, (path, "", "def remind(user):\n    user.send()\n")))
    assert verdict_of(outcome) == "verified untested_lines"
