"""Whether a patch's proof is still true of the project, and how to prove it again.

The front end runs the engine itself, between `task_to_renew` and `renewed`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from reflexion_engine.code.python_file import view
from reflexion_engine.patch import Patch
from reflexion_engine.records import Outcome, Proposal, Task
from reflexion_engine.reporting.outcomes import ended
from reflexion_engine.workspace.node_ids import file_of, narrowed
from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_server.applying.rebase import rebase
from reflexion_server.applying.state import ProjectState, disk_text
from reflexion_server.display.wording import some

MOST_PROOFS = 3
"""How often to prove a patch again while files keep changing, before refusing."""

_CODE = (".py", ".so", ".pyd")


class Spoiled(Exception):
    """The changes have made the patch wrong or needless."""

    def __init__(self, cause: str, detail: str | None = None) -> None:
        super().__init__(f"{cause}, so nothing was applied. {detail or ''}".strip())


class NotYet(Exception):
    """The patch may be sound, but cannot be proved until the user mends something else."""


@dataclass(frozen=True)
class Proof:
    """An outcome, with the state of the files that it was proved on."""

    outcome: Outcome
    state: ProjectState
    """The state just before the run that gave the outcome."""

    def rests_on(self, paths: set[str]) -> list[str]:
        """The paths among these whose change could alter the verdict."""
        outcome = self.outcome
        named = {*outcome.verification.data_files, *map(file_of, outcome.tests)}
        return sorted(
            path
            for path in paths
            if path.endswith(_CODE)
            or path in named
            or path.rpartition("/")[2] in PYTEST_CONFIGURATION
        )

    def changes(self, task: Task, now: ProjectState) -> list[str]:
        """The files that the proof rests on and that have changed, appeared or vanished."""
        before = self.state
        paths = self.rests_on(before.paths | now.paths)
        if behind := [p for p in paths if before.changed_under_buffer(now, task.root, p)]:
            raise NotYet(f"{some(behind)} changed on disk, but the editor shows the older text.")
        changed = {path for path in paths if before.differs(now, task.root, path)}
        return sorted(changed.union(self.edited_files(task)))

    def edited_files(self, task: Task) -> list[str]:
        """The patched files that do not hold the text that the patch was made from."""
        return [c.path for c in self.outcome.patch.changes if _text(task, c.path) != c.before]

    def task_to_renew(self, task: Task) -> Task:
        """The run that proves the patch on today's text. Raises Spoiled."""
        first, changes = self.outcome, []
        for change in first.patch.changes:
            moved = rebase(change, _text(task, change.path))
            if moved is None:
                raise Spoiled(f"The lines that the fix changes in {change.path} have been edited")
            changes.append(moved)
        fixed = tuple(test for test in first.tests if test not in first.remaining)
        proposal = Proposal(Patch.of(changes), first.origin or "model")
        tests = narrowed(fixed or task.tests, task.tests)
        return replace(task, tests=tests, proposal=proposal, hint="", fresh=False, discarded=())

    def renewed(self, task: Task, now: ProjectState, again: Outcome) -> "Proof":
        """The new proof, from `again`, the outcome of `task_to_renew`.

        Raises Spoiled or NotYet.
        """
        first = self.outcome
        if again.status == "nothing_to_fix":
            raise Spoiled("With your edits the test passes without the fix")
        if again.status == "nothing_to_add":
            raise Spoiled("With your edits the new tests are not needed")
        if not again.patch or not set(again.remaining) <= set(first.remaining):
            if obstacle := next(self._obstacles(task, now, again), None):
                raise NotYet(obstacle)
            raise Spoiled("With your edits the fix no longer holds", again.reason)
        outcome = replace(
            first,
            patch=again.patch,
            verification=again.verification,
            warnings=tuple(dict.fromkeys(first.warnings + again.warnings)),
            doubts=tuple(dict.fromkeys(first.doubts + again.doubts)),
            expectations=again.expectations or first.expectations,
            survivors=again.survivors,
            survivors_note=again.survivors_note,
            behaviour=again.behaviour,
            behaviour_note=again.behaviour_note,
        )
        return Proof(outcome, now)

    def withdrawn(self, reason: str) -> Outcome:
        """The outcome without its patch, which is no longer proved."""
        withdrawn = ended(self.outcome, "gave_up", reason, needs_consent=False)
        return replace(withdrawn, doubts=self.outcome.doubts)

    def _obstacles(self, task: Task, now: ProjectState, again: Outcome) -> Iterator[str]:
        """Signs of half-finished typing, which says nothing against the patch."""
        patch = task.proposal.patch if task.proposal else Patch()
        for path in self.changes(task, now):
            change = patch.get(path)
            text = change.after if change else _text(task, path) or ""
            if path.endswith(".py") and (error := view(text).error):
                line = change.line_before(error.lineno or 1) if change else error.lineno or 1
                yield f"{path} does not parse at line {line}."
        if again.status == "cannot_run":
            yield again.reason or "The tests cannot run."
        if not any(result.uncollected for result in self.outcome.failures):
            for result in again.failures:
                if result.uncollected:
                    yield f"With your edits {file_of(result.node_id)} does not load."


def _text(task: Task, path: str) -> str | None:
    return task.buffers[path] if path in task.buffers else disk_text(task.root / path)
