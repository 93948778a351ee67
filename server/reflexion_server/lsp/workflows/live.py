"""Shows a fix as it goes: stages as progress, findings as marks, and a patch before its proof."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from reflexion_engine import events
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.records import Outcome, Rejected, Verified
from reflexion_engine.time_limits import GLANCE_SECONDS
from reflexion_sandbox.secrets import clip
from reflexion_server.applying.proof import Proof
from reflexion_server.applying.state import ProjectState
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.notes.marks import CAUSE, Mark, Note
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.patches.reviews import Reviews
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job


@dataclass
class LiveView:
    run: FixRun
    job: Job
    marker: Marker
    editor: Editor
    reviews: Reviews
    _preview: asyncio.TimerHandle | None = None
    _causes: set[str] = field(default_factory=set)
    """The texts of the causes, each of which is also sent as a note."""
    _is_patched: bool = False
    """Whether a patch is proved, after which tests no longer run on the user's own text."""

    def on_event(self, event: events.Event) -> None:
        run, board, client = self.run, self.marker.board, self.editor.client
        if isinstance(event, events.StageStarted | events.Progressed):
            self.job.follow(event)
            return
        run.events.append(event)
        match event:
            case events.SandboxReady():
                client.log(f"Testing with {event.python}. Isolation: {event.isolation}.")
            case events.WarningRaised():
                client.log(warning := remedies.worded(event.text, client.can))
                self.job.report(warning)
            case events.FailureReproduced() if not self._is_patched:
                run.failures = event.failures
                self._watch(failure.node_id.partition("::")[0] for failure in event.failures)
                self._show_results()
            case events.SuspectsRanked():
                self._watch(suspect.file for suspect in event.suspects)
            case events.CauseFound():
                self._causes.add(event.cause.text)
                self.marker.show_cause(event.cause, run)
            case events.ReflectionWritten() if event.reflection.text not in self._causes:
                board.update(add=[self.marker.note(event.reflection, run)])
            case events.TargetsPassed() if client.can.previews:
                self._cancel_preview()
                outcome = Outcome("fixed", patch=event.patch, origin=event.origin)
                offer = Offer(run, Proof(outcome, ProjectState()), "checking")
                loop = asyncio.get_running_loop()
                # A suite that ends sooner is simply waited for: its preview would only flicker.
                self._preview = loop.call_later(GLANCE_SECONDS, self._show_preview, offer)
            case events.AttemptJudged() if isinstance(event.attempt.verdict, Verified):
                self._is_patched = True
            case events.AttemptJudged() if isinstance(event.attempt.verdict, Rejected):
                self._withdraw(clip(" ".join(event.attempt.verdict.reason.split("\n")[:2]), 240))
            case events.Finished():
                self._cancel_preview()
                if not (event.outcome.patch or event.outcome.leads):
                    self._withdraw("The run ended without proving it.")
                if event.outcome.status == "nothing_to_fix":
                    self._show_results()
                elif run.target.job == "add_tests" and event.outcome.survivors_note:
                    self._show_green_suite(event.outcome)
                elif event.outcome.patch or event.outcome.leads:
                    board.update(remove=self._is_superseded)

    def _show_results(self) -> None:
        self.marker.show_results(self.run.failures, self.run.target.touches)
        self.marker.board.update(remove=self._is_outdated)

    def _show_green_suite(self, outcome: Outcome) -> None:
        """Mutants are tried only on a green suite. A patch's survivors wait until it is applied."""
        known = self.run.settings.known_failures
        self.marker.show_results((), lambda test: not is_known(test, known))
        if not outcome.patch:
            self.marker.show_survivors(outcome, self.run.target)

    def _show_preview(self, offer: Offer) -> None:
        if not self.job.cancel.is_set():
            self.reviews.open(offer)

    def _cancel_preview(self) -> None:
        if self._preview:
            self._preview.cancel()

    def _withdraw(self, why: str) -> None:
        self._cancel_preview()
        if shown := self.reviews.find(self.run.id):
            self.reviews.close(shown, "withdrawn")
            if not self.job.cancel.is_set():
                message = f"The patch for {self.run.target.label} is withdrawn. {why}"
                self.editor.client.say("warning", message)

    def _watch(self, files: Iterable[str]) -> None:
        """Keep the files' text, so that marks can follow a change made outside the editor."""
        baseline = self.marker.baseline
        self.editor.documents.watch(baseline, (baseline.root / file for file in files))

    def _is_superseded(self, mark: Mark) -> bool:
        """Whether it is a note of the review whose place this run's review takes."""
        if not isinstance(mark, Note) or mark.run is self.run:
            return False
        return mark.run.target.has_same_aim(self.run.target)

    def _is_outdated(self, mark: Mark) -> bool:
        """Whether an earlier run left this note for the tests that this run has just tried."""
        target = self.run.target
        if not isinstance(mark, Note) or (target.job == "why") != (mark.code == CAUSE):
            return False
        earlier = mark.run
        if mark.code != CAUSE and self.reviews.find(earlier.id):
            return False
        is_covered = all(target.covers(failure.node_id) for failure in earlier.failures)
        return earlier.target.root == target.root and is_covered
