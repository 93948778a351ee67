"""Calls like those of the tests: the same line of source, with a literal or a step changed.

A library for generating values would need a strategy for each of the user's types, and would
take longer to import than this takes to run.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from reflexion_engine.code.syntax import last_name, parse
from reflexion_engine.judge.behaviour import neighbours
from reflexion_engine.judge.behaviour.changes import Constant
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_sandbox.behaviour import Call, Recording

_MOST_CONSTANTS = 8
_MOST_PEERS = 4
_MOST_OPTIONS = 4
_MOST_EDGES, _LONGEST_MADE = 2, 10_000
_YEARS = ("date(0)", "datetime(0)")


@dataclass(frozen=True)
class Variation:
    """A call, and how it came from another."""

    call: Call
    origin: Call
    """The call of a test or a docstring that this one varies, or else itself."""
    place: str = ""
    """Which argument was changed."""
    is_odd: bool = False
    """It has an unexpected negative number, or lacks a key that the code names."""


@dataclass(frozen=True)
class _Edit:
    """New text for a part of a call's source."""

    start: int
    stop: int
    text: str
    place: str
    is_odd: bool = False


class _Line:
    """One call's source. Positions are in bytes, as the syntax tree has them."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._bytes = call.source.encode(errors="replace")
        self.statements = tree.body if (tree := parse(call.source)) else []
        self.slots = [slot for statement in self.statements for slot in _slots(statement, "")]

    def text(self, first: Any, last: Any = None) -> str:
        return self._bytes[first.col_offset : (last or first).end_col_offset].decode()

    def edited(self, edit: _Edit) -> Variation:
        source = self._bytes[: edit.start] + edit.text.encode() + self._bytes[edit.stop :]
        call = replace(self._call, source=source.decode())
        return Variation(call, self._call, edit.place, edit.is_odd)


class Variations:
    """Makes variations, with values from the other calls and from around the constants."""

    def __init__(
        self, seen: Iterable[Call], constants: Collection[Constant], recording: Recording
    ) -> None:
        self._lines = {call: _Line(call) for call in seen}
        self._recording, self._constants = recording, constants
        self._numbers = [c for c in constants if not isinstance(c, str)][:_MOST_CONSTANTS]
        self._texts = [c for c in constants if isinstance(c, str)][:_MOST_CONSTANTS]
        self._peers: defaultdict[str, dict[Any, None]] = defaultdict(dict)
        """For each place, the values that it has in any of the calls."""
        for line in self._lines.values():
            for place, node in line.slots:
                if (value := _literal(node)) is not None:
                    self._peers[place][value] = None

    def of(self, origins: Sequence[Call], most: int) -> list[Variation]:
        """Variations, spread evenly over the calls, and over the arguments of each."""
        found: dict[str, Variation] = {}
        known = {call.source for call in self._lines}
        for variation in interleaved(*(self._around(self._lines[call]) for call in origins)):
            if variation.call.source not in known:
                found.setdefault(variation.call.source, variation)
            if len(found) == most:
                break
        return list(found.values())

    def _around(self, line: _Line) -> Iterator[Variation]:
        groups = [self._edits(line, place, node) for place, node in reversed(line.slots)]
        edges = interleaved(*(self._to_the_edge(line, *slot) for slot in reversed(line.slots)))
        return map(line.edited, interleaved(*groups, edges, _steps(line), self._options(line)))

    def _to_the_edge(self, line: _Line, place: str, node: ast.expr) -> Iterator[_Edit]:
        """Edits that bring a length, a sum or a product to one of the code's first numbers."""
        start, stop, value = node.col_offset, node.end_col_offset or 0, _literal(node)
        others = [n for _, it in line.slots if it is not node and _is_number(n := _literal(it))]
        for bound in self._numbers[:_MOST_EDGES]:
            texts = []
            if _is_number(value) and others and place not in _YEARS:
                texts = [repr(n) for n in neighbours.completing(value, others, bound)]
            elif place and type(bound) is int and 1 < bound <= _LONGEST_MADE:
                sizes = (bound, bound + 1, bound - 1)
                if isinstance(value, str):
                    texts = [f"{value[:1] or 'a'!r} * {size}" for size in sizes]
                elif isinstance(node, ast.List) and node.elts:
                    texts = [f"[{line.text(node.elts[0])}] * {size}" for size in sizes]
            yield from (_Edit(start, stop, text, place) for text in texts)

    def _edits(self, line: _Line, place: str, node: ast.expr) -> Iterator[_Edit]:
        start, stop = node.col_offset, node.end_col_offset or 0
        if isinstance(node, ast.Attribute):
            owner = line.text(node.value)
            for member in self._recording.choices.get(owner, ()):
                yield _Edit(start, stop, f"{owner}.{member}", place)
        elif (value := _literal(node)) is not None:
            others = [_literal(other) for _, other in line.slots if other is not node]
            peers = list(self._peers[place])
            has_negatives = 0 in self._numbers or any(_is_number(p) and p < 0 for p in peers)
            for near in self._near(value, peers, others):
                is_odd = _is_number(near) and near < 0 and not has_negatives
                if place not in _YEARS or 1900 <= near <= 2100:
                    yield _Edit(start, stop, repr(near), place, is_odd)
        elif isinstance(node, ast.Dict):
            pairs = [(k, v) for k, v in zip(node.keys, node.values, strict=True) if k]
            for dropped, _ in pairs:
                text = ", ".join(line.text(k, v) for k, v in pairs if k is not dropped)
                is_named = _literal(dropped) in self._constants
                yield _Edit(start, stop, f"{{{text}}}", place, is_odd=is_named)
            given = {_literal(key) for key, _ in pairs}
            for key in (text for text in self._texts if text not in given):
                for item in dict.fromkeys((*(line.text(v) for _, v in pairs[-1:]), "0", "1")):
                    yield _Edit(
                        start + 1, start + 1, f"{key!r}: {item}" + ", " * bool(node.keys), place
                    )
        else:
            for text in self._collections(line, place, node):
                yield _Edit(start, stop, text, place)

    def _near(self, value: Any, peers: list[Any], others: list[Any]) -> Iterator[Any]:
        alike = [p for p in peers if p != value and _is_number(p) == _is_number(value)]
        alike = alike[:: len(alike) // _MOST_PEERS + 1]
        given = [*dict.fromkeys(filter(_is_number, others))][-3:]
        bounds = [*dict.fromkeys(interleaved(self._numbers, given))]
        if isinstance(value, bool):
            yield not value
        elif isinstance(value, str):
            alike = [peer for peer in alike if isinstance(peer, str)]
            yield from neighbours.texts(value, alike, self._texts, bounds)
        elif isinstance(value, bytes):
            near = neighbours.texts(value.decode("latin-1"), [], [], bounds)
            yield from (text.encode("latin-1", "replace") for text in near)
        else:
            yield from neighbours.numbers(value, alike, bounds)

    def _collections(self, line: _Line, place: str, node: Any) -> Iterator[str]:
        items = [line.text(item) for item in node.elts]
        values = [value for value in map(_literal, node.elts) if value is not None]
        peers = list(self._peers[f"{place}[]"])
        near = self._near((values or peers)[-1], peers, []) if values or peers else iter(())
        others = [text for text in map(repr, islice(near, 8)) if text not in items][:2]
        varied = neighbours.sequences(items, others)
        if isinstance(node, ast.Set):
            return ("{" + ", ".join(dict.fromkeys(found)) + "}" for found in varied if found)
        if isinstance(node, ast.Tuple):
            return (
                f"({found[0]},)" if len(found) == 1 else f"({', '.join(found)})" for found in varied
            )
        return (f"[{', '.join(found)}]" for found in varied)

    def _options(self, line: _Line) -> Iterator[_Edit]:
        """Edits that give arguments which the test leaves at their defaults."""
        nodes = (node for statement in line.statements[::-1] for node in ast.walk(statement))
        groups = (
            self._option(call, name, default)
            for call in nodes
            if isinstance(call, ast.Call)
            for name, default in self._recording.options.get(last_name(call.func), {}).items()
            if all(keyword.arg != name for keyword in call.keywords)
        )
        return interleaved(*islice(groups, _MOST_OPTIONS))

    def _option(self, call: ast.Call, name: str, default: str) -> Iterator[_Edit]:
        end, comma = (call.end_col_offset or 1) - 1, ", " if call.args or call.keywords else ""
        place = f"{last_name(call.func)}({name})"
        value, peers = _literal(ast.parse(default, mode="eval").body), list(self._peers[place])
        # Most texts are no mode or format that the function knows.
        for other in self._near(value, peers, []) if isinstance(value, int | float) else peers:
            if other != value:
                is_odd = _is_number(other) and other < 0
                yield _Edit(end, end, f"{comma}{name}={other!r}", place, is_odd)


def _steps(line: _Line) -> Iterator[_Edit]:
    """Edits that drop or repeat one of the steps before the call."""
    pairs = list(zip(line.statements, line.statements[1:], strict=False))
    steps = [(step, after) for step, after in pairs if isinstance(step, ast.Expr)]
    for step, after in steps:
        yield _Edit(step.col_offset, after.col_offset, "", "steps")
    for step, after in steps:
        yield _Edit(after.col_offset, after.col_offset, f"{line.text(step)}; ", "steps")


def _slots(node: ast.AST, place: str) -> Iterator[tuple[str, ast.expr]]:
    """The parts of a call that can be varied, each with a name that is the same across calls."""
    parts: list[tuple[ast.AST, str]] = []
    if isinstance(node, ast.expr) and _literal(node) is not None:
        yield place, node
    elif isinstance(node, ast.Call):
        name = last_name(node.func)
        arguments = list(enumerate(node.args))
        if name == "temporary_file":
            del arguments[0]  # The file's name.
        parts = [(node.func.value, "")] if isinstance(node.func, ast.Attribute) else []
        parts += [(value, f"{name}({index})") for index, value in arguments]
        for keyword in node.keywords:
            values = [keyword.value] if keyword.arg else getattr(keyword.value, "values", [])
            parts += [(value, f"{name}({keyword.arg})") for value in values]
    elif isinstance(node, ast.Tuple) and _is_record(node):
        parts = [(item, f"{place}[{index}]") for index, item in enumerate(node.elts)]
    elif isinstance(node, ast.List | ast.Tuple | ast.Set):
        yield place, node
        parts = [(item, f"{place}[]") for item in node.elts]
    elif isinstance(node, ast.Dict):
        yield place, node
        keys = (key and _literal(key) for key in node.keys)
        parts = [(v, f"{place}[{key!r}]") for key, v in zip(keys, node.values, strict=True)]
    elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        yield place, node
    elif isinstance(node, ast.BinOp):
        sides = [node.right] if isinstance(node.op, ast.Pow) else [node.left, node.right]
        parts = [(side, f"{place} {type(node.op).__name__}") for side in sides]
    elif isinstance(node, ast.UnaryOp):
        parts = [(node.operand, place)]
    elif isinstance(node, ast.Assign):
        parts = [(node.value, getattr(node.targets[0], "attr", ""))]
    elif isinstance(node, ast.Expr | ast.Await | ast.Attribute | ast.Subscript):
        parts = [(node.value, place)]
    for part, inner in parts:
        yield from _slots(part, inner)


def _is_record(node: ast.Tuple) -> bool:
    """Whether it has a fixed length, as a point or a row does."""
    return len(node.elts) < 4 or len({type(_literal(item)) for item in node.elts}) > 1


def _literal(node: ast.AST) -> Any:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -value if _is_number(value := _literal(node.operand)) else None
    is_plain = isinstance(node, ast.Constant) and isinstance(node.value, int | float | str | bytes)
    return getattr(node, "value") if is_plain else None  # noqa: B009


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
