"""Turns suspicious lines into statements to edit."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from reflexion_engine.code.syntax import Function, first_line, is_docstring, last_line
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.code.hints import read_hints
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_engine.mutation.code.site import Scope, Site

_FURTHEST = 2.0
"""The distance of a line with no suspicion from the top suspect, on the scale of `costs`."""


class Sites:
    def __init__(self, modules: Modules, evidence: Evidence) -> None:
        self._modules = modules
        self._evidence = evidence
        self._hints = read_hints(modules.project, evidence)
        self._scopes: dict[ast.stmt, Scope] = {}
        self._starts: dict[str, list[int]] = {}

    def __iter__(self) -> Iterator[tuple[float, Site]]:
        """Each site once, with its distance from the top suspect, the nearest first."""
        seen: set[ast.stmt] = set()
        top = max(self._evidence.line_scores.values(), default=0.0) or 1.0
        for (path, line), score in self._evidence.line_scores.items():
            if self._only_others_ran(path, line):
                continue
            for statement in self._statements_at(self._modules[path], line):
                if statement not in seen and _has_something_to_edit(statement):
                    seen.add(statement)
                    yield _FURTHEST * (1 - score / top), self._site(path, statement)

    def _only_others_ran(self, path: str, line: int) -> bool:
        """Whether a line is suspect for other failures alone, so that no edit there can help."""
        evidence = self._evidence
        runs = [evidence.import_lines, *(target.lines for target in evidence.targets)]
        if any(line in lines.get(path, ()) for lines in runs):
            return False
        return any(line in other.lines.get(path, ()) for other in evidence.companions)

    def _statements_at(self, module: Module, line: int) -> Iterator[ast.stmt]:
        """The statements on a line, and the headers that lead to them."""
        if module.path not in self._starts:
            self._starts[module.path] = list(map(first_line, module.statements))
        starts = self._starts[module.path]
        index = bisect_right(starts, line) - 1
        same_line = bisect_left(starts, starts[index]) if index >= 0 else 0
        for statement in module.statements[same_line : index + 1]:
            if line <= last_line(statement):
                yield statement
                for outer in module.ancestors(statement):
                    if isinstance(outer, ast.If | ast.For | ast.While | Function):
                        yield outer

    def _site(self, path: str, statement: ast.stmt) -> Site:
        module = self._modules[path]
        root = [statement, *module.functions_around(statement)][-1]
        if root not in self._scopes:
            self._scopes[root] = Scope(module, root, self._values_seen(module, root))
        return Site(module, statement, self._scopes[root], self._hints)

    def _values_seen(self, module: Module, root: ast.stmt) -> dict[str, str]:
        values: dict[str, str] = {}
        lines = range(first_line(root), last_line(root) + 1)
        for target in self._evidence.targets:
            for call in target.calls:
                if call.path == module.path and call.line in lines:
                    values |= call.arguments
            for frame in target.failure.frames if target.failure else ():
                if frame.path == module.path and frame.line in lines:
                    values |= frame.values
        return values


def _has_something_to_edit(statement: ast.stmt) -> bool:
    if isinstance(statement, Function):
        return bool(statement.args.defaults or statement.args.kw_defaults)
    passive = ast.Import | ast.ImportFrom | ast.ClassDef | ast.Global | ast.Nonlocal | ast.Assert
    return not isinstance(statement, passive) and not is_docstring(statement)
