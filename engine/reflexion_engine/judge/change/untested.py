"""The changed lines that no test runs."""

import ast
import re
from collections.abc import Collection, Iterator

from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import first_line, inner_statements, is_docstring, last_line
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.reading.function import heading_of
from reflexion_engine.patch import Hunk
from reflexion_engine.phrase import count
from reflexion_engine.records import Doubt
from reflexion_sandbox.report import Lines

# Code that is not meant to run under test, or not with this Python.
_EXCUSED = re.compile(
    r"pragma: ?no ?cover|TYPE_CHECKING|__name__ ==|NotImplemented|@(\w+\.)?(overload|abstract)"
    r"|except \(?(ImportError|ModuleNotFoundError)|sys\.(version_info|platform)|os\.name|\bPY[23]"
    r"|platform\.(python_|system)"
)
_SILENT = ast.Pass | ast.Global | ast.Nonlocal | ast.Try | ast.Break | ast.Continue
_MOST_FILES, _MOST_LINES = 3, 5
# Nearly every well-tested feature leaves an error path or two unrun, and doubts must stay rare.
_DOUBTFUL_SHARE, _DOUBTFUL_NUMBER = 0.1, 10


def untested_lines(
    sides: Sides, covered: Lines, prepared: Collection[str]
) -> tuple[list[Doubt], bool]:
    """The changed lines that no test runs, by file, and whether they are many enough to doubt."""
    # A line that was only moved or laid out anew is as tested as it ever was.
    known = {
        heading_of(statement)
        for change in sides.source.patch.changes
        if change.path.endswith(".py")
        for statement in sides.old.project.view(change.path).statements
        if _is_removed(statement, change.hunks)
    }
    missed, written = {}, 0
    for change in sides.code.changes:
        ran = covered.get(change.path, frozenset())
        file = sides.new.project.view(change.path)
        if not ran and ("__name__ ==" in file.text or change.path in prepared):
            continue  # A script, which nothing imports, or a migration, which `prepare` runs.
        new = [
            (statement.lineno, lines)
            for statement, lines in _statements(file, file.tree)
            if not change.added_lines.isdisjoint(lines) and heading_of(statement) not in known
            # The rest of a file that no test imports is declarations, as of settings.
            if ran or sides.new.project.function_at(change.path, statement.lineno)
        ]
        missed[change.path] = [line for line, lines in new if ran.isdisjoint(lines)]
        written += len(new)
    worst = sorted(filter(missed.get, missed), key=lambda path: -len(missed[path]))
    are_many = sum(map(len, missed.values())) >= min(_DOUBTFUL_SHARE * written, _DOUBTFUL_NUMBER)
    return [_doubt(path, missed[path]) for path in worst[:_MOST_FILES]], are_many


def _doubt(path: str, lines: list[int]) -> Doubt:
    shown = ", ".join(map(str, lines[:_MOST_LINES])) + (", ..." if lines[_MOST_LINES:] else "")
    text = f"No test runs {count(len(lines), 'changed line')} of {path} ({shown})."
    return Doubt("untested_lines", text, path, lines[0])


def _statements(file: PythonFile, node: ast.AST) -> Iterator[tuple[ast.stmt, range]]:
    """Each statement that does something, with its lines up to the first block inside it."""
    for child in inner_statements(node):
        if isinstance(child, ast.match_case):
            yield from _statements(file, child)
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            lines = _own_lines(child)
            if _EXCUSED.search("".join(file.lines[lines.start - 1 : lines.stop - 1])):
                continue
            is_bare = isinstance(child, ast.AnnAssign) and child.value is None
            if isinstance(child, ast.stmt) and not isinstance(child, _SILENT):
                yield from () if is_bare or is_docstring(child) else ((child, lines),)
            yield from _statements(file, child)


def _own_lines(node: ast.stmt | ast.ExceptHandler) -> range:
    start = first_line(node) if isinstance(node, ast.stmt) else node.lineno
    block = getattr(node, "body", None)
    if isinstance(node, ast.stmt) and not block:
        return range(start, (node.lineno if isinstance(node, ast.Match) else last_line(node)) + 1)
    return range(start, max(first_line(node.body[0]), node.lineno + 1))  # type: ignore[union-attr]


def _is_removed(statement: ast.stmt, hunks: tuple[Hunk, ...]) -> bool:
    lines = _own_lines(statement)
    return any(hunk.start < lines.stop and lines.start <= hunk.stop for hunk in hunks)
