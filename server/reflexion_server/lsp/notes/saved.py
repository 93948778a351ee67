"""The board's marks on disk, so that they are back after a restart. No source text is stored."""

import asyncio
import uuid
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lsprotocol.types import DiagnosticSeverity

from reflexion_engine.records import Reflection
from reflexion_engine.source import bare_lines
from reflexion_engine.time_limits import GLANCE_SECONDS
from reflexion_server.lsp.editor.documents import Documents
from reflexion_server.lsp.editor.leftovers import Leftovers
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

_VERSION = 1


@dataclass(frozen=True)
class _SavedPin:
    path: str
    line: int
    checksum: int
    label: str = ""


@dataclass(frozen=True)
class _SavedMark:
    pin: _SavedPin
    links: tuple[_SavedPin, ...]
    message: str
    code: str
    severity: int
    is_outdated: bool
    node_id: str | None = None
    reflection: Reflection | None = None
    run_id: str = ""


@dataclass(frozen=True)
class _SavedBoard:
    root: str
    marks: tuple[_SavedMark, ...]
    checksums: Mapping[str, int]
    """Of each file that the marks rest on."""


class SavedMarks:
    def __init__(self, board: Board, documents: Documents) -> None:
        self._board, self._documents = board, documents
        self.records = Leftovers("diagnostics", _SavedBoard, _VERSION)
        self._names: dict[Path, str] = {}
        self._timer: asyncio.TimerHandle | None = None

    def save_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(GLANCE_SECONDS, self.save)

    def save(self) -> None:
        self._timer, marks = None, self._board.marks
        for root in {*self._names, *(mark.root for mark in marks)}:
            name = self._names.setdefault(root, uuid.uuid4().hex)
            own = [mark for mark in marks if mark.root == root]
            if not own:
                self.records.remove(name)
                continue
            texts = {path: self._lines(path) for path in self._board.files_of(own)}
            saved = tuple(_saved(mark, texts) for mark in own)
            checksums = {str(path): _checksum(*lines) for path, lines in texts.items()}
            self.records.put(name, _SavedBoard(str(root), saved, checksums))

    def restore(self, is_ours: Callable[[Path], bool], runs: Mapping[str, FixRun]) -> None:
        for name, record in self.records.adopt(is_ours):
            root = Path(record.root)
            if self._names.setdefault(root, name) != name:
                self.records.remove(name)  # What this server has found since is newer.
                continue
            texts = {Path(path): self._lines(Path(path)) for path in record.checksums}
            is_edited = record.checksums != {str(at): _checksum(*it) for at, it in texts.items()}
            baseline = self._documents.baseline(root)
            self._documents.watch(baseline, texts)
            still_true: list[Mark] = []
            others: list[Mark] = []
            for saved in record.marks:
                if mark := self._mark(root, saved, texts, runs.get(saved.run_id)):
                    can_age = not isinstance(mark, Note) or mark.code == CAUSE
                    mark.is_outdated = saved.is_outdated or (can_age and is_edited)
                    (still_true if can_age and not mark.is_outdated else others).append(mark)
            self._board.update(add=[*others, *still_true])
            self._board.watch(still_true, baseline)

    def _mark(
        self, root: Path, saved: _SavedMark, texts: Mapping[Path, list[str]], run: FixRun | None
    ) -> Mark | None:
        def pin(place: _SavedPin) -> Pin:
            lines = enumerate(texts[Path(place.path)])
            same = (number for number, line in lines if _checksum(line) == place.checksum)
            nearest = min(same, key=lambda number: abs(number - place.line), default=place.line)
            return self._board.pin(Path(place.path), nearest, None)

        make: Callable[..., Mark] = SurvivingFault if saved.code == SurvivingFault.code else Mark
        if not texts[Path(saved.pin.path)] or (saved.reflection and not run):
            return None
        if saved.reflection and run:
            make = partial(Note, reflection=saved.reflection, run=run)
        elif saved.node_id:
            make = partial(FailedTest, node_id=saved.node_id)
        return make(
            root=root,
            pin=pin(saved.pin),
            links=[Link(pin(link), link.label) for link in saved.links],
            message=saved.message,
            code=saved.code,
            severity=DiagnosticSeverity(saved.severity),
        )

    def _lines(self, path: Path) -> list[str]:
        return bare_lines(self._documents.shown(path) or "")


def _saved(mark: Mark, texts: Mapping[Path, list[str]]) -> _SavedMark:
    def pin(place: Pin, label: str = "") -> _SavedPin:
        line = texts[place.path][place.line : place.line + 1]
        return _SavedPin(str(place.path), place.line, _checksum(*line), label)

    return _SavedMark(
        pin(mark.pin),
        tuple(pin(link.pin, link.label) for link in mark.links),
        mark.message,
        mark.code,
        mark.severity.value,
        mark.is_outdated,
        node_id=mark.node_id if isinstance(mark, FailedTest) else None,
        reflection=mark.reflection if isinstance(mark, Note) else None,
        run_id=mark.run.id if isinstance(mark, Note) else "",
    )


def _checksum(*lines: str) -> int:
    return zlib.crc32("\n".join(lines).encode("utf-8", "replace"))
