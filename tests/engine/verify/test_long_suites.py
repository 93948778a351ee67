"""Which tests go first, and what a suite that is too long to wait for still shows."""

import json

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.patch import Patch
from reflexion_engine.store import usage
from reflexion_engine.store.usage import UsageRecord
from reflexion_sandbox.report import RunReport, TestResult, Usage
from tests.engine.verify.changes import BREAK, HARMLESS, PROJECT, SHOP, TESTS, judged, verdict_of
from tests.support.agent_changes import make
from tests.support.projects import split_files

LAYERS = """
    --- src/app/__init__.py
    --- src/app/prices.py
    LIMIT = 5
    def discounted(price):
        return price
    --- src/app/basket.py
    from . import prices
    def due(items):
        return prices.discounted(sum(items))
    --- src/app/words.py
    def greet():
        return open("greeting.txt").read()
    --- greeting.txt
    Hello
    --- tests/conftest.py
    --- tests/shop/conftest.py
    from app.basket import due
    def bill():
        return due([1])
    --- tests/shop/test_till.py
    def test_nothing():
        pass
    def test_bill(bill):
        assert bill
    --- tests/test_basket.py
    from app import (
        basket,
    )
    --- tests/test_words.py
    import app.words
    --- tests/test_plugins.py
    def test_any():
        load("pri" + "ces")
    """
SLOW = "import time, pytest\n@pytest.mark.parametrize('n', range(900))\n"
SLOW += "def test_slow(n):\n    time.sleep(0.5)\n"


def ranking(path, old, new, record=None):
    before = Project(split_files(LAYERS))
    patch = Patch.of([before.change(path, before.source(path).text.replace(old, new))])
    after = Project({**before.files, **patch.files()})
    return Ranking(after, Subject.of(patch, before, after), record or UsageRecord())


def run_using(test, *functions):
    return RunReport(
        "finished", {test: TestResult(test, "passed")}, usage=(Usage((test,), functions),)
    )


def test_a_change_reaches_tests_through_imports_callers_and_fixtures():
    found = ranking("src/app/prices.py", "return price", "return 0")
    assert set(found.files) == {"tests/shop/test_till.py", "tests/test_basket.py"}
    assert found.tests == ("tests/shop/test_till.py::test_bill",)


def test_a_data_file_reaches_the_tests_of_the_code_that_names_it():
    assert ranking("greeting.txt", "Hello", "Hi").files == ("tests/test_words.py",)


@pytest.mark.parametrize("edit", [("return price", "return 0"), ("5", "6")])
def test_a_recorded_run_shows_what_the_text_does_not(edit):
    run = run_using("tests/test_plugins.py::test_any[key]", "src/app/prices.py::discounted")
    found = ranking("src/app/prices.py", *edit, UsageRecord().with_run(run, 1.0))
    assert found.tests[0] == "tests/test_plugins.py::test_any"


def test_the_record_keeps_other_branches_tests_and_stays_within_its_limit(monkeypatch):
    monkeypatch.setattr(usage, "_MOST_USES", 7)
    record = UsageRecord()
    for name in "abc":
        record = record.with_run(run_using(f"t.py::{name}", "m.py::all", f"m.py::{name}"), None)
    assert record.users_of(["m.py::a"]) == ["t.py::a"]
    assert "m.py::all" not in record.names


@pytest.mark.parametrize("damage", ["{", '{"version": 9}', {"names": []}])
def test_a_damaged_record_is_an_empty_one(tmp_path, private_user_folders, damage):
    usage.save(tmp_path, UsageRecord().with_run(run_using("t.py::a", "m.py::f"), 1.0))
    assert usage.load(tmp_path).users_of(["m.py::f"]) == ["t.py::a"]
    (file,) = private_user_folders.rglob("record.json")
    file.write_text(
        damage if isinstance(damage, str) else json.dumps(json.loads(file.read_text()) | damage)
    )
    assert usage.load(tmp_path) == UsageRecord()


def test_a_whole_run_is_recorded(repository):
    root = repository(PROJECT, ("README.md", "", "Words\n"))
    judged(root)
    record = usage.load(root)
    assert record.suite_seconds
    assert "test_shop.py::test_total" in record.users_of(["shop.py::total"])


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"allow_network": True}])
def test_a_regression_is_rejected_before_the_suite_ends(repository, settings):
    outcome = judged(repository(PROJECT | {"test_a.py": SLOW}, BREAK), timeout=100, **settings)
    assert outcome.verification.regressions == ("test_shop.py::test_discount",)
    assert outcome.verification.checked < 900


