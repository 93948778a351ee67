"""Finds what judges the source but lies among it: helpers that assert, and the tests' data."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_documentation, is_read_only, why_read_only
from reflexion_sandbox.report import Reading, RunReport, TestResult

HELPER, DATA = "a helper that only the tests use", "test data"

_MAY_CHECK = re.compile(rb"\bassert|AssertionError|\bpytest\b|\bunittest\b|\.fail\(")
_HELPER_NAME = re.compile(
    r"test_?(utils?|helpers?|support|lib|ing)|matchers|assertions|(expected|golden)(_\w+)?"
)
_TEST_FRAMEWORK = re.compile(r"(?m)^(import|from) (pytest|unittest)\b")
_MOST_IMPORTS_FOLLOWED = 60


def mark_oracle(project: Project, report: RunReport) -> tuple[TestResult, ...]:
    """Note in the project what the failing run shows to be the tests' own.

    Returns the failures, each with those of its readings that a patch may change.
    """
    tests = {
        result.place.path if result.place else file_of(result.node_id) for result in report.failed
    }
    frames = (f for result in report.failed if result.failure for f in result.failure.frames)
    readings = [*report.readings, *(r for t in report.results.values() for r in t.readings)]
    near = {frame.path for frame in frames if frame.in_project} | {r.by for r in readings}
    near |= {file for test in tests for file in imported_files(project, test)}
    for path in sorted(near)[:_MOST_IMPORTS_FOLLOWED]:
        if path in project.files and (kind := why_an_oracle(project, path)):
            project.oracle[path] = kind
    project.oracle |= dict.fromkeys(test_data(project, readings), DATA)
    return tuple(
        replace(result, readings=fixable_readings(project, result.readings + report.readings))
        for result in report.failed
    )


def fixable_readings(project: Project, readings: Iterable[Reading]) -> tuple[Reading, ...]:
    present = (reading for reading in readings if reading.path in project.files)
    return tuple(reading for reading in present if _may_change(project, reading.path))


def _may_change(project: Project, path: str) -> bool:
    kind = why_read_only(project, path)
    return kind is None or (kind == DATA and is_documentation(path))


def test_data(project: Project, readings: Sequence[Reading]) -> list[str]:
    """The files that test code opened, and that the source neither opened nor names."""
    by_source = {r.path for r in readings if r.as_template or not is_read_only(project, r.by)}
    opened = dict.fromkeys(r.path for r in readings if r.path not in by_source)
    unknown = (path for path in opened if path in project.files and not is_read_only(project, path))
    return [path for path in unknown if not _source_names(project, PurePosixPath(path).name)]


def is_named_test_data(project: Project, path: str, targets: Sequence[TestResult]) -> bool:
    """Whether the failing tests name the file and no source does, as with an input of theirs."""
    file = PurePosixPath(path)
    if path not in project.files or file.suffix == ".py" or "templates" in file.parts:
        return False
    places = (place for test in targets for place in (test.place, *test.fixtures) if place)
    tests = {place.path for place in places} | {file_of(test.node_id) for test in targets}
    if not any(file.name in project.source(test).text for test in tests):
        return False
    readings = [reading for test in targets for reading in test.readings if reading.path == path]
    # The test picks it by name from a folder of the source's own.
    is_picked = bool(readings) and _source_names(project, file.parent.name)
    is_template = any(reading.as_template for reading in readings)
    return not (is_template or is_picked or _source_names(project, file.name))


def why_an_oracle(project: Project, path: str) -> str | None:
    """Why a module is read-only, if it does nothing but help the tests to judge."""
    tree = project.tree(path) if _may_be_a_helper(project, path) else None
    if tree is None:
        return None
    stem, text = PurePosixPath(path).stem, project.source(path).text
    is_declared = _HELPER_NAME.fullmatch(stem) or _TEST_FRAMEWORK.search(text)
    checks = checking_names(project, path)
    defined = {symbol.name for symbol in project.symbols(path) if "." not in symbol.name}
    if not (is_declared or (checks and defined <= checks)) or not (users := _users(project, path)):
        return None
    # With no other source in sight, it is what the tests are about.
    imported = (file for user in (*users, path) for file in imported_files(project, user))
    others = (file for file in imported if file != path and not file.endswith("__init__.py"))
    packages = (file for user in users for file in imported_files(project, user) if file != path)
    is_source = (not is_read_only(project, file) for file in (*others, *_filled(project, packages)))
    return HELPER if any(is_source) else None


def checking_names(project: Project, path: str) -> frozenset[str]:
    """In a module that only tests import: the functions that they call in order to assert, and
    the module's names that those use."""
    if not _may_be_a_helper(project, path):
        return frozenset()
    symbols = [symbol for symbol in project.symbols(path) if not symbol.nested]
    checks = [symbol for symbol in symbols if not symbol.is_class and _only_checks(symbol.node)]
    tests = "\n".join(project.source(user).text for user in _users(project, path)) if checks else ""
    used = set(IDENTIFIER.findall(tests))
    waiting = [s for s in checks if s.node.name in used and not _is_tested(s.node.name, tests)]
    names = {symbol.name for symbol in waiting}
    for symbol in waiting:
        words = set(IDENTIFIER.findall(project.text_of(symbol))) - used - names
        names |= words
        waiting += [other for other in symbols if other.name in words]
    owners = {name.partition(".")[0] for name in names if "." in name}
    members = {o: {s.name for s in symbols if s.name.startswith(f"{o}.")} for o in owners}
    whole = {o for o in owners if all(m in names or ".__" in m for m in members[o])}
    return frozenset(names | whole)


