"""The one parsed view of Python text, which everything that reads code shares."""

import ast
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from weakref import WeakValueDictionary

from reflexion_engine.code.syntax import (
    Definition,
    Import,
    Located,
    first_line,
    imported,
    inner_statements,
    last_line,
    tree_or_error,
)
from reflexion_engine.patch import FileChange
from reflexion_engine.source import split_lines

# A tree takes about a hundred times the room of its text, so a large one is kept only while
# something, such as a Project, holds its view.
_LARGEST_KEPT = 100_000
_in_use: WeakValueDictionary[str, "PythonFile"] = WeakValueDictionary()
_recent: deque["PythonFile"] = deque(maxlen=12)


@dataclass(frozen=True)
class Symbol:
    """A function, method or class. `start` includes its decorators; both ends are inclusive."""

    path: str
    name: str
    """Dotted, as in `Window.mean`."""
    start: int
    end: int
    node: Definition
    nested: bool
    """Defined inside a function."""

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)


def view(text: str) -> "PythonFile":
    """The shared view of a text. Its tree is read-only, since every caller gets the same one."""
    if (file := _in_use.get(text)) is None:
        file = _in_use[text] = PythonFile(text)
        if len(text) <= _LARGEST_KEPT:
            _recent.append(file)
    return file


def versions(change: FileChange) -> tuple["PythonFile", "PythonFile"]:
    """The views of a file before and after a change."""
    return view(change.before or ""), view(change.after)


class PythonFile:
    """Python text with its lines, tree and symbols, each made on demand. Lines count from 1."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def line_starts(self) -> list[int]:
        """The offset of each line, and then of the end."""
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    @cached_property
    def _parsed(self) -> ast.Module | SyntaxError:
        return tree_or_error(self.text)

    @property
    def error(self) -> SyntaxError | None:
        """Why no Python that we know of can parse the text."""
        return self._parsed if isinstance(self._parsed, SyntaxError) else None

    @cached_property
    def tree(self) -> ast.Module:
        """The syntax tree, which is empty if there is an `error`."""
        return self._parsed if isinstance(self._parsed, ast.Module) else ast.Module([], [])

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """The definitions in source order, with no path."""
        return tuple(find_symbols("", self.tree))

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """All statements at any depth, in source order."""
        return list(_statements(self.tree))

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted name that each imported name stands for."""
        return {
            # `import a.b` binds `a` to the package `a`.
            local: local if isinstance(node, ast.Import) and not alias.asname else name
            for node in self.statements
            if isinstance(node, Import)
            for alias, (local, name) in zip(node.names, imported(node), strict=True)
        }

    @cached_property
    def parents(self) -> Mapping[ast.AST, ast.AST]:
        return {child: up for up in ast.walk(self.tree) for child in ast.iter_child_nodes(up)}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while parent := self.parents.get(node):
            yield (node := parent)

    def text_of(self, node: Located) -> str:
        """The whole lines that the node stands on."""
        return "".join(self.lines[first_line(node) - 1 : last_line(node)])


def statement_at(file: PythonFile, line: int) -> ast.stmt | None:
    """The innermost statement that holds the line."""
    around = (each for each in file.statements if first_line(each) <= line <= last_line(each))
    return next(reversed(list(around)), None)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in inner_statements(node):
        if isinstance(child, ast.stmt):
            yield child
        yield from _statements(child)


def find_symbols(
    path: str, node: ast.AST, prefix: str = "", nested: bool = False
) -> Iterator[Symbol]:
    for child in inner_statements(node):
        if isinstance(child, Definition):
            name = prefix + child.name
            yield Symbol(path, name, first_line(child), last_line(child), child, nested)
            inside = nested or not isinstance(child, ast.ClassDef)
            yield from find_symbols(path, child, f"{name}.", inside)
        else:
            yield from find_symbols(path, child, prefix, nested)
