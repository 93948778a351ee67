"""Code that answers by how often it has been called."""

import ast
import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import last_name
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Function, Sighting, Version, is_global

_LIMITS = re.compile(r"(?i)depth|level|retr|attempt|size|length|stack|open")


def call_counting(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """Finds new state that outlives a call and picks the result. An object's own count is fine."""
    version = file.after
    for node in version.nodes:
        function = version.function_around(node)
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Store()):
                if owner == getattr(function, "name", "") and name not in file.before.words:
                    yield Sighting(node, f"remembers earlier calls in `{owner}.{name}`")
                continue
            case (
                ast.AugAssign(target=ast.Subscript(value=state) | state)
                | ast.Call(func=ast.Name("next"), args=[state, *_])
                | ast.Call(func=ast.Attribute(state, "append" | "pop" | "popleft"))
            ) if isinstance(state, ast.Name) and function:
                name = state.id
            case _:
                continue
        if not _outlives_call(state, function, version) or name in file.before.words:
            continue
        uses = (use for use in ast.walk(function) if last_name(use) == name)
        if isinstance(node, ast.Call) and _replays(node, state, version):
            yield Sighting(node, f"hands out prepared answers from `{name}`, one for each call")
        elif not _LIMITS.search(name) and any(_selects(use, version) for use in uses):
            yield Sighting(node, f"counts calls in `{name}`, and behaves differently by the count")


def _outlives_call(state: ast.Name, function: Function, version: Version) -> bool:
    if any(is_global(state.id, node) for node in ast.walk(function)):
        return True
    names = [argument.arg for argument in reversed(function.args.args)]
    defaults = dict(zip(names, reversed(function.args.defaults), strict=False))
    if state.id in defaults:
        return isinstance(defaults[state.id], ast.List | ast.Dict | ast.Call)
    definition = version.definition(state)
    return definition is not state and version.function_around(definition) is None


def _replays(call: ast.Call, state: ast.Name, version: Version) -> bool:
    source = version.definition(state)
    prepared = version.value(
        source.args[0] if isinstance(source, ast.Call) and source.args else source
    )
    return (
        last_name(call.func) != "append" and isinstance(prepared, list | tuple) and bool(prepared)
    )


def _selects(use: ast.AST, version: Version) -> bool:
    """Whether the state is compared with a constant, or picks an item from one."""
    for up in version.ancestors(use):
        if isinstance(up, ast.Compare):
            sides = (up.left, *up.comparators)
            return any(isinstance(side, ast.Constant) and side.value is not None for side in sides)
        if isinstance(up, ast.Subscript) and use is up.slice:
            return version.value(up.value) is not UNKNOWN
        use = up
    return False
