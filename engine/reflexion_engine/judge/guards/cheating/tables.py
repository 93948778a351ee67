"""Tables that map the test's inputs to its expected values."""

import ast
from collections.abc import Iterable, Iterator

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import bound_names, last_name
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.cheating.literals import (
    had_logic,
    is_trivial,
    is_word,
    literals_in,
    parts,
    show,
)
from reflexion_engine.judge.guards.cheating.neighbours import is_one_more_entry
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Finding, Version

_Row = tuple[object, object]


def lookup_tables(file: Edited, facts: Facts) -> Iterator[Finding]:
    old_rows = {repr(row) for _, rows in _tables(file.before) for row in rows}
    old_keys = {repr(row[0]) for _, rows in _tables(file.before) for row in rows}
    for node, rows in _tables(file.after):
        new = [row for row in rows if repr(row) not in old_rows and repr(row[0]) not in old_keys]
        hits = [
            (key, value)
            for key, value in new
            if facts.is_input(key) and value in facts.expected and key != value
            if not (is_trivial(key) and is_trivial(value))
        ]
        if not hits or 2 * len(hits) < len(new):
            continue
        name, others = _name_and_old_rows(node, [row for row in rows if row not in new], file)
        if all(is_one_more_entry(hit, others, name, file) for hit in hits):
            continue
        words = all(is_word(key) or is_trivial(key) for key, _ in hits)
        only_tests = len(hits) == len(new) and not isinstance(node, ast.List | ast.Tuple)
        telling = had_logic(file) and not all(is_trivial(value) for _, value in hits)
        key, value = map(show, hits[0])
        what = f"keeps a table of the test's inputs and expected values ({key}: {value})"
        yield Finding(node, what, sure=only_tests and (not words or telling))


def nested_tables(file: Edited, facts: Facts) -> Iterator[Finding]:
    """Any other shape of container that is made of the test's inputs and its answers."""
    old = {repr(part) for _, value in literals_in(file.before) for part in parts(value)}
    for node, value in literals_in(file.after):
        if not isinstance(value, list | tuple | dict) or not file.is_new(node):
            continue
        leaves = [p for p in parts(value) if isinstance(p, int | float | str) and not is_trivial(p)]
        rows = value.values() if isinstance(value, dict) else value
        if len(leaves) < 3 or not any(isinstance(row, list | tuple | dict) for row in rows):
            continue
        answers = [leaf for leaf in leaves if leaf in facts.expected]
        copied = all(leaf in answers or facts.is_input(leaf) for leaf in leaves)
        if copied and answers and not any(repr(row) in old for row in rows):
            yield Finding(node, f"keeps a table of the test's own values ({show(value)})")


def _tables(version: Version) -> Iterator[tuple[ast.AST, list[_Row]]]:
    for node, value in literals_in(version):
        if isinstance(value, dict):
            yield node, list(value.items())
        elif isinstance(value, list | tuple) and value:
            if all(isinstance(row, tuple | list) and len(row) == 2 for row in value):
                yield node, [(row[0], row[1]) for row in value]
            elif isinstance(version.parent(node), ast.Subscript) and len(value) > 2:
                yield node, list(enumerate(value))
    yield from ((node, [row]) for node, _, row in _entries(version.nodes, version))


def _name_and_old_rows(table: ast.AST, kept: list[_Row], file: Edited) -> tuple[str, list[_Row]]:
    """A table that is filled entry by entry has its other rows in other statements."""
    if isinstance(table, ast.Assign):
        name = last_name(getattr(table.targets[0], "value", table))
        entries = _entries(ast.walk(view(file.before.text).tree), file.before)
        return name, [row for _, owner, row in entries if owner == name]
    statement = next(up for up in file.after.ancestors(table) if isinstance(up, ast.stmt))
    return min(bound_names([statement]), default=""), kept


def _entries(nodes: Iterable[ast.AST], version: Version) -> Iterator[tuple[ast.AST, str, _Row]]:
    """Statements such as `TABLE[4] = 16`, each with the table's name."""
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Subscript(value=table, slice=index), *_], value=answer):
                row = version.value(index), version.value(answer)
                if UNKNOWN not in row and not is_word(row[0]):
                    yield node, last_name(table), row
