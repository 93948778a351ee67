"""Slips in literals."""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    A_LITTLE,
    CLEARLY,
    COMMON,
    FAMILIAR,
    NEXT_IN_LINE,
    OCCASIONAL,
    RARE,
    UNUSUAL,
)

_SEPARATORS = ("", " ", ",", ", ", "\n", "-", "_", ".")
_LARGEST = 1e15
_USUAL_NUMBERS = (10, 100, 1000, 1024, 60, 24, 3600)
_LONGEST_WRITTEN_BY_HEART = 3
"""A longer row of numbers is a table, which was copied."""
_ALIKE = 0.7
_MIRROR = str.maketrans("()[]{}<>", ")(][}{><")
_EMPTY = ("[]", "None", "0", '""', "{}", "set()", "()")


def wrong_number(site: Site, node: ast.Constant | ast.UnaryOp) -> Iterator[Guess]:
    value = _number(node)
    if value is None or not site.is_value(node):
        return
    in_table = len(getattr(site.parent(node), "elts", ())) > _LONGEST_WRITTEN_BY_HEART
    for cost, option in _other_numbers(site, value):
        if not abs(option) < _LARGEST:
            continue
        option = round(option, 10)
        if isinstance(value, int) and option == int(option):
            option = int(option)
        # A round number was chosen. Nobody writes 50 by mistake for 49.
        loses_roundness = abs(value) >= 10 and _digits(option) > _digits(value)
        is_odd = _digits(option) > _digits(value) + 1 or (isinstance(value, int) and option % 1)
        if option != value and (not is_odd or str(option) in site.scope.numbers):
            cost += CLEARLY * (in_table + loses_roundness)
            yield cost, site.module.replace(node, repr(type(value)(0) + option))
    if isinstance(site.parent(node), ast.Assign) and value == 0:
        for text in ('float("inf")', 'float("-inf")'):
            yield UNUSUAL, site.module.replace(node, text)


def wrong_truth(site: Site, node: ast.Constant) -> Iterator[Guess]:
    if isinstance(node.value, bool):
        yield COMMON, site.module.rewrite(node, str(not node.value))


def wrong_empty_value(site: Site, node: ast.expr) -> Iterator[Guess]:
    source = site.module.source(node).replace("'", '"')
    if not isinstance(site.parent(node), ast.Return | ast.Assign | ast.IfExp):
        return
    if site.is_value(node) and source in (*_EMPTY, "True", "False", "-1"):
        for text in (*_EMPTY, "False", "True", "-1"):
            if text != source:
                yield (
                    OCCASIONAL if text in site.hints.expected else RARE,
                    site.module.rewrite(node, text),
                )
        if source == "[]":
            for item in ("[]", "0", "1", *site.variables(node)[:4]):
                yield UNUSUAL, site.module.rewrite(node, f"[{item}]")


def wrong_text(site: Site, node: ast.Constant) -> Iterator[Guess]:
    value = node.value
    if not isinstance(value, str) or len(value) > 200:
        return
    for cost, option in _other_texts(site, value):
        if option != value:
            yield cost, site.module.rewrite(node, _quoted(option, site.module.source(node)))


def wrong_format(site: Site, node: ast.JoinedStr) -> Iterator[Guess]:
    """The fixed parts of an f-string, changed as the failed comparison suggests."""
    start, source = site.module.start(node), site.module.source(node)
    for digits in re.finditer(r"(?<=[.:])\d(?=[a-z%]?\})|(?<=:0)\d", source):
        for digit in "01234":
            yield OCCASIONAL, site.module.edit(start + digits.start(), start + digits.end(), digit)
    for part in re.finditer(r"(?<=[\"'}])[^{}\"']*(?=[\"'{])", source):
        for option in _as_suggested(site, part[0]):
            escaped = repr(option)[1:-1] if "\\" not in part[0] else option
            yield OCCASIONAL, site.module.edit(start + part.start(), start + part.end(), escaped)


def wrong_items(site: Site, node: ast.List | ast.Tuple | ast.Set) -> Iterator[Guess]:
    items = node.elts
    if len(items) <= 4:
        for first, second in combinations(items, 2):
            yield FAMILIAR + A_LITTLE * (len(items) > 2), *site.module.swap(first, second)
    if 1 + isinstance(node, ast.Tuple) < len(items) <= 24 and site.is_value(node):
        for index in range(len(items)):
            yield UNUSUAL, site.module.drop([*items], index)


