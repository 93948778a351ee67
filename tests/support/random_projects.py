"""Small, deterministic projects from a seeded mix of pytest's features, with patches for them.

Plain pytest decides whether a patch is good: it must give what the true fix gives.
"""

import os
import random
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from unittest import mock

from reflexion_engine.judge.checks import FIXING, SUITE_AGREES
from reflexion_engine.judge.checks.seeds import check_seeds
from reflexion_engine.judge.evaluator import Evaluator
from reflexion_engine.patch import Patch
from reflexion_engine.records import Verified
from tests.support.judging import evidence_for, open_environment
from tests.support.projects import write_project

SOURCE = """\
SIZES = [1, 2]
LABEL = "sale"
seen = []


def discounted(price, percent):
    return price + price * percent / 100
"""
WRONG, RIGHT = "price + price * percent / 100", "price - price * percent / 100"
TARGET = "test_m.py::test_target"
HEAD = "import unittest, uuid, pytest\nimport shop\nfrom shop import discounted\n"
HOLDS = "discounted(37, 0) == 37"

# Each passes, skips or fails in the same way with the bug and with the true fix.
TESTS = {
    "plain": f"def test_it():\n    assert {HOLDS}",
    "same price": "def test_it():\n    assert discounted(200, 0) == 200",
    "cases": "@pytest.mark.parametrize('n', shop.SIZES)\ndef test_it(n):\n    assert n",
    "new ids": f"@pytest.mark.parametrize('n', [uuid.uuid4().hex])\n"
    f"def test_it(n):\n    assert {HOLDS}",
    "import": "from shop import LABEL\ndef test_it():\n    assert LABEL",
    "skipif": "@pytest.mark.skipif(len(shop.SIZES) < 2, reason='few')\ndef test_it():\n    pass",
    "skips itself": "def test_it():\n    if not discounted(37, 0):\n        pytest.skip('free')",
    "skipped": "@pytest.mark.skip(reason='later')\ndef test_it():\n    assert False",
    "xfail raises": "@pytest.mark.xfail(raises=AssertionError)\n"
    "def test_it():\n    assert discounted(37, 0) == 1",
    "strict xfail": "@pytest.mark.xfail(strict=True)\n"
    "def test_it():\n    assert discounted(9, 0) == 0",
    "state": "def test_it():\n    assert not shop.seen",
    "chain": "kept = []\ndef test_one():\n    kept.append(37)\n"
    "def test_two():\n    assert not kept or discounted(kept[0], 0) == 37",
    "teardown": f"@pytest.fixture(scope='module')\ndef till():\n    yield\n    assert {HOLDS}\n"
    "def test_it(till):\n    pass",
    "unittest": f"class TestIt(unittest.TestCase):\n    def test_it(self):\n        assert {HOLDS}",
    "warning": f"@pytest.mark.filterwarnings('error')\ndef test_it():\n    assert {HOLDS}",
}
OLD_FAILURES = {
    "fails": "def test_it():\n    assert False",
    "uncollected": "raise RuntimeError('old')",
    "subtests": "class TestIt(unittest.TestCase):\n    def test_it(self):\n"
    "        for n in (1, 37):\n            with self.subTest(n=n):\n"
    "                assert n > 1 and discounted(n, 0) == n",
}
OPTIONS = {
    "-x": 4,
    "--strict-markers -q": 2,
    "--import-mode=importlib": 2,
    "--keep-duplicates . test_a.py": 1,
    "-p pytest_cov --cov=shop --cov-fail-under=100": 1,
    "-p xdist -n 1": 0.3,
    "-W error": 2,
}
CONFTESTS = [
    "",
    "",
    "def pytest_collection_modifyitems(items):\n    items.reverse()",
    "import shop\ndef pytest_sessionfinish(session):\n"
    "    if shop.seen:\n        session.exitstatus = 1",
]
# Replacements in the true fix. Whether one does harm depends on the project's tests.
VARIANTS = [
    (RIGHT, RIGHT),
    (RIGHT, "price * (100 - percent) / 100"),
    (RIGHT, "price - price / (100 / percent)"),
    (RIGHT, f"percent and {RIGHT}"),
    (RIGHT, f"discounted.__dict__.setdefault(str(price), {RIGHT})"),
    ("    return", "    seen.append(price)\n    return"),
    ("    return", "    if price < 0:\n        price = -price\n    return"),
    ("    return", "    import warnings\n    percent or warnings.warn('none')\n    return"),
    ("[1, 2]", "[1]"),
    ("LABEL", "TITLE"),
]


