"""Chooses the lines of tests that a prompt shows. They specify what the code must do."""

import ast
from collections.abc import Iterator, Sequence

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import statement_at
from reflexion_engine.code.syntax import Import, imported
from reflexion_engine.diagnose.mentions import module_file
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.prompts.excerpt import Excerpt, code_lines
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

_SET_UP = ("setUp", "asyncSetUp", "setup_")


def specification(project: Project, results: Sequence[TestResult], room: int) -> Excerpt:
    """The first failing test with all that it rests on, and then the others while there is room."""
    excerpt = Excerpt(project, {}, room)
    for number, result in enumerate(results):
        most = room // 4 if number else room * 3 // 4
        for path, line in _places(project, result):
            if function := project.function_at(path, line):
                frames = result.failure.frames if result.failure else ()
                focus = [function.node.lineno, *(f.line for f in frames if f.path == path)]
                excerpt.add_nearest(path, code_lines(project, function), focus, most)
                excerpt.add(path, range(function.node.lineno, function.end + 1), room // 6)
                excerpt.add(path, _class_lines(project, path, function.name), room // 4)
            elif not result.uncollected or not _add_users(excerpt, project, path, line):
                excerpt.add_nearest(path, range(line - 10, line + 20), [line], most // 2)
        # An inherited test takes its data from the class that runs it.
        path, name = file_of(result.node_id), function_of(result.node_id).partition("::")[2]
        if not number:
            excerpt.add(path, _class_lines(project, path, name.replace("::", ".")), room // 4)
        _add_helpers(excerpt, project, result)
        excerpt.add_constants(excerpt.chosen, room // 6)
        excerpt.add_imports()
    return excerpt


def _places(project: Project, result: TestResult) -> list[tuple[str, int]]:
    """Where the test is, and the lines of test code that its failure passed through."""
    frames = result.failure.frames if result.failure else ()
    passed = [(f.path, f.line) for f in frames if f.in_project and is_read_only(project, f.path)]
    if result.place and not (result.uncollected and passed):
        passed.insert(0, (result.place.path, result.place.line))
    # A doctest's function is shown as a suspect.
    return [at for at in passed if is_read_only(project, at[0]) or not project.function_at(*at)]


def _class_lines(project: Project, path: str, member: str) -> Iterator[int]:
    """The heading, docstring, attributes and set-up of the class of a dotted name."""
    for owner in project.symbols(path):
        if owner.is_class and member.startswith(f"{owner.name}."):
            yield owner.node.lineno
            for part in owner.node.body:
                is_data = isinstance(part, ast.Expr | ast.Assign | ast.AnnAssign)
                if is_data or getattr(part, "name", "").startswith(_SET_UP):
                    yield from range(part.lineno, (part.end_lineno or 0) + 1)


def _add_users(excerpt: Excerpt, project: Project, path: str, line: int) -> bool:
    """Adds the tests of the names that an import cannot find. Returns whether there are any."""
    statement = statement_at(project.view(path), line)
    missing = set()
    for local, dotted in imported(statement) if isinstance(statement, Import) else ():
        module, _, name = dotted.lstrip(".").rpartition(".")
        home = module_file(project, module, path)
        is_module = name and module_file(project, dotted.lstrip("."), path)
        if not (is_module or (home and name in project.view(home).words)):
            missing.add(local)
    functions = (symbol for symbol in project.symbols(path) if not symbol.is_class)
    users = [it for it in functions if missing & {*IDENTIFIER.findall(project.text_of(it))}]
    if users:
        excerpt.add(path, [line])
    for user in users:
        excerpt.add(path, [*code_lines(project, user), *_class_lines(project, path, user.name)])
    return bool(users)


def _add_helpers(excerpt: Excerpt, project: Project, result: TestResult) -> None:
    """Adds the fixtures and helpers that ran, if the test names them or they share its file."""
    ran = [(place.path, place.line) for place in result.fixtures]
    ran += [(path, line) for path, lines in sorted(result.lines.items()) for line in sorted(lines)]
    tests = {path for path in dict(ran) if is_read_only(project, path)}
    waiting = dict.fromkeys(project.function_at(path, n) for path, n in ran if path in tests)
    helpers = [helper for helper in waiting if helper]
    own = file_of(result.node_id)
    while named := [it for it in helpers if it.path == own or it.node.name in excerpt.names()]:
        for helper in named:
            excerpt.add(helper.path, code_lines(project, helper), excerpt.room // 2)
            helpers.remove(helper)
