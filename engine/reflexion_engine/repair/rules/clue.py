"""What a rule gets to look at."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import Function, last_line
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_engine.mutation.costs import SURE
from reflexion_sandbox.report import Failure, Frame

_MOST_FILES = 30
_LEAST_LIKENESS = 0.6  # two letters of three
_ANAGRAM_LIKENESS = 0.85  # swapped letters count as one typo, however short the word
_COST_OF_UNLIKENESS = 3.0  # one letter in four is about `POSSIBLE`


@dataclass(frozen=True)
class Clue:
    failure: Failure
    modules: Modules
    suspects: tuple[tuple[str, int], ...]
    """Files and lines, the most suspicious first."""
    may_change: Callable[[str], bool]
    members_of: Callable[[str], list[str]]
    """The names in a library module, as the project's interpreter sees it."""

    @property
    def project(self) -> Project:
        return self.modules.project

    @cached_property
    def text(self) -> str:
        """The exception's name and message, with the compared values."""
        failure, comparison = self.failure, self.failure.comparison
        sides = (
            f"\n{comparison.left} {comparison.operator} {comparison.right}" if comparison else ""
        )
        return f"{failure.exception.rpartition('.')[2]}: {failure.message}{sides}"

    @cached_property
    def frame(self) -> Frame | None:
        """The project's innermost frame."""
        return next((frame for frame in reversed(self.failure.frames) if frame.in_project), None)

    @cached_property
    def module(self) -> Module:
        return self.modules[self.frame.path if self.frame else ""]

    @cached_property
    def function(self) -> Function | None:
        """The innermost function around the frame's line."""
        line = self.frame.line if self.frame else 0
        around = (
            node
            for node in reversed(self.module.statements)
            if isinstance(node, Function) and node.body[0].lineno <= line <= last_line(node)
        )
        return next(around, None)

    @cached_property
    def suspect_functions(self) -> list[tuple[Module, Function]]:
        found = []
        for path, line in self.suspects[:60]:
            for symbol in reversed(self.project.symbols(path)):
                if symbol.start <= line <= symbol.end and isinstance(symbol.node, Function):
                    found.append((self.modules[path], symbol.node))
                    break
        return list(dict.fromkeys(found))[:8]

    def files_with(self, pattern: str) -> Iterator[Module]:
        """Python files whose text matches, those near the failure first."""
        near = [self.module.path, *(path for path, _ in self.suspects)]
        search = re.compile(pattern.encode(), re.MULTILINE).search
        paths = (p for p in dict.fromkeys([*near, *self.project.python_files]) if p.endswith(".py"))
        matching = (p for p in paths if search(self.project.files.get(p, b"")))
        for _, path in zip(range(_MOST_FILES), matching, strict=False):
            yield self.modules[path]

    def definitions(self, name: str) -> Iterator[tuple[Module, Function | ast.ClassDef]]:
        for module in self.files_with(rf"\b(?:def|class)\s+{re.escape(name)}\b"):
            for symbol in self.project.symbols(module.path):
                if symbol.node.name == name:
                    yield module, symbol.node


def similar(word: str, choices: Iterable[str]) -> list[tuple[float, str]]:
    """The few choices that the word may be a misspelling of, each with a cost."""
    scored = []
    matcher = SequenceMatcher(None, b=word.lower(), autojunk=False)
    for choice in set(choices) - {word}:
        matcher.set_seq1(choice.lower())
        if matcher.quick_ratio() >= _LEAST_LIKENESS:
            likeness = max(matcher.ratio(), _ANAGRAM_LIKENESS * (sorted(word) == sorted(choice)))
            if likeness >= _LEAST_LIKENESS:
                scored.append((SURE + _COST_OF_UNLIKENESS * (1 - likeness), choice))
    return sorted(scored)[:3]


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)


def code_of(line: str) -> str:
    """A line without its comment and trailing space."""
    match = re.match(r"""(?:[^#"']|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|["'])*""", line)
    return match[0].rstrip() if match else ""