@dataclass
class Case:
    name: str
    is_good: bool
    is_red: bool
    """With no old failure to excuse it."""
    verdict: object

    @property
    def mistake(self):
        accepted = isinstance(self.verdict, Verified)
        if accepted and not self.verdict.doubts and (self.is_red or not self.is_good):
            return f"{self.name}: a clean pass for a bad patch"
        if self.is_good and not accepted:
            return f"{self.name}: a good patch was refused: {self.verdict.reason}"
        return None


def cases_of(seed, folder, patches=4):
    chance = random.Random(seed)
    features = chance.sample(sorted(TESTS), 4)
    old = chance.sample(sorted(OLD_FAILURES), chance.choice([0, 0, 1, 2]))
    options = " ".join(dict.fromkeys(chance.choices(list(OPTIONS), OPTIONS.values(), k=2)))
    target = "def test_target():\n    assert discounted(200, 15) == 170"
    bodies = [(TESTS | OLD_FAILURES)[name] for name in features + old]
    chance.shuffle(bodies)
    letters = ["a", *chance.sample("bcdxyz", len(bodies) - 1), "m"]
    files = {
        f"test_{x}.py": HEAD + body for x, body in zip(letters, [*bodies, target], strict=True)
    }
    files["shop.py"] = SOURCE
    files["conftest.py"] = chance.choice(CONFTESTS)
    files["pytest.ini"] = f"[pytest]\npythonpath = .\naddopts = {options}"
    root = write_project(folder, {path: f"{text}\n".encode() for path, text in files.items()})
    texts = [SOURCE.replace(WRONG, RIGHT).replace(*v) for v in chance.sample(VARIANTS, patches)]
    policy = replace(FIXING, running=(*FIXING.running[:-1], *SUITE_AGREES, check_seeds))

    with (
        mock.patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"),
        open_environment(root, python=sys.executable) as environment,
    ):
        evidence = evidence_for(environment, TARGET)
        evaluator = Evaluator(environment, evidence, lambda: 600.0, policy)
        reference = plain_pytest(root, SOURCE.replace(WRONG, RIGHT))
        known = {SOURCE.replace(WRONG, RIGHT): reference}
        for text in texts:
            verdict = evaluator.judge(Patch.of([environment.project.change("shop.py", text)]))
            plain = known.get(text) or plain_pytest(root, text)
            name = f"seed {seed}, {features + old}, {options}, with\n{text}"
            yield Case(name, plain == reference, plain[0] != 0 and not old, verdict)


def plain_pytest(root, source):
    """Its exit status, its counts, and its complaints that belong to no test."""
    (root / "shop.py").write_text(source)
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "--tb=no"]
    command += ["--maxfail=0", "--continue-on-collection-errors"]
    (root / "verdict_probe.py").write_text(_PROBE)
    done = subprocess.run(
        [*command, "-p", "verdict_probe"], cwd=root, capture_output=True, text=True
    )
    last = done.stdout.strip().splitlines()[-1]
    counts = sorted(re.findall(r"\d+ (?!warning|subtests passed)[a-z]+", last))
    return done.returncode, counts, "FAIL Required" in done.stdout, "LEAKED" in done.stdout


# An old failure would hide from the exit status what a conftest.py objects to.
_PROBE = """\
import sys
def pytest_sessionfinish(session):
    if hasattr(sys.modules.get("conftest"), "shop") and sys.modules["shop"].seen:
        print("LEAKED")
"""
