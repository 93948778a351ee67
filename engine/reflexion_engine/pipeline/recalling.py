"""The answers of `verify` that need no run. An agent's every stop asks, so it imports little."""

from dataclasses import dataclass, replace
from threading import Event
from typing import Self

from reflexion_engine.phrase import count
from reflexion_engine.records import Outcome, Task
from reflexion_engine.settings import Settings
from reflexion_engine.store.verdicts import Verdicts
from reflexion_engine.workspace.difference import Difference, read_difference


@dataclass(frozen=True)
class Question:
    """Can this change be trusted?"""

    task: Task
    settings: Settings
    difference: Difference
    verdicts: Verdicts

    @classmethod
    def of(cls, task: Task, settings: Settings, cancel: Event) -> Self:
        """Raises CannotRun, SandboxError, Cancelled or OSError."""
        buffers = {}
        if task.buffers:
            from reflexion_engine.session import encode_buffers

            buffers = encode_buffers(task)
        difference = read_difference(task, settings, buffers, cancel)
        return cls(task, settings, difference, Verdicts(task.root.resolve(), settings))

    @property
    def key(self) -> object:
        return self.difference.old_tree, self.difference.new_tree, self.task.tests

    def known_answer(self) -> Outcome | None:
        if not self.difference:
            return Outcome("nothing_to_verify", f"Nothing differs from {self.difference.base}.")
        outcome = self.verdicts.outcome_of(self.key)
        return outcome and self.answer(outcome)

    def answer(self, judged: Outcome) -> Outcome:
        """Adds what depends on how it was asked."""
        files = count(len(self.difference.change.after), "file")
        reason = f"The change to {files}, compared with {self.difference.base}, "
        status = judged.status
        if judged.objections:
            reason = str(judged.objections[0])
        elif judged.doubts and self.settings.strict:
            status, reason = "rejected", f"With `strict`, a doubt rejects. {judged.doubts[0]}"
        else:
            reason += "breaks no test and silences none."
        warnings = tuple(dict.fromkeys(map(str, (*judged.warnings, *judged.doubts))))
        return replace(
            judged, status=status, reason=reason, tests=self.task.tests, warnings=warnings
        )
