"""A `RunRequest` sorted into independent choices: process, tests, recording and limits.

Within each choice, the options exclude one another.
"""

from dataclasses import dataclass
from typing import Literal

from reflexion_sandbox.guest.wire.tests import Cover, Limits, RunTests, Selection, Trace
from reflexion_sandbox.request import Entry, Files, RunRequest


@dataclass(frozen=True)
class AsUser:
    """A fresh process with the user's own options, under one of the numbered hash seeds."""

    seed: int


@dataclass(frozen=True)
class Plan:
    files: Files
    process: Literal["fork", "fresh"] | AsUser
    task: RunTests
    """What the guest is told."""
    test_seconds: float
    is_blind: bool
    is_bare: bool
    unprepared: tuple[str, ...]
    exact_seed: int | None

    @staticmethod
    def of(request: RunRequest) -> "Plan":
        process: Literal["fork", "fresh"] | AsUser = "fresh" if request.cold else "fork"
        if request.as_user:
            process = AsUser(request.seed)
        recording: Trace | Cover | None = None if request.cover is None else Cover(request.cover)
        if request.trace or request.watch:
            recording = Trace(request.trace, request.watch)
        task = RunTests(
            Selection(
                request.tests,
                request.first,
                request.skip,
                request.last,
                request.collect_only,
                request.only,
            ),
            Limits(
                max_failures=request.max_failures,
                budget_seconds=request.budget_seconds,
                test_cpu_seconds=request.test_cpu_seconds,
                repeat_timeout_seconds=request.repeat_timeout_seconds,
            ),
            recording,
            request.observe,
            request.as_user,
        )
        return Plan(
            request.files,
            process,
            task,
            request.test_seconds,
            request.blind,
            request.bare,
            request.unprepared,
            request.exact_seed,
        )

    @property
    def is_traced(self) -> bool:
        return isinstance(self.task.recording, Trace) and self.task.recording.has_lines

    @property
    def written(self) -> dict[str, bytes]:
        """The bytes of each file that the patch writes."""
        kept = ((path, file) for path, file in self.files.items() if file is not None)
        return {path: file.data if isinstance(file, Entry) else file for path, file in kept}
