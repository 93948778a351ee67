"""What runs have shown about a project, which makes the next ones quicker or tighter."""

import sys
from dataclasses import dataclass, field

from reflexion_sandbox.paths import is_within
from reflexion_sandbox.report import CRASH, TIMEOUT, RunReport, TestResult
from reflexion_sandbox.request import Files, RunRequest
from reflexion_sandbox.workers.transcript import Limits, Transcript

_COLLECTION_SECONDS = 30.0
_SHARED_SETUP_SECONDS = 300.0
_WITNESSES = 3
QUICK_SECONDS = 1.0


@dataclass
class Habits:
    """What has been learnt since the last sync."""

    root_order: str = "first"
    """Where the root stands on `sys.path`; see `guest.loading.modules.add_root`."""
    root_order_settled: bool = False
    folder: str = "."
    """The one in which tests start."""
    folder_settled: bool = False
    import_path: list[str] | None = None
    collected_files: set[str] = field(default_factory=set)
    collection_seconds: float = 0.0
    collection_cpu_seconds: float = 0.0
    setup_seconds: float | None = None
    """The longest set-up that several tests share."""
    libraries: dict[str, None] = field(default_factory=dict)
    """Modules worth importing before the fork, in order."""
    witnesses: dict[str, str] = field(default_factory=dict)
    """A few quick tests, and how they ended in a process with no library preloaded."""
    last_warm: tuple[Files, dict[str, str]] | None = None
    preloads: bool = sys.platform != "darwin"  # Apple's frameworks do not survive a fork.
    warm: bool = True

    @property
    def slow_setup_seconds(self) -> float:
        seconds = self.setup_seconds or 0.0
        return seconds if seconds > QUICK_SECONDS else 0.0

    def limits(self, request: RunRequest) -> Limits:
        """Tight only where an earlier run has shown how long imports and set-up take."""
        files = {entry.partition("::")[0] for entry in (*request.tests, *request.first)}
        if not request.tests or not files <= self.collected_files:
            return Limits(max(request.test_seconds, _COLLECTION_SECONDS), _SHARED_SETUP_SECONDS)
        cpu, setup = request.test_cpu_seconds, self.setup_seconds
        is_known = setup is not None and bool(request.files)
        return Limits(
            request.test_seconds + 5 * self.collection_seconds + 1,
            request.test_seconds + 5 * (setup or 0) if is_known else _SHARED_SETUP_SECONDS,
            cpu and cpu + 3 * self.collection_cpu_seconds + 0.1,
        )

    def learn(
        self, request: RunRequest, report: RunReport, transcript: Transcript, copy: str, plain: bool
    ) -> None:
        """`plain` says that the process had no library preloaded."""
        self.collection_seconds = max(self.collection_seconds, transcript.collection_seconds)
        cpu = max(self.collection_cpu_seconds, transcript.collection_cpu_seconds)
        self.collection_cpu_seconds = cpu
        self.collected_files.update(node.partition("::")[0] for node in report.collected)
        if transcript.import_path is not None:
            ours = [entry for entry in transcript.import_path if is_within(entry, copy)]
            self.import_path = list(dict.fromkeys([*(self.import_path or ()), *ours]))
        if request.files:
            return
        self.setup_seconds = max(self.setup_seconds or 0.0, transcript.setup_seconds)
        self.libraries.update(dict.fromkeys(transcript.survey.library_modules))
        if plain and not self.witnesses and not request.as_user:
            quick = [result for result in report.results.values() if _is_quick(result)]
            self.witnesses = {result.node_id: _ending(result) for result in quick[:_WITNESSES]}


def _is_quick(result: TestResult) -> bool:
    ended_badly = result.failure and result.failure.exception in (TIMEOUT, CRASH)
    return result.seconds < QUICK_SECONDS and not ended_badly


def _ending(result: TestResult) -> str:
    return result.failure.exception if result.failure else result.outcome


def endings_of(report: RunReport) -> dict[str, str]:
    return {node_id: _ending(result) for node_id, result in report.results.items()}
