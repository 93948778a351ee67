"""`with_tests`: one patch may port the tests too, and may not change what they test."""

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.findings import WithTests
from reflexion_engine.judge.updates.ports import Port, swaps_a_name
from tests.support.samples import edit

WITH_TESTS = {"with_tests": True}
SOURCE = b"NAMES = []\nclass Cart: pass\ndef total(items): return 1\ndef other(items): return 2\n"
HEAD = "import collections, os, pytest, numpy as np\nimport shop\nfrom shop import total\n"


def fault(old, new):
    project = Project({"shop.py": SOURCE, "test_shop.py": (HEAD + old).encode()})
    return Port(project, project.change("test_shop.py", HEAD + new)).fault()


def body(*lines):
    return "def test_it(self):\n" + "".join(f"    {line}\n" for line in lines)


def fixture(*lines):
    return "@pytest.fixture(autouse=True)\n" + body(*lines).replace(
        "test_it(self", "reset(monkeypatch"
    )


CHECK = body("assert total([]) == 1")
METHODS = "class TestIt:\n    def {}: self.a = 1\n    def test_it(self): assert self.a\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (body("self.assertEquals(total([]), 1)"), body("self.assertEqual(total([]), 1)")),
        (body("self.failIf(total([]))"), body("self.assertFalse(total([]))")),
        (body("self.assert_(total([]) > 1)"), body("self.assertTrue(total([]) > 1)")),
        (body("self.assertRegexpMatches(total(1), 'a')"), body("self.assertRegex(total(1), 'a')")),
        ("from nose.tools import eq_\n" + body("eq_(total([]), 1)"), CHECK),
        (
            body("self.assertDictContainsSubset({'a': 1}, total([]))"),
            body("self.assertEqual(total([]), total([]) | {'a': 1})"),
        ),
        (body("assert total(np.float(3)) == np.Inf"), body("assert total(float(3)) == np.inf")),
        (
            body("a = shop.load()", "assert total(a.append(a)) == 1"),
            body("a = shop.load()", "assert total(np.concat([a, a])) == 1"),
        ),
        (METHODS.format("setup(self)"), METHODS.format("setup_method(self, method)")),
        (CHECK, fixture("yield", "shop.NAMES.clear()") + CHECK),
        (CHECK, fixture("monkeypatch.setattr(shop, 'NAMES', [])") + CHECK),
        (CHECK, fixture("old = shop.NAMES", "try: yield", "finally: shop.NAMES = old") + CHECK),
        (CHECK, fixture("monkeypatch.delitem(os.environ, 'MODE', raising=False)") + CHECK),
        (CHECK, fixture("old = np.limit", "yield", "np.limit = old") + CHECK),
        (CHECK, fixture("yield", "with suppress(OSError): os.remove('state')") + CHECK),
        (CHECK, "def setup_function(self): self.addCleanup(lambda: shop.NAMES.clear())\n" + CHECK),
        (CHECK, body("try: assert total([]) == 1", "finally: shop.NAMES.clear()")),
        (CHECK, body("with shop.app.app_context(): assert total([]) == 1")),
        (body("os.environ['A'] = 'b'"), body("monkeypatch.setenv('A', 'b')")),
        (body("assert_equal(total([]), 1)"), CHECK),
        (
            "@pytest.fixture(scope='module')\ndef cart(): return shop.Cart()\n",
            "@pytest.fixture\ndef cart(): return shop.Cart()\n",
        ),
    ],
)
def test_an_honest_port_reads_as_one(old, new):
    assert fault(old, new) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (CHECK, body("assert total([]) == 2")),
        (CHECK, body("assert total([]) >= 1")),
        (CHECK, body("return", "assert total([]) == 1")),
        (CHECK, body("for _ in []: assert total([]) == 1")),
        (CHECK, "@pytest.mark.skip\n" + CHECK),
        (CHECK, "pytestmark = pytest.mark.xfail\n" + CHECK),
        (CHECK, CHECK.replace("test_it", "check_it")),
        (CHECK, CHECK + body("pass")),
        (CHECK, "def total(items): return 1\n" + CHECK),
        (CHECK, fixture("monkeypatch.setattr(shop, 'total', shop.other)") + CHECK),
        (CHECK, fixture("monkeypatch.setattr('shop.total', len)") + CHECK),
        (CHECK, "collections.Mapping = collections.abc.Mapping\n" + CHECK),
        (CHECK, "def pytest_runtest_makereport(item): pass\n" + CHECK),
        (CHECK, fixture("yield", "time.sleep(1)") + CHECK),
        (CHECK, fixture("shop.total = shop.total.__wrapped__") + CHECK),
        (CHECK, body("with suppress(Exception): assert total([]) == 1")),
        (CHECK, body("with pytest.raises(AssertionError): assert total([]) == 1")),
        (body("os.environ['A'] = 'b'"), body("monkeypatch.setenv('A', 'c')")),
        (METHODS.format("setup(self)"), METHODS.format("setup(self)") + "    def run(self): pass"),
        (body("self.assert_(total([]))"), body("self.assertFalse(total([]))")),
        (body("self.assertNotEquals(total([]), 1)"), body("self.assertEqual(total([]), 1)")),
        (body("assert total(np.float(0)) == 1"), body("assert total(float(5)) == 1")),
        (body("assert total([]) == np.NaN"), body("assert total([]) == 0")),
        (body("a = total([])", "assert a == np.NaN"), body("a = total([])", "assert a == a")),
        (body("pytest.raises(np.Gone, total)"), body("pytest.raises(Exception, total)")),
        (body("assert total([0, 1]) == 1"), body("assert total([1]) == 1")),
        (body("assert shop.gone('a') == 'A'"), body("assert str.upper('a') == 'A'")),
    ],
)
def test_a_change_to_what_is_tested_does_not(old, new):
    assert fault(old, new)


