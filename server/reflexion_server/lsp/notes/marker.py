"""Turns what a run found into marks. The engine counts lines from 1, in the run's snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

from lsprotocol.types import DiagnosticSeverity

from reflexion_engine.records import Outcome, Reflection
from reflexion_sandbox.report import Frame, Place, TestResult
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.documents import Baseline
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marks import FailedTest, Link, Mark, Note, Pin
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.remedies import worded

_MOST_FAILURES = 200
_MOST_FRAMES = 6
_MOST_LINES = 8
_KINDS = {"fix": "Fix", "diagnosis": "Diagnosis", "strategic": "Rethink", "tactical": "Note"}


@dataclass(frozen=True)
class Marker:
    board: Board
    baseline: Baseline

    def note(self, reflection: Reflection, run: FixRun) -> Note:
        links: list[Link] = []
        if run.failures:
            failed = run.failures[0]
            place = _place_of_test(failed)
            links = [Link(self._pin(place.path, place.line), f"Test: {_name(failed)}")]
            links += self._traceback(_project_frames(failed))
        pin = self._pin(reflection.file, reflection.line)
        message = f"{heading(reflection)}: {reflection.text}"
        return Note(
            root=run.target.root,
            pin=pin,
            message=message,
            links=links,
            reflection=reflection,
            run=run,
        )

    def failures(self, results: Sequence[TestResult]) -> list[FailedTest]:
        return [self._failure(result) for result in results[:_MOST_FAILURES]]

    def findings(self, outcome: Outcome) -> list[Mark]:
        doubts = list(dict.fromkeys(outcome.objections + outcome.unknowns + outcome.doubts))
        error, warning = DiagnosticSeverity.Error, DiagnosticSeverity.Warning
        return [
            Mark(
                root=self.baseline.root,
                pin=self._pin(doubt.file, doubt.line or 1),
                message=worded(doubt, self.board.client_can),
                code=doubt.kind,
                severity=error if doubt in outcome.objections else warning,
            )
            for doubt in doubts[:_MOST_FAILURES]
            if doubt.file
        ]

    def _failure(self, result: TestResult) -> FailedTest:
        frames, place = _project_frames(result), _place_of_test(result)
        own = next((frame for frame in reversed(frames) if frame.path == place.path), None)
        pin = self._pin(place.path, own.line if own else place.line)
        links = self._traceback([frame for frame in frames if frame is not own])
        root, message = self.baseline.root, _what_failed(result)
        return FailedTest(root=root, pin=pin, message=message, links=links, node_id=result.node_id)

    def _traceback(self, frames: list[Frame]) -> tuple[Link, ...]:
        # Endless recursion repeats the same few frames.
        distinct = {(frame.path, frame.line): frame for frame in frames}
        return tuple(
            Link(self._pin(frame.path, frame.line), f"Traceback: in {frame.function}")
            for frame in list(distinct.values())[-_MOST_FRAMES:]
        )

    def _pin(self, file: str, line: int) -> Pin:
        path = (self.baseline.root / file).resolve()
        return self.board.pin(path, line - 1, self.baseline.texts.get(path))


def heading(reflection: Reflection) -> str:
    if not reflection.attempt:
        return _KINDS[reflection.kind]
    attempt = f"Attempt {reflection.attempt}"
    return f"{attempt} (the fix)" if reflection.kind == "fix" else attempt


def _what_failed(result: TestResult) -> str:
    if result.failure is None:
        return f"{_name(result)} failed."
    exception, message = result.failure.exception, result.failure.message.strip()
    if not message.startswith(("assert ", exception)):
        message = f"{exception}: {message}" if message else exception
    lines = [clip(line, 300) for line in message.split("\n") if line.strip()]
    return f"{_name(result)} failed: " + "\n".join(lines[:_MOST_LINES])


def _name(result: TestResult) -> str:
    return clip(result.node_id.partition("::")[2] or result.node_id, 80)


def _place_of_test(result: TestResult) -> Place:
    return result.place or Place(result.node_id.partition("::")[0], 1)


def _project_frames(result: TestResult) -> list[Frame]:
    return [frame for frame in result.failure.frames if frame.in_project] if result.failure else []
