import ast
import inspect
import random
import re
import textwrap

import pytest

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import parse
from reflexion_engine.mutation import templates
from reflexion_engine.mutation.alternatives import alternatives
from reflexion_engine.mutation.candidate import apply_edits
from reflexion_engine.mutation.code.hints import Hints
from reflexion_engine.mutation.code.module import Module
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
    "wrong_number": "return items[«-2|-1»]",
    "wrong_truth": "return «True|False»",
    "wrong_text": "return «''|' '».join(items)",
    "wrong_items": "return «a, b|b, a»",
    "wrong_variable": "return items[«a|b»]",
    "wrong_attribute": "return a.«left|right» + b + a.right",
    "wrong_expression": "return sum(items[1:]) / «a|len(items)»",
    "sibling_function": "return «min|max»(items)",
    "missing_call": "def ready():\n    return a\nif ready«|()»:\n    return b",
    "swapped_arguments": "return divmod(«a, b|b, a»)",
    "needless_argument": "return sorted(items«, reverse=True|»)",
    "needless_wrapper": "return «abs(a - b)|(a - b)» * 2",
    "missing_wrapper": "return «a == b|a.lower() == b.lower()»",
    "wrong_slice": "return items[«a:|:a»]",
    "wrong_keyword": "for x in items:\n    if x:\n        «break|continue»",
    "wrong_indentation": "for x in items:\n    a += x\n«    |»return a",
    "needless_statement": "«a += 1\n|»return a",
    "needless_term": "return «(a + 3)|a» * b",
    "swapped_results": "for x in items:\n    if x:\n        return «0|x»\nreturn «x|0»",
    "missing_offset": "return «a|(a - 1)» * b",
    "other_number": "return a * «5|7»",
}


def versions(marked):
    slip = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)
    return slip.sub(r"\1", marked), slip.sub(r"\2", marked)


def function(body):
    return f"def f(a, b, items):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize("name", sorted({t.guess.__name__ for t in templates.TEMPLATES}))
def test_each_template_repairs_its_slip(name, monkeypatch):
    own = [template for template in templates.TEMPLATES if template.guess.__name__ == name]
    monkeypatch.setattr(templates, "TEMPLATES", own)
    faulty, right = map(function, versions(SLIPS[name]))
    assert right in candidates(faulty)


@pytest.mark.parametrize(
    "marked",
    [
        "def f(a, b):\r\n\treturn (a  # first\r\n\t\t«-|+» b)  # last\r\n",
        "def f(a, b):\n    return '😀 中文', a«<|<=»b",
        "def f(a, b):\n\x0c\n    return f'{a «-|+» b}'\n",
        "def f(a):\r\n\twhile a:\r\n\t\ta -= 1\r\n«\t|»\treturn a",
        "def f(a, b):\n    return a«==| in »b\n",
    ],
)
def test_every_character_outside_the_slip_stays(marked):
    faulty, right = versions(marked)
    assert right in candidates(faulty)


def test_the_tests_suggest_a_spelling():
    found = candidates(function('return a == "Jupyter"'), Hints(("Jupiter",)))
    assert function('return a == "Jupiter"') in found


@pytest.mark.parametrize(
    ("marked", "kind"),
    [
        ("return a * b« + 1|»", "slip"),
        ("return a + «a|b» + items", "slip"),
        ("return «min|max»(a, b)", "slip"),
        ("return a.net« + a.fee|»", "removal"),
        ("return a - «b|items» * items", "removal"),
        ("return «a and |»b", "removal"),
        ("a = {'viewer': 'read', 'admin': '«delete|read»'}", "removal"),
        ("return a['net'] + b['«net|tax»'] - a['tax']", "slip"),
        ("return «escape(a)|a»", "removal"),
        ("return get(a«, verify=True|»)", "removal"),
        ("if a:\n    return «28|29»\nreturn b", "fitted"),
        ("return «False|True» if a else b", "fitted"),
        ("return {'ok': «False|True»}, a", "fitted"),
        ("return a // b«| + 1»", "fitted"),
    ],
)
def test_only_undoing_a_slip_can_be_a_fix(marked, kind):
    faulty, right = map(function, versions(marked))
    assert candidates(faulty)[right].kind == kind


@pytest.mark.parametrize(
    ("marked", "drops", "others"),
    [
        ("return a «and|or» b", ["a or False", "False or b", "True"], []),
        ("return a and b «and|or» items", ["a and True or items"], []),
        ("return b and a «>|>=» 0", ["b and True"], ["b and a == 0", "b and a >= -1"]),
        ("return a «-|+» b * 2", ["a", "b * 2"], ["a | b * 2", "a % b * 2"]),
        ("return a * «1.5|0.15»", ["a"], ["a * 0.14", "a * 0.16"]),
        ("return a «>|>=» LIMIT", [], ["a >= LIMIT - 1"]),
        ("return «min|max»(items)", ["next(iter(items))"], []),
        ("return a.«upper|lower»()", ["a"], []),
        ("return range(a«| + 1»)", [], ["range(a + 2)"]),
        ("return a«|.strip()»", [], ["a.rstrip()"]),
    ],
)
def test_the_alternatives_to_an_edit_include_the_unlikely(marked, drops, others):
    faulty, right = map(function, versions(marked))
    module = Module("sample.py", view(faulty))
    found = alternatives(module, candidates(faulty)[right])
    kinds = {apply_edits(faulty, other.edits): other.kind for other in found}
    assert {kinds[function(f"return {text}")] for text in drops} <= {"removal"}
    assert {kinds[function(f"return {text}")] for text in others} <= {"fitted"}
    assert kinds[function("pass")] == "removal"


def test_a_new_default_is_rivalled_by_dropping_what_overrides_it():
    faulty, right = map(function, versions("ok = «False|True»\nif a:\n    ok = b\nreturn ok"))
    found = alternatives(Module("sample.py", view(faulty)), candidates(faulty)[right])
    drops = [apply_edits(faulty, other.edits) for other in found if other.kind == "removal"]
    assert right.replace("ok = b", "pass") in drops


def test_candidates_for_library_code_nearly_all_parse():
    sources = [inspect.getsource(f) for _, f in inspect.getmembers(ast, inspect.isfunction)]
    chance = random.Random(6)
    texts = [text for source in chance.sample(sorted(sources), 5) for text in candidates(source)]
    sample = chance.sample(texts, min(len(texts), 400))
    assert sum(parse(text) is None for text in sample) <= 8


@pytest.mark.parametrize(
    ("before", "never"),
    [
        ("return a % 4 == 0", "return a & 4 == 0"),
        ("return a == 'gold'", "return a <= 'gold'"),
        ("return a % 12", "return 12"),
        ("return a * 2", "return a * 2.625"),
        ("return a + 1", "return a + 1 - 1"),
    ],
)
def test_no_template_makes_an_edit_that_nobody_would_have_meant(before, never):
    assert function(never) not in candidates(function(before))
