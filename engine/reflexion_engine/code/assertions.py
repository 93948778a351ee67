"""What a test asserts, in one form for `assert`, unittest's methods and `raises`."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from reflexion_engine.code.syntax import last_name

EQUALITY_METHOD = re.compile(r"assert(Almost|Count|Dict|List|MultiLine|Sequence|Set|Tuple)?Equals?")
_RAISES = re.compile(r"raises|assertRaises(Regexp?|Message)?")
_WARNS = re.compile(r"warns|deprecated_call|assertWarns(Regex)?")
_ASSERTS = re.compile(r"_?assert\w*|fail")
# Each of unittest's methods, as the operator that it stands for and its number of operands.
_METHODS = {
    "assertTrue": ("truth", 1),
    "assertFalse": ("truth", 1),
    "assertIsNone": ("Is", 1),
    "assertIsNotNone": ("IsNot", 1),
    "assertIs": ("Is", 2),
    "assertIsNot": ("IsNot", 2),
    "assertNotEqual": ("NotEq", 2),
    "assertIn": ("In", 2),
    "assertNotIn": ("NotIn", 2),
    "assertLess": ("Lt", 2),
    "assertLessEqual": ("LtE", 2),
    "assertGreater": ("Gt", 2),
    "assertGreaterEqual": ("GtE", 2),
}
# The names that unittest has removed, and nose's.
_OLD_NAMES = {
    "assertTrue": "assert_ failUnless ok_ assert_true",
    "assertFalse": "failIf assert_false",
    "assertEqual": "failUnlessEqual eq_ assert_equal assert_equals",
    "assertNotEqual": "assertNotEquals failIfEqual assert_not_equal assert_not_equals",
    "assertAlmostEqual": "assertAlmostEquals failUnlessAlmostEqual",
    "assertNotAlmostEqual": "assertNotAlmostEquals failIfAlmostEqual",
    "assertCountEqual": "assertItemsEqual",
    "assertRaises": "failUnlessRaises assert_raises",
    "assertRegex": "assertRegexpMatches",
    "assertNotRegex": "assertNotRegexpMatches",
    "assertQuerySetEqual": "assertQuerysetEqual",
    "assertIn": "assert_in",
    "assertNotIn": "assert_not_in",
    "assertIsNone": "assert_is_none",
    "assertIsNotNone": "assert_is_not_none",
    "assertIs": "assert_is",
    "assertLess": "assert_less",
    "assertGreater": "assert_greater",
}
_TODAYS_NAMES = {old: new for new, olds in _OLD_NAMES.items() for old in olds.split()}


@dataclass(frozen=True)
class Assertion:
    """One check in a test."""

    node: ast.expr
    kind: str
    """An operator's name in `ast`, `truth`, `raises`, `warns`, or the name of the method."""
    operands: tuple[ast.expr, ...]
    pattern: ast.expr | None = None
    """What the message of an exception or a warning must match."""


def assertions(scope: ast.AST, helpers: Collection[str] = ()) -> list[Assertion]:
    """The assertions in source order. A call to any of `helpers` counts as an assertion."""
    found: list[Assertion] = []
    for node in ast.walk(scope):
        if isinstance(node, ast.Assert):
            found += _claims(node.test)
        elif isinstance(node, ast.Call) and (call := _from_call(node, helpers)):
            found.append(call)
    return sorted(found, key=lambda it: (it.node.lineno, it.node.col_offset))


def method_name(function: ast.expr) -> str:
    """The last part of a function's name, or what unittest calls that assertion today."""
    name = last_name(function)
    return _TODAYS_NAMES.get(name, name)


def _claims(test: ast.expr) -> Iterator[Assertion]:
    match test:
        case ast.BoolOp(ast.And(), values):
            yield from (claim for value in values for claim in _claims(value))
        case ast.Compare(left, operators, rest):
            kind = " ".join(type(operator).__name__ for operator in operators)
            yield Assertion(test, kind, (left, *rest))
        case ast.UnaryOp(ast.Not(), ast.Call() | ast.Name() | ast.Attribute() as operand):
            yield Assertion(test, "truth", (operand,))
        case _:
            yield Assertion(test, "truth", (test,))


def _from_call(call: ast.Call, helpers: Collection[str]) -> Assertion | None:
    name = method_name(call.func)
    if _RAISES.fullmatch(name) or _WARNS.fullmatch(name):
        patterns = [keyword.value for keyword in call.keywords if keyword.arg == "match"]
        patterns += call.args[1:2] if re.search("Regex|Message", name) else []
        kind = "raises" if _RAISES.fullmatch(name) else "warns"
        return Assertion(call, kind, tuple(call.args[:1]), next(iter(patterns), None))
    if EQUALITY_METHOD.fullmatch(name):
        kind = name if re.search("Almost|Count", name) else "Eq"
        return Assertion(call, kind, tuple(call.args[:2]))
    if name in _METHODS:
        kind, count = _METHODS[name]
        none = [ast.Constant(None)] if name.endswith("None") else []
        return Assertion(call, kind, (*call.args[:count], *none))
    if _ASSERTS.fullmatch(name) or name in helpers:
        return Assertion(call, name, (*call.args, *(keyword.value for keyword in call.keywords)))
    return None
