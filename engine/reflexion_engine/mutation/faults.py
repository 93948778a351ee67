"""The faults that people make, as edits to working code. Most are repair's templates in reverse."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import islice, pairwise
from types import UnionType
from typing import Any

from reflexion_engine.code.syntax import Assignment, Function, Located, last_name, names_in
from reflexion_engine.mutation.candidate import Edit, Guess
from reflexion_engine.mutation.code.precedence import SYMBOLS
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.templates import calls, constants, operators, variables

_ACROSS_THE_BOUNDARY = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_TWINS = {
    "min", "max", "any", "all", "floor", "ceil", "startswith", "endswith", "find", "split",
    "strip", "lstrip", "rstrip", "fullmatch",
}  # fmt: skip
_CONVERTING_FUNCTIONS = {"abs", "round", "sorted", "int", "set", "min", "max", "reversed"}
_CONVERTING_METHODS = {
    "strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title", "replace", "copy",
    "removeprefix", "removesuffix", "filter", "exclude", "order_by", "distinct", "quantize",
}  # fmt: skip
_WORD = re.compile(r"[\w.-]+")


class Kind(IntEnum):
    """The kinds of fault, those that tests most often miss first."""

    BOUNDARY = auto()
    DROPPED_CHECK = auto()
    OPERATOR = auto()
    DROPPED_STATEMENT = auto()
    DROPPED_PART = auto()
    CONSTANT = auto()
    CALL = auto()
    RESULT = auto()
    VARIABLE = auto()


@dataclass(frozen=True)
class Fault:
    kind: Kind
    node: ast.AST
    edits: tuple[Edit, ...]
    """Sorted."""


def faults_at(site: Site) -> Iterator[Fault]:
    """The faults in a statement's own text, without the blocks inside it."""
    text = site.module.text
    for node in site.module.own_nodes(site.statement):
        for kind, template, applies_to, most in _FAULTS:
            if isinstance(node, applies_to):
                guesses = template(site, node)
                real = ([e for e in es if text[e.start : e.stop] != e.text] for _, *es in guesses)
                for edits in islice(filter(None, real), most):
                    yield Fault(kind, node, tuple(sorted(edits)))


def _moved_boundary(site: Site, node: ast.Compare) -> Iterator[Guess]:
    for op, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
        if symbol := _ACROSS_THE_BOUNDARY.get(SYMBOLS[type(op)]):
            yield 0, site.module.operator(left, right, symbol)


def _opposite_comparison(site: Site, node: ast.Compare) -> Iterator[Guess]:
    if SYMBOLS[type(node.ops[0])] not in _ACROSS_THE_BOUNDARY:
        yield from operators.wrong_comparison(site, node)


def _dropped_check(site: Site, node: ast.If | ast.IfExp | ast.comprehension) -> Iterator[Guess]:
    """A special case that is never taken, or a filter that lets everything through."""
    module = site.module
    if isinstance(node, ast.comprehension):
        yield from ((0, module.replace(test, "True")) for test in node.ifs)
    else:
        is_exit = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise | ast.Return)
        for truth in ("False",) if is_exit else ("False", "True"):
            yield 0, module.replace(node.test, truth)


def _dropped_choice(site: Site, node: ast.Tuple | ast.List | ast.Set) -> Iterator[Guess]:
    """A value is missing from those that `in` looks among, or from a constant list."""
    module, parent = site.module, site.parent(node)
    is_searched = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
    is_listed = isinstance(parent, Assignment) and not (site.function or names_in(node))
    choices: list[Located] = [*node.elts]
    for index in reversed(range(len(choices))) if is_searched or is_listed else ():
        if len(choices) == 2 and isinstance(node, ast.Tuple):
            yield 0, module.rewrite(node, f"({module.source(choices[1 - index])},)")
        elif len(choices) > 1:
            yield 0, module.drop(choices, index)


def _swapped_terms(site: Site, node: ast.BinOp) -> Iterator[Guess]:
    if isinstance(node.op, ast.Sub | ast.Div) and names_in(node.left) and names_in(node.right):
        yield from operators.swapped_operands(site, node)


def _other_variable(site: Site, node: ast.Name) -> Iterator[Guess]:
    """An operand that is another variable, such as the price from before the discount."""
    if isinstance(site.parent(node), ast.BinOp | ast.Compare) and node.id in site.scope.bound:
        yield from variables.wrong_variable(site, node)


def _dropped_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """A step that is missing. Without one that first binds a name, the code would only crash."""
    match node:
        case ast.Assign([ast.Name(name)], value):
            is_step = name in names_in(value) or name in site.variables(node)
        case ast.Assign(targets):
            is_step = isinstance(targets[0], ast.Attribute | ast.Subscript)
        case ast.Expr(value):
            is_step = isinstance(value, ast.Call | ast.Await)
        case _:
            is_step = isinstance(node, ast.AugAssign | ast.Delete | ast.Raise)
    if is_step and site.function:
        yield 0, site.module.rewrite(node, "pass")


