"""The kinds of slip that the search tries. A new kind is one function and one entry here."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import UnionType
from typing import Any

from reflexion_engine.mutation.candidate import Candidate, Edit, Guess, Nature
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import CLEARLY, EVERYDAY, FAMILIAR
from reflexion_engine.mutation.templates import calls, constants, operators, statements, variables

FLOORS = EVERYDAY, FAMILIAR
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class Template:
    guess: Callable[[Site, Any], Iterator[Guess]]
    applies_to: type | UnionType
    nature: Nature = "tweak"
    floor: float = EVERYDAY
    """Its least cost. It is not run until the search gets that far."""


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
    Template(operators.needless_term, ast.BinOp | ast.BoolOp | ast.IfExp),
    Template(constants.wrong_number, ast.Constant | ast.UnaryOp, "constant"),
    Template(constants.wrong_truth, ast.Constant, "constant"),
    Template(constants.wrong_empty_value, ast.expr, "constant"),
    Template(constants.wrong_text, ast.Constant, "constant"),
    Template(constants.wrong_format, ast.JoinedStr, "constant"),
    Template(constants.wrong_items, ast.List | ast.Tuple | ast.Set),
    Template(variables.wrong_variable, ast.Name),
    Template(variables.wrong_attribute, ast.Attribute),
    Template(variables.exchanged_variables, ast.stmt),
    Template(variables.wrong_expression, ast.expr, floor=FAMILIAR),
    Template(calls.sibling_function, ast.Name | ast.Attribute),
    Template(calls.swapped_arguments, ast.Call),
    Template(calls.needless_argument, ast.Call),
    Template(calls.missing_argument, ast.Call),
    Template(calls.needless_wrapper, ast.Call | ast.Subscript | ast.List),
    Template(calls.missing_wrapper, ast.expr, floor=FAMILIAR),
    Template(calls.wrong_slice, ast.Subscript),
    Template(statements.wrong_keyword, ast.stmt | ast.Yield | ast.YieldFrom),
    Template(statements.swapped_branches, ast.If | ast.IfExp),
    Template(statements.swapped_results, ast.Return | ast.Assign | ast.AugAssign),
    Template(statements.wrong_order, ast.stmt),
    Template(statements.wrong_indentation, ast.stmt),
    Template(statements.needless_statement, ast.stmt, "removal", FAMILIAR),
    Template(statements.missing_statement, ast.stmt, floor=FAMILIAR),
    Template(statements.missing_guard, ast.stmt, "guard", FAMILIAR),
    Template(
        statements.missing_default, ast.Subscript | ast.Name | ast.Attribute, "guard", FAMILIAR
    ),
    Template(statements.missing_none_check, ast.expr, "guard", FAMILIAR),
    Template(statements.missing_bounds_check, ast.expr, "guard", FAMILIAR),
)


def candidates_at(site: Site, floor: float, distance: float = 0.0) -> Iterator[Candidate]:
    text = site.module.text
    templates = [template for template in TEMPLATES if template.floor == floor]
    for node in site.module.own_nodes(site.statement):
        for template in templates:
            if isinstance(node, template.applies_to):
                for cost, *edits in template.guess(site, node):
                    real = sorted(e for e in edits if text[e.start : e.stop] != e.text)
                    if real:
                        oddness = max(cost + _effect_on_variables(site, real), floor)
                        yield Candidate(tuple(real), (template.nature,), oddness, distance)


def _effect_on_variables(site: Site, edits: list[Edit]) -> float:
    """A cost for leaving a variable unused, since natural code reads each of its variables."""
    scope = site.scope
    change: Counter[str] = Counter()
    for edit in edits:
        change.update(_WORD.findall(edit.text))
        change.subtract(_WORD.findall(site.module.text, edit.start, edit.stop))
    effect = 0.0
    for name, count in change.items():
        if count > 0 and name in scope.bound and not scope.reads[name]:
            effect -= CLEARLY
        elif count < 0 and name in scope.bound and scope.reads[name] + count == 0:
            effect += CLEARLY
    return max(min(effect, CLEARLY), -CLEARLY)
