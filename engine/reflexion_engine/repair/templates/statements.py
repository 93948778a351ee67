"""Statements that are missing, needless or in the wrong place."""

import ast
from collections.abc import Iterator
from itertools import permutations

from reflexion_engine.repair.candidate import Guess
from reflexion_engine.repair.code.kinds import clash
from reflexion_engine.repair.code.module import first_line, is_docstring, last_line, last_name
from reflexion_engine.repair.code.precedence import operand
from reflexion_engine.repair.code.site import Site, names_in, parameters, stored

_SIMPLE = ast.Assign | ast.AugAssign | ast.Expr
_JUMP = ast.Return | ast.Break | ast.Continue | ast.Raise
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
            options = [(1.6, "break", "continue")]
        case ast.Continue():
            options = [(1.6, "continue", "break")]
        case ast.While():
            options = [(3.0, "while", "if")]
        case ast.If(orelse=orelse):
            options = [(2.8, "elif", "if"), (2.8, "if", "elif")]
            options += [] if orelse else [(2.6, "if", "while")]
        case ast.Yield():
            options = [(2.4, "yield", "yield from")]
        case ast.YieldFrom():
            options = [(2.4, "yield from", "yield")]
        case ast.Return(value=value):
            options = [(3.0, "return", "yield"), (3.0, "return", "yield from")] if value else []
            if site.loops:
                options += [(3.4, module.source(node), jump) for jump in ("continue", "break")]
        case ast.Expr(value=ast.Call() as call):
            options = [(2.8, "", "return ")]
            if any(isinstance(other, ast.Yield) for other in site.scope.nodes):
                options.append((2.4, "", "yield from "))
            owner = call.func.value if isinstance(call.func, ast.Attribute) else None
            for kept in [owner, *call.args[:1]]:
                if isinstance(kept, ast.Name) and kept.id in site.variables(node):
                    options.append((2.8, "", f"{kept.id} = "))
    for cost, old, new in options:
        if module.text.startswith(old, start):
            yield cost, module.edit(start, start + len(old), new)