def _other_jump(site: Site, node: ast.Break | ast.Continue) -> Iterator[Guess]:
    yield 0, site.module.rewrite(node, "continue" if isinstance(node, ast.Break) else "break")


def _lost_word(site: Site, node: ast.Constant) -> Iterator[Guess]:
    """A state or a code that is wrong. Longer texts are messages, and keys would only crash."""
    parent = site.parent(node)
    values = parent.values if isinstance(parent, ast.Dict) else [getattr(parent, "value", None)]
    is_stored = isinstance(parent, ast.Dict | ast.Assign | ast.AnnAssign | ast.Return)
    is_word = isinstance(node.value, str) and _WORD.fullmatch(node.value)
    if is_word and is_stored and node in values:
        yield 0, site.module.rewrite(node, '""')


def _dropped_option(site: Site, node: ast.Call) -> Iterator[Guess]:
    arguments: list[Located] = [*node.args, *node.keywords]
    arguments.sort(key=site.module.start)
    for keyword in node.keywords if len(arguments) > 1 else ():
        yield 0, site.module.drop(arguments, arguments.index(keyword))


def _dropped_conversion(site: Site, node: ast.Call) -> Iterator[Guess]:
    """`name` for `name.strip()`, or `total` for `round(total, 2)`."""
    name = last_name(node.func)
    if isinstance(node.func, ast.Attribute) and name in _CONVERTING_METHODS and site.is_value(node):
        yield 0, site.module.replace(node, site.module.source(node.func.value))
    elif isinstance(node.func, ast.Name) and name in _CONVERTING_FUNCTIONS:
        yield from islice(calls.needless_wrapper(site, node), 2 if name in _TWINS else 1)


def _lost_result(site: Site, node: ast.Return) -> Iterator[Guess]:
    if node.value and not isinstance(node.value, ast.Constant) and site.kind(node.value) != "truth":
        yield 0, site.module.rewrite(node.value, "None")


def _other_function(site: Site, node: ast.Call) -> Iterator[Guess]:
    """A library function for its twin, such as `min` for `max`."""
    own = {each.node.name for each in site.module.file.symbols if isinstance(each.node, Function)}
    if isinstance(node.func, ast.Name | ast.Attribute) and last_name(node.func) in _TWINS - own:
        yield from calls.sibling_function(site, node.func)


_FAULTS: tuple[tuple[Kind, Callable[[Site, Any], Iterator[Guess]], type | UnionType, int], ...] = (
    # The kind, the template, the nodes that it takes, and how many of its guesses count.
    (Kind.BOUNDARY, _moved_boundary, ast.Compare, 2),
    (Kind.DROPPED_CHECK, operators.needless_term, ast.BoolOp, 4),
    (Kind.DROPPED_CHECK, _dropped_check, ast.If | ast.IfExp | ast.comprehension, 2),
    (Kind.DROPPED_CHECK, _dropped_choice, ast.Tuple | ast.List | ast.Set, 4),
    (Kind.OPERATOR, operators.wrong_arithmetic, ast.BinOp | ast.AugAssign, 1),
    (Kind.OPERATOR, _swapped_terms, ast.BinOp, 1),
    (Kind.OPERATOR, operators.wrong_connective, ast.BoolOp, 1),
    (Kind.OPERATOR, operators.wrong_negation, ast.UnaryOp, 1),
    (Kind.OPERATOR, operators.truth_for_none, ast.expr, 1),
    (Kind.OPERATOR, _opposite_comparison, ast.Compare, 1),
    (Kind.OPERATOR, _other_jump, ast.Break | ast.Continue, 1),
    (Kind.DROPPED_STATEMENT, _dropped_statement, ast.stmt, 1),
    (Kind.DROPPED_PART, operators.needless_term, ast.BinOp, 2),
    (Kind.DROPPED_PART, _dropped_conversion, ast.Call, 2),
    (Kind.CONSTANT, constants.wrong_number, ast.Constant | ast.UnaryOp, 2),
    (Kind.CONSTANT, constants.wrong_truth, ast.Constant, 1),
    (Kind.CONSTANT, _lost_word, ast.Constant, 1),
    (Kind.CALL, _other_function, ast.Call, 1),
    (Kind.CALL, _dropped_option, ast.Call, 8),
    (Kind.RESULT, _lost_result, ast.Return, 1),
    (Kind.VARIABLE, _other_variable, ast.Name, 1),
)