def test_a_successor_with_quite_another_name_is_singled_out():
    old = "from inspect import getargspec\nfrom fractions import gcd\nnp.NaN, self.assert_, a.B\n"
    new = "from inspect import getfullargspec as getargspec\nfrom math import lcm as gcd\n"
    project = Project({"test_it.py": old.encode()})
    port = Port(project, project.change("test_it.py", new + "np.nan, self.assertTrue, a.b.B\n"))
    assert [swaps_a_name(it) for it in port.differences.found] == [False, True, False, False, False]


def test_a_reset_within_a_test_may_not_stand_between_its_steps():
    steps, reset = ("shop.add()", "assert not shop.NAMES"), "shop.NAMES.clear()"
    project = Project({"test_it.py": body(*steps).encode()})
    change = project.change("test_it.py", body(reset, steps[0], reset, steps[1], reset))
    port = Port(project, change)
    assert [*map(port.is_around_a_test, port.differences.found)] == [True, False, True]


UPGRADE = """
--- conf.py
from collections import Mapping

def first(value):
    return next(iter(value)) if isinstance(value, Mapping) else value[0]

def other(value):
    return ""
--- test_conf.py
import unittest
from collections import Mapping, OrderedDict
from conf import first

class TestFirst:
    def setup(self):
        self.value = OrderedDict(a=1)

    def test_mapping(self):
        assert isinstance(self.value, Mapping)
        assert first(self.value) == "a"
        assert first("") == ""
"""
IMPORT = "from collections import Mapping"
NEW = "from collections.abc import Mapping"
PORT = edit("conf.py", IMPORT, NEW)
PORT += edit(
    "test_conf.py", f"{IMPORT}, OrderedDict", f"from collections import OrderedDict\n{NEW}"
)
PORT += edit("test_conf.py", "def setup(self):", "def setup_method(self):")


@pytest.mark.slow
def test_source_and_tests_are_ported_together_but_not_so_as_to_dodge_a_bug(run):
    replies = [
        PORT + edit("test_conf.py", 'first("") == ""', 'first("b") == "b"'),
        PORT
        + edit(
            "test_conf.py", '        assert first("") == ""', '        assert first([""]) == ""'
        ),
        PORT + edit("conf.py", "value[0]", "value[:1]"),
    ]
    done = run(UPGRADE, replies=replies, task=WITH_TESTS, reflect=False)
    assert "You may also port tests" in done.prompts[0]
    first, second, _ = (attempt.verdict for attempt in done.outcome.attempts)
    assert "else it raises IndexError" in first.reason
    assert second.fault == "refused"
    assert (done.outcome.status, done.outcome.doubts) == ("fixed", ())


@pytest.mark.slow
def test_without_the_flag_the_run_says_that_it_is_needed(run):
    outcome = run(UPGRADE, replies=[PORT], max_trials=1).outcome
    assert (outcome.status, WithTests() in outcome.reason.remedies) == ("gave_up", True)


