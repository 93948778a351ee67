"""Runs of the suite as the user runs it, and the baseline: such a run with no patch."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

from reflexion_engine.code.project import Project
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.aside import Aside
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_test_file
from reflexion_sandbox.report import Progress, RunReport, TestResult
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.sandbox import Sandbox

LONGEST_TEST_SECONDS = 60.0
_SECONDS_FOR_A_KNOWN_HANG = 1.0
_SECONDS_AFTER_A_CASE_HUNG = 5.0
_SECONDS_PAST_THE_BUDGET = 10.0
# A fix that takes less than this mostly needs no baseline, and should not pay for one.
_DELAY_SECONDS = 0.5
_RUNS_KEPT = 3


def as_user(environment: Environment, tests: tuple[str, ...] = ()) -> RunRequest:
    settings = environment.settings
    return RunRequest(
        tests,
        as_user=True,
        budget_seconds=settings.suite_seconds if math.isfinite(settings.suite_seconds) else None,
        test_seconds=settings.test_timeout or LONGEST_TEST_SECONDS,
        repeat_timeout_seconds=settings.test_timeout or _SECONDS_AFTER_A_CASE_HUNG,
    )


def past_budget(request: RunRequest, progress: Progress) -> Literal["stop"] | None:
    """The guest looks at its clock only between tests."""
    if request.budget_seconds is None or progress.running is None:
        return None
    spent = progress.seconds + sum(result.seconds for result in progress.results.values())
    return "stop" if spent > request.budget_seconds + _SECONDS_PAST_THE_BUDGET else None


def hangs_again(known: Mapping[str, TestResult], progress: Progress) -> Literal["time_out"] | None:
    """With no patch, a test that was seen to hang need not be waited out once more."""
    result = known.get(progress.running or "")
    hangs = result and result.timed_out and progress.seconds > _SECONDS_FOR_A_KNOWN_HANG
    return "time_out" if hangs else None


class _EarlyRun:
    """A baseline in a second copy, made while proposers and the judge use the first."""

    def __init__(self, environment: Environment, known: Mapping[str, TestResult]) -> None:
        self.key = _key(environment)
        self.so_far = RunReport("stopped")
        request = as_user(environment)

        def follow(progress: Progress) -> Literal["stop", "time_out"] | None:
            self.so_far = RunReport("stopped", progress.results, progress.collected)
            return hangs_again(known, progress) or past_budget(request, progress)

        self.aside = Aside(
            environment, lambda twin: twin.run(request, follow=follow), _DELAY_SECONDS
        )


class Baselines:
    """Those of one sandbox. Each holds for as long as the snapshot and the environment do."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, RunReport] = {}
        self._early: _EarlyRun | None = None

    @staticmethod
    def of(sandbox: Sandbox) -> "Baselines":
        return _BASELINES.setdefault(sandbox, Baselines())

    def start(self, environment: Environment, known: Mapping[str, TestResult]) -> None:
        """Begin it in the background, unless two runs at once could meet in a service."""
        if environment.sandbox.reaches_services or _is_quick(environment.project, known):
            return
        key = _key(environment)
        is_under_way = self._early is not None and self._early.key == key
        if not (is_under_way or key in self._kept):
            self.stop()
            self._early = _EarlyRun(environment, known)

    def so_far(self, environment: Environment) -> RunReport:
        """As much of it as is known, without waiting."""
        key, early = _key(environment), self._early
        if early and early.key == key:
            return early.aside.result or replace(early.so_far, results=dict(early.so_far.results))
        return self._kept.get(key, RunReport("stopped"))

    def whole(self, environment: Environment, run: Callable[[], RunReport]) -> RunReport:
        """`run` makes it here and now, if it has not been begun."""
        key, early = _key(environment), self._early
        if early and early.key == key and early.aside.has_begun:
            early.aside.wait(
                lambda: environment.on_progress(
                    len(early.so_far.results), len(early.so_far.collected)
                )
            )
        self.stop()
        if key not in self._kept:
            self._keep(key, run())
        return self._kept[key]

    def keep(self, environment: Environment, patch: Patch, report: RunReport) -> None:
        """The run that confirms one patch is the baseline for the next."""
        self._keep(_key(environment, patch), report)

    def stop(self) -> None:
        early, self._early = self._early, None
        if early:
            early.aside.end()
            if early.aside.result:
                self._keep(early.key, early.aside.result)

    def release(self, sandbox: Sandbox) -> None:
        """At the end of a job. A service may be in another state by the next."""
        self.stop()
        if self._kept and sandbox.reaches_services:
            self._kept.clear()

    def _keep(self, key: Hashable, report: RunReport) -> None:
        self._kept = dict([*self._kept.items(), (key, report)][-_RUNS_KEPT:])


_BASELINES: WeakKeyDictionary[Sandbox, Baselines] = WeakKeyDictionary()


def _key(environment: Environment, patch: Patch = NO_PATCH) -> Hashable:
    settings = environment.settings
    files = frozenset(environment.files(patch).items())
    return environment.sandbox.state, files, settings.suite_seconds, settings.test_timeout


def _is_quick(project: Project, known: Mapping[str, TestResult]) -> bool:
    """Whether every test file has been seen to run in a moment. Then a head start gains nothing."""
    seen = set(map(file_of, known))
    unseen = (path for path in project.python_files if "test" in path and path not in seen)
    is_brief = sum(result.seconds for result in known.values()) < _DELAY_SECONDS
    return is_brief and not any(is_test_file(project, path) for path in unseen)
