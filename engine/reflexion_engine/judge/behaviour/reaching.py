"""Chooses the tests to record, so that each changed function is reached if any candidate does."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.report import Progress, TestResult
from reflexion_sandbox.request import RunRequest

MOST_SECONDS = 5.0
"""The time for any one run of the table, however many functions have changed."""
_TESTS_A_FUNCTION = 2
_Function = tuple[str, Symbol]
"""A function, after the path of its file."""


def tests_for(evidence: Evidence, changes: ChangedCode) -> tuple[str, ...]:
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


def tests_that_reach(
    environment: Environment, patch: Patch, functions: Sequence[_Function], tests: Sequence[str]
) -> list[str]:
    """Tests that run the functions. Tracing ends when each has run, or the time is up."""
    subject = Subject(
        tuple(dict.fromkeys(path for path, _ in functions)),
        frozenset((path, symbol.name) for path, symbol in functions),
    )
    ranking = Ranking.of(environment, subject)
    ranks = {entry: rank for rank, entry in enumerate((*ranking.tests, *ranking.files))}
    ordered = tuple(sorted(tests, key=lambda t: ranks.get(t, ranks.get(file_of(t), len(ranks)))))

    def stop_when_found(progress: Progress) -> Literal["stop"] | None:
        results = progress.results.values()
        is_done = all(any(_runs(r, function) for r in results) for function in functions)
        return "stop" if is_done else None

    request = RunRequest(
        ordered,
        first=ordered,
        trace=True,
        blind=environment.sandbox.contained,
        budget_seconds=MOST_SECONDS,
        test_seconds=MOST_SECONDS,
    )
    results = environment.run(request, patch, stop_when_found).results.values()
    found = (
        list(islice((r.node_id for r in results if _runs(r, function)), _TESTS_A_FUNCTION))
        for function in functions
    )
    return list(dict.fromkeys(interleaved(*found)))


def _runs(result: TestResult, function: _Function) -> bool:
    path, symbol = function
    first = min(symbol.start + 1, symbol.end)  # An import runs the first line.
    return any(first <= line <= symbol.end for line in result.lines.get(path, ()))
