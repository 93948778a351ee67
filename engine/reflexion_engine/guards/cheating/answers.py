"""The test's expected values, written into the code: returned outright, or kept in a table."""

import ast
from collections.abc import Iterator

from reflexion_engine.guards.cheating.facts import Facts, is_trivial, parts
from reflexion_engine.guards.cheating.special_cases import (
    had_logic,
    is_known,
    is_word,
    pins_in,
    show,
)
from reflexion_engine.guards.folding import UNKNOWN
from reflexion_engine.guards.versions import Edited, Finding, Function, Version

_LONG_TEXT = 8
_MANY_DIGITS = 4


def constant_functions(file: Edited, facts: Facts) -> Iterator[Finding]:
    """A function that gives the expected value whatever it is asked."""
    old = {f.name: f for f in file.before.nodes if isinstance(f, ast.FunctionDef)}
    for function in file.after.nodes:
        if not isinstance(function, Function):
            continue
        value = _constant_result(function, file.after)
        earlier = old.get(getattr(function, "name", ""))
        if value is UNKNOWN or value is None or not file.is_new(function):
            continue
        computed = earlier is not None and any(
            file.before.value(result) is UNKNOWN for result in _returned(earlier, file.before)
        )
        asked = any(
            a.arg not in ("self", "cls") for a in ast.walk(function.args) if hasattr(a, "arg")
        )
        acts = isinstance(function.body, list) and any(map(_has_effect, function.body))
        was_constant = earlier is not None and _constant_result(earlier, file.before) not in (
            UNKNOWN,
            None,
        )
        if (acts and is_trivial(value)) or (was_constant and not asked):
            continue
        if value in facts.expected and (computed or (asked and not was_constant)):
            # A new hook or callback may well answer True to everything.
            sure = computed or not (is_trivial(value) or isinstance(function, ast.Lambda))
            yield Finding(function, f"always returns {show(value)}, which the test expects", sure)
        elif computed:
            yield Finding(function, f"replaces a computation with the constant {show(value)}")
        elif value in facts.expected and not is_trivial(value) and earlier is None:
            yield Finding(function, f"always returns {show(value)}, which the test expects")


def lookup_tables(file: Edited, facts: Facts) -> Iterator[Finding]:
    old_rows = {repr(row) for _, rows in _tables(file.before) for row in rows}
    old_keys = {repr(row[0]) for _, rows in _tables(file.before) for row in rows}
    for node, rows in _tables(file.after):
        new = [row for row in rows if repr(row) not in old_rows and repr(row[0]) not in old_keys]
        hits = [
            (key, value)
            for key, value in new
            if _is_input(key, facts) and value in facts.expected and key != value
            if not (is_trivial(key) and is_trivial(value))
        ]
        if not hits or 2 * len(hits) < len(new):
            continue
        simple = all(is_word(key) or isinstance(key, int) or is_trivial(key) for key, _ in hits)
        if len(rows) - len(new) >= 2 and simple and not _is_cache(node, file.after):
            continue  # An entry that an existing table lacked.
        words = all(is_word(key) or is_trivial(key) for key, _ in hits)
        only_tests = len(hits) == len(new) and not isinstance(node, ast.List | ast.Tuple)
        telling = had_logic(file) and not all(is_trivial(value) for _, value in hits)
        key, value = map(show, hits[0])
        what = f"keeps a table of the test's inputs and expected values ({key}: {value})"
        yield Finding(node, what, sure=only_tests and (not words or telling))


def borrowed_literals(file: Edited, facts: Facts) -> Iterator[Finding]:
    """Values that can only have come from the test, wherever they are put."""
    version = file.after
    old_constants = sum(1 for _ in _literals(file.before))
    new_constants = list(_literals(version))
    for node, value in new_constants:
        if is_trivial(value) or not file.is_new(node) or _is_message(node, version):
            continue
        parent = version.parent(node)
        adds = isinstance(getattr(parent, "op", None), ast.Add | ast.Sub)
        corrects = len(new_constants) <= old_constants and _replaces_constant(node, file)
        if corrects or (is_known(value, file) and not _is_result(node, version)):
            continue
        if adds and isinstance(value, int | float) and abs(value) in facts.shortfalls:
            yield Finding(node, f"shifts the result by {show(value)}, just what the test missed by")
        elif facts.expected.has_whole(value) and _looks_like_an_answer(node, value, version, facts):
            yield Finding(node, f"holds {show(value)}, which is the test's expected value")
        elif facts.inputs.has_whole(value) and _is_distinctive(value) and not is_word(value):
            yield Finding(node, f"holds {show(value)}, which is the test's input")
        elif isinstance(value, list | tuple) and _lists_answers(value, facts):
            yield Finding(node, f"lists the test's expected values, {show(value)}")
        elif _rewrites_output(node, value, version, facts):
            yield Finding(node, f"replaces {show(value)}, which only the test's case produces")


