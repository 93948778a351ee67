"""What `verify` keeps for its next call: runs of the suite, and verdicts.

Each is filed under the digest of its tree, the settings, the variables that tests see and our own
code. It also lists what else the run could read, and goes stale when any of that changes.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import reflexion_engine
import reflexion_sandbox
from reflexion_engine.records import Outcome
from reflexion_engine.settings import Settings
from reflexion_engine.store import dependencies, files
from reflexion_engine.store.dependencies import Dependencies
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.variables import visible_variables
from reflexion_sandbox.workspace.git import GitError, git

if TYPE_CHECKING:
    from reflexion_sandbox.installation import Installation

VERSION = 2
_TOPIC = "verify"
_MOST_FILES, _MOST_BYTES = 40, 64 << 20
# A shell's own bookkeeping, and what the sandbox sets itself.
_NOT_FOR_THE_TESTS = ("_", "SHLVL", "PWD", "TMPDIR", "TEMP", "TMP")


@dataclass(frozen=True)
class _Entry:
    read: Dependencies = field(default_factory=Dependencies)
    report: RunReport | None = None
    outcome: Outcome | None = None


class Verdicts:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._started = 0
        self._environment: Dependencies | None = None
        self._read_by_runs: Dependencies | None = Dependencies()
        """What the runs read outside the copy. None once one has read what we cannot watch."""

    def depend_on(self, installation: "Installation | None") -> None:
        """Note the Python environment as it is before the runs. Without it nothing is kept."""
        if installation and self._settings.cache:
            self._started, exposed = dependencies.now(), self._settings.expose_paths
            self._environment = dependencies.of_environment(self._root, installation, exposed)

    def run_of(self, tree: str) -> RunReport | None:
        entry = self._recall("run", tree)
        self._add(entry.read)
        return entry.report

    def keep_run(self, tree: str, report: RunReport) -> None:
        self._note(report)
        self._keep(_Entry(report=_without_output(report)), "run", tree)

    def outcome_of(self, question: object) -> Outcome | None:
        return self._recall("verdict", (question, self._history)).outcome

    def keep_outcome(self, question: object, outcome: Outcome, *runs: RunReport) -> None:
        """Stores a verdict, which depends on these runs and on those already stored or recalled."""
        for run in runs:
            self._note(run)
        self._keep(_Entry(outcome=outcome), "verdict", (question, self._history))

    def _note(self, run: RunReport) -> None:
        read = run.outside_files
        self._add(None if read is None else dependencies.of_files(read, self._started))

    def _add(self, read: Dependencies | None) -> None:
        self._read_by_runs = self._read_by_runs and read and self._read_by_runs | read

    @cached_property
    def _circumstances(self) -> object:
        visible = visible_variables(os.environ, self._settings.pass_env)
        variables = sorted(item for item in visible.items() if item[0] not in _NOT_FOR_THE_TESTS)
        ours = [
            dependencies.folder_stamp(package.__path__[0], self._root)
            for package in (reflexion_engine, reflexion_sandbox)
        ]
        return replace(self._settings, strict=False, timeout=0), variables, ours

    @cached_property
    def _history(self) -> list[bytes]:
        """What tests commonly ask git: the commit, branches, tags and the tracked files."""
        with suppress(GitError):
            if self._settings.cache and (self._root / ".git").exists():
                questions = (
                    ("show-ref", "--head", "--heads", "--tags"),
                    ("branch", "--show-current"),
                    ("ls-files", "--stage"),
                )
                return [git(self._root, *asked, good_statuses=(0, 1)) for asked in questions]
        return []

    def _recall(self, kind: str, key: object) -> _Entry:
        with suppress(OSError):
            if self._settings.cache:
                entry = files.read_record(path := self._path(kind, key), _Entry, VERSION)
                if entry and entry.read.are_unchanged(self._root):
                    os.utime(path)  # A baseline must outlive the runs that are compared with it.
                    return entry
        return _Entry()

    def _keep(self, entry: _Entry, kind: str, key: object) -> None:
        if self._environment is None or self._read_by_runs is None:
            return
        entry = replace(entry, read=self._environment | self._read_by_runs)
        with suppress(OSError):
            files.write_record(path := self._path(kind, key), entry, VERSION)
            files.prune(path.parent, VERSION, _MOST_FILES, _MOST_BYTES)
            files.prune_projects(path.parent.parent, VERSION)

    def _path(self, kind: str, key: object) -> Path:
        digest = hashlib.sha256(ascii((key, self._circumstances)).encode()).hexdigest()[:32]
        return files.project_folder("cache", _TOPIC, self._root) / f"{kind}-{digest}.json"


def _without_output(report: RunReport) -> RunReport:
    """The report without what tests printed or held, which must stay off the disk."""
    return RunReport(
        report.ending,
        {test: _bare(result) for test, result in report.results.items()},
        report.collected,
        problem=report.problem,
        exit_code=report.exit_code,
        own_status=report.own_status,
        never_exited=report.never_exited,
        deselected=report.deselected,
        outside_files=frozenset(),  # The entry has them, with their stamps.
    )


def _bare(result: TestResult) -> TestResult:
    failure = result.failure and replace(result.failure, message="", frames=(), comparison=None)
    return replace(result, failure=failure, output="", readings=(), fixtures=())
