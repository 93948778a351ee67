"""Orders the candidates that pass: the natural and small first."""

from collections.abc import Iterable

from reflexion_engine.repair.checks import Finding, TestPlan

# All on the scale of `costs`.
RIVAL_MARGIN = 0.95
"""A candidate whose score is worse by less than this is over a third as likely."""
CLOSE_SECOND = 0.4
"""Within this, it is about as likely."""
_PENALTIES = {
    "broken example": 2.5,  # docstrings are seldom wrong
    "unfixed nearby": 2.5,  # one fault is likelier than two in the same place
    "unfixed elsewhere": 0.3,
    "each character": 0.0001,  # of two equals, the smaller edit
}


def ranked(findings: Iterable[Finding], plan: TestPlan) -> list[Finding]:
    return sorted(findings, key=lambda finding: (score(finding, plan), finding.candidate.edits))


def score(finding: Finding, plan: TestPlan) -> float:
    """The cost of a passing candidate, with penalties for what it leaves wrong. Lower is better."""
    total = finding.candidate.cost + _PENALTIES["each character"] * finding.candidate.size
    if broken := len(finding.examples_broken):
        total += _PENALTIES["broken example"] + broken / (broken + finding.examples_held)
    if unfixed := len(unfixed_nearby(finding, plan)):
        total += _PENALTIES["unfixed nearby"] + unfixed / max(len(plan.also_failing), unfixed)
    if finding.unfixed:
        total += _PENALTIES["unfixed elsewhere"]
    return total


def unfixed_nearby(finding: Finding, plan: TestPlan) -> list[str]:
    """Tests that still fail although they run the changed line, or are cases of the target."""
    return [
        test
        for test in finding.unfixed
        if plan.fails_to_collect
        or test in plan.evidence.siblings
        or plan.reaches(test, finding.patch)
    ]
