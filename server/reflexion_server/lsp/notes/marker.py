"""Turns what a run found into marks. The engine counts lines from 1, in the run's snapshot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lsprotocol.types import DiagnosticSeverity

from reflexion_engine.records import Cause, Doubt, Outcome, Reflection, Verification
from reflexion_engine.workspace.node_ids import covers, file_of
from reflexion_sandbox.report import Frame, Place, TestResult
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.documents import Baseline
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marks import (
    CAUSE,
    FailedTest,
    Link,
    Mark,
    Note,
    Pin,
    SurvivingFault,
)
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.remedies import worded
from reflexion_server.lsp.runs.target import Target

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
        message = f"{heading(reflection)}: {worded(reflection.text, self.board.client_can)}"
        return Note(
            root=run.target.root,
            pin=pin,
            message=message,
            links=links,
            reflection=reflection,
            run=run,
        )

    def show_results(
        self,
        failed: Sequence[TestResult],
        was_run: Callable[[str], bool],
        lacks: Mapping[str, str] | None = None,
    ) -> None:
        """Shows a run of tests. `lacks` says what each hindered test lacks."""
        lacks = lacks or {}
        marks = [self._failure(it, lacks.get(it.node_id)) for it in failed[:_MOST_FAILURES]]
        self._replace(marks, was_run)

    def show_verdict(self, outcome: Outcome) -> None:
        doubts = dict.fromkeys(outcome.objections + outcome.unknowns + outcome.doubts)
        findings = [
            self._finding(doubt, doubt.file, doubt in outcome.objections)
            for doubt in list(doubts)[:_MOST_FAILURES]
            if doubt.file
        ]
        self._replace(
            [*findings, *self._survivors(outcome)],
            lambda test: _has_passed(test, outcome.verification),
            also=lambda mark: not isinstance(mark, Note) and mark.code != FailedTest.code,
        )

    def show_applied(self, outcome: Outcome, target: Target) -> None:
        """Shows what the proof of a patch found, now that the files hold the patch."""
        found = outcome.verification
        for change in outcome.patch.changes:
            self.baseline.texts[(self.baseline.root / change.path).resolve()] = change.after
        if target.job == "add_tests":
            self.show_survivors(outcome, target)
        fixed = [test for test in outcome.tests if test not in outcome.remaining]

        def passes(test: str) -> bool:
            is_green = any(covers(it, test) for it in fixed) or _has_passed(test, found)
            return is_green and test not in outcome.remaining

        self._replace(self._survivors(outcome), passes)

    def show_survivors(self, outcome: Outcome, target: Target) -> None:
        """Shows what a search for missing tests left, on its one line or in all changes."""
        pin = self._pin(*target.survivor) if target.survivor else None
        on_line = self.board.survivors_at(pin.path, pin.line) if pin else []
        self._replace(
            self._survivors(outcome),
            lambda test: False,
            also=lambda mark: mark in on_line if pin else isinstance(mark, SurvivingFault),
        )

    def show_cause(self, cause: Cause, run: FixRun) -> None:
        """Puts a cause on its line, or else on the test that it explains."""
        tests = (_place_of_test(it) for it in run.failures if it.node_id == cause.failing)
        if place := Place(cause.file, cause.line or 1) if cause.file else next(tests, None):
            note = self.note(Reflection(place.path, place.line, cause.text, "diagnosis"), run)
            message = f"Cause: {worded(cause.text, self.board.client_can)}"
            self.board.update([replace(note, message=message, code=CAUSE)], true_of=self.baseline)

    def _replace(
        self,
        marks: Sequence[Mark],
        was_run: Callable[[str], bool],
        also: Callable[[Mark], bool] = lambda mark: False,
    ) -> None:
        """Adds marks, and removes what older runs said of the tests that have a newer result."""
        red = {mark.node_id for mark in marks if isinstance(mark, FailedTest)}

        def is_older(mark: Mark) -> bool:
            if isinstance(mark, FailedTest) and (mark.node_id in red or was_run(mark.node_id)):
                return True
            if isinstance(mark, Note) and mark.code == CAUSE:
                tests = [failure.node_id for failure in mark.run.failures]
                return all(was_run(test) and test not in red for test in tests)
            return also(mark)

        root = self.baseline.root
        self.board.update(marks, lambda mark: mark.root == root and is_older(mark), self.baseline)

    def _finding(self, doubt: Doubt, file: str, is_objection: bool) -> Mark:
        make = partial(FailedTest, node_id=doubt.test) if doubt.test else Mark
        return make(
            root=self.baseline.root,
            pin=self._pin(file, doubt.line or 1),
            message=worded(doubt, self.board.client_can),
            code=doubt.kind,
            severity=DiagnosticSeverity.Error if is_objection else DiagnosticSeverity.Warning,
        )

    def _survivors(self, outcome: Outcome) -> list[Mark]:
        root = self.baseline.root
        return [
            SurvivingFault(root=root, pin=self._pin(it.file, it.line), message=it.text)
            for it in outcome.survivors
        ]

    def _failure(self, result: TestResult, lack: str | None) -> FailedTest:
        frames, place = _project_frames(result), _place_of_test(result)
        own = next((frame for frame in reversed(frames) if frame.path == place.path), None)
        return FailedTest(
            root=self.baseline.root,
            pin=self._pin(place.path, own.line if own else place.line),
            message=worded(lack, self.board.client_can) if lack else _what_failed(result),
            severity=DiagnosticSeverity.Warning if lack else DiagnosticSeverity.Error,
            links=self._traceback([frame for frame in frames if frame is not own]),
            node_id=result.node_id,
        )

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


def _has_passed(test: str, found: Verification) -> bool:
    """Whether a run of the suite shows that the test passes, or that it is gone."""
    red = (*found.already_failing, *found.regressions, *found.may_be_broken, *found.flaky)
    return found.total > 0 and not any(covers(it, test) for it in (*red, *found.unchecked))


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
    return result.place or Place(file_of(result.node_id), 1)


def _project_frames(result: TestResult) -> list[Frame]:
    return [frame for frame in result.failure.frames if frame.in_project] if result.failure else []