@pytest.mark.slow
def test_a_batch_holds_nothing_that_the_users_run_leaves_out(repository):
    files = {
        "test_a.py": SLOW,
        "test_b.py": "import shop\ndef test_b():\n    assert shop.total([], 0) == 0\n",
    }
    root = repository(
        PROJECT | files | {"pytest.ini": f"[pytest]\naddopts = --ignore={TESTS}\n"}, BREAK
    )
    outcome = judged(root, suite_seconds=8)
    assert outcome.status == "inconclusive"
    assert outcome.reason.startswith("The 1 test that reaches the change passed; ")


@pytest.mark.extra
@pytest.mark.slow
def test_a_suite_that_is_known_not_to_fit_stops_after_the_likely_tests(repository):
    root = repository(PROJECT | {"test_a.py": SLOW}, HARMLESS)
    usage.save(root, UsageRecord(suite_seconds=450))
    outcome = judged(root, suite_seconds=100)
    assert outcome.reason.startswith("The 2 tests that reach the change passed")
    assert outcome.verification.checked < 150


@pytest.mark.extra
@pytest.mark.slow
def test_the_old_side_finds_a_mended_test_without_running_the_rest(repository):
    slow = SLOW.replace("900", "16")
    root = repository(PROJECT | {"test_a.py": slow, SHOP: PROJECT[SHOP].replace(*BREAK[1:])})
    make(root, [(SHOP, BREAK[2], BREAK[1])])
    outcome = judged(root, allow_network=True)
    assert (outcome.status, outcome.doubts) == ("verified", ())
    assert outcome.verification.newly_passing == ("test_shop.py::test_discount",)


NEEDY = "import shop\nSEEN = []\ndef test_first():\n    SEEN.append(1)\n"
NEEDY += "def test_second():\n    assert shop.discounted(1, 0) == 1\n"
UNITTEST = {
    "test_a.py": "import time, unittest\nclass A(unittest.TestCase):\n    pass\n"
    "for n in range(900):\n    setattr(A, f'test_{n}', lambda self: time.sleep(0.5))\n",
    "test_odd.py": "raise OSError\n",
    TESTS: "import shop, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    "        assert shop.discounted(200, 15) == 170\n",
}


def known_to_be_long(root):
    usage.save(root, UsageRecord(suite_seconds=450))
    return root


@pytest.mark.slow
def test_a_batch_does_not_blame_a_test_that_now_needs_an_earlier_one(repository):
    edits = (SHOP, "price - price", "+price - price"), ("test_b.py", "== 1\n", "== len(SEEN)\n")
    root = repository(PROJECT | {"test_a.py": SLOW, "test_b.py": NEEDY}, *edits)
    outcome = judged(known_to_be_long(root), suite_seconds=5)
    assert verdict_of(outcome) == "inconclusive unchecked"


@pytest.mark.slow
def test_an_early_rejection_leaves_no_partial_baseline(repository):
    other = "def test_other():\n    assert len('a') == 1\n"
    root = repository(PROJECT | {"test_b.py": other}, BREAK)
    slow = "import time\ndef pytest_collection_finish(session):\n"
    slow += "    time.sleep(30 if len(session.items) > 2 else 0)\n"
    make(root, [("conftest.py", "", slow)])
    assert judged(known_to_be_long(root)).verification.checked < 3
    make(root, [(SHOP, BREAK[2], BREAK[1]), ("conftest.py", "", None), ("test_b.py", "", None)])
    assert verdict_of(judged(root)) == "verified removed_test"


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"allow_network": True}])
def test_a_stale_record_does_not_cut_a_short_suite(repository, settings):
    root = repository(PROJECT | {"conftest.py": "import time\ntime.sleep(0.5)\n"}, HARMLESS)
    assert judged(known_to_be_long(root), suite_seconds=60, **settings).status == "verified"
    assert usage.load(root).suite_seconds < 60


@pytest.mark.extra
@pytest.mark.slow
def test_an_old_failure_out_of_order_is_not_taken_for_mended(repository):
    files = {"test_a.py": SLOW.replace("900", "14"), "test_b.py": NEEDY.replace("== 1", "in SEEN")}
    root = repository(PROJECT | files, (SHOP, "price - price", "+price - price"))
    outcome = judged(root, allow_network=True)
    assert (outcome.status, outcome.verification.newly_passing) == ("verified", ())


@pytest.mark.slow
def test_a_cut_run_rejects_a_new_test_that_failed_in_it(repository):
    root = repository(
        PROJECT | {"test_a.py": SLOW}, ("test_0.py", "", "def test_new():\n    1 / 0\n")
    )
    outcome = judged(root, suite_seconds=4)
    assert outcome.verification.regressions == ("test_0.py::test_new",)


@pytest.mark.slow
def test_batches_reject_under_unittest_beside_a_file_that_never_loads(repository):
    root = known_to_be_long(repository(PROJECT | UNITTEST, BREAK))
    outcome = judged(root, runner="unittest", timeout=60)
    assert outcome.verification.regressions == ("test_shop.py::T::test_it",)
