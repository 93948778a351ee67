"""Recognises code that is the same but for its layout, comments and the prose of docstrings."""

import ast
import hashlib
from contextlib import suppress

from reflexion_engine.code.python_file import versions
from reflexion_engine.code.syntax import Definition
from reflexion_engine.patch import FileChange, Patch


def fingerprint(patch: Patch) -> str:
    """A short text that is equal for patches with the same effect."""
    effects = [(change.path, found) for change in patch.changes if (found := effect(change))]
    return hashlib.sha256(ascii(effects).encode()).hexdigest()[:16]


def effect(change: FileChange) -> tuple[str, ...]:
    """What the file means after the change: its tree, or its text if it has none.
    It is empty if the file meant the same before."""
    old, new = ((text or "").replace("\r\n", "\n") for text in (change.before, change.after))
    before, after = versions(change)
    if change.path.endswith(".py") and not after.error:
        with suppress(RecursionError, ValueError):
            old, new = old if before.error else meaning(before.tree), meaning(after.tree)
    return () if old == new and change.before is not None else (new,)


def meaning(value: object) -> str:
    """A syntax tree as text, without the docstrings that hold no examples."""
    if isinstance(value, list):
        return f"[{','.join(map(meaning, value))}]"
    if not isinstance(value, ast.AST):
        return repr(value)
    fields = dict(ast.iter_fields(value))
    if isinstance(value, ast.Module | Definition):
        docstring = ast.get_docstring(value, clean=False)
        fields["body"] = value.body if docstring is None or ">>>" in docstring else value.body[1:]
    return type(value).__name__ + meaning(list(fields.values()))
