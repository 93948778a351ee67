"""Operators, and where an expression needs parentheses."""

import ast
from functools import lru_cache

from reflexion_engine.code.syntax import parse

TUPLE, CHOICE, OR, AND, NOT, COMPARISON = range(6)
SUM, PRODUCT, SIGN, POWER, AWAIT, ATOM = range(10, 16)

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.LShift: "<<", ast.RShift: ">>", ast.BitOr: "|",
    ast.BitXor: "^", ast.BitAnd: "&", ast.And: "and", ast.Or: "or", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Is: "is", ast.IsNot: "is not",
    ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
LEVELS = {
    "or": OR, "and": AND, "|": 6, "^": 7, "&": 8, "<<": 9, ">>": 9, "+": SUM, "-": SUM,
    "*": PRODUCT, "/": PRODUCT, "//": PRODUCT, "%": PRODUCT, "@": PRODUCT, "**": POWER,
}  # fmt: skip


def operand(text: str, level: int = ATOM) -> str:
    """The expression, in parentheses if it binds less tightly than `level`."""
    return text if precedence_of(text) >= level else f"({text})"


@lru_cache(maxsize=4096)
def precedence_of(text: str) -> int:
    if text.isidentifier() or text.isdigit():
        return ATOM
    tree = parse(f"(\n{text}\n)")
    if tree is None or not isinstance(tree.body[0], ast.Expr):
        return ATOM
    node = tree.body[0].value
    if text.startswith("(") and node.col_offset > 0:
        return ATOM
    match node:
        case ast.Tuple() | ast.Yield() | ast.YieldFrom() | ast.NamedExpr():
            return ATOM if text.startswith("(") and node.lineno > 1 else TUPLE
        case ast.IfExp() | ast.Lambda():
            return CHOICE
        case ast.BoolOp(op=op) | ast.BinOp(op=op):
            return LEVELS[SYMBOLS[type(op)]]
        case ast.UnaryOp(op=op):
            return NOT if isinstance(op, ast.Not) else SIGN
        case ast.Compare():
            return COMPARISON
        case ast.Await():
            return AWAIT
    return ATOM


def precedence_needed(node: ast.expr, parent: ast.AST) -> int:
    match parent:
        case ast.BinOp(op=ast.Pow()):
            return AWAIT if node is parent.left else SIGN
        case ast.BinOp(op=op):
            level = LEVELS[SYMBOLS[type(op)]]
            return level + 1 if node is parent.right else level
        case ast.BoolOp(op=op):
            return LEVELS[SYMBOLS[type(op)]]
        case ast.UnaryOp(op=op):
            return NOT if isinstance(op, ast.Not) else SIGN
        case ast.Compare() | ast.Starred():
            return COMPARISON + 1
        case ast.Attribute(value=first) | ast.Subscript(value=first) | ast.Call(func=first):
            return ATOM if node is first else CHOICE
        case ast.Await():
            return ATOM
        case ast.IfExp() | ast.comprehension():
            return OR
    return TUPLE if isinstance(parent, ast.stmt) else CHOICE
