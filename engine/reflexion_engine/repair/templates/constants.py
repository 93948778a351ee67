"""Slips in literals."""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from reflexion_engine.repair.candidate import Guess
from reflexion_engine.repair.code.site import Site

_SEPARATORS = ("", " ", ",", ", ", "\n", "-", "_", ".")
_LARGEST = 1e15
_MIRROR = str.maketrans("()[]{}<>", ")(][}{><")
_EMPTY = ("[]", "None", "0", '""', "{}", "set()", "()")


def wrong_number(site: Site, node: ast.Constant | ast.UnaryOp) -> Iterator[Guess]:
    value = _number(node)
    if value is None or not site.is_value(node):
        return
    options = [(1.6, value + 1), (1.6, value - 1), (2.2, -value)]
    options += [(2.4, small) for small in (0, 1, -1, 2)] + [(3.0, value + 2), (3.0, value - 2)]
    options += [(2.8, value * 10), (2.8, value / 10)] if abs(value) >= 10 or value % 1 else []
    options += [(2.8 + 0.06 * rank, float(text)) for rank, text in enumerate(site.scope.numbers)]
    options += [(3.4, usual) for usual in (10, 100)] + [(4.2, small) for small in range(3, 10)]
    for left, right in site.hints.mismatches:
        if isinstance(left, int | float) and isinstance(right, int | float):
            is_modest = abs(left) < _LARGEST and abs(right) < _LARGEST
            for seen, wanted in ((left, right), (right, left)) if is_modest else ():
                options += [(2.6 if seen == value else 3.8, wanted), (3.4, value + wanted - seen)]
                if seen:
                    options.append((3.4, value * wanted / seen))
    in_table = len(getattr(site.parent(node), "elts", ())) > 3
    for cost, option in options:
        if not abs(option) < _LARGEST:
            continue
        option = round(option, 10)
        if isinstance(value, int) and option == int(option):
            option = int(option)
        if option != value and len(repr(option)) <= len(repr(value)) + 4:
            yield cost + in_table, site.module.replace(node, repr(type(value)(0) + option))
    if isinstance(site.parent(node), ast.Assign) and value == 0:
        for text in ('float("inf")', 'float("-inf")'):
            yield 3.6, site.module.replace(node, text)


def wrong_truth(site: Site, node: ast.Constant) -> Iterator[Guess]:
    if isinstance(node.value, bool):
        yield 1.4, site.module.rewrite(node, str(not node.value))


def wrong_empty_value(site: Site, node: ast.expr) -> Iterator[Guess]:
    source = site.module.source(node).replace("'", '"')
    if not isinstance(site.parent(node), ast.Return | ast.Assign | ast.IfExp):
        return
    if site.is_value(node) and source in (*_EMPTY, "True", "False", "-1"):
        for text in (*_EMPTY, "False", "True", "-1"):
            if text != source:
                yield 2.8 if text in site.hints.expected else 3.8, site.module.rewrite(node, text)
        if source == "[]":
            for item in ("[]", "0", "1", *site.variables(node)[:4]):
                yield 3.6, site.module.rewrite(node, f"[{item}]")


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
            yield 2.6, site.module.edit(start + digits.start(), start + digits.end(), digit)
    for part in re.finditer(r"(?<=[\"'}])[^{}\"']*(?=[\"'{])", source):
        for option in _as_suggested(site, part[0]):
            escaped = repr(option)[1:-1] if "\\" not in part[0] else option
            yield 2.6, site.module.edit(start + part.start(), start + part.end(), escaped)


def wrong_items(site: Site, node: ast.List | ast.Tuple | ast.Set) -> Iterator[Guess]:
    items = node.elts
    if len(items) <= 4:
        for first, second in combinations(items, 2):
            yield 2.0 if len(items) == 2 else 2.5, *site.module.swap(first, second)
    if 1 + isinstance(node, ast.Tuple) < len(items) <= 24 and site.is_value(node):
        for index in range(len(items)):
            yield 3.1, site.module.drop([*items], index)


def missing_item(site: Site, node: ast.List | ast.Tuple | ast.Set) -> Iterator[Guess]:
    values = [item.value for item in node.elts if isinstance(item, ast.Constant)]
    if len(values) < 2 or len(values) != len(node.elts):
        return
    last = site.module.source(node.elts[-1])
    if all(isinstance(value, str) for value in values):
        texts = [*_quoted_in_docstring(site), *site.hints.texts[:8], *_characters(site)]
        options = [_quoted(text, last) for text in texts if text not in values]
    else:
        options = [str(number) for number in range(13) if number not in values]
    for option in options:
        yield 4.2, site.module.rewrite(node.elts[-1], f"{last}, {option}")


def _other_texts(site: Site, value: str) -> Iterator[tuple[float, str]]:
    nearby = [text for text in site.scope.constants if isinstance(text, str)]
    if not any(character.isalnum() for character in value):
        for rank, separator in enumerate(_SEPARATORS):
            yield 2.0 if rank < 2 else 3.4, separator
        yield 2.0, value.translate(_MIRROR)
    if len(value) > 2:
        words = [*site.hints.texts, *nearby, *re.findall(r"\w+", site.scope.docstring)]
        for word in get_close_matches(value, set(words) - {value}, n=3, cutoff=0.7):
            yield 2.0, word
    yield from ((2.4, text) for text in _as_suggested(site, value))
    yield from ((2.8, text) for text in nearby[:8])
    yield from ((3.0, text) for text in _quoted_in_docstring(site))
    yield from ((2.8, text) for text in (value.lower(), value.upper(), value.capitalize()))
    yield 2.8, value.strip()
    if len(value) == 1:
        yield from ((3.0, character) for character in _characters(site))
    elif len(value) <= 26 and " " not in value.strip():
        for index in range(len(value)):
            yield 2.6 if len(value) == 2 else 3.8, value[:index] + value[index + 1 :]
        if len(set(value)) == len(value) > 2:
            yield 3.4, value + value.swapcase()
            yield from ((4.4, value + new) for new in _characters(site) if new not in value)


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
    """Those in the tests' strings, punctuation first."""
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
