"""Finds the tests in a file's text, which may be half typed, without running it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch, fnmatchcase
from functools import lru_cache
from pathlib import Path

from reflexion_engine.code.outline import readable_part
from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import (
    Definition,
    first_line,
    inner_statements,
    last_line,
    last_name,
)
from reflexion_server.applying.state import disk_text
from reflexion_server.pytest_options import pytest_options


@dataclass(frozen=True)
class Naming:
    """The names that a project's pytest takes for tests."""

    # pytest runs Django's `tests.py` when it is named, as it is by a code action.
    files: tuple[str, ...] = ("test_*.py", "*_test.py", "tests.py")
    classes: tuple[str, ...] = ("Test",)
    functions: tuple[str, ...] = ("test",)

    @classmethod
    def of(cls, root: Path) -> "Naming":
        options = pytest_options(lambda name: disk_text(root / name))
        given = {kind: options.get(f"python_{kind}") for kind in ("files", "classes", "functions")}
        return cls(**{kind: tuple(words) for kind, words in given.items() if words})

    def is_test_file(self, path: Path) -> bool:
        matches = (
            fnmatch(path.as_posix(), f"*/{glob}") if "/" in glob else fnmatch(path.name, glob)
            for glob in self.files
        )
        return path.suffix == ".py" and any(matches)


@dataclass(frozen=True)
class FoundTest:
    """A test in a file. Lines count from 0."""

    name: str
    """As in a node id: `TestWindow::test_mean`."""
    line: int
    lines: range
    """All of its lines, from its decorators on."""
    is_class: bool


@lru_cache(maxsize=8)
def find_tests(text: str, naming: Naming) -> tuple[FoundTest, ...]:
    """A file's tests in source order, so that a class precedes its methods."""
    file, _ = readable_part(PythonFile(text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")))
    return tuple(_tests_in(file.tree, "", naming))


def innermost_test(tests: tuple[FoundTest, ...], line: int) -> FoundTest | None:
    return next((test for test in reversed(tests) if line in test.lines), None)


def _tests_in(parent: ast.AST, prefix: str, naming: Naming) -> Iterator[FoundTest]:
    for node in inner_statements(parent):
        if not isinstance(node, Definition):
            yield from _tests_in(node, prefix, naming)
            continue
        name, lines = prefix + node.name, range(first_line(node) - 1, last_line(node))
        if isinstance(node, ast.ClassDef):
            members = list(_tests_in(node, f"{name}::", naming))
            # Any base may lead to unittest's TestCase, whose subclasses need no special name.
            has_bases = any(last_name(base) != "object" for base in node.bases)
            if _matches(node.name, naming.classes) or (has_bases and members):
                yield from (FoundTest(name, node.lineno - 1, lines, True), *members)
        elif _matches(node.name, naming.functions):
            decorators = (last_name(getattr(each, "func", each)) for each in node.decorator_list)
            if "fixture" not in decorators:
                yield FoundTest(name, node.lineno - 1, lines, False)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return name.startswith(patterns) or any(fnmatchcase(name, glob) for glob in patterns)
