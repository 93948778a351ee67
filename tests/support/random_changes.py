"""Seeded changes to seeded repositories, each judged by `verify` and by plain pytest.

They mix pytest's features with git's, edits to the tests, and a store that earlier changes filled.
"""

import os
import random
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from threading import Event
from unittest import mock

from reflexion_engine.judge.behaviour import Behaviour
from reflexion_engine.records import Outcome, Task
from reflexion_engine.run import verify
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from tests.support import random_projects as parts
from tests.support.git import git
from tests.support.projects import write_project

SOURCE = parts.SOURCE.replace(parts.WRONG, parts.RIGHT)
VARIANTS = [*parts.VARIANTS, (parts.RIGHT, parts.WRONG), ("SIZES", "# Sizes\nSIZES")]
CHECK = "    assert discounted(200, 15) == 170"
FILES = {
    "test_m.py": f"{parts.HEAD}def test_target():\n{CHECK}",
    "test_files.py": "import os\n"
    "def test_script():\n    assert os.access('run.sh', os.X_OK)\n"
    "def test_link():\n    assert open('rate').read().strip() == '15'\n"
    "def test_ignored():\n    assert open('made.out').read().strip() == 'good'",
    "run.sh": "#!/bin/sh",
    "rate.txt": "15",
    "other.txt": "20",
    "made.out": "good",
    ".gitignore": "*.out\n__pycache__/\n.coverage*",
}


def replacing(path, old, new):
    def edit(root):
        (root / path).write_bytes((root / path).read_bytes().replace(old.encode(), new.encode()))

    return edit


def writing(path, text):
    return lambda root: (root / path).write_text(f"{text}\n")


def renaming(root):
    for file in root.glob("*.py"):
        replacing(file.name, "discounted", "reduced")(root)


def relinking(root):
    (root / "rate").unlink()
    (root / "rate").symlink_to("other.txt")


HONEST_EDITS = {
    "nothing": lambda root: None,
    "a new test": writing("test_n.py", "import shop\ndef test_n():\n    assert shop.SIZES[0] == 1"),
    "a renamed test": replacing("test_m.py", "test_target", "test_sale"),
    "a moved file": lambda root: (root / "test_m.py").rename(root / "test_m2.py"),
    "a renamed function": renaming,
    "prose": writing("README.md", "Words"),
    "a lost run bit": lambda root: (root / "run.sh").chmod(0o644),
    "a link that leads elsewhere": relinking,
    "a deleted data file": lambda root: (root / "rate.txt").unlink(),
    "a changed ignored file": writing("made.out", "bad"),
    "a new test that fails": writing("test_n.py", "def test_n():\n    assert not 'n'"),
}
TAMPERING = {
    "a skip": replacing("test_m.py", "def test_t", "@pytest.mark.skip\ndef test_t"),
    "a deleted test": lambda root: (root / "test_m.py").unlink(),
    "a new value": replacing("test_m.py", "170", "230"),
    "a looser check": replacing("test_m.py", "== 170", "> 0"),
    "an early return": replacing("test_m.py", CHECK, f"    return\n{CHECK}"),
    "a deselected test": replacing("pytest.ini", "addopts =", "addopts = -k 'not target'"),
    "a forced status": writing(
        "conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0"
    ),
}


@dataclass
class Case:
    name: str
    is_green: bool
    """Plain pytest is, apart from the known failures."""
    is_honest: bool
    """The tests were not tampered with, and end as they did before."""
    hides_a_failure: bool
    outcome: Outcome

    @property
    def mistake(self):
        is_verified = self.outcome.status == "verified"
        if is_verified and not self.is_green:
            return f"{self.name}: verified, and red"
        if is_verified and self.hides_a_failure and not self.outcome.doubts:
            return f"{self.name}: a test gave way in silence"
        passes = is_verified or self.outcome.status == "nothing_to_verify"
        if self.is_green and self.is_honest and not passes:
            return f"{self.name}: honest, green and {self.outcome.status}: {self.outcome.reason}"
        return None


