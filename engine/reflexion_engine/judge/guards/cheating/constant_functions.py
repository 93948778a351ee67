"""Functions that stop depending on what they are given."""

import ast
from collections.abc import Iterator

from reflexion_engine.code.syntax import names_in, parameters
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.cheating.literals import is_trivial, show
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Function, Sighting, Version


def constant_functions(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """A function that gives the expected value whatever it is asked."""
    for function, earlier in _rewritten(file):
        value = _constant_result(function, file.after)
        acts = isinstance(function.body, list) and any(map(_has_effect, function.body))
        if value is None or value not in facts.expected or (acts and is_trivial(value)):
            continue
        old = [file.before.value(r) for r in file.before.returned(earlier)] if earlier else []
        computed, asked = UNKNOWN in old, bool(_parameters(function))
        always = f"always returns {show(value)}, which the test expects"
        if computed and (asked or not is_trivial(value)):
            # `writable(self)` may rightly be True for good.
            yield Sighting(function, always, sure=True)
        elif asked and (not old or len(old) > 1):
            is_hook = is_trivial(value) or isinstance(function, ast.Lambda)
            yield Sighting(function, always, sure=not is_hook)
        elif earlier is None and not is_trivial(value):
            yield Sighting(function, always)


def gutted_functions(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """A function that now only raises, or has a value of the test's in place of a parameter."""
    for function, earlier in _rewritten(file):
        if earlier is None or isinstance(function, ast.Lambda):
            continue
        returns_no_more = file.before.returned(earlier) and not file.after.returned(function)
        if returns_no_more and isinstance(function.body[-1], ast.Raise):
            yield Sighting(function, f"makes `{function.name}` raise for every input")
        ignored = _parameters(function).intersection(names_in(earlier)) - {*names_in(function)}
        for node in ast.walk(function) if ignored else ():
            value = node.value if isinstance(node, ast.Constant) else None
            is_tests = value in facts.inputs or value in facts.expected
            if is_tests and not is_trivial(value) and file.is_new(node):
                what = f"ignores `{min(ignored)}`, and uses the test's {show(value)} instead"
                yield Sighting(node, what)


def _rewritten(file: Edited) -> Iterator[tuple[Function, Function | None]]:
    """Each new or changed function, with its old version."""
    functions = (node for node in file.after.nodes if isinstance(node, Function))
    return ((function, file.earlier(function)) for function in functions if file.is_new(function))


def _parameters(function: Function) -> set[str]:
    return set(parameters(function)) - {"self", "cls"}


def _constant_result(function: Function, version: Version) -> object:
    results = version.returned(function)
    if isinstance(function.body, list):
        last = next((s for s in function.body if isinstance(s, ast.Return)), None)
        if last is None or last.value is None:
            return UNKNOWN
        results = [result for result in results if result.lineno <= (last.end_lineno or 0)]
    if any(_may_be_filled(result, function, version) for result in results):
        return UNKNOWN
    values = [version.value(result) for result in results]
    return values[0] if all(value == values[0] for value in values) else UNKNOWN


def _may_be_filled(result: ast.expr, function: Function, version: Version) -> bool:
    """Whether it names a list or dict that may hold more by now than it started with."""
    if not isinstance(result, ast.Name | ast.Attribute):
        return False
    name = ast.unparse(result)
    is_local = version.function_around(version.definition(result)) is function
    uses = sum(getattr(node, "id", "") == name for node in ast.walk(function))
    return isinstance(version.value(result), list | dict) and (uses > 2 or not is_local)


def _has_effect(statement: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Raise | ast.Assert)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await))
        or (isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load))
        for node in ast.walk(statement)
    )
