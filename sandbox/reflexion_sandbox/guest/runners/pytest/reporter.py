"""The pytest plugin that passes what happens to the recorder."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import replace
from types import ModuleType
from typing import Any, Iterator

import pytest

from ...places import project_path
from ...reporting import failures
from ...reporting.recorder import Recorder, Test, place_of
from ...reporting.values import clip, stable
from ...wire.results import CRASH, Comparison, Failure, Phase, Place
from ..selection import relative
from .members import make_way_for
from .selection import Selection, node_id

_OUTPUT_LIMIT = 4000
_PHASES = ["setup", "call", "teardown"]


class PytestTest(Test):
    """Adds up pytest's reports on one test."""

    def __init__(self, identifier: str, item: Any = None) -> None:
        super().__init__(identifier)
        self.passed_phases: list[str] = []
        self.compared: Comparison | None = None
        self._item = item
        self.place = _definition(item) if item else None

    def fail(self, failure: Failure | None) -> None:
        super().fail(failure)
        self.fixtures = _fixtures(self._item)

    def add(self, report: Any) -> None:
        self.output = output_of(report) or self.output
        context = getattr(report, "context", None)
        if context is not None:
            self.add_subtest(stable(clip(str(report.head_line), 200)), report.outcome)
        if report.outcome == "rerun":
            self.passed_phases, self.failure, self.outcome, self.subtests = [], None, None, {}
        elif report.failed:
            self._add_failure(report)
        elif context is not None or self.outcome:
            return
        elif hasattr(report, "wasxfail"):
            self.outcome = "xfailed" if report.skipped else "xpassed"
        elif report.skipped:
            self.outcome, self.reason = "skipped", skip_reason(report)
        else:
            self.passed_phases.append(report.when)

    def conclude(self, may_repeat: bool) -> None:
        """Fail a test whose reports do not add up. The user's plugins may repeat a phase."""
        phases = list(dict.fromkeys(self.passed_phases)) if may_repeat else self.passed_phases
        if self.outcome is None and phases != _PHASES:
            message = "The test did not report exactly one setup, call and teardown."
            self.fail(failures.failure(CRASH, message, self.phase))

    def _add_failure(self, report: Any) -> None:
        known = self.failure
        crash = getattr(report.longrepr, "reprcrash", None)
        text = str(crash.message if crash else report.longreprtext)
        said = known.message if known and known.exception == "Failed" else text
        if text.startswith("[XPASS(strict)]") or "Unexpected success" in said:
            self.outcome, self.failure, self.is_red = "xpassed", None, True
        else:
            phase: Phase = report.when if report.when in _PHASES else "call"
            self.fail(failures.failure("Failed", text, phase))


