"""The text of one test, or of a helper of the tests."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from reflexion_engine.code.assertions import Assertion
from reflexion_engine.code.examples import examples
from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.code.syntax import Definition, Function, is_docstring, last_name, stored
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.judge.reading.file import Tests, is_vacuous
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Place


@dataclass(frozen=True)
class TestText:
    """A function of the tests. For a doctest, `symbol` is what holds it, if anything."""

    __test__ = False

    project: Project
    path: str
    symbol: Symbol | None = None
    doctest: str = ""

    @property
    def line(self) -> int | None:
        return self.symbol.node.lineno if self.symbol else None

    @property
    def node(self) -> Function | None:
        node = self.symbol.node if self.symbol and not self.doctest else None
        return node if isinstance(node, Function) else None

    @cached_property
    def code(self) -> str:
        """Its code, without its name, comments and layout."""
        if (node := self.node) is None:
            return self.doctest
        heading = [f"@{ast.unparse(decorator)}" for decorator in node.decorator_list]
        given = re.sub(r"^self(, )?", "", ast.unparse(node.args))
        body = (ast.unparse(each) for each in node.body if not is_docstring(each))
        return "\n".join([*heading, given, *body])

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"\w+", self.code)

    @cached_property
    def called(self) -> frozenset[str]:
        """The names that it calls, other than to assert."""
        asserting = {last_name(getattr(claim.node, "func", None)) for claim in self.claims}
        return frozenset(re.findall(r"(\w+)\(", self.code)) - asserting

    @cached_property
    def bound(self) -> frozenset[str]:
        """The names that it assigns or defines."""
        defined = (each.name for each in self.statements if isinstance(each, Definition))
        return frozenset([*(stored(self.node) if self.node else ()), *defined])

    @cached_property
    def file(self) -> Tests:
        project, folders = self.project, self.path.split("/")[:-1]
        conftests = ("/".join([*folders[:n], "conftest.py"]) for n in range(len(folders) + 1))
        imported = (p for p in imported_files(project, self.path) if is_read_only(project, p))
        return Tests(project.view(self.path), tuple(map(project.view, (*conftests, *imported))))

    @cached_property
    def claims(self) -> list[Assertion]:
        """All that it asserts."""
        return self.file.assertions(self.node) if self.node else []

    @cached_property
    def checks(self) -> list[Assertion]:
        """The claims that depend on something."""
        return [claim for claim in self.claims if not is_vacuous(claim)]

    @cached_property
    def statements(self) -> list[ast.stmt]:
        body = self.node.body if self.node else []
        return [each for top in body for each in ast.walk(top) if isinstance(each, ast.stmt)]

    def statement_of(self, claim: Assertion) -> ast.stmt:
        ancestors = self.project.view(self.path).ancestors(claim.node)
        return next(up for up in ancestors if isinstance(up, ast.stmt))


def read_test(project: Project, test: str, place: Place | None) -> TestText:
    path = place.path if place and place.path in project.files else file_of(test)
    dotted = ".".join(function_of(test).split("::")[1:])
    symbols = [symbol for symbol in project.symbols(path) if not symbol.nested]
    named = [s for s in symbols if s.node.name == dotted.rpartition(".")[2]]
    here = [s for s in named if place and s.start <= place.line <= s.end]
    symbol = next(reversed([*named, *(s for s in named if s.name == dotted), *here]), None)
    # A doctest is named after its module, as in `shop.py::shop.total`.
    if "." in function_of(test).partition("::")[2] or (not symbol and "::" in test):
        text = (ast.get_docstring(symbol.node) or "") if symbol else project.source(path).text
        if not symbol and path.endswith(".py"):
            text = ast.get_docstring(project.view(path).tree) or ""
        shown = "".join(f">>> {source}\n{want}\n" for source, want in examples(text))
        return TestText(project, path, symbol, shown)
    return TestText(project, path, symbol)


def tests_in(project: Project, path: str) -> Iterator[str]:
    """The ids that a file would most likely have, had it been collected."""
    for symbol in project.symbols(path):
        owner, _, name = symbol.name.rpartition(".")
        if name.startswith("test") and not symbol.nested and (not owner or "Test" in owner):
            yield "::".join([path, *symbol.name.split(".")])


def own_parts(statement: ast.AST) -> list[ast.AST]:
    """What a statement says, without the blocks inside it or the message of an assertion."""
    if isinstance(statement, ast.Assert):
        return [statement.test]
    inner = ast.stmt | ast.ExceptHandler | ast.match_case
    return [part for part in ast.iter_child_nodes(statement) if not isinstance(part, inner)]


def heading_of(statement: ast.AST) -> str:
    """Its own parts as text, which is equal for statements that say the same."""
    return type(statement).__name__ + "".join(map(ast.dump, own_parts(statement)))
