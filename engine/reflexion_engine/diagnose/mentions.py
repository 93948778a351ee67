"""What a failing test says about the code that it is aimed at."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reflexion_engine.diagnose.node_ids import file_of, function_of
from reflexion_engine.project import Project
from reflexion_sandbox.report import TestResult

_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SUFFIX = re.compile(r"(ing|ed|es|s|e)$")
_FILLER = frozenset({"test", "tests", "the", "and", "with", "for", "not", "get", "init", "self"})


@dataclass(frozen=True)
class Mentions:
    names: frozenset[str]
    """Identifiers in the test's text, strings included, as these may hold templates or SQL."""
    at_failure: frozenset[str]
    """Identifiers in the statement of the test that failed."""
    topic: frozenset[str]
    """The word stems of the test's name."""
    modules: tuple[str, ...]
    """The project files that the test's file imports."""

    @classmethod
    def of(cls, project: Project, targets: Sequence[TestResult]) -> "Mentions":
        target = targets[0]
        path = target.place.path if target.place else file_of(target.node_id)
        test = project.function_at(path, target.place.line) if target.place else None
        text = "".join(project.lines(path)[test.start - 1 : test.end]) if test else ""
        frames = target.failure.frames if target.failure else ()
        failing = " ".join(_statement(project, path, f.line) for f in frames if f.path == path)
        return cls(
            frozenset(_IDENTIFIER.findall(text or failing)),
            frozenset(_IDENTIFIER.findall(failing)),
            stems(function_of(target.node_id).partition("::")[2]),
            tuple(dict.fromkeys(imported_files(project, path))),
        )


def stems(name: str) -> frozenset[str]:
    """`parse_Headers` and `parsing_header` have the same stems."""
    words = (word.lower() for word in _WORD_PART.findall(name))
    return frozenset(_SUFFIX.sub("", w) for w in words if len(w) > 2 and w not in _FILLER)


def imported_files(project: Project, path: str) -> Iterator[str]:
    tree = project.tree(path)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = node.module or ""
            modules = [*(f"{base}.{alias.name}".lstrip(".") for alias in node.names), base]
        else:
            continue
        for module in modules:
            if file := module_file(project, module, path):
                yield file


def module_file(project: Project, module: str, importer: str) -> str | None:
    """The file of a dotted name, looked for where an importer's `sys.path` usually leads."""
    folders = importer.split("/")[:-1]
    bases = ["/".join([*folders[:depth], ""]) for depth in range(len(folders), -1, -1)]
    stem = module.replace(".", "/")
    paths = (
        f"{base}{source}{stem}{ending}"
        for base in bases
        for source in ("", "src/", "lib/")
        for ending in (".py", "/__init__.py")
    )
    return next((path for path in paths if path in project.files), None)


def _statement(project: Project, path: str, line: int) -> str:
    function = project.function_at(path, line)
    statements = (n for n in ast.walk(function.node) if isinstance(n, ast.stmt)) if function else ()
    spans = [(s.lineno, s.end_lineno or line) for s in statements]
    around = [(start, end) for start, end in spans if start <= line <= end]
    start, end = min(around, key=lambda span: span[1] - span[0], default=(line, line))
    return "".join(project.lines(path)[start - 1 : end])
