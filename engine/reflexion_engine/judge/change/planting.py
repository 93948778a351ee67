"""Finds out by running whether a test can fail, by planting a fault that it must notice.

A canary is a failure just before a check. A skewed function returns a plainly wrong result.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import first_line
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.source import indent_of, line_ending
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport

Spot = tuple[str, ast.stmt]
"""A statement, with the path of its file."""

_CANARY = "assert False"
_SKEW_IMPORT, _SKEW = "from _reflexion_guest.watching.skew import skewed as _skewed", "@_skewed"
_MOST_FILES_SKEWED = 20


def run_with_canaries(runs: Runs, spots: Mapping[str, Iterable[Spot]]) -> RunReport:
    """Runs these tests as the user does, each with a failure at each of its spots."""
    if not spots:
        return RunReport("finished")
    texts: dict[str, set[tuple[int, int, str]]] = defaultdict(set)
    for path, statement in (spot for each in spots.values() for spot in each):
        texts[path].add((first_line(statement), statement.col_offset, _CANARY))
    return runs.run(
        as_user(runs.environment, tuple(spots)), _planted(runs.environment.project, texts)
    )


def run_skewed(
    runs: Runs, tests: Sequence[Test], names: Collection[str], beside: Iterable[str]
) -> RunReport:
    """Runs the tests with every function of the source that has one of these names skewed. The
    files `beside` are loaded too, since a file of tests may patch the source as it is imported."""
    project = runs.environment.project
    marks = [f"def {name}".encode() for name in names]
    paths = (p for p in project.python_files if any(mark in project.files[p] for mark in marks))
    texts: dict[str, set[tuple[int, int, str]]] = defaultdict(set)
    for path in islice((p for p in paths if not is_read_only(project, p)), _MOST_FILES_SKEWED):
        for node in (
            s.node for s in project.symbols(path) if not s.is_class and s.node.name in names
        ):
            texts[path] |= {
                (first_line(node), node.col_offset, _SKEW_IMPORT),
                (node.lineno, node.col_offset, _SKEW),
            }
    if not (texts and tests):
        return RunReport("finished")
    order = tuple(test.name for test in tests)
    request = as_user(runs.environment, tuple(sorted((*order, *beside))))
    request = replace(request, first=order, last=list(tests[-1].cases)[-1])
    return runs.run(request, _planted(project, texts))


def _planted(project: Project, texts: Mapping[str, set[tuple[int, int, str]]]) -> Patch:
    """Each text goes before the statement that starts at its line and column."""
    changes = []
    for path, places in texts.items():
        lines = list(project.lines(path))
        # Of two at one place, the import is put in last, and so ends up first.
        for number, column, text in sorted(places, key=lambda it: (-it[0], -it[1], it[2])):
            line = lines[number - 1].encode(errors="surrogateescape")
            head, rest = (
                part.decode(errors="surrogateescape") for part in (line[:column], line[column:])
            )
            between = "; " if head.strip() else line_ending(lines[0]) + indent_of(head)
            if not rest.startswith("elif"):
                lines[number - 1] = head + text + between + rest
        changes.append(project.change(path, "".join(lines)))
    return Patch.of(changes)
