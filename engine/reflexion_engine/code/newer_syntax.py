"""Parses syntax that is newer than the Python that runs the engine.

Each new construct is respelt as an older one that leaves every line and column where it was.
The standard parser reads that, and the stand-ins are then turned into the nodes that they mean.
What this Python has no node for, such as type parameters, is kept as text in a field `newer`
of the statement, so that `ast.dump` still tells two versions apart.
"""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from reflexion_engine.source import split_lines

_NAME = r"[\w\x80-\xff]+"
_STRING = r"""(?:(?<![\w\x80-\xff])(?P<prefix>(?i:[rbuft]{1,2})))?(?P<quote>'{3}|"{3}|'|")"""
_TOKEN = re.compile(
    rf"#[^\r\n]*|{_STRING}|!=|(?P<mark>[][(){{}}:!,])"
    rf"|\b(?:def|class)[ \t]+{_NAME}[ \t]*(?P<generic>)(?=\[)"
    rf"|\b(?P<alias>type[ \t]+({_NAME})[ \t]*)(?=\[|=(?!=))"
    r"|\b(?P<handler>except)\b|\blazy[ \t]+(?P<lazy>import|from)\b"
)
_NEXT_STRING = re.compile(rf"[ \t]*(?:\\\r?\n[ \t]*)*{_STRING}")
_NEXT_STRING_IN_BRACKETS = re.compile(rf"(?:\s|\\\r?\n|#[^\r\n]*+)*+{_STRING}")
_IN_PLAIN_TEXT = re.compile(r"""\\(?:\r\n|.)|['"]""", re.DOTALL)
_IN_FORMATTED_TEXT = re.compile(r"""\\N\{[\w -]+\}|\\[^{}]|['"{}]""")
_IN_RAW_FORMATTED_TEXT = re.compile(r"""\\[^{}]|['"{}]""")
_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_SPEC_MARK = re.compile(r"[{}]")


def parse_newer(text: str) -> ast.Module:
    """The text's tree. Raises SyntaxError, with the line, if it is broken in any Python."""
    older = _Respelling(text)
    tree = ast.parse(older.text())
    older.restore(tree)
    return tree