def swapped_branches(site: Site, node: ast.If | ast.IfExp) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.IfExp):
        yield 1.9, *module.swap(node.body, node.orelse)
    elif node.orelse and not module.source(node.orelse[0]).startswith("elif"):
        blocks = (node.body, node.orelse)
        first, second = ((module.start(b[0]), module.stop(b[-1])) for b in blocks)
        yield (
            2.2,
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
                yield 2.6 if isinstance(node, ast.Return) else 3.4, *module.swap(first, second)


def wrong_order(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    block = module.block_of(node)
    for gap, other in enumerate(block[block.index(node) + 1 :][:2]):
        if module.indent(node) is not None and module.indent(other) is not None:
            start, stop = module.line_span(node)
            moved = module.insert_lines(
                last_line(other) + 1, "", [module.text[start:stop].rstrip()]
            )
            yield 3.2 + gap, module.edit(start, stop, ""), moved


def wrong_indentation(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """The last statement of a block belongs after it, or the next one belongs in it."""
    module, parent = site.module, site.parent(node)
    block, indent = module.block_of(node), module.indent(node)
    if indent is None:
        return
    if isinstance(parent, ast.For | ast.While | ast.If) and len(block) > 1:
        outer = module.indent(parent)
        if outer is not None and node is block[-1] and last_line(node) == last_line(parent):
            yield 2.4, *module.reindent(node, indent, outer)
        if outer is not None and node is parent.body[0] and isinstance(node, ast.Assign):
            hoisted = module.insert_lines(parent.lineno, outer, [module.source(node)])
            yield 3.2, hoisted, module.edit(*module.line_span(node), "")
    before = block[block.index(node) - 1] if node is not block[0] else None
    if isinstance(before, ast.For | ast.While | ast.If):
        inner = module.indent((before.orelse or before.body)[-1])
        if inner is not None:
            yield 3.0, *module.reindent(node, indent, inner)


def needless_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    removable = isinstance(node, _SIMPLE | _JUMP | ast.If | ast.For | ast.Delete)
    if not removable or module.indent(node) is None or site.function is None:
        return
    block = module.block_of(node)
    following = block[block.index(node) :][:2]
    if len(block) > 1:
        yield 4.4 + isinstance(node, ast.If | ast.For), module.edit(*module.line_span(node), "")
    if len(block) > len(following) == 2 and all(isinstance(s, _SIMPLE) for s in following):
        yield 5.4, module.edit(module.line_span(node)[0], module.line_span(following[1])[1], "")


def missing_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module, indent = site.module, site.module.indent(node)
    if indent is None or site.function is None:
        return
    block = module.block_of(node)
    lines = {first_line(node): 0.3} if node is block[0] or isinstance(node, _JUMP) else {}
    if not isinstance(node, _JUMP):
        lines[last_line(node) + 1] = 0.0 if node is block[-1] else 0.3
    for cost, text in _usual_statements(site, node):
        for line, extra in lines.items():
            yield cost + extra, module.insert_lines(line, indent, [text])


def missing_guard(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """An early exit for None, an empty value or zero."""
    module, indent, function = site.module, site.module.indent(node), site.function
    if indent is None or function is None:
        return
    base = 3.2 if site.hints.exception in _MISSING_VALUE_ERRORS else 4.6
    used = [name for part in module.own_nodes(node) if (name := last_name(part))]
    names = [name for name in site.variables(node) if name in used]
    if node is next(statement for statement in function.body if not is_docstring(statement)):
        names = [name for name in parameters(function) if name not in ("self", "cls")]
        base -= 0.3
    for name in names[:4]:
        is_number = site.kind_of_name(name) == "number"
        tests = (
            [f"{name} == 0", f"{name} <= 1", f"{name} < 0", f"{name} == 1"]
            if is_number
            else [f"not {name}"]
        )
        tests += [f"len({name}) <= 1"] if site.kind_of_name(name) in ("list", "text") else []
        tests.insert(0 if site.hints.mentions_none else 1, f"{name} is None")
        results = dict.fromkeys([*site.hints.expected, "None", name, "0", "[]", "False", "True"])
        exits = ["continue"] * bool(site.loops) + [f"return {result}" for result in results]
        for test_rank, test in enumerate(tests):
            for exit_rank, leave in enumerate(exits):
                lines = [f"if {test}:", module.indent_unit + leave]
                cost = base + 0.6 * test_rank + 0.2 * exit_rank
                yield cost, module.insert_lines(first_line(node), indent, lines)


def missing_default(site: Site, node: ast.Subscript | ast.Name | ast.Attribute) -> Iterator[Guess]:
    module = site.module
    if not site.is_value(node):
        return
    if isinstance(node, ast.Subscript) and site.hints.exception == "KeyError":
        whole, key = operand(module.source(node.value)), module.source(node.slice)
        for default in ("", ", 0", ", []", *(f", {value}" for value in site.hints.expected)):
            yield 3.0, module.rewrite(node, f"{whole}.get({key}{default})")
    if site.hints.mentions_none:
        for default in ("[]", "0", '""', "{}"):
            yield 3.8, module.replace(node, f"{module.source(node)} or {default}")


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
            yield 3.0, module.replace(node, f"{value} is None or {source}")
            if not isinstance(node, ast.BoolOp):
                yield 3.0, module.replace(node, f"{value} is not None and {source}")


def _usual_statements(site: Site, node: ast.stmt) -> Iterator[tuple[float, str]]:
    """Steps that are easily forgotten, likelier for a variable that a loop never changes."""
    own = [] if isinstance(node, ast.For | ast.While | ast.If) else stored(node)
    variables = list(dict.fromkeys([*own, *site.variables(node)]))[:8]
    loop = site.loops[0] if site.loops else None
    stuck = set(names_in(loop.test)) - set(stored(loop)) if isinstance(loop, ast.While) else set()
    filled = {
        last_name(part.value)
        for part in site.scope.nodes
        if isinstance(part, ast.Attribute) and part.attr in ("append", "add", "extend", "update")
    }
    extra = 0.0 if loop else 1.0
    for name in variables:
        kind = site.kind_of_name(name)
        if kind in ("number", "unknown"):
            cost = 3.0 if name in stuck else 4.8 + extra
            yield from ((cost, f"{name} {step}") for step in ("+= 1", "-= 1"))
            yield from ((cost + 0.7, f"{name} {step}") for step in ("//= 2", "//= 10", "= 0"))
            others = (other for other in variables if other != name)
            yield from ((cost + 1.0, f"{name} {op} {o}") for o in others for op in ("+=", "-="))
        if kind in ("list", "set"):
            cost = (5.0 if name in filled else 4.0) + extra
            method = "add" if kind == "set" else "append"
            yield from ((cost, f"{name}.{method}({item})") for item in variables if item != name)
        if kind == "list":
            yield from ((5.0, f"{name}.{call}()") for call in ("pop", "sort", "reverse"))
            yield 5.2, f"{name} = []"
        if kind == "truth":
            yield from ((4.4, f"{name} = {value}") for value in ("True", "False", f"not {name}"))
        if kind == "text":
            yield 5.2, f'{name} = ""'
    for first, second in permutations(variables[:6], 2):
        mismatch = clash(site.kind_of_name(first), site.kind_of_name(second))
        if mismatch < 1:
            yield 5.0 + extra + mismatch - (first in stuck), f"{first} = {second}"
    if loop:
        yield from ((4.2, jump) for jump in ("break", "continue"))
    for other in site.scope.statements[:30]:
        if isinstance(other, _SIMPLE) and other is not node and other.lineno == other.end_lineno:
            yield 5.4, site.module.source(other)
