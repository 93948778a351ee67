"""The text of each file: the editor's buffer if it is open, else the disk's."""

import os
import re
import time
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.source import SourceText
from reflexion_engine.workspace.difference import base_text
from reflexion_sandbox.workspace.listing import is_env_file
from reflexion_server.lsp.editor.file_text import FileText

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Document:
    uri: str
    text: str
    version: int
    typed_at: float | None = None
    earlier: str | None = None
    """Its text before the last change."""


@dataclass(eq=False)
class Baseline:
    """What files held when a run started: those that have been open since, and those it names."""

    root: Path
    texts: dict[Path, str | None] = field(default_factory=dict)


class Documents:
    def __init__(self) -> None:
        self._open: dict[Path, Document] = {}
        self._last_on_disk: dict[Path, SourceText | None] = {}
        """What each open file held when it was last seen, if known. A new buffer has no entry."""
        self._baselines: weakref.WeakSet[Baseline] = weakref.WeakSet()

    def put(self, path: Path, document: Document) -> None:
        for baseline in self._baselines:
            self.watch(baseline, [path])
        if old := self._open.get(path):
            document = replace(document, earlier=old.text)
        self._open[path] = document
        self.look_at_disk(path)

    def look_at_disk(self, path: Path) -> None:
        if path in self._open and (disk := _read(path)) is not None:
            self._last_on_disk[path] = disk

    def note_deleted(self, path: Path, unsaved: bool) -> None:
        """Takes the editor's word that a buffer had a file, even if we never saw that file."""
        if document := self._open.get(path):
            self._last_on_disk.setdefault(path, None if unsaved else SourceText(document.text))

    def close(self, path: Path, uri: str) -> None:
        # The same file may also be open through a symbolic link.
        if path in self._open and self._open[path].uri == uri:
            del self._open[path]
            self._last_on_disk.pop(path, None)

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
        """A project's buffers, as the engine takes them. A tab does not keep a deleted file."""
        self._recall_from_git(root)
        return {
            path.relative_to(root).as_posix(): text.source
            for path in self._open
            if path.is_relative_to(root)
            and not self._is_deleted(path)
            # The sandbox decides whether to withhold an env file only if it finds one on disk.
            and (os.path.exists(path) or not is_env_file(path.name))
            and (text := self.read(path))
        }

    def check_buffers(self, root: Path) -> None:
        """Raises CannotRun if an unsaved edit leaves it unclear what a job should test."""
        self._recall_from_git(root)
        for path, disk in self._last_on_disk.items():
            if not (path.is_relative_to(root) and self._is_edited(path)):
                continue
            name = path.relative_to(root).as_posix()
            if self._is_deleted(path):
                raise CannotRun(
                    f"{name} was deleted or renamed, but its buffer has unsaved edits. "
                    "Save it to keep the file, or close it."
                )
            if disk and path.suffix != ".py" and _UNDECODED_BYTE.search(disk.text):
                raise CannotRun(f"{name} has unsaved edits, and is not UTF-8. Save it first.")

    def _recall_from_git(self, root: Path) -> None:
        """Notes the committed text of open files that were deleted before we first saw them."""
        for path in self._open.keys() - self._last_on_disk.keys():
            if not path.is_relative_to(root) or os.path.exists(path):
                continue
            if data := base_text(Task(root), path.relative_to(root).as_posix()):
                self._last_on_disk[path] = SourceText.decode(data)

    def _is_deleted(self, path: Path) -> bool:
        if path not in self._last_on_disk or os.path.exists(path):
            return False
        # Text that was typed into an empty file has never been saved, so it is a new buffer.
        return self._last_on_disk[path] != SourceText("") or not self._is_edited(path)

    def _is_edited(self, path: Path) -> bool:
        return FileText.of(self._open[path].text, self._last_on_disk[path]).unsaved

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
