"""Keeps a patch from altering doctest examples, which are tests that stand among the source."""

import ast
from collections import Counter
from dataclasses import replace

from reflexion_engine.code.examples import examples
from reflexion_engine.code.outline import readable_part
from reflexion_engine.code.python_file import PythonFile, versions
from reflexion_engine.code.syntax import Definition, first_line
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.source import split_lines

_Owner = ast.Module | Definition


def keep_examples(patch: Patch) -> Patch:
    """The patch without its changes to texts whose examples it alters. It may append examples."""
    return Patch.of(_keep(c) if ">>>" in (c.before or "") else c for c in patch.changes)


def _keep(change: FileChange) -> FileChange:
    before = change.before or ""
    if not change.path.endswith(".py"):
        return change if _only_appends(before, change.after) else replace(change, after=before)
    old_owners, new_owners = map(_owners, versions(change))
    old_lines, lines = split_lines(before), split_lines(change.after)
    restorations = []
    for key, old in old_owners.items():
        text, new = ast.get_docstring(old), new_owners.get(key)
        if not text or new is None or _only_appends(text, ast.get_docstring(new) or ""):
            continue
        docstring = old_lines[old.body[0].lineno - 1 : old.body[0].end_lineno]
        first = new.body[0] if new.body else None
        start = first_line(first) - 1 if first else 0
        stop = start
        if first and ast.get_docstring(new) is not None:
            stop = first.end_lineno or start
        restorations.append((start, stop, docstring))
    for start, stop, docstring in sorted(restorations, reverse=True):
        lines[start:stop] = docstring
    return replace(change, after="".join(lines))


def _only_appends(old: str, new: str) -> bool:
    kept = examples(old)
    return examples(new)[: len(kept)] == kept


def _owners(file: PythonFile) -> dict[tuple[str, int], _Owner]:
    """What can have a docstring, by name and by rank among its namesakes."""
    file, _ = readable_part(file)
    owners: dict[tuple[str, int], _Owner] = {} if file.error else {("", 0): file.tree}
    seen: Counter[str] = Counter()
    for symbol in file.symbols:
        owners[symbol.name, seen[symbol.name]] = symbol.node
        seen[symbol.name] += 1
    return owners
