"""Finds where new tests belong, and makes the patch that adds them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from reflexion_engine.code.project import Project
from reflexion_engine.judge.reading.file import is_test_name
from reflexion_engine.patch import Patch
from reflexion_engine.test_writing.pins import Pin, Source, pin_of
from reflexion_engine.test_writing.writer import Writer
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_test_file


@dataclass(frozen=True)
class Home:
    """A file for new tests, and the dotted name of the test in it whose style they take."""

    path: str
    neighbour: str = ""

    @classmethod
    def of(cls, project: Project, source: str, tests: Sequence[str]) -> Self:
        """The module's own test file, or else the one with the most of the tests that reach it."""
        module = PurePosixPath(source.removesuffix("/__init__.py"))
        names = (f"test_{module.stem}.py", f"{module.stem}_test.py")
        reaching = [it for it, _ in Counter(map(file_of, tests)).most_common()]
        named = [it for it in (*reaching, *project.python_files) if PurePosixPath(it).name in names]
        own = [it for it in named if it in reaching or module.stem in project.view(it).words]
        existing = (it for it in (*own, *reaching) if is_test_file(project, it))
        has_folder = any(it.startswith("tests/") for it in project.python_files)
        new = f"tests/{names[0]}" if has_folder else str(module.with_name(names[0]))
        return cls.within(project, next(existing, new), tests)

    @classmethod
    def within(cls, project: Project, path: str, tests: Sequence[str]) -> Self:
        """That file, with its last test among these as the neighbour."""
        ids = {function_of(test) for test in tests}
        written = [
            it.name for it in project.symbols(path) if is_test_name(it.name) and not it.nested
        ]
        near = [name for name in written if f"{path}::{name.replace('.', '::')}" in ids]
        return cls(path, (near or written or [""])[-1])


@dataclass(frozen=True)
class NewTest:
    home: Home
    pin: Pin


def written(project: Project, tests: Iterable[NewTest]) -> tuple[Patch, dict[str, NewTest]]:
    """The patch that adds the tests, and each by the node id that it gets."""
    texts: dict[str, str] = {}
    by_id = {}
    for test in tests:
        path = test.home.path
        text = texts.get(path, project.source(path).text)
        writer = Writer(path, text, test.home.neighbour)
        by_id[writer.write(test.pin)] = test
        texts[path] = writer.text
    return Patch.of(project.change(path, text) for path, text in texts.items()), by_id


def patch_for_call(
    project: Project, source: str, imports: Mapping[str, Source], expected: str, near_test: str
) -> Patch | None:
    """A test, beside `near_test`, that a call gives a value or raises the exception of that name.

    It is not run. None if the call cannot be written as a test."""
    pin = pin_of(source, imports, expected)
    home = Home.within(project, file_of(near_test), [near_test])
    if pin is None or not is_test_file(project, home.path):
        return None
    return written(project, [NewTest(home, pin)])[0]
