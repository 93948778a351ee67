"""Statements that are missing, needless or in the wrong place."""

import ast
from collections.abc import Iterator
from itertools import product

from reflexion_engine.code.syntax import (
    first_line,
    is_docstring,
    last_line,
    last_name,
    names_in,
    parameters,
    stored,
)
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.precedence import AND, operand
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    A_LITTLE,
    CLEARLY,
    COMMON,
    FAMILIAR,
    FAR_FETCHED,
    NEXT_IN_LINE,
    OCCASIONAL,
    RARE,
    UNUSUAL,
)

_SIMPLE = ast.Assign | ast.AugAssign | ast.Expr
_JUMP = ast.Return | ast.Break | ast.Continue | ast.Raise
_NEUTRAL = ("None", "0", "[]", '""', "{}", "False", "True", "1")
_MISSING_VALUE_ERRORS = (
    "TypeError", "AttributeError", "IndexError", "KeyError", "ZeroDivisionError", "ValueError",
    "StopIteration", "RecursionError", "StatisticsError", "UnboundLocalError",
)  # fmt: skip


def wrong_keyword(site: Site, node: ast.stmt | ast.Yield | ast.YieldFrom) -> Iterator[Guess]:
    module = site.module
    start = module.start(node)
    options: list[tuple[float, str, str]] = []
    match node:
        case ast.Break():
            options = [(COMMON, "break", "continue")]
        case ast.Continue():
            options = [(COMMON, "continue", "break")]
        case ast.While():
            options = [(OCCASIONAL, "while", "if")]
        case ast.If(orelse=orelse):
            options = [(OCCASIONAL, "elif", "if"), (OCCASIONAL, "if", "elif")]
            options += [] if orelse else [(OCCASIONAL, "if", "while")]
        case ast.Yield():
            options = [(FAMILIAR, "yield", "yield from")]
        case ast.YieldFrom():
            options = [(FAMILIAR, "yield from", "yield")]
        case ast.Return(value=value):
            options = (
                [(OCCASIONAL, "return", "yield"), (OCCASIONAL, "return", "yield from")]
                if value
                else []
            )
            if site.loops:
                options += [(UNUSUAL, module.source(node), jump) for jump in ("continue", "break")]
        case ast.Expr(value=ast.Call() as call):
            options = [(OCCASIONAL, "", "return ")]
            if any(isinstance(other, ast.Yield) for other in site.scope.nodes):
                options.append((FAMILIAR, "", "yield from "))
            owner = call.func.value if isinstance(call.func, ast.Attribute) else None
            for kept in [owner, *call.args[:1]]:
                if isinstance(kept, ast.Name) and kept.id in site.variables(node):
                    options.append((OCCASIONAL, "", f"{kept.id} = "))
    for cost, old, new in options:
        if module.text.startswith(old, start):
            yield cost, module.edit(start, start + len(old), new)


def swapped_branches(site: Site, node: ast.If | ast.IfExp) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.IfExp):
        yield FAMILIAR, *module.swap(node.body, node.orelse)
    elif node.orelse and not module.source(node.orelse[0]).startswith("elif"):
        blocks = (node.body, node.orelse)
        first, second = ((module.start(b[0]), module.stop(b[-1])) for b in blocks)
        yield (
            FAMILIAR,
            module.edit(*first, module.text[second[0] : second[1]]),
            module.edit(*second, module.text[first[0] : first[1]]),
        )


def swapped_results(site: Site, node: ast.Return | ast.Assign | ast.AugAssign) -> Iterator[Guess]:
    """Two statements of one kind that have each other's values, or each other's targets."""
    module = site.module
    later = [s for s in site.scope.statements if type(s) is type(node) and s.lineno > node.lineno]
    for other in later[:3]:
        for field in ("value", "target"):
            first, second = getattr(node, field, None), getattr(other, field, None)
            if first and second and module.source(first) != module.source(second):
                yield (
                    OCCASIONAL if isinstance(node, ast.Return) else UNUSUAL,
                    *module.swap(first, second),
                )


