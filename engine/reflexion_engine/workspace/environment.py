"""One version of the project in the sandbox: patches in, observations out."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from threading import Event
from typing import Literal

from reflexion_engine.code.project import Project
from reflexion_engine.patch import Patch
from reflexion_engine.records import MarkedResult
from reflexion_engine.settings import Settings
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_sandbox.report import Follower, Progress, RunReport, ScriptReport
from reflexion_sandbox.request import Entry, Files, RunRequest
from reflexion_sandbox.sandbox import Sandbox

NO_PATCH = Patch()


class Environment:
    """One version of the project, and the sandbox that runs it.

    It is the snapshot, with `tree` in place of some files, and then `base`: the fixes already
    proved in this run. `project` shows that text, and patches given here are made against it.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        settings: Settings,
        cancel: Event,
        base: Patch = NO_PATCH,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        tree: Files | None = None,
    ) -> None:
        self.sandbox = sandbox
        self.settings = settings
        self.cancel = cancel
        self.base = base
        self.on_progress = on_progress
        """Hears how many of how many tests a run has done."""
        self.held_back: tuple[str, ...] = ()
        """Tests that would carry a blind edit in `base` to something real, and so never run."""
        self.marks: tuple[MarkedResult, ...] = ()
        """Results that no patch may give."""
        self._tree = tree or {}
        over = self.files()
        self.project = Project(_Overlaid(sandbox.snapshot, over) if over else sandbox.snapshot)

    def run(
        self, request: RunRequest, patch: Patch = NO_PATCH, follow: Follower | None = None
    ) -> RunReport:
        def relay(progress: Progress) -> Literal["stop", "time_out"] | None:
            self.on_progress(len(progress.results), len(progress.collected))
            return follow(progress) if follow else None

        request = replace(request, files=self.files(patch), skip=request.skip + self.held_back)
        return self.sandbox.run(request, self.cancel, relay)

    def script(
        self, code: str, patch: Patch = NO_PATCH, seconds: float = ANSWER_SECONDS
    ) -> ScriptReport:
        return self.sandbox.script(code, self.files(patch), seconds, self.cancel)

    def files(self, patch: Patch = NO_PATCH) -> dict[str, bytes | Entry | None]:
        """The files that differ from the snapshot once the patch is applied."""
        wanted = {**self._tree, **self.base.files(), **patch.files()}
        return {path: file for path, file in wanted.items() if not self._holds(path, file)}

    def after(self, patch: Patch, held_back: tuple[str, ...] = ()) -> "Environment":
        """This environment with one more proved fix."""
        return self._with(self.base.then(patch), self._tree, held_back)

    def holding(self, files: Files) -> "Environment":
        """This environment with these files in place of its own."""
        return self._with(NO_PATCH, {**self._tree, **self.base.files(), **files}, ())

    def within(self, sandbox: Sandbox, cancel: Event) -> "Environment":
        """This environment in another copy of the sandbox, with no reports of progress."""
        other = Environment(sandbox, self.settings, cancel, self.base, tree=self._tree)
        other.held_back, other.marks = self.held_back, self.marks
        return other

    def _with(self, base: Patch, tree: Files, held_back: tuple[str, ...]) -> "Environment":
        other = Environment(self.sandbox, self.settings, self.cancel, base, self.on_progress, tree)
        other.project.oracle = self.project.oracle
        other.held_back, other.marks = self.held_back + held_back, self.marks
        return other

    def _holds(self, path: str, file: bytes | Entry | None) -> bool:
        """Whether the snapshot already holds exactly this file."""
        snapshot, place = self.sandbox.snapshot, self.sandbox.root / path
        if file is None:
            return path not in snapshot and not os.path.lexists(place)
        if isinstance(file, bytes):
            return snapshot.get(path) == file
        if file.mode == "link" or snapshot.get(path) != file.data or not place.is_file():
            return False
        return (file.mode == "executable") == bool(place.stat().st_mode & stat.S_IXUSR)


class _Overlaid(Mapping[str, bytes]):
    """The bytes of the plain files of a snapshot in which some are replaced or gone."""

    def __init__(self, under: Mapping[str, bytes], over: Files) -> None:
        self._under = under
        self._over = {path: _plain_bytes(file) for path, file in over.items()}

    def __getitem__(self, path: str) -> bytes:
        data = self._over[path] if path in self._over else self._under[path]
        if data is None:
            raise KeyError(path)
        return data

    def __contains__(self, path: object) -> bool:
        is_replaced = isinstance(path, str) and path in self._over
        return self._over[str(path)] is not None if is_replaced else path in self._under

    def __iter__(self) -> Iterator[str]:
        return (path for path in dict.fromkeys((*self._under, *self._over)) if path in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _plain_bytes(file: bytes | Entry | None) -> bytes | None:
    if isinstance(file, Entry):
        return None if file.mode == "link" else file.data
    return file
