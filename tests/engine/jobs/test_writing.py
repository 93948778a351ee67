"""A call becomes a test in the style of its file. In each file, `«»` marks what is added."""

import re

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.test_writing.placing import patch_for_call

IMPORTS = {name: ("shop.cart", name) for name in ("Cart", "total", "Empty")}
STYLES = {
    "a function, with imports in their groups": (
        "total([1], 'net')",
        "{'due': datetime(2020, 1, 2), 'sum': -0.30000000000000004}",
        """\
«from datetime import datetime

import pytest

»from shop.cart import Cart«, total»


def test_old():
    assert Cart("a")«


def test_total_with_1_net():
    result = total([1], "net")
    assert result == {"due": datetime(2020, 1, 2), "sum": pytest.approx(-0.3)}»


if __name__ == "__main__":
    test_old()
""",
    ),
    "unittest, tabs and a module's name": (
        "cart = Cart(); cart.add('x'); cart.__getitem__(3)",
        "Empty",
        """\
import unittest
from shop import cart

class Carts(unittest.TestCase):
\tdef test_old(self):
\t\tself.assertTrue(cart.Cart('a'))«

\tdef test_getitem_raises_empty(self):
\t\tthe_cart = cart.Cart()
\t\tthe_cart.add('x')
\t\twith self.assertRaises(cart.Empty):
\t\t\tthe_cart[3]»
""",
    ),
    "a tall relative import, and no async plugin": (
        "await total(0)",
        "True",
        """\
«import asyncio

»from ..cart import (
    Cart,«
    total,»
    weight,
)


class TestCart:
    def test_old(self):
        assert Cart()«

    def test_total_with_0(self):
        assert asyncio.run(total(0)) is True»
""",
    ),
    "a long call": (
        f"total([{{'name': '{'(,' * 20}'}}, ('{'b' * 40}',)], 3)",
        "None",
        f"""\
from shop.cart import total«


def test_total():
    result = total(
        [
            {{"name": "{"(," * 20}"}},
            ("{"b" * 40}",),
        ],
        3,
    )
    assert result is None»
""",
    ),
    "an async neighbour, a star and a name that is taken": (
        "await total()",
        "0",
        """\
import pytest
from shop.cart import *


@pytest.mark.asyncio
@pytest.mark.slow
async def test_total():
  assert await total(1)«


@pytest.mark.asyncio
async def test_total_case_2():
  assert await total() == 0»
""",
    ),
}


def added(text, call, expected):
    project = Project({"shop/tests/test_cart.py": text.encode()})
    return patch_for_call(project, call, IMPORTS, expected, "shop/tests/test_cart.py::test_old")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
def test_a_new_test_looks_like_its_neighbours(style, newline):
    call, expected, marked = STYLES[style]
    marked = marked.replace("\n", newline)

    patch = added(re.sub(r"«[^»]*»", "", marked), call, expected)

    assert patch.changes[0].after == re.sub("[«»]", "", marked)


@pytest.mark.parametrize("call", ["total(_value_)", "GET /cart", "total(", "with Cart(): pass"])
def test_a_call_that_has_no_source_is_no_test(call):
    assert added("def test_old():\n    assert 1\n", call, "1") is None
