"""What the failing tests feed in and expect, from their text and from what was seen at run time."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from reflexion_engine.code.examples import examples
from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import (
    Assignment,
    Definition,
    bound_names,
    expression,
    is_docstring,
    last_name,
    parse,
)
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.guards.cheating.literals import MOST_PARTS, parts
from reflexion_engine.judge.guards.folding import UNKNOWN, fold
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

_MOST_TESTS = 30
_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")


def plain(value: object) -> object:
    """A hashable stand-in, equal for a list and its tuple but not for True and 1."""
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, dict):
        return tuple((plain(key), plain(item)) for key, item in value.items())
    return str(value).encode() + b"\0" if isinstance(value, bool) else value


class Values:
    """A set of constants. `in` also finds those that are inside one of them."""

    def __init__(self) -> None:
        self.whole: set[object] = set()
        self._inner: set[object] = set()

    def add(self, value: object) -> None:
        if value is not UNKNOWN:
            self.whole.add(plain(value))
            self._inner.update(map(plain, parts(value)))

    def __contains__(self, value: object) -> bool:
        return value is not UNKNOWN and plain(value) in self._inner

    def has_whole(self, value: object) -> bool:
        return value is not UNKNOWN and plain(value) in self.whole

    def texts(self) -> list[str]:
        return [value for value in self._inner if isinstance(value, str)]

    def numbers(self) -> list[float]:
        return [value for value in self._inner if isinstance(value, int | float)]


@dataclass
class Facts:
    """What the guards know of some failing tests."""

    project: Project
    inputs: Values = field(default_factory=Values)
    expected: Values = field(default_factory=Values)
    observed: Values = field(default_factory=Values)
    """What the faulty code computed, and what follows at once from the inputs."""
    shortfalls: set[float] = field(default_factory=set)
    """By how much a numeric result missed."""
    names: set[str] = field(default_factory=set)
    """The names of the tests and their files."""
    files: set[str] = field(default_factory=set)
    failed_on_a_warning: bool = False
    raised_at: set[tuple[str, int]] = field(default_factory=set)
    missing_modules: set[str] = field(default_factory=set)

    def is_input(self, value: object) -> bool:
        """Whether the value is an input, several inputs together, or some joined as in "2,3"."""
        if value in self.inputs or value in self.observed:
            return True
        if isinstance(value, tuple | list):
            return len(value) > 1 and all(map(self.is_input, value))
        rows = (row for row in self.inputs.whole if isinstance(row, tuple) and len(row) > 1)
        letters = re.sub(r"\W", "", str(value)) if isinstance(value, str | int) else ""
        return bool(letters) and any(re.sub(r"\W", "", str(row)) == letters for row in rows)


def gather_facts(project: Project, evidence: Evidence) -> list[Facts]:
    """The facts of the targets, then those of each other failing test.

    They are kept apart, since the input of one test and the answer of another meet only by chance.
    """
    siblings = [evidence.baseline[test] for test in evidence.siblings if test in evidence.baseline]
    failed = [result for result in evidence.baseline.values() if result.outcome == "failed"]
    targets, others = set(map(function_of, evidence.target_ids)), defaultdict(list)
    for result in failed:
        if function_of(result.node_id) not in targets:
            others[function_of(result.node_id)].append(result)
    groups = [[*evidence.targets, *siblings, *evidence.companions], *others.values()]
    facts = [_facts_of(project, tests[:_MOST_TESTS]) for tests in groups[: _MOST_TESTS + 1]]
    failures = (result.failure for result in (*groups[0], *failed) if result.failure)
    facts[0].raised_at = {(f.path, f.line) for failure in failures for f in failure.frames}
    return facts


def _facts_of(project: Project, tests: list[TestResult]) -> Facts:
    facts = Facts(project)
    for result in {function_of(result.node_id): result for result in tests}.values():
        _read_test(project, result, facts)
    for result in tests:
        _read_failure(result, facts)
    for value in facts.inputs.whole:
        if isinstance(value, str | tuple):
            facts.observed.add(len(value))
        if isinstance(value, tuple) and all(isinstance(item, int | float) for item in value):
            with suppress(OverflowError):
                for derived in (sorted(value), str(list(value)), str(value), sum(value)):
                    facts.observed.add(derived)
        elif isinstance(value, str):
            facts.observed.add(value.lower().strip())
        elif isinstance(value, int | float) and abs(value) < 1e30:
            facts.observed.add(str(value))
    return facts


def _read_failure(result: TestResult, facts: Facts) -> None:
    returned = {call.result for call in result.calls}
    for call in result.calls:
        for argument in call.arguments.values():
            facts.observed.add(_literal(argument))
        facts.observed.add(_literal(call.result or ""))
    if (failure := result.failure) is None:
        return
    facts.failed_on_a_warning |= failure.exception.endswith("Warning")
    facts.missing_modules.update(_MISSING_MODULE.findall(failure.message))
    if comparison := failure.comparison:
        actual, wanted = comparison.left, comparison.right
        if wanted in returned and actual not in returned:
            actual, wanted = wanted, actual
        got, expected = _literal(actual), _literal(wanted.partition(" ± ")[0])
        facts.observed.add(got)
        facts.expected.add(expected)
        if isinstance(got, int | float) and isinstance(expected, int | float):
            with suppress(OverflowError):
                facts.shortfalls.add(round(abs(expected - got), 9))


def _read_test(project: Project, result: TestResult, facts: Facts) -> None:
    file = file_of(result.node_id)
    path = result.place.path if result.place else file
    name = function_of(result.node_id).rpartition("::")[2]
    text, tree, symbols = project.source(path).text, project.tree(path), project.symbols(path)
    own = [s for s in symbols if not s.is_class and s.name.rpartition(".")[2] == name]
    facts.files |= {file, path}
    if is_read_only(project, file):
        facts.names.add(file.rpartition("/")[2].removesuffix(".py"))
    if tree and (("::" not in result.node_id) or (own and name.lower().startswith("test"))):
        facts.names.update([name] if own else [])
        roots: list[ast.AST] = [symbol.node for symbol in own] or [tree]
        for place in result.fixtures:
            if fixture := project.function_at(place.path, place.line):
                roots.append(fixture.node)
        roots += [s.node for s in symbols if re.search(r"(?i)\.set_?up", s.name)]
        for root in _with_what_they_use(roots, tree):
            _read_code(root, facts)
    else:
        docstrings = [ast.get_docstring(s.node) or "" for s in symbols if name.endswith(s.name)]
        _read_examples("\n\n".join(docstrings) or text, facts)


def _with_what_they_use(roots: list[ast.AST], tree: ast.Module) -> list[ast.AST]:
    """Helpers and tables at module and class level belong to the test too."""
    outer = [*tree.body, *(s for c in tree.body if isinstance(c, ast.ClassDef) for s in c.body)]
    named = (each for each in outer if isinstance(each, Definition | Assignment))
    defined = {name: statement for statement in named for name in bound_names([statement])}
    for root in roots:  # It grows as it is read.
        for node in ast.walk(root):
            used = defined.get(last_name(node))
            if used and used not in roots:
                roots.append(used)
    return roots


def _read_code(node: ast.AST, facts: Facts, roles: tuple[Values, ...] = ()) -> None:
    """File each constant as an input, as expected, or as both where its role is not plain."""
    roles = roles or (facts.inputs, facts.expected)
    if isinstance(node, ast.expr) and (value := fold(node)) is not UNKNOWN:
        for role in roles:
            role.add(value)
            if len(roles) > 1 and isinstance(value, list | tuple):
                # The rows of a table of cases, and their cells.
                for row in value[:MOST_PARTS]:
                    for cell in (row, *(row if isinstance(row, tuple) else ())):
                        role.add(cell)
        return
    if is_docstring(node):
        return
    if isinstance(node, ast.Assert):
        negated = isinstance(node.test, ast.UnaryOp)
        if not isinstance(node.test, ast.Compare):
            facts.expected.add(not negated)
        _read_code(node.test, facts, (facts.expected,))
        return
    if isinstance(node, ast.Call):
        name = last_name(node.func)
        if name in ("assertTrue", "assertFalse"):
            facts.expected.add(name == "assertTrue")
        if name.lower().startswith(("assert", "raises")):
            roles = (facts.expected,)
        elif name in ("parametrize", "param", "fixture") or name.lstrip("_").startswith("check"):
            roles = ()
        else:
            roles = (facts.inputs,)
            arguments = [fold(argument) for argument in node.args]
            if len(arguments) > 1 and UNKNOWN not in arguments:
                facts.inputs.add(arguments)
    for child in ast.iter_child_nodes(node):
        _read_code(child, facts, roles)


def _read_examples(text: str, facts: Facts) -> None:
    for source, output in examples(text):
        if tree := parse(source):
            _read_code(tree, facts, (facts.inputs,))
        if output:
            value = _literal(output)
            facts.expected.add(output if value is UNKNOWN else value)


def _literal(text: str) -> object:
    return fold(node) if (node := expression(text)) else UNKNOWN
