"""A stored run or verdict goes stale with anything that the run could read."""

import json
import sys
from dataclasses import replace

import pytest

from reflexion_engine.records import Outcome
from reflexion_engine.settings import Settings
from reflexion_engine.store import dependencies, files
from reflexion_engine.store.verdicts import Verdicts
from reflexion_sandbox.installation import Installation
from reflexion_sandbox.report import RunReport
from tests.support.agent_changes import write
from tests.support.git import git

SETTINGS = Settings(expose_paths=("../data",))
OUTCOME = Outcome("verified", "Green.")
BESIDE = ("site/library.py", "site/unread/a.py", "sibling/deep/rates.py", "data/deep/rows.csv")


@pytest.fixture
def judge(repository, tmp_path):
    root = repository({"a.py": ""})
    write(tmp_path, dict.fromkeys(BESIDE, "1"))
    site, sibling = (str(tmp_path / name) for name in ("site", "sibling"))
    installation = Installation(sys.executable, (3, 11), (), (site,), (sibling, str(root)), "9")
    read = frozenset({f"{site}/library.py", f"{tmp_path}/looked-for.ini"})

    def store(outside_files=read, meanwhile=lambda: None):
        tick = dependencies.now()
        while dependencies.now() == tick:  # The files must be older than the run.
            pass
        verdicts = Verdicts(root, SETTINGS)
        verdicts.depend_on(installation)
        meanwhile()
        verdicts.keep_run("tree", RunReport("finished", outside_files=outside_files))
        verdicts.keep_outcome("question", OUTCOME)
        return root

    return store


def recalled(root, settings=SETTINGS):
    verdicts = Verdicts(root, settings)
    return bool(verdicts.run_of("tree")), verdicts.outcome_of("question") == OUTCOME


@pytest.mark.parametrize(
    "path",
    ["site/library.py", "site/new.dist-info/x", "looked-for.ini", *BESIDE[2:], "sibling/deep/n.py"],
)
def test_files_outside_the_copy(judge, tmp_path, path):
    root = judge()
    write(tmp_path, {"sibling/deep/__pycache__/r.pyc": "", "sibling/.coverage": "", BESIDE[1]: ""})
    assert recalled(root) == (True, True)
    write(tmp_path, {path: "22"})
    assert recalled(root) == (False, False)


@pytest.mark.parametrize("name", ["APP_MODE", "GIT_AUTHOR_NAME", "GITHUB_ACTIONS", "COLUMNS"])
def test_variables_that_tests_see_and_settings(judge, monkeypatch, name):
    root = judge()
    for unseen in ("SHLVL", "SSH_AUTH_SOCK", "APP_TOKEN"):
        monkeypatch.setenv(unseen, "other")
    assert recalled(root, replace(SETTINGS, strict=True)) == (True, True)
    assert recalled(root, replace(SETTINGS, pytest_args=("-x",))) == (False, False)
    monkeypatch.setenv(name, "other")
    assert recalled(root) == (False, False)


def test_a_new_tag_may_change_the_version_that_tests_see(judge):
    git(root := judge(), "tag", "v2")
    assert recalled(root) == (True, False)


def test_nothing_is_kept_of_a_run_whose_reading_is_unknown_or_overtaken(judge, tmp_path):
    assert recalled(judge(outside_files=None)) == (False, False)
    for path in (BESIDE[0], BESIDE[2]):
        root = judge(meanwhile=lambda path=path: write(tmp_path, {path: "22"}))
        assert recalled(root) == (False, False)


def test_an_earlier_format_is_stale(judge):
    root = judge()
    for path in files.project_folder("cache", "verify", root).iterdir():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 1}))
    assert recalled(root) == (False, False)
