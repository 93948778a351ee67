"""Reports on tests that pytest-xdist, or a plugin like it, runs out of our reporter's sight."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import pytest

from ...reporting import failures
from ...reporting.recorder import Recorder, Test
from ..selection import numbered, relative
from .in_worker import FOUND_LOG, failure_of
from .reporter import PytestTest, skip_reason


class RemoteReporter:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._open: dict[tuple[str, int], PytestTest] = {}
        self._started: Counter[str] = Counter()
        self._reported_files: set[str] = set()
        self._is_collected = False

    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    def pytest_collectreport(self, report: Any) -> None:
        is_remote = self._session.config.pluginmanager.has_plugin("dsession")
        identifier = self._identifier(report.nodeid) if is_remote and not report.passed else None
        if identifier and identifier not in self._reported_files:
            self._reported_files.add(identifier)
            test = Test(identifier, is_file=True)
            if report.failed:
                test.fail(failures.failure("Failed", report.longreprtext, "collect"))
            else:
                test.outcome, test.reason = "skipped", skip_reason(report)
            self._recorder.finish(test)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self._is_collected:
            self._is_collected = True
            seen: Counter[str] = Counter()
            kept = [numbered(self._identifier(id), seen) for id in ids]
            self._recorder.collected(kept, [])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._recorder.found(FOUND_LOG.take())

    def pytest_runtest_logreport(self, report: Any) -> None:
        recorder = self._recorder
        if recorder.current is not None and not self._open:
            return  # It runs here.
        key = report.nodeid, id(getattr(report, "node", None))
        if key not in self._open:
            self._open[key] = PytestTest(numbered(self._identifier(report.nodeid), self._started))
        test = self._open[key]
        test.failure = test.failure or failure_of(report)
        test.add(report)
        if report.when not in ("setup", "call"):
            test.conclude(may_repeat=True)
            recorder.finish(self._open.pop(key))
            if recorder.should_stop():
                workers = self._session.config.pluginmanager.get_plugin("dsession")
                (workers or self._session).shouldstop = "the limit was reached"
        # The oldest is the one to blame if time runs out.
        oldest = next(iter(self._open.values()), None)
        if oldest and oldest is not recorder.current:
            recorder.begin(oldest)

    def _identifier(self, nodeid: str) -> str:
        path, separator, name = nodeid.partition("::")
        config = self._session.config
        if getattr(config.option, "dist", "") == "loadgroup" and name.rfind("@") > name.rfind("]"):
            name = name.rpartition("@")[0]
        return relative(os.path.join(str(config.rootpath), path)) + separator + name