class _Respelling:
    def __init__(self, text: str) -> None:
        # One character for each byte, because that is what a tree's columns count.
        self._source = text.encode().decode("latin-1")
        self._older = list(self._source)
        self._line_starts = [0, *accumulate(map(len, split_lines(self._source)))]
        self._strings: dict[int, str] = {}
        """By offset, each formatted string with `_` in place of its expressions."""
        self._handlers: set[int] = set()
        self._newer: dict[int, str] = {}
        self._code(0, "")

    def text(self) -> str:
        return _decoded("".join(self._older))

    def restore(self, tree: ast.Module) -> None:
        marks = sorted({*self._strings, *self._handlers, *self._newer})

        def visit(node: Any) -> Any:
            if isinstance(node, ast.stmt | ast.expr):
                first = min(map(self._start, (node, *getattr(node, "decorator_list", ()))))
                stop = self._line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
                inside = marks[bisect_left(marks, first) : bisect_left(marks, stop)]
                if not inside:
                    return node
            for name, value in ast.iter_fields(node):
                if isinstance(value, list):
                    value[:] = [visit(v) if isinstance(v, ast.AST) else v for v in value]
                elif isinstance(value, ast.AST):
                    setattr(node, name, visit(value))
            if isinstance(node, ast.Set) and self._start(node) in self._strings:
                return _formatted(node, self._strings[self._start(node)])
            if isinstance(node, ast.ExceptHandler) and self._start(node) in self._handlers:
                node.type = node.type and _exceptions(node.type)
            elif isinstance(node, ast.stmt) and (own := [at for at in inside if at in self._newer]):
                newer = list(map(self._newer.pop, own))
                vars(node).update(_fields=(*node._fields, "newer"), newer=newer)
            return node

        visit(tree)

    def _start(self, node: ast.stmt | ast.expr | ast.ExceptHandler) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def _code(self, at: int, ends: str, commas: list[int] | None = None) -> int:
        """Respell up to the first of `ends` that is outside brackets, and return its offset."""
        depth = 0
        while token := _TOKEN.search(self._source, at):
            start, at = token.span()
            if mark := token["mark"]:
                if not depth and mark in ends:
                    return start
                if not depth and mark == "," and commas is not None:
                    commas.append(start)
                depth += _NESTING.get(mark, 0)
            elif token["quote"]:
                at = self._adjacent_strings(token, in_brackets=depth > 0 or "}" in ends)
            elif token["handler"]:
                at = self._handler(start, at)
            elif token["lazy"]:
                self._replace(start, at, token["lazy"], newer=True)
            elif token["alias"] or token["generic"] is not None:
                if self._source[at] == "[":
                    at = self._code(at + 1, "]") + 1
                name = token[0].split()[1] if token["alias"] else ""
                self._replace(start if name else token.end(), at, name, newer=True)
        if ends:
            raise self._error(at)
        return at

    def _handler(self, start: int, at: int) -> int:
        """Respells `except A, B:` as `except A| B:`."""
        commas: list[int] = []
        colon = self._code(at, ":", commas)
        for comma in commas:
            self._older[comma] = "|" if self._source[comma + 1 : colon].strip() else " "
            self._handlers.add(start)
        return colon

    def _adjacent_strings(self, first: re.Match[str], in_brackets: bool) -> int:
        """Respells `f"{a} and {b}"` as `{_[a] [b]}`."""
        following = _NEXT_STRING_IN_BRACKETS if in_brackets else _NEXT_STRING
        fields: list[tuple[int, int]] = []
        start, outlines, prefixes = first.start(), [], ""
        opening: re.Match[str] | None = first
        while opening:
            prefix = (opening["prefix"] or "").lower()
            at, known = opening.start("quote"), len(fields)
            stop = self._string(opening.end(), prefix, opening["quote"], fields)
            outline = prefix.replace("t", "f")
            for left, right in fields[known:]:
                outline, at = f"{outline}{self._source[at:left]}{{_", right
            outlines.append(outline + self._source[at:stop])
            prefixes += prefix
            opening = following.match(self._source, stop)
        if "t" in prefixes:
            self._newer[start] = "template"
        if fields or "t" in prefixes:
            self._strings[start] = _decoded(f"({' '.join(outlines)})")
            at = start
            for left, right in fields:
                self._replace(at, left, "")
                self._older[left], at = "[", right
            self._replace(at, stop, "")
            for _, right in fields:
                self._older[right] = "]"
            self._older[start : start + 2], self._older[stop - 1] = "{_", "}"
        return stop

    def _string(self, at: int, prefix: str, quote: str, fields: list[tuple[int, int]]) -> int:
        """Reads a string, and returns the offset after its closing quote."""
        marks = _IN_PLAIN_TEXT
        if {"f", "t"} & set(prefix):
            marks = _IN_RAW_FORMATTED_TEXT if "r" in prefix else _IN_FORMATTED_TEXT
        start = at
        while mark := marks.search(self._source, at):
            if self._source.startswith(quote, mark.start()):
                return mark.start() + len(quote)
            at = mark.end()
            if mark[0] == "{":
                at = at + 1 if self._source.startswith("{", at) else self._field(at, fields)
        raise self._error(start)

    def _field(self, start: int, fields: list[tuple[int, int]]) -> int:
        """Reads a replacement field into `fields`, and returns the offset after its `}`."""
        at = self._code(start, "}:!")
        expression = self._source[start:at].rstrip()
        fields.append((start - 1, start + len(expression) - 1 if expression.endswith("=") else at))
        while mark := _SPEC_MARK.search(self._source, at):
            if mark[0] == "}":
                return mark.end()
            at = self._field(mark.end(), fields)
        raise self._error(start)

    def _replace(self, start: int, stop: int, text: str, newer: bool = False) -> None:
        """Writes `text` over a span, padded with spaces. Line breaks become continuation lines."""
        if newer:
            self._newer[start] = "".join(self._source[start:stop].split())
        for at, character in enumerate(self._source[start:stop], start):
            if character not in "\r\n":
                self._older[at] = text[at - start : at - start + 1] or " "
            elif self._source[at - 1 : at + 1] != "\r\n":
                self._older[at] = f"\\{character}"

    def _error(self, at: int) -> SyntaxError:
        line = min(bisect_right(self._line_starts, at), len(self._line_starts) - 1)
        return SyntaxError("this is never closed", ("<unknown>", line, 1, ""))


def _decoded(text: str) -> str:
    return text.encode("latin-1").decode()


def _formatted(stand_in: ast.Set, outline: str) -> ast.expr:
    values, chain = [], stand_in.elts[0]
    while isinstance(chain, ast.Subscript):
        values.append(chain.slice)
        chain = chain.value
    try:
        string = ast.parse(outline, mode="eval").body
    except SyntaxError as error:
        error.lineno = stand_in.lineno
        raise
    for part in ast.walk(string):
        ast.copy_location(part, stand_in)
    for field in list(_fields(string)):
        field.value = values.pop()
    return string


def _fields(string: ast.expr | None) -> Iterator[ast.FormattedValue]:
    for part in getattr(string, "values", ()):
        if isinstance(part, ast.FormattedValue):
            yield part
            yield from _fields(part.format_spec)


def _exceptions(stand_in: Any) -> ast.expr:
    kinds, rest = [], stand_in
    while isinstance(rest, ast.BinOp):
        kinds.append(rest.right)
        rest = rest.left
    return ast.copy_location(ast.Tuple([rest, *reversed(kinds)], ast.Load()), stand_in)
