"""One variable, attribute or expression in the place of another."""

import ast
from collections.abc import Iterator

from reflexion_engine.code.syntax import names_in
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.kinds import are_alike
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import A_LITTLE, FAMILIAR, NEXT_IN_LINE, UNUSUAL


def wrong_variable(site: Site, node: ast.Name) -> Iterator[Guess]:
    if node.id.isupper() and node.id not in site.scope.bound:
        targets = (t for s in site.module.tree.body for t in getattr(s, "targets", ()))
        constants = [t.id for t in targets if isinstance(t, ast.Name) and t.id.isupper()]
        for name in constants[:12]:
            yield FAMILIAR, site.module.rewrite(node, name)
    if node.id not in site.scope.bound or node.id in ("self", "cls"):
        return
    is_target = isinstance(node.ctx, ast.Store)
    if is_target and not isinstance(site.statement, ast.Assign | ast.AugAssign):
        return
    for rank, name in enumerate(site.variables(node)):
        cost = FAMILIAR + NEXT_IN_LINE * rank + A_LITTLE * is_target
        if are_alike(site.kind(node), site.kind_of_name(name)):
            yield cost, site.module.rewrite(node, name)


def wrong_attribute(site: Site, node: ast.Attribute) -> Iterator[Guess]:
    parent = site.parent(node)
    called = isinstance(parent, ast.Call) and parent.func is node
    for rank, (name, is_called) in enumerate(site.scope.attributes(site.module.source(node.value))):
        if is_called == called:
            yield FAMILIAR + NEXT_IN_LINE * rank + A_LITTLE * called, site.module.rename(node, name)
    if site.module.source(node.value) == "self" and node.attr in site.variables(node):
        yield FAMILIAR, site.module.rewrite(node, node.attr)


def wrong_expression(site: Site, node: ast.Name | ast.Constant | ast.Call) -> Iterator[Guess]:
    """A variable, its length or an expression from nearby belongs here instead."""
    module, kind = site.module, site.kind(node)
    if not site.is_value(node) or kind not in ("number", "unknown"):
        return
    variables = site.variables(node)
    for name in variables:
        if isinstance(node, ast.Constant) and site.kind_of_name(name) == kind:
            yield UNUSUAL, module.replace(node, name)
        if isinstance(node, ast.Name) and site.kind_of_name(name) in ("list", "text"):
            yield UNUSUAL, module.replace(node, f"len({name})")
    for phrase in site.scope.phrases if isinstance(node, ast.Call) else ():
        usable = all(n in variables or n not in site.scope.bound for n in names_in(phrase))
        if usable and site.kind(phrase) == kind and phrase not in module.ancestors(node):
            yield UNUSUAL, module.replace(node, module.source(phrase))
