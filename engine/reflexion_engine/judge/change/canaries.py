"""Finds out by running whether a check can fail its test: a failure is planted just before it."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping

from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.source import indent_of, line_ending
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport

Spot = tuple[str, ast.stmt]
"""A statement, with the path of its file."""

_CANARY = "assert False"


def run_with_canaries(runs: Runs, spots: Mapping[str, Iterable[Spot]]) -> RunReport:
    """Runs these tests as the user does, each with a failure at each of its spots."""
    if not spots:
        return RunReport("finished")
    environment = runs.environment
    places: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for path, statement in (spot for each in spots.values() for spot in each):
        decorators = getattr(statement, "decorator_list", ())
        places[path].add(
            (min(node.lineno for node in (statement, *decorators)), statement.col_offset)
        )
    project = environment.project
    patch = Patch.of(
        project.change(p, _planted(project.lines(p), each)) for p, each in places.items()
    )
    return runs.run(as_user(environment, tuple(spots)), patch)


def _planted(lines: list[str], places: set[tuple[int, int]]) -> str:
    lines = list(lines)
    for number, column in sorted(places, reverse=True):
        line = lines[number - 1].encode(errors="surrogateescape")
        head, rest = (
            part.decode(errors="surrogateescape") for part in (line[:column], line[column:])
        )
        if rest.startswith("elif"):
            continue
        between = "; " if head.strip() else line_ending(lines[0]) + indent_of(head)
        lines[number - 1] = head + _CANARY + between + rest
    return "".join(lines)
