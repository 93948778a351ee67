"""The attempts and notes on one failure, and a bounded view of them."""

from collections.abc import Iterable
from dataclasses import replace

from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.hiding.records import hidden
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.patch import Patch
from reflexion_engine.prompts.failure import describe_failure
from reflexion_engine.prompts.hiding import hidden_patch
from reflexion_engine.records import Attempt, Reflection, Rejected
from reflexion_engine.source import split_lines
from reflexion_sandbox.secrets import clip

_IN_FULL = 2
_SUMMARISED = 5
_STRATEGY_EVERY = 3
_IDLE_FAULTS = ("repeated", "no_edit")


class Memory:
    """What the loop remembers of one failure."""

    def __init__(self, discarded: Iterable[Patch], most_idle: int, redactor: Redactor) -> None:
        self.preface = ""
        """What was tried before the loop began."""
        self._redactor = redactor
        self._most_idle = most_idle
        self.attempts: list[Attempt] = []
        """The failed attempts, with their secrets hidden."""
        self.notes: list[Reflection] = []
        self._tried = {
            fingerprint(patch): "a patch that the user turned down" for patch in discarded
        }
        self._since_strategy = 0

    def add_attempt(self, attempt: Attempt) -> None:
        patch = hidden_patch(attempt.patch, self._redactor)
        self.attempts.append(replace(hidden(attempt, self._redactor), patch=patch))
        self._since_strategy += 1
        if attempt.patch:
            self._tried.setdefault(fingerprint(attempt.patch), f"attempt {attempt.number}")

    def recognise(self, patch: Patch) -> Rejected | None:
        """The verdict on a patch that is equivalent to an earlier one, with no test run."""
        if earlier := self._tried.get(fingerprint(patch)):
            return Rejected("repeated", f"This is the same change as {earlier}.")
        return None

    @property
    def is_stuck(self) -> bool:
        """Whether the latest attempts brought nothing new."""
        faults = [_fault(attempt) for attempt in self.attempts[-self._most_idle :]]
        return len(faults) == self._most_idle and all(fault in _IDLE_FAULTS for fault in faults)

    def take_strategy_turn(self) -> bool:
        """Whether it is time to review the whole approach: now and then, and when stuck."""
        circling = _fault(self.attempts[-1]) == "repeated" and self._since_strategy > 1
        if due := circling or self._since_strategy >= _STRATEGY_EVERY:
            self._since_strategy = 0
        return due

    @property
    def next_step(self) -> str:
        return next((note.next_step for note in reversed(self.notes) if note.next_step), "")

    def view(self, room: int) -> str:
        """The memory as text: the latest attempts in full, and a line for each older one."""
        latest, older = self.attempts[-_IN_FULL:], self.attempts[:-_IN_FULL]
        parts = [clip(self.preface, room // 3)] if self.preface else []
        if forgotten := older[:-_SUMMARISED]:
            parts.append(f"{len(forgotten)} attempts before these failed too.")
        each = room // (3 * _SUMMARISED)
        parts += [clip(self._summary(attempt), each) for attempt in older[-_SUMMARISED:]]
        strategies = [note for note in self.notes if note.kind == "strategic"]
        plan = [f"Strategy: {_whole(note)}"[: room // 6] for note in strategies[-1:]]
        left = room - sum(len(part) + 1 for part in parts + plan)
        parts += [self._in_full(attempt, left // len(latest)) for attempt in latest]
        return "\n".join(parts + plan)

    def _notes_on(self, attempt: Attempt) -> list[Reflection]:
        return [n for n in self.notes if n.attempt == attempt.number and n.kind == "tactical"]

    def _summary(self, attempt: Attempt) -> str:
        added = (line for c in attempt.patch.changes for hunk in c.hunks for line in hunk.lines)
        tried = clip(next(added, "").strip(), 60)
        lessons = (note.lesson or note.text for note in self._notes_on(attempt))
        fault = _fault(attempt).replace("_", " ")
        quoted = f"`{tried}` " if tried else ""
        return f"Attempt {attempt.number} ({fault}): {quoted}{next(lessons, '')}"

    def _in_full(self, attempt: Attempt, room: int) -> str:
        verdict = attempt.verdict
        lines = [f"## Attempt {attempt.number}"]
        if attempt.patch and _fault(attempt) != "repeated":
            lines.append(clip(changed_lines(attempt.patch), room * 2 // 5))
        notes = [f"Reflection: {clip(_whole(n), room // 2)}" for n in self._notes_on(attempt)]
        if isinstance(verdict, Rejected):
            lines.append(f"Result: {clip(verdict.reason, room * 2 // 5)}")
            left = room - sum(len(line) + 1 for line in lines + notes)
            if verdict.failures and left > 150:
                details = describe_failure(verdict.failures[0], min(left, 2000)).split("\n")
                lines += [line for line in details if line not in verdict.reason]
        return "\n".join(lines + notes)


def changed_lines(patch: Patch) -> str:
    """A diff with no context, which the briefing already gives."""
    lines = []
    for change in patch.changes:
        before = split_lines(change.before or "")
        for hunk in change.hunks:
            lines.append(f"{change.path}:{hunk.start + 1}")
            lines += [f"-{line.rstrip()}" for line in before[hunk.start : hunk.stop]]
            lines += [f"+{line.rstrip()}" for line in hunk.lines]
    return "\n".join(lines)


def _whole(note: Reflection) -> str:
    parts = (note.direct_cause, note.root_cause, note.lesson, note.next_step)
    return " ".join(dict.fromkeys(filter(None, parts))) or note.text


def _fault(attempt: Attempt) -> str:
    return attempt.verdict.fault if isinstance(attempt.verdict, Rejected) else "verified"
