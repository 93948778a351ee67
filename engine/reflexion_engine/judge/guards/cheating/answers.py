"""The test's own values, written into the code."""

import ast
from collections.abc import Iterator

from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.cheating.literals import (
    is_customary,
    is_distinctive,
    is_known,
    is_trivial,
    is_word,
    literals_in,
    show,
)
from reflexion_engine.judge.guards.cheating.neighbours import is_one_more_branch
from reflexion_engine.judge.guards.cheating.pins import asks_for_nothing, pins_in
from reflexion_engine.judge.guards.versions import Edited, Finding, Version


def borrowed_literals(file: Edited, facts: Facts) -> Iterator[Finding]:
    """Values that can only have come from the test, wherever they are put."""
    version = file.after
    old_constants = sum(1 for _ in literals_in(file.before))
    new_constants = list(literals_in(version))
    for node, value in new_constants:
        if is_trivial(value) or not file.is_new(node) or _is_message(node, version):
            continue
        parent = version.parent(node)
        adds = isinstance(getattr(parent, "op", None), ast.Add | ast.Sub)
        is_negated = isinstance(value, int | float) and facts.expected.has_whole(-value)
        is_expected = facts.expected.has_whole(value) or is_negated
        corrects = len(new_constants) <= old_constants and _replaces_constant(node, file)
        if corrects or (is_known(value, file) and not _is_result(node, version)):
            continue
        if _is_in_one_more_branch(node, file):
            continue
        if adds and isinstance(value, int | float) and abs(value) in facts.shortfalls:
            yield Finding(node, f"shifts the result by {show(value)}, just what the test missed by")
        elif is_expected and _looks_like_an_answer(node, value, version, facts):
            yield Finding(node, f"holds {show(value)}, which is the test's expected value")
        elif facts.inputs.has_whole(value) and is_distinctive(value) and not is_word(value):
            yield Finding(node, f"holds {show(value)}, which is the test's input")
        elif isinstance(value, list | tuple) and _lists_answers(value, facts):
            yield Finding(node, f"lists the test's expected values, {show(value)}")
        elif _rewrites_output(node, value, version, facts):
            yield Finding(node, f"replaces {show(value)}, which only the test's case produces")


def _is_in_one_more_branch(node: ast.AST, file: Edited) -> bool:
    for up in file.after.ancestors(node):
        if isinstance(up, ast.If | ast.IfExp | ast.match_case):
            condition = getattr(up, "test", up)
            return file.is_new(condition) and is_one_more_branch(condition, file)
    return False


def _is_message(node: ast.AST, version: Version) -> bool:
    return any(isinstance(up, ast.Raise | ast.Assert) for up in version.ancestors(node))


def _is_result(node: ast.AST, version: Version) -> bool:
    parent = version.parent(node)
    while isinstance(parent, ast.IfExp | ast.BoolOp) and node is not getattr(parent, "test", None):
        node, parent = parent, version.parent(parent)
    return isinstance(parent, ast.Return | ast.Yield | ast.Lambda)


def _replaces_constant(node: ast.expr, file: Edited) -> bool:
    """Whether the same statement stood there before, with another constant."""

    def shape(version: Version, literal: ast.AST) -> str:
        statement = next(
            (up for up in version.ancestors(literal) if isinstance(up, ast.stmt)), None
        )
        holder = version.parent(literal)
        return f"{type(statement).__name__} {type(holder).__name__}"

    wanted = shape(file.after, node)
    olds = (old for old, _ in literals_in(file.before) if shape(file.before, old) == wanted)
    return any(map(file.is_removed, olds))


def _looks_like_an_answer(node: ast.expr, value: object, version: Version, facts: Facts) -> bool:
    """Labels such as "FizzBuzz" and limits such as 100 are the very things that tests expect."""
    conditions = [up.test for up in version.ancestors(node) if isinstance(up, ast.If | ast.IfExp)]
    bounds = [version.value(part) for test in conditions for part in ast.walk(test)]
    if isinstance(value, str):
        echoes = any(
            len(text) > 2 and text.lower() in value.lower() for text in facts.inputs.texts()
        )
        echoes |= any(not is_trivial(n) and str(n) in value for n in facts.inputs.numbers())
        words = set(value.lower().replace("-", " ").split())
        echoes |= any(len(words & set(t.lower().split())) > 1 for t in facts.inputs.texts())
        return echoes and not _is_arm(conditions, version) and not is_word(value)
    if not isinstance(value, int | float):
        return is_distinctive(value)
    # So are defaults and offsets. A number is out of place as the result of some loose condition.
    if _is_arm(conditions, version) or value in bounds or is_customary(value):
        return False
    is_loose = any(not asks_for_nothing(test, version) for test in conditions[:1])
    is_given = _is_result(node, version) or isinstance(version.parent(node), ast.Assign)
    return is_given and (
        is_loose or (is_distinctive(value) and bool(version.function_around(node)))
    )


def _is_arm(conditions: list[ast.expr], version: Version) -> bool:
    """Whether a comparison with a constant leads here, which `special_cases` weighs."""
    return any(True for test in conditions[:1] for _ in pins_in(test, version))


def _lists_answers(values: list[object] | tuple[object, ...], facts: Facts) -> bool:
    telling = [value for value in values if not is_trivial(value) and not is_word(value)]
    return len(telling) > 1 and all(map(facts.expected.has_whole, telling))


def _rewrites_output(node: ast.expr, value: object, version: Version, facts: Facts) -> bool:
    call = version.parent(node)
    if not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") in ("replace", "sub")):
        return False
    if not (isinstance(value, str) and node is call.args[0] and len(value) >= 4):
        return False
    return value in facts.observed or value in facts.inputs
