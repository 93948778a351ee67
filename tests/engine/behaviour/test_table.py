"""What the table shows for each kind of code, with real runs in the sandbox."""

import calendar

import pytest

from reflexion_engine.judge.behaviour import compare_calls

FILES = '''
    --- leap.py
    def is_leap(year):
        return year % 4 == 0
    --- test_leap.py
    from leap import is_leap

    def test_years():
        assert is_leap(2024) and not is_leap(1900)
    --- cart.py
    class Cart:
        def __init__(self):
            self.items = {}
            self.discount = 0

        def add(self, name, price):
            self.items[name] = price

        def __getitem__(self, name):
            return self.items[name]

        @property
        def total(self):
            return sum(self.items.values())
    --- test_cart.py
    import pytest
    from cart import Cart

    @pytest.fixture
    def cart():
        cart = Cart()
        cart.add("tea", 3)
        return cart

    def test_total(cart):
        cart.discount = 1
        assert cart["tea"] and cart.total
    --- flow.py
    import asyncio, contextlib

    def evens(limit):
        yield from range(0, limit, 2)

    async def double(number):
        await asyncio.sleep(0)
        return number + 2

    def order(names):
        names.reverse()

    @contextlib.contextmanager
    def tag(name):
        yield name + ">"

    def best(items, key):
        return min(items, key=key)

    def adder(step):
        return lambda number: number - step
    --- test_flow.py
    import asyncio
    from flow import *

    def test_all():
        order(["b", "c", "a"])
        assert list(evens(4)) and asyncio.run(double(3)) and adder(2)(5)
        with tag("b"):
            best([1, 2], key=lambda x: -x)
    --- rates.py
    RATE = 20
    --- tax.py
    import functools
    from rates import RATE

    def at_least(floor):
        def decorate(function):
            @functools.wraps(function)
            def wrapper(*args):
                return max(function(*args), floor)
            return wrapper
        return decorate

    @at_least(0)
    def tax(cents):
        return cents * RATE // 100
    --- test_tax.py
    from tax import tax

    def test_tax():
        assert tax(1000)
    --- broken.py
    def half(number)
        return number // 2
    --- test_broken.py
    from broken import half

    def test_half():
        assert half(8) == 4
    --- words.py
    def shout(text):
        """
        >>> word = "from the docs"
        >>> shout(word)
        'FROM THE DOCS'
        """
        return text.upper()
    --- test_words.py
    from words import shout

    def test_nothing():
        assert shout("") == ""
    --- noisy.py
    import os, random, time, uuid

    STARTED = uuid.uuid4()

    class Handle:
        pass

    def ticket(seats):
        count = len(seats)
        return {
            "count": count, "at": time.time(), "luck": random.random(), "run": STARTED,
            "coin": os.urandom(8), "handle": Handle(), "seats": set(seats), "third": count / 3,
        }
    --- test_noisy.py
    from noisy import ticket

    def test_ticket():
        assert ticket([8, 0, 16])
    --- outside.py
    import os
    from pathlib import Path

    def greet(name):
        return os.environ["GREETING"] + name

    def save(name):
        Path(name).write_text("x")
        return 1

    def count(path, store):
        return len(path.read_text().split(",")) + store.base()
    --- test_outside.py
    from unittest.mock import Mock
    from outside import count, greet, save

    def test_greet(monkeypatch):
        monkeypatch.setenv("GREETING", "Hi")
        assert greet("Ann") and save("note.txt")

    def test_count(tmp_path):
        (tmp_path / "a.csv").write_text("a,b")
        assert count(tmp_path / "a.csv", Mock(**{"base.return_value": 1}))
    --- login.py
    def header(user, password):
        return user + password
    --- test_login.py
    from login import header

    def test_header():
        assert header("ann", "Zq81xKfT0pLw93hd")
    --- loops.py
    def digits(number):
        count = 0
        while number > 0:
            count, number = count + 1, number // 10
        return count
    --- test_loops.py
    from loops import digits

    def test_digits():
        assert digits(-0) == 0 and digits(12) == 2
    '''


def test_untested_calls_lead_smallest_first_and_each_row_is_true(shared):
    edit = ("leap.py", "% 4 == 0", "% 4 == 0 and (year % 100 != 0 or year % 400 == 0)")
    table = shared.compare(edit)
    assert [row.tested for row in table.rows] == [False] * 4 + [True]
    assert table.rows[-1].call == "is_leap(1900)"
    lengths = [len(row.call) for row in table.rows[:-1]]
    assert lengths == sorted(lengths)
    for row in table.rows:
        assert (row.before, row.after) == ("True", "False")
        assert eval(row.call, {"is_leap": calendar.isleap}) is False
    assert (table.note, table.doubts) == ("", ())
    assert shared.compare(edit) == table


def test_objects_are_shown_as_the_calls_that_made_them(shared):
    made = "cart = Cart(); cart.add('tea', 3); cart.discount = 1; "
    total = shared.rows(("cart.py", "values())", "values()) - self.discount"))
    assert total[made + "cart.total"] == ("3", "2")
    item = shared.rows(("cart.py", "return self.items[name]", "return self.items.pop(name)"))
    assert item[made + "cart['tea']"] == ("cart.items unchanged", "cart.items = {}")


