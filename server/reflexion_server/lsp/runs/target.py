"""What a run is about: its job and its tests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from reflexion_engine.workspace.node_ids import covers
from reflexion_sandbox.secrets import clip

JobName = Literal["fix", "update_tests", "verify"]
"""The engine's entry points."""


@dataclass(frozen=True)
class Target:
    root: Path
    tests: tuple[str, ...] = ()
    """Node ids, files or folders. Empty means the project's failing tests."""
    job: JobName = "fix"
    traceback: str | None = None
    base: str | None = None

    @property
    def noun(self) -> str:
        """What its patch is called."""
        return "test update" if self.job == "update_tests" else "fix"

    @property
    def label(self) -> str:
        if self.traceback is not None:
            return "the traceback"
        if self.job == "verify":
            return "your changes"
        if len(self.tests) != 1:
            return f"{len(self.tests)} tests" if self.tests else "failing tests"
        file, _, name = self.tests[0].partition("::")
        return clip(name or file, 80)

    def covers(self, node_id: str) -> bool:
        if not self.tests:
            return self.traceback is None
        return any(covers(test, node_id) for test in self.tests)
