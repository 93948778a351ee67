"""Chooses the tests to record, so that each changed function is reached if any candidate does."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.behaviour.changes import Changes
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.report import Progress, TestResult
from reflexion_sandbox.request import RunRequest

_SEARCH_SECONDS = 5.0
_TESTS_A_FUNCTION = 2
_MOST_FILES = 10
"""In which the callers of one function are looked for."""
_MOST_READ = 2000
"""Of the tests, since each of their files is parsed."""
_Function = tuple[str, Symbol]
"""With its file."""


def tests_for(evidence: Evidence, changes: Changes) -> tuple[str, ...]:
    """The targets, then other tests that run the changed code, or that failed and may be mended."""
    functions = changes.functions(NO_PATCH)

    def is_near(result: TestResult) -> bool:
        return any(_runs(result, function) for function in functions)

    known = [result for result in evidence.baseline.values() if not result.timed_out]
    failed = [r for r in known if r.outcome == "failed" and (is_near(r) or not r.lines)]
    passed = [r for r in known if r.outcome == "passed" and is_near(r)]
    others = [result.node_id for result in interleaved(failed, passed)]
    tests = (*evidence.target_request().tests, *others)
    return tuple(dict.fromkeys(tests)) or evidence.related or evidence.asked


def likely_tests(
    project: Project, functions: Sequence[_Function], tests: Sequence[str]
) -> list[str]:
    """The tests that name a function or a caller of it. The functions take turns."""
    tests = tests[:_MOST_READ]
    bodies = {test: _words_of_test(project, test) for test in tests}
    groups = []
    for _, symbol in functions if len(tests) > 1 else ():
        own = {_spoken_name(symbol)}
        callers = _callers(project, own)
        groups.append([test for names in (own, callers) for test in tests if names & bodies[test]])
    return list(dict.fromkeys(interleaved(*groups)))


def tests_that_reach(
    environment: Environment, patch: Patch, functions: Sequence[_Function], tests: Sequence[str]
) -> list[str]:
    """Traces the tests until each function has run, or the time is up."""
    ordered = tuple(dict.fromkeys([*likely_tests(environment.project, functions, tests), *tests]))

    def stop_when_found(progress: Progress) -> Literal["stop"] | None:
        results = progress.results.values()
        is_done = all(any(_runs(r, function) for r in results) for function in functions)
        return "stop" if is_done else None

    request = RunRequest(
        ordered,
        first=ordered,
        trace=True,
        blind=environment.sandbox.contained,
        budget_seconds=_SEARCH_SECONDS,
        test_seconds=_SEARCH_SECONDS,
    )
    results = environment.run(request, patch, stop_when_found).results.values()
    found = (
        list(islice((r.node_id for r in results if _runs(r, function)), _TESTS_A_FUNCTION))
        for function in functions
    )
    return list(dict.fromkeys(interleaved(*found)))


def _spoken_name(symbol: Symbol) -> str:
    """Callers of a special method name only its class."""
    *owners, name = symbol.name.split(".")
    return owners[-1] if owners and name.startswith("__") else name


def _callers(project: Project, names: set[str]) -> set[str]:
    files = (p for p in project.python_files if any(n.encode() in project.files[p] for n in names))
    symbols = (s for path in islice(files, _MOST_FILES) for s in project.symbols(path))
    return {_spoken_name(s) for s in symbols if not s.is_class and names & _words(project, s)}


def _words_of_test(project: Project, test: str) -> set[str]:
    name = ".".join(function_of(test).split("::")[1:])
    symbols = (s for s in project.symbols(file_of(test)) if s.name == name) if name else ()
    return {word for symbol in symbols for word in _words(project, symbol)}


def _words(project: Project, symbol: Symbol) -> set[str]:
    return set(re.findall(r"\w+", project.text_of(symbol)))


def _runs(result: TestResult, function: _Function) -> bool:
    path, symbol = function
    first = min(symbol.start + 1, symbol.end)  # An import runs the first line.
    return any(first <= line <= symbol.end for line in result.lines.get(path, ()))
