"""What is known about one failure before anything is patched."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reflexion_engine.records import Cause, Suspect
from reflexion_engine.workspace.node_ids import narrowed
from reflexion_sandbox.report import Lines, TestResult
from reflexion_sandbox.request import RunRequest


@dataclass(frozen=True)
class Evidence:
    targets: tuple[TestResult, ...]
    """The failing cases of one test function, traced. A patch must turn them green."""
    companions: tuple[TestResult, ...] = ()
    """Other failing tests that run much the same code. They may well share the cause, so a patch
    that fixes them too is the better one; what still fails gets its own turn."""
    siblings: tuple[str, ...] = ()
    """Other failing cases of the same test function, which a patch had better fix too."""
    prelude: tuple[str, ...] = ()
    """Tests that must run first, if the failure depends on order."""
    causes: tuple[Cause, ...] = ()
    """The order or the hash seed that the failure is proved to depend on."""
    asked: tuple[str, ...] = ()
    """The tests, files and folders that the user named."""
    fixed: tuple[str, ...] = ()
    """Tests that earlier patches of this run have fixed, and that must stay so."""
    baseline: Mapping[str, TestResult] = field(default_factory=dict)
    """Every result seen with no patch, mostly traced. It need not cover the suite."""
    import_lines: Lines = field(default_factory=dict)
    related: tuple[str, ...] = ()
    """Test files, those most likely to notice a bad patch first."""
    suspects: tuple[Suspect, ...] = ()
    line_scores: Mapping[tuple[str, int], float] = field(default_factory=dict)
    """Suspicion from 0 to 1 for lines that a patch may change, the highest first."""
    test_seconds: float = 30.0
    test_cpu_seconds: float | None = None

    @property
    def target_ids(self) -> tuple[str, ...]:
        return tuple(target.node_id for target in self.targets)

    @property
    def read_files(self) -> tuple[str, ...]:
        """Templates, SQL and configuration that the targets read, and that a patch may change."""
        return tuple(dict.fromkeys(r.path for target in self.targets for r in target.readings))

    def target_request(self) -> RunRequest:
        """A run of the targets, with limits that follow from the baseline."""
        tests = self.prelude + narrowed(self.target_ids, self.asked)
        return RunRequest(
            tests,
            first=tests if self.prelude else (),
            test_seconds=self.test_seconds,
            test_cpu_seconds=self.test_cpu_seconds,
        )
