"""Orders the candidates that pass: the natural and small first, deletions last."""

from collections.abc import Iterable

from reflexion_engine.repair.checks import Finding, TestPlan

RIVAL_MARGIN = 1.3
"""A candidate whose score is worse by more than this is too unlikely to be a rival."""

_BROKEN_EXAMPLE = 2.5
_UNFIXED_TEST = 2.5
_REMOVAL = 0.5


def ranked(findings: Iterable[Finding], plan: TestPlan) -> list[Finding]:
    return sorted(findings, key=lambda finding: (score(finding, plan), finding.candidate.edits))


def score(finding: Finding, plan: TestPlan) -> float:
    """Lower is better, on the scale of a candidate's cost."""
    candidate = finding.candidate
    total = candidate.cost + min(candidate.size, 100) / 1000 + _REMOVAL * candidate.has("removal")
    if broken := len(finding.examples_broken):
        total += _BROKEN_EXAMPLE + broken / (broken + finding.examples_held)
    if unfixed := len(unfixed_nearby(finding, plan)):
        total += _UNFIXED_TEST + unfixed / max(len(plan.also_failing), unfixed)
    return total + 0.3 * bool(finding.unfixed)


def unfixed_nearby(finding: Finding, plan: TestPlan) -> list[str]:
    """Tests that still fail although they run the changed line, or are cases of the target."""
    return [
        test
        for test in finding.unfixed
        if plan.fails_to_collect
        or test in plan.evidence.siblings
        or plan.reaches(test, finding.patch)
    ]
