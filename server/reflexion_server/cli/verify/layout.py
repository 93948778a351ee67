"""The projects of a checkout: the folders from which somebody runs a suite of tests.

A `pyproject.toml` does not make one. A fixture, an example, and a package whose tests run from
further up all belong to the project around them.
"""

import configparser
import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_server.roots import TEST_FOLDERS, find_root, toml_table

TOP = PurePosixPath()
_MARKERS = (*PYTEST_CONFIGURATION, "setup.py", "Pipfile", "requirements.txt")
TELLING_FILES = (*(f"*/{name}" for name in _MARKERS), "*test*.py")
"""Git's globs for all the files that `find_projects` looks at."""
_TEST_FILE = re.compile(r"test.*\.py|.*_test\.py")
_SAMPLES = re.compile(
    r"(examples?|demos?|samples?|docs?|templates?|vendor(ed)?|third_party)(_\w+)?"
)
_TEST_DATA = (*TEST_FOLDERS, "fixtures", "testdata", "test_data")


def find_projects(top: Path, files: Collection[PurePosixPath]) -> list[PurePosixPath]:
    """The outermost first. `files` are named from the top, and so are the projects."""
    marked = {file.parent for file in files if file.name in _MARKERS} - {TOP}
    candidates = {f for f in marked if set(f.parts).isdisjoint(_TEST_DATA) and (top / f).is_dir()}
    if not candidates:
        return [TOP]
    tests = [file for file in files if _TEST_FILE.fullmatch(file.name)]
    with_tests = {holder(test, candidates) for test in tests}
    with_tests |= {folder for folder in (TOP, *candidates) if _names_its_own_tests(top / folder)}
    projects = [TOP] if TOP in with_tests else []
    for folder in sorted(with_tests - {TOP}):
        outer = holder(folder, projects)
        if _stands_alone(top, folder, outer, outer in projects):
            projects.append(folder)
        elif outer not in projects:
            projects.insert(0, outer)
    return projects or [TOP]


def holder(path: PurePosixPath, folders: Collection[PurePosixPath]) -> PurePosixPath:
    """The nearest of the folders above the path, or else the top."""
    return next((folder for folder in path.parents if folder in folders), TOP)


def _stands_alone(top: Path, folder: PurePosixPath, outer: PurePosixPath, has_tests: bool) -> bool:
    """Whether the folder's tests need a run of their own. `has_tests` is said of `outer`."""
    inner, around = top / folder, top / outer
    if toml_table(inner, "tool", "reflexion") or any(inner.glob("*/pyvenv.cfg")):
        return True
    if is_sample(folder.relative_to(outer)):
        return not has_tests
    if _configures_pytest(around):
        return not _collects(around, folder.relative_to(outer))
    if _configures_pytest(inner):
        return True  # A run from above would not read that configuration.
    is_run_from_above = has_tests or (around / "conftest.py").exists()
    is_member = find_root(inner) == around and any((around / name).exists() for name in _MARKERS)
    return not (is_run_from_above or is_member or toml_table(around, "tool", "reflexion"))


def _names_its_own_tests(folder: Path) -> bool:
    """Whether pytest looks there for tests in files with other names than the usual."""
    options = _pytest_options(folder)
    return "python_files" in options or any("doctest" in o for o in options.get("addopts", ()))


def is_sample(folder: PurePosixPath) -> bool:
    return any(_SAMPLES.fullmatch(part) for part in folder.parts)


def _collects(root: Path, folder: PurePosixPath) -> bool:
    """Whether pytest, started at the root, goes into the folder."""
    options = _pytest_options(root)
    chain = [folder, *folder.parents[:-1]]
    arguments = " ".join(options.get("addopts", ()))
    left_out = [*options.get("norecursedirs", ()), *re.findall(r"--ignore\S*?[= ](\S+)", arguments)]
    for pattern in map(PurePosixPath, left_out):
        if pattern.is_relative_to(folder) or any(part.match(str(pattern)) for part in chain):
            return False
    conftest = _text(root / "conftest.py")
    if "collect_ignore" in conftest and any(part.name in conftest for part in chain):
        return False
    starts = [PurePosixPath(path).parts for path in options.get("testpaths", ())]
    return not starts or any(all(map(fnmatch, folder.parts, start)) for start in starts)


def _configures_pytest(folder: Path) -> bool:
    return _pytest_section(folder) is not None


def _pytest_options(folder: Path) -> dict[str, list[str]]:
    """The options that choose tests, each as a list of words."""
    options = {}
    for name, value in (_pytest_section(folder) or {}).items():
        if name in ("addopts", "norecursedirs", "python_files", "testpaths"):
            try:
                words = value if isinstance(value, list) else shlex.split(str(value))
            except ValueError:
                continue  # The run reports it.
            options[name] = [str(word) for word in words]
    return options


def _pytest_section(folder: Path) -> dict[str, Any] | None:
    for name, section in PYTEST_CONFIGURATION.items():
        if name.endswith(".toml"):
            table = toml_table(folder, *section.split("."), file=name)
            found = table.get("ini_options", table) if table else None
        else:
            found = _ini_section(_text(folder / name), section)
        # A file that is pytest's alone counts even if it is empty.
        if isinstance(found, dict) or ("pytest" in name and (folder / name).is_file()):
            return found or {}
    return None


def _ini_section(text: str, section: str) -> dict[str, str] | None:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
        return dict(parser.items(section))
    except configparser.Error:
        return None


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
