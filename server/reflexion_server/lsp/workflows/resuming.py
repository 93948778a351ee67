"""After a restart: brings back the reviews that waited, and announces the runs that were lost."""

import asyncio
from functools import partial
from pathlib import Path

from reflexion_engine.records import Outcome
from reflexion_server.lsp.patches.delivery import Delivery
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.patches.saved import SavedFix
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services

_PAUSES = (1, 2, 4, 8, 16)
"""The waits before each look. The editor sends its buffers first, and the old server may linger."""


async def resume(services: Services, delivery: Delivery) -> None:
    saved, folder_of = delivery.saved, services.editor.workspace.folder_of
    for pause in _PAUSES if saved.enabled else ():
        await asyncio.sleep(pause)
        for fix in saved.take_abandoned(lambda root: folder_of(root) is not None):
            target = Target(Path(fix.root), fix.tests, fix.job, fix.traceback)
            if not services.history.has_run(target):
                services.jobs.start("verify", target, partial(_take_up, services, delivery, fix))


async def _take_up(services: Services, delivery: Delivery, fix: SavedFix, job: Job) -> Ending:
    target, proof = job.target, fix.proof
    run = FixRun(job.id, target, hint=fix.hint)
    services.history.add(run)
    if proof is None:
        message = f"The {target.noun} for {target.label} was lost in a restart."
        run.outcome = Outcome("cancelled", message, target.tests)
        return Ending("cancelled", message, "warning", ("retry",))
    run.outcome = outcome = proof.outcome
    if changed := proof.edited_files(services.task(target)):
        message = f"The {target.noun} for {target.label} is dropped: {changed[0]} has changed."
        return Ending("stale", message, "warning", ("retry",))
    run.settings = await services.editor.workspace.editor_settings(target.root)
    delivery.reviews.open(Offer(run, proof, "proved" if outcome.patch else "leads"))
    return Ending(outcome.status, f"The review for {target.label} is back.", "quiet")
