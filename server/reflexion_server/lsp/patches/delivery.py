"""Gets a proved patch into the editor whole and in the right place, or not at all."""

import asyncio
from dataclasses import replace
from pathlib import Path

from lsprotocol import types

from reflexion_engine.patch import Patch
from reflexion_server.lsp.editor.client import UNDECLARED_SECONDS, one_line
from reflexion_server.lsp.editor.messages import Applied, GuardedEdit
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marks import FailedTest
from reflexion_server.lsp.patches.edits import text_to_edit, workspace_edit
from reflexion_server.lsp.patches.proof import Prover
from reflexion_server.lsp.patches.reviews import Offer, Reviews
from reflexion_server.lsp.runs import wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.jobs import Job, Jobs

_ROUNDS = 4
_TYPING_SECONDS = 0.4
"""Editors hold back changes for about half of this, so the text is known only after a pause."""


class Delivery:
    def __init__(self, editor: Editor, engine: Engine, jobs: Jobs, board: Board) -> None:
        self.reviews = Reviews(editor)
        self._editor = editor
        self._engine = engine
        self._jobs = jobs
        self._board = board
        self._prover = Prover(editor, engine)

    async def deliver(self, offer: Offer, job: Job) -> Ending:
        """The end of a fix: open the review, or apply at once."""
        unattended = offer.settings.auto_apply and not offer.run.raised_doubts
        if unattended or not self._editor.client.can.review:
            ending = await self._land(offer, job)
            if offer.closed or not self._editor.client.can.review or job.cancel.is_set():
                return ending
        elif not self._prover.fits(offer) and (refusal := await self._prove(offer, job)):
            return refusal
        self.reviews.open(offer)
        message = f"A fix for {offer.run.target.label} is ready for review."
        return Ending(offer.outcome.status, message, "quiet", ("report",))

    async def apply(self, offer: Offer) -> Ending:
        """The user accepted a review."""
        if offer.applying:
            return Ending("declined", "The fix is being applied.", "quiet")
        offer.applying = True
        try:
            return await self._land(offer, None)
        finally:
            offer.applying = False

    async def _land(self, offer: Offer, job: Job | None) -> Ending:
        """`job` is the fix that is still running, if this is its last step."""
        for round_number in range(_ROUNDS):
            if job:
                await self._wait_for_pause(offer)
            if offer.closed or (job and job.cancel.is_set()):
                return CANCELLED
            # Work in another file earns one more proof. It cannot hold the patch up for ever.
            outdated = round_number == 0 and bool(self._prover.other_changes(offer))
            if outdated or not self._prover.fits(offer):
                known = offer.outcome.warnings
                if refusal := await self._prove(offer, job):
                    return refusal
                if self._editor.client.can.review and offer.outcome.warnings != known:
                    self.reviews.show()
                    message = "With your edits the fix has a new warning. Review it again."
                    return self._say(Ending("declined", message, "warning"), job)
            elif ending := await self._hand_over(offer, job):
                return ending
        message = "The file kept changing, so the fix was not applied. Try again when you pause."
        return self._say(Ending("stale", message, "warning", ("retry",)), job)

    async def _prove(self, offer: Offer, job: Job | None) -> Ending | None:
        """Returns why the patch cannot be applied, or None once it fits and is proved."""
        if job:
            ending = await self._prover.prove(offer, job)
        else:
            work = self._jobs.start(
                "verify", offer.run.target, lambda own: self._prover.prove(offer, own)
            )
            ending = await work.wait()
        if ending.status == "stale":
            self.reviews.close(offer, "stale")
        return None if ending.status == "fixed" else ending

    async def _hand_over(self, offer: Offer, job: Job | None) -> Ending | None:
        """None if the editor refused because the text has just changed."""
        client, root = self._editor.client, offer.run.target.root
        paths = _paths(offer.outcome.patch, root)
        texts = [text_to_edit(path, self._editor) for path in paths]
        for path, text in zip(paths, texts, strict=True):
            if text and text.misread == "with_loss":
                message = (
                    f"The editor has misread {path.name}, and saving it would lose characters. "
                    f"Reopen it with the encoding {text.encoding}, then try again."
                )
                return self._say(Ending("declined", message, "warning", ("retry",)), job)

        unsaved = [path for path, text in zip(paths, texts, strict=True) if text and text.unsaved]
        unproved = self._prover.other_changes(offer)
        edit, expected = workspace_edit(offer.outcome.patch, root, self._editor)
        label = one_line(f"Reflexion fix: {offer.run.target.label}")
        params: object = types.ApplyWorkspaceEditParams(edit=edit, label=label)
        if client.can.review:
            params = GuardedEdit(label, edit, expected)
        patience = None if client.can.apply_edit else UNDECLARED_SECONDS
        asking = client.ask(types.WORKSPACE_APPLY_EDIT, params, patience)
        answer = await (job.unless_cancelled(asking) if job else asking)

        if isinstance(answer, dict) and answer.get("applied"):
            if unproved:
                names = ", ".join(path.name for path in unproved)
                late = f"{names} changed after the patch was last tested."
                offer.outcome = replace(offer.outcome, warnings=(*offer.outcome.warnings, late))
            return await self._applied(offer, paths, unsaved)
        cause = "No answer came"
        if isinstance(answer, dict):
            cause = str(answer.get("failureReason") or "")
            await asyncio.sleep(_TYPING_SECONDS)
            if texts != [text_to_edit(path, self._editor) for path in paths]:
                return None
            offer.run.turned_down = True
        return self._say(wording.not_applied(offer.outcome, cause, client.can.review), job)

    async def _applied(self, offer: Offer, paths: list[Path], unsaved: list[Path]) -> Ending:
        client, uri_of = self._editor.client, self._editor.workspace.uri_of
        outcome, target = offer.outcome, offer.run.target
        reviewed = self.reviews.find(offer.run.id) is not None
        self.reviews.close(offer, "applied")
        fixed = wording.fixed_tests(outcome, target)
        self._board.update(
            remove=lambda mark: (
                isinstance(mark, FailedTest)
                and mark.root == target.root
                and fixed.covers(mark.node_id)
                and mark.node_id not in outcome.remaining
            )
        )
        for path in paths:
            self._board.follow(path)

        ending = wording.applied(outcome, target, unsaved, reviewed, client.can.review)
        if client.can.review:
            save = [uri_of(path) for path in paths if path not in unsaved]
            left = [uri_of(path) for path in unsaved]
            client.send(Applied(offer.run.id, save, left, ending.level, one_line(ending.message)))
            ending = replace(ending, level="quiet")
        if offer.settings.cache:
            await self._engine.remember_lesson(target.root, outcome)
        return ending

    async def _wait_for_pause(self, offer: Offer) -> None:
        paths = _paths(offer.outcome.patch, offer.run.target.root)
        if min(map(self._editor.documents.seconds_since_typing, paths)) < _TYPING_SECONDS:
            await asyncio.sleep(_TYPING_SECONDS)

    def _say(self, ending: Ending, job: Job | None) -> Ending:
        """A job shows its own ending."""
        if job is None:
            self._editor.client.say(ending.level, ending.message)
        return ending


def _paths(patch: Patch, root: Path) -> list[Path]:
    return [(root / change.path).resolve() for change in patch.changes]
