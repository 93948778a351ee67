"""All that a run tells the outside world. Events carry data and no presentation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from reflexion_engine.findings import Finding
from reflexion_engine.patch import Patch
from reflexion_engine.records import Attempt, Cause, Origin, Outcome, Reflection, Suspect, Usage
from reflexion_engine.settings import Role
from reflexion_sandbox.report import TestResult

Stage = Literal[
    "snapshot",
    "reproduce",
    "localise",
    "search",
    "act",
    "evaluate",
    "review",
    "reflect",
    "explain",
    "mutate",
]


@dataclass(frozen=True)
class StageStarted:
    stage: Stage
    attempt: int = 0


@dataclass(frozen=True)
class Progressed:
    """How far the current stage is. For `failures`, how many of the run's failures are fixed.

    It is sent about once a second at most, and is not saved with the run.
    """

    unit: Literal["tests", "seconds", "failures"]
    done: int
    total: int


@dataclass(frozen=True)
class SandboxReady:
    isolation: str
    python: str


@dataclass(frozen=True)
class FailureReproduced:
    failures: tuple[TestResult, ...]


@dataclass(frozen=True)
class CauseFound:
    cause: Cause


@dataclass(frozen=True)
class SuspectsRanked:
    suspects: tuple[Suspect, ...]


@dataclass(frozen=True)
class ModelReplied:
    role: Role
    model: str
    prompt: str
    reply: str
    usage: Usage
    cached: bool = False


@dataclass(frozen=True)
class ActionTaken:
    action: str
    argument: str


@dataclass(frozen=True)
class TargetsPassed:
    """A patch has passed its targets, and the other tests have yet to run. It is not saved."""

    patch: Patch
    origin: Origin


@dataclass(frozen=True)
class AttemptJudged:
    attempt: Attempt


@dataclass(frozen=True)
class ReflectionWritten:
    reflection: Reflection


@dataclass(frozen=True)
class WarningRaised:
    text: Finding | str


@dataclass(frozen=True)
class Finished:
    outcome: Outcome


Event = (
    StageStarted
    | Progressed
    | SandboxReady
    | FailureReproduced
    | CauseFound
    | SuspectsRanked
    | ModelReplied
    | ActionTaken
    | TargetsPassed
    | AttemptJudged
    | ReflectionWritten
    | WarningRaised
    | Finished
)
Emit = Callable[[Event], None]
