"""What the runs of the suite on both sides of a change show. Each part is found when asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.judge.reading.lineage import Lineage
from reflexion_engine.judge.suite.comparison import Broken, Changes
from reflexion_engine.judge.suite.confirming import Confirmation, Extent, exit_problem
from reflexion_engine.judge.suite.flakiness import Reruns, examine, turned_certain
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.judge.suite.unchecked import Gap, find_gaps
from reflexion_engine.patch import Patch
from reflexion_engine.records import Verification
from reflexion_sandbox.report import RunReport, TestResult


@dataclass
class BothSides:
    """The suite's runs without and with a patch, and the reruns that explain them."""

    runs: Runs
    patch: Patch
    run: Confirmation

    @property
    def before(self) -> RunReport:
        return self.run.before

    @property
    def after(self) -> RunReport:
        return self.run.after

    @property
    def changes(self) -> Changes:
        return self.run.changes

    @property
    def lineage(self) -> Lineage:
        return self.run.lineage

    @cached_property
    def gaps(self) -> list[Gap]:
        return find_gaps(self.runs, self.patch, self.run)

    @cached_property
    def unchecked(self) -> dict[str, None]:
        """The tests of all the gaps, in order."""
        return dict.fromkeys(test for gap in self.gaps for test in gap.tests)

    @cached_property
    def reruns(self) -> Reruns:
        """What running them again showed of the tests that seem broken, and of old failures."""
        found = examine(self.runs, self.patch, self._suspects, self.before, self.run.request)
        if found.broken:
            return found
        failing = [t for t in self.changes.already_failing if not self.after.results[t].timed_out]
        certain = turned_certain(self.runs, self.patch, [*found.flaky, *failing], self.before)
        flaky = [test for test in found.flaky if test not in certain]
        return replace(found, flaky=flaky, certain=certain)

    @cached_property
    def regressions(self) -> Broken:
        found = self.reruns
        if not found.broken:
            return {test: self.after.results.get(test) for test in found.certain}
        # The reruns stop at the first test that is confirmed, and only clear one that wavers.
        others = {t: result for t, result in self._suspects.items() if t not in found.flaky}
        return others if self.run.extent is Extent.WHOLE else found.broken

    @property
    def how_worse(self) -> dict[str, str]:
        """For the regressions that did not pass before either, what has changed."""
        certain = "failed now and then, and now fails every time"
        return self.changes.how_worse | dict.fromkeys(self.reruns.certain, certain)

    @property
    def new_exit_problem(self) -> str | None:
        """What turns the run red or keeps it from ending, if the old side is free of it."""
        before, after = self.before, self.after
        is_known = before.exit_code is not None or (
            after.never_exited and before.ending == "finished"
        )
        return exit_problem(after) if is_known and not exit_problem(before) else None

    @property
    def counts(self) -> Verification:
        """As much of the verification as needs no further run."""
        left = tuple(test for test in self.after.collected if test not in self.after.results)
        total = len(self.after.collected)
        return Verification(total - len(left), total, unchecked=left)

    def verification(self) -> Verification:
        failing = (
            set(self.changes.already_failing) - self.unchecked.keys() - self.regressions.keys()
        )
        return Verification(
            checked=len(set(self.after.collected) - self.unchecked.keys()),
            total=len(self.after.collected),
            already_failing=tuple(sorted(failing)),
            flaky=tuple(sorted(self.reruns.flaky)),
            newly_passing=tuple(sorted(self.changes.newly_passing)),
            unchecked=tuple(self.unchecked),
            regressions=tuple(self.regressions),
            data_files=tuple(sorted({reading.path for reading in self.after.all_readings})),
        )

    @cached_property
    def _suspects(self) -> Broken:
        """Somebody else's change may well skip or remove a test, which the old tests judge."""
        if self.run.extent is not Extent.WHOLE:
            return self.changes.broken
        broken = self.changes.broken.items()
        return {t: r for t, r in broken if r and _is_failing(r) and t not in self.unchecked}


def _is_failing(result: TestResult) -> bool:
    return result.outcome == "failed" or (result.outcome == "passed" and bool(result.subtests))
