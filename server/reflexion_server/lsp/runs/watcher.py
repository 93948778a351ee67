"""Shows the events of a fix as they come: stages as progress, findings as marks."""

from dataclasses import dataclass

from reflexion_engine import events
from reflexion_server.lsp.editor.client import Client
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.notes.marks import FailedTest, Mark
from reflexion_server.lsp.runs import wording
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job


@dataclass(frozen=True)
class Watcher:
    run: FixRun
    job: Job
    marker: Marker
    client: Client

    def on_event(self, event: events.Event) -> None:
        run, board = self.run, self.marker.board
        run.events.append(event)
        match event:
            case events.StageStarted():
                self.job.report(wording.stage(event))
            case events.SandboxReady():
                self.client.log(f"Testing with {event.python}. Isolation: {event.isolation}.")
            case events.WarningRaised():
                self.client.log(event.text)
                self.job.report(event.text)
            case events.FailureReproduced():
                run.failures = event.failures
                board.update(add=self.marker.failures(event.failures), remove=self._is_outdated)
            case events.ReflectionWritten():
                board.update(add=[self.marker.note(event.reflection, run)])
            case events.Finished() if event.outcome.status == "nothing_to_fix":
                board.update(remove=self._is_outdated)

    def _is_outdated(self, mark: Mark) -> bool:
        """Whether an earlier run left it for the tests that this run has just tried."""
        target = self.run.target
        if isinstance(mark, FailedTest):
            return mark.root == target.root and target.covers(mark.node_id)
        earlier = mark.run
        return earlier.target.root == target.root and all(
            target.covers(failure.node_id) for failure in earlier.failures
        )
