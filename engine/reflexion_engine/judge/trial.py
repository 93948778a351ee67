"""The one judge: a change goes through the ordered checks of a policy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from reflexion_engine.change import Change
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.errors import LimitReached
from reflexion_engine.judge.behaviour import Behaviour
from reflexion_engine.judge.edits import SOURCE_ONLY, EditPolicy
from reflexion_engine.judge.guards.inspection import Guards
from reflexion_engine.judge.strength import Strength
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Rejected, Verification
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import TestResult

Check = Callable[["Trial"], Rejected | None]
"""Adds what it finds to the trial. A refusal ends the trial."""


@dataclass(frozen=True)
class Policy:
    """What a job asks of a change."""

    reading: tuple[Check, ...] = ()
    """The checks that run no test."""
    running: tuple[Check, ...] = ()
    edits: EditPolicy = SOURCE_ONLY
    is_for_any_change: bool = False
    """The change is somebody else's, and not our answer to a failure. Then what was found
    stands when time runs out."""


@dataclass(frozen=True)
class Context:
    """The old side, and what is known of it. It serves every change to the same failure."""

    environment: Environment
    evidence: Evidence
    seconds_left: Callable[[], float]
    on_targets_passed: Callable[[Patch], None] = lambda patch: None
    on_mutating: Callable[[], None] = lambda: None
    catchers: dict[str, TestResult] = field(default_factory=dict)
    """Tests that caught an earlier change, as they pass on the old side."""

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.environment, self.evidence.baseline, self.seconds_left)

    @cached_property
    def guards(self) -> Guards:
        environment = self.environment
        contained = environment.sandbox.contained
        return Guards(environment.project, self.evidence, environment.settings, contained)


@dataclass
class Trial:
    """One change before the judge, with what the checks have found so far."""

    change: Change
    policy: Policy
    context: Context
    is_blind: bool = False
    """Neither a person nor a model has read the change, so it must meet nothing real."""
    is_loaded: bool = False
    """The targets are proved to have run a changed file."""
    held_back: tuple[str, ...] = ()
    """Tests that must not run with this change."""
    both_sides: BothSides | None = None
    verification: Verification = field(default_factory=Verification)
    behaviour: Behaviour = field(default_factory=Behaviour)
    strength: Strength = field(default_factory=Strength)
    doubts: list[Doubt] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the user should know, and is not held against the change."""
    objections: list[Doubt] = field(default_factory=list)
    """Reasons to reject, after which the other checks still run."""
    unknowns: list[Doubt] = field(default_factory=list)
    """Reasons why the change cannot be vouched for."""
    refusal: Rejected | None = None
    ran_out_of_time: bool = False

    @property
    def patch(self) -> Patch:
        return self.change.patch

    @property
    def suite(self) -> BothSides:
        """For the checks that follow `run_suite`."""
        assert self.both_sides
        return self.both_sides


def judge(change: Change, policy: Policy, context: Context, is_blind: bool = False) -> Trial:
    """Raises GaveUp for a flaky target, and CannotRun if the sandbox stands in the way."""
    trial = Trial(change, policy, context, is_blind)
    try:
        for check in (*policy.reading, *policy.running):
            if refusal := check(trial):
                trial.refusal = refusal
                break
    except (LimitReached, Cancelled):
        if context.seconds_left() or not policy.is_for_any_change:
            raise
        trial.ran_out_of_time = True
    return trial
