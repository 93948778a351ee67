"""Decides whether a candidate can be screened by swapping code, and builds the swap."""

import ast
import re
from dataclasses import dataclass

from reflexion_engine.code.syntax import Function, first_line, last_line
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.candidate import Candidate, Edit, apply_edits
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_sandbox.screening import Swap

_Unit = Function | ast.Assign | ast.AnnAssign


@dataclass(frozen=True)
class Swaps:
    swaps: tuple[Swap, ...]
    is_complete: bool
    """False if the code also ran at import, so that failing with the swap rules nothing out."""


class SwapBuilder:
    def __init__(self, modules: Modules, evidence: Evidence | None = None) -> None:
        """Without `evidence`, it is for the caller to know what runs on import."""
        self._modules = modules
        self._evidence = evidence
        self._units: dict[str, list[tuple[int, int, _Unit]]] = {}
        self._completeness: dict[_Unit, bool | None] = {}
        self.reloaded: frozenset[str] = frozenset()
        """Files that the tests execute afresh."""

    def build(self, candidate: Candidate) -> Swaps | None:
        grouped: dict[_Unit, list[Edit]] = {}
        for edit in candidate.edits:
            units = () if edit.path in self.reloaded else self._units_of(edit.path)
            unit = next(
                (u for start, stop, u in units if start <= edit.start <= edit.stop <= stop), None
            )
            if unit is None:
                return None
            grouped.setdefault(unit, []).append(edit)
        swaps, is_complete = [], True
        for unit, edits in grouped.items():
            module = self._modules[edits[0].path]
            if unit not in self._completeness:
                self._completeness[unit] = self._is_complete(module, unit)
            if (complete := self._completeness[unit]) is None:
                return None
            is_complete &= complete
            swaps.append(_swap(module, unit, edits))
        return Swaps(tuple(swaps), is_complete)

    def _units_of(self, path: str) -> list[tuple[int, int, _Unit]]:
        """The bodies of outermost functions, and the values of module constants."""
        if path not in self._units:
            module = self._modules[path]
            units = self._units[path] = []
            for symbol in self._modules.project.symbols(path):
                if isinstance(node := symbol.node, Function) and not symbol.nested:
                    body = node.body[0]
                    own_line = module.indent(body) is not None
                    start = module.line_span(body)[0] if own_line else module.start(body)
                    units.append((start, module.line_span(node)[1], node))
            for statement in module.tree.body:
                if isinstance(statement, ast.Assign | ast.AnnAssign) and _constant(statement):
                    assert statement.value
                    units.append((*module.outer_span(statement.value), statement))
        return self._units[path]

    def _is_complete(self, module: Module, unit: _Unit) -> bool | None:
        """Whether swapping the unit covers all its uses. None if a swap would show nothing."""
        if (evidence := self._evidence) is None:
            return False
        at_import = evidence.import_lines.get(module.path, frozenset())
        if not isinstance(unit, Function):
            name = re.compile(rf"\b{_constant(unit)}\b")
            lines = self._modules.project.lines
            uses = (
                text
                for path, numbers in evidence.import_lines.items()
                for number in numbers
                for text in lines(path)[number - 1 : number]
                if name.search(text) and not text.startswith(("from ", "import "))
            )
            return sum(1 for _ in uses) <= 1
        body = range(unit.body[0].lineno, last_line(unit) + 1)
        ran = (t.lines.get(module.path, frozenset()) for t in evidence.targets)
        frames = (f for t in evidence.targets if t.failure for f in t.failure.frames)
        if all(lines.isdisjoint(body) for lines in ran) and not any(
            frame.path == module.path and frame.line in body for frame in frames
        ):
            return None
        return (at_import - {unit.lineno}).isdisjoint(body)


def _swap(module: Module, unit: _Unit, edits: list[Edit]) -> Swap:
    first, last = first_line(unit), last_line(unit)
    if not isinstance(unit, Function):
        assert unit.value
        value = apply_edits(module.text, edits, *module.outer_span(unit.value))
        return Swap(module.path, first, last, f"({value}\n)", _constant(unit))
    # The class's name is needed for `super()` and for private names.
    owner = next((n for n in module.ancestors(unit) if isinstance(n, ast.ClassDef)), None)
    header = f"class {owner.name}:\n" if owner else "if 1:\n" if unit.col_offset else ""
    padding = "\n" * (first - 1 - bool(header))
    source = apply_edits(module.text, edits, *module.line_span(unit))
    return Swap(module.path, first, last, padding + header + source)


def _constant(statement: ast.Assign | ast.AnnAssign) -> str:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    match targets:
        case [ast.Name(id=name)] if statement.value:
            return name
    return ""
