"""What a failing test says about the code that it is aimed at."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import inner_statements
from reflexion_engine.diagnose.wording import IDENTIFIER, terms
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.report import TestResult


@dataclass(frozen=True)
class Mentions:
    names: frozenset[str]
    """Identifiers in the test's text, strings included, as these may hold templates or SQL."""
    at_failure: frozenset[str]
    """Identifiers in the statement of the test that failed."""
    topic: frozenset[str]
    """The terms of the test's name."""
    wording: frozenset[str]
    """The terms of the test's text and of its failure."""
    modules: tuple[str, ...]
    """The project files that the test's file imports."""

    @classmethod
    def of(cls, project: Project, targets: Sequence[TestResult]) -> "Mentions":
        target = targets[0]
        path = target.place.path if target.place else file_of(target.node_id)
        test = project.function_at(path, target.place.line) if target.place else None
        text = project.text_of(test) if test else ""
        frames = target.failure.frames if target.failure else ()
        failing = " ".join(_statement(project, path, f.line) for f in frames if f.path == path)
        return cls(
            frozenset(IDENTIFIER.findall(text or failing)),
            frozenset(IDENTIFIER.findall(failing)),
            terms(function_of(target.node_id).rpartition("::")[2]),
            terms(f"{text} {failing} {target.failure.message[:500] if target.failure else ''}"),
            tuple(dict.fromkeys(imported_files(project, path))),
        )


def imported_files(project: Project, path: str) -> Iterator[str]:
    tree = project.tree(path)
    nodes: list[ast.AST] = [tree] if tree else []
    for node in nodes:
        nodes += inner_statements(node)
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
