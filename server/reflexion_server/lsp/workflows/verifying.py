"""Judge the user's own changes, and mark what stands against them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lsprotocol import types

from reflexion_engine.records import Outcome
from reflexion_server.display.verdict import headline
from reflexion_server.display.wording import some
from reflexion_server.lsp.editor.messages import Level
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.runs import remedies, wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services


async def verify(services: Services, target: Target, token: types.ProgressToken | None) -> Outcome:
    ending = await services.jobs.start("changes", target, partial(_work, services), token).wait()
    return ending.outcome(target.tests)


async def _work(services: Services, job: Job) -> Ending:
    target, documents, can = job.target, services.editor.documents, services.editor.client.can
    documents.check_buffers(target.root)
    task = services.task(target)
    settings = (await services.editor.workspace.load_settings(target.root, task)).settings
    marker = Marker(services.board, documents.baseline(target.root))
    outcome = await services.engine.run("verify", task, settings, job.follow, job.cancel)
    if outcome.status == "cancelled":
        return CANCELLED
    services.history.add(FixRun(job.id, target, outcome=outcome, settings=settings))
    if outcome.status == "cannot_run":
        return replace(wording.without_patch(outcome, target, settings, can), result=outcome)

    marker.show_verdict(outcome)
    if outcome.status == "nothing_to_verify":
        reason = remedies.worded(outcome.reason or "Nothing to verify.", can)
        return Ending(outcome.status, target.placed(reason), result=outcome)
    # What has a line is a diagnostic. The rest has no other place than this message.
    unplaced = (doubt for doubt in (*outcome.unknowns, *outcome.doubts) if not doubt.file)
    said = [*(outcome.objections or outcome.unknowns)[:1], *unplaced]
    parts = [
        target.placed(headline(outcome)),
        *(wording.sentence(remedies.worded(text, can)) for text in dict.fromkeys(said)),
        *_worth_knowing(outcome),
        *([wording.isolation(outcome)] if outcome.isolation else []),
    ]
    is_red = outcome.verification.already_failing
    is_clean = outcome.status == "verified" and not (outcome.doubts or is_red)
    level: Level = "info" if is_clean else "warning"
    # Nothing that could be allowed would lift an objection.
    cures = () if outcome.objections else tuple(remedies.cures(outcome, settings, can))
    setting = None
    if outcome.status == "inconclusive" and not cures:
        setting = remedies.setting_to_open(outcome.unknowns[0])
    if outcome.survivors:
        cures += ("addTests",)
    return Ending(outcome.status, " ".join(parts), level, (*cures, "report"), outcome, setting)


def _worth_knowing(outcome: Outcome) -> Iterator[str]:
    if failing := outcome.verification.already_failing:
        yield f"Also failing on the old code: {some(failing)}."
    if places := [f"{survivor.file}:{survivor.line}" for survivor in outcome.survivors]:
        yield f"No test would notice a fault at {some(places)}."
    if outcome.status == "verified" and not all(row.tested for row in outcome.behaviour):
        yield "The report shows changed calls that no test makes."
