"""Exact values from failing comparisons, and snapshots as their own tools would update them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Event

from reflexion_sandbox.guest.wire.expectations import (
    PROBE,
    Mismatch,
    Probed,
    Report,
    RunProbed,
    Written,
)
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Sandbox
from reflexion_sandbox.workers.time_limits import IMPORT_SECONDS

__all__ = ["PROBE", "Mismatch", "Probed", "Prober"]


@dataclass(frozen=True)
class Prober:
    """Runs tests in which the engine has replaced comparisons with probes."""

    sandbox: Sandbox
    cancel: Event
    test_seconds: float

    def probe(self, tests: Sequence[str], files: Files) -> dict[str, Probed]:
        reports = self._reports(RunProbed(tuple(tests), ()), files)
        return {report.test: report for report in reports if isinstance(report, Probed)}

    def update_snapshots(
        self, tests: Sequence[str], files: Files, flags: Sequence[str]
    ) -> dict[str, bytes]:
        reports = self._reports(RunProbed(tuple(tests), tuple(flags)), files)
        written = [report.files for report in reports if isinstance(report, Written)]
        return {path: text.encode("latin-1") for it in written for path, text in it.items()}

    def _reports(self, job: RunProbed, files: Files) -> Iterator[Report]:
        with self.sandbox.launch("expectations", files, self.cancel) as channel, suppress(EOFError):
            channel.send(job)
            while report := channel.receive(Report, IMPORT_SECONDS + self.test_seconds):
                yield report
