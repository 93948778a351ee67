"""The mutants of some lines, in the order in which to try them."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import versions
from reflexion_engine.code.syntax import Function, Located, is_docstring, last_line
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.reading.function import heading_of, own_parts
from reflexion_engine.judge.strength.relevance import is_left_alone
from reflexion_engine.mutation.candidate import Candidate, apply_edits
from reflexion_engine.mutation.code.hints import Hints
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_engine.mutation.code.site import Scope, Site
from reflexion_engine.mutation.faults import Fault, Kind, faults_at
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.patch import Patch
from reflexion_engine.records import Survivor
from reflexion_sandbox.behaviour import Line

LinesByFile = Mapping[str, Collection[int]]


@dataclass(frozen=True, eq=False)
class Mutant:
    """The project with one fault."""

    project: Project
    site: Site
    fault: Fault

    @property
    def path(self) -> str:
        return self.site.module.path

    @cached_property
    def place(self) -> Line:
        return self.path, self.site.module.line_at(self.fault.edits[0].start)

    @cached_property
    def candidate(self) -> Candidate:
        return Candidate(self.fault.edits)

    @cached_property
    def patch(self) -> Patch:
        return self.candidate.patch(self.project)

    @cached_property
    def function(self) -> Function | None:
        """The function whose calls the fault bears on. None for code that runs on import."""
        statement = self.site.statement
        return statement if isinstance(statement, Function) else self.site.function

    @cached_property
    def lines(self) -> frozenset[Line]:
        """A test reaches the fault if it runs one of these. For a default, they are the body's."""
        statement = self.site.statement
        if isinstance(statement, Function):
            numbers = range(statement.body[0].lineno, last_line(statement) + 1)
        else:
            numbers = _own_lines(statement)
        return frozenset((self.path, number) for number in numbers)

    def as_survivor(self) -> Survivor:
        """The fault as a person reads it: in the smallest expression that says something."""
        module, edits = self.site.module, self.fault.edits
        start, stop = edits[0].start, edits[-1].stop
        for node in (self.fault.node, *module.ancestors(self.fault.node)):
            if isinstance(node, ast.arguments):  # A default goes with its parameter's name.
                names = (module.start(each) for each in ast.walk(node) if isinstance(each, ast.arg))
                start = max((at for at in names if at < start), default=start)
                break
            if node is self.site.statement and hasattr(node, "body"):
                break
            if isinstance(node, Located) and not _says_little(node):
                # Of a long table or call, the fault's own lines are enough.
                first, last = module.line_at(start), module.line_at(stop)
                indent = len(module.lines[first - 1]) - len(module.lines[first - 1].lstrip())
                end = module.line_start(last) + len(module.lines[last - 1].rstrip())
                start = min(start, max(module.start(node), module.line_start(first) + indent))
                stop = max(stop, min(module.stop(node), end))
                break
        mutated = apply_edits(module.text, edits, start, stop)
        return Survivor(self.path, module.line_at(start), module.text[start:stop], mutated)


def changed_lines(patch: Patch) -> dict[str, frozenset[int]]:
    """The lines that a patch writes, without statements that it only moves or lays out anew."""
    changes = [change for change in patch.changes if change.path.endswith(".py")]
    removed = {
        heading_of(statement)
        for change in changes
        for statement in versions(change)[0].statements
        if not change.removed_lines.isdisjoint(_own_lines(statement))
    }
    return {
        change.path: frozenset(
            line
            for statement in versions(change)[1].statements
            if (written := change.added_lines.intersection(_own_lines(statement)))
            and heading_of(statement) not in removed
            for line in written
        )
        for change in changes
    }


def mutants_of(modules: Modules, lines: LinesByFile, *, is_isolated: bool) -> Iterator[Mutant]:
    """The mutants of the lines, for which the files take turns."""
    hazards = Hazards(modules)
    for site in interleaved(*(_sites(modules[path], frozenset(lines[path])) for path in lines)):
        faults = {fault.edits: fault for fault in sorted(faults_at(site), key=lambda f: -f.kind)}
        for fault in sorted(faults.values(), key=lambda fault: fault.kind):
            mutant = Mutant(modules.project, site, fault)
            span = range(mutant.place[1], site.module.line_at(fault.edits[-1].stop) + 1)
            # Under isolation a write that is left out can do no harm.
            is_harmless = is_isolated and fault.kind is Kind.DROPPED_STATEMENT
            if (
                any(line in lines[mutant.path] for line in span)
                and not is_left_alone(site, fault.node)
                and (is_harmless or hazards.allow(mutant.candidate))
            ):
                yield mutant


def in_turn(mutants: Iterable[Mutant]) -> list[Mutant]:
    """The likeliest fault of each line, then the second of each, and so on."""
    by_line = defaultdict(list)
    for mutant in sorted(mutants, key=lambda mutant: mutant.fault.kind):
        by_line[mutant.place].append(mutant)
    return list(interleaved(*by_line.values()))


def _sites(module: Module, lines: frozenset[int]) -> Iterator[Site]:
    scopes: dict[ast.stmt, Scope] = {}
    for statement in module.statements:
        if not lines.isdisjoint(_own_lines(statement)) and not is_docstring(statement):
            root = [statement, *module.functions_around(statement)][-1]
            if not isinstance(root, ast.ClassDef):
                scopes[root] = scopes.get(root) or Scope(module, root, {})
                yield Site(module, statement, scopes[root], Hints())


def _own_lines(statement: ast.stmt) -> range:
    """A statement's lines, up to the first block inside it."""
    if not hasattr(statement, "body") and not isinstance(statement, ast.Match):
        return range(statement.lineno, last_line(statement) + 1)
    parts = (node for part in own_parts(statement) for node in ast.walk(part))
    ends = [last_line(node) for node in parts if isinstance(node, ast.expr)]
    return range(statement.lineno, max([statement.lineno, *ends]) + 1)


def _says_little(node: ast.AST) -> bool:
    is_signed = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
    return is_signed or isinstance(node, ast.Constant | ast.Name | ast.Slice)
