"""The kinds of slip that the search tries. A new kind is one function and one entry here."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import UnionType
from typing import Any

from reflexion_engine.phrase import Phrase
from reflexion_engine.repair.candidate import Candidate, Edit, Guess, Nature, Slip
from reflexion_engine.repair.code.site import Site
from reflexion_engine.repair.templates import (
    calls,
    conditions,
    constants,
    operators,
    statements,
    variables,
)

FLOORS = _COMMON, _RARE, _RAREST = 0.8, 2.4, 3.0
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class Template:
    guess: Callable[[Site, Any], Iterator[Guess]]
    applies_to: type | UnionType
    slip: Slip
    floor: float = _COMMON
    """Its least cost. It is not run until the search gets that far."""


def _slip(english: str, chinese: str, nature: Nature = "tweak") -> Slip:
    return Slip(Phrase(english, chinese), nature)


_OPERATOR = _slip("a wrong operator", "运算符有误")
_CONDITION = _slip("a wrong condition or sign", "条件或符号有误")
_BOUND = _slip("a bound that is off", "边界有偏差")
_CONSTANT = _slip("a wrong constant", "常量有误")
_VARIABLE = _slip("a wrong variable", "用错了变量")
_ORDER = _slip("things in the wrong order", "顺序颠倒")
_FLOW = _slip("wrong control flow", "控制流有误")
_FUNCTION = _slip("a wrong function", "用错了函数")
_EXCESS = _slip("a needless term or wrapper", "多余的项或调用")
_WRAPPER = _slip("a missing conversion or argument", "缺少转换或参数")
_EXPRESSION = _slip("a wrong expression", "表达式有误", "addition")
_TERM = _slip("a missing term or condition", "缺少某一项或条件", "addition")
_STEP = _slip("a missing statement", "缺少语句", "addition")
_GUARD = _slip("no guard for a missing or empty value", "未处理缺失值或空值", "guard")
_STATEMENT = _slip("a needless statement", "多余的语句", "removal")

_LITERAL = ast.List | ast.Tuple | ast.Set
TEMPLATES = (
    Template(operators.wrong_comparison, ast.Compare, _OPERATOR),
    Template(operators.wrong_arithmetic, ast.BinOp | ast.AugAssign, _OPERATOR),
    Template(operators.overwritten_total, ast.Assign, _OPERATOR),
    Template(operators.wrong_connective, ast.BoolOp, _OPERATOR),
    Template(operators.wrong_negation, ast.expr, _CONDITION),
    Template(operators.truth_for_none, ast.expr, _CONDITION),
    Template(operators.off_by_one, ast.expr, _BOUND),
    Template(operators.swapped_operands, ast.BinOp | ast.Compare, _ORDER),
    Template(operators.wrong_grouping, ast.BinOp | ast.BoolOp, _ORDER),
    Template(operators.needless_term, ast.BinOp | ast.BoolOp | ast.IfExp, _EXCESS),
    Template(operators.missing_term, ast.expr, _TERM, _RAREST),
    Template(conditions.missing_clause, ast.expr, _TERM, _RAREST),
    Template(conditions.missing_test, ast.stmt, _TERM, _RAREST),
    Template(conditions.missing_filter, ast.comprehension, _TERM, _RAREST),
    Template(conditions.constant_for_test, ast.Constant, _TERM, _RAREST),
    Template(
        conditions.needless_test, ast.If, _slip("a needless test", "多余的判断", "removal"), _RAREST
    ),
    Template(constants.wrong_number, ast.Constant | ast.UnaryOp, _CONSTANT),
    Template(constants.wrong_truth, ast.Constant, _CONSTANT),
    Template(constants.wrong_empty_value, ast.expr, _CONSTANT),
    Template(constants.wrong_text, ast.Constant, _CONSTANT),
    Template(constants.wrong_format, ast.JoinedStr, _CONSTANT),
    Template(constants.wrong_items, _LITERAL, _slip("wrong items", "元素有误")),
    Template(constants.missing_item, _LITERAL, _TERM, _RAREST),
    Template(variables.wrong_variable, ast.Name, _VARIABLE),
    Template(variables.wrong_attribute, ast.Attribute, _VARIABLE),
    Template(variables.exchanged_variables, ast.stmt, _VARIABLE),
    Template(variables.wrong_expression, ast.expr, _EXPRESSION, _RARE),
    Template(calls.sibling_function, ast.Name | ast.Attribute, _FUNCTION),
    Template(calls.swapped_arguments, ast.Call, _ORDER),
    Template(calls.needless_argument, ast.Call, _EXCESS),
    Template(calls.missing_argument, ast.Call, _WRAPPER),
    Template(calls.needless_wrapper, ast.Call | ast.Subscript | ast.List, _EXCESS),
    Template(calls.missing_wrapper, ast.expr, _WRAPPER, _RARE),
    Template(calls.wrong_slice, ast.Subscript, _BOUND),
    Template(calls.wrong_iteration, ast.For | ast.comprehension, _FLOW),
    Template(statements.wrong_keyword, ast.stmt | ast.Yield | ast.YieldFrom, _FLOW),
    Template(statements.swapped_branches, ast.If | ast.IfExp, _ORDER),
    Template(statements.swapped_results, ast.Return | ast.Assign | ast.AugAssign, _ORDER),
    Template(statements.wrong_order, ast.stmt, _ORDER),
    Template(statements.wrong_indentation, ast.stmt, _FLOW),
    Template(statements.needless_statement, ast.stmt, _STATEMENT, _RAREST),
    Template(statements.missing_statement, ast.stmt, _STEP, _RARE),
    Template(statements.missing_guard, ast.stmt, _GUARD, _RARE),
    Template(statements.missing_default, ast.Subscript | ast.Name | ast.Attribute, _GUARD, _RARE),
    Template(statements.missing_none_check, ast.expr, _GUARD, _RARE),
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
                        yield Candidate(tuple(real), (template.slip,), oddness, distance)


def _effect_on_variables(site: Site, edits: list[Edit]) -> float:
    """Code that reads each of its variables is more natural than code that leaves one unused."""
    scope = site.scope
    change: Counter[str] = Counter()
    for edit in edits:
        change.update(_WORD.findall(edit.text))
        change.subtract(_WORD.findall(site.module.text, edit.start, edit.stop))
    effect = 0.0
    for name, count in change.items():
        if count > 0 and name in scope.bound and not scope.reads[name]:
            effect -= 1.0
        elif count < 0 and name in scope.bound and scope.reads[name] + count == 0:
            effect += 1.2
    return max(min(effect, 1.2), -1.0)
