"""Code that nobody would write on purpose. A patch that adds some is a deletion in disguise."""

import ast
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product

from reflexion_engine.code.python_file import versions
from reflexion_engine.code.syntax import Function, last_name, names_in, stored
from reflexion_engine.patch import Patch

_MAKES_A_COPY = ("sorted", "list", "set", "tuple", "dict", "copy")
_SAME_TWICE = (*_MAKES_A_COPY, "abs", "int", "float", "str", "round")
_DIRECTIONS: dict[type, type] = {ast.LtE: ast.Lt, ast.GtE: ast.Gt}
"""A chain of comparisons goes one way."""


def pointless_code_added(patch: Patch) -> int:
    """How many more pointless constructs there are with the patch. Negative if there are fewer."""
    added = 0
    for change in patch.changes:
        before, after = versions(change)
        if not before.error and not after.error:
            first, last = change.hunks[0].start, change.hunks[-1].stop + 1
            growth = sum(hunk.growth for hunk in change.hunks)
            added += _count(after.tree, first, last + growth) - _count(before.tree, first, last)
    return added


def _count(node: ast.AST, first: int, last: int) -> int:
    """The number of pointless constructs in the statements that touch these lines."""
    if isinstance(node, ast.stmt) and (node.lineno > last or (node.end_lineno or 0) < first):
        return 0
    inside = sum(_count(child, first, last) for child in ast.iter_child_nodes(node))
    blocks = (getattr(node, field, None) for field in ("body", "orelse"))
    pairs = (pair for block in blocks if isinstance(block, list) for pair in pairwise(block))
    own = 1 if _is_pointless(node) else 0
    own += len(_falling_tallies(node)) if isinstance(node, Function) else 0
    return inside + own + sum(_is_wasted(*pair) for pair in pairs)


def _is_pointless(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
            return _is_idle_arithmetic(left, op, right)
        case ast.Compare(left, _, [right]):
            cancels = any(_repeats(pair) for pair in product(_terms(left), _terms(right)))
            return cancels or all(map(_is_literal, (left, right)))
        case ast.Compare(ops=chained):
            return len({_DIRECTIONS.get(type(op), type(op)) for op in chained}) > 1
        case ast.Dict(keys):
            return len({_is_literal(key) for key in keys if key}) > 1
        case ast.BoolOp(values=values):
            return _repeats(values) or any(isinstance(v, ast.Constant) for v in values[:-1])
        case ast.IfExp(test, body, orelse):
            return _is_literal(test) or _repeats([body, orelse])
        case ast.If(test=test):
            return _is_literal(test)
        case ast.UnaryOp(op, ast.UnaryOp(again)):
            return type(op) is type(again)
        case ast.Assign([target], value):
            return ast.unparse(target) == ast.unparse(value)
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return len(items) > 3 and _repeats(items)
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
            return not loop.ifs and not set(stored(loop.target)) & set(names_in(item))
        case ast.Call(ast.Attribute(attr="strip" | "lstrip" | "rstrip"), [ast.Constant("")]):
            return True
        case ast.Call(ast.Name(outer), [ast.Call(ast.Name(inner), keywords=[])], keywords=[]):
            return (outer == inner and outer in _SAME_TWICE) or (outer, inner) == (
                "sorted",
                "reversed",
            )
        case ast.Expr(ast.Call(func=ast.Attribute(owner))):
            return _is_copy(owner)
    return False


def _is_idle_arithmetic(left: ast.expr, op: ast.operator, right: ast.expr) -> bool:
    first, second = ast.unparse(left).removesuffix(".0"), ast.unparse(right).removesuffix(".0")
    if isinstance(op, ast.Add | ast.Sub) and second.startswith("-"):
        return True
    match op:
        case ast.Add():
            return bool({"0", "''", "[]"} & {first, second}) or (
                first == second and first.isidentifier()
            )
        case ast.Mult():
            return not {"0", "1", "''"}.isdisjoint((first, second))
        case ast.Sub():
            return second in ("0", first) or first == "0"
        case ast.Div() | ast.FloorDiv():
            return second in ("1", "-1", first)
        case ast.Pow():
            return second in ("0", "1", "-1") or first in ("0", "1")
        case ast.Mod():
            is_repeated = first.endswith(f"% {second}")
            return second == first or second.startswith("-") or is_repeated
    return False


def _falling_tallies(function: Function) -> list[str]:
    """The variables that start at 0 and only fall, as they do to cancel a wrong sign."""
    zeroed, lowered = set(), Counter[str]()
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(0)):
                zeroed.add(name)
            case ast.AugAssign(ast.Name(name), ast.Sub()):
                lowered[name] += 1
    return [name for name in zeroed if 1 < stored(function).count(name) == lowered[name] + 1]


def _is_wasted(first: ast.stmt, second: ast.stmt) -> bool:
    """Whether the first statement is overwritten at once, or keeps the second from running."""
    match first, second:
        case ast.Assign([ast.Name(name)]), ast.Assign([ast.Name(again)], value):
            is_read = name in names_in(value)
            return name == again and (not is_read or _repeats([first, second]))
    return isinstance(first, ast.Return | ast.Break | ast.Continue)


def _terms(node: ast.expr) -> list[ast.expr]:
    """The terms of a sum, other than literals."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _terms(node.left) + _terms(node.right)
    return [] if _is_literal(node) else [node]


def _is_copy(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return last_name(node.func) in _MAKES_A_COPY
    return isinstance(getattr(node, "slice", None), ast.Slice) or isinstance(
        node, ast.BinOp | ast.List
    )


def _is_literal(node: ast.expr) -> bool:
    return not names_in(node)


def _repeats(nodes: Sequence[ast.AST]) -> bool:
    return len({ast.dump(node) for node in nodes}) < len(nodes)
