"""`add_tests`, with the real mutants. Plain pytest says whether the added tests notice a fault."""

import subprocess
import sys

import pytest

from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Proposal
from reflexion_engine.run import add_tests
from tests.support.projects import split_files, write_project

GREEN = {"test_base.py": "def test_base():\n    assert sum([1, 2]) == 3\n"}
RULES = """
--- rules.py
from os import cpu_count as cores
CORES = cores()

def is_adult(age):
    return age >= 18


def is_late(deadline):
    return CORES and deadline > 10


class Cart:
    def __init__(self):
        self.count = 0

    def add(self, number):
        if number < 1:
            raise ValueError("none")
        self.count += number
--- test_rules.py
from rules import Cart, is_adult, is_late


def test_adult():
    assert is_adult(40) and not is_adult(5)


def test_late():
    assert is_late(50) and not is_late(2)


def test_cart():
    cart = Cart()
    cart.add(3)
    assert cart.count >= 0
"""
NOTES = """
--- notes.py
def archive(db, note):
    db.execute("UPDATE notes SET archived = 1 WHERE id = ?", (note,))
    return "done"
--- test_notes.py
import sqlite3

import pytest

from notes import archive


@pytest.fixture
def db():
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE notes (id, archived); INSERT INTO notes VALUES (1, 0)")
    return db


def test_archive(db):
    assert archive(db, 1) == "done"
"""
STORED = "db.execute('SELECT archived FROM notes').fetchone() == (1,)"
SOUND = f"def test_stored(db):\n    archive(db, 1)\n    assert {STORED}\n"
UNSOUND = {
    "still passes": "def test_new(db):\n    assert archive(db, 1)\n",
    "fails on the real code": SOUND.replace("(1,)", "(2,)"),
    "how the code is written": "def test_new():\n    assert 'UPDATE' in open('notes.py').read()\n",
    "looks at the code": "def test_new():\n    assert 'execute' in archive.__code__.co_names\n",
    "on some runs": f"{SOUND}    assert hash('a') == {{zero}}\n",
    "asserts nothing": "def test_new(db):\n    archive(db, 1)\n",
    "is read-only": SOUND.replace("test_stored", "test_archive"),
    "`archive` is in use": f"{SOUND}\ndef archive(db, note):\n    return 'done'\n",
    "the other tests": f"pytestmark = pytest.mark.filterwarnings('ignore')\n{SOUND}",
    "for every test": f"sqlite3.enable_callback_tracebacks(True)\n{SOUND}",
    "fails after a new test": f"{SOUND}    globals()['archive'] = None\n",
    "test_stored fails now": f"{SOUND}    assert 'test_base' not in __import__('sys').modules\n",
}


@pytest.fixture
def changed(stale):
    """A committed project, with these files in its working tree."""
    return lambda text: write_project(stale(GREEN), text)


def appended(code, path="test_notes.py"):
    return f"CAUSE: Nothing read the row.\n{path}\n<<<<<<< SEARCH\n=======\n{code}>>>>>>> REPLACE\n"


def passes(root):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=root, capture_output=True).returncode == 0


@pytest.mark.slow
def test_calls_are_pinned_until_only_what_may_not_last_is_left(run, changed):
    root = changed(RULES)

    outcome = run(add_tests, root)

    assert outcome.status == "added", outcome.reason
    assert [change.path for change in outcome.patch.changes] == ["test_rules.py"]
    assert "assert is_adult(18) is True" in [each.new for each in outcome.expectations]
    assert {survivor.line for survivor in outcome.survivors} == {9}
    assert any("reads the clock" in warning for warning in outcome.warnings)
    write_project(root, outcome.patch.files())
    assert passes(root)
    source = split_files(RULES)["rules.py"]
    for right, wrong in ((b">= 18", b"> 18"), (b"< 1", b"<= 1"), (b"+= number", b"-= number")):
        assert not passes(write_project(root, {"rules.py": source.replace(right, wrong)})), wrong


@pytest.mark.extra
@pytest.mark.slow
def test_a_test_for_one_line_is_proved_again_on_the_text_of_today(run, project):
    root = project(RULES)
    before = (root / "test_rules.py").read_text()
    after = f"{before}\n\ndef test_eighteen():\n    assert is_adult(18)\n"
    patch = Patch.of([FileChange("test_rules.py", before, after)])
    given = {"survivor": ("rules.py", 5), "proposal": Proposal(patch, "rule")}

    outcome = run(add_tests, root, **given)

    assert (outcome.patch, outcome.tests) == (patch, ("test_rules.py::test_eighteen",))
    assert {survivor.line for survivor in outcome.survivors} <= {5}
    edited = {"rules.py": (root / "rules.py").read_text().replace("18", "21")}
    assert run(add_tests, root, buffers=edited, **given).status == "gave_up"


@pytest.mark.slow
def test_a_model_writes_what_needs_a_fixture_and_no_unsound_test_counts(run, changed):
    code = [sys.executable, "-c", "print(hash('a'))"]
    zero = subprocess.check_output(code, env={"PYTHONHASHSEED": "0"}, text=True).strip()
    tests = [test.replace("{zero}", zero) for test in UNSOUND.values()]
    root = changed(NOTES)

    def reply(prompt):
        is_reflecting = "Write no patch" in prompt
        return "NEXT: Try again." if is_reflecting else appended(tests.pop(0) if tests else SOUND)

    outcome = run(add_tests, root, [reply], {"max_trials": 20})

    reasons = [getattr(attempt.verdict, "reason", "") for attempt in outcome.attempts]
    for wanted, reason in zip(UNSOUND, reasons, strict=False):
        assert wanted in reason, reasons
    assert (outcome.status, outcome.origin, outcome.survivors) == ("added", "model", ()), reasons
    assert outcome.tests == ("test_notes.py::test_stored",)
    assert "def db():" in run.prompts[0] and "notes.py:2" in run.prompts[0]


@pytest.mark.slow
def test_what_cannot_be_done_is_said_with_its_remedy(run, changed):
    root = changed(NOTES)

    doubting = run(add_tests, root, ["GIVE UP: The code looks wrong. It never commits."])
    assert doubting.status == "gave_up" and "never commits" in doubting.reason
    alone = run(add_tests, root)
    assert alone.status == "gave_up" and "--model" in alone.reason and alone.survivors

    write_project(root, {"test_base.py": b"def test_base():\n    assert False\n"})
    red = run(add_tests, root)
    assert red.status == "cannot_run" and "`reflexion fix`" in red.reason
