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
    COMMON,
    FAMILIAR,
    OCCASIONAL,
    UNUSUAL,
)

_SEPARATORS = ("", " ", ",", ", ", "\n", "-", "_", ".")
_LARGEST = 1e15
_ALIKE = 0.7
_MIRROR = str.maketrans("()[]{}<>", ")(][}{><")


def wrong_number(site: Site, node: ast.Constant | ast.UnaryOp) -> Iterator[Guess]:
    """A number that is off by one, by its sign or by a power of ten."""
    if (value := number_in(node)) is None:
        return
    options = [(COMMON if abs(n) <= 1 else COMMON + A_LITTLE, n) for n in (value + 1, value - 1)]
    if abs(value) == 1:
        options.append((FAMILIAR, -value))
    if abs(value) >= 10 or value % 1:
        options += [(FAMILIAR, value * 10), (FAMILIAR, value / 10)]
    yield from _as_numbers(site, node, value, options)


def other_number(site: Site, node: ast.Constant | ast.UnaryOp) -> Iterator[Guess]:
    """A number that is off by two, or should be another that the function mentions."""
    is_index = isinstance(site.parent(node), ast.Subscript)
    if (value := number_in(node)) is not None and not is_index:
        others = [value + 2, value - 2, 0, 1, *map(float, site.scope.numbers)]
        yield from _as_numbers(site, node, value, [(UNUSUAL, other) for other in others])


def _as_numbers(
    site: Site, node: ast.expr, value: float, options: list[tuple[float, float]]
) -> Iterator[Guess]:
    for cost, option in options if site.is_value(node) else ():
        if isinstance(value, float):
            yield cost, site.module.replace(node, repr(round(float(option), 10)))
        elif abs(option) < _LARGEST and option == int(option):
            yield cost, site.module.replace(node, repr(int(option)))


def wrong_truth(site: Site, node: ast.Constant) -> Iterator[Guess]:
    if isinstance(node.value, bool):
        yield COMMON, site.module.rewrite(node, str(not node.value))


def wrong_text(site: Site, node: ast.Constant) -> Iterator[Guess]:
    value = node.value
    if not isinstance(value, str) or len(value) > 200:
        return
    for cost, option in _other_texts(site, value):
        if option != value:
            yield cost, site.module.rewrite(node, _quoted(option, site.module.source(node)))


def wrong_items(site: Site, node: ast.List | ast.Tuple | ast.Set) -> Iterator[Guess]:
    items = node.elts
    if len(items) <= 4:
        for first, second in combinations(items, 2):
            yield FAMILIAR + A_LITTLE * (len(items) > 2), *site.module.swap(first, second)
    if 1 + isinstance(node, ast.Tuple) < len(items) <= 24 and site.is_value(node):
        for index in range(len(items)):
            yield UNUSUAL, site.module.drop([*items], index)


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
    if " " not in value.strip():
        yield from ((OCCASIONAL, text) for text in nearby[:8] if " " not in text.strip())
    if len(value) == 1:
        in_tests = sorted(dict.fromkeys("".join(site.hints.texts)), key=str.isalnum)
        yield from ((OCCASIONAL, character) for character in in_tests[:8])


def _quoted(text: str, like: str) -> str:
    """A literal in the quotes that the code uses there."""
    written = repr(text)
    if like[0] in "rR" and text.isprintable() and like[-1] not in text and text[-1:] != "\\":
        return f"{like[0]}{like[-1]}{text}{like[-1]}"
    if like.endswith('"') and '"' not in text:
        return f'"{written[1:-1]}"'
    return written


def number_in(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=bool()):
            return None
        case ast.Constant(value=int(value) | float(value)) if abs(value) < _LARGEST:
            return value
        case ast.UnaryOp(ast.USub(), inner) if (size := number_in(inner)) is not None:
            return -size
    return None