def _may_be_a_helper(project: Project, path: str) -> bool:
    file = PurePosixPath(path)
    if file.suffix != ".py" or path not in project.files or is_read_only(project, path):
        return False
    if not (_HELPER_NAME.fullmatch(file.stem) or _MAY_CHECK.search(project.files[path])):
        return False
    own_tests = (f"test_{_module_name(path)}.py", f"{_module_name(path)}_test.py")
    return not any(other.rpartition("/")[2] in own_tests for other in project.python_files)


def _only_checks(function: ast.AST) -> bool:
    """Whether the function asserts, and neither returns a value nor stores one."""
    asserts = False
    for node in ast.walk(function):
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is ast.Store
        if (
            is_store
            or isinstance(node, ast.Global)
            or (isinstance(node, ast.Return) and node.value)
        ):
            return False
        if isinstance(node, ast.Raise | ast.Call):
            said = ast.unparse(node.func if isinstance(node, ast.Call) else node)
            asserts |= bool(re.search(r"AssertionError|(^|\.)_?(assert\w*|fail)$", said))
        asserts |= isinstance(node, ast.Assert)
    return asserts


def _is_tested(name: str, tests: str) -> bool:
    """Whether a test expects the function to raise, and so is a test of it."""
    return bool(re.search(rf"[rR]aises\w*\(.*(\n.*)?\b{re.escape(name)}\b", tests))


def _users(project: Project, path: str) -> list[str]:
    """The files that import the module, or none unless all of them belong to the tests."""
    name = _module_name(path)
    mention = re.compile(rb"\b%s\b" % re.escape(name.encode(errors="replace")))
    users = []
    for other in project.python_files:
        if other != path and mention.search(project.files[other]):
            is_plugin = other.endswith("conftest.py") and b"pytest_plugins" in project.files[other]
            if is_plugin or path in imported_files(project, other):
                if not is_read_only(project, other):
                    return []
                users.append(other)
    return users


def _filled(project: Project, files: Iterable[str]) -> list[str]:
    return [file for file in files if project.files[file].strip()]


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def _source_names(project: Project, name: str) -> bool:
    wanted = name.encode(errors="replace")
    naming = (path for path in project.python_files if wanted and wanted in project.files[path])
    return any(not is_read_only(project, path) for path in naming)
