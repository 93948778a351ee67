"""The small edits that the search tries. A new kind is one function and one entry here."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from keyword import iskeyword
from types import UnionType
from typing import Any

from reflexion_engine.code.syntax import stored
from reflexion_engine.mutation.candidate import Candidate, Edit, Guess, Kind
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.templates import calls, constants, operators, statements, variables

_WORD = re.compile(r"(?<!\w)[^\W\d]\w*")
_STEP = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete | ast.If | ast.For
_JUMP = ast.Return | ast.Break | ast.Continue | ast.Raise


@dataclass(frozen=True)
class Template:
    guess: Callable[[Site, Any], Iterator[Guess]]
    applies_to: type | UnionType
    kind: Kind = "slip"
    """Only a slip can be a fix. The others serve as rivals and as leads."""


TEMPLATES = (
    Template(operators.wrong_comparison, ast.Compare),
    Template(operators.wrong_arithmetic, ast.BinOp | ast.AugAssign),
    Template(operators.overwritten_total, ast.Assign),
    Template(operators.wrong_connective, ast.BoolOp),
    Template(operators.wrong_negation, ast.expr),
    Template(operators.truth_for_none, ast.expr),
    Template(operators.off_by_one, ast.expr),
    Template(operators.swapped_operands, ast.BinOp | ast.Compare),
    Template(operators.wrong_grouping, ast.BinOp | ast.BoolOp),
    Template(operators.needless_term, ast.BinOp),
    Template(constants.wrong_number, ast.Constant | ast.UnaryOp),
    Template(constants.wrong_truth, ast.Constant),
    Template(constants.wrong_text, ast.Constant),
    Template(constants.wrong_items, ast.List | ast.Tuple | ast.Set),
    Template(variables.wrong_variable, ast.Name),
    Template(variables.wrong_attribute, ast.Attribute),
    Template(variables.wrong_expression, ast.Name | ast.Constant | ast.Call),
    Template(calls.sibling_function, ast.Name | ast.Attribute),
    Template(calls.missing_call, ast.Name | ast.Attribute),
    Template(calls.swapped_arguments, ast.Call),
    Template(calls.needless_argument, ast.Call),
    Template(calls.missing_wrapper, ast.expr),
    Template(calls.wrong_slice, ast.Slice),
    Template(statements.wrong_keyword, ast.stmt),
    Template(statements.swapped_results, ast.Return),
    Template(statements.wrong_indentation, ast.stmt),
    Template(operators.needless_term, ast.BoolOp | ast.IfExp, "removal"),
    Template(calls.needless_wrapper, ast.Call | ast.Subscript, "removal"),
    Template(statements.needless_statement, _STEP | _JUMP, "removal"),
    Template(operators.missing_offset, ast.expr, "fitted"),
    Template(constants.other_number, ast.Constant | ast.UnaryOp, "fitted"),
)


def candidates_at(site: Site, distance: float = 0.0) -> Iterator[Candidate]:
    """Every edit to a statement. `distance` is added to each cost."""
    text = site.module.text
    for node in site.module.own_nodes(site.statement):
        for template in TEMPLATES:
            if isinstance(node, template.applies_to):
                for cost, *edits in template.guess(site, node):
                    if real := sorted(e for e in edits if text[e.start : e.stop] != e.text):
                        kind = _kind(site, node, real) if template.kind == "slip" else template.kind
                        yield Candidate(tuple(real), kind, cost + distance)


def _kind(site: Site, node: ast.AST, edits: list[Edit]) -> Kind:
    """What the edits of a template for slips amount to in this place.

    They are a removal if they drop a name's last use, or leave a variable unread or constant.
    """
    if site.is_literal_result(node):
        return "fitted"
    old = Counter(word for e in edits for word in _WORD.findall(site.module.text, e.start, e.stop))
    new = Counter(word for edit in edits for word in _WORD.findall(edit.text))
    scope = site.scope
    for word, count in (old - new).items():
        # A text that gives way to another of the code's own is lost too, unlike one respelt.
        is_copy = isinstance(node, ast.Constant) and all(scope.words[other] for other in new)
        is_gone = (is_copy or not new - old) and not iskeyword(word) and scope.words[word] == count
        if isinstance(getattr(node, "ctx", None), ast.Store):
            is_update = isinstance(site.statement, ast.AugAssign)
            is_idle = is_update and stored(scope.root).count(word) == 1 + count
        else:
            is_idle = word in scope.bound and scope.reads[word] == count
        if is_gone or is_idle:
            return "removal"
    return "slip"
