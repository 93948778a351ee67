"""Turns suspicious lines into statements to edit, each with its distance from the top suspect."""

import ast
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from reflexion_engine.code.syntax import Function, first_line, is_docstring, last_line
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.hints import read_hints
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_engine.mutation.code.site import Scope, Site

_MOST_LINES = 400
_WHOLE_FUNCTIONS = 3
# Distances, on the scale of `costs`.
_NOT_RUN = 2.0  # a line that the tracer did not see, as far as one with no suspicion
_DEFAULTS = 0.8  # a signature is read more often than a body, and is wrong less often
_CROWDING = 0.5  # for each e-fold of the lines that are suspected more
_FEW_LINES = 8  # so many are no crowd yet


class Sites:
    def __init__(self, modules: Modules, evidence: Evidence) -> None:
        self._modules = modules
        self._evidence = evidence
        self._hints = read_hints(modules.project, evidence)
        self._scopes: dict[ast.stmt, Scope] = {}
        lines: dict[str, dict[int, float]] = {}
        for (path, line), distance in _line_distances(evidence):
            lines.setdefault(path, {})[line] = distance
        self.files = [(min(found.values()), path) for path, found in lines.items()]
        """Each with the distance of its likeliest line. A file is parsed only when reached."""
        self._lines = lines

    def statements(self, path: str) -> Iterator[tuple[float, ast.stmt]]:
        module = self._modules[path]
        starts = [first_line(statement) for statement in module.statements]
        distances: dict[ast.stmt, float] = {}
        for line, distance in self._lines[path].items():
            index = bisect_right(starts, line) - 1
            same_line = bisect_left(starts, starts[index]) if index >= 0 else 0
            for statement in module.statements[same_line : index + 1]:
                if line <= last_line(statement):
                    distances.setdefault(statement, distance)
        expanded: set[Function] = set()
        for statement, distance in list(distances.items()):
            # With a traceback and no coverage, the tests that lead to a line have no score.
            for outer in module.ancestors(statement):
                if isinstance(outer, ast.If | ast.For | ast.While):
                    distances.setdefault(outer, distance)
        leading = [s.function for s in self._evidence.suspects[:_WHOLE_FUNCTIONS] if s.file == path]
        for statement, distance in list(distances.items()):
            for function in module.functions_around(statement):
                if function in expanded:
                    continue
                expanded.add(function)
                distances.setdefault(function, distance + _DEFAULTS)
                # A hang or an early failure hides the lines after it from the tracer.
                if any(name.rpartition(".")[2] == function.name for name in leading):
                    for inner in ast.walk(function):
                        if isinstance(inner, ast.stmt):
                            distances.setdefault(inner, distance + _NOT_RUN)
        for statement, distance in distances.items():
            if _has_something_to_edit(statement):
                yield distance, statement

    def distance_of(self, candidate: Candidate) -> float:
        """The distance of the likeliest line in the functions that the candidate changes."""
        distances = [_NOT_RUN]
        for edit in candidate.edits:
            line = self._modules[edit.path].line_at(edit.start)
            function = self._modules.project.function_at(edit.path, line)
            span = range(function.start, function.end + 1) if function else (line - 1, line)
            distances += [self._lines.get(edit.path, {}).get(number, _NOT_RUN) for number in span]
        return min(distances)

    def site(self, path: str, statement: ast.stmt) -> Site:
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


def _line_distances(evidence: Evidence) -> Iterator[tuple[tuple[str, int], float]]:
    """Each line's distance from the top suspect, by its score and the lines that outscore it."""
    scores = list(evidence.line_scores.items())[:_MOST_LINES]
    above = 0
    for rank, (place, score) in enumerate(scores):
        if score < scores[above][1]:
            above = rank
        crowding = _CROWDING * math.log(1 + above / _FEW_LINES)
        yield place, _NOT_RUN * (1 - score / (scores[0][1] or 1)) + crowding


def _has_something_to_edit(statement: ast.stmt) -> bool:
    if isinstance(statement, Function):
        return bool(statement.args.defaults or statement.args.kw_defaults)
    passive = ast.Import | ast.ImportFrom | ast.ClassDef | ast.Global | ast.Nonlocal | ast.Assert
    return not isinstance(statement, passive) and not is_docstring(statement)
