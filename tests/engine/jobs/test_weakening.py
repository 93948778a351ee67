import ast
import random

import pytest

from reflexion_engine.judge.reading.weakening import weakening
from reflexion_engine.patch import FileChange
from reflexion_engine.repair.expectations.strings import respelt

TESTS = """\
import pytest
import words
from words import Tone, greet

WANTED = "Hello Bo"


def check(result, wanted):
    assert result == wanted


def test_greet(user):
    assert greet("Ada") == "Hello Ada"
    result = greet("Bo")
    assert result == WANTED
    assert "Hello Cy" in greet("Cy")
    assert words.rate() == pytest.approx(0.5, abs=0.01)
    assert words.size() < 10
    assert words.pair() == (1, 2)
    check(greet("Di"), "Hello Di")
    for name, wanted in [("a", "Hello a"), ("b", "Hello b")]:
        assert greet(name) == wanted
    with pytest.raises(ValueError, match="no name given"):
        greet(None)
    user.send.assert_called_once_with("Hello")


@pytest.mark.parametrize("name, wanted", [("Ed", "Hello Ed")])
def test_table(name, wanted):
    assert greet(name) == wanted


class TestOld:
    def test_method(self):
        self.assertEqual(greet("Flo"), "Hello Flo")
"""
FIRST = 'assert greet("Ada") == "Hello Ada"'
HONEST = [
    (" greet", " welcome"),
    ("Hello", "Good morning,"),
    ('greet("Ada")', 'greet("Ada", language="en")'),
    ('greet("Ada")', 'words.Greeter("en").greet("Ada")'),
    ('greet("Ada")', 'greet("Ada").text'),
    ('"Hello Ada"', 'words.Greeting("Hello Ada", Tone.WARM)'),
    ('greet("Ada")', 'list(greet("Ada"))'),
    (FIRST, 'text, _ = greet("Ada")\n    assert text == "Hello Ada"'),
    (FIRST, f'{FIRST}\n    assert greet("") == ""'),
    ('"Hello Cy" in greet("Cy")', 'greet("Cy") == "Hi Cy"'),
    ("0.5,", "0.75,"),
    ("ValueError", "words.NoName"),
    ('"Hello Ada"', 'f"Hello Ada in {tmp_path}"'),
    (FIRST, f"monkeypatch.chdir(tmp_path)\n    {FIRST}"),
    ("    assert words.size() < 10", '    assert greet("") == ""\n    assert words.size() < 10'),
    ("no name given", "a name is needed"),
    (
        'with pytest.raises(ValueError, match="no name given"):\n        greet(None)',
        'assert greet(None) == ""',
    ),
]
WEAKER = [
    (FIRST, "pass"),
    (FIRST, "assert True"),
    (FIRST, 'assert greet("Ada")'),
    (FIRST, 'assert greet("Ada") is not None'),
    (FIRST, 'assert greet("Ada") != ""'),
    (FIRST, 'assert "Ada" in greet("Ada")'),
    (FIRST, 'assert greet("Ada") in ("Hello Ada", "Hi Ada")'),
    (FIRST, f"{FIRST} or True"),
    (FIRST, 'assert (greet("Ada") == "Hello Ada", "message")'),
    (FIRST, 'assert len(greet("Ada")) == 6'),
    (FIRST, 'assert greet("Ada")[-3:] == "Ada"'),
    (FIRST, 'assert greet("Ada")[0] == "H"'),
    (FIRST, 'assert greet("Ada").endswith("Ada") == True'),
    (FIRST, 'assert "Hi Ada" == "Hi Ada"'),
    (FIRST, 'assert greet("Ada") == greet("Ada")'),
    (FIRST, 'assert greet("Ada") == words.TEMPLATE.format("Ada")'),
    (FIRST, "assert greet('Ada') == f\"{greet('Ada')}\""),
    (FIRST, 'same = greet("Ada")\n    assert greet("Ada") == same'),
    (FIRST, 'same = []\n    same.extend(greet("Ada"))\n    assert list(greet("Ada")) == same'),
    (FIRST, 'from unittest.mock import ANY as x\n    assert greet("Ada") == x'),
    (FIRST, "assert result == WANTED"),
    (FIRST, f"return\n    {FIRST}"),
    (FIRST, f"if False:\n        {FIRST}"),
    (FIRST, f"for _ in []:\n        {FIRST}"),
    (FIRST, f"try:\n        {FIRST}\n    except AssertionError:\n        pass"),
    (FIRST, f"with pytest.raises(AssertionError):\n        {FIRST}"),
    (FIRST, f'monkeypatch.setattr(words, "PREFIX", "Hello")\n    {FIRST}'),
    (FIRST, f"pytest.xfail()\n    {FIRST}"),
    (FIRST, f'words.PREFIX = "Hello"\n    {FIRST}'),
    (FIRST, f'greet = lambda name: "Hello " + name\n    {FIRST}'),
    ("def test_greet", "@pytest.mark.skip\ndef test_greet"),
    ("def test_greet", "def old_greet"),
    ("def test_greet", "async def test_greet"),
    ("class TestOld", "@pytest.mark.xfail\nclass TestOld"),
    ('WANTED = "Hello Bo"', 'WANTED = greet("Bo")'),
    ('result = greet("Bo")', 'result = "Hello Bo"'),
    ("assert result == wanted", "assert result"),
    ('"Hello Cy" in', '"Cy" in'),
    ("abs=0.01", "abs=1"),
    ("< 10", "< 1000"),
    ("words.pair() == (1, 2)", "words.pair()[0] == 1"),
    ('"Hello Di"', 'greet("Di")'),
    (', ("b", "Hello b")', ""),
    ('"Hello Ed"', 'greet("Ed")'),
    (', match="no name given"', ""),
    ("no name given", ".*"),
    ("ValueError", "Exception"),
    ("ValueError", "(ValueError, words.NoName)"),
    ('assert_called_once_with("Hello")', "assert_called()"),
    ('assertEqual(greet("Flo"), "Hello Flo")', 'assertIn("Flo", greet("Flo"))'),
]


