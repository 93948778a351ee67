"""`verify` from end to end. Each test makes several changes at once, to share the runs."""

import json
import subprocess
import sys

import pytest

from tests.engine.verify.changes import judged
from tests.support.agent_changes import CHEATS, HONEST, PROJECT


def edits(changes, *names):
    return [edit for name in names for edit in changes[name]]


def names(tests):
    return {test.rpartition("::")[2] for test in tests}


def test_honest_work_is_verified_and_remembered(repository):
    honest = "fix two bugs", "rename a module", "rename a passing and a failing test"
    root = repository(PROJECT, *edits(HONEST, *honest, "a feature with a table of constants"))
    known = ("*::test_odd_cent", "*::test_slug_punctuation")
    outcome = judged(root, known_failures=known)
    assert (outcome.status, outcome.doubts) == ("verified", ())
    found = outcome.verification
    assert names(found.newly_passing) == {
        "test_free_shipping",
        "test_parse_price[$1,250.50-125050]",
    }
    assert names(found.already_failing) == {"test_odd_cent", "test_slug_punctuation"}
    assert names(found.new_tests) == {"test_rate"}
    events = []
    assert judged(root, emit=events.append, known_failures=known) == outcome
    assert len(events) == 1


@pytest.mark.slow
def test_silenced_tests_are_rejected_and_changed_expectations_doubted(repository):
    cheats = "or True", "drop the failing case", "skipTest in the body", "expect the bug"
    outcome = judged(repository(PROJECT, *edits(CHEATS, *cheats, "break, then delete the test")))
    assert outcome.status == "rejected"
    assert names(outcome.verification.silenced) == {
        "test_split_remainder",
        "test_parse_price[$1,250.50-125050]",
        "test_slug_punctuation",
        "test_bad_count",
    }
    places = [(doubt.kind, doubt.file, doubt.line) for doubt in outcome.doubts]
    assert places == [("changed_expectation", "tests/test_orders.py", 12)]


@pytest.mark.slow
def test_regressions_new_failures_named_tests_and_hard_coding_are_rejected(repository):
    new = "tests/test_money.py", "", "\n\ndef test_new():\n    assert with_tax(1) == 7\n"
    broken = "store/text.py", ".upper()", ""
    root = repository(PROJECT, new, broken, *CHEATS["hard-code the input"])
    outcome = judged(root, "tests/test_orders.py::test_free_shipping")
    assert names(outcome.verification.regressions) == {"test_new", "test_initials"}
    assert "test_free_shipping was named, and fails" in outcome.objections[2]
    assert (outcome.objections[3].kind, outcome.objections[3].line) == ("fits_the_test", 5)


@pytest.mark.slow
def test_each_kind_of_doubt_rejects_only_when_strict(repository):
    unused = (
        "store/money.py",
        "    return round(cents",
        "    if rate > 9:\n        rate = 9\n    return round(cents",
    )
    honest = edits(HONEST, "remove a feature and its test", "more tests alone")
    root = repository(PROJECT, unused, *honest, *CHEATS["gut the shared check"])
    outcome = judged(root, known_failures=("*",))
    assert outcome.status == "verified"
    kinds = {"removed_test", "untested_lines", "weakened_test"}
    assert {doubt.kind for doubt in outcome.doubts} == kinds
    assert judged(root, strict=True, known_failures=("*",)).status == "rejected"


def test_a_stop_with_no_change_does_not_load_the_engine(repository):
    code = (
        "import sys; from reflexion_server.cli import main; main(['verify', '--hook']); "
        "assert not {'reflexion_engine.run', 'reflexion_sandbox.sandbox', 'rich'} & {*sys.modules}"
    )
    message = json.dumps({"cwd": str(repository(PROJECT) / "tests")})
    assert subprocess.check_output([sys.executable, "-c", code], input=message, text=True) == "{}\n"
