"""Publishes notes and failures as diagnostics, and keeps them on their lines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types

from reflexion_engine.patch import line_hunks
from reflexion_engine.source import bare_lines
from reflexion_server.lsp.editor.client import printable
from reflexion_server.lsp.editor.documents import Baseline
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.marks import FailedTest, Mark, Note, Pin, SurvivingFault

SOURCE = "reflexion"
_MOST_MARKS = 500


@dataclass
class _Findings:
    """The marks that are true of one run's text, and the files that no longer hold that text."""

    baseline: Baseline
    marks: set[Mark]
    edited: set[Path] = field(default_factory=set)


class Board:
    """All the marks that the editor shows."""

    def __init__(self, editor: Editor) -> None:
        self.client_can = editor.client.can
        self._editor = editor
        self._marks: list[Mark] = []
        self._lines: dict[Path, list[str]] = {}
        """The text that the pins in each file refer to."""
        self._published_as: dict[Path, str] = {}
        self._findings: list[_Findings] = []
        self.on_change: Callable[[], None] = lambda: None

    @property
    def marks(self) -> list[Mark]:
        return list(self._marks)

    def files_of(self, marks: Sequence[Mark]) -> set[Path]:
        """The files that these marks point to, and those whose edits would date them."""
        baselines = (it.baseline for it in self._findings if not it.marks.isdisjoint(marks))
        pinned = {pin.path for mark in marks for pin in mark.pins}
        return pinned.union(*(baseline.texts for baseline in baselines))

    def watch(self, marks: Iterable[Mark], true_of: Baseline) -> None:
        """Has these marks out of date for as long as a file differs from `true_of`."""
        self._findings.append(found := _Findings(true_of, set(marks)))
        for path in true_of.texts:
            self._date(found, path)

    @property
    def notes(self) -> list[Note]:
        return [mark for mark in self._marks if isinstance(mark, Note)]

    def notes_at(self, path: Path, line: int) -> list[Note]:
        return [note for note in self.notes if (note.pin.path, note.pin.line) == (path, line)]

    @property
    def failures(self) -> list[FailedTest]:
        return [mark for mark in self._marks if isinstance(mark, FailedTest)]

    def failures_at(self, path: Path, line: int) -> list[FailedTest]:
        return [mark for mark in self.failures if (mark.pin.path, mark.pin.line) == (path, line)]

    def survivors_at(self, path: Path, line: int) -> list[SurvivingFault]:
        survivors = (mark for mark in self._marks if isinstance(mark, SurvivingFault))
        return [mark for mark in survivors if (mark.pin.path, mark.pin.line) == (path, line)]

    def pin(self, path: Path, line: int, text_then: str | None) -> Pin:
        """Pin a line of the file as it was, for a mark that is added straight away."""
        if path not in self._lines:
            self._lines[path] = self._read(path)
        now = self._lines[path]
        then = now if text_then is None else bare_lines(text_then)
        pin = Pin(path, max(min(line, len(then) - 1), 0))
        if then != now:
            pin.follow(then, list(line_hunks(then, now)))
        return pin

    def update(
        self,
        add: Iterable[Mark] = (),
        remove: Callable[[Mark], bool] = lambda mark: False,
        true_of: Baseline | None = None,
    ) -> int:
        """Adds and removes marks, and returns how many were removed.

        The new marks are out of date for as long as a file differs from `true_of`.
        """
        added = list(add)
        said = {(mark.pin.path, mark.pin.line, mark.message) for mark in added}
        removed = {
            mark
            for mark in self._marks
            if remove(mark) or (mark.pin.path, mark.pin.line, mark.message) in said
        }
        if true_of and added:
            self.watch(added, true_of)
        marks = [mark for mark in self._marks if mark not in removed] + added
        self._marks, oldest = marks[-_MOST_MARKS:], marks[:-_MOST_MARKS]
        self._publish({mark.pin.path for mark in (*removed, *added, *oldest)})
        pinned = {pin.path for mark in self._marks for pin in mark.pins}
        self._lines = {path: lines for path, lines in self._lines.items() if path in pinned}
        self._findings = [it for it in self._findings if not it.marks.isdisjoint(self._marks)]
        return len(removed)

    def follow(self, path: Path) -> None:
        """Moves a file's marks to where their lines are now, and dates those that rest on it."""
        dated = {file for found in self._findings for file in self._date(found, path)}
        self._publish(dated | self._move_pins(path))

    def _date(self, found: _Findings, path: Path) -> set[Path]:
        """Returns the files of the marks that have become out of date, or true again."""
        texts = found.baseline.texts
        if path in texts and bare_lines(texts[path] or "") != self._read(path):
            found.edited.add(path)
        else:
            found.edited.discard(path)
        changed = [mark for mark in found.marks if mark.is_outdated != bool(found.edited)]
        for mark in changed:
            mark.is_outdated = bool(found.edited)
        return {mark.pin.path for mark in changed}

    def _move_pins(self, path: Path) -> set[Path]:
        old = self._lines.get(path)
        if old is None:
            return set()
        new = self._lines[path] = self._read(path)
        hunks = list(line_hunks(old, new))
        affected = set()
        for mark in self._marks:
            for pin in mark.pins:
                if pin.path == path:
                    before = pin.line
                    pin.follow(old, hunks)
                    pin.line = max(min(pin.line, len(new) - 1), 0)
                    if pin is mark.pin or pin.line != before:
                        affected.add(mark.pin.path)
        return affected

    def diagnostic(self, mark: Mark) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(
                location=types.Location(
                    uri=self._editor.workspace.uri_of(link.pin.path), range=self.range_of(link.pin)
                ),
                message=printable(link.label),
            )
            for link in mark.links
        ]
        return types.Diagnostic(
            range=self.range_of(mark.pin),
            message=printable(mark.text),
            severity=mark.severity,
            code=mark.code,
            source=SOURCE,
            related_information=related or None,
            data={"id": mark.id},
        )

    def range_of(self, pin: Pin) -> types.Range:
        """The code on the line, without the space around it."""
        lines = self._lines[pin.path]
        number = max(min(pin.line, len(lines) - 1), 0)
        text = lines[number].rstrip() if lines else ""
        start, end = len(text) - len(text.lstrip(" \t\f")), self._editor.client.width(text)
        return types.Range(
            start=types.Position(line=number, character=start),
            end=types.Position(line=number, character=end),
        )

    def _read(self, path: Path) -> list[str]:
        return bare_lines(self._editor.documents.shown(path) or "")

    def _publish(self, paths: set[Path]) -> None:
        self.on_change()
        for path in sorted(paths):
            uri = self._editor.workspace.uri_of(path)
            diagnostics = [self.diagnostic(mark) for mark in self._marks if mark.pin.path == path]
            # Opening a file can change how its URI is spelt.
            if (earlier := self._published_as.pop(path, uri)) != uri:
                self._send(earlier, [])
            self._send(uri, diagnostics)
            if diagnostics:
                self._published_as[path] = uri

    def _send(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        params = types.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics)
        self._editor.client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
