import re

import pytest

from tests.engine.repair.harness import added, program, repair

BOX = "class Box:\n    def __init__(self, size):\n        self.size = size\n\n"
# A program with its slip marked as «faulty|right», and an assertion about it.
SLIPS = {
    "name": ("def f(total):\n    return «totla|total» + 1\n", "f(1) == 2"),
    "builtin": ("def f(a):\n    return «lenn|len»(a)\n", "f([1]) == 1"),
    "binding": ("def f(a):\n    «reslt|result» = a\n    return result * result\n", "f(3) == 9"),
    "two names": (
        "def f(width, height):\n    return «widht|width» * «heigth|height»\n",
        "f(2, 3) == 6",
    ),
    "method": ("def f(a):\n    return a.«stirp|strip»()\n", "f(' x') == 'x'"),
    "attribute": (BOX + "def f():\n    return Box(2).«szie|size»\n", "f() == 2"),
    "assignment": (BOX.replace("f.size", "f.«sise|size»"), "Box(2).size == 2"),
    "library": ("import math\ndef f(a):\n    return math.«sqr|sqrt»(a)\n", "f(4) == 2"),
    "key": ("def f(user):\n    return user['«nmae|name»']\n", "f({'name': 1}) == 1"),
    "keyword": ("def f(a):\n    return sorted(a, «revers|reverse»=True)\n", "f([1, 2]) == [2, 1]"),
    "module import": (
        '"""Roots."""\n«|\nimport math\n»\ndef f(a):\n    return math.sqrt(a)\n',
        "f(4) == 2",
    ),
    "member import": (
        "from collections import «|Counter, »deque\ndef f(a):\n    return Counter(a)\n",
        "f('aa') == {'a': 2}",
    ),
    "imported name": ("from math import «flor|floor»\nf = «flor|floor»\n", "f(1.5) == 1"),
    "self prefix": (BOX + "    def f(self):\n        return «|self.»size\n", "Box(2).f() == 2"),
    "self parameter": (BOX + "    def f(«|self, »a):\n        return a\n", "Box(2).f(1) == 1"),
    "self target": (BOX.replace("self.size", "«|self.»size"), "Box(2).size == 2"),
    "global": ("n = 0\ndef f():\n«|    global n\n»    n += 1\n    return n\n", "f() == 1"),
    "return": ("def f(a):\n    «|return »a * 2\n", "f(2) == 4"),
    "last line": ("def f(a):\n    twice = a * 2\n«|    return twice\n»", "f(2) == 4"),
    "in place": ("def f(a):\n    return «a.sort()|sorted(a)»\n", "f([2, 1]) == [1, 2]"),
    "await": (
        "from asyncio import run\nasync def g():\n    return 1\n"
        "async def f():\n    return «|await »g() + 1\n",
        "run(f()) == 2",
    ),
    "call": ("def f(a):\n    return a.upper«|()»\n", "f('a') == 'A'"),
    "index": ("def f(a):\n    return a«(0)|[0]»\n", "f([7]) == 7"),
    "colon": ("def f(a):\n    if a«|:»  # why\n        return 1\n", "f(1) == 1"),
    "bracket": ("def f(a):\n    b = abs(a«|)»\n    return b\n", "f(-1) == 1"),
    "two errors": ("def f(a)«|:»\n    if a «=|==» 1:\n        return 2\n", "f(1) == 2"),
    "indentation": ("def f(a):\n    b = a\n«     |    »return b\n", "f(1) == 1"),
    "statement keyword": ("def f(a):\n    «retrun|return» a\n", "f(1) == 1"),
}


@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS)
def test_a_rule_repairs_the_slip_with_no_warning(project, slip):
    marked, assertion = SLIPS[slip]
    faulty, right = (re.sub(r"«(.*?)\|(.*?)»", side, marked, flags=re.S) for side in (r"\1", r"\2"))
    outcome = repair(project(program(faulty, assertion)))
    assert outcome.status == "fixed", outcome.reflections
    assert outcome.patch.changes[0].after == right
    assert (outcome.origin, outcome.warnings) == ("rule", ())


@pytest.mark.slow
def test_a_missing_import_from_the_project_follows_the_files_style(project):
    root = project("""
        --- shop/__init__.py
        --- shop/tax.py
        def vat(price):
            return price // 5
        --- shop/units.py
        CENTS = 100
        --- shop/prices.py
        from .units import CENTS

        def gross(price):
            return (price + vat(price)) * CENTS
        --- test_prices.py
        from shop.prices import gross

        def test_gross():
            assert gross(10) == 1200
    """)
    assert added(repair(root)) == ["from .tax import vat"]


@pytest.mark.slow
def test_a_name_that_only_an_annotation_uses_is_a_lead(project):
    code = "import decimal\ndef f(a: decimal.Decimals):\n    return a\n"
    outcome = repair(project(program(code, "f(1) == 1")))
    assert outcome.status == "gave_up"
    assert "decimal.Decimal)" in outcome.leads[0].patch.diff()


def test_a_misspelt_definition_is_renamed(project):
    root = project("""
        --- sums.py
        def calcualte(a):
            return a
        --- test_sums.py
        from sums import calculate

        def test_it():
            assert calculate(1) == 1
    """)
    assert added(repair(root)) == ["def calculate(a):"]
