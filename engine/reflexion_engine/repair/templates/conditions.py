"""Conditions that are missing, needless or incomplete."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reflexion_engine.repair.candidate import Guess
from reflexion_engine.repair.code.kinds import COLLECTIONS, clash
from reflexion_engine.repair.code.module import first_line, last_line
from reflexion_engine.repair.code.precedence import AND, SYMBOLS, operand
from reflexion_engine.repair.code.site import Site, names_in

_SIMPLE = ast.Assign | ast.AugAssign | ast.Expr


def missing_clause(site: Site, node: ast.expr) -> Iterator[Guess]:
    """One more clause: a usual test, a bound, or a clause beside it with a small change."""
    is_whole = not isinstance(site.parent(node), ast.BoolOp)
    if not is_whole or not (site.is_condition(node) or isinstance(node, ast.Compare | ast.BoolOp)):
        return
    module = site.module
    source = module.source(node)
    for cost, clause in _usual_tests(site, node):
        yield 5.0 + cost, module.replace(node, f"{clause} and {operand(source, AND)}")
        yield 5.2 + cost, module.replace(node, f"{clause} or {source}")
    for inner in ast.walk(node):
        if isinstance(inner, ast.Subscript) and not isinstance(inner.slice, ast.Slice):
            index, whole = module.source(inner.slice), module.source(inner.value)
            cost = 3.0 if site.hints.exception in ("IndexError", "KeyError") else 5.0
            for clause in (
                f"{index} < len({whole})",
                f"{index} >= 0",
                f"{index} in {whole}",
                whole,
            ):
                yield cost, module.replace(node, f"{clause} and {operand(source, AND)}")
    last = node.values[-1] if isinstance(node, ast.BoolOp) else node
    joins = [SYMBOLS[type(node.op)]] if isinstance(node, ast.BoolOp) else ["and", "or"]
    for clause in _variations(site, last):
        for join in joins:
            yield 4.2 + 0.4 * len(joins), module.replace(node, f"{source} {join} {clause}")


def missing_test(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """A statement that should run only under a condition."""
    module, indent = site.module, site.module.indent(node)
    if indent is None or not isinstance(node, _SIMPLE) or node.lineno != node.end_lineno:
        return
    for cost, test in _usual_tests(site, node):
        opening = f"if {test}:{module.newline}{indent}{module.indent_unit}"
        at = module.start(node)
        yield 4.8 + cost + (not site.loops), module.edit(at, at, opening)


def missing_filter(site: Site, node: ast.comprehension) -> Iterator[Guess]:
    at = site.module.outer_span([node.iter, *node.ifs][-1])[1]
    own = set(names_in(node.target))
    for cost, test in _usual_tests(site, node.target):
        if not node.ifs and own.intersection(test.replace("(", " ").split()):
            yield 4.4 + cost, site.module.edit(at, at, f" if {test}")


def constant_for_test(site: Site, node: ast.Constant) -> Iterator[Guess]:
    """`return True` where one last thing had to be checked."""
    if isinstance(node.value, bool) and isinstance(site.parent(node), ast.Return):
        for cost, test in _usual_tests(site, node):
            yield 3.8 + cost, site.module.rewrite(node, test)


def needless_test(site: Site, node: ast.If) -> Iterator[Guess]:
    """The body should always run, or the `else` should not exist."""
    module, outer = site.module, site.module.indent(node)
    inner = module.indent(node.body[0])
    if outer is None or inner is None or not module.source(node).startswith("if"):
        return
    if not node.orelse:
        header = module.edit(module.line_span(node)[0], module.line_span(node.body[0])[0], "")
        edits = [header, *(e for s in node.body for e in module.reindent(s, inner, outer))]
        yield 4.2, *edits
    elif first_line(node.orelse[0]) > last_line(node.body[-1]):
        yield 5.0, module.edit(module.line_span(node.body[-1])[1], module.line_span(node)[1], "")


def _usual_tests(site: Site, node: ast.AST) -> Iterator[tuple[float, str]]:
    """Simple tests of the variables in scope, each with an extra cost."""
    variables = site.variables(node)[:6]
    for name in variables:
        kind = site.kind_of_name(name)
        if kind != "number":
            yield from ((0.0, name), (0.0, f"not {name}"), (0.4, f"{name} is not None"))
        if kind in ("number", "unknown"):
            tests = ("== 0", "> 0", "!= 0", "< 0", ">= 0", "% 2 == 0", "% 2 == 1", "== 1", "> 1")
            yield from ((0.1 * rank, f"{name} {test}") for rank, test in enumerate(tests))
    for first, second in combinations(variables, 2):
        if clash(site.kind_of_name(first), site.kind_of_name(second)) < 1:
            for rank, symbol in enumerate(("==", "!=", "<", ">", "<=", ">=")):
                yield 0.3 + 0.1 * rank, f"{first} {symbol} {second}"
        for item, whole in ((first, second), (second, first)):
            if site.kind_of_name(whole) in COLLECTIONS:
                yield from ((0.3, f"{item} {symbol} {whole}") for symbol in ("not in", "in"))


def _variations(site: Site, clause: ast.expr) -> Iterator[str]:
    module = site.module
    source, start = module.source(clause), module.start(clause)
    names = [name for name in names_in(clause) if name in site.scope.bound]
    for first, second in list(combinations(names, 2))[:6]:
        yield module.exchanged(clause, first, second)
    for part in ast.walk(clause):
        options: list[str] = []
        if isinstance(part, ast.Name) and part.id in names:
            options = [name for name in site.variables(clause)[:4] if name != part.id]
        elif isinstance(part, ast.Constant) and type(part.value) is int and part.value > 1:
            options = [number for number in site.scope.numbers[:6] if number != str(part.value)]
        if isinstance(part, ast.expr):
            head, tail = source[: module.start(part) - start], source[module.stop(part) - start :]
            yield from (head + option + tail for option in options)
