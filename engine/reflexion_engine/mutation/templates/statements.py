"""Statements that are wrong, needless or in the wrong block."""

import ast
from collections.abc import Iterator

from reflexion_engine.code.syntax import (
    last_line,
)
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    COMMON,
    FAMILIAR,
    OCCASIONAL,
    RARE,
)


def wrong_keyword(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    options: list[tuple[float, str, str]] = []
    match node:
        case ast.Break():
            options = [(COMMON, "break", "continue")]
        case ast.Continue():
            options = [(COMMON, "continue", "break")]
        case ast.If(orelse=orelse):
            options = [(OCCASIONAL, "elif", "if")]
            options += [] if orelse else [(OCCASIONAL, "if", "while")]
        case ast.Expr(ast.Call(func=ast.Attribute(ast.Name(owner)))):
            if owner in site.variables(node, "text"):  # The result of `name.strip()` is lost.
                options = [(OCCASIONAL, "", f"{owner} = ")]
    start = module.start(node)
    for cost, old, new in options:
        if module.text.startswith(old, start):
            yield cost, module.edit(start, start + len(old), new)


def swapped_results(site: Site, node: ast.Return) -> Iterator[Guess]:
    """The result from inside a loop and the one after it, in each other's places."""
    module = site.module
    block = module.block_of(node)
    loop = block[block.index(node) - 1]
    for other in ast.walk(loop) if isinstance(loop, ast.For | ast.While) else ():
        if isinstance(other, ast.Return) and node.value and other.value:
            yield OCCASIONAL, *module.swap(node.value, other.value)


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
    before = block[block.index(node) - 1] if node is not block[0] else None
    if isinstance(before, ast.For | ast.While | ast.If):
        inner = module.indent((before.orelse or before.body)[-1])
        if inner is not None:
            yield OCCASIONAL, *module.reindent(node, indent, inner)


def needless_statement(site: Site, node: ast.stmt) -> Iterator[Guess]:
    module = site.module
    has_own_lines = module.indent(node) is not None
    if site.function and has_own_lines and len(module.block_of(node)) > 1:
        yield RARE, module.edit(*module.line_span(node), "")
