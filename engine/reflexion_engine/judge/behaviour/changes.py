"""Which functions and module-level names a set of patches touches, and the constants in them."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import PythonFile, Symbol, versions, view
from reflexion_engine.code.syntax import (
    Assignment,
    Function,
    Import,
    bound_by,
    inner_statements,
    is_docstring,
    last_line,
    last_name,
    names_in,
    parameters,
)
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.guards.folding import fold
from reflexion_engine.judge.reading.function import own_parts
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.behaviour import Line, Spans

Constant = int | float | str
_LONGEST_CONSTANT = 24
_PATTERN = re.compile(r"\[.+-.+\]|\\[dsw]|\(\?|%\S*[sdfr]|\{.*\}")
"""Matches a regular expression or a format, which is no example of an input."""


class ChangedCode:
    """The functions that some patches change, with those that use a changed name."""

    def __init__(self, project: Project, patches: Sequence[Patch]) -> None:
        self._project = project
        self._functions: defaultdict[str, set[str]] = defaultdict(set)
        self.names: set[str] = set()
        """Changed constants, imports and class attributes, and whatever is computed from them."""
        self._constants: defaultdict[tuple[str, str] | None, list[Constant]] = defaultdict(list)
        """The constants by file and function, changed lines first. The key None is for `names`."""
        changes = [c for patch in patches for c in patch.changes if c.path.endswith(".py")]
        changes = [change for change in changes if not is_read_only(project, change.path)]
        self._files = [(change, *versions(change)) for change in changes]
        for change, before, after in self._files:
            self._note_changes(change.path, after, change.added_lines)
            self._note_changes(change.path, before, change.removed_lines)
        for change, before, after in self._files:
            self._note_dependants(change.path, after)
            self._note_dependants(change.path, before)

    def functions(self, patch: Patch) -> list[tuple[str, Symbol]]:
        """The changed functions as they stand with this patch, each with its file."""
        found = []
        for path, names in self._functions.items():
            file = view(change.after) if (change := patch.get(path)) else self._project.view(path)
            found += [(path, s) for s in file.symbols if s.name in names and _is_outer(s)]
        return found

    def spans(self, patch: Patch) -> Spans:
        spans: dict[str, list[tuple[int, int]]] = {path: [] for path in self._functions}
        for path, symbol in self.functions(patch):
            spans[path].append((symbol.start, symbol.end))
        return spans

    def constants(self, patch: Patch, function: Line) -> list[Constant]:
        """What the function that starts at this line may compare its arguments with."""
        names = [(path, s.name) for path, s in self.functions(patch) if (path, s.start) == function]
        own = [value for name in names for value in self._constants[name]]
        # Those of other changed functions may decide whether this one is reached.
        nearby = [v for key, values in self._constants.items() if key for v in values]
        return list(dict.fromkeys([*interleaved(self._constants[None], own), *nearby]))

    def no_longer_read(self, patch: Patch) -> list[str]:
        """Parameters, and attributes of theirs, that a function read before the patch only."""
        old = {(path, symbol.name): symbol.node for path, symbol in self.functions(Patch())}
        pairs = ((old.get((path, s.name)), s.node) for path, s in self.functions(patch))
        return sorted(x for was, now in pairs if was for x in _inputs(was) - _inputs(now))

    def _note_changes(self, path: str, file: PythonFile, lines: frozenset[int]) -> None:
        functions = self._functions[path]
        for symbol in file.symbols:
            last = symbol.node.body[0].lineno - 1 if symbol.is_class else symbol.end
            if symbol.nested or lines.isdisjoint(range(symbol.start, last + 1)):
                continue
            inside = (s.name for s in file.symbols if s.name.startswith(f"{symbol.name}."))
            functions.update([symbol.name], inside)
            self._constants[path, symbol.name] += _constants_in(symbol.node, lines)
        for statement in _loose_statements(file.tree):
            if not lines.isdisjoint(range(statement.lineno, last_line(statement) + 1)):
                self.names.update(_bound(statement))
                self._constants[None] += _constants_in(statement, lines)

    def _note_dependants(self, path: str, file: PythonFile) -> None:
        functions = self._functions[path]
        assignments = [s for s in _loose_statements(file.tree) if isinstance(s, Assignment)]
        for statement in assignments:
            if _used(statement) & (self.names | functions):
                self.names.update(_bound(statement))
        for symbol in filter(_is_outer, file.symbols):
            if symbol.name in functions or (self.names and self.names & _used(symbol.node)):
                functions.add(symbol.name)
                used = _used(symbol.node)
                for node in (symbol.node, *(s for s in assignments if used & _bound(s))):
                    self._constants[path, symbol.name] += _constants_in(node)


def constants_at(file: PythonFile, statement: ast.stmt) -> list[Constant]:
    """The constants in a statement, without its blocks, and those of the names that it uses."""
    parts = own_parts(statement)
    used = set[str]().union(*map(_used, parts))
    assignments = (each for each in file.statements if isinstance(each, Assignment))
    named = [each for each in assignments if used & _bound(each)]
    plain = [each for each in named if each.value and not names_in(each.value)]
    return [constant for node in (*parts, *plain) for constant in _constants_in(node)]


def _constants_in(node: ast.AST, lines: frozenset[int] | None = None) -> Iterator[Constant]:
    for part in _without_messages(node):
        if isinstance(part, ast.Constant | ast.BinOp) and (lines is None or part.lineno in lines):
            match fold(part):
                case str(text) if 0 < len(text) <= _LONGEST_CONSTANT and not _PATTERN.search(text):
                    yield text
                case int(number) | float(number) if type(number) is not bool and abs(number) < 1e40:
                    yield number


def _is_outer(symbol: Symbol) -> bool:
    return not symbol.nested and not symbol.is_class


def _loose_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """The simple statements that run on import."""
    for child in inner_statements(node):
        if next(inner_statements(child), None) is None and isinstance(child, ast.stmt):
            yield child
        elif not isinstance(child, Function):
            yield from _loose_statements(child)


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Import):
        return set(map(bound_by, statement.names))
    if isinstance(statement, ast.Expr):
        return _used(getattr(getattr(statement.value, "func", None), "value", ast.Pass()))
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    return set().union(*map(_used, targets))


def _inputs(function: ast.AST) -> set[str]:
    given = parameters(function) if isinstance(function, Function) else []
    nodes = list(ast.walk(function))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    read = (n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and n not in called)
    return {ast.unparse(n) for n in read if last_name(getattr(n, "value", n)) in given}


def _used(node: ast.AST) -> set[str]:
    return set(map(last_name, ast.walk(node))) - {""}


def _without_messages(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that may tell of inputs: no docstring, annotation, index, remainder or error."""
    yield node
    skipped = [getattr(node, "annotation", None), getattr(node, "returns", None)]
    if isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "value", ""), int):
        skipped.append(node.slice)
    if isinstance(node, ast.Compare) and isinstance(getattr(node.left, "op", None), ast.Mod):
        skipped += node.comparators
    for child in ast.iter_child_nodes(node):
        if not is_docstring(child) and not isinstance(child, ast.Raise) and child not in skipped:
            yield from _without_messages(child)
