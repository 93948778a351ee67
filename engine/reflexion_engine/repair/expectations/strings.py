"""Changes the value of a string literal, and as little else of it as can be."""

import ast
import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from reflexion_engine.code.syntax import expression
from reflexion_engine.source import indent_of

_TOKEN = re.compile(r"""(?s)#[^\r\n]*|([rRbBuU]{0,2})(\"\"\"|'''|"|')((?:\\\r\n|\\.|.)*?)\2""")
_UNIT = re.compile(
    r"(?s)\\(?:x\w\w|u\w{4}|U\w{8}|N\{[^}]*\}|[0-7]{1,3}|\r\n|[\n\\'\"abfnrtv])|\r\n|."
)
_WORD = re.compile(r"(?s)\w+| +|.")


class _Unit(NamedTuple):
    """One character of the value, and where it is written."""

    start: int
    stop: int
    token: re.Match[str]


def spelt(value: str | bytes, quote: str) -> str:
    prefix = "b" if isinstance(value, bytes) else ""
    text = _as_text(value)
    if quote in text and (other := "'" if quote == '"' else '"') not in text:
        quote = other
    return f"{prefix}{quote}{_escaped(text, prefix, quote, '')}{quote}"


def respelt(source: str, new: str | bytes, newline: str) -> str:
    """One or more adjacent literals with a new value, in the same quotes, escapes and lines."""
    tokens = [token for token in _TOKEN.finditer(source) if token[2]]
    characters = list(_characters(tokens))
    old, units = "".join(it for it, _ in characters), [unit for _, unit in characters]
    text = source
    for start, stop, addition in reversed(list(_changes(old, _as_text(new))) if units else []):
        first = units[start] if stop > start or not start else units[start - 1]
        place = first.start if stop > start or not start else first.stop
        for unit in reversed(units[start:stop]):
            text = text[: unit.start] + text[unit.stop :]
        prefix, quote = first.token[1].lower(), first.token[2]
        text = text[:place] + _escaped(addition, prefix, quote, newline) + text[place:]
    return text if _value(text) == new else spelt(new, tokens[0][2][0])


def transplanted(whole: str, old: str, new: str) -> str | None:
    """The text that gives `new` when stripped or dedented, as `whole` gives `old`."""
    if whole == old:
        return new
    if old.replace(old.strip(), "") == new.replace(new.strip(), ""):
        old, new = old.strip(), new.strip()
    indents = (indent_of(line) for line in whole.split("\n")[1:] if line.strip())
    for margin in ("", min(indents, key=len, default="")):
        before, after = (re.sub(r"\n(?=.)", f"\n{margin}", text) for text in (old, new))
        if before and whole.replace(before, "", 1).strip() == "":
            return whole.replace(before, after, 1)
    return None


def _as_text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _value(source: str) -> object:
    with suppress(ValueError):
        return ast.literal_eval(expression(f"({source})") or "None")
    return None


def _characters(tokens: list[re.Match[str]]) -> Iterator[tuple[str, _Unit]]:
    for token in tokens:
        is_raw = "r" in token[1].lower()
        for piece in re.finditer(r"(?s)\r\n|." if is_raw else _UNIT, token[3]):
            value: object = piece[0].replace("\r\n", "\n")
            if piece[0][0] == "\\" and len(piece[0]) > 1:
                value = _value(f"'{value}'")
            if value:
                start = token.start(3)
                yield str(value)[0], _Unit(start + piece.start(), start + piece.end(), token)


def _changes(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    starts = [0, *accumulate(map(len, before))]
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > 2000)
    for tag, start, stop, first, last in matcher.get_opcodes():
        if tag != "equal":
            yield starts[start], starts[stop], "".join(after[first:last])


def _escaped(text: str, prefix: str, quote: str, newline: str) -> str:
    def escape(character: str) -> str:
        if character == "\n" and len(quote) == 3:
            return newline
        if "r" in prefix:
            return character
        if character == quote:
            return f"\\{character}"
        return (ascii if "b" in prefix else repr)(character)[1:-1]

    return "".join(map(escape, text))
