"""What runs have shown about a project, which makes the next ones quicker or tighter."""

import sys
from dataclasses import dataclass, field

from reflexion_sandbox.guest.wire.tests import RootOrder
from reflexion_sandbox.paths import is_within
from reflexion_sandbox.report import CRASH, TIMEOUT, RunReport, TestResult
from reflexion_sandbox.request import Files
from reflexion_sandbox.workers.plan import Plan
from reflexion_sandbox.workers.time_limits import IMPORT_SECONDS, SETUP_SECONDS, Allowances
from reflexion_sandbox.workers.transcript import Transcript

_SAMPLE_TESTS = 3
QUICK_SECONDS = 1.0


@dataclass
class ProjectProfile:
    """What has been learnt since the last sync."""

    root_order: RootOrder = "first"
    root_order_settled: bool = False
    folder: str = "."
    """The folder in which tests start."""
    folder_settled: bool = False
    kept_seed: int | None = None
    """The seed under which a failure shows, and which every run therefore has."""
    numbered: tuple[str, ...] = ()
    """The test functions whose cases are named by their position."""
    import_path: list[str] | None = None
    collected_files: set[str] = field(default_factory=set)
    collection_seconds: float = 0.0
    collection_cpu_seconds: float = 0.0
    setup_seconds: float | None = None
    """The longest set-up that several tests share."""
    staging_seconds: float = 0.0
    """All the time that runs have waited for services and `prepare`."""
    libraries: dict[str, None] = field(default_factory=dict)
    """Modules worth importing before the fork, in order."""
    sample: dict[str, str] = field(default_factory=dict)
    """A few quick tests, and how they ended in a process with no library preloaded."""
    last_warm: tuple[Files, dict[str, str]] | None = None
    preloads: bool = sys.platform != "darwin"  # Apple's frameworks do not survive a fork.
    forks_agree: bool = True
    """Whether every test has ended the same in a fork as in a fresh process."""

    @property
    def slow_setup_seconds(self) -> float:
        seconds = self.setup_seconds or 0.0
        return seconds if seconds > QUICK_SECONDS else 0.0

    def allowances(self, plan: Plan) -> Allowances:
        """The time for imports and set-up. It is tight only where an earlier run has shown it."""
        selection = plan.task.selection
        files = {entry.partition("::")[0] for entry in (*selection.tests, *selection.first)}
        if not selection.tests or not files <= self.collected_files:
            return Allowances(max(plan.test_seconds, IMPORT_SECONDS), SETUP_SECONDS)
        cpu, setup = plan.task.limits.test_cpu_seconds, self.setup_seconds
        is_known = setup is not None and bool(plan.files)
        return Allowances(
            plan.test_seconds + 5 * self.collection_seconds + 1,
            plan.test_seconds + 5 * (setup or 0) if is_known else SETUP_SECONDS,
            cpu and cpu + 3 * self.collection_cpu_seconds + 0.1,
        )

    def learn(
        self, plan: Plan, report: RunReport, transcript: Transcript, copy: str, had_libraries: bool
    ) -> None:
        """Update the profile from a run.

        `had_libraries` says that its process had some preloaded.
        """
        self.collection_seconds = max(self.collection_seconds, transcript.collection_seconds)
        cpu = max(self.collection_cpu_seconds, transcript.collection_cpu_seconds)
        self.collection_cpu_seconds = cpu
        self.collected_files.update(node.partition("::")[0] for node in report.collected)
        if transcript.import_path is not None:
            ours = [entry for entry in transcript.import_path if is_within(entry, copy)]
            self.import_path = list(dict.fromkeys([*(self.import_path or ()), *ours]))
        if plan.files:
            return
        self.setup_seconds = max(self.setup_seconds or 0.0, transcript.setup_seconds)
        self.libraries.update(dict.fromkeys(transcript.survey.library_modules))
        if not (had_libraries or self.sample or plan.task.as_user):
            quick = [result for result in report.results.values() if _is_quick(result)]
            self.sample = {result.node_id: _ending(result) for result in quick[:_SAMPLE_TESTS]}

    def finds_forks_differ(self, plan: Plan, report: RunReport) -> bool:
        """Note how a run's tests ended, and say whether one had ended otherwise in a fork."""
        endings = endings_of(report)
        if plan.exact_seed is not None:
            return False  # An experiment is meant to end differently.
        if plan.process == "fork":
            self.last_warm = (plan.files, endings)
        elif self.last_warm and self.last_warm[0] == plan.files:
            warm = self.last_warm[1]
            if any(warm.get(node_id, ending) != ending for node_id, ending in endings.items()):
                self.forks_agree = False
                return True
        return False


def _is_quick(result: TestResult) -> bool:
    ended_badly = result.failure and result.failure.exception in (TIMEOUT, CRASH)
    return result.seconds < QUICK_SECONDS and not ended_badly


def _ending(result: TestResult) -> str:
    return result.failure.exception if result.failure else result.outcome


def endings_of(report: RunReport) -> dict[str, str]:
    return {node_id: _ending(result) for node_id, result in report.results.items()}
