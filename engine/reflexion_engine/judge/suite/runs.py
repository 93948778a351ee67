"""How the checks run tests: within the run's time, and without waiting out a new hang."""

from collections.abc import Callable, Collection, Mapping
from typing import Literal

from reflexion_engine.errors import CannotRun, LimitReached
from reflexion_engine.findings import CheckSetting, InTerminal, RaiseLimit
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.suite import Baselines, hangs_again, past_budget
from reflexion_sandbox.report import Progress, RunReport, TestResult
from reflexion_sandbox.request import RunRequest

# A test that passes with no patch hangs once it has taken this much longer.
_HANG_SECONDS, _HANG_SLOWDOWN = 5.0, 10
_SECONDS_FOR_A_FORMER_HANG = 10.0
_SURPRISES_THAT_END_A_RUN = 3
# The rest of the time is for reading what the run has shown.
_SHARE_KEPT_BACK = 0.15
_MOST_SECONDS_KEPT_BACK = 60.0


class Runs:
    """Runs on one environment. `unpatched` holds results that are already known there."""

    def __init__(
        self,
        environment: Environment,
        unpatched: Mapping[str, TestResult],
        seconds_left: Callable[[], float],
    ) -> None:
        self.seconds_left = seconds_left
        self.environment = environment
        self._unpatched = unpatched

    def on(self, environment: Environment) -> "Runs":
        is_same = environment is self.environment
        return self if is_same else Runs(environment, {}, self.seconds_left)

    def run(
        self,
        request: RunRequest,
        patch: Patch = NO_PATCH,
        until: Collection[str] = (),
        ends_early: bool = False,
        is_patient: bool = False,
        is_enough: Callable[[Progress], bool] = lambda progress: False,
    ) -> RunReport:
        """It may end once the tests `until` have run or, with `ends_early`, once several have
        broken. With `is_patient`, a test that has become slow is waited for, until one hangs."""
        if self.seconds_left() <= 0:
            raise LimitReached(
                "Time ran out while a patch was being checked.", RaiseLimit("timeout")
            )
        environment, awaited = self.environment, set(map(function_of, until))
        last_moment = min(_SHARE_KEPT_BACK * self.seconds_left(), _MOST_SECONDS_KEPT_BACK)

        def enough(progress: Progress) -> Literal["stop"] | None:
            wanted = awaited and [t for t in progress.collected if function_of(t) in awaited]
            if wanted and all(test in progress.results for test in wanted):
                return "stop"
            if is_enough(progress) or (is_patient and self.seconds_left() < last_moment):
                return "stop"
            return past_budget(request, progress)

        def follow(progress: Progress) -> Literal["stop", "time_out"] | None:
            baseline = Baselines.of(environment.sandbox).so_far(environment).results

            def passed(test: str) -> TestResult | None:
                known = baseline.get(test) or self._unpatched.get(test)
                return known if known and known.outcome == "passed" else None

            if not patch:
                return hangs_again(self._unpatched, progress) or enough(progress)
            if (old := self._unpatched.get(progress.running or "")) and old.timed_out:
                is_overdue = progress.seconds > _SECONDS_FOR_A_FORMER_HANG + old.seconds
                return "time_out" if is_overdue else enough(progress)
            known = passed(progress.running or "")
            if known and progress.seconds > _HANG_SECONDS + _HANG_SLOWDOWN * known.seconds:
                has_hung = any(result.timed_out for result in progress.results.values())
                return "time_out" if has_hung or not is_patient else enough(progress)
            failed = (test for test, r in progress.results.items() if r.outcome == "failed")
            if ends_early and sum(1 for _ in filter(passed, failed)) >= _SURPRISES_THAT_END_A_RUN:
                return "stop"
            return enough(progress)

        report = environment.run(request, patch, follow if request.as_user else None)
        if bypassed := [path for path in report.bypassed if patch.get(path)]:
            raise CannotRun(
                f"The tests import some other copy of {bypassed[0]}, which no patch reaches. "
                "Install the project in editable mode.",
                InTerminal("`pip install -e .` does that."),
                CheckSetting("python"),
            )
        return report
