"""Somebody else's change in two halves, so that old tests can meet new code, and new tests old."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from reflexion_engine.change import Change
from reflexion_engine.code.fingerprint import effect
from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import Assignment, Function, bound_names, parameters
from reflexion_engine.diagnose.ranking import Subject
from reflexion_engine.judge.change.belonging import Belonging, belonging
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.report import RunReport


class Sides:
    """A change, split into its source and its tests."""

    def __init__(
        self,
        change: Change,
        old: Environment,
        runs: Sequence[RunReport] = (),
        either_is_tests: bool = False,
    ) -> None:
        """Only `runs` show what data the tests read. A file that may belong to either side counts
        as source, unless `either_is_tests`."""
        self.change, self.old, self.new = change, old, old.holding(change.after)
        self._runs, self._either_is_tests = runs, either_is_tests
        self._belongings: dict[str, Belonging] = {}
        judging = {path for path in change.after if self.belongs_to_tests(path)}
        self.tests = change.only(judging)
        """Tests, and what they rest on: helpers, data and configuration."""
        self.source = change.only(change.after.keys() - judging)
        self.new_tests = old.holding(self.tests.after)
        """The old code under the new tests."""

    @property
    def has_unsure_files(self) -> bool:
        return any(self._belongings[path] is Belonging.EITHER for path in self.change.after)

    def belongs_to_tests(self, path: str) -> bool:
        """Whether the file is on the tests' side."""
        if path not in self._belongings:
            texts, read_only = (self.old.project, self.new.project), self.old.settings.read_only
            self._belongings[path] = belonging(path, self.change, texts, self._runs, read_only)
        found = self._belongings[path]
        return found is Belonging.TESTS or (found is Belonging.EITHER and self._either_is_tests)

    @cached_property
    def code(self) -> Patch:
        """The changes to the source's Python that mean something."""
        python = (c for c in self.source.patch.changes if c.path.endswith(".py") and c.after)
        return Patch(tuple(filter(effect, python)))

    @cached_property
    def changed_names(self) -> frozenset[str]:
        """Of the functions that the change writes in or cuts from, and of their classes."""
        functions = Subject.of(self.code, self.old.project, self.new.project).functions
        return frozenset(part for _, name in functions for part in name.split("."))

    @cached_property
    def definitions(self) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
        """How often each changed file of the source defines each name, before and after."""
        paths = [path for path in self.source.after if path.endswith(".py")]
        old, new = (
            Counter((path, name) for path in paths for name in _defined(side.project, path))
            for side in (self.old, self.new)
        )
        return old, new

    @cached_property
    def lost_names(self) -> frozenset[str]:
        """The modules, definitions, parameters and words that the source has fewer of."""
        old, new = (Counter(name for _, name in side.elements()) for side in self.definitions)
        python = [path for path in self.source.after if path.endswith(".py")]
        was, now = (
            {w for p in python for w in _words(side.project, p)} for side in (self.old, self.new)
        )
        return frozenset({*(old - new), *(was - now)} - {"self", "cls"})


def _defined(project: Project, path: str) -> Iterator[str]:
    """The names by which other code can reach what is in the file."""
    if path not in project.files:
        return
    yield from path.removesuffix(".py").removesuffix("/__init__").split("/")
    file = project.view(path)
    # What a package imports, it offers.
    yield from bound_names(
        s for s in file.tree.body if "__init__" in path or isinstance(s, Assignment)
    )
    for symbol in file.symbols:
        if not symbol.nested:
            node = symbol.node
            yield node.name
            fields = (statement for statement in node.body if isinstance(statement, Assignment))
            yield from parameters(node) if isinstance(node, Function) else bound_names(fields)
    stored = (
        n
        for n in ast.walk(file.tree)
        if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
    )
    yield from {node.attr for node in stored}


def _words(project: Project, path: str) -> Iterator[str]:
    """Short texts, such as the name of an option or a key."""
    for node in ast.walk(project.view(path).tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"^-*([^\W\d]\w{2,})$", node.value)
