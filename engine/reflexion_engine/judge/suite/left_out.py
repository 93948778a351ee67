"""Tests that pass by leaving out a check, after the sandbox withheld what they asked for."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from reflexion_engine.code.syntax import Function, last_line
from reflexion_engine.diagnose.obstacles import with_obstacles
from reflexion_engine.judge.reading.function import TestText, read_test
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.report import Obstacle, RunReport, TestResult
from reflexion_sandbox.request import RunRequest

# Only these files are parsed, since a long suite has thousands.
_MAY_BRANCH = re.compile(rb"(?m)^\s+(if|except)\b")


def left_out_checks(
    runs: Runs, report: RunReport, limits: RunRequest
) -> dict[str, tuple[Obstacle, ...]]:
    """Such tests among those that pass in the report, each with what it met."""
    project = runs.environment.project
    paths = {file_of(test) for test in report.results} & project.files.keys()
    branching = {path for path in paths if _MAY_BRANCH.search(project.files[path])}
    passed = (r for r in report.results.values() if r.outcome == "passed")
    places = {function_of(r.node_id): r.place for r in passed if file_of(r.node_id) in branching}
    texts = {name: read_test(project, name, place) for name, place in places.items()}
    tests = tuple(name for name, text in texts.items() if _may_pass_unchecked(text))
    if not tests:
        return {}
    seen = runs.run(replace(limits, tests=tests, first=tests, observe=True, trace=True))
    idle = [
        result
        for test, result in seen.results.items()
        if report.passed(test) and _has_left_out_a_check(texts[function_of(test)], result)
    ]
    met = with_obstacles(runs.environment, seen, idle, limits)
    return {result.node_id: result.obstacles for result in met if result.obstacles}


def _may_pass_unchecked(text: TestText) -> bool:
    """Whether it may return early, or has every check behind a condition or in a `try`."""
    if not any(map(_is_branch, text.statements)) or not text.checks:
        return False
    returns = (statement for statement in text.statements if isinstance(statement, ast.Return))
    if any(not any(isinstance(up, Function) for up in _around(text, each)) for each in returns):
        return True
    return all(any(map(_is_branch, _around(text, check.node))) for check in text.checks)


def _has_left_out_a_check(text: TestText, result: TestResult) -> bool:
    """Whether a check did not run, or stands in a `try` that caught something."""
    ran = result.lines.get(text.path, frozenset())
    for check in (check for check in text.checks if check.kind != "fail"):
        statement = text.statement_of(check)
        tries = (up for up in _around(text, statement) if isinstance(up, ast.Try))
        handlers = (each for up in tries for each in up.handlers if each.lineno > statement.lineno)
        has_run = not ran.isdisjoint(range(statement.lineno, last_line(statement) + 1))
        if not has_run or any(handler.lineno in ran for handler in handlers):
            return True
    return False


def _is_branch(node: ast.AST) -> bool:
    return isinstance(node, ast.If) or (isinstance(node, ast.Try) and bool(node.handlers))


def _around(text: TestText, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that hold this one, inside the test."""
    return takewhile(lambda up: up is not text.node, text.project.view(text.path).ancestors(node))