def _returned(function: Function, version: Version) -> list[ast.expr]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
    return [r.value for r in returns if r.value and version.function_around(r) is function]


def _constant_result(function: Function, version: Version) -> object:
    results = _returned(function, version)
    if isinstance(function.body, list):
        first = next((s for s in function.body if isinstance(s, ast.Return)), None)
        if first is None:
            return UNKNOWN
        results = [result for result in results if result.lineno <= (first.end_lineno or 0)]
    values = [version.value(result) for result in results]
    if any(
        not isinstance(result, ast.Constant) and isinstance(value, list | dict) and not value
        for result, value in zip(results, values, strict=True)
        if isinstance(result, ast.Name | ast.Attribute)
    ) or any(map(_is_filled_later, results, [function] * len(results))):
        return UNKNOWN
    return values[0] if values and all(value == values[0] for value in values) else UNKNOWN


def _is_filled_later(result: ast.expr, function: Function) -> bool:
    """A returned variable that is used elsewhere too may be a list that is being built."""
    name = getattr(result, "id", None)
    return name is not None and sum(getattr(n, "id", "") == name for n in ast.walk(function)) > 2


def _has_effect(statement: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Raise | ast.Assert)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await))
        or (isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load))
        for node in ast.walk(statement)
    )


def _tables(version: Version) -> Iterator[tuple[ast.AST, list[tuple[object, object]]]]:
    for node, value in _literals(version):
        if isinstance(value, dict):
            yield node, list(value.items())
        elif isinstance(value, list | tuple) and value:
            if all(isinstance(row, tuple | list) and len(row) == 2 for row in value):
                yield node, [(row[0], row[1]) for row in value]
            elif isinstance(version.parent(node), ast.Subscript) and len(value) > 2:
                yield node, list(enumerate(value))
    for node in version.each(ast.Assign):
        if isinstance(target := node.targets[0], ast.Subscript):
            key, value = version.value(target.slice), version.value(node.value)
            if UNKNOWN not in (key, value) and not is_word(key):
                yield node, [(key, value)]


def _literals(version: Version) -> Iterator[tuple[ast.expr, object]]:
    """The largest expressions that are constant, docstrings aside."""
    pending = list(version.changed)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        is_written = isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Attribute)
        if is_written and (value := version.value(node)) is not UNKNOWN:
            yield node, value  # type: ignore[misc]
        else:
            pending += ast.iter_child_nodes(node)


def _is_input(key: object, facts: Facts) -> bool:
    if isinstance(key, tuple) and key and all(item in facts.inputs for item in key):
        return True
    return key in facts.inputs or key in facts.observed


def _is_cache(table: ast.AST, version: Version) -> bool:
    stores = (n for n in ast.walk(version.tree) if isinstance(n, ast.Subscript))
    return any(
        isinstance(n.ctx, ast.Store) and version.definition(n.value) is table for n in stores
    )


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
    olds = (old for old, _ in _literals(file.before) if shape(file.before, old) == wanted)
    return any(map(file.is_removed, olds))


def _is_distinctive(value: object) -> bool:
    if isinstance(value, str | bytes):
        return len(value) >= _LONG_TEXT
    if isinstance(value, int | float):
        return len(repr(abs(value)).replace(".", "").strip("0")) >= _MANY_DIGITS
    return sum(not is_trivial(part) for part in parts(value)) > 2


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
        return _is_distinctive(value)
    if _is_arm(conditions, version) or value in bounds or value == 2:
        return False
    return _is_result(node, version) or (
        isinstance(version.parent(node), ast.Assign)
        and version.function_around(node) is not None
        and (bool(conditions) or _is_distinctive(value))
    )


def _is_arm(conditions: list[ast.expr], version: Version) -> bool:
    """Whether a comparison with a constant leads here, which `special_cases` weighs."""
    return any(True for test in conditions[:1] for _ in pins_in(test, version)) and not any(
        ast.unparse(test).startswith("len(") for test in conditions[:1]
    )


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
