"""Whether a changed file belongs to the source or to the tests. Evidence comes before names."""

import ast
import re
from collections.abc import Iterable
from enum import Enum, auto

from reflexion_engine.change import Change
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.diagnose.oracle import test_data, why_an_oracle
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.own_settings import PROJECT_FILE, project_tables
from reflexion_engine.workspace.scope import (
    NOT_SOURCE,
    configures_tests,
    in_test_folder,
    is_read_only,
    is_test_file,
    why_read_only,
)
from reflexion_sandbox.globs import matches
from reflexion_sandbox.report import RunReport

_TESTING_TOOL = re.compile(r"test|coverage|hypothesis|snapshot|reflexion")
_TESTING_IMPORT = re.compile(r"(?m)^(import|from) (pytest|unittest|mock)\b")
_HOLDS_TESTS = re.compile(r"(?m)^\s*((async )?def test|class \w*Test)")


class Belonging(Enum):
    SOURCE = auto()
    TESTS = auto()
    EITHER = auto()
    """The old tests then run both with its old form and with its new one."""


def belonging(
    path: str,
    change: Change,
    texts: tuple[Project, Project],
    runs: Iterable[RunReport],
    read_only: tuple[str, ...],
) -> Belonging:
    """The file's side. One that the base has is judged as it was, so a change cannot move it."""
    project = texts[0] if path in texts[0].files else texts[1]
    if path.rpartition("/")[2] == PROJECT_FILE:
        old, new = map(_testing_tables, change.data(path))
        return Belonging.TESTS if old != new else Belonging.SOURCE
    if configures_tests(path) or in_test_folder(project, path):
        return Belonging.TESTS
    is_named_so = why_read_only(project, path) not in (None, NOT_SOURCE)
    is_listed = matches(path, read_only, anywhere=True)
    if not path.endswith(".py"):
        return _of_data(project, path, list(runs), is_named_so or is_listed)
    if is_test_file(project, path) and _HOLDS_TESTS.search(project.source(path).text):
        return Belonging.TESTS
    if _is_imported_by_source(project, path):
        return Belonging.SOURCE
    if why_an_oracle(project, path) or (is_named_so and path not in texts[0].files):
        return Belonging.TESTS
    may_serve_tests = any(_may_serve_tests(side, path) for side in texts if path in side.files)
    return Belonging.EITHER if is_named_so or is_listed or may_serve_tests else Belonging.SOURCE


def _of_data(project: Project, path: str, runs: list[RunReport], is_named_so: bool) -> Belonging:
    readings = [reading for run in runs for reading in run.all_readings if reading.path == path]
    holds_tests = any(file_of(test) == path for run in runs for test in run.collected)
    if holds_tests or test_data(project, readings):
        return Belonging.TESTS
    is_read_by_source = any(not is_read_only(project, reading.by) for reading in readings)
    if is_named_so and not is_read_by_source:
        return Belonging.TESTS
    # A test may hand the source its input.
    name = path.rpartition("/")[2].encode()
    naming = [p for p in project.python_files if name in project.files[p]] if readings else []
    is_the_tests = all(is_read_only(project, each) for each in naming) and (naming or is_named_so)
    return Belonging.EITHER if is_the_tests else Belonging.SOURCE


def _testing_tables(project_file: bytes | None) -> dict[str, object]:
    tools = project_tables(project_file).get("tool")
    return {
        name: table
        for name, table in (tools if isinstance(tools, dict) else {}).items()
        if _TESTING_TOOL.search(name)
    }


def _is_imported_by_source(project: Project, path: str) -> bool:
    stem = path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")[2].encode()
    naming = (p for p in project.python_files if p != path and stem in project.files[p])
    source = (p for p in naming if not is_read_only(project, p))
    return path.endswith("__init__.py") or any(path in imported_files(project, p) for p in source)


def _may_serve_tests(project: Project, path: str) -> bool:
    """Whether it uses a testing tool, alters another module, or is data that tests import."""
    file = project.view(path)
    targets = (t for s in file.tree.body if isinstance(s, ast.Assign) for t in s.targets)
    if _TESTING_IMPORT.search(file.text) or any(isinstance(t, ast.Attribute) for t in targets):
        return True
    stem = path.removesuffix(".py").rpartition("/")[2].encode()
    naming = (p for p in project.python_files if not file.symbols and stem in project.files[p])
    return any(path in imported_files(project, p) for p in naming if is_read_only(project, p))