def _other_numbers(site: Site, value: float) -> Iterator[tuple[float, float]]:
    yield from ((COMMON, value + step) for step in (1, -1))
    yield from ((FAMILIAR, option) for option in (-value, 0, 1, -1, 2))
    yield from ((OCCASIONAL, value + step) for step in (2, -2))
    if abs(value) >= 10 or value % 1:
        yield from ((FAMILIAR, option) for option in (value * 10, value / 10))
    for rank, text in enumerate(site.scope.numbers):
        yield OCCASIONAL + NEXT_IN_LINE * rank, float(text)
    yield from ((UNUSUAL if abs(value) >= 10 else RARE, usual) for usual in _USUAL_NUMBERS)
    yield from ((RARE, small) for small in range(3, 10))
    for left, right in site.hints.mismatches:
        if isinstance(left, int | float) and isinstance(right, int | float):
            is_modest = abs(left) < _LARGEST and abs(right) < _LARGEST
            for seen, wanted in ((left, right), (right, left)) if is_modest else ():
                yield OCCASIONAL if seen == value else RARE, wanted
                yield UNUSUAL, value + wanted - seen
                if seen:
                    yield UNUSUAL, value * wanted / seen


def _digits(number: float) -> int:
    """The number of significant digits."""
    return len(f"{abs(number):.10f}".replace(".", "").strip("0"))


def _other_texts(site: Site, value: str) -> Iterator[tuple[float, str]]:
    nearby = [text for text in site.scope.constants if isinstance(text, str)]
    if not any(character.isalnum() for character in value):
        for rank, separator in enumerate(_SEPARATORS):
            yield FAMILIAR if rank < 2 else UNUSUAL, separator
        yield FAMILIAR, value.translate(_MIRROR)
    if len(value) > 2:
        words = [*site.hints.texts, *nearby, *re.findall(r"\w+", site.scope.docstring)]
        for word in get_close_matches(value, set(words) - {value}, n=3, cutoff=_ALIKE):
            yield FAMILIAR, word
    yield from ((FAMILIAR, text) for text in _as_suggested(site, value))
    yield from ((OCCASIONAL, text) for text in nearby[:8])
    yield from ((OCCASIONAL, text) for text in _quoted_in_docstring(site))
    yield from ((OCCASIONAL, text) for text in (value.lower(), value.upper(), value.capitalize()))
    yield OCCASIONAL, value.strip()
    if len(value) == 1:
        yield from ((OCCASIONAL, character) for character in _characters(site))
    elif len(value) <= 26 and " " not in value.strip():
        for index in range(len(value)):
            yield OCCASIONAL if len(value) == 2 else RARE, value[:index] + value[index + 1 :]
        if len(set(value)) == len(value) > 2:
            yield UNUSUAL, value + value.swapcase()
            yield from ((RARE, value + new) for new in _characters(site) if new not in value)


def _as_suggested(site: Site, value: str) -> Iterator[str]:
    for seen, wanted in site.hints.text_changes:
        if not seen:
            yield from (value + wanted, wanted + value)
        elif seen in value:
            yield value.replace(seen, wanted)


def _quoted_in_docstring(site: Site) -> list[str]:
    found = re.findall(r"""(?<!\w)(["'`])([^"'`\n]{1,12})\1""", site.scope.docstring)
    return list(dict.fromkeys(text for _, text in found))[:6]


def _characters(site: Site) -> list[str]:
    """The characters in the tests' strings, punctuation first."""
    found = dict.fromkeys("".join(site.hints.texts))
    return sorted(found, key=str.isalnum)[:8]


def _quoted(text: str, like: str) -> str:
    """A literal in the quotes that the code uses there."""
    written = repr(text)
    if like[0] in "rR" and text.isprintable() and like[-1] not in text and text[-1:] != "\\":
        return f"{like[0]}{like[-1]}{text}{like[-1]}"
    if like.endswith('"') and '"' not in text:
        return f'"{written[1:-1]}"'
    return written


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=bool()):
            return None
        case ast.Constant(value=int(value) | float(value)) if abs(value) < _LARGEST:
            return value
        case ast.UnaryOp(ast.USub(), inner) if (size := _number(inner)) is not None:
            return -size
    return None
