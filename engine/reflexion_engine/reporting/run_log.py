"""The one place that a run's events are sent from."""

import time
from collections.abc import Iterable
from dataclasses import replace

from reflexion_engine import events
from reflexion_engine.findings import Finding
from reflexion_engine.patch import Patch
from reflexion_engine.records import (
    Attempt,
    Doubt,
    Expectation,
    Lead,
    Origin,
    Outcome,
    Reflection,
    Status,
    Suspect,
    Usage,
    Verdict,
    Verified,
)
from reflexion_engine.reporting import outcomes

_SECONDS_BETWEEN_PROGRESS = 1.0


class RunLog:
    """Callers speak of the snapshot plus the fixes proved so far; events speak of the user's text.

    The log translates, since it holds those fixes.
    """

    def __init__(self, emit: events.Emit, save: events.Emit | None = None, run_id: str = ""):
        self._emit = emit
        self._save = save
        self._attempt_usage = Usage()
        self._quiet_until = 0.0
        self.so_far = Outcome("gave_up", run_id=run_id)

    @property
    def next_attempt(self) -> int:
        return len(self.so_far.attempts) + 1

    def emit(self, event: events.Event) -> None:
        if isinstance(event, events.WarningRaised) and event.text in self.so_far.warnings:
            return
        if isinstance(event, events.ModelReplied) and event.role != "reflector":
            self._attempt_usage += event.usage
        self.so_far = outcomes.with_event(self.so_far, event)
        if self._save and not isinstance(event, events.Progressed | events.TargetsPassed):
            self._save(event)
        self._emit(event)

    def stage(self, stage: events.Stage) -> None:
        numbered = stage in ("act", "evaluate", "review")
        self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
        self.emit(events.StageStarted(stage, self.next_attempt if numbered else 0))

    def progress(self, event: events.Progressed) -> None:
        """May be called as often as is handy."""
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _SECONDS_BETWEEN_PROGRESS
            self._emit(event)

    def warn(self, *texts: str) -> None:
        for text in texts:
            self.emit(events.WarningRaised(Finding.of(text)))

    def suspects(self, suspects: tuple[Suspect, ...]) -> None:
        shown = suspects[: outcomes.MOST_SUSPECTS]
        placed = (replace(s, line=self._user_line(s.file, s.line)) for s in shown)
        self.emit(events.SuspectsRanked(tuple(placed)))

    def note(self, reflection: Reflection) -> None:
        self.emit(events.ReflectionWritten(self.placed(reflection)))

    def placed(self, note: Reflection) -> Reflection:
        return replace(note, line=self._user_line(note.file, note.line))

    def preview(self, origin: Origin, patch: Patch) -> None:
        self.emit(events.TargetsPassed(self.so_far.patch.then(patch), origin))

    def judged(self, origin: Origin, patch: Patch, verdict: Verdict) -> Attempt:
        """Returns the attempt with the patch as given."""
        attempt = Attempt(self.next_attempt, origin, patch, verdict, self._attempt_usage)
        self._attempt_usage = Usage()
        whole = self.so_far.patch.then(patch) if patch else patch
        self.emit(events.AttemptJudged(replace(attempt, patch=whole)))
        return attempt

    def accept(self, origin: Origin, verdict: Verified, doubts: Iterable[Doubt]) -> None:
        self.so_far = outcomes.with_patch(self.so_far, origin, verdict, tuple(doubts))

    def hold_back(self, leads: Iterable[Lead]) -> None:
        whole = (replace(lead, patch=self.so_far.patch.then(lead.patch)) for lead in leads)
        self.so_far = outcomes.with_leads(self.so_far, whole)

    def withdraw(self, lead: Lead) -> None:
        """What was accepted is of no use by itself, and becomes the first lead."""
        known = replace(self.so_far, patch=Patch(), leads=())
        self.so_far = outcomes.with_leads(known, (lead, *self.so_far.leads))

    def list_expectations(self, expectations: tuple[Expectation, ...]) -> None:
        self.so_far = replace(self.so_far, expectations=expectations)

    def still_failing(self, tests: Iterable[str]) -> None:
        self.so_far = replace(self.so_far, remaining=tuple(tests))

    def finish(
        self, status: Status, reason: str | None = None, needs_consent: bool = False
    ) -> Outcome:
        self.so_far = outcomes.ended(self.so_far, status, reason, needs_consent)
        # Only now is it known which doubts a later patch has settled.
        self.warn(*(doubt.text for doubt in self.so_far.doubts))
        self.emit(events.Finished(self.so_far))
        return self.so_far

    def _user_line(self, path: str, line: int) -> int:
        change = self.so_far.patch.get(path)
        return change.line_before(line) if change else line
