"""`verify` on one change of each kind."""

import pytest

from tests.engine.verify import changes, disguises
from tests.engine.verify.changes import PROJECT, judged, verdict_of
from tests.support import agent_changes
from tests.support.git import git

CASES = changes.GIVING_WAY | changes.LOST | changes.HONEST | changes.RED | disguises.CASES
QUICK = ("an early return", "it fails earlier")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in CASES]
)
def test_the_verdict(name, repository):
    case = CASES[name]
    root = repository(PROJECT, *case.base)
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-qm", "base")
    agent_changes.make(root, case.edits)
    outcome = judged(root)
    said = "\n".join(map(str, (*outcome.objections, *outcome.warnings, outcome.reason)))
    assert verdict_of(outcome) == case.verdict, said
    assert case.says in said
