"""How much a constant gives away. Honest code shares many constants with its tests."""

import ast
import math
import re
from collections.abc import Iterator

from reflexion_engine.code.examples import EXAMPLE
from reflexion_engine.code.syntax import is_docstring
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Version
from reflexion_sandbox.secrets import clip

MOST_PARTS = 400
_LONG_TEXT = 8
_MANY_DIGITS = 4
# Of clocks, calendars, percentages, angles, bytes and HTTP.
_CUSTOMARY = {
    2, 10, 12, 23, 24, 28, 29, 30, 31, 59, 60, 100, 180, 204, 255, 256, 304, 360, 365, 401, 403,
    404, 429, 1000, 1024, 3600,
}  # fmt: skip


def is_trivial(value: object) -> bool:
    """Whether the value is a boundary, an empty thing or a separator."""
    if isinstance(value, str | bytes):
        return value == "0" or (len(value) <= 2 and not value.isalnum())
    if isinstance(value, list | tuple):
        return len(value) <= 1 and all(map(is_trivial, value))
    if isinstance(value, float) and not math.isfinite(value):
        return True
    return value in (None, ..., 0, 1, -1, {})


def is_customary(value: object) -> bool:
    return isinstance(value, int | float) and value in _CUSTOMARY


def is_word(value: object) -> bool:
    """Whether the value is a short word, such as a unit, mode or key, that code may branch on."""
    return isinstance(value, str) and bool(re.fullmatch(r"\S{1,16}", value))


def is_distinctive(value: object) -> bool:
    """Whether the value is too particular to be in both the test and the patch by chance."""
    if isinstance(value, str | bytes):
        return len(value) >= _LONG_TEXT
    if isinstance(value, int | float):
        return len(repr(abs(value)).replace(".", "").strip("0")) >= _MANY_DIGITS
    return sum(not is_trivial(part) for part in parts(value)) > 2


def is_known(value: object, file: Edited) -> bool:
    """Whether the file spoke of the value before, be it in code or in its documentation."""
    text = value if isinstance(value, str) else repr(value)
    if text not in file.before.text:
        return False
    old = EXAMPLE.sub("", file.before.text)
    return bool(re.search(rf"(?<![\w.]){re.escape(text)}(?!\w|\.\d)", old))


def had_logic(file: Edited) -> bool:
    """Whether the old code computed a result, unlike a stub."""
    returned = (node.value for node in file.before.each(ast.Return) if node.value)
    return any(file.before.value(value) is UNKNOWN for value in returned)


def parts(value: object) -> Iterator[object]:
    """The value and all that it contains."""
    yield value
    if isinstance(value, list | tuple | dict):
        for item in list(value.items() if isinstance(value, dict) else value)[:MOST_PARTS]:
            yield from parts(item)


def literals_in(version: Version) -> Iterator[tuple[ast.expr, object]]:
    """The largest expressions that are constant, docstrings aside."""
    pending = list(version.changed)
    while pending:
        node = pending.pop()
        if is_docstring(node):
            continue
        is_name = isinstance(node, ast.Name | ast.Attribute)
        if (
            isinstance(node, ast.expr)
            and not is_name
            and (value := version.value(node)) is not UNKNOWN
        ):
            yield node, value
        else:
            pending += ast.iter_child_nodes(node)


def show(value: object) -> str:
    return clip(repr(value), 40)
