"""Survivors in the verdict, and in each place where it is shown."""

import json
import os
from dataclasses import replace

import pytest

from reflexion_engine.records import Outcome, Survivor, Task
from reflexion_engine.store import stops
from reflexion_server.cli.verify import github, hook
from reflexion_server.cli.verify.agent_hosts import Stop
from reflexion_server.cli.verify.combining import combined
from reflexion_server.cli.verify.reach import Project
from tests.support.checkouts import PYTEST_SECTION, checkout, shop_in, write
from tests.support.command import fix_json, reflexion

ADULT = "def is_adult(age):\n    return age >= 18\n"
LOOSE = "from rules import *\ndef test_adult():\n    assert is_adult(40) and not is_adult(5)\n"
GAP = Survivor("rules.py", 2, "age >= 18", "age > 18", "is_adult(18)", "True", "False")
WEAK = Outcome("verified", "", survivors=(GAP,), survivors_note="2 of 3 mutants were noticed.")


@pytest.fixture(autouse=True)
def no_setting_from_variables(private_user_folders, monkeypatch):
    monkeypatch.delenv("REFLEXION_MUTATION_SECONDS")


def configured(settings):
    return {"pyproject.toml": f"{PYTEST_SECTION}[tool.reflexion]\n{settings}\n"}


def with_a_weak_test(tmp_path, settings):
    root = checkout(tmp_path / "shop", shop_in(".") | configured(settings))
    return write(root, {"rules.py": ADULT, "test_rules.py": LOOSE})


def verdict(root, *flags):
    return json.loads(reflexion("verify", "--json", *flags, cwd=root).stdout)


@pytest.mark.slow
def test_a_survivor_is_no_doubt_and_is_stored_with_the_verdict(tmp_path):
    root = with_a_weak_test(tmp_path, "mutation_seconds = 60")
    found = verdict(root, "--strict")
    assert (found["status"], found["survivors"]) == ("verified", [vars(GAP)])
    assert found["survivors_note"] == "0 of 3 mutants were noticed."
    summary = tmp_path / "summary.md"
    in_actions = os.environ | {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    shown = reflexion("verify", cwd=root, env=in_actions).stdout
    assert f"Survivor  {GAP.text} (rules.py:2)" in shown and "Mutants   0 of 3" in shown
    assert "::notice file=rules.py,line=2,title=reflexion%3A survivor::is_adult(18)" in shown
    assert "**Survivor** is_adult(18) gives True" in summary.read_text()


@pytest.mark.slow
def test_reject_on_rejects_whatever_the_change_sets_and_never_verifies_untried(tmp_path):
    root = with_a_weak_test(tmp_path, 'reject_on = ["survivor"]\nmutation_seconds = 60')
    found = verdict(write(root, configured("mutation_seconds = 0")))
    assert found["status"] == "rejected"
    assert [(each["kind"], each["line"]) for each in found["objections"]] == [("survivor", 2)]
    hurried = os.environ | {"REFLEXION_MUTATION_SECONDS": "0.001"}
    done = reflexion("verify", cwd=root, env=hurried)
    assert done.returncode == 4 and "mutation_seconds" in done.stdout


@pytest.mark.slow
def test_fix_shows_the_survivors_of_its_patch(tmp_path):
    files = {"rules.py": "def is_adult(age):\n    return agee >= 18\n", "test_rules.py": LOOSE}
    found = fix_json(write(tmp_path, files | configured("mutation_seconds = 60")))
    assert (found["status"], found["survivors"]) == ("fixed", [vars(GAP)])


def test_a_stop_hook_tells_the_user_and_lets_the_agent_stop(tmp_path):
    root = checkout(tmp_path, shop_in("."))
    stop = Stop({"hook_event_name": "Stop", "session_id": "1"})
    answer = hook.answer(stop, WEAK, [Task(root)], stops.recall(root))
    assert list(answer) == ["systemMessage"] and GAP.text in answer["systemMessage"]


def test_projects_share_the_three_places_and_name_files_from_the_root(tmp_path):
    three = replace(WEAK, survivors=tuple(replace(GAP, line=line) for line in (1, 2, 3)))
    projects = {Project(tmp_path / name, tmp_path / name): three for name in "ab"}
    found = combined(projects, tmp_path)
    places = [(each.file, each.line) for each in found.survivors]
    assert places == [("a/rules.py", 1), ("b/rules.py", 1), ("a/rules.py", 2)]
    assert found.survivors_note.startswith("In a: 2 of 3") and "In b:" in found.survivors_note
    assert len(list(github.annotations(found, tmp_path))) == 3
