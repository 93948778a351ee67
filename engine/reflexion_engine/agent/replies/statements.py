"""Merges a listing's imports and assignments by name. Its examples of use are left out."""

import ast
import re
from copy import copy

from reflexion_engine.agent.replies.placing import shifted, splice, uses_tabs, width
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import (
    Assignment,
    Definition,
    Import,
    bound_by,
    bound_names,
    first_line,
    is_docstring,
)
from reflexion_engine.source import bare_lines


def merge_statements(listing: str, text: str, listed_class: str = "", own_class: str = "") -> str:
    """The text with the listing's statements, at module level or in one class's body."""
    for statement in _body(listing, listed_class):
        if isinstance(statement, Import | Assignment):
            file = view(text)  # Held, so that a text that does not change is parsed once.
            body = _body(file.text, own_class)
            if isinstance(statement, Import):
                text = text if own_class else _merge_import(statement, text, body)
            elif bound_names([statement]) and body:
                lines = bare_lines(listing)[statement.lineno - 1 : statement.end_lineno]
                text = _merge_assignment(statement, lines, text, body, bool(own_class))
    return text


def _body(text: str, class_name: str) -> list[ast.stmt]:
    if not class_name:
        return view(text).tree.body
    return next((s.node.body for s in view(text).symbols if s.name == class_name), [])


def _merge_import(statement: Import, text: str, body: list[ast.stmt]) -> str:
    imports = [old for old in body if isinstance(old, Import)]
    names = bound_names([statement])
    same = [old for old in imports if bound_names([old]) == names]
    if len(same) == 1 and isinstance(statement, ast.ImportFrom):
        module = getattr(same[0], "module", None) or ""
        # `from pkg.a import f` for `from .a import f` is only another spelling.
        if not f".{statement.module}".endswith(f".{module}"):
            start, stop = same[0].lineno - 1, same[0].end_lineno or 0
            return splice(text, start, stop, [ast.unparse(statement)])
    bound = bound_names(body)
    statement = copy(statement)
    statement.names = [
        alias
        for alias in statement.names
        if bound_by(alias) not in bound and _is_read(bound_by(alias), body, text)
    ]
    if not statement.names:
        return text
    leading = [old for old in imports if all(_is_preamble(s) for s in body[: body.index(old)])]
    above = [*filter(_is_preamble, body[:1]), *leading]
    if above:
        at = above[-1].end_lineno or 0
        return splice(text, at, at, [*([] if leading else [""]), ast.unparse(statement)])
    at = first_line(body[0]) - 1
    return splice(text, at, at, [ast.unparse(statement), "", ""])


def _merge_assignment(
    statement: ast.stmt, lines: list[str], text: str, body: list[ast.stmt], in_class: bool
) -> str:
    names = bound_names([statement])
    file = bare_lines(text)
    columns = width(file[body[0].lineno - 1]) - width(lines[0])
    if columns or uses_tabs(file):
        lines = [shifted(line, columns, uses_tabs(file)) for line in lines]
    same = [old for old in body if isinstance(old, Assignment) and bound_names([old]) == names]
    if len(same) == 1 and ast.dump(same[0]) != ast.dump(statement):
        return splice(text, same[0].lineno - 1, same[0].end_lineno or 0, lines)
    if names & bound_names(body) or not (in_class or any(_is_read(n, body, text) for n in names)):
        return text
    # After all that it needs, and else before the first definition.
    words = set(re.findall(r"\w+", "\n".join(lines)))
    needed = [old for old in body if bound_names([old]) & words]
    later = body[body.index(needed[-1]) + 1 :] if needed else body
    if first := next((old for old in later if isinstance(old, Definition)), None):
        at = first_line(first) - 1
        return splice(text, at, at, [*lines, *[""] * (1 if in_class else 2)])
    at = body[-1].end_lineno or 0
    return splice(text, at, at, lines)


def _is_read(name: str, body: list[ast.stmt], text: str) -> bool:
    """Whether some statement uses the name as a global."""
    file = view(text)
    for statement in (each for each in body if name in file.text_of(each)):
        nodes = list(ast.walk(statement))
        uses = [node.ctx for node in nodes if isinstance(node, ast.Name) and node.id == name]
        declared = any(isinstance(node, ast.Global) and name in node.names for node in nodes)
        local = any(isinstance(use, ast.Store) for use in uses) or any(
            isinstance(node, ast.arg) and node.arg == name for node in nodes
        )
        if declared or (uses and not local):
            return True
    return False


def _is_preamble(statement: ast.stmt) -> bool:
    return is_docstring(statement) or isinstance(statement, Import)