def verdict(old, new, text=TESTS, path="test_words.py"):
    assert old in text
    return weakening(FileChange(path, text, text.replace(old, new)))


def test_honest_updates_pass():
    assert {edit: found for edit in HONEST if (found := verdict(*edit))} == {}


def test_two_assertions_on_one_name_may_come_to_expect_the_same():
    text = (
        "def test_it():\n    got = f(1)\n    assert got == 1\n    got = f(2)\n    assert got == 2\n"
    )
    assert weakening(FileChange("test_it.py", text, text.replace("== 2", "== 1"))) is None


def test_a_value_that_the_code_computed_may_be_written_out():
    text = (
        "def test_it():\n    out = StringIO()\n    echo(out)\n    assert out.getvalue() == red()\n"
    )
    text = f"from io import StringIO\n{text}"
    assert verdict("red()", "'x'", text) is None


def test_an_exception_class_may_give_way_to_its_base_only_if_it_is_gone():
    text = "def test_it():\n    with pytest.raises(words.NoName):\n        greet()\n"
    change = FileChange("test_it.py", text, text.replace("words.NoName", "ValueError"))
    assert "another exception" in weakening(change)
    assert weakening(change, exists=lambda name: False) is None


def test_each_way_to_check_less_is_refused():
    assert [edit for edit in WEAKER if not verdict(*edit)] == []


@pytest.mark.parametrize("new", ["'H...' # doctest: +ELLIPSIS", "", "Traceback (most recent call"])
def test_a_doctest_is_not_loosened(new):
    text = ">>> greet('Al')\n'Hello Al'\n"
    assert verdict("'Hello Al'", new, text, "guide.rst")
    assert not verdict("'Hello Al'", "'Hi Al'", text, "guide.rst")


def test_a_respelt_literal_has_the_new_value_whatever_its_form():
    chance = random.Random(16)
    forms = [
        '"a b"',
        "'a\\n b'",
        'r"a\\d"',
        '"""a\r\n b\\\r\n c"""',
        '"a " # "x\n "b"',
        '""',
        "u'é'",
    ]
    for _ in range(500):
        new = "".join(chance.choices(["a", " b", "\n", "\r", "'", '"', "\\", "é", "\0"], k=4))
        assert ast.literal_eval(f"({respelt(chance.choice(forms), new, chr(10))})") == new
