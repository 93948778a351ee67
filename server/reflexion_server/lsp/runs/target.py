"""What a run is about: its job and its tests."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from reflexion_engine.workspace.node_ids import covers, file_of
from reflexion_sandbox.secrets import clip

JobName = Literal["fix", "update_tests", "verify", "add_tests", "why", "run_tests"]
"""The engine's entry points."""
_NOUNS = {"update_tests": "test update", "add_tests": "new test", "why": "explanation"}


@dataclass(frozen=True)
class Target:
    root: Path
    tests: tuple[str, ...] = ()
    """Node ids, files or folders. Empty means the project's failing tests."""
    job: JobName = "fix"
    traceback: str | None = None
    base: str | None = None
    with_tests: bool = False
    survivor: tuple[str, int] | None = None
    folder: str = field(default="", compare=False)
    """The folder to name in messages, where the tests' names alone may not tell them apart."""

    @property
    def noun(self) -> str:
        """What its result is called."""
        return _NOUNS.get(self.job, "fix")

    @property
    def label(self) -> str:
        return f"{self.name} in {self.folder}" if self.folder else self.name

    @property
    def name(self) -> str:
        if self.survivor:
            return f"line {self.survivor[1]} of {self.survivor[0]}"
        if self.traceback is not None:
            return "the traceback"
        if self.job in ("verify", "add_tests"):
            return "your changes"
        if self.job == "run_tests" and not self.tests:
            return "all tests"
        if len(self.tests) != 1:
            return f"{len(self.tests)} tests" if self.tests else "failing tests"
        file, _, name = self.tests[0].partition("::")
        return clip(name or file, 80)

    @property
    def tests_folder(self) -> Path:
        """The root, or the folder of its one test if that is not the usual place for tests."""
        if len(self.tests) != 1 or "::" not in self.tests[0]:
            return self.root
        inner = Path(file_of(self.tests[0])).parent
        is_usual = inner.as_posix() in ("test", "tests")
        return self.root if is_usual or inner.is_absolute() else self.root / inner

    def placed(self, message: str) -> str:
        """A message that has no label, with the folder that it is about."""
        return f"{self.folder}: {message}" if self.folder else message

    def has_same_aim(self, other: "Target") -> bool:
        """Whether a patch for one does the work of a patch for the other."""
        return replace(self, with_tests=other.with_tests) == other

    def touches(self, node_id: str) -> bool:
        """Whether it runs this test, or loads this file."""
        return self.covers(node_id) or any(covers(node_id, test) for test in self.tests)

    def covers(self, node_id: str) -> bool:
        if not self.tests:
            return self.traceback is None
        return any(covers(test, node_id) for test in self.tests)