class Reporter:
    def __init__(self, recorder: Recorder, selection: Selection) -> None:
        self._recorder = recorder
        self._selection = selection
        self._as_user = recorder.job.as_user
        self._uncollected = [entry for entry in recorder.done if "::" not in entry]
        self._test: PytestTest | None = None
        self._setting_up = False

    # Collection

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self._recorder.unread_output = lambda: _unread_output(early_config)
        self._guard_conftests(early_config.pluginmanager)
        self._recorder.begin_collection()
        yield

    def _guard_conftests(self, plugins: Any) -> None:
        """Make a conftest.py that fails cost only its folder. pytest would give up the run."""
        import_conftest = plugins._importconftest
        seen: set[str] = set()

        def guarded(path: Any, *arguments: Any, **options: Any) -> Any:
            identifier, folder = relative(str(path)), os.path.dirname(str(path))
            if identifier in self._recorder.done:
                self._selection.broken_folders.append(folder)
            if self._selection.is_broken(folder):
                return ModuleType("conftest")
            if identifier in seen:
                return import_conftest(path, *arguments, **options)
            seen.add(identifier)
            make_way_for(str(path))
            with self._recorder.collecting(identifier) as test:
                try:
                    return import_conftest(path, *arguments, **options)
                except (Exception, SystemExit) as error:
                    test.fail(failures.from_exception(error, "collect"))
                    self._selection.broken_folders.append(folder)
                    self._uncollected.append(identifier)
                    self._recorder.finish(test)
                    return ModuleType("conftest")

        plugins._importconftest = guarded

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        recorder, identifier, path = self._recorder, node_id(collector), str(collector.path)
        is_file = isinstance(collector, pytest.File) and os.path.isfile(path)
        if identifier in recorder.done or (is_file and self._selection.is_broken(path)):
            collector.collect = list
        if is_file:
            make_way_for(path)
        part = nullcontext(Test(identifier, is_file=True))
        with recorder.collecting(identifier) if is_file else part as test:
            outcome: Any = yield
            if outcome.excinfo:  # pytest lets SystemExit end the session.
                error = outcome.excinfo[1]
                report = pytest.CollectReport(collector.nodeid, "failed", repr(error), [])
                outcome.force_result(report)
            else:
                report = outcome.get_result()
                raised = getattr(getattr(report, "call", None), "excinfo", None)
                error = raised.value if raised else RuntimeError(report.longreprtext)
            if not report.passed and identifier not in self._uncollected:
                if report.failed:
                    test.fail(failures.from_exception(error, "collect"))
                else:
                    test.outcome, test.reason = "skipped", skip_reason(report)
                test.output = output_of(report)
                self._uncollected.append(identifier)
                recorder.finish(test)

    def pytest_collection_finish(self, session: Any) -> None:
        recorder = self._recorder
        ids = [node_id(item) for item in session.items]
        recorder.collected(ids, self._selection.unmatched(self._uncollected))
        recorder.found(self._selection.found)
        waiting = (item for item in session.items if node_id(item) not in recorder.done)
        session.items[:] = [] if recorder.selection.collect_only else waiting

    # Running

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Iterator[None]:
        recorder = self._recorder
        self._test = test = PytestTest(node_id(item), item)
        own_file = project_path(str(item.path)) if isinstance(item, pytest.Function) else None
        recorder.begin(test, own_file, self._selection.is_named(test.identifier))
        if not self._as_user:
            # pytest's own rendering of a failure is slow, and nobody reads it.
            item.repr_failure = lambda excinfo, style=None: excinfo.typename
        outcome: Any = yield
        if outcome.excinfo:
            ended = failures.from_exception(outcome.excinfo[1], test.phase)
            message = f"The test ended the pytest session: {ended.exception} {ended.message}"
            test.fail(replace(ended, exception=CRASH, message=message.strip()))
        test.conclude(may_repeat=self._as_user)
        recorder.finish(test)
        self._test = None
        if nextitem is not None and recorder.should_stop():
            item.session.shouldstop = "the limit was reached"

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        with self._recorder.phase("setup"):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        with self._recorder.phase("call"):
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Iterator[None]:
        with self._recorder.phase("teardown"):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function" or self._setting_up:
            yield
            return
        self._setting_up = True
        with self._recorder.shared_setup():
            yield
        self._setting_up = False

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        if self._test:
            self._test.compared = failures.comparison(op, left, right)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        outcome: Any = yield
        test = self._test
        if test and not outcome.excinfo and outcome.get_result().failed and call.excinfo:
            if test.failure is None:
                test.failure = failures.from_exception(call.excinfo.value, call.when, test.compared)
            test.compared = None

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._test:
            self._test.add(report)


def output_of(report: Any) -> str:
    texts = [clip(text, _OUTPUT_LIMIT) for _, text in report.sections]
    return stable(clip("\n".join(text.rstrip("\n") for text in texts if text), _OUTPUT_LIMIT))


def skip_reason(report: Any) -> str:
    said = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else ""
    return stable(clip(said.replace("Skipped: ", "", 1), 300))


def _unread_output(config: Any) -> str:
    try:
        captured = config.pluginmanager.get_plugin("capturemanager").read_global_capture()
    except Exception:  # Capture is off, or was interrupted in the middle of a write.
        return ""
    return stable(clip(captured.out + captured.err, _OUTPUT_LIMIT))


def _definition(item: Any) -> Place | None:
    place = place_of(getattr(item, "function", None))
    if place is None:
        filename, line, _ = item.reportinfo()
        path = project_path(str(filename))
        return Place(path, (line or 0) + 1) if path else None
    return place


def _fixtures(item: Any) -> list[Place]:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    places = (place_of(overrides[-1].func) for overrides in definitions.values() if overrides)
    return [place for place in places if place]
