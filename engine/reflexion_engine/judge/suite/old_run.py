"""The old side of anybody's change, run only as far as the verdict needs."""

from collections.abc import Iterable
from dataclasses import replace

from reflexion_engine.causes.experiments import symptom
from reflexion_engine.diagnose.ranking import Ranking
from reflexion_engine.judge.suite.confirming import exit_problem, joined
from reflexion_engine.judge.suite.flakiness import limits_for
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
        """Those so far, of a run in the user's order."""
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
            return self._stored or self._for_a_cut_run(after)
        before = self._stored or (self._aside and self._aside.wait()) or self._run(runs.environment)
        if before.ending != "stopped":
            return before
        odd = [test for test, r in after.results.items() if r.outcome != "passed" or r.subtests]
        kept = set(after.collected)
        touched = [
            test for test in before.collected if test not in kept or patch.get(file_of(test))
        ]
        if missing := [test for test in (*odd, *touched) if test not in before.results]:
            before = joined(before, self._only(missing))
        is_about_the_run = bool(exit_problem(after)) or after.ending != "finished"
        doubtful = [] if is_about_the_run else self._doubtful_failures(patch, before, after)
        if not (doubtful or is_about_the_run):
            return before
        whole = runs.run(as_user(runs.environment), until=doubtful, is_patient=True)
        trusted = {test: r for test, r in before.results.items() if test not in doubtful}
        return joined(whole, replace(before, results=trusted))

    def _doubtful_failures(self, patch: Patch, before: RunReport, after: RunReport) -> list[str]:
        """The old failures that may be for want of the tests before them. One that the change
        mends when it runs alone is not, and a known failure needs no explaining."""
        runs, known = self._runs, self._runs.environment.settings.known_failures
        failed = [r.node_id for r in before.failed if r.node_id not in self.results]
        settled = {r.node_id for r in after.failed if is_known(r.node_id, known)}
        if passing := list(filter(after.passed, failed)):
            alone = limits_for(passing, before)
            old, new = runs.run(alone), runs.run(alone, patch)
            settled.update(r.node_id for r in old.failed if new.passed(r.node_id))
        return [test for test in failed if test not in settled]

    def _for_a_cut_run(self, after: RunReport) -> RunReport:
        """The tests that failed in it. There is no time for those before them, so an old failure
        counts only if it is the same as the new."""
        if not after.failed:
            return RunReport("stopped")
        before = self._only(result.node_id for result in after.failed)
        said = {(result.node_id, symptom(result)[:2]) for result in after.failed}
        other = {r.node_id for r in before.failed if (r.node_id, symptom(r)[:2]) not in said}
        trusted = {test: r for test, r in before.results.items() if test not in other}
        in_order = {test: self.results[test] for test in before.results if test in self.results}
        return replace(before, results=trusted | in_order)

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

    def _only(self, tests: Iterable[str]) -> RunReport:
        functions = tuple(dict.fromkeys(map(function_of, tests)))
        return self._runs.run(replace(as_user(self._runs.environment), only=functions))
