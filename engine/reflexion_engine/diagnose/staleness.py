"""Tells a test that the source has left behind from a crash in the source."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.time_limits import GLANCE_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import results_for
from reflexion_engine.workspace.revisions import earlier_sources
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import CRASH, TIMEOUT, Frame, TestResult

_WRONG_CALL = re.compile(r"\(\) (missing \d+ required|got (an unexpected|multiple)|takes )")
_MOST_TRIED = 20


def why_not_stale(project: Project, result: TestResult) -> str | None:
    """Why the failure is a bug in the source and not a stale test, as when the source raises."""
    failure = result.failure
    if failure is None or failure.exception == "DocTestFailure":
        return None
    if failure.exception in (TIMEOUT, CRASH):
        return Finding.of(f"{result.node_id} does not run to its end.", RunJob("fix"))
    # A doctest's own frame lies in the source file, and is named after its docstring.
    frames = [f for f in failure.frames if f.in_project and not f.source.startswith(">>>")]
    frames = [f for f in frames if f.function != result.node_id.partition("::")[2] or f.values]
    while frames and _only_passes_on(frames[-1], failure.exception, failure.message):
        frames.pop()
    if (
        not frames
        or is_read_only(project, frames[-1].path)
        or failure.exception.endswith("Warning")
    ):
        return None
    place = f"{frames[-1].path}:{frames[-1].line}"
    return Finding.of(
        f"{result.node_id} fails with {failure.exception} from {place}. "
        "An exception inside the source is not a new expectation.",
        RunJob("fix"),
    )


def _only_passes_on(frame: Frame, exception: str, message: str) -> bool:
    """Whether the frame is a decorator or `__getattr__` that only relays the test's mistake."""
    if exception == "TypeError":
        return bool(_WRONG_CALL.search(message) and re.search(r"[(,] ?\*\w*\*?\w", frame.source))
    return exception == "AttributeError" and frame.function == "__getattr__"


def broken_by_own_edit(environment: Environment, failures: Sequence[TestResult]) -> list[str]:
    """The failures that may be stale: they pass without the user's uncommitted changes."""
    stale = [it for it in failures if not why_not_stale(environment.project, it)][:_MOST_TRIED]
    data = (reading.path for result in stale for reading in result.readings)
    if not stale or not (committed := next(earlier_sources(environment, data, commits=1), None)):
        return []
    tests = [result.node_id for result in stale]
    request = baseline_request(environment.settings, tests)
    request = replace(request, blind=True, budget_seconds=GLANCE_SECONDS)
    report = environment.run(request, committed)
    return [t for t in tests if {r.outcome for r in results_for(t, (), report)} == {"passed"}]