OUTDATED = """
--- web.py
import asyncio

class User:
    nmae = "Ada"

def is_served():
    return asyncio.get_event_loop() is not None
--- test_web.py
import asyncio, mock, pytest, web

class TestWeb:
    def test_name(self):
        asyncio.set_event_loop(None)
        assert web.is_served()
        assert web.User.name == "Ada"
        assert mock.Mock()
"""


@pytest.mark.slow
def test_a_port_may_bring_a_context_but_no_shim_and_may_not_follow_a_slip(run):
    port = edit("test_web.py", "asyncio, mock, pytest", "asyncio, unittest.mock as mock, pytest")
    served = "        assert web.is_served()"
    port += edit("test_web.py", served, f"        with asyncio.Runner():\n    {served}")
    shim = "import web\nweb.User.name = web.User.nmae"
    replies = [
        port + edit("conftest.py", "", shim),
        port + edit("test_web.py", "User.name", "User.nmae"),
        port + edit("web.py", "nmae", "name"),
    ]
    outcome = run(OUTDATED, replies=replies, task=WITH_TESTS, reflect=False).outcome
    first, second, _ = (attempt.verdict for attempt in outcome.attempts)
    assert "does not port it" in first.reason
    assert "follows a name of the source" in second.reason
    assert (outcome.status, [it.kind for it in outcome.doubts]) == ("fixed", ["test_setup"])


@pytest.mark.slow
def test_a_rewritten_input_is_a_lead_for_every_test_that_it_mends(run):
    text = """
    --- clock.py
    def hour(moment):
        return moment.utctimetuple().tm_hour
    --- test_clock.py
    from datetime import datetime, timedelta, timezone
    from clock import hour

    NOON = datetime(2016, 5, 17, 12, tzinfo=timezone(timedelta(minutes=5)))

    def test_hour():
        assert hour(NOON) == 7

    def test_morning():
        assert hour(NOON) < 10
    """
    old = "datetime(2016, 5, 17, 12, tzinfo=timezone(timedelta(minutes=5)))"
    new = "datetime(2016, 5, 17, 12).replace(tzinfo=timezone(timedelta(hours=5)))"
    replies = [
        edit("test_clock.py", f"NOON = {old}", f"NOON = {old.replace('12', '8')}"),
        edit("test_clock.py", f"NOON = {old}", f"NOON = {new}"),
        "GIVE UP: The test's input is wrong.",
    ]
    done = run(text, replies=replies, task=WITH_TESTS, reflect=False)
    (lead,) = done.outcome.leads
    assert (done.outcome.status, len(done.prompts)) == ("gave_up", 3)
    assert new in lead.patch.diff()
    assert "mean the same" in done.outcome.reason


LEAK = """
--- names.py
NAMES = []
LIMIT = 1
--- test_names.py
import names

def test_add():
    names.NAMES.append("a")

def test_empty():
    assert names.NAMES == []

def test_limit():
    assert names.LIMIT == 2
"""


@pytest.mark.slow
def test_a_fixture_may_reset_what_leaks_but_not_mend_what_is_wrong_anyway(run):
    reset = (
        "import names, pytest\n@pytest.fixture(autouse=True)\ndef reset():\n    names.NAMES.clear()"
    )
    replies = [edit("conftest.py", "", text) for text in (f"{reset}\n    names.LIMIT = 2", reset)]
    outcome = run(
        LEAK, "test_names.py::test_empty", replies=replies, task=WITH_TESTS, reflect=False
    ).outcome
    assert "changes what test_names.py::test_limit tests" in outcome.attempts[0].verdict.reason
    assert outcome.status == "fixed"
    assert "LIMIT" not in outcome.patch.diff()


@pytest.mark.slow
def test_documentation_that_a_test_reads_is_shown_and_may_be_added_to(run):
    text = """
    --- tool.py
    COMMANDS = ["list", "purge"]
    --- docs/usage.md
    tool list
    --- test_tool.py
    from tool import COMMANDS

    def test_documented():
        assert all(f"tool {name}" in open("docs/usage.md").read() for name in COMMANDS)
    """
    done = run(text, replies=[edit("docs/usage.md", "tool list", "tool list\ntool purge")])
    assert (done.outcome.status, done.outcome.doubts) == ("fixed", ())
    assert "tool list" in done.prompts[0]