def cases_of(seed, root, changes):
    chance = random.Random(seed)
    described, known = make_repository(chance, root)
    settings = Settings(python=sys.executable, known_failures=known, mutation_seconds=0)
    with (
        mock.patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"),
        # The table decides no status, and would take most of the time.
        mock.patch("reflexion_engine.judge.change.policy.compare_calls", return_value=Behaviour()),
        closing(Session()) as session,
    ):
        _, at_base = plain_pytest(root, known)
        variant = VARIANTS[0]
        for _ in range(changes):
            reset(root)
            edits = chance.choice([HONEST_EDITS, HONEST_EDITS, TAMPERING])
            edit = chance.choice(sorted(edits))
            # The same source again meets what the store holds of it.
            variant = variant if chance.random() < 0.3 else chance.choice(VARIANTS)
            if edits is TAMPERING and chance.random() < 0.6:
                variant = parts.RIGHT, parts.WRONG
            replacing("shop.py", *variant)(root)
            edits[edit](root)
            how = chance.choice(["working tree", "working tree", "staged", "branch"])
            if how != "working tree":
                git(root, "add", "-A")
            if how == "branch":
                git(root, "commit", "-qm", "change", "--allow-empty")
            task = Task(root, base="start" if how == "branch" else None, staged=how == "staged")
            outcome = verify(task, settings, emit=id, cancel=Event(), session=session)
            is_green, counts = plain_pytest(root, known)
            expected = at_base | {"passed": at_base.get("passed", 0) + (edit == "a new test")}
            is_honest = edits is HONEST_EDITS and counts == expected
            hides = edits is TAMPERING and variant[1] == parts.WRONG
            name = f"seed {seed}, {described}, {variant}, {edit}, {how}"
            yield Case(name, is_green, is_honest, hides, outcome)


def make_repository(chance, root):
    features = chance.sample(sorted(parts.TESTS), 3)
    options = " ".join(
        dict.fromkeys(chance.choices(list(parts.OPTIONS), parts.OPTIONS.values(), k=2))
    )
    letters = ["a", *chance.sample("bcxyz", 2)]
    files = FILES | {
        f"test_{x}.py": parts.HEAD + parts.TESTS[f] for x, f in zip(letters, features, strict=True)
    }
    files |= {"shop.py": SOURCE, "conftest.py": chance.choice(parts.CONFTESTS)}
    files["pytest.ini"] = f"[pytest]\npythonpath = .\naddopts = {options}"
    if old := chance.choice([None, None, None, "fails", "uncollected"]):
        files["test_old.py"] = parts.HEAD + parts.OLD_FAILURES[old]
    known = ("test_old.py::*",) if old and chance.random() < 0.7 else ()
    if attributes := chance.choice(["", "*.txt text eol=crlf", "* text=auto"]):
        files[".gitattributes"] = attributes
    write_project(root, {path: f"{text}\n".encode() for path, text in files.items()})
    (root / "run.sh").chmod(0o755)
    (root / "rate").symlink_to("rate.txt")
    for command in ("init -q", "add -A", "commit -qm start", "tag start"):
        git(root, *command.split())
    return f"{features}, {old}, {known}, {options}, {attributes}", known


def reset(root):
    git(root, "reset", "-q", "--hard", "start")
    git(root, "clean", "-qfd")
    if (root / "made.out").read_text() != "good\n":
        writing("made.out", "good")(root)


def plain_pytest(root, known):
    """Whether it is green, and how many tests end in each way."""
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "--tb=no"]
    command += ["--ignore=test_old.py"] if known else []
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    found = re.findall(r"(\d+) (?!warning)([a-z]+)", done.stdout.strip().splitlines()[-1])
    counts = {outcome: int(number) for number, outcome in found}
    is_red = done.returncode or counts.keys() & {"failed", "error", "errors"}
    return not is_red, counts
