"""After a restart: brings back reviews, marks and undo, and announces the runs that were lost."""

import asyncio
from pathlib import Path

from reflexion_engine.events import AttemptJudged
from reflexion_engine.records import Outcome
from reflexion_server.applying.proof import Proof, Spoiled
from reflexion_server.lsp.notes.saved import SavedMarks
from reflexion_server.lsp.patches.delivery import Delivery
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.patches.saved import SavedFix
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services
from reflexion_server.lsp.targets.choosing import located

_PAUSES = (1, 2, 4, 8, 16)
"""The waits before each look. The editor sends its buffers first, and the old server may linger."""


class Resuming:
    def __init__(self, services: Services, delivery: Delivery) -> None:
        self._services, self._delivery = services, delivery
        self._looking = asyncio.Lock()
        self._runs: dict[str, FixRun] = {}
        self._marks = SavedMarks(services.board, services.editor.documents)
        if delivery.saved.enabled:
            services.board.on_change = self._marks.save_soon

    def leave(self) -> None:
        """Leaves things on disk as they are now, for the next server."""
        if self._delivery.saved.enabled:
            self._marks.save()
        self._delivery.saved.enabled = False

    async def keep_looking(self) -> None:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            await self.look()

    async def look(self) -> None:
        """Takes up what servers that have gone left for the open folders."""
        saved, workspace = self._delivery.saved, self._services.editor.workspace
        if not saved.enabled:
            return

        def is_ours(root: Path) -> bool:
            return workspace.folder_of(root) is not None

        async with self._looking:
            for run_id, fix in saved.records.adopt(is_ours):
                run = self._runs[run_id] = _run_of(run_id, fix)
                run.target = located(run.target, self._services.editor)
                run.settings = await workspace.editor_settings(run.target.root)
                self._services.history.add(run)
                if not fix.is_settled:
                    ending = self._take_up(run, fix.proof)
                    self._services.jobs.announce(run.id, "verify", run.target, ending)
                elif fix.way_back:
                    self._delivery.applied.restore(run, fix.way_back)
            self._marks.restore(is_ours, self._runs)

    def _take_up(self, run: FixRun, proof: Proof | None) -> Ending:
        target, saved = run.target, self._delivery.saved
        subject = f"The {target.noun} for {target.label}"
        if proof is None:
            run.outcome = Outcome("cancelled", f"{subject} was lost in a restart.", target.tests)
            saved.drop(run)
            return Ending("cancelled", str(run.outcome.reason), "warning", ("retry",))
        try:
            proof.task_to_renew(self._services.task(target))
        except Spoiled:
            saved.drop(run)
            message = f"{subject} is dropped: its lines have been edited."
            return Ending("stale", message, "warning", ("retry",))
        self._delivery.reviews.open(Offer(run, proof, "proved" if proof.outcome.patch else "leads"))
        return Ending(proof.outcome.status, f"The review for {target.label} is back.", "quiet")


def _run_of(run_id: str, fix: SavedFix) -> FixRun:
    about = fix.tests, fix.job, fix.traceback, fix.base, fix.with_tests, fix.survivor
    run = FixRun(run_id, Target(Path(fix.root), *about), hint=fix.hint, feedback=fix.feedback)
    if fix.proof:
        run.outcome, run.failures = fix.proof.outcome, fix.proof.outcome.failures
        run.events += map(AttemptJudged, run.outcome.attempts)
    return run
