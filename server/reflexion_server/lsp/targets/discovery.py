"""Find the tests in a file's text without running or parsing it.

A scan by indentation is ten times faster than `ast`, and copes with a half-typed line.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from reflexion_server.lsp.targets.naming import Naming

_STRING_OR_COMMENT = re.compile(
    r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
    r"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|#[^\n]*""",
    re.DOTALL,
)
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)\s*(?:\[.*?\])?(\(.*)?")
_FIXTURE = re.compile(r"@(?:\w+\.)*fixture\b")


@dataclass(frozen=True)
class FoundTest:
    """A test in a file, from its decorators to its `last` line inclusive, counted from 0."""

    name: str
    """As in a node id: `TestWindow::test_mean`."""
    first: int
    line: int
    last: int
    is_class: bool


@dataclass(slots=True)
class _Definition:
    name: str
    indent: int
    first: int
    line: int
    is_class: bool
    has_bases: bool
    last: int = 0
    members: list["_Definition"] = field(default_factory=list)


@lru_cache(maxsize=8)
def find_tests(text: str, naming: Naming) -> tuple[FoundTest, ...]:
    """A file's tests in source order, so that a class precedes its methods."""
    return tuple(_tests_among(_definitions(text), "", naming))


def innermost_test(tests: tuple[FoundTest, ...], line: int) -> FoundTest | None:
    return next((test for test in reversed(tests) if test.first <= line <= test.last), None)


def _tests_among(definitions: list[_Definition], prefix: str, naming: Naming) -> list[FoundTest]:
    tests = []
    for each in definitions:
        name = prefix + each.name
        members = _tests_among(each.members, f"{name}::", naming) if each.is_class else []
        if each.is_class:
            # Any base may lead to unittest's TestCase, whose subclasses need no special name.
            is_test = naming.is_test_class(each.name) or (each.has_bases and bool(members))
        else:
            is_test = naming.is_test_function(each.name)
        if is_test:
            tests += [FoundTest(name, each.first, each.line, each.last, each.is_class), *members]
    return tests


def _definitions(text: str) -> list[_Definition]:
    """The definitions outside functions, other than fixtures."""
    top: list[_Definition] = []
    around: list[_Definition] = []
    decorated: int | None = None
    is_fixture = False
    last = 0
    for number, line in enumerate(_code_lines(text)):
        code = line.lstrip()
        if not code:
            continue
        indent = len(line) - len(code)
        if code[0] not in ")]}":
            while around and indent <= around[-1].indent:
                around.pop().last = last
        last = number
        if around and not around[-1].is_class:
            continue
        if code[0] == "@":
            decorated = number if decorated is None else decorated
            is_fixture = is_fixture or bool(_FIXTURE.match(code))
        elif match := _DEFINITION.match(code):
            first = number if decorated is None else decorated
            has_bases = not (match[3] or "()").startswith(("()", "(object)"))
            found = _Definition(match[2], indent, first, number, match[1] == "class", has_bases)
            if not is_fixture:
                (around[-1].members if around else top).append(found)
            around.append(found)
            decorated, is_fixture = None, False
    for unfinished in around:
        unfinished.last = last
    return top


def _code_lines(text: str) -> list[str]:
    """The lines, with the inside of a long string as `)`, which like it ends no block."""
    text = text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}").replace("\f", "")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _STRING_OR_COMMENT.sub(_blank, text).split("\n")


def _blank(match: re.Match[str]) -> str:
    return "" if match[0][0] == "#" else "_" + "\n)" * match[0].count("\n")