def wrong_order(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    block = module.block_of(node)
    for gap, other in enumerate(block[block.index(node) + 1 :][:2]):
        if module.indent(node) is not None and module.indent(other) is not None:
            start, stop = module.line_span(node)
            moved = module.insert_lines(
                last_line(other) + 1, "", [module.text[start:stop].rstrip()]
            )
            yield UNUSUAL + CLEARLY * gap, module.edit(start, stop, ""), moved


def wrong_indentation(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """The last statement of a block belongs after it, or the next one belongs in it."""
    module, parent = site.module, site.parent(node)
    block, indent = module.block_of(node), module.indent(node)
    if indent is None:
        return
    if isinstance(parent, ast.For | ast.While | ast.If) and len(block) > 1:
        outer = module.indent(parent)
        if outer is not None and node is block[-1] and last_line(node) == last_line(parent):
            yield FAMILIAR, *module.reindent(node, indent, outer)
        if outer is not None and node is parent.body[0] and isinstance(node, ast.Assign):
            hoisted = module.insert_lines(parent.lineno, outer, [module.source(node)])
            yield UNUSUAL, hoisted, module.edit(*module.line_span(node), "")
    before = block[block.index(node) - 1] if node is not block[0] else None
    if isinstance(before, ast.For | ast.While | ast.If):
        inner = module.indent((before.orelse or before.body)[-1])
        if inner is not None:
            yield OCCASIONAL, *module.reindent(node, indent, inner)


def needless_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    removable = isinstance(node, _SIMPLE | _JUMP | ast.If | ast.For | ast.Delete)
    if not removable or module.indent(node) is None or site.function is None:
        return
    block = module.block_of(node)
    if len(block) > 1:
        cost = FAR_FETCHED if isinstance(node, ast.If | ast.For) else RARE
        yield cost, module.edit(*module.line_span(node), "")


def missing_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module, indent = site.module, site.module.indent(node)
    if indent is None or site.function is None:
        return
    block = module.block_of(node)
    lines = {first_line(node): A_LITTLE} if node is block[0] or isinstance(node, _JUMP) else {}
    if not isinstance(node, _JUMP):
        lines[last_line(node) + 1] = 0.0 if node is block[-1] else A_LITTLE
    for cost, text in _usual_statements(site, node):
        for line, extra in lines.items():
            yield cost + extra, module.insert_lines(line, indent, [text])


def missing_guard(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """An early exit for None, an empty value or zero, where the code crashes. It gives a neutral
    value: one copied from the test would only fit the test."""
    module, indent, function = site.module, site.module.indent(node), site.function
    if indent is None or function is None or site.hints.exception not in _MISSING_VALUE_ERRORS:
        return
    cost = UNUSUAL
    used = [name for part in module.own_nodes(node) if (name := last_name(part))]
    names = [name for name in site.variables(node) if name in used]
    if node is next(statement for statement in function.body if not is_docstring(statement)):
        names = [name for name in parameters(function) if name not in ("self", "cls")]
        cost = OCCASIONAL
    for name in names[:4]:
        is_number = site.kind_of_name(name) == "number"
        tests = [f"{name} is None"] * site.hints.mentions_none
        tests.append(f"{name} == 0" if is_number else f"not {name}")
        if site.hints.exception == "RecursionError":
            tests.append(f"{name} <= 1" if is_number else f"len({name}) <= 1")
        exits = ["continue"] * bool(site.loops) + [f"return {x}" for x in (*_NEUTRAL, name)]
        for (rank, test), (place, leave) in product(enumerate(tests), enumerate(exits)):
            lines = [f"if {test}:", module.indent_unit + leave]
            extra = CLEARLY * rank + NEXT_IN_LINE * place
            yield cost + extra, module.insert_lines(first_line(node), indent, lines)


def missing_default(site: Site, node: ast.Subscript | ast.Name | ast.Attribute) -> Iterator[Guess]:
    module = site.module
    if not site.is_value(node):
        return
    if isinstance(node, ast.Subscript) and site.hints.exception == "KeyError":
        whole, key = operand(module.source(node.value)), module.source(node.slice)
        for default in ("", ", 0", ", []", ', ""'):
            yield OCCASIONAL, module.rewrite(node, f"{whole}.get({key}{default})")
    if site.hints.mentions_none:
        for default in ("[]", "0", '""', "{}"):
            yield RARE, module.replace(node, f"{module.source(node)} or {default}")


def missing_none_check(site: Site, node: ast.expr) -> Iterator[Guess]:
    if not site.hints.mentions_none or not site.is_condition(node):
        return
    module = site.module
    source = module.source(node)
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name | ast.Attribute) and (
            site.is_value(inner) and inner is not node
        ):
            value = module.source(inner)
            yield OCCASIONAL, module.replace(node, f"{value} is None or {source}")
            if not isinstance(node, ast.BoolOp):
                yield OCCASIONAL, module.replace(node, f"{value} is not None and {source}")


def missing_bounds_check(site: Site, node: ast.expr) -> Iterator[Guess]:
    is_whole = site.is_condition(node) and not isinstance(site.parent(node), ast.BoolOp)
    if not is_whole or site.hints.exception not in ("IndexError", "KeyError"):
        return
    module = site.module
    for inner in ast.walk(node):
        if isinstance(inner, ast.Subscript) and not isinstance(inner.slice, ast.Slice):
            index, whole = module.source(inner.slice), module.source(inner.value)
            check = whole if index in ("0", "-1") else f"{index} < len({whole})"
            if site.hints.exception == "KeyError":
                check = f"{index} in {whole}"
            rest = operand(module.source(node), AND)
            yield OCCASIONAL, module.replace(node, f"{check} and {rest}")


def _usual_statements(site: Site, node: ast.stmt) -> Iterator[tuple[float, str]]:
    """Steps whose absence shows: a loop that cannot end, or a variable that never changes."""
    variables = site.variables(node)[:8]
    if not isinstance(node, ast.For | ast.While | ast.If):
        variables = list(dict.fromkeys([*stored(node), *variables]))
    loop = site.loops[0] if site.loops else None
    stuck = set(names_in(loop.test)) - set(stored(loop)) if isinstance(loop, ast.While) else set()
    filled = {
        last_name(part.value)
        for part in site.scope.nodes
        if isinstance(part, ast.Attribute) and part.attr in ("append", "add", "extend", "update")
    }
    for name in variables if loop else ():
        kind = site.kind_of_name(name)
        others = [other for other in variables if other != name]
        if kind in ("number", "unknown"):
            cost = OCCASIONAL if name in stuck else FAR_FETCHED
            yield from ((cost, f"{name} {step}") for step in ("+= 1", "-= 1"))
            yield from ((cost + A_LITTLE, f"{name} {step}") for step in ("//= 2", "//= 10", "= 0"))
        if name in stuck:
            yield from ((RARE, f"{name} {op} {o}") for o in others for op in ("=", "+=", "-="))
        if kind in ("list", "set") and name not in filled:
            method = "add" if kind == "set" else "append"
            yield from ((UNUSUAL, f"{name}.{method}({item})") for item in others)
        if kind == "truth":
            yield from ((RARE, f"{name} = {value}") for value in ("True", "False", f"not {name}"))
    if loop:
        yield from ((RARE, jump) for jump in ("break", "continue"))
