"""The answers to stop hooks and to GitHub Actions. The hosts are simulated."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from reflexion_engine.records import ChangedCall, Doubt, Outcome, Task, Verification
from reflexion_engine.store import stops
from reflexion_server.cli.verify import github, hook
from reflexion_server.cli.verify.agent_hosts import Stop
from tests.support.checkouts import BROKEN_SHOP, checkout, git, shop_in, write
from tests.support.command import reflexion

BROKEN = Doubt("regression", "test_a fails now: 100%\n::error::x", "a,b.py", 3)
REJECTED = Outcome("rejected", BROKEN.text, objections=(BROKEN,))
INCONCLUSIVE = Outcome("inconclusive", "", unknowns=(Doubt("unchecked", "No database."),))
ROWS = (ChangedCall("f(0)", "0", "1"), ChangedCall("f(9)", "8", "9", tested=True))
CLAUDE = {"hook_event_name": "Stop", "session_id": "1", "stop_hook_active": False}
GEMINI = CLAUDE | {"hook_event_name": "AfterAgent", "timestamp": "1"}
VS_CODE = {"hookEventName": "Stop", "sessionId": "1", "timestamp": "1"}
CURSOR = {"hook_event_name": "stop", "conversation_id": "1", "loop_count": 0}
COPILOT = {"sessionId": "1", "timestamp": 1, "stopReason": "end_turn"}


@pytest.fixture
def root(tmp_path):
    return write(checkout(tmp_path / "shop", shop_in(".")), {"shop.py": BROKEN_SHOP})


def answer(root, outcome, host=CLAUDE):
    return hook.answer(Stop(host), outcome, [Task(root)], stops.recall(root))


def block(root, outcome, host=CLAUDE):
    given = answer(root, outcome, host)
    return given.get("reason", given.get("followup_message"))


def edit(root):
    write(root, {"notes.py": f"x = '{os.urandom(4).hex()}'"})


def test_each_host_is_blocked_in_its_own_form(root):
    plain = answer(root, REJECTED)
    assert plain.keys() == {"decision", "reason"} and "(a,b.py:3)" in plain["reason"]
    assert answer(root, REJECTED, GEMINI) == answer(root, REJECTED, COPILOT) == plain
    assert answer(root, REJECTED, CURSOR) == {"followup_message": plain["reason"]}
    nested = answer(root, REJECTED, VS_CODE)["hookSpecificOutput"]
    assert nested == plain | {"hookEventName": "Stop"}


@pytest.mark.parametrize("hosts", [[GEMINI], [CURSOR], [VS_CODE, COPILOT]])
def test_a_rejection_blocks_three_stops_and_then_only_a_new_tree(root, hosts):
    stops_ = [[block(root, REJECTED, host) for host in hosts] for _ in range(5)]
    assert [any(reasons) for reasons in stops_] == [True, True, True, False, False]
    assert "not be stopped again" in stops_[2][0]
    assert "still rejected" in answer(root, REJECTED, hosts[0])["systemMessage"]
    edit(root)
    assert block(root, REJECTED, hosts[0])


def test_the_same_edit_on_another_commit_is_another_tree(root):
    assert answer(root, Outcome("verified", "")) == {}
    git(root, "commit", "--allow-empty", "-qm", "next")
    assert block(root, REJECTED)


def test_two_copies_that_run_at_once_give_one_answer_and_count_once(root):
    memory = stops.recall(root)
    first, second = (hook.answer(Stop(CLAUDE), REJECTED, [Task(root)], memory) for _ in range(2))
    assert first == second and list(stops.recall(root).blocks.values()) == [1]


def doubted(kind, line):
    doubt = Doubt(kind, f"test_sale gave way (test_shop.py:{line}).", "test_shop.py", line)
    return Outcome("verified", "", doubts=(doubt,))


@pytest.mark.parametrize("kind", ["changed_expectation", "weakened_test"])
@pytest.mark.parametrize("host", [CLAUDE, CURSOR])
def test_a_question_is_put_once_wherever_its_line_moves(root, kind, host):
    assert "test_sale" in block(root, doubted(kind, 4), host)
    edit(root)
    assert not block(root, doubted(kind, 9), host)
    assert "test_sale" in answer(root, doubted(kind, 9), host)["systemMessage"]
    write(root, {"test_shop.py": "# As the user accepted it.\n"})
    git(root, "commit", "-qam", "next")
    assert block(root, doubted(kind, 9), host)


def test_only_red_tests_that_are_new_are_asked_about(root, private_user_folders):
    def red(*tests):
        edit(root)
        return block(root, replace(INCONCLUSIVE, verification=Verification(may_be_broken=tests)))

    assert "t.py::test_one" in red("t.py::test_one")
    assert re.findall(r"test_\w+", red("t.py::test_one", "t.py::test_two")) == ["test_two"]
    assert not red("t.py::test_two")
    (stored,) = private_user_folders.rglob("stops.json")
    assert "test_" not in stored.read_text()


def test_untested_results_go_with_a_block_or_else_to_the_user(root):
    reason = block(root, replace(REJECTED, behaviour=ROWS))
    assert "f(0): 0 -> 1" in reason and "f(9)" not in reason
    assert "f(0)" in answer(root, Outcome("verified", "", behaviour=ROWS))["systemMessage"]
    assert answer(root, Outcome("verified", "", behaviour=ROWS[1:])) == {}


@pytest.mark.parametrize(
    "outcome", [INCONCLUSIVE, Outcome("cannot_run", "Why."), Outcome("verified", behaviour=ROWS)]
)
def test_a_host_that_shows_no_message_has_its_agent_tell_the_user_once(root, outcome):
    assert answer(root, outcome).keys() == {"systemMessage"}
    for host in (CURSOR, COPILOT):
        assert "Tell the user" in block(root, outcome, host)
        assert not block(root, outcome, host) and not block(root, outcome, host)
        edit(root)
        assert bool(block(root, outcome, host)) == (outcome is INCONCLUSIVE)
        edit(root)


def test_with_nowhere_to_count_only_a_sure_first_try_is_blocked(root, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(root / "shop.py"))
    hosts = (CLAUDE, CLAUDE | {"stop_hook_active": True}, GEMINI)
    assert [bool(block(root, REJECTED, host)) for host in hosts] == [True, False, False]


def test_the_roots_are_whole_checkouts(root, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(root))
    other, web = checkout(tmp_path / "other", shop_in("a")), checkout(tmp_path / "web", {})
    named = [str(web), str(other / "a"), str(tmp_path / "gone")]
    assert Stop({"workspace_roots": named}).roots() == [other, root]
    git(root, "worktree", "add", "-q", tree := tmp_path / "tree")
    assert Stop({"cwd": str(tree)}).roots() == [tree]


def test_a_submodule_is_part_of_the_checkout_around_it(root, tmp_path):
    assets = checkout(tmp_path / "assets", {})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", assets, "assets")
    assert Stop({"cwd": str(root / "assets")}).roots() == [root]


def run_hook(root, message, *arguments):
    given = json.dumps(message | {"cwd": str(root)})
    done = reflexion("verify", "--hook", *arguments, cwd=root, stdin=None, input=given)
    assert done.returncode == 0
    return json.loads(done.stdout)


def test_a_plan_and_a_usage_error_do_not_block(root):
    assert run_hook(root, CLAUDE | {"permission_mode": "plan"}) == {}
    assert run_hook(root, CLAUDE, "--no-such-flag").keys() == {"systemMessage"}


@pytest.mark.slow
def test_a_break_is_found_from_any_folder_of_the_checkout(root):
    write(root, {"examples/demo/pyproject.toml": ""})
    assert "test_sale" in run_hook(root / "examples/demo", CLAUDE)["reason"]


def test_the_documented_command_lets_an_agent_stop_where_it_is_not_installed(tmp_path):
    pages = "".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    commands = set(re.findall(r'"command": "(reflexion verify --hook[^"]*)"', pages))
    assert commands
    for command in commands:
        done = subprocess.run(command, shell=True, env={"PATH": str(tmp_path)}, capture_output=True)
        assert (done.returncode, json.loads(done.stdout)) == (0, {})


def test_annotations_are_escaped_and_placed_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert list(github.annotations(REJECTED, tmp_path / "app")) == [
        "::error file=app/a%2Cb.py,line=3,title=reflexion%3A regression"
        "::test_a fails now: 100%25%0A::error::x"
    ]
    (unknown,) = github.annotations(INCONCLUSIVE, tmp_path)
    assert unknown == "::error title=reflexion%3A unchecked::No database."
    github.write_summary(REJECTED)
    assert "- **Reason** test_a fails now" in (tmp_path / "summary").read_text()
