"""Slips in operators, bounds and terms."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from reflexion_engine.code.syntax import last_name, names_in
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.precedence import (
    LEVELS,
    NOT,
    SUM,
    SYMBOLS,
    operand,
)
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    A_LITTLE,
    CLEARLY,
    COMMON,
    EVERYDAY,
    FAMILIAR,
    NEXT_IN_LINE,
    OCCASIONAL,
    RARE,
    STRONGLY,
    UNUSUAL,
)

# For each operator: its twins, the likeliest first, then those that it is sometimes taken for.
# Nobody writes a bit operator for arithmetic, so none is offered in its place.
_CONFUSIONS = {
    "<": ("<= >", ">= == !="),
    "<=": ("< >=", "> == !="),
    ">": (">= <", "<= == !="),
    ">=": ("> <=", "< == !="),
    "==": ("!=", "<= >= < > in is"),
    "!=": ("==", "< > <= >= not_in is_not"),
    "in": ("not_in", "=="),
    "not in": ("in", "!="),
    "is": ("is_not ==", ""),
    "is not": ("is !=", ""),
    "+": ("- *", "/ // %"),
    "-": ("+", "* / // %"),
    "*": ("/ +", "** - // %"),
    "/": ("// *", "% - +"),
    "//": ("/ %", "* - +"),
    "%": ("//", "/ * - +"),
    "**": ("*", "+"),
    "&": ("| ^", "-"),
    "|": ("& ^", "- +"),
    "^": ("& |", "** -"),
    "<<": (">>", "**"),
    ">>": ("<<", "//"),
    "@": ("*", ""),
}
_ALIKE_FOR_LITERALS = ({"==", "is"}, {"!=", "is not"})


def wrong_comparison(site: Site, node: ast.Compare) -> Iterator[Guess]:
    for op, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
        is_equality = isinstance(op, ast.Eq | ast.NotEq)
        has_no_order = is_equality and {site.kind(left), site.kind(right)} - {"number", "unknown"}
        has_literal = isinstance(left, ast.Constant) or isinstance(right, ast.Constant)
        for cost, symbol in _confusions(op):
            is_idle = has_literal and {symbol, SYMBOLS[type(op)]} in _ALIKE_FOR_LITERALS
            if not is_idle and not (has_no_order and symbol[0] in "<>"):
                yield cost, site.module.operator(left, right, symbol)


def wrong_arithmetic(site: Site, node: ast.BinOp | ast.AugAssign) -> Iterator[Guess]:
    if isinstance(node, ast.AugAssign):
        for cost, symbol in _confusions(node.op):
            yield cost, site.module.operator(node.target, node.value, f"{symbol}=")
        yield FAMILIAR, site.module.operator(node.target, node.value, "=")
        return
    is_tally = re.fullmatch(r".*\.get\(.+, 0\) \+ 1", site.module.source(node))
    extra = STRONGLY * bool(is_tally or site.kind(node) in ("text", "list"))
    for cost, symbol in _confusions(node.op):
        yield cost + extra, site.module.operator(node.left, node.right, symbol)
        if LEVELS[symbol] != LEVELS[SYMBOLS[type(node.op)]]:
            left = operand(site.module.source(node.left), LEVELS[symbol])
            right = operand(site.module.source(node.right), LEVELS[symbol] + 1)
            text = f"{left} {symbol} {right}"
            same_grouping = site.module.replace(node, text)
            if same_grouping.text.count("(") > site.module.source(node).count("("):
                yield cost + extra + CLEARLY, same_grouping


def overwritten_total(site: Site, node: ast.Assign) -> Iterator[Guess]:
    target = node.targets[-1]
    known = not isinstance(target, ast.Name) or target.id in site.variables(node)
    if not known or isinstance(target, ast.Tuple):
        return
    for cost, symbol in ((COMMON, "+="), (OCCASIONAL, "-="), (OCCASIONAL, "*=")):
        yield cost + CLEARLY * (not site.loops), site.module.operator(target, node.value, symbol)


def wrong_connective(site: Site, node: ast.BoolOp) -> Iterator[Guess]:
    other = "or" if isinstance(node.op, ast.And) else "and"
    edits = [site.module.operator(left, right, other) for left, right in pairwise(node.values)]
    yield EVERYDAY, *edits
    for edit in edits:
        yield FAMILIAR, edit


def wrong_negation(site: Site, node: ast.expr) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.UnaryOp):
        yield COMMON, module.replace(node, module.source(node.operand))
        return
    has_opposite = isinstance(node, ast.Compare) and len(node.ops) == 1
    if has_opposite or not site.is_value(node) or isinstance(node, ast.Constant):
        return
    if site.is_condition(node) or site.kind(node) == "truth":
        cost = OCCASIONAL if isinstance(node, ast.BoolOp) else COMMON
        yield cost, module.replace(node, f"not {operand(module.source(node), NOT)}")


def truth_for_none(site: Site, node: ast.expr) -> Iterator[Guess]:
    """`if x` where 0 or an empty value must count too, and the reverse."""
    if not site.is_condition(node):
        return
    source = site.module.source
    match node:
        case ast.Name() | ast.Attribute() | ast.Subscript():
            yield FAMILIAR, site.module.replace(node, f"{source(node)} is not None")
        case ast.UnaryOp(ast.Not(), ast.Name() | ast.Attribute() | ast.Subscript() as value):
            yield FAMILIAR, site.module.replace(node, f"{source(value)} is None")
        case ast.Compare(value, [ast.Is() | ast.IsNot() as op], [ast.Constant(value=None)]):
            yield (
                OCCASIONAL,
                site.module.replace(node, "not " * isinstance(op, ast.Is) + source(value)),
            )


def off_by_one(site: Site, node: ast.expr) -> Iterator[Guess]:
    """A needless `+ 1` or `- 1`, or one that a range, a slice or an index lacks."""
    parent = site.parent(node)
    in_range = isinstance(parent, ast.Call) and last_name(parent.func) == "range"
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(value=1)):
            yield COMMON, site.module.replace(node, site.module.source(left))
        case _ if in_range or isinstance(parent, ast.Slice) or getattr(parent, "slice", 0) is node:
            yield from _one_more_or_less(site, node, COMMON)


def missing_offset(site: Site, node: ast.expr) -> Iterator[Guess]:
    """One more or less than a result or a factor."""
    match site.parent(node):
        case ast.Return() | ast.Assign() if site.kind(node) == "number":
            yield from _one_more_or_less(site, node, UNUSUAL)
        case ast.BinOp(op=ast.Mult() | ast.Div() | ast.FloorDiv()):
            yield from _one_more_or_less(site, node, UNUSUAL)


def _one_more_or_less(site: Site, node: ast.expr, cost: float) -> Iterator[Guess]:
    ends_in_step = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    if not names_in(node) or (ends_in_step and not names_in(getattr(node, "right", node))):
        return  # A change to the number that is there does the same.
    if site.is_value(node) and site.kind(node) in ("number", "unknown"):
        for sign in "+-":
            text = f"{operand(site.module.source(node), SUM)} {sign} 1"
            yield cost, site.module.replace(node, text)


def swapped_operands(site: Site, node: ast.BinOp | ast.Compare) -> Iterator[Guess]:
    if isinstance(node, ast.Compare):
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            yield OCCASIONAL, *site.module.swap(node.left, node.comparators[0])
    elif isinstance(node.op, ast.Add):
        if site.kind(node) != "number":
            yield FAMILIAR, *site.module.swap(node.left, node.right)
    elif not isinstance(node.op, ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor):
        yield COMMON, *site.module.swap(node.left, node.right)


def wrong_grouping(site: Site, node: ast.BinOp | ast.BoolOp) -> Iterator[Guess]:
    """Parentheses that are missing, as in `a + b / 2`, or needless."""
    module = site.module
    parts = [node.left, node.right] if isinstance(node, ast.BinOp) else node.values
    for index, part in enumerate(parts):
        if not isinstance(part, ast.BinOp | ast.BoolOp) or type(part) is not type(node):
            continue
        if module.grouped(part) != module.source(part):
            yield OCCASIONAL, module.edit(*module.outer_span(part), module.source(part))
            continue
        inner = [part.left, part.right] if isinstance(part, ast.BinOp) else part.values
        first, last = (parts[0], inner[0]) if index else (inner[-1], parts[-1])
        start, stop = module.outer_span(first)[0], module.outer_span(last)[1]
        yield (
            FAMILIAR if index else OCCASIONAL,
            module.edit(start, stop, f"({module.text[start:stop]})"),
        )


def needless_term(site: Site, node: ast.BinOp | ast.BoolOp | ast.IfExp) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.BoolOp):
        for index in range(len(node.values)):
            yield OCCASIONAL, module.drop([*node.values], index)
    elif isinstance(node, ast.IfExp):
        yield RARE, module.replace(node, module.source(node.body))
        yield RARE, module.replace(node, module.source(node.orelse))
    else:
        for kept in (node.left, node.right):
            # Keeping only a literal would throw the calculation away.
            if names_in(kept) or not names_in(node):
                yield OCCASIONAL, module.replace(node, module.source(kept))
        if isinstance(node.left, ast.BinOp) and module.start(node.left) == module.start(node):
            yield UNUSUAL, module.drop([node.left.right, node.right], 0)


def _confusions(op: ast.AST) -> Iterator[tuple[float, str]]:
    written = SYMBOLS[type(op)]
    twins, others = (symbols.split() for symbols in _CONFUSIONS[written])
    for rank, symbol in enumerate(twins):
        yield EVERYDAY + A_LITTLE * rank, symbol.replace("_", " ")
    for rank, symbol in enumerate(others):
        # A sum and a division have little in common, in writing or in meaning.
        is_far = {written, symbol} & {"+", "-"} and {written, symbol} & {"/", "//", "%"}
        cost = OCCASIONAL if is_far else FAMILIAR + A_LITTLE * (symbol != "**")
        yield cost + NEXT_IN_LINE * rank, symbol.replace("_", " ")
