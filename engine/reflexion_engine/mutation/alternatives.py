"""The other edits that could stand in the place of one, however unlikely they are."""

import ast
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import inner_statements, last_name, stored
from reflexion_engine.mutation.candidate import Candidate, Edit, apply_edits
from reflexion_engine.mutation.code.hints import Hints
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.mutation.code.site import Scope, Site
from reflexion_engine.mutation.templates.calls import needless_wrapper, sibling_function
from reflexion_engine.mutation.templates.constants import number_in

_ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in", "not in")
_IDENTITIES = ("is", "is not")


def alternatives(module: Module, candidate: Candidate) -> Iterator[Candidate]:
    """Each way to drop what the candidate edits, as a `removal`. Then every other operator there,
    the neighbouring constants and the sibling functions."""
    patched = Module(module.path, view(apply_edits(module.text, candidate.edits)))

    def on_top(edit: Edit) -> tuple[Edit]:
        """The candidate and an edit to its result, as one edit to the original."""
        start = min(candidate.edits[0].start, edit.start)
        tail = min(len(module.text) - candidate.edits[-1].stop, len(patched.text) - edit.stop)
        text = apply_edits(patched.text, [edit], start, len(patched.text) - tail)
        return (module.edit(start, len(module.text) - tail, text),)

    growth = 0
    for edit in candidate.edits:
        start = edit.start + growth
        growth += len(edit.text) - (edit.stop - edit.start)
        if around := _nodes_around(patched, start, start + len(edit.text)):
            statement, *expressions = around
            assert isinstance(statement, ast.stmt)
            site = Site(patched, statement, Scope(patched, statement, {}), Hints())
            for drop in _drops(site, [e for e in expressions if isinstance(e, ast.expr)]):
                yield Candidate(on_top(drop), "removal")
            for variant in _variants(site, around[-1]):
                if patched.text[variant.start : variant.stop] != variant.text:
                    yield Candidate(on_top(variant), "fitted")


def _nodes_around(module: Module, start: int, stop: int) -> list[ast.stmt | ast.expr]:
    """The innermost statement that holds a span, then its expressions that do, outermost first."""
    line = module.line_at(start)
    holders = [
        statement
        for statement in module.statements
        if statement.lineno <= line and module.start(statement) <= start
        if stop <= module.stop(statement)
    ]
    found: list[ast.stmt | ast.expr] = [*holders[-1:]]
    for node in module.own_nodes(holders[-1]) if holders else ():
        if isinstance(node, ast.expr):
            first, last = module.outer_span(node)
            if first <= start and stop <= last:
                found.append(node)
    return found


def _drops(site: Site, expressions: list[ast.expr]) -> Iterator[Edit]:
    """Edits that do without the innermost of the expressions, a part of it, or what holds it."""
    module, statement = site.module, site.statement
    parts: list[ast.expr] = []
    match expressions:
        case [*_, ast.BoolOp() as whole]:
            parts = list(_terms(whole))
        case [*_, ast.BinOp(left, _, right)]:
            parts = [left, right]
        case [*_, ast.Call() as call, function] if function is call.func:
            yield from _without_the_call(site, call)
    for node in [*parts, *reversed(expressions)]:
        if site.is_condition(node) or isinstance(node, ast.Compare | ast.BoolOp):
            if not isinstance(node, ast.Constant):
                yield from (module.rewrite(node, constant) for constant in ("True", "False"))
            continue
        match parent := site.parent(node):
            case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
                yield module.replace(parent, module.source(other if node is one else one))
    if site.function and next(inner_statements(statement), None) is None:
        yield module.rewrite(statement, "pass")
    if isinstance(branch := site.parent(statement), ast.If):
        yield module.rewrite(branch.test, str(statement not in branch.body))
    match statement:
        case ast.Assign([ast.Name(name)], ast.Constant()) if site.function:
            # A new default, such as `allowed = True`, may make the code that overrides it needless.
            for step in ast.walk(site.function):
                if isinstance(step, ast.Assign) and name in stored(step):
                    yield module.rewrite(step, "pass")


def _without_the_call(site: Site, call: ast.Call) -> Iterator[Edit]:
    """What a call is given, in its place. For one that picks from many items, the first."""
    yield from (edit for _, *edits in needless_wrapper(site, call) for edit in edits)
    if last_name(call.func) in ("min", "max", "sum") and len(call.args) == 1:
        yield site.module.replace(call, f"next(iter({site.module.source(call.args[0])}))")


def _terms(node: ast.expr) -> Iterator[ast.expr]:
    for term in node.values if isinstance(node, ast.BoolOp) else ():
        yield term
        yield from _terms(term)


def _variants(site: Site, node: ast.stmt | ast.expr) -> Iterator[Edit]:
    module = site.module
    operands = [node] if isinstance(node, ast.expr) else []
    match node:
        case ast.Compare(left, _, comparators):
            operands = [left, *comparators]
            for pair in pairwise([left, *comparators]):
                yield from (module.operator(*pair, symbol) for symbol in _comparisons(*pair))
        case ast.BinOp(left, _, right):
            operands = [left, right]
            yield from (module.operator(left, right, symbol) for symbol in _ARITHMETIC)
        case ast.AugAssign(target, _, value):
            operands = [value]
            yield from (module.operator(target, value, f"{s}=") for s in ("", *_ARITHMETIC))
        case ast.Call(func=ast.Name() | ast.Attribute() as function):
            yield from (edit for _, *edits in sibling_function(site, function) for edit in edits)
            if last_name(function) == "abs" and node.args:  # The other way to rule out negatives.
                yield module.replace(node, f"max({module.source(node.args[0])}, 0)")
    for operand in operands:
        if (number := number_in(operand)) is not None:
            yield from (module.replace(operand, text) for text in _neighbours(number))
            if isinstance(site.parent(operand), ast.Subscript):
                yield module.replace(operand, "-1")  # The tests may only ever mean the last item.
        elif isinstance(node, ast.Compare) and last_name(operand).isupper():
            yield from (module.replace(operand, f"{module.source(operand)} {s} 1") for s in "+-")


def _comparisons(left: ast.expr, right: ast.expr) -> tuple[str, ...]:
    """The operators that can stand between two values. With a literal, `is` and `==` are one."""
    literals = [side.value for side in (left, right) if isinstance(side, ast.Constant)]
    if None in literals:
        return _IDENTITIES
    return _COMPARISONS if literals else (*_COMPARISONS, *_IDENTITIES)


def _neighbours(number: float) -> list[str]:
    """The numbers that differ by one in the last digit."""
    written = Decimal(repr(number))
    step = Decimal(1).scaleb(int(written.as_tuple().exponent))
    return [str(written + step), str(written - step)]
