"""One fix: run the engine, show what it finds as it goes, and pass its patch on."""

from dataclasses import dataclass, replace

from lsprotocol import types

from reflexion_engine.patch import Patch
from reflexion_engine.records import Outcome
from reflexion_server.applying.proof import Proof
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.patches.delivery import Delivery
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.runs import remedies, wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services
from reflexion_server.lsp.workflows.consent import Consent
from reflexion_server.lsp.workflows.live import LiveView


@dataclass(frozen=True)
class Request:
    target: Target
    hint: str = ""
    retry: bool = False
    discarded: tuple[Patch, ...] = ()


@dataclass(frozen=True)
class Fixing:
    """The jobs that start from tests: fixes, test updates, new tests and explanations."""

    services: Services
    delivery: Delivery
    consent: Consent

    async def fix(self, request: Request, token: types.ProgressToken | None) -> Outcome:
        target, jobs = request.target, self.services.jobs
        self.services.feedback.add_hint(target, request.hint)
        same = [job for job in jobs.active if (job.kind, job.target) == ("fix", target)]
        if same and not (request.hint or request.retry):
            job = same[-1]
        else:
            # New instructions replace the run that lacks them.
            jobs.stop(lambda job: job in same)
            job = jobs.start("fix", target, lambda job: self._work(request, job), token)
        return (await job.wait()).outcome(target.tests)

    async def _work(self, request: Request, job: Job) -> Ending:
        target, reviews, saved = request.target, self.delivery.reviews, self.delivery.saved
        editor, history = self.services.editor, self.services.history
        loaded = await job.unless_cancelled(editor.workspace.load_settings(target.root))
        if loaded is None:
            return CANCELLED
        editor.documents.check_buffers(target.root)

        run = FixRun(job.id, target, request.discarded, hint=request.hint, settings=loaded.settings)
        fresh = request.retry or history.was_turned_down(target)
        history.add(run)
        for warning in loaded.warnings:
            editor.client.log(warning)
        saved.keep(run)
        try:
            proof = await self._find_patch(run, fresh, job)
            warnings = (*proof.outcome.warnings, *loaded.warnings)
            run.outcome = outcome = replace(proof.outcome, warnings=warnings)
            return await self._offer(Offer(run, replace(proof, outcome=outcome)), job)
        finally:
            if (left := reviews.find(run.id)) and left.state == "checking":
                reviews.close(left, "withdrawn")
            if not reviews.find(run.id):
                saved.drop(run)

    async def _find_patch(self, run: FixRun, fresh: bool, job: Job) -> Proof:
        if self.consent.in_force and run.settings.isolation == "auto":
            run.settings = replace(run.settings, isolation="process")
        proof = await self._run_engine(run, fresh, job)
        if proof.outcome.needs_consent:
            job.report("Waiting for your answer")
            if await job.unless_cancelled(self.consent.obtain()):
                # The search has found nothing, and is not worth repeating.
                run.settings = replace(run.settings, isolation="process", search=False)
                proof = await self._run_engine(run, fresh, job)
        return proof

    async def _run_engine(self, run: FixRun, fresh: bool, job: Job) -> Proof:
        task, state = await self.delivery.read_project(run)
        feedback, run.marks = self.services.feedback, task.marks
        run.feedback = tuple(map(str, feedback.bearing_on(run.target)))
        task = replace(task, hint=feedback.hint(run.target), fresh=fresh, discarded=run.discarded)
        marker = Marker(self.services.board, self.services.editor.documents.baseline(task.root))
        view = LiveView(run, job, marker, self.services.editor, self.delivery.reviews)
        run.events.clear()
        outcome = await self.services.engine.run(
            run.target.job, task, run.settings, view.on_event, job.cancel
        )
        return Proof(outcome, state)

    async def _offer(self, offer: Offer, job: Job) -> Ending:
        run, outcome, client = offer.run, offer.outcome, self.services.editor.client
        if outcome.status == "nothing_to_fix":
            self.delivery.reviews.supersede(run.target.has_same_aim)
        if not outcome.patch:
            client.log(remedies.worded(outcome.reason or "", client.can))
            if outcome.leads and client.can.previews:
                self.delivery.reviews.open(replace(offer, state="leads"))
            ending = wording.without_patch(outcome, run.target, run.settings, client.can)
            has_feedback = run.feedback or self.services.feedback.marks(run.target)
            if outcome.status == "gave_up" and has_feedback:
                ending = wording.with_feedback(ending, run.feedback)
            return replace(ending, result=outcome)
        # The user may have discarded the preview just as its proof ended.
        ending = CANCELLED if run.turned_down else await self.delivery.deliver(offer, job)
        run.outcome = outcome = offer.outcome
        if ending.status in ("stale", "cancelled"):
            outcome = offer.proof.withdrawn(ending.message)
        if ending.status == "cancelled":
            outcome = replace(outcome, status="cancelled")
        return replace(ending, result=outcome)
