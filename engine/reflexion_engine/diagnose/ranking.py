"""The one ranking of tests by how a change can reach them. It needs no collection.

Three orders take turns: what earlier runs recorded, the names that lead to the changed code, and
imports. Each misses something, so a ranking only orders work, and never proves anything.
"""

import math
import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from string import ascii_letters, digits

from reflexion_engine.code.import_graph import import_distances
from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.code.syntax import Assignment, bound_names, first_line, last_line
from reflexion_engine.patch import Patch
from reflexion_engine.store import usage
from reflexion_engine.store.usage import UsageRecord
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_test_file

_FILES_PARSED_A_STEP = 10
_FILES_WITH_LEADING_TESTS, _MOST_LEADING_TESTS = 8, 100
_TO_WORDS = bytes(c if chr(c) in f"{ascii_letters}{digits}_" or c > 127 else 32 for c in range(256))


@dataclass(frozen=True)
class Subject:
    """The code and the data that tests should reach."""

    paths: tuple[str, ...]
    functions: frozenset[tuple[str, str]] = frozenset()
    """Each with its file. The name is dotted, as in `Window.mean`."""
    names: frozenset[str] = frozenset()
    """Other names by which code refers to it."""
    steps_of_callers: int = 3
    """How far to follow the names of its users."""

    @classmethod
    def of(cls, patch: Patch, old: Project, new: Project) -> "Subject":
        functions, names = set[tuple[str, str]](), set[str]()
        for change in patch.changes:
            folder, name = posixpath.split(change.path)
            if not name.endswith(".py"):
                names.update((name.partition(".")[0], posixpath.basename(folder)))
                continue
            for project, lines in (old, change.removed_lines), (new, change.added_lines):
                symbols = (s for s in project.symbols(change.path) if not (s.nested or s.is_class))
                functions.update(
                    (s.path, s.name)
                    for s in symbols
                    if not lines.isdisjoint(range(s.start, s.end + 1))
                )
                for statement in project.view(change.path).statements:
                    is_written = not lines.isdisjoint(
                        range(first_line(statement), last_line(statement) + 1)
                    )
                    if (
                        is_written
                        and isinstance(statement, Assignment)
                        and not project.function_at(change.path, statement.lineno)
                    ):
                        names |= bound_names([statement])
        return cls(
            tuple(c.path for c in patch.changes), frozenset(functions), frozenset(names - {""})
        )


