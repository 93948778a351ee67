"""Survivors are true, come with their calls, and leave alone what no test need check."""

import calendar
import inspect
import random
import socket
import sys
import textwrap
from dataclasses import replace

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.judge.strength import changed_lines, find_survivors
from reflexion_engine.judge.strength.mutants import in_turn, mutants_of
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.patch import FileChange, Patch
from reflexion_sandbox.request import RunRequest
from tests.support.judging import open_environment
from tests.support.projects import read_tree


def strength_of(root, path="rules.py", **settings):
    """Every survivor of a file, as if the suite were too slow to run whole for each."""
    before = read_tree(root)
    lines = {path: range(1, len(before[path].splitlines()) + 1)}
    with open_environment(root, python=sys.executable, **settings) as environment:
        run = environment.run(RunRequest(cover=(path,), as_user=True))
        assert run.results and not run.failed
        found = find_survivors(environment, lines, replace(run, seconds=100), seconds=120)
    assert read_tree(root) == before
    return found


def calls_of(found):
    survivors = (mutant.survivor for mutant in found.mutants)
    return {s.mutant: (s.call, s.result, s.mutant_result) for s in survivors}


def mutated(source):
    modules = Modules(Project({"a.py": source.encode()}))
    mutants = in_turn(mutants_of(modules, {"a.py": range(1, 100)}, is_isolated=True))
    for mutant in mutants:
        compile(mutant.patch.changes[0].after, "a.py", "exec")
    return [mutant.as_survivor() for mutant in mutants]


@pytest.mark.slow
def test_every_form_of_code_is_mutated_and_each_survivor_has_its_call(project):
    found = strength_of(
        project("""
        --- rules.py
        import functools

        LIMIT = 50

        def wrapped(function):
            @functools.wraps(function)
            def inner(*values):
                return function(*values)
            return inner

        @wrapped
        def is_adult(age):
            return age >= 18

        async def is_heavy(grams):
            return grams == LIMIT

        class Box:
            SIDES = 6

            def __init__(self, size):
                self.size = size

            @property
            def is_big(self):
                return self.size > 100

            def sides(self):
                return self.SIDES

        def clamp(x, low, high):
            return low if x < low else min(x, high)

        def say(text):
            print(text)

        def larger(first, second):
            say("comparing")
            return first if first > second else second
        --- test_rules.py
        import asyncio
        from rules import *

        def test_all():
            assert is_adult(40) and not is_adult(5)
            assert not asyncio.run(is_heavy(3))
            assert Box(500).is_big and not Box(1).is_big
            assert Box(1).sides() > 0
            assert [clamp(x, 0, 9) for x in (-1, 0, 5, 10)] == [0, 0, 5, 9]
            assert larger(1, 2) == larger(2, 1) == 2
        """)
    )
    calls = calls_of(found)
    assert calls["age > 18"] == ("is_adult(18)", "True", "False")
    assert calls["LIMIT = 51"][0] in ("await is_heavy(50)", "await is_heavy(51)")
    assert calls["self.size >= 100"] == ("Box(100).is_big", "False", "True")
    assert calls["SIDES = 7"][1:] == ("6", "7")
    assert not {"first >= second", "x <= low"} & calls.keys() and "comparing" not in str(calls)
    assert len(found.shown) == len({survivor.line for survivor in found.shown}) == 3
    assert f"{found.noticed} of {found.tried} mutants" in found.note


@pytest.mark.slow
def test_a_test_that_notices_without_running_the_line_counts(project):
    """A weak test runs each function, and a strong one gets its result in another way."""
    found = strength_of(
        project("""
        --- rules.py
        import functools

        @functools.cache
        def cached(n):
            return -n

        def shared(n):
            return -n

        def imported(n):
            return -n

        def spawned(n):
            return -n

        def counted(n):
            while n > 0:
                n -= 1
            return n
        --- table.py
        import rules
        VALUE = rules.imported(1)
        --- conftest.py
        import pytest, rules

        @pytest.fixture(scope="session")
        def value():
            return rules.shared(1)
        --- test_a.py
        import time, rules

        def test_weak(value):
            rules.cached(1), rules.imported(1), rules.spawned(1)
            assert rules.counted(3) == 0
            time.sleep(0.11)
        --- test_b.py
        import subprocess, sys, rules, table

        def test_cached():
            assert rules.cached(1) == -1

        def test_shared(value):
            assert value == -1

        def test_imported():
            assert table.VALUE == -1

        def test_spawned():
            code = "import rules; assert rules.spawned(1) == -1"
            subprocess.run([sys.executable, "-S", "-c", code], check=True, env={})
        """)
    )
    assert not found.mutants and found.is_complete and found.noticed > 8


