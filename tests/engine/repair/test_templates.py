import ast
import inspect
import random
import re
import textwrap

import pytest

from reflexion_engine.code.syntax import parse
from reflexion_engine.mutation import templates
from reflexion_engine.mutation.code.hints import Hints
from tests.engine.repair.harness import candidates

# The body of `f(a, b, items)`, with the slip marked as «faulty|right».
SLIPS = {
    "wrong_comparison": "return a «<|<=» b",
    "wrong_arithmetic": "return a «/|//» b",
    "overwritten_total": "for x in items:\n    a «=|+=» x",
    "wrong_connective": "return a «or|and» b «or|and» items",
    "wrong_negation": "if «|not »items:\n    return a",
    "truth_for_none": "if «not a|a is None»:\n    return b",
    "off_by_one": "return range(a, b«| + 1»)",
    "swapped_operands": "return «a - b * 2|b * 2 - a»",
    "wrong_grouping": "return «a + b|(a + b)» / 2",
    "needless_term": "return «(a + 3)|a» * b",
    "missing_bounds_check": "if «|a in items and »items[a]:\n    return b",
    "wrong_number": "return items[«-2|-1»]",
    "wrong_truth": "return «True|False»",
    "wrong_empty_value": "return «None|[]»",
    "wrong_text": "return «''|' '».join(items)",
    "wrong_format": 'return f"{a:.«1|2»f}"',
    "wrong_items": "return «a, b|b, a»",
    "wrong_variable": "return items[«a|b»]",
    "wrong_attribute": "return a.«left|right» + b + a.right",
    "exchanged_variables": "return «a + items[b] * a|b + items[a] * b»",
    "wrong_expression": "return sum(items[1:]) / «a|len(items)»",
    "sibling_function": "return «min|max»(items)",
    "swapped_arguments": "return divmod(«a, b|b, a»)",
    "needless_argument": "return sorted(items«, reverse=True|»)",
    "missing_argument": "return sorted(items«|, reverse=True»)",
    "needless_wrapper": "return «abs(a - b)|(a - b)» * 2",
    "missing_wrapper": "return «a == b|a.lower() == b.lower()»",
    "wrong_slice": "return items[«a:|:a»]",
    "wrong_keyword": "for x in items:\n    if x:\n        «break|continue»",
    "swapped_branches": "return «a if items else b|b if items else a»",
    "swapped_results": "if a:\n    return «True|False»\nreturn «False|True»",
    "wrong_order": "«a += 1\nb += a|b += a\na += 1»\nreturn b",
    "wrong_indentation": "for x in items:\n    a += x\n«    |»return a",
    "needless_statement": "«a += 1\n|»return a",
    "missing_statement": "while a < b:\n    items.pop()«|\n    a += 1»",
    "missing_guard": "«|if not items:\n    return None\n»return items[0]",
    "missing_default": "return «items[a]|items.get(a, 0)» + 1",
    "missing_none_check": "if «|a is not None and »a.ready:\n    return b",
}
HINTS = Hints("KeyError", mentions_none=True)


def versions(marked):
    slip = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)
    return slip.sub(r"\1", marked), slip.sub(r"\2", marked)


def function(body):
    return f"def f(a, b, items):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize("template", templates.TEMPLATES, ids=lambda t: t.guess.__name__)
def test_each_template_repairs_its_slip(template, monkeypatch):
    monkeypatch.setattr(templates, "TEMPLATES", (template,))
    faulty, right = map(function, versions(SLIPS[template.guess.__name__]))
    assert right in candidates(faulty, HINTS)


@pytest.mark.parametrize(
    "marked",
    [
        "def f(a, b):\r\n\treturn (a  # first\r\n\t\t«-|+» b)  # last\r\n",
        "def f(a, b):\n    return '😀 中文', a«<|<=»b",
        "def f(a, b):\n\x0c\n    return f'{a «-|+» b}'\n",
        "def f(a):\r\n\twhile a:\r\n\t\tprint(a)«|\r\n\t\ta -= 1»",
        "def f(a, b):\n    return a«==| in »b\n",
    ],
)
def test_every_character_outside_the_slip_stays(marked):
    faulty, right = versions(marked)
    assert right in candidates(faulty)


def test_the_failure_suggests_constants():
    hints = Hints(mismatches=((300, 360), ("Hello Ann", "Hello, Ann")))
    found = candidates('def f(a):\n    return a * 50, "Hello " + a\n', hints)
    assert 'def f(a):\n    return a * 60, "Hello " + a\n' in found


def test_using_an_unread_variable_costs_less_than_reusing_another():
    found = candidates(function("return a + a + items"))
    assert found[function("return a + b + items")].cost < 2


def test_candidates_for_library_code_nearly_all_parse():
    sources = [inspect.getsource(f) for _, f in inspect.getmembers(ast, inspect.isfunction)]
    chance = random.Random(6)
    texts = [text for source in chance.sample(sorted(sources), 5) for text in candidates(source)]
    sample = chance.sample(texts, 400)
    assert sum(parse(text) is None for text in sample) <= 8


@pytest.mark.parametrize(
    ("before", "never"),
    [
        ("return a % 4 == 0", "return a & 4 == 0"),
        ("return a == 'gold'", "return a <= 'gold'"),
        ("return a % 12", "return 12"),
        ("return a * 2", "return a * 2.625"),
    ],
)
def test_no_template_makes_an_edit_that_nobody_would_have_meant(before, never):
    assert function(never) not in candidates(function(before), Hints(mismatches=((16, 21),)))


def test_a_round_number_looks_deliberate():
    to_odd = candidates(function("return a * 50"))[function("return a * 49")]
    to_round = candidates(function("return a * 49"))[function("return a * 50")]
    assert to_round.cost < to_odd.cost
