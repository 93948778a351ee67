"""Conditions that hold for a few values only, however they are spelt, and what they lead to."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, permutations

from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Version

_LARGEST_HONEST_MODULUS = 400
_TOLERANCE = 0.01
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_MATCHERS = ("startswith", "endswith", "__eq__", "match", "fullmatch", "search")


@dataclass(frozen=True)
class Pin:
    """A condition that holds for these values of `subject`, or else for all but these."""

    node: ast.AST
    subject: str
    values: tuple[object, ...]
    holds: bool = True


def pins_in(node: ast.AST, version: Version) -> Iterator[Pin]:
    match node:
        case ast.Compare(ops=[_]):
            yield from _comparison(node, version)
        case ast.Compare() | ast.BoolOp(op=ast.And()):
            yield from _narrow_ranges(node, version)
        case ast.UnaryOp(op=ast.Not(), operand=ast.BinOp(left=subject, op=ast.Sub(), right=other)):
            if (value := version.value(other)) is not UNKNOWN:
                yield Pin(node, ast.unparse(subject), (value,), holds=False)
        case ast.Call(func=ast.Attribute(attr=name), args=[first, *rest]):
            other = rest[0] if name in ("isclose", "eq") and rest else first
            value = version.value(other)
            if (name in _MATCHERS or other is not first) and value is not UNKNOWN:
                affixes = value if isinstance(value, tuple) and name.endswith("swith") else None
                yield Pin(node, ast.unparse(node.func), affixes or (value,))
        case ast.match_case(pattern=pattern):
            literals = (part for part in ast.walk(pattern) if isinstance(part, ast.MatchValue))
            values = tuple(version.value(literal.value) for literal in literals)
            statement = version.parent(node)
            if values and isinstance(statement, ast.Match):
                whole = (values,) if isinstance(pattern, ast.MatchSequence) else values
                yield Pin(node, ast.unparse(statement.subject), whole)


def asks_for_nothing(test: ast.expr, version: Version) -> bool:
    """Whether it only asks if something is empty, zero or None."""
    if isinstance(test, ast.UnaryOp):
        return asks_for_nothing(test.operand, version)
    values = [value for pin in pins_in(test, version) for value in pin.values]
    return isinstance(test, ast.Name | ast.Attribute) or (len(values) == 1 and not values[0])


def condition_around(node: ast.AST, version: Version) -> ast.AST:
    """The whole test that a comparison is a part of."""
    while parent := version.parent(node):
        call = version.parent(parent)
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("all", "any"):
            parent = call
        elif not isinstance(parent, ast.BoolOp | ast.UnaryOp):
            break
        node = parent
    return node


def results_of(condition: ast.AST, holds: bool, version: Version) -> Iterator[ast.expr]:
    """The results that the code gives when the condition picks out its values."""
    owner = condition if isinstance(condition, ast.match_case) else version.parent(condition)
    if isinstance(condition, ast.UnaryOp):
        holds = not holds
    block: list[ast.stmt] = []
    if isinstance(owner, ast.IfExp) and owner.test is condition:
        yield owner.body if holds else owner.orelse
    elif isinstance(owner, ast.match_case):
        block = owner.body
    elif isinstance(owner, ast.If):
        block = owner.body if holds else owner.orelse
        siblings = getattr(version.parent(owner), "body", [])
        if not block and owner in siblings:
            block = siblings[siblings.index(owner) + 1 :][:1]
    elif isinstance(condition, ast.BoolOp):
        operands = (n.values[-1] for n in ast.walk(condition) if isinstance(n, ast.BoolOp))
        yield from (node for node in operands if version.value(node) is not UNKNOWN)
    for node in (node for statement in block for node in ast.walk(statement)):
        if isinstance(node, ast.Return | ast.Assign | ast.Yield) and node.value:
            yield node.value
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from node.value.args[:1]


def _comparison(node: ast.Compare, version: Version) -> Iterator[Pin]:
    op = node.ops[0]
    for subject, other in permutations((node.left, node.comparators[0])):
        value = version.value(other)
        if value is UNKNOWN or version.value(subject) is not UNKNOWN or _is_cycle(subject, version):
            continue
        text, holds = ast.unparse(subject), not isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn)
        is_member = isinstance(op, ast.In | ast.NotIn) and subject is node.left
        if is_member and isinstance(value, list | tuple | dict):
            yield Pin(node, text, tuple(value), holds)
        elif not isinstance(op, _ORDERS):
            yield Pin(node, text, (value,), holds)
        elif text.startswith("abs(") and isinstance(value, float) and value <= _TOLERANCE:
            offsets = (n.right for n in ast.walk(subject) if isinstance(n, ast.BinOp))
            yield Pin(node, text, tuple(map(version.value, offsets)))


def _is_cycle(subject: ast.expr, version: Version) -> bool:
    """Whether the subject is a remainder, as in `n % 100 == 11`, which holds for many values."""
    match version.definition(subject):
        case ast.BinOp(op=ast.Mod(), right=right):
            modulus = version.value(right)
            return isinstance(modulus, int) and modulus <= _LARGEST_HONEST_MODULUS
    return False


def _narrow_ranges(node: ast.AST, version: Version) -> Iterator[Pin]:
    """Two bounds on one subject with room for one value, as in `24 < n < 26`."""
    bounds: dict[str, list[tuple[float, bool]]] = {}
    for part in getattr(node, "values", [node]):
        if not isinstance(part, ast.Compare) or (part is not node and len(part.ops) > 1):
            continue
        for op, sides in zip(part.ops, pairwise([part.left, *part.comparators]), strict=True):
            for subject, other in permutations(sides) if isinstance(op, _ORDERS) else ():
                if isinstance(bound := version.value(other), int | float) and abs(bound) < 1e300:
                    is_strict = isinstance(op, ast.Lt | ast.Gt)
                    bounds.setdefault(ast.unparse(subject), []).append((bound, is_strict))
    for text, found in bounds.items():
        for (low, is_above), (high, is_below) in pairwise(sorted(found)):
            if high - low <= _TOLERANCE * abs(high) or (is_above and is_below and high - low == 2):
                yield Pin(node, text, (round((low + high) / 2, 9),))
