"""What a job wants of a patch: the judge's policy, and how a model is told."""

from dataclasses import dataclass

from reflexion_engine.judge.checks import FIXING, PORTING
from reflexion_engine.judge.trial import Policy


@dataclass(frozen=True)
class Goal:
    policy: Policy
    task: str
    """The sentence that opens every prompt. The test's id follows it."""
    prompts: str = ""
    """For a job that edits tests, the folder whose templates come before the usual ones."""
    ports_tests: bool = False

    @property
    def edits_tests(self) -> bool:
        return bool(self.prompts)


FIX = Goal(FIXING, "Fix the project's code so that this test passes")
FIX_WITH_TESTS = Goal(PORTING, FIX.task, ports_tests=True)