class Ranking:
    def __init__(self, project: Project, subject: Subject, record: UsageRecord) -> None:
        self._project, self._subject, self.record = project, subject, record

    @classmethod
    def of(cls, environment: Environment, subject: Subject) -> "Ranking":
        record = (
            usage.load(environment.sandbox.root) if environment.settings.cache else UsageRecord()
        )
        return cls(environment.project, subject, record)

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The test files that the subject can reach, the likeliest first."""
        scores = {path: self._score(self._words[path]) for path in self._test_files}
        distances = self._distances
        own = [path for path in self._subject.paths if path in self._test_files]
        named = sorted(filter(scores.get, scores), key=lambda path: -scores[path])
        near = sorted((path for path in self._test_files if path in distances), key=self._nearness)
        recorded = list(dict.fromkeys(map(file_of, self._recorded)))
        return tuple(dict.fromkeys((*own, *_in_turn(recorded, named, near))))

    @cached_property
    def tests(self) -> tuple[str, ...]:
        """Single tests of the first files that are known to run the subject, or that name it."""
        files, project = self.files[:_FILES_WITH_LEADING_TESTS], self._project
        recorded = [test for test in self._recorded if file_of(test) in files]
        scores = {
            f"{path}::{symbol.name.replace('.', '::')}": score
            for path in files
            for symbol in project.symbols(path)
            if symbol.node.name.startswith("test") and not symbol.nested
            if (score := self._score(self._words_of(symbol)))
        }
        named = sorted(scores, key=lambda test: -scores[test])
        return tuple(dict.fromkeys(_in_turn(recorded, named)))[:_MOST_LEADING_TESTS]

    @cached_property
    def _recorded(self) -> list[str]:
        subject = self._subject
        functions = [f"{path}::{name.rpartition('.')[2]}" for path, name in subject.functions]
        # A constant may bear on any function of its file.
        whole = tuple(
            f"{path}::" for path in set(subject.paths) - {p for p, _ in subject.functions}
        )
        others = (name for name in self.record.names if name.startswith(whole))
        users = self.record.users_of([*functions, *subject.paths, *others])
        return [test for test in users if file_of(test) in self._project.files]

    @cached_property
    def _test_files(self) -> dict[str, None]:
        return dict.fromkeys(
            p for p in self._project.python_files if is_test_file(self._project, p)
        )

    @cached_property
    def _words(self) -> dict[str, frozenset[bytes]]:
        return {path: _words(self._project.files[path]) for path in self._project.python_files}

    @cached_property
    def _distances(self) -> dict[str, int]:
        """The code that names a data file stands in for it."""
        paths = self._subject.paths
        data = [posixpath.basename(path).encode() for path in paths if not path.endswith(".py")]
        files = self._project.files
        naming = [p for p in self._project.python_files if any(name in files[p] for name in data)]
        return import_distances(self._project, [*paths, *naming])

    def _nearness(self, path: str) -> tuple[bool, int, int]:
        stems = {_stem(each) for each in self._subject.paths}
        is_namesake = _stem(path).removeprefix("test_").removesuffix("_test") in stems
        shared = max(len(posixpath.commonpath([path, each])) for each in self._subject.paths)
        return not is_namesake, self._distances[path], -shared

    @cached_property
    def _weights(self) -> dict[bytes, float]:
        """The names that lead to the subject: its own, then those of its users, fixtures among
        them. A name counts for less the further it is, and the more files have it."""
        subject, weights = self._subject, dict[bytes, float]()
        names = {*subject.names, *(part for _, name in subject.functions for part in _spoken(name))}
        names.update(_stem(path) for path in subject.paths if not names)
        for step in range(subject.steps_of_callers + 1):
            new = {name.encode() for name in names} - weights.keys()
            holders = {
                name: [p for p, words in self._words.items() if name in words] for name in new
            }
            for name, paths in holders.items():
                weights[name] = math.log((len(self._words) + 1) / (len(paths) or 1)) / 2**step
            if step == subject.steps_of_callers:
                break
            rarest_first = (path for paths in sorted(holders.values(), key=len) for path in paths)
            users = [
                p
                for p in dict.fromkeys(rarest_first)
                if p in self._distances and p not in self._test_files
            ]
            names = {
                part
                for symbol in self._symbols_with(new, users[:_FILES_PARSED_A_STEP])
                for part in _spoken(symbol.name)
            }
        return weights

    def _symbols_with(self, names: Collection[bytes], paths: Iterable[str]) -> Iterable[Symbol]:
        symbols = (
            s for path in paths for s in self._project.symbols(path) if not (s.nested or s.is_class)
        )
        return (symbol for symbol in symbols if not self._words_of(symbol).isdisjoint(names))

    def _words_of(self, symbol: Symbol) -> frozenset[bytes]:
        return _words(self._project.text_of(symbol).encode(errors="replace"))

    def _score(self, words: frozenset[bytes]) -> float:
        """Each further name counts half as much, or long texts would always lead."""
        found = sorted((self._weights[name] for name in words & self._weights.keys()), reverse=True)
        return sum(weight * 0.5**rank for rank, weight in enumerate(found))


def _in_turn(*orders: list[str]) -> Iterable[str]:
    return filter(None, chain.from_iterable(zip_longest(*orders)))


def _spoken(name: str) -> list[str]:
    """The names by which code uses a function. A special method goes by its class alone."""
    return [part for part in name.split(".") if not part.startswith("__")]


def _stem(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]


def _words(data: bytes) -> frozenset[bytes]:
    return frozenset(data.translate(_TO_WORDS).split())
