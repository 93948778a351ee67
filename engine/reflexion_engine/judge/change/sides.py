"""Somebody else's change in two halves, so that old tests can meet new code, and new tests old."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from reflexion_engine.change import Change
from reflexion_engine.code.fingerprint import effect
from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import Assignment, Function, bound_names, parameters
from reflexion_engine.diagnose.oracle import test_data, why_an_oracle
from reflexion_engine.diagnose.ranking import Subject
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.own_settings import PROJECT_FILE, project_tables
from reflexion_engine.workspace.scope import NOT_SOURCE, why_read_only


class Sides:
    def __init__(self, change: Change, old: Environment, suite: BothSides | None = None) -> None:
        """Only the runs of the `suite` show what data the tests read."""
        self.change, self.old, self.new = change, old, old.holding(change.after)
        self._of_the_tests: set[str] = set()
        for side, run in ((old, suite.before), (self.new, suite.after)) if suite else ():
            readings = [each for each in BothSides.readings_of(run) if each.path in change.after]
            self._of_the_tests.update(test_data(side.project, readings))
            self._of_the_tests.update(
                f for f in map(file_of, run.collected) if not f.endswith(".py")
            )
        judging = {path for path in self.change.after if self.judges(path)}
        self.tests = self.change.only(judging)
        """Tests, and what they rest on: helpers, data and configuration."""
        self.source = self.change.only(self.change.after.keys() - judging)
        self.new_tests = self.old.holding(self.tests.after)
        """The old code under the new tests."""

    def judges(self, path: str) -> bool:
        """Whether the file is on the tests' side."""
        if path.rpartition("/")[2] == PROJECT_FILE:  # Its other tables describe the product.
            old, new = (project_tables(data).get("tool") for data in self.change.data(path))
            return old != new
        project = self.new.project if path in self.new.project.files else self.old.project
        kind = why_read_only(project, path, self.old.settings.read_only)
        is_known = path in self._of_the_tests or kind not in (None, NOT_SOURCE)
        return is_known or bool(why_an_oracle(project, path))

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