@pytest.mark.slow
def test_with_no_call_only_a_dropped_check_or_write_is_shown(project):
    found = strength_of(
        project("""
        --- rules.py
        def archive(database, user):
            if user == "guest":
                raise PermissionError
            database.execute("insert into archive values (1)")
            return database.total_changes * 2

        def may_read(database, user):
            return database and user
        --- test_rules.py
        import sqlite3, unittest, rules

        class Archive(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.database = sqlite3.connect(":memory:")
                cls.database.execute("create table archive (id)")

            def test_archive(self):
                rules.archive(self.database, "admin")
                self.assertTrue(rules.may_read(self.database, "admin"))
        """),
        runner="unittest",
    )
    assert {(s.line, s.mutant, s.call) for s in (it.survivor for it in found.mutants)} == {
        (2, "False", None),
        (4, "pass", None),
        (8, "database", None),
        (8, "user", None),
    }
    assert "no call could be made" in found.note


@pytest.mark.slow
def test_mutants_meet_nothing_real_and_show_nothing_private(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        root = project(f"""
            --- rules.py
            import socket

            def report(number):
                with socket.create_connection({server.getsockname()}) as line:
                    line.sendall(bytes([number + 1]))

            def customer(index):
                return open("customers.txt").read().split()[index + 1]
            --- customers.txt
            Abernathy Blenkinsop Cholmondeley Dunwoody
            --- test_rules.py
            from rules import *

            def test_report():
                report(5)

            def test_customer():
                assert len(customer(1)) > 0
            """)
        found = strength_of(root, allow_network=True)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                with server.accept()[0] as line:
                    assert line.recv(9) == bytes([6])
    assert {survivor.line for survivor in found.shown} == {8} and not found.is_complete
    assert not any(name in str(calls_of(found)) for name in ("Abern", "Blenk", "Dunw"))


def test_logging_messages_and_metadata_are_left_alone():
    assert not mutated(
        """
import logging, typing, warnings
__version__ = "1.2"
log = logging.getLogger(__name__ + ".a")
T = typing.TypeVar("T", covariant=True)
if sys.version_info >= (3, 12):
    logging.basicConfig(level=10, force=True)

@retry(times=3)
def report(n: typing.Literal[1], /) -> tuple[int, 2]:
    '''Says n + 1.'''
    log.info("n %s", n + 1)
    if n > 3:
        warnings.warn("big", stacklevel=2)
        print(n - 1)
        excess = n - 3
        sys.stderr.write(f"{excess} too many")
    assert n > 0

class Box(Base, frozen=True):
    def __repr__(self):
        return f"Box({self.size + 1})"
"""
    )
    [dropped] = mutated("def f(n):\n    text = f'{n + 1} > 3'\n    raise ValueError(text, 3)\n")
    assert dropped.mutant == "pass"
    assert mutated("def f(n):\n    gone = purge(n + 1)\n    print(gone)\n")


def test_the_likeliest_fault_of_every_line_comes_first():
    found = mutated(
        "def f(a, b):\n    if a >= 18 and b:\n        a.total += 2\n    return a.strip()\n"
    )
    assert [(s.line, s.original, s.mutant) for s in found[:3]] == [
        (2, "a >= 18", "a > 18"),
        (3, "a.total += 2", "a.total -= 2"),
        (4, "a.strip()", "a"),
    ]


def test_a_statement_that_is_only_moved_or_laid_out_anew_is_no_change():
    before = "def f(a):\n    return g(a, 1)\n"
    after = "def f(a):\n    if a:\n        return g(\n            a, 1\n        )\n"
    assert changed_lines(Patch((FileChange("a.py", before, after),))) == {"a.py": {2}}


def test_every_mutant_of_real_code_compiles_and_is_quoted_as_it_is_written():
    source = inspect.getsource(calendar.TextCalendar) + inspect.getsource(textwrap.TextWrapper)
    lines = source.splitlines(keepends=True)
    mutants = mutants_of(
        Modules(Project({"a.py": source.encode()})), {"a.py": range(len(lines))}, is_isolated=True
    )
    for mutant in random.Random(0).sample(list(mutants), 100):
        shown, after = mutant.as_survivor(), mutant.patch.changes[0].after
        compile(after, "a.py", "exec")
        assert shown.original in "".join(lines[shown.line - 1 :]) and shown.mutant in after
