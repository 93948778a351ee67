"""The text of each file: the editor's buffer if it is open, else the disk's."""

import time
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from reflexion_engine.source import SourceText
from reflexion_server.lsp.editor.file_text import FileText


@dataclass(frozen=True)
class Document:
    uri: str
    text: str
    version: int
    typed_at: float | None = None


@dataclass(eq=False)
class Baseline:
    """What files held when a run started: those that have been open since, and those it names."""

    root: Path
    texts: dict[Path, str | None] = field(default_factory=dict)


class Documents:
    def __init__(self) -> None:
        self._open: dict[Path, Document] = {}
        self._baselines: weakref.WeakSet[Baseline] = weakref.WeakSet()

    def put(self, path: Path, document: Document) -> None:
        for baseline in self._baselines:
            self.watch(baseline, [path])
        self._open[path] = document

    def close(self, path: Path, uri: str) -> None:
        # The same file may also be open through a symbolic link.
        if path in self._open and self._open[path].uri == uri:
            del self._open[path]

    def get(self, path: Path) -> Document | None:
        return self._open.get(path)

    def shown(self, path: Path) -> str | None:
        """The file as the editor shows it. None if there is neither a buffer nor a file."""
        if document := self._open.get(path):
            return document.text
        disk = _read(path)
        return None if disk is None else disk.text

    def read(self, path: Path) -> FileText | None:
        disk = _read(path)
        if document := self._open.get(path):
            return FileText.of(document.text, disk)
        return None if disk is None else FileText(disk.text, disk.text, disk.encoding)

    def seconds_since_typing(self, path: Path) -> float:
        document = self._open.get(path)
        if document is None or document.typed_at is None:
            return float("inf")
        return time.monotonic() - document.typed_at

    def buffers(self, root: Path) -> dict[str, str]:
        """A project's buffers, as the engine takes them."""
        return {
            path.relative_to(root).as_posix(): text.source
            for path in self._open
            if path.is_relative_to(root) and (text := self.read(path))
        }

    def unsaved(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if (text := self.read(path)) and text.unsaved]

    def baseline(self, root: Path) -> Baseline:
        baseline = Baseline(root)
        self._baselines.add(baseline)
        self.watch(baseline, self._open)
        return baseline

    def watch(self, baseline: Baseline, paths: Iterable[Path]) -> None:
        """Add files to a baseline as they are now, unless it has them."""
        for path in paths:
            if path not in baseline.texts and path.is_relative_to(baseline.root):
                baseline.texts[path] = self.shown(path)


def _read(path: Path) -> SourceText | None:
    try:
        return SourceText.decode(path.read_bytes())
    except OSError:
        return None
