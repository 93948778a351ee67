"""Works out constant expressions without running them, so that `"py" + "test"` hides nothing."""

import ast
import base64
import operator
from collections.abc import Callable
from itertools import count
from typing import Any

UNKNOWN = object()
Definitions = Callable[[ast.AST], ast.AST]

_LONGEST = 10_000
_MOST_STEPS = 3000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Pow: operator.pow,
    ast.BitXor: operator.xor, ast.BitOr: operator.or_, ast.USub: operator.neg,
    ast.UAdd: operator.pos, ast.Not: operator.not_,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "chr": chr, "str": str, "int": int, "float": float, "bool": bool, "list": list, "tuple": tuple,
    "set": list, "frozenset": list, "dict": dict, "Decimal": float, "approx": lambda x, *_: x,
    "range": lambda *bounds: list(range(*bounds)[: _LONGEST + 1]),
    "reversed": lambda items: list(items)[::-1],
    "zip": lambda *rows: list(zip(*rows, strict=False)),
    "b64decode": base64.b64decode, "fromhex": bytes.fromhex,
}  # fmt: skip
_METHODS = ("join", "lower", "upper", "strip", "decode", "encode", "split")


def fold(node: ast.AST, definitions: Definitions = lambda node: node) -> object:
    """The node's value, or UNKNOWN. Sets come back as lists, in the order written."""
    steps = count()

    def value(part: ast.AST) -> Any:
        found = _step(definitions(part), value) if next(steps) < _MOST_STEPS else UNKNOWN
        is_huge = isinstance(found, int) and found.bit_length() > _LONGEST
        if found is UNKNOWN or is_huge or operator.length_hint(found) > _LONGEST:
            raise ValueError("not a constant")
        return found

    try:
        return value(node)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
        return UNKNOWN


def _step(node: ast.AST, value: Callable[[ast.AST], Any]) -> Any:
    """The node's value, from those of its parts."""
    match node:
        case ast.Constant(constant):
            return constant
        case ast.Tuple(items):
            return tuple(map(value, items))
        case ast.List(items) | ast.Set(items):
            return list(map(value, items))
        case ast.Dict(keys, values) if all(keys):
            return dict(zip(map(value, filter(None, keys)), map(value, values), strict=True))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](value(operand))
        case ast.BinOp(left, op, right):
            return _calculate(type(op), value(left), value(right))
        case ast.JoinedStr(parts):
            return "".join(str(value(part)) for part in parts)
        case ast.FormattedValue(inner, format_spec=None):
            return value(inner)
        case ast.Subscript(whole, ast.Slice(lower, upper, step)):
            return value(whole)[slice(*(part and value(part) for part in (lower, upper, step)))]
        case ast.Call(ast.Attribute(owner, name), arguments) if name in _METHODS:
            return getattr(value(owner), name)(*map(value, arguments))
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments, keywords):
            named = {str(k.arg): value(k.value) for k in keywords if name == "dict"}
            return _FUNCTIONS[name](*map(value, arguments), **named)
    return UNKNOWN


def _calculate(kind: type, left: Any, right: Any) -> Any:
    largest = max((abs(side) for side in (left, right) if isinstance(side, int)), default=0)
    repeats = kind is ast.Mult and any(hasattr(side, "__len__") for side in (left, right))
    is_too_large = (kind is ast.Pow and largest > 1024) or (repeats and largest > 100)
    return UNKNOWN if is_too_large else _OPERATORS[kind](left, right)
