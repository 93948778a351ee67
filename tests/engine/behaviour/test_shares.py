"""Which functions and which calls get a row."""

import pytest

from reflexion_engine.judge.behaviour import compare_calls

STEPS = [f"step_{number}" for number in range(40)]
LIBRARY = "".join(f"def {name}(text):\n    return text.upper() + '{name}'\n" for name in STEPS) + (
    "def fee(age):\n    return 5 if age > 67 else 9\ndef unused():\n    return 7\n"
)
TESTS = "".join(f"def test_{name}():\n    assert {name}('a')\n" for name in STEPS)
FILES = f"""\
--- lib.py
{LIBRARY}--- test_lib.py
from lib import *
{TESTS}def test_fee():
    assert globals()["f" + "ee"](30) == 9
--- shop.py
import functools

def logged(function):
    @functools.wraps(function)
    def wrapper(*values, **named):
        return function(*values, **named)
    return wrapper

@logged
def total(cents):
    return cents

def broken(cents):
    return cent
--- test_shop.py
import shop

def test_new_names():
    assert shop.total(1, tax=2) and shop.added(3) and shop.total(4) and shop.broken(5)
--- views.py
import argparse, os

def parser(name):
    return argparse.HelpFormatter(name)

def width(name):
    return len(name) + int(os.environ["MARGIN"])
--- test_views.py
import views

def test_views(monkeypatch):
    monkeypatch.setenv("MARGIN", "1")
    assert views.parser("a") and views.width("a")
"""


@pytest.mark.slow
def test_one_real_change_is_found_among_harmless_ones_and_behind_many_tests(shared):
    edits = [("text.upper() +", "str.upper(text) +"), ("> 67", ">= 67"), ("n 7", "n 8")]
    patch = shared.patch(*(("lib.py", *edit) for edit in edits))
    tests = [f"test_lib.py::test_{name}" for name in (*STEPS, "fee")]
    table = compare_calls(shared.environment, tests, patch)
    assert [(row.call, row.before, row.after) for row in table.rows] == [("fee(67)", "9", "5")]
    assert table.note == "No call was seen to reach `unused`."


def test_each_function_has_a_row_before_any_has_two(shared):
    table = shared.compare(("lib.py", "step_1'", "one'"), ("lib.py", "> 67", ">= 67"))
    assert {row.call.partition("(")[0] for row in table.rows} == {"step_1", "fee"}


@pytest.mark.slow
def test_functions_for_which_there_is_no_room_are_named(shared):
    table = shared.compare(("lib.py", "upper", "lower"))
    assert len(table.rows) == 5 and "and 32 more differ too" in table.note


def test_no_row_says_only_that_a_name_is_new(shared):
    table = shared.compare(
        ("shop.py", "total(cents)", "total(cents, tax=0)"),
        ("shop.py", "return cents\n", "return cents + tax\n\ndef added(n):\n    return n\n"),
        ("shop.py", "return cent\n", "return cents\n"),
    )
    assert {row.call.partition("(")[0] for row in table.rows} == {"broken"}
    assert table.rows[0].before.startswith("NameError")


def test_no_row_lists_the_internals_of_a_library(shared):
    rows = shared.rows(
        ("views.py", "ter(name)", "ter(name, 4)"), ("views.py", ") + int", ") - int")
    )
    assert rows == {"width('a')": ("2", "0")}
