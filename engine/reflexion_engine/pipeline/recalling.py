"""A question to `verify`: its stored answer, and the status that findings earn.

An agent's every stop asks, so this imports little.
"""

import math
from dataclasses import dataclass, replace
from threading import Event
from typing import Self

from reflexion_engine.findings import Finding
from reflexion_engine.phrase import count
from reflexion_engine.records import Doubt, Outcome, Status, Task
from reflexion_engine.settings import Settings
from reflexion_engine.store.verdicts import Verdicts
from reflexion_engine.workspace.difference import Difference, read_difference


@dataclass(frozen=True)
class Question:
    """A change to judge, with its settings and the store of verdicts."""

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
        return cls(
            task,
            settings,
            difference,
            Verdicts(task.root.resolve(), settings.with_default_limit(math.inf)),
        )

    @property
    def key(self) -> object:
        return self.difference.old_tree, self.difference.new_tree, self.task.tests

    def known_answer(self) -> Outcome | None:
        if not self.difference:
            return Outcome("nothing_to_verify", f"Nothing differs from {self.difference.base}.")
        outcome = self.verdicts.outcome_of(self.key)
        return outcome and self.answer(outcome)

    def answer(self, judged: Outcome) -> Outcome:
        """Gives the findings their status, which depends on how it was asked."""
        settings, difference = self.settings, self.difference
        # What is not known stays unknown, however strict the user is.
        is_strict = settings.strict and not judged.unknowns
        rejecting = (each for each in judged.doubts if is_strict or each.kind in settings.reject_on)
        survivors = judged.survivors if "survivor" in settings.reject_on else ()
        gaps = tuple(Doubt("survivor", each.text, each.file, each.line) for each in survivors)
        objections = judged.objections or (*rejecting, *gaps)
        status: Status
        reason: str
        if judged.objections:
            status, reason = "rejected", objections[0].text
        elif gaps and objections == gaps:
            status, reason = "rejected", f"With `reject_on`, a survivor rejects. {gaps[0]}"
        elif objections:
            setting = "strict" if is_strict else "reject_on"
            status, reason = (
                "rejected",
                Finding.joined(f"With `{setting}`, a doubt rejects.", objections[0]),
            )
        elif judged.unknowns:
            status, reason = "inconclusive", judged.unknowns[0].text
        else:
            paths = {*difference.change.after, *difference.uncopied}
            change = f"The change to {count(len(paths), 'file')}, compared with {difference.base},"
            reason = f"{change if paths else 'The merge'} "
            status, reason = "verified", reason + "breaks no test and silences none."
        said = (each.text for each in (*judged.unknowns, *judged.doubts))
        warnings = tuple(dict.fromkeys((*judged.warnings, *said)))
        return replace(
            judged, status=status, reason=reason, objections=objections, warnings=warnings
        )
