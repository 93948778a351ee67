"""Which files a patch may touch: source, and never what judges the source."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from reflexion_engine.code.project import Project
from reflexion_sandbox.globs import matches
from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_sandbox.workspace.listing import is_env_file

NOT_SOURCE = "not the project's source"

_TEST_COMMANDS = ("manage.py", "runtests.py")
_TEST_RUNNER = re.compile(rb"^class \w+\(.*\bDiscoverRunner\b", re.MULTILINE)
_START_UP = re.compile(r"(site|user)customize(\.py)?|.*\.(pth|pyc|dist-info|egg-info)|\.coveragerc")
_OTHER_TOOLS = {
    ".git", ".hg", ".svn", ".github", ".vscode", ".idea", ".venv", ".tox", ".nox", ".env",
    "site-packages", "__pycache__",
}  # fmt: skip
_TEST_FOLDER = re.compile(r"tests|__tests__|test[-_]?data|__snapshots__")
# `django/test` and `numpy/testing` are source, so these count only if tests are in them.
_MAYBE_TEST_FOLDER = re.compile(
    r"test|testing|specs?|e2e|unittests?|testsuite|_tests?|tests?[-_]\w+|\w+[-_]tests"
)
_DATA_FOLDER = re.compile(r"fixtures?|goldens?|snapshots?|cassettes|expected|baselines?")
_DATA_FILE = re.compile(
    r"(tests?|expected|golden)[-_.].*|.*[-_.](expected|golden|approved|snap|ambr)(\.\w+)?"
)
_DOCUMENTATION = re.compile(
    r"(.*/)?(docs?|documentation|man)/.*\.(mdx?|rst|txt|adoc|\d)"
    r"|(.*/)?(readme|change(s|log)|history|news|contributing|usage|manual)(\.(md|rst|txt|adoc))?"
)
_HOLDS_TESTS = re.compile(rb"^[ \t]*(?:(?:async )?def test|class \w*Test)", re.MULTILINE)
_HOLDS_METHODS = re.compile(rb"^[ \t]+(?:async )?def test\w*\(self\):", re.MULTILINE)
_CHECKS = re.compile(rb"^[ \t]*assert\b|\.assert\w+\(|\b(?:pytest|TestCase)\b", re.MULTILINE)
_PYTHON_FILES = re.compile(
    r"^python_files[ \t]*=[ \t]*(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE
)


def is_read_only(project: Project, path: str, extra_globs: Iterable[str] = ()) -> bool:
    return why_read_only(project, path, extra_globs) is not None


def why_read_only(project: Project, path: str, extra_globs: Iterable[str] = ()) -> str | None:
    """What the file is, as in "a test", if no patch may change or create it."""
    if leaves_workspace(path):
        return "outside the workspace"
    # Lower case, since `Conftest.py` is `conftest.py` on some file systems.
    parts = path.lower().split("/")
    name = parts[-1]
    if name == "conftest.py" or name in PYTEST_CONFIGURATION:
        return "part of pytest's configuration"
    if name in _TEST_COMMANDS or _is_test_runner(project, path):
        return "part of the command that runs the tests"
    if any(_START_UP.fullmatch(part) for part in parts):
        return "part of the interpreter's start-up"
    if is_env_file(name):
        return "an env file"
    if _OTHER_TOOLS.intersection(parts):
        return NOT_SOURCE
    if is_test_file(project, path):
        return "a test"
    if in_test_folder(project, path):
        return "part of the tests"
    if _is_named_as_data(path) and not name.endswith((".py", ".pyi")):
        return "test data"
    if matches(path, tuple(extra_globs), anywhere=True):
        return "listed in the setting `read_only`"
    return project.oracle.get(path)


def is_documentation(path: str) -> bool:
    """Whether it is written for people to read, even if a test reads it too."""
    return bool(_DOCUMENTATION.fullmatch(path.lower())) and not _is_named_as_data(path)


def _is_named_as_data(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return bool(_DATA_FILE.fullmatch(name)) or any(map(_DATA_FOLDER.fullmatch, folders))


def configures_tests(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    known = ("conftest.py", *PYTEST_CONFIGURATION, *_TEST_COMMANDS)
    return name in known or bool(_START_UP.fullmatch(name))


def why_not_a_plain_file(project: Project, path: str, root: Path) -> str | None:
    """What the workspace holds there that the snapshot does not show."""
    place = root.resolve() / path
    if Path(os.path.realpath(place)) != place:
        return "reached through a symbolic link"
    if path not in project.files and os.path.lexists(place):
        return "left out of the copy"
    return None


def leaves_workspace(path: str) -> bool:
    parts = path.replace("\\", "/").split("/")
    odd = any(part in ("", ".", "..") for part in parts)
    unwritable = re.search(r"[\x00-\x1f\ud800-\udc7f\udd00-\udfff]", path)
    return odd or bool(unwritable or re.match(r"~|[A-Za-z]:", path))


def is_test_file(project: Project, path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    if not name.endswith(".py"):
        return False
    if name.startswith("test_"):
        return True
    patterns = tuple(_configured_patterns(project, path))
    if name.endswith(("_test.py", "_tests.py")) or matches(path, patterns, anywhere=True):
        # `ab_test.py` may well be source.
        return path not in project.files or bool(_HOLDS_TESTS.search(project.files[path]))
    if name.startswith("test") and path in project.files:
        # unittest takes any `test*.py`, but `testing.py` and `testclient.py` are often source.
        data, is_usual = project.files[path], name in ("test.py", "tests.py")
        holds_tests = (_HOLDS_TESTS if is_usual else _HOLDS_METHODS).search(data)
        return bool(holds_tests and _CHECKS.search(data))
    return False


def _is_test_runner(project: Project, path: str) -> bool:
    data = project.files.get(path, b"") if path.endswith(".py") else b""
    return b"DiscoverRunner" in data and bool(_TEST_RUNNER.search(data))


def in_test_folder(project: Project, path: str) -> bool:
    prefix = ""
    for folder in path.split("/")[:-1]:
        prefix += f"{folder}/"
        if _TEST_FOLDER.fullmatch(folder.lower()):
            return True
        if _MAYBE_TEST_FOLDER.fullmatch(folder.lower()):
            files = project.python_files
            inside = files[bisect_left(files, prefix) : bisect_left(files, f"{prefix}\U0010ffff")]
            if any(is_test_file(project, file) for file in inside):
                return True
    return False


def _configured_patterns(project: Project, path: str) -> list[str]:
    """The `python_files` patterns of every folder above the file, since pytest may start in any."""
    folders = ("", *(path[: end + 1] for end, letter in enumerate(path) if letter == "/"))
    names = (folder + name for folder in folders for name in PYTEST_CONFIGURATION)
    present = (name for name in names if name in project.files)
    return [pattern for name in present for pattern in _patterns_in(project.source(name).text)]


@lru_cache(maxsize=16)
def _patterns_in(configuration: str) -> tuple[str, ...]:
    """A configuration's `python_files`, except `*.py`, which puts tests among the source."""
    match = _PYTHON_FILES.search(configuration)
    patterns = re.findall(r"[^\s\"',\[\]]+\.py", match[1]) if match else []
    return tuple(pattern for pattern in patterns if pattern != "*.py")
