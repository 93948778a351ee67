"""What a job's patches may touch."""

import ast
import re
from typing import Protocol

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import PythonFile, versions
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.oracle import (
    DATA,
    HELPER,
    checking_names,
    is_named_test_data,
    why_an_oracle,
)
from reflexion_engine.judge.guards.doctests import keep_examples
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_documentation, leaves_workspace, why_read_only
from reflexion_sandbox.globs import matches

OF_THE_TESTS = ("a test", "part of the tests", DATA, HELPER)


class EditPolicy(Protocol):
    def objection(
        self, environment: Environment, evidence: Evidence, change: FileChange
    ) -> str | None:
        """Why the change may not be made, and what to do instead."""

    def trim(self, patch: Patch) -> tuple[Patch, str]:
        """The patch without parts that are dropped rather than refused, and what those are."""


class SourceOnly:
    """The edit policy of a fix: it may change the code under test, and nothing that judges it."""

    def objection(
        self, environment: Environment, evidence: Evidence, change: FileChange
    ) -> str | None:
        project, path = environment.project, change.path
        kind = why_read_only(project, path, environment.settings.read_only)
        kind = kind or why_an_oracle(project, path)
        if not kind and is_named_test_data(project, path, evidence.targets):
            kind = "test data"
        is_listed = matches(path, environment.settings.read_only, anywhere=True)
        if kind == DATA and is_documentation(path) and not is_listed:
            return None
        if kind:
            reason = f"{path} is {kind}, so it is read-only."
        elif _changes_what_judges(project, evidence, change):
            reason = f"The tests, fixtures and checks in {path} are read-only."
        else:
            return None
        return f"{reason} Fix the code under test instead."

    def trim(self, patch: Patch) -> tuple[Patch, str]:
        return keep_examples(patch), "Existing doctest examples are tests, and read-only"


class SourceAndTests(SourceOnly):
    """The edit policy of a fix that may port the tests. Their data and settings stay read-only."""

    def objection(
        self, environment: Environment, evidence: Evidence, change: FileChange
    ) -> str | None:
        path = change.path
        if not is_test_code(environment.project, path):
            return super().objection(environment, evidence, change)
        if matches(path, environment.settings.read_only, anywhere=True):
            return f"{path} is listed in the setting `read_only`."
        if change.before is None and not path.endswith("conftest.py"):
            return (
                f"{path} is new. The only file that a port may add to the tests is a conftest.py."
            )
        return None


SOURCE_ONLY = SourceOnly()


def is_test_code(project: Project, path: str) -> bool:
    """Whether it is a Python file of tests, of their fixtures or of their helpers."""
    is_conftest = path.rpartition("/")[2] == "conftest.py" and not leaves_workspace(path)
    return is_conftest or (path.endswith(".py") and why_read_only(project, path) in OF_THE_TESTS)


def _changes_what_judges(project: Project, evidence: Evidence, change: FileChange) -> bool:
    if not change.path.endswith(".py") or change.before is None:
        return False
    known = [*evidence.targets, *evidence.baseline.values()]
    places = [place for test in known for place in (test.place, *test.fixtures) if place]
    homes = {place.path for place in places} | {file_of(test.node_id) for test in known}
    checks = checking_names(project, change.path)
    if change.path not in homes and not checks:
        return False
    old, new = (_judging_code(file, checks) for file in versions(change))
    return bool(old) and new is not None and old != new


def _judging_code(file: PythonFile, checks: frozenset[str]) -> list[str] | None:
    """The tests, fixtures and checks that stand among the source."""
    if file.error:
        return None
    assignments = [
        statement
        for statement in file.tree.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        and any(getattr(node, "id", None) in checks for node in ast.walk(statement))
    ]
    definitions = [
        symbol.node
        for symbol in file.symbols
        if symbol.name in checks
        or re.match(r"test|Test", symbol.name)
        or re.search(r"fixture|TestCase", "".join(map(ast.unparse, _heading(symbol.node))))
    ]
    return [ast.dump(node) for node in (*assignments, *definitions)]


def _heading(node: ast.AST) -> list[ast.expr]:
    return [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
