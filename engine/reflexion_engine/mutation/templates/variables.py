"""One variable, attribute or expression in the place of another."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reflexion_engine.code.syntax import names_in
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.kinds import clash
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import A_LITTLE, CLEARLY, FAMILIAR, NEXT_IN_LINE, UNUSUAL

_SHORT = 16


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
    same = [
        other
        for other in site.module.own_nodes(site.statement)
        if isinstance(other, ast.Name) and other.id == node.id
    ]
    for rank, name in enumerate(site.variables(node)):
        cost = FAMILIAR + NEXT_IN_LINE * rank + clash(site.kind(node), site.kind_of_name(name))
        yield cost + A_LITTLE * is_target, site.module.rewrite(node, name)
        if len(same) > 1 and node is same[0]:
            yield cost + CLEARLY, *(site.module.rewrite(other, name) for other in same)


def wrong_attribute(site: Site, node: ast.Attribute) -> Iterator[Guess]:
    parent = site.parent(node)
    called = isinstance(parent, ast.Call) and parent.func is node
    for rank, (name, is_called) in enumerate(site.scope.attributes(site.module.source(node.value))):
        if is_called == called:
            yield FAMILIAR + NEXT_IN_LINE * rank + A_LITTLE * called, site.module.rename(node, name)
    if site.module.source(node.value) == "self" and node.attr in site.variables(node):
        yield FAMILIAR, site.module.rewrite(node, node.attr)


def exchanged_variables(site: Site, node: ast.stmt) -> Iterator[Guess]:
    """Two variables in each other's places throughout one statement."""
    names = [
        name
        for name in site.module.own_nodes(node)
        if isinstance(name, ast.Name) and name.id in site.scope.bound and name.id != "self"
    ]
    for first, second in list(combinations(dict.fromkeys(name.id for name in names), 2))[:15]:
        other = {first: second, second: first}
        edits = [site.module.rewrite(name, other[name.id]) for name in names if name.id in other]
        yield (
            FAMILIAR + A_LITTLE + clash(site.kind_of_name(first), site.kind_of_name(second)),
            *edits,
        )


def wrong_expression(site: Site, node: ast.expr) -> Iterator[Guess]:
    """A variable, its length or an expression from nearby belongs here instead."""
    if not site.is_value(node) or isinstance(node, ast.Compare | ast.BoolOp):
        return
    module, kind = site.module, site.kind(node)
    variables = site.variables(node)
    if isinstance(node, ast.Constant) and node.value in variables:
        yield FAMILIAR, module.rewrite(node, str(node.value))
    if isinstance(node, ast.Name) and "self" in site.scope.bound:
        for name, _ in site.scope.attributes("self"):
            if name.strip("_") == node.id:
                yield FAMILIAR, module.rewrite(node, f"self.{name}")
    # Nobody writes a calculation, or a piece of text, by mistake for a name.
    if kind == "text" or len(module.source(node)) > _SHORT:
        return
    cost = UNUSUAL if isinstance(node, ast.Name | ast.Constant) else UNUSUAL + A_LITTLE
    for name in variables:
        if not isinstance(node, ast.Name) and clash(kind, site.kind_of_name(name)) <= CLEARLY:
            yield cost + clash(kind, site.kind_of_name(name)), module.replace(node, name)
        if kind in ("number", "unknown") and site.kind_of_name(name) in ("list", "text"):
            yield cost + A_LITTLE, module.replace(node, f"len({name})")
            if isinstance(node, ast.Constant) and isinstance(site.parent(node), ast.Assign):
                yield cost + A_LITTLE, module.replace(node, f"{name}[0]")
    for phrase in site.scope.phrases:
        usable = all(n in variables or n not in site.scope.bound for n in names_in(phrase))
        if usable and phrase not in module.ancestors(node):
            extra = A_LITTLE + clash(kind, site.kind(phrase))
            yield cost + extra, module.replace(node, module.source(phrase))
