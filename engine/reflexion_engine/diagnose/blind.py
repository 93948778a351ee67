"""Whether edits that nobody has read can be tried on a failure without meeting anything real."""

from dataclasses import replace

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.report import RunReport, TestResult


def why_no_search(environment: Environment, evidence: Evidence) -> str | None:
    """Why rules and search may not run, if the targets end otherwise with the network closed."""
    if not environment.sandbox.reaches_services:
        return None
    report = environment.run(replace(evidence.target_request(), blind=True, observe=True))
    if not any(needs_more(target, report) for target in evidence.targets):
        return None
    test = evidence.target_ids[0]
    if environment.sandbox.contained:
        return (
            f"Rules and search were skipped: {test} uses the network or a service, and edits "
            "that nobody has read must not reach those."
        )
    met = [*report.obstacles, *(o for result in report.results.values() for o in result.obstacles)]
    what = next((o.name for o in met if o.kind == "refused"), "a compiled library")
    return Finding.of(
        f"Rules and search were skipped: {test} uses {what}, and with no isolation edits that "
        "nobody has read could do harm through it.",
        RunJob("doctor"),
    )


def needs_more(granted: TestResult, blind: RunReport) -> bool:
    """Whether the test lacked something in the blind run that it had in the run with grants."""
    result = blind.results.get(granted.node_id)
    return result is None or is_kept_out(result) or _ending(result) != _ending(granted)


def is_kept_out(blind: TestResult) -> bool:
    return any(obstacle.kind in ("network", "refused") for obstacle in blind.obstacles)


def _ending(result: TestResult) -> tuple[str, str | None]:
    return result.outcome, result.failure.exception if result.failure else None
