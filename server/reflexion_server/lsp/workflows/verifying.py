"""Judge the user's own changes, and mark what stands against them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lsprotocol import types

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import Event
from reflexion_engine.records import Outcome, Task
from reflexion_server.display.verdict import headline
from reflexion_server.display.wording import Activity, some
from reflexion_server.lsp.editor.messages import Button, Level
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.notes.marks import DoubtMark
from reflexion_server.lsp.runs import remedies, wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.history import FixRun, History
from reflexion_server.lsp.runs.jobs import Job, Jobs
from reflexion_server.lsp.runs.target import Target


@dataclass(frozen=True)
class Verifying:
    editor: Editor
    engine: Engine
    jobs: Jobs
    board: Board
    history: History

    async def verify(self, target: Target, token: types.ProgressToken | None) -> Outcome:
        ending = await self.jobs.start("changes", target, self._work, token).wait()
        return ending.outcome(target.tests)

    async def _work(self, job: Job) -> Ending:
        target, documents, can = job.target, self.editor.documents, self.editor.client.can
        task = Task(target.root, target.tests, documents.buffers(target.root), base=target.base)
        try:
            settings = (await self.editor.workspace.load_settings(target.root, task)).settings
        except CannotRun as error:
            return Ending("cannot_run", str(error), "error")
        activity = Activity()

        def on_event(event: Event) -> None:
            if activity.follow(event):
                job.report(str(activity))

        marker = Marker(self.board, documents.baseline(target.root))
        outcome = await self.engine.run("verify", task, settings, on_event, job.cancel)
        if outcome.status == "cancelled":
            return CANCELLED
        if outcome.status == "cannot_run":
            return replace(wording.cannot_run(outcome.reason or "", can), result=outcome)

        self.history.add(FixRun(job.id, target, outcome=outcome, settings=settings))
        self.board.update(
            add=marker.findings(outcome),
            remove=lambda mark: isinstance(mark, DoubtMark) and mark.root == target.root,
        )
        if outcome.status == "nothing_to_verify":
            return Ending(outcome.status, outcome.reason or "Nothing to verify.", result=outcome)
        # What has a line is a diagnostic. The rest has no other place than this message.
        unplaced = (doubt for doubt in outcome.doubts if not doubt.file)
        said = [*(outcome.objections or outcome.unknowns)[:1], *unplaced]
        parts = [
            headline(outcome),
            *(wording.sentence(remedies.worded(text, can)) for text in dict.fromkeys(said)),
            *_worth_knowing(outcome),
            wording.isolation(outcome),
        ]
        is_red = outcome.verification.already_failing
        is_clean = outcome.status == "verified" and not (outcome.doubts or is_red)
        level: Level = "info" if is_clean else "warning"
        actions: tuple[Button, ...] = (*remedies.cures(outcome, settings, can), "report")
        return Ending(outcome.status, " ".join(parts), level, actions, outcome)


def _worth_knowing(outcome: Outcome) -> Iterator[str]:
    if failing := outcome.verification.already_failing:
        yield f"Also failing on the old code: {some(failing)}."
    if outcome.status == "verified" and not all(row.tested for row in outcome.behaviour):
        yield "The report shows changed calls that no test makes."
