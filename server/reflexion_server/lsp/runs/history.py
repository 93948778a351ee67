"""The latest fixes, kept for hovers, reports and retries."""

from collections import deque
from dataclasses import dataclass, field
from itertools import dropwhile

from reflexion_engine.events import AttemptJudged, Event, FailureReproduced, WarningRaised
from reflexion_engine.patch import Patch
from reflexion_engine.records import Attempt, MarkedResult, Outcome, Reflection
from reflexion_engine.settings import Settings
from reflexion_sandbox.report import TestResult
from reflexion_server.lsp.runs.target import Target

_MOST_RUNS = 20


@dataclass(eq=False)
class FixRun:
    """One run of the engine, with what was asked and what came of it."""

    id: str
    target: Target
    discarded: tuple[Patch, ...] = ()
    """What the user turned down before asking for this run."""
    events: list[Event] = field(default_factory=list)
    failures: tuple[TestResult, ...] = ()
    outcome: Outcome | None = None
    turned_down: bool = False
    hint: str = ""
    settings: Settings = field(default_factory=Settings)
    marks: tuple[MarkedResult, ...] = ()
    """The marks that its patch has been checked against."""
    feedback: tuple[str, ...] = ()
    """The marks and hints that were given for its tests, as sentences."""

    @property
    def raised_doubts(self) -> bool:
        """Whether it warned after the failure showed. Earlier warnings are about the machine."""
        later = dropwhile(lambda event: not isinstance(event, FailureReproduced), self.events)
        return any(isinstance(event, WarningRaised) for event in later)

    def attempt_of(self, reflection: Reflection) -> Attempt | None:
        attempts = [event.attempt for event in self.events if isinstance(event, AttemptJudged)]
        return next((each for each in attempts if each.number == reflection.attempt), None)


class History:
    def __init__(self) -> None:
        self._runs: deque[FixRun] = deque(maxlen=_MOST_RUNS)

    def add(self, run: FixRun) -> None:
        if run.target.job == "run_tests":
            # Runs on every save must not crowd out the fixes.
            for earlier in [it for it in self._runs if it.target == run.target]:
                self._runs.remove(earlier)
        self._runs.append(run)

    def find(self, run_id: str | None) -> FixRun | None:
        """The run with this id, or with none the latest that has ended."""
        if run_id is None:
            return next((run for run in reversed(self._runs) if run.outcome), None)
        return next((run for run in reversed(self._runs) if run.id == run_id), None)

    def was_turned_down(self, target: Target) -> bool:
        return any(run.turned_down and run.target.root == target.root for run in self._runs)
