"""The code that a person would open beside a suspect, whether it ran or not."""

import ast
import re
from collections.abc import Iterator
from itertools import islice
from posixpath import dirname

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.causes import missing_name
from reflexion_engine.diagnose.mentions import imported_files, module_file
from reflexion_engine.diagnose.surroundings import missing_file
from reflexion_engine.diagnose.wording import terms
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

_MOST_FILES = 30
"""The most files to parse for one name. A name in more files is too common to follow."""
_CLASS_IN_MESSAGE = re.compile(r"(?:(?<=[<'.])|\b(?=\w+\())_*[A-Z]\w+")
_MISSING_IN_MODULE = re.compile(
    r"cannot import name '\w+' from '([\w.]+)'|module '([\w.]+)' has no"
)


def owners(project: Project, method: Symbol) -> Iterator[Symbol]:
    """The method's class, if it has one."""
    name = method.name.rpartition(".")[0]
    return (s for s in project.symbols(method.path) if s.is_class and s.name == name)


def overrides(project: Project, method: Symbol) -> Iterator[Symbol]:
    """The same method in the classes above its own, then in those directly below."""
    if (owner := next(owners(project, method), None)) is None:
        return
    family = [owner]
    for member in family:
        above = (found for base in _bases(member) for found in classes_named(project, base))
        family += [found for found in above if found not in family]
    for path in _sources_with(project, owner.node.name):
        family += [s for s in project.symbols(path) if owner.node.name in _bases(s)]
    for member in family[1:]:
        name = f"{member.name}.{method.node.name}"
        yield from (s for s in project.symbols(member.path) if s.name == name)


def calls_of(project: Project, function: Symbol) -> Iterator[tuple[str, int]]:
    """The lines that call a function of this name."""
    name = function.node.name
    for path, line in () if name.startswith("__") else uses_of(project, name):
        if re.search(rf"(?<!def )\b{name}\(", project.lines(path)[line - 1]):
            yield path, line


def classes_in_failure(project: Project, result: TestResult) -> Iterator[Symbol]:
    """The project's classes that the failure's message names, or shows an instance of."""
    message = result.failure.message if result.failure else ""
    for name in dict.fromkeys(_CLASS_IN_MESSAGE.findall(message)):
        yield from islice(classes_named(project, name), 1)


def siblings(project: Project, result: TestResult) -> list[Symbol]:
    """The definitions beside a name that is yet to be written, the most alike first."""
    if not (name := missing_name(result)):
        return []
    if new := missing_file(project, result):
        near = (path for path in project.python_files if dirname(path) == dirname(new))
        paths = [path for path in near if not is_read_only(project, path)][:_MOST_FILES]
    elif home := lacking_module(project, result):
        # A package's `__init__.py` may only export what its modules define.
        paths = [home] if project.symbols(home) else [*dict.fromkeys(imported_files(project, home))]
    else:
        paths = []
    beside = [it for path in paths for it in project.symbols(path) if "." not in it.name]
    for owner in () if paths else islice(classes_in_failure(project, result), 1):
        beside = [it for it in project.symbols(owner.path) if it.node in owner.node.body]
    # Among equals the last comes first, since new code tends to follow it.
    return sorted(beside, key=lambda it: len(terms(f"{it.path} {it.name}") & terms(name)))[::-1]


def lacking_module(project: Project, result: TestResult) -> str | None:
    """The project's file that lacks a name, as the failure says."""
    match = _MISSING_IN_MODULE.search(result.failure.message if result.failure else "")
    return module_file(project, match[1] or match[2], file_of(result.node_id)) if match else None


def classes_named(project: Project, name: str) -> Iterator[Symbol]:
    for path in _sources_with(project, f"class {name}"):
        yield from (s for s in project.symbols(path) if s.is_class and s.node.name == name)


def uses_of(project: Project, name: str, *, with_tests: bool = False) -> list[tuple[str, int]]:
    """Every line of the source that holds the word, and of the tests if they are wanted too."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    return [
        (path, number)
        for path in _files_with(project, name)
        if with_tests or not is_read_only(project, path)
        for number, line in enumerate(project.lines(path), 1)
        if word.search(line)
    ]


def _sources_with(project: Project, text: str) -> Iterator[str]:
    sources = (path for path in _files_with(project, text) if not is_read_only(project, path))
    return islice(sources, _MOST_FILES)


def _files_with(project: Project, text: str) -> Iterator[str]:
    needle = text.encode("utf-8", "replace")
    return (path for path in project.python_files if needle in project.files[path])


def _bases(symbol: Symbol) -> list[str]:
    bases = symbol.node.bases if isinstance(symbol.node, ast.ClassDef) else []
    return [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in bases]
