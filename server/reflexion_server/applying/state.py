"""What a project's files held when a run started, so that any later change can be seen."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from reflexion_engine.records import Task
from reflexion_engine.session import sandbox_options
from reflexion_engine.settings import Settings
from reflexion_engine.source import SourceText, bare_lines
from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.workspace.listing import list_project, stamp_of


@dataclass(frozen=True)
class ProjectState:
    stamps: Mapping[str, int] = field(default_factory=dict)
    """For each file that the sandbox would copy, a number that changes when the file does."""
    buffers: Mapping[str, str] = field(default_factory=dict)
    """A digest of each buffer that stands in for its file."""

    @classmethod
    def read(cls, task: Task, settings: Settings) -> "ProjectState":
        """The project's state now.

        Read it before a run, so that a change while it copies counts.
        """
        stamps = {}
        with suppress(SandboxError):  # The run meets the same limit, and reports it.
            options = sandbox_options(task, settings)
            listing = list_project(str(task.root), options, (), True, Event())
            stamps = listing.files | listing.shared
            for path, target in listing.links.items():
                with suppress(OSError):
                    stamps[path] = stamp_of(os.stat(target))
        return cls({path: hash(stamp) for path, stamp in stamps.items()}).with_buffers(task.buffers)

    def with_buffers(self, buffers: Mapping[str, str]) -> "ProjectState":
        return ProjectState(self.stamps, {path: _digest(text) for path, text in buffers.items()})

    @property
    def paths(self) -> set[str]:
        return {*self.stamps, *self.buffers}

    def differs(self, now: "ProjectState", root: Path, path: str) -> bool:
        """Whether a file's text has changed. Opening, saving or closing its buffer is no change."""
        if path in self.buffers:
            return self.buffers[path] != (now.buffers.get(path) or _digest(disk_text(root / path)))
        return self.stamps.get(path) != now.stamps.get(path) or now.is_unsaved(root, path)

    def changed_under_buffer(self, now: "ProjectState", root: Path, path: str) -> bool:
        """Whether another program wrote the file, and the editor still shows the older text."""
        return (
            self.buffers.get(path) == now.buffers.get(path)
            and now.stamps.get(path) not in (None, self.stamps.get(path))
            and now.is_unsaved(root, path)
        )

    def is_unsaved(self, root: Path, path: str) -> bool:
        return path in self.buffers and self.buffers[path] != _digest(disk_text(root / path))


def disk_text(path: Path) -> str | None:
    try:
        return SourceText.decode(path.read_bytes()).text
    except OSError:
        return None


def _digest(text: str | None) -> str:
    if text is None:
        return "absent"
    return hashlib.sha256("\n".join(bare_lines(text)).encode("utf-8", "replace")).hexdigest()
