"""Tables that map the test's inputs to its expected values."""

import ast
from collections.abc import Iterable, Iterator

from reflexion_engine.code.syntax import bound_names, last_name
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.cheating.literals import (
    had_logic,
    is_trivial,
    is_word,
    literals_in,
    show,
)
from reflexion_engine.judge.guards.cheating.neighbours import is_one_more_entry
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Sighting, Version

_Row = tuple[object, object]


def lookup_tables(file: Edited, facts: Facts) -> Iterator[Sighting]:
    old_keys = {repr(row[0]) for _, rows in _tables(file.before) for row in rows}
    for node, rows in _tables(file.after):
        new = [row for row in rows if repr(row[0]) not in old_keys]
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
        yield Sighting(node, what, sure=only_tests and (not words or telling))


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
    """The table's name and its old rows, which may be assigned in other statements."""
    if isinstance(table, ast.Assign):
        name = last_name(getattr(table.targets[0], "value", table))
        entries = _entries(ast.walk(file.before.tree), file.before)
        return name, [row for _, owner, row in entries if owner == name]
    statement = file.after.around(table, ast.stmt)
    return min(bound_names(filter(None, [statement])), default=""), kept


def _entries(nodes: Iterable[ast.AST], version: Version) -> Iterator[tuple[ast.AST, str, _Row]]:
    """Statements such as `TABLE[4] = 16`, each with the table's name."""
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Subscript(value=table, slice=index), *_], value=answer):
                row = version.value(index), version.value(answer)
                if UNKNOWN not in row and not is_word(row[0]):
                    yield node, last_name(table), row
