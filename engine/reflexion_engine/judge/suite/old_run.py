"""The old side of anybody's change, run only as far as the verdict needs."""

from dataclasses import replace

from reflexion_engine.diagnose.ranking import Ranking
from reflexion_engine.judge.suite.confirming import exit_problem, joined
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.aside import Aside
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import Progress, RunReport, TestResult

_LEAST_SECONDS, _SHARE_OF_THE_SUITE = 3.0, 0.1


class OldRun:
    """It lists the old tests, and runs those that the change is likeliest to have mended. While it
    has a core to itself, or the suite is quick, it just runs them all in the user's order."""

    def __init__(self, runs: Runs, ranking: Ranking, stored: RunReport | None) -> None:
        self.results: dict[str, TestResult] = dict(stored.results) if stored else {}
        """Those so far."""
        self.must_be_whole = False
        self.has_a_core = False
        self._runs, self._ranking, self._stored = runs, ranking, stored
        self._aside: Aside[RunReport] | None = None
        self._seconds = max(
            _LEAST_SECONDS, _SHARE_OF_THE_SUITE * (ranking.record.suite_seconds or 0)
        )

    def start(self) -> None:
        if not (self._stored or self._aside):
            self._aside = Aside(self._runs.environment, self._run)

    def end(self) -> None:
        aside, self._aside = self._aside, None
        if aside:
            aside.end()

    def to_judge(self, patch: Patch, after: RunReport) -> RunReport:
        """With a result for each test of `after` that is red or skipped, or was edited or lost."""
        self.has_a_core, runs = False, self._runs
        if after.ending == "stopped":
            return self._stored or self._with(
                RunReport("stopped"), [r.node_id for r in after.failed]
            )
        before = self._stored or (self._aside and self._aside.wait()) or self._run(runs.environment)
        if before.ending != "stopped":
            return before
        odd = [test for test, r in after.results.items() if r.outcome != "passed" or r.subtests]
        kept = set(after.collected)
        touched = [
            test for test in before.collected if test not in kept or patch.get(file_of(test))
        ]
        before = self._with(before, [*odd, *touched])
        # Without the tests before it, a test may fail for want of them.
        known, old = runs.environment.settings.known_failures, {r.node_id for r in before.failed}
        red = [
            r.node_id for r in after.failed if r.node_id in old and not is_known(r.node_id, known)
        ]
        is_about_the_run = bool(exit_problem(after)) or after.ending != "finished"
        if red or is_about_the_run:
            whole = runs.run(
                as_user(runs.environment), until=() if is_about_the_run else red, is_patient=True
            )
            return joined(whole, before)
        return before

    def _run(self, environment: Environment) -> RunReport:
        runs, request = self._runs.on(environment), as_user(environment)

        def is_enough(progress: Progress) -> bool:
            self.results.update(progress.results)
            spent = sum(result.seconds for result in progress.results.values())
            left = spent * (len(progress.collected) / max(len(progress.results), 1) - 1)
            return not (self.must_be_whole or self.has_a_core) and min(spent, left) > _LEAST_SECONDS

        report = runs.run(request, is_patient=True, is_enough=is_enough)
        self.results.update(report.results)
        ranking = self._ranking
        likely = (
            (*ranking.record.failing, *ranking.tests, *ranking.files)
            if report.ending == "stopped"
            else ()
        )
        if not likely or self.must_be_whole:
            return report
        request = replace(
            request, only=likely, skip=tuple(report.results), budget_seconds=self._seconds
        )
        return joined(report, runs.run(request))

    def _with(self, before: RunReport, tests: list[str]) -> RunReport:
        missing = tuple({function_of(test): 0 for test in tests if test not in before.results})
        if not missing:
            return before
        return joined(
            before, self._runs.run(replace(as_user(self._runs.environment), only=missing))
        )
