"""The one place that a run's events and its outcome leave from, with their secrets hidden."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from reflexion_engine import events
from reflexion_engine.findings import Finding
from reflexion_engine.hiding.records import hidden
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.patch import Patch
from reflexion_engine.records import (
    Attempt,
    Cause,
    Doubt,
    Expectation,
    Lead,
    Origin,
    Outcome,
    Reflection,
    Status,
    Survivor,
    Suspect,
    Task,
    Usage,
    Verdict,
    Verified,
)
from reflexion_engine.reporting import outcomes
from reflexion_engine.reporting.project_secrets import redactor_for, secrets_in
from reflexion_engine.source import decode_text

_SECONDS_BETWEEN_PROGRESS = 1.0


_Record = TypeVar("_Record")


class RunLog:
    """Sends a run's events with their secrets hidden, and adds them up, unhidden, in `so_far`.

    Callers give lines of the snapshot plus the fixes proved so far. Events give lines of the user's
    own text. The log translates, since it holds those fixes.
    """

    def __init__(
        self,
        task: Task,
        emit: events.Emit,
        save: events.Emit | None = None,
        run_id: str = "",
        test_env: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self._task, self._test_env = task, test_env
        self._emit = emit
        self._save = save
        self._attempt_usage = Usage()
        self._quiet_until = 0.0
        self.so_far = Outcome("gave_up", run_id=run_id)

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_for(self._task, self._test_env)

    def hidden(self, record: _Record) -> _Record:
        """The record as it may be shown or stored."""
        return hidden(record, self.redactor)

    def learn_secrets(self, files: Mapping[str, bytes]) -> None:
        """Notes the secrets of files that are not on disk, such as a change's old side."""
        for path, data in files.items():
            if b"\0" not in data[:1024]:
                self.redactor.remember(secrets_in(path, decode_text(data)))

    @property
    def next_attempt(self) -> int:
        return len(self.so_far.attempts) + 1

    def emit(self, event: events.Event) -> None:
        if isinstance(event, events.WarningRaised) and event.text in self.so_far.warnings:
            return
        if isinstance(event, events.ModelReplied) and event.role != "reflector":
            self._attempt_usage += event.usage
        self.so_far = outcomes.with_event(self.so_far, event)
        if not isinstance(event, events.StageStarted):  # It holds no text, and must not wait.
            event = self.hidden(event)
        if self._save and not isinstance(event, events.Progressed | events.TargetsPassed):
            self._save(event)
        self._emit(event)

    def stage(self, stage: events.Stage) -> None:
        numbered = stage in ("act", "evaluate", "review")
        self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
        self.emit(events.StageStarted(stage, self.next_attempt if numbered else 0))

    def progress(self, event: events.Progressed) -> None:
        """Sends progress, at most once a second however often it is called."""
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

    def explain(self, *causes: Cause) -> None:
        """Reports each cause that is new, and leaves it as a note on its line."""
        for cause in causes:
            noted = {(known.file, known.line) for known in self.so_far.causes}
            if cause not in self.so_far.causes:
                self.emit(events.CauseFound(cause))
            if cause.file and cause.line and (cause.file, cause.line) not in noted:
                note = Reflection(cause.file, cause.line, cause.text, "diagnosis")
                self.emit(events.ReflectionWritten(note))

    def note(self, reflection: Reflection) -> None:
        self.emit(events.ReflectionWritten(self.placed(reflection)))

    def placed(self, note: Reflection) -> Reflection:
        return replace(note, line=self._user_line(note.file, note.line))

    def preview(self, origin: Origin, patch: Patch) -> None:
        self.emit(events.TargetsPassed(self.so_far.patch.then(patch), origin))

    def judged(self, origin: Origin, patch: Patch, verdict: Verdict) -> Attempt:
        """Reports an attempt, and returns it with the patch as given."""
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
        """Takes back the accepted patch, which is of no use alone, and makes it the first lead."""
        known = replace(self.so_far, patch=Patch(), leads=())
        self.so_far = outcomes.with_leads(known, (lead, *self.so_far.leads))

    def list_expectations(self, expectations: tuple[Expectation, ...]) -> None:
        self.so_far = replace(self.so_far, expectations=expectations)

    def list_added(self, tests: Iterable[str]) -> None:
        self.so_far = replace(self.so_far, tests=tuple(tests))

    def list_survivors(self, survivors: Iterable[Survivor], note: str) -> None:
        self.so_far = replace(self.so_far, survivors=tuple(survivors), survivors_note=note)

    def still_failing(self, tests: Iterable[str]) -> None:
        self.so_far = replace(self.so_far, remaining=tuple(tests))

    def finish(
        self, status: Status, reason: str | None = None, needs_consent: bool = False
    ) -> Outcome:
        self.so_far = outcomes.ended(self.so_far, status, reason, needs_consent)
        # Only now is it known which doubts a later patch has settled.
        self.warn(*(doubt.text for doubt in self.so_far.doubts))
        return self.hand_over(self.so_far)

    def hand_over(self, outcome: Outcome) -> Outcome:
        """Sends the last event, and returns the outcome as it was sent."""
        finished = events.Finished(self.hidden(outcome))
        if self._save:
            self._save(finished)
        self._emit(finished)
        return finished.outcome

    def _user_line(self, path: str, line: int) -> int:
        change = self.so_far.patch.get(path)
        return change.line_before(line) if change else line
