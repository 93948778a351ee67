"""Publishes notes and failures as diagnostics, and keeps them on their lines."""

from collections.abc import Callable, Iterable
from pathlib import Path

from lsprotocol import types

from reflexion_engine.patch import line_hunks
from reflexion_engine.source import bare_lines
from reflexion_server.lsp.editor.client import printable
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.marks import FailedTest, Mark, Note, Pin

SOURCE = "reflexion"
_MOST_MARKS = 500


class Board:
    """All the marks that the editor shows."""

    def __init__(self, editor: Editor) -> None:
        self.client_can = editor.client.can
        self._editor = editor
        self._marks: list[Mark] = []
        self._lines: dict[Path, list[str]] = {}
        """The text that the pins in each file refer to."""
        self._published_as: dict[Path, str] = {}

    @property
    def notes(self) -> list[Note]:
        return [mark for mark in self._marks if isinstance(mark, Note)]

    def notes_at(self, path: Path, line: int) -> list[Note]:
        return [note for note in self.notes if (note.pin.path, note.pin.line) == (path, line)]

    def failures_at(self, path: Path, line: int) -> list[FailedTest]:
        failures = (mark for mark in self._marks if isinstance(mark, FailedTest))
        return [mark for mark in failures if (mark.pin.path, mark.pin.line) == (path, line)]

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
        self, add: Iterable[Mark] = (), remove: Callable[[Mark], bool] = lambda mark: False
    ) -> int:
        """Adds and removes marks, and returns how many were removed."""
        removed = {mark for mark in self._marks if remove(mark)}
        added = list(add)
        marks = [mark for mark in self._marks if mark not in removed] + added
        self._marks, oldest = marks[-_MOST_MARKS:], marks[:-_MOST_MARKS]
        self._publish({mark.pin.path for mark in (*removed, *added, *oldest)})
        pinned = {pin.path for mark in self._marks for pin in mark.pins}
        self._lines = {path: lines for path, lines in self._lines.items() if path in pinned}
        return len(removed)

    def follow(self, path: Path) -> None:
        """Move a file's marks to where their lines are now."""
        old = self._lines.get(path)
        if old is None:
            return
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
        self._publish(affected)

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
            message=printable(mark.message),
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
