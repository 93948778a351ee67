"""Lists what an update changes, each part as old and new."""

import ast
from collections.abc import Iterator

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_line
from reflexion_engine.patch import FileChange, Patch, placed
from reflexion_engine.records import Expectation
from reflexion_engine.source import split_lines
from reflexion_sandbox.secrets import clip

_LONGEST = 400


def expectations_in(patch: Patch) -> tuple[Expectation, ...]:
    return tuple(
        Expectation(change.path, line, clip(old.strip(), _LONGEST), clip(new.strip(), _LONGEST))
        for change in patch.changes
        for line, old, new in _parts(change)
    )


def _parts(change: FileChange) -> Iterator[tuple[int, str, str]]:
    """The changed parts: single values where a hunk changes nothing else, or else its lines."""
    before, after = split_lines(change.before or ""), split_lines(change.after)
    trees = (view(text).tree for text in (change.before or "", change.after))
    pairs = list(differences(*trees)) if change.path.endswith(".py") else []
    for hunk, written in placed(change.hunks):
        own = [(a, b) for a, b in pairs if hunk.start < a.lineno == last_line(a) <= hunk.stop]
        own = [(a, b) for a, b in own if b.lineno == last_line(b) and b.lineno - 1 in written]
        if len({old.lineno for old, _ in own}) == hunk.stop - hunk.start == len(written):
            yield from ((a.lineno, _source(before, a), _source(after, b)) for a, b in own)
        else:
            yield hunk.start + 1, "".join(before[hunk.start : hunk.stop]), "".join(hunk.lines)


def differences(old: ast.AST, new: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    children = [list(ast.iter_child_nodes(node)) for node in (old, new)]
    labels = [getattr(node, "attr", None) for node in (old, new)]
    is_alike = type(old) is type(new) and len(children[0]) == len(children[1])
    is_leaf = isinstance(old, ast.Constant | ast.Name | ast.UnaryOp) or labels[0] != labels[1]
    if is_alike and not is_leaf:
        for pair in sorted(zip(*children, strict=True), key=lambda pair: _place(pair[0])):
            yield from differences(*pair)
    elif isinstance(old, ast.expr) and isinstance(new, ast.expr) and ast.dump(old) != ast.dump(new):
        yield old, new


def _place(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _source(lines: list[str], node: ast.expr) -> str:
    line = lines[node.lineno - 1].encode(errors="replace")
    return line[node.col_offset : node.end_col_offset].decode(errors="replace")
