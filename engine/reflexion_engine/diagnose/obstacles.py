"""Which tests met the sandbox, and the setting that would cure it.

What a test asks for itself is its own. What was asked while a module was imported, or by an earlier
test whose answer is kept, counts only for the tests that go on to use it.
"""

import ast
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import Definition, last_name, stored
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.findings import AddService, Finding, SetSetting, SettingValue
from reflexion_engine.time_limits import INQUIRY_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_test_file
from reflexion_sandbox.isolation import landlock
from reflexion_sandbox.report import Obstacle, ObstacleKind, Place, RunReport, TestResult
from reflexion_sandbox.request import RunRequest

_MOST_NAMED = 5
_LACKS: dict[ObstacleKind, str] = {
    "variable": "the variable {}, which the sandbox withholds",
    "dotenv": "{}, which the copy leaves out",
    "path": "{}, which the sandbox hides",
    "excluded": "{}, which the setting `exclude` leaves out of the copy",
    "write": "write access to {}, outside the project",
    "network": "{}, which the sandbox blocks",
    "terminal": "a pseudo-terminal, which the sandbox refuses",
    "refused": "{}, which a blind edit may not use with no isolation",
}


def needs(environment: Environment, obstacles: Sequence[Obstacle]) -> Finding:
    """What a test needs, with the grants that give it. Use `.within("The test needs")`."""
    if any(obstacle.kind == "terminal" for obstacle in obstacles):
        # On its way out, `pty` tries devices that no grant would help with.
        return Finding.joined(f"{_LACKS['terminal']}.", isolation_hint(environment))
    first = max(obstacles, key=lambda obstacle: bool(obstacle.name))
    name = first.name
    if first.kind == "network":
        name = f"the network ({name})" if name else "the network or a local service"
    names = {k: tuple(o.name for o in obstacles if o.kind == k)[:_MOST_NAMED] for k in _LACKS}
    grants: dict[str, SettingValue] = {
        "pass_env": names["variable"],
        "include_dotenv": bool(names["dotenv"]),
        "expose_paths": names["path"],
        "allow_network": bool(names["network"]),
        "isolation": "process" if names["write"] else "",
    }
    root = environment.sandbox.root
    remedies = (SetSetting.of(root, setting, value) for setting, value in grants.items() if value)
    services = (AddService(obstacle.service) for obstacle in obstacles if obstacle.service)
    lack = Finding.of(f"{_LACKS[first.kind].format(name)}.", *services, *remedies)
    return Finding.joined(lack, isolation_hint(environment) if first.kind == "network" else "")


def isolation_hint(environment: Environment) -> str:
    """What the isolation in force refuses that a better one allows, or nothing."""
    return landlock.SHORTCOMING if environment.sandbox.isolation == landlock.Landlock.name else ""


def with_obstacles(
    environment: Environment, report: RunReport, results: Sequence[TestResult], limits: RunRequest
) -> tuple[TestResult, ...]:
    """The results, each with the obstacles that bear on it. `report` observed them."""
    if not report.obstacles and not any(result.obstacles for result in report.results.values()):
        return tuple(results)
    deadline = time.monotonic() + INQUIRY_SECONDS
    known: dict[str, tuple[Obstacle, ...]] = {}

    def obstacles_of(result: TestResult) -> tuple[Obstacle, ...]:
        function = function_of(result.node_id)
        if own := tuple(obstacle for obstacle in result.obstacles if not obstacle.importing):
            return own
        if function not in known:
            run, traced = report, result
            if "::" in function and not result.timed_out and time.monotonic() < deadline:
                single = replace(limits, tests=(result.node_id,), trace=True, observe=True)
                run = environment.run(single)
                traced = run.results.get(result.node_id, result)
            met = dict.fromkeys(traced.obstacles + run.obstacles)
            project = environment.project
            known[function] = tuple(o for o in met if _bears_on(project, o, traced, run))
        return known[function]

    return tuple(replace(result, obstacles=obstacles_of(result)) for result in results)


def _bears_on(project: Project, obstacle: Obstacle, result: TestResult, run: RunReport) -> bool:
    place = obstacle.importing
    if place is None:
        return True
    if is_test_file(project, place.path) and place.path not in _files_of(result):
        return False
    statements = list(_dependent_statements(project, place, run))
    if "::" not in result.node_id or not statements:
        return True
    words = set(IDENTIFIER.findall(_code_of(project, result)))
    for path, statement in statements:
        names = _bound_names(statement) - {"pytestmark"}
        only_skips = "skip" in ast.unparse(_evaluated(statement)).lower()
        # A framework reads its settings, so no line of the project need name them.
        is_for_all = not names or "settings" in path
        is_in_scope = not is_test_file(project, path) or path in _files_of(result)
        applies = (is_for_all and is_in_scope) or not words.isdisjoint(names)
        if applies and not (only_skips and result.outcome == "failed"):
            return True
    return False


def _dependent_statements(
    project: Project, place: Place, run: RunReport
) -> Iterator[tuple[str, ast.stmt]]:
    """The top-level statement that asked, and those that use what follows from the answer."""
    waiting = [
        (path, statement)
        for path in dict.fromkeys([place.path, *run.import_lines])
        if (tree := project.tree(path))
        for statement in tree.body
    ]
    found = [(p, s) for p, s in waiting if p == place.path and place.line in _lines(s)]
    for path, statement in found:
        yield path, statement
        names = _bound_names(statement)
        for other in waiting:
            if other not in found and not names.isdisjoint(_used_names(other[1])):
                found.append(other)


def _lines(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _evaluated(statement: ast.stmt) -> ast.AST:
    """The part that runs at import. A hook of pytest's runs whole."""
    if not isinstance(statement, Definition) or statement.name.startswith("pytest_"):
        return statement
    if isinstance(statement, ast.ClassDef):
        parts: list[ast.AST] = [*statement.bases, *map(_evaluated, statement.body)]
    else:
        parts = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
    return ast.Tuple([*statement.decorator_list, *parts])  # type: ignore[list-item]


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    if isinstance(statement, ast.ClassDef):
        parts = (part for part in statement.body if isinstance(part, Definition))
        tested = {part.name for part in parts if part.decorator_list}
        return tested if tested and not statement.decorator_list else {statement.name}
    if isinstance(statement, Definition):
        return set() if statement.name.startswith("pytest_") else {statement.name}
    return set(stored(statement))


def _used_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.name for alias in statement.names if alias.asname}
    nodes = list(ast.walk(_evaluated(statement)))
    read = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load))
    return {last_name(node) for node in read}


def _files_of(result: TestResult) -> set[str]:
    return {file_of(result.node_id), *([result.place.path] if result.place else [])}


def _code_of(project: Project, result: TestResult) -> str:
    """The test's name and text, and the lines that it ran."""
    test = result.place and project.function_at(result.place.path, result.place.line)
    ran = (project.lines(path)[n - 1 : n] for path, ns in result.lines.items() for n in ns)
    name = result.node_id.partition("::")[2]
    return "\n".join([name, project.text_of(test) if test else "", *map("".join, ran)])
