"""The code that a person would open beside a suspect, whether it ran or not."""

import ast
import re
from collections.abc import Iterator
from itertools import islice

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

_MOST_FILES = 30
"""The most files to parse for one name. A name in more files is too common to follow."""
_CLASS_IN_REPR = re.compile(r"<(?:\w+\.)*([A-Z_]\w+)|\b([A-Z_]\w+)\(")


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


def callers(project: Project, function: Symbol) -> Iterator[Symbol]:
    """The functions that call one of this name."""
    name = function.node.name
    call = re.compile(rf"(?<!def )\b{name}\(")
    for path in () if name.startswith("__") else _sources_with(project, f"{name}("):
        others = (s for s in project.symbols(path) if not s.is_class and s != function)
        yield from (symbol for symbol in others if call.search(project.text_of(symbol)))


def classes_of_values(project: Project, result: TestResult) -> Iterator[Symbol]:
    """The project's classes that the failure's values belong to, the innermost first."""
    failure = result.failure
    frames = [frame for frame in failure.frames if frame.in_project] if failure else []
    texts = [value for frame in reversed(frames[-2:]) for value in frame.values.values()]
    texts += [failure.message] if failure else []
    texts += [value for call in result.calls[-2:] for value in call.arguments.values()]
    names = [one or other for text in texts for one, other in _CLASS_IN_REPR.findall(text)]
    names += re.findall(r"'(\w+)' object", failure.message) if failure else []
    for name in dict.fromkeys(names):
        yield from islice(classes_named(project, name), 1)


def classes_named(project: Project, name: str) -> Iterator[Symbol]:
    for path in _sources_with(project, f"class {name}"):
        yield from (s for s in project.symbols(path) if s.is_class and s.node.name == name)


def uses_of(project: Project, name: str) -> list[tuple[str, int]]:
    """Every line of the source that holds the word."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    return [
        (path, number)
        for path in _sources_with(project, name, most=None)
        for number, line in enumerate(project.lines(path), 1)
        if word.search(line)
    ]


def _sources_with(project: Project, text: str, most: int | None = _MOST_FILES) -> Iterator[str]:
    needle = text.encode("utf-8", "replace")
    paths = (path for path in project.python_files if needle in project.files[path])
    return islice((path for path in paths if not is_read_only(project, path)), most)


def _bases(symbol: Symbol) -> list[str]:
    bases = symbol.node.bases if isinstance(symbol.node, ast.ClassDef) else []
    return [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in bases]
