"""Decides from each test's result, and never the exit code, whether the targets passed."""

from collections.abc import Mapping, Sequence

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.node_ids import file_of, results_for
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.secrets import clip

_MOST_SHOWN = 5
_NOT_A_PASS = {
    "skipped": "is skipped",
    "xfailed": "is marked as an expected failure",
    "xpassed": "is marked as an expected failure",
}


def unmet_targets(evidence: Evidence, report: RunReport) -> Rejected | None:
    """Why the run does not show the targets passing, if it does not."""
    unmet: dict[str, TestResult | None] = {}
    for target in evidence.target_ids:
        results = results_for(target, evidence.asked, report)
        if not results:
            unmet[target] = _collection_of(target, report)
        elif not any(result.outcome == "passed" for result in results):
            failed = [result for result in results if result.outcome == "failed"]
            unmet |= {result.node_id: result for result in failed or results[:1]}
    if unmet:
        return Rejected("still_failing", describe(unmet, "still fails"), failures_in(unmet))
    if report.ending in ("aborted", "usage_error") and not report.failed:
        return Rejected("still_failing", f"The test run broke off: {report.problem}")
    return None


def uncovered_failures(evidence: Evidence, report: RunReport) -> tuple[TestResult, ...]:
    """The failures that a target had hidden by failing to collect. They get their own turn."""
    results = (r for t in evidence.target_ids for r in results_for(t, evidence.asked, report))
    return tuple(result for result in results if result.outcome == "failed")


def listed(tests: Sequence[str]) -> str:
    more = f" and {len(tests) - 3} more" if len(tests) > 3 else ""
    return ", ".join(tests[:3]) + more


def describe(
    tests: Mapping[str, TestResult | None], fails: str, own_words: Mapping[str, str] | None = None
) -> str:
    """A line for each test. `own_words` stand in for `fails` for some of them."""
    lines = []
    for test, result in list(tests.items())[:_MOST_SHOWN]:
        if result is None:
            lines.append(f"{test} no longer runs, which is not a pass.")
        elif result.failure:
            message = clip(result.failure.message.strip().partition("\n")[0], 200)
            how = (own_words or {}).get(test, fails)
            lines.append(f"{test} {how}: {result.failure.exception}: {message}".rstrip(": "))
        elif result.outcome == "passed":
            lines.append(f"A subtest of {test} is skipped, which is not a pass.")
        else:
            lines.append(f"{test} {_NOT_A_PASS.get(result.outcome, fails)}, which is not a pass.")
    if len(tests) > _MOST_SHOWN:
        lines.append(f"The same goes for {len(tests) - _MOST_SHOWN} more.")
    return "\n".join(lines)


def failures_in(tests: Mapping[str, TestResult | None]) -> tuple[TestResult, ...]:
    failed = {r.node_id: r for r in tests.values() if r is not None and r.outcome == "failed"}
    return tuple(failed.values())[:_MOST_SHOWN]


def _collection_of(target: str, report: RunReport) -> TestResult | None:
    """The failure to collect that kept the target from running."""
    uncollected = (r for r in report.failed if r.uncollected)
    return report.results.get(file_of(target)) or next(uncollected, None)
