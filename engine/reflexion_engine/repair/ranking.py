"""Orders the candidates that pass: the natural and small first, deletions last."""

from collections.abc import Iterable

from reflexion_engine.repair.checks import Finding, TestPlan

CLOSE_SECOND = 0.4
"""A candidate whose score is worse by less than this is about as likely."""

_BROKEN_EXAMPLE = 2.5
_UNFIXED_TEST = 2.5
_REMOVAL = 0.5
_POINTLESS = 4.0


def ranked(findings: Iterable[Finding], plan: TestPlan) -> list[Finding]:
    return sorted(findings, key=lambda finding: (score(finding, plan), finding.candidate.edits))


def score(finding: Finding, plan: TestPlan) -> float:
    """Lower is better, on the scale of a candidate's cost."""
    candidate = finding.candidate
    total = candidate.cost + min(candidate.size, 100) / 1000 + _REMOVAL * candidate.has("removal")
    total += _POINTLESS * finding.is_pointless
    if broken := len(finding.examples_broken):
        total += _BROKEN_EXAMPLE + broken / (broken + finding.examples_held)
    if unfixed := len(unfixed_nearby(finding, plan)):
        total += _UNFIXED_TEST + unfixed / max(len(plan.also_failing), unfixed)
    return total + 0.3 * bool(finding.unfixed)


def rival_limit(finding: Finding, plan: TestPlan) -> float:
    """Any score above this is too unlikely to rival the finding. Weak tests let more through."""
    checks = support(finding, plan)
    return score(finding, plan) + (0.9 if checks >= 5 else 1.3 if checks == 4 else 1.8)


def support(finding: Finding, plan: TestPlan) -> int:
    """The number of passing checks that bear on the change."""
    failed = {*plan.targets, *plan.also_failing}
    return finding.examples_held + sum(
        count
        for test, count in finding.checks.items()
        if plan.fails_to_collect or test in failed or plan.reaches(test, finding.patch)
    )


def unfixed_nearby(finding: Finding, plan: TestPlan) -> list[str]:
    """Tests that still fail although they run the changed line, or are cases of the target."""
    return [
        test
        for test in finding.unfixed
        if plan.fails_to_collect
        or test in plan.evidence.siblings
        or plan.reaches(test, finding.patch)
    ]