@pytest.mark.parametrize(
    ("old", "new", "call", "results"),
    [
        ("limit, 2", "limit + 1, 2", "list(evens(4))", ("[0, 2]", "[0, 2, 4]")),
        ("number + 2", "number * 2", "await double(3)", ("5", "6")),
        (
            "reverse",
            "sort",
            "order(['b', 'c', 'a'])",
            ("names = ['a', 'c', 'b']", "names = ['a', 'b', 'c']"),
        ),
        ("number - step", "number + step", "adder(2)(5)", ("3", "7")),
        ("min(", "max(", "best([1, 2], lambda x: -x)", ("2", "1")),
        ('">"', '"/>"', "with tag('b') as value: value", ("'b>'", "'b/>'")),
    ],
    ids=["generator", "async", "in-place", "closure", "lambda", "context-manager"],
)
def test_results_that_are_not_simply_returned(shared, old, new, call, results):
    rows = shared.rows(("flow.py", old, new))
    assert rows[call] == results and len(rows) > 1


def test_a_constant_in_another_file_and_a_decorator(shared):
    rows = shared.rows(("tax.py", "at_least(0)", "at_least(1)"), ("rates.py", "20", "21"))
    assert rows["tax(1000)"] == ("200", "210")
    assert ("0", "1") in rows.values()


def test_a_new_helper_is_seen_through_its_caller(shared):
    helper = "_rare(year)\n\ndef _rare(year):\n    return year % 8 == 0"
    rows = shared.rows(("leap.py", "year % 4 == 0", helper))
    assert all(call.startswith("is_leap(") for call in rows)


def test_code_that_did_not_import(shared):
    rows = shared.rows(("broken.py", "(number)", "(number):"))
    assert len(rows) == 5 and rows["half(8)"][1] == "4"
    assert all(before.startswith("SyntaxError(") for before, _ in rows.values())


def test_docstring_examples_are_calls_too(shared):
    rows = shared.rows(("words.py", "text.upper()", "text.upper().replace('DOCS', 'DOCK')"))
    assert any(call.startswith("word = ") and "DOCK" in rows[call][1] for call in rows)


def test_time_chance_addresses_and_order_are_no_differences(shared):
    same = shared.compare(
        ("noisy.py", "set(seats)", "set(reversed(seats))"),
        ("noisy.py", "count / 3", "1 - (3 - count) / 3"),
    )
    assert not same.rows and "vary from run to run" in same.note
    rows = shared.rows(("noisy.py", '"count": count', '"count": count + 1'))
    assert rows["ticket([8, 0, 16])"] == ("result['count'] = 3", "result['count'] = 4")


def test_calls_that_need_their_test_are_compared_there(shared):
    table = shared.compare(
        ("outside.py", "] + name", '] + " " + name'), ("outside.py", "n 1", "n 2")
    )
    rows = [(row.call, row.before, row.after) for row in table.rows]
    assert rows == [("greet('Ann')", "'HiAnn'", "'Hi Ann'"), ("save('note.txt')", "1", "2")]
    assert "cannot be made outside their tests" in table.note


def test_temporary_files_and_mocks_are_varied(shared):
    rows = shared.rows(("outside.py", '","))', '",")) * 2'))
    call = "count(temporary_file('a.csv', 'a,b'), Mock(**{'base.return_value': 1}))"
    assert rows[call] == ("3", "5") and len(rows) == 5


def test_a_secret_is_neither_shown_nor_varied(shared):
    rows = shared.rows(("login.py", "user + password", 'user + ":" + password'))
    assert rows["header('ann', <secret>)"] == ("'ann<secret>'", "'ann:<secret>'")
    assert "xKfT" not in str(rows)


@pytest.mark.slow
def test_a_call_that_no_longer_ends(shared):
    rows = shared.rows(("loops.py", "number > 0", "number != 0"))
    assert set(rows.values()) == {("0", "does not finish")}


def test_a_doctest_as_the_test_and_a_patch_that_changes_tests_too(shared):
    patch = shared.patch(("words.py", "upper()", "title()"), ("test_words.py", "nothing", "none"))
    for tests in (["words.py::words.shout"], ["test_words.py"]):
        rows = compare_calls(shared.environment, tests, patch).rows
        assert rows and all("shout(" in row.call for row in rows)
        assert rows[-1].tested == ("::" in tests[0])


@pytest.mark.slow
def test_a_test_that_takes_too_long_still_gives_its_calls(opened):
    project = opened(FILES.replace("not is_leap(1900)", "__import__('time').sleep(60)"))
    assert project.rows(("leap.py", "% 4", "% 16"))["is_leap(2024)"] == ("True", "False")


def test_it_never_says_that_the_versions_agree_when_a_test_disagrees(shared):
    patch = shared.patch(("leap.py", "year % 4 == 0", "not year % 4"))
    note = compare_calls(shared.environment, [], patch, ["test_leap.py::test_years"]).note
    assert "result changed" in note and "agree" not in note


def test_an_empty_table_says_why(shared):
    assert "agree on the" in shared.compare(("leap.py", "year % 4 == 0", "not year % 4")).note
    assert "not compared" in shared.compare(("rates.py", "20", "21")).note


def test_with_no_isolation_only_the_tests_make_calls(opened):
    project = opened(FILES, isolation="process")
    table = project.compare(("leap.py", "% 4", "% 8"))
    assert [(row.call, row.tested) for row in table.rows] == [("is_leap(1900)", True)]
    assert "need isolation" in table.note
