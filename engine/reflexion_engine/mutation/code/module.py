"""Edits to the nodes of a file that keep everything else as it is."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import (
    Function,
    Located,
    first_line,
    last_line,
    last_name,
)
from reflexion_engine.mutation.candidate import Edit
from reflexion_engine.mutation.code.precedence import precedence_needed, precedence_of
from reflexion_engine.source import line_ending

_OPERATOR = re.compile(r"#.*|(not\s+in|is\s+not|[^\s()\\#]+)")
_BLANK = " \t\r\n"


class Modules:
    """The project's files, each indexed when first asked for."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._modules: dict[str, Module] = {}

    def __getitem__(self, path: str) -> "Module":
        if path not in self._modules:
            self._modules[path] = Module(path, self.project.view(path))
        return self._modules[path]


class Module:
    """Writes edits to a file. One that is broken, or is not Python, has an empty tree."""

    def __init__(self, path: str, file: PythonFile) -> None:
        self.path = path
        self.text, self.lines, self._starts = file.text, file.lines, file.line_starts
        self.newline = line_ending(file.text)
        self.file = file = file if path.endswith(".py") else PythonFile("")
        self.tree, self.statements = file.tree, file.statements
        self.parents, self.ancestors = file.parents, file.ancestors

    def functions_around(self, node: ast.AST) -> list[Function]:
        """The functions that hold the node, the innermost first."""
        return [outer for outer in self.ancestors(node) if isinstance(outer, Function)]

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = (value for _, value in ast.iter_fields(self.parents[statement]))
        return next(value for value in fields if isinstance(value, list) and statement in value)

    def line_start(self, line: int) -> int:
        return self._starts[min(line - 1, len(self.lines))]

    def line_at(self, offset: int) -> int:
        return max(min(bisect_right(self._starts, offset), len(self.lines)), 1)

    def start(self, node: Located) -> int:
        return self._offset(node.lineno, node.col_offset)

    def stop(self, node: Located) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def source(self, node: Located) -> str:
        return self.text[self.start(node) : self.stop(node)]

    def outer_span(self, node: Located) -> tuple[int, int]:
        """The node with the parentheses that group it."""
        start, stop = self.start(node), self.stop(node)
        parent = self.parents.get(node)
        opened = self.stop(parent.func) if isinstance(parent, ast.Call) else len(self.text)
        call_bracket = self.text.find("(", opened) if opened <= start else -1
        while True:
            left, right = start - 1, stop
            while left > 0 and self.text[left] in _BLANK:
                left -= 1
            while right < len(self.text) - 1 and self.text[right] in _BLANK:
                right += 1
            grouped = left >= 0 and self.text[left] + self.text[right : right + 1] == "()"
            if not grouped or left == call_bracket:
                return start, stop
            start, stop = left, right + 1

    def grouped(self, node: Located) -> str:
        start, stop = self.outer_span(node)
        return self.text[start:stop]

    def edit(self, start: int, stop: int, text: str) -> Edit:
        return Edit(self.path, start, stop, text)

    def rewrite(self, node: Located, text: str) -> Edit:
        return self.edit(self.start(node), self.stop(node), text)

    def replace(self, node: ast.expr, text: str) -> Edit:
        """Put another expression in the node's place, in parentheses only if it needs them."""
        start, stop = self.outer_span(node)
        needed = precedence_needed(node, self.parents[node])
        bare = precedence_of(text) >= needed
        if start == self.start(node):
            return self.rewrite(node, text if bare else f"({text})")
        were_needed = precedence_of(self.source(node)) < needed
        if bare and were_needed and "\n" not in text and not self.text[start - 1].isalnum():
            return self.edit(start, stop, text)
        return self.rewrite(node, text)

    def swap(self, first: ast.expr, second: ast.expr) -> tuple[Edit, Edit]:
        return self.replace(first, self.source(second)), self.replace(second, self.source(first))

    def operator(self, left: ast.expr, right: ast.expr, text: str) -> Edit:
        """Replace the operator that stands between two operands."""
        start, stop = self.stop(left), self.start(right)
        match = next(m for m in _OPERATOR.finditer(self.text, start, stop) if m[1])
        if text[0].isalpha():
            before, after = self.text[match.start() - 1], self.text[match.end()]
            text = text if before in _BLANK else f" {text}"
            text = text if after in _BLANK else f"{text} "
        return self.edit(match.start(), match.end(), text)

    def rename(self, node: ast.Name | ast.Attribute, name: str) -> Edit:
        stop = self.stop(node)
        return self.edit(stop - len(last_name(node)), stop, name)

    def drop(self, items: list[Located], index: int) -> Edit:
        """Remove one of several items with the comma or operator beside it."""
        spans = [self.outer_span(item) for item in items]
        if index:
            return self.edit(spans[index - 1][1], spans[index][1], "")
        return self.edit(spans[0][0], spans[1][0], "")

    def indent(self, statement: ast.stmt) -> str | None:
        """The statement's indentation, or None if it shares its lines with another."""
        before = self.text[self.line_start(statement.lineno) : self.start(statement)]
        after = self.text[self.stop(statement) : self.line_span(statement)[1]].strip()
        return None if before.strip() or after[:1] not in ("", "#") else before

    def line_span(self, statement: ast.stmt) -> tuple[int, int]:
        return self.line_start(first_line(statement)), self.line_start(last_line(statement) + 1)

    def insert_lines(self, line: int, indent: str, lines: list[str]) -> Edit:
        """New lines before a line, which may be the one after the last."""
        at = self.line_start(line)
        if at and self.text[at - 1] not in "\r\n":
            return self.edit(at, at, "".join(self.newline + indent + text for text in lines))
        return self.edit(at, at, "".join(indent + text + self.newline for text in lines))

    def reindent(self, statement: ast.stmt, old: str, new: str) -> list[Edit]:
        numbers = range(first_line(statement), last_line(statement) + 1)
        starts = (self.line_start(n) for n in numbers if self.lines[n - 1].strip())
        return [self.edit(at, at + len(old), new) for at in starts if self.text.startswith(old, at)]

    def own_nodes(self, statement: ast.stmt) -> Iterator[ast.AST]:
        """A statement and its expressions, without annotations or the statements inside it."""
        pending: list[ast.AST] = [statement]
        while pending:
            node = pending.pop()
            yield node
            for field, value in ast.iter_fields(node):
                if field in ("annotation", "returns", "ctx"):
                    continue
                for child in reversed(value) if isinstance(value, list) else [value]:
                    is_own = isinstance(child, ast.AST) and not isinstance(child, ast.stmt)
                    if is_own and (not isinstance(node, ast.JoinedStr) or self._is_placed(child)):
                        pending.append(child)

    def _is_placed(self, part: ast.AST) -> bool:
        """Whether an f-string part's position is right. Before Python 3.12 it can be wrong."""
        if not isinstance(part, ast.FormattedValue):
            return False
        written = self.source(part.value).replace('"', "'")
        return "".join(written.split()) == "".join(ast.unparse(part.value).split())

    def _offset(self, line: int, column: int) -> int:
        """The offset in the text of a line and a column. Columns count UTF-8 bytes."""
        text = self.lines[line - 1]
        if not text.isascii():
            column = len(text.encode("utf-8", "replace")[:column].decode("utf-8", "ignore"))
        return self._starts[line - 1] + column
