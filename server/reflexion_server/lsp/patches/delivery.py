"""Gets a proved patch into the editor whole and in the right place, or not at all."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path

from reflexion_engine.records import Task
from reflexion_server.applying.files import is_read_only
from reflexion_server.applying.proof import MOST_PROOFS, NotYet, Spoiled
from reflexion_server.applying.state import ProjectState
from reflexion_server.display.wording import Activity
from reflexion_server.lsp.editor.messages import Button
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.patches import edits
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.patches.reviews import Reviews
from reflexion_server.lsp.patches.saved import SavedWork
from reflexion_server.lsp.patches.undo import AppliedFixes
from reflexion_server.lsp.runs import remedies, wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.services import Services

_TYPING_SECONDS = 0.4
"""The pause after which the text is known. Editors hold back changes for about half of it."""
_NOT_PROVED = {
    "checking": "The patch is still being checked. Apply it when that has ended.",
    "leads": "A lead is never applied. Add a test that tells right from wrong, and try again.",
}


class Delivery:
    """The way from a proved patch to a review or an edit."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._editor = editor = services.editor
        self.saved = SavedWork(enabled=editor.client.can.previews)
        self.reviews = Reviews(editor, self.saved)
        self.applied = AppliedFixes(services, self.saved)

    async def read_project(self, run: FixRun) -> tuple[Task, ProjectState]:
        """The project as it is now. The buffers are read last, so none is a keystroke behind."""
        bare = Task(run.target.root, run.target.tests)
        state = await self._services.engine.call(lambda: ProjectState.read(bare, run.settings))
        task = self._services.task(run.target)
        return task, state.with_buffers(task.buffers)

    async def deliver(self, offer: Offer, job: Job) -> Ending:
        """The end of a fix: open the review, or apply at once."""
        can, target = self._editor.client.can, offer.run.target
        doubted = offer.outcome.doubts or offer.run.raised_doubts
        ending = None
        if not can.review or (offer.run.settings.auto_apply and not doubted):
            ending = await self._apply_proved(offer, job)
        elif offer.proof.edited_files(self._services.task(target)):
            ending = await self._prove(offer, job)
        if ending and (offer.closed or job.cancel.is_set()):
            return ending
        if ending and not can.review:
            if not offer.run.turned_down:
                self.reviews.open(offer)
                return replace(ending, message=f"{ending.message} The command is reflexion.apply.")
            return ending
        self.reviews.open(offer)
        earlier = self.reviews.find(None)
        message = f"A {target.noun} for {target.label} is ready for review."
        if earlier and earlier.run is not offer.run:
            message += f" The review for {earlier.run.target.label} is waiting too."
            actions: tuple[Button, ...] = ("review",) if can.previews else ()
            return Ending(offer.outcome.status, message, "info", actions)
        return ending or Ending(offer.outcome.status, message, "quiet", ("report",))

    async def apply(self, offer: Offer) -> Ending:
        """Applies a patch whose review the user accepted."""
        if offer.state != "proved":
            return self._say(Ending("declined", _NOT_PROVED[offer.state]), None)
        if offer.applying:
            return Ending("declined", "The fix is being applied.", "quiet")
        offer.applying = True
        run, aim = offer.run, offer.run.target
        # The user has chosen this patch over that of a later run for the same tests.
        self._services.jobs.stop(
            lambda job: job.kind == "fix" and job.id != run.id and job.target.has_same_aim(aim),
            quietly=True,
        )
        try:
            return await self._apply_proved(offer, None)
        finally:
            offer.applying = False

    async def _apply_proved(self, offer: Offer, job: Job | None) -> Ending:
        """Applies the patch, proved again if need be. `job` is its fix, if still running."""
        for proofs in range(MOST_PROOFS + 1):
            if job:
                await self._wait_for_pause(offer)
            task, now = await self.read_project(offer.run)
            if offer.closed or (job and job.cancel.is_set()):
                return CANCELLED
            try:
                self._check_files(offer)
                changed = offer.proof.changes(task, now)
            except NotYet as error:
                return self._say(wording.kept(str(error)), job)
            is_newly_marked = any(mark not in offer.run.marks for mark in task.marks)
            if not (changed or is_newly_marked):
                if ending := await self._send_edit(offer, job):
                    return ending
            elif proofs < MOST_PROOFS:
                known = offer.outcome.warnings
                if refusal := await self._prove(offer, job):
                    return refusal
                if self._editor.client.can.review and offer.outcome.warnings != known:
                    self.reviews.changed(offer)
                    message = "With your edits the fix has a new warning. Review it again."
                    return self._say(Ending("declined", message, "warning"), job)
        return self._say(wording.kept("The files kept changing while the fix was tested."), job)

    def _check_files(self, offer: Offer) -> None:
        for path in _paths(offer):
            text = edits.text_to_edit(path, self._editor)
            if is_read_only(path):
                raise NotYet(f"{path.name} is read-only.")
            if text is None and not self._editor.client.can.create_files:
                raise NotYet(f"This editor cannot create files. Create {path}, and leave it empty.")
            if text and text.misread:
                raise NotYet(
                    f"The editor has misread {path.name}, and saving it would lose characters. "
                    f"Reopen it with the encoding {text.encoding}."
                )

    async def _prove(self, offer: Offer, job: Job | None) -> Ending | None:
        """Prove the patch again. Returns why it cannot be applied, or None if it can."""
        if job:
            ending = await self._prove_again(offer, job)
        else:
            work = partial(self._prove_again, offer)
            ending = await self._services.jobs.start("verify", offer.run.target, work).wait()
        return None if ending.status == "fixed" else ending

    async def _prove_again(self, offer: Offer, job: Job) -> Ending:
        run, engine = offer.run, self._services.engine
        job.activity = Activity("Testing the patch again with your edits")
        job.report(str(job.activity))
        task, now = await self.read_project(run)
        try:
            task = offer.proof.task_to_renew(task)
            again = await engine.run(run.target.job, task, run.settings, job.follow, job.cancel)
            if again.status == "cancelled":
                return CANCELLED
            reason = remedies.worded(again.reason or "", self._editor.client.can)
            offer.proof = offer.proof.renewed(task, now, replace(again, reason=reason))
            run.marks = task.marks
        except NotYet as error:
            return wording.kept(str(error))
        except Spoiled as error:
            self.reviews.close(offer, "stale")
            message = f"{error} Run Reflexion fix again to retry."
            return Ending("stale", message, "warning", ("retry",))
        return Ending("fixed", "The fix holds with your edits.", "quiet")

    async def _send_edit(self, offer: Offer, job: Job | None) -> Ending | None:
        """Sends the edit. None if the editor refused because the text has just changed."""
        editor, target, paths = self._editor, offer.run.target, _paths(offer)
        texts = [edits.text_to_edit(path, editor) for path in paths]
        rested_on = offer.proof.rests_on(set(offer.proof.state.buffers))
        others = [path for file in rested_on if (path := target.root / file) not in paths]
        unsaved, needed = editor.documents.unsaved(paths), editor.documents.unsaved(others)

        label = f"Reflexion {target.noun}: {target.label}"
        sending = edits.send_edit(offer.outcome.patch, target.root, editor, label)
        cause = await (job.unless_cancelled(sending, edits.NO_ANSWER) if job else sending)
        if cause is None:
            return await self._applied(offer, unsaved, needed)
        if cause != edits.NO_ANSWER:
            await asyncio.sleep(_TYPING_SECONDS)
            if texts != [edits.text_to_edit(path, editor) for path in paths]:
                return None
            offer.run.turned_down = True
        return self._say(wording.not_applied(offer.outcome, cause, editor.client.can), job)

    async def _applied(self, offer: Offer, unsaved: list[Path], needed: list[Path]) -> Ending:
        outcome, target, paths = offer.outcome, offer.run.target, _paths(offer)
        reviewed = offer.applying and self._editor.client.can.review
        self.reviews.close(offer, "applied")
        for path in paths:
            self._services.board.follow(path)
        baseline = self._editor.documents.baseline(target.root)
        Marker(self._services.board, baseline).show_applied(outcome, target)
        self._services.feedback.drop_hints(target)
        ending = wording.applied(outcome, target, reviewed, self._editor.client.can)
        ending = edits.ask_to_save(self._editor, offer.run.id, ending, paths, unsaved, needed)
        if offer.applying:
            self._say(ending, None)
        self.reviews.supersede(target.has_same_aim)
        await self.applied.add(offer, unsaved)
        return ending

    async def _wait_for_pause(self, offer: Offer) -> None:
        if min(map(self._editor.documents.seconds_since_typing, _paths(offer))) < _TYPING_SECONDS:
            await asyncio.sleep(_TYPING_SECONDS)

    def _say(self, ending: Ending, job: Job | None) -> Ending:
        """Shows the ending, unless there is a job, which shows its own."""
        if job is None:
            self._editor.client.say(ending.level, ending.message)
        return ending


def _paths(offer: Offer) -> list[Path]:
    return edits.paths_of(offer.outcome.patch, offer.run.target.root)
