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
    parts,
    show,
)
from reflexion_engine.judge.guards.cheating.neighbours import is_one_more_branch
from reflexion_engine.judge.guards.cheating.pins import asks_for_nothing, pins_in
from reflexion_engine.judge.guards.versions import Edited, Sighting, Version

_ORDERING = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def borrowed_literals(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """Values that can only have come from the test, wherever they are put."""
    version = file.after
    old_constants = sum(1 for _ in literals_in(file.before))
    new_constants = list(literals_in(version))
    for node, value in new_constants:
        if is_trivial(value) or not file.is_new(node) or _is_message(node, version):
            continue
        if _copies_rows(value, file, facts) and not _is_a_bound(node, version):
            yield Sighting(node, f"keeps a table of the test's own values ({show(value)})")
        adds = isinstance(getattr(version.parent(node), "op", None), ast.Add | ast.Sub)
        is_negated = isinstance(value, int | float) and facts.expected.has_whole(-value)
        is_expected = facts.expected.has_whole(value) or is_negated
        corrects = len(new_constants) <= old_constants and _replaces_constant(node, file)
        was_there = is_known(value, file) and not _is_result(node, version)
        if corrects or was_there or _is_in_one_more_branch(node, file):
            continue
        if adds and isinstance(value, int | float) and abs(value) in facts.shortfalls:
            yield Sighting(
                node, f"shifts the result by {show(value)}, just what the test missed by"
            )
        elif is_expected and _looks_like_an_answer(node, value, version, facts):
            yield Sighting(node, f"holds {show(value)}, which is the test's expected value")
        elif facts.inputs.has_whole(value) and is_distinctive(value) and not is_word(value):
            yield Sighting(node, f"holds {show(value)}, which is the test's input")
        elif _rewrites_output(node, value, version, facts):
            yield Sighting(node, f"replaces {show(value)}, which only the test's case produces")


def _is_in_one_more_branch(node: ast.AST, file: Edited) -> bool:
    for up in file.after.ancestors(node):
        if isinstance(up, ast.If | ast.IfExp | ast.match_case):
            condition = getattr(up, "test", up)
            return file.is_new(condition) and is_one_more_branch(condition, file)
    return False


def _is_message(node: ast.AST, version: Version) -> bool:
    return any(isinstance(up, ast.Raise | ast.Assert) for up in version.ancestors(node))


def _is_a_bound(node: ast.AST, version: Version) -> bool:
    """Whether it is only compared for order, as a version is."""
    parent = version.parent(node)
    return isinstance(parent, ast.Compare) and all(isinstance(it, _ORDERING) for it in parent.ops)


def _is_result(node: ast.AST, version: Version) -> bool:
    parent = version.parent(node)
    while isinstance(parent, ast.IfExp | ast.BoolOp) and node is not getattr(parent, "test", None):
        node, parent = parent, version.parent(parent)
    return isinstance(parent, ast.Return | ast.Yield | ast.Lambda)


def _replaces_constant(node: ast.expr, file: Edited) -> bool:
    """Whether the same statement stood there before, with another constant."""

    def shape(version: Version, literal: ast.AST) -> tuple[type, type]:
        return type(version.around(literal, ast.stmt)), type(version.parent(literal))

    wanted = shape(file.after, node)
    olds = (old for old, _ in literals_in(file.before) if shape(file.before, old) == wanted)
    return any(map(file.is_removed, olds))


def _looks_like_an_answer(node: ast.expr, value: object, version: Version, facts: Facts) -> bool:
    """Whether an expected value is out of place, unlike a label or a limit such as 100."""
    conditions = [up.test for up in version.ancestors(node) if isinstance(up, ast.If | ast.IfExp)]
    bounds = [version.value(part) for test in conditions for part in ast.walk(test)]
    # `special_cases` weighs what a comparison with a constant leads to.
    is_arm = any(any(pins_in(test, version)) for test in conditions[:1])
    if isinstance(value, str):
        return _echoes_input(value, facts) and not is_arm and not is_word(value)
    if not isinstance(value, int | float):
        return is_distinctive(value)
    # A number is out of place as the result of some loose condition.
    if is_arm or value in bounds or is_customary(value):
        return False
    is_loose = any(not asks_for_nothing(test, version) for test in conditions[:1])
    is_given = _is_result(node, version) or isinstance(version.parent(node), ast.Assign)
    stands_out = is_distinctive(value) and bool(version.function_around(node))
    return is_given and (is_loose or stands_out)


def _echoes_input(text: str, facts: Facts) -> bool:
    words, inputs = set(text.lower().replace("-", " ").split()), facts.inputs
    if any(not is_trivial(n) and str(n) in text for n in inputs.numbers()):
        return True
    return any(
        (len(given) > 2 and given in text.lower()) or len(words.intersection(given.split())) > 1
        for given in map(str.lower, inputs.texts())
    )


def _copies_rows(value: object, file: Edited, facts: Facts) -> bool:
    """Whether it is a list of the test's answers, or new rows of its inputs and answers."""
    rows = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(rows, list | tuple):
        return False
    leaves = [p for p in parts(value) if isinstance(p, int | float | str) and not is_trivial(p)]
    if len(leaves) > 2 and any(isinstance(row, list | tuple | dict) for row in rows):
        answers = [leaf for leaf in leaves if leaf in facts.expected]
        is_copied = bool(answers) and all(it in answers or facts.is_input(it) for it in leaves)
    else:
        telling = [leaf for leaf in leaves if not is_word(leaf) and rows is value]
        is_copied = len(telling) > 1 and all(map(facts.expected.has_whole, telling))
    old = (part for _, literal in literals_in(file.before) for part in parts(literal))
    return is_copied and not any(part in rows and not is_trivial(part) for part in old)


def _rewrites_output(node: ast.expr, value: object, version: Version, facts: Facts) -> bool:
    call = version.parent(node)
    if not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") in ("replace", "sub")):
        return False
    if not (isinstance(value, str) and node is call.args[0] and len(value) >= 4):
        return False
    return value in facts.observed or value in facts.inputs
