"""The projects of a checkout: the folders from which somebody runs a suite of tests.

A `pyproject.toml` does not make one. A fixture, and a package or an example whose tests run from
further up, belong to the project around them.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_server.pytest_options import Read, pytest_options, pytest_section
from reflexion_server.roots import TEST_FOLDERS, find_root, toml_table

TOP = PurePosixPath()
_MARKERS = (*PYTEST_CONFIGURATION, "setup.py", "Pipfile", "requirements.txt")
MARKER_GLOBS = tuple(f"*/{name}" for name in _MARKERS)
DECIDING_NAMES = (*_MARKERS, "conftest.py")
"""The names of the files whose text or presence decides where projects start."""
_TEST_FILE = re.compile(r"test.*\.py|.*_test\.py")
_SAMPLES = re.compile(
    r"(examples?|demos?|samples?|docs?|templates?|vendor(ed)?|third_party)(_\w+)?"
)
_TEST_DATA = (*TEST_FOLDERS, "fixtures", "testdata", "test_data")


def marked_folders(files: Collection[PurePosixPath]) -> set[PurePosixPath]:
    """The folders below the top that may be projects."""
    marked = {file.parent for file in files if file.name in _MARKERS} - {TOP}
    return {folder for folder in marked if set(folder.parts).isdisjoint(_TEST_DATA)}


def holder(path: PurePosixPath, folders: Collection[PurePosixPath]) -> PurePosixPath:
    """The nearest of the folders above the path, or else the top."""
    return next((folder for folder in path.parents if folder in folders), TOP)


def is_test(file: PurePosixPath) -> bool:
    return bool(_TEST_FILE.fullmatch(file.name))


def is_sample(folder: PurePosixPath) -> bool:
    return any(_SAMPLES.fullmatch(part) for part in folder.parts)


@dataclass(frozen=True)
class Layout:
    """One side of a change. Files and folders are named from the top."""

    top: Path
    files: Collection[PurePosixPath]
    read: Callable[[PurePosixPath], str]

    def projects(self) -> list[PurePosixPath]:
        """The projects' folders, the outermost first."""
        candidates = marked_folders(self.files)
        with_tests = {holder(file, candidates) for file in self.files if is_test(file)}
        with_tests.update(filter(self._names_its_own_tests, (TOP, *candidates)))
        projects = [TOP] if TOP in with_tests else []
        for folder in sorted(with_tests - {TOP}):
            outer = holder(folder, projects)
            if self._stands_alone(folder, outer, outer in projects):
                projects.append(folder)
            elif outer not in projects:
                projects.insert(0, outer)
        return projects or [TOP]

    def has_own_set_up(self, folder: PurePosixPath) -> bool:
        """Whether a folder has an environment, or settings for us."""
        has_environment = any((self.top / folder).glob("*/pyvenv.cfg"))
        return has_environment or bool(self.table(folder, "tool", "reflexion"))

    def table(self, folder: PurePosixPath, *keys: str) -> dict[str, Any]:
        return toml_table(self._text(folder / "pyproject.toml"), *keys)

    def _stands_alone(self, folder: PurePosixPath, outer: PurePosixPath, has_tests: bool) -> bool:
        """Whether the folder's tests need a run of their own. `has_tests` is said of `outer`."""
        below = folder.relative_to(outer)
        if self.has_own_set_up(folder) or not self._collects(outer, below):
            return True
        if is_sample(below):
            return not has_tests
        if pytest_section(self._files_of(outer)) is not None:
            return False
        if pytest_section(self._files_of(folder)) is not None:
            return True  # A run from above would not read that configuration.
        is_run_from_above = has_tests or outer / "conftest.py" in self.files
        is_marked = any(outer / name in self.files for name in _MARKERS)
        is_member = is_marked and find_root(self.top / folder) == self.top / outer
        return not (is_run_from_above or is_member or self.table(outer, "tool", "reflexion"))

    def _names_its_own_tests(self, folder: PurePosixPath) -> bool:
        """Whether pytest looks there for tests in files with other names than the usual."""
        options = pytest_options(self._files_of(folder))
        return "python_files" in options or any("doctest" in o for o in options.get("addopts", ()))

    def _collects(self, root: PurePosixPath, folder: PurePosixPath) -> bool:
        """Whether pytest, started at the root, goes into the folder."""
        options = pytest_options(self._files_of(root))
        chain = [folder, *folder.parents[:-1]]
        ignored = re.findall(r"--ignore\S*?[= ](\S+)", " ".join(options.get("addopts", ())))
        for pattern in map(PurePosixPath, (*options.get("norecursedirs", ()), *ignored)):
            if pattern.is_relative_to(folder) or any(part.match(str(pattern)) for part in chain):
                return False
        conftest = self._text(root / "conftest.py")
        if "collect_ignore" in conftest and any(part.name in conftest for part in chain):
            return False
        starts = [PurePosixPath(path).parts for path in options.get("testpaths", ())]
        return not starts or any(all(map(fnmatch, folder.parts, start)) for start in starts)

    def _files_of(self, folder: PurePosixPath) -> Read:
        return lambda name: self.read(folder / name) if folder / name in self.files else None

    def _text(self, file: PurePosixPath) -> str:
        return self.read(file) if file in self.files else ""
