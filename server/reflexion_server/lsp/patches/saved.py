"""Runs on disk, with their reviews and their undo, so that a restart loses none."""

from dataclasses import dataclass, replace

from reflexion_engine.hiding.records import hidden
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected, Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_server.applying.proof import Proof
from reflexion_server.applying.state import ProjectState
from reflexion_server.lsp.editor.leftovers import Leftovers
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.target import JobName

_VERSION = 2
_MOST_SETTLED = 20


@dataclass(frozen=True)
class SavedFix:
    root: str
    tests: tuple[str, ...]
    hint: str = ""
    proof: Proof | None = None
    """Its outcome, or None while the run is going."""
    job: JobName = "fix"
    traceback: str | None = None
    base: str | None = None
    with_tests: bool = False
    survivor: tuple[str, int] | None = None
    feedback: tuple[str, ...] = ()
    is_settled: bool = False
    """Whether nothing waits for the user. It is then kept for its notes, a retry and an undo."""
    way_back: Patch = Patch()
    """The patch that undoes it, if it is applied."""


class SavedWork:
    """Each record is named by its run's id."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        """Whether records may change. Shutting down turns it off, so that they stay."""
        self.records = Leftovers("reviews", SavedFix, _VERSION)

    def keep(self, run: FixRun, proof: Proof | None = None) -> None:
        """Stores a run that is going, or that waits for review with this proof."""
        if not self.enabled:
            return
        target = run.target
        words = run.hint, target.traceback, run.feedback
        if any(words):  # The user's own words have not passed through the engine.
            words = hidden(words, redactor_for(Task(target.root)))
        hint, traceback, feedback = words
        record = SavedFix(
            str(target.root),
            target.tests,
            hint,
            proof and _lean(proof),
            target.job,
            traceback,
            target.base,
            target.with_tests,
            target.survivor,
            feedback,
        )
        self.records.put(run.id, record)

    def drop(self, run: FixRun, way_back: Patch | None = None) -> None:
        """Settles a run. Its `way_back` stays as it is, unless one is given."""
        if not (self.enabled and (record := self.records.held.get(run.id))):
            return
        proof = record.proof
        if proof is None and run.outcome:
            proof = _lean(Proof(run.outcome, ProjectState()))
        way_back = record.way_back if way_back is None else way_back
        self.records.put(run.id, replace(record, proof=proof, is_settled=True, way_back=way_back))
        settled = [name for name, it in self.records.held.items() if it.is_settled]
        for name in settled[:-_MOST_SETTLED]:
            self.records.remove(name)


def _lean(proof: Proof) -> Proof:
    """The proof without the bulk that neither a review nor a note needs."""
    state, outcome = proof.state, proof.outcome
    stamps = {path: state.stamps[path] for path in proof.rests_on(set(state.stamps))}
    failures = tuple(replace(result, lines={}) for result in outcome.failures)
    attempts = tuple(
        replace(it, verdict=replace(it.verdict, failures=()))
        if isinstance(it.verdict, Rejected)
        else it
        for it in outcome.attempts
    )
    outcome = replace(outcome, attempts=attempts, failures=failures)
    return Proof(outcome, ProjectState(stamps, state.buffers))
