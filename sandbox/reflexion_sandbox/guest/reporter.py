"""The pytest plugin that tells the host what happens, one record at a time."""

from __future__ import annotations

import inspect
import os
import sys
from time import perf_counter, process_time
from types import FrameType, ModuleType
from typing import Any, Iterator

import pytest

from . import failures, modules
from .limits import Alarm
from .places import project_path
from .selection import Selection, node_id, relative
from .subprocesses import LINES_VARIABLE
from .tracing import CallLog, make_tracer
from .values import clip, stable
from .wire import Link, Message

_OUTPUT_LIMIT = 4000
_CALLS_OF_A_NAMED_TEST = 1000


class _Test:
    """The test, or the file, that is under way."""

    def __init__(self, identifier: str, item: Any = None) -> None:
        self.identifier = identifier
        self.item = item
        self.phase = "setup" if item else "collect"
        self.started = perf_counter()
        self.passed_phases: list[str] = []
        self.outcome: str | None = None
        self.failure: Message | None = None
        self.compared: Message | None = None
        self.output = ""

    def fail(self, failure: Message) -> None:
        self.outcome = "failed"
        self.failure = self.failure or failure


class Reporter:
    def __init__(self, link: Link, job: Message, selection: Selection, alarm: Alarm) -> None:
        self._link = link
        self._job = job
        self._selection = selection
        self._alarm = alarm
        self._tracer = make_tracer(job["watch"]) if job["trace"] or job["watch"] else None
        if self._tracer and job["trace"]:
            os.environ[LINES_VARIABLE] = self._tracer.subprocess_log
        self._done = set(job["done"])
        self._uncollected = [entry for entry in job["done"] if "::" not in entry]
        self._current: _Test | None = None
        self._config: Any = None
        self._failures = 0
        self._started_cpu = process_time()
        self.stopped = False

    def report_timeout(self, frame: FrameType | None, message: str) -> None:
        """The last thing that this process does."""
        test = self._current
        if test is not None:
            if self._tracer:
                self._tracer.pause()
            test.failure = None
            test.fail(failures.from_stack(frame, "Timeout", message, test.phase))
            test.output = test.output or self._unread_output()
            self._send_result(test)
        self._link.send({"kind": "imports", **modules.reached(self._job["root_order"])})

    # Collection

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self._config = early_config
        self._guard_conftests(early_config.pluginmanager)
        if self._tracer:
            self._tracer.start(CallLog(None, 0))
        yield

    def _guard_conftests(self, plugins: Any) -> None:
        """pytest gives up on the whole run if a conftest.py fails; we lose only its folder."""
        import_conftest = plugins._importconftest
        seen: set[str] = set()

        def guarded(path: Any, *arguments: Any, **options: Any) -> Any:
            identifier, folder = relative(str(path)), os.path.dirname(str(path))
            if identifier in self._done:
                self._selection.broken_folders.append(folder)
            if self._selection.is_broken(folder):
                return ModuleType("conftest")
            if identifier in seen:
                return import_conftest(path, *arguments, **options)
            seen.add(identifier)
            outer, test = self._current, self._begin(identifier)
            try:
                return import_conftest(path, *arguments, **options)
            except (Exception, SystemExit) as error:
                test.fail(failures.from_exception(error, "collect"))
                self._selection.broken_folders.append(folder)
                self._uncollected.append(identifier)
                self._send_result(test)
                return ModuleType("conftest")
            finally:
                self._end(outer)

        plugins._importconftest = guarded

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        identifier = node_id(collector)
        is_file = isinstance(collector, pytest.File) and os.path.isfile(str(collector.path))
        if identifier in self._done or (is_file and self._selection.is_broken(str(collector.path))):
            collector.collect = list
        outer = self._current
        test = self._begin(identifier) if is_file else _Test(identifier)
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
            test.outcome = test.outcome or "skipped"
            test.output = _output(report)
            self._uncollected.append(identifier)
            self._send_result(test)
        if is_file:
            self._end(outer)

    def pytest_collection_finish(self, session: Any) -> None:
        if self._tracer:
            self._tracer.pause()
        self._link.send(
            {
                "kind": "collected",
                "ids": [node_id(item) for item in session.items],
                "unmatched": self._selection.unmatched(self._uncollected),
                "cpu_seconds": process_time() - self._started_cpu,
                "import_path": [str(entry) for entry in sys.path],
                **self._traced(),
                **modules.reached(self._job["root_order"]),
            }
        )

    # Running

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        items = [item for item in session.items if node_id(item) not in self._done]
        budget, most = self._job["budget_seconds"], self._job["max_failures"]
        started = perf_counter()
        for index, item in enumerate(() if self._job["collect_only"] else items):
            spent = budget is not None and index > 0 and perf_counter() - started >= budget
            if spent or (most is not None and self._failures >= most):
                self.stopped = True
                break
            self._run(item, items[index + 1] if index + 1 < len(items) else None)
        return True

    def _run(self, item: Any, following: Any) -> None:
        test = self._begin(node_id(item), item)
        # pytest's own rendering of a failure is slow, and nobody reads it.
        item.repr_failure = lambda excinfo, style=None: excinfo.typename
        if self._tracer:
            allowance = _CALLS_OF_A_NAMED_TEST if self._selection.is_named(test.identifier) else 0
            own_file = project_path(str(item.path)) if isinstance(item, pytest.Function) else None
            self._tracer.start(CallLog(own_file, allowance))
            self._tracer.pause()
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:
            ended = failures.from_exception(error, test.phase)
            message = f"The test ended the pytest session: {ended['exception']} {ended['message']}"
            test.fail({**ended, "exception": "Crash", "message": message.strip()})
            self._send_result(test)
            raise
        if test.outcome is None and test.passed_phases != ["setup", "call", "teardown"]:
            message = "The test did not report exactly one setup, call and teardown."
            test.fail(failures.failure("Crash", message, test.phase))
        self._send_result(test)
        self._current = None
        self._alarm.clear()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        yield from self._phase("setup")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        yield from self._phase("call")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Iterator[None]:
        yield from self._phase("teardown")

    def _phase(self, name: str) -> Iterator[None]:
        if self._current:
            self._current.phase = name
        if self._tracer:
            self._tracer.resume()
        yield
        if self._tracer:
            self._tracer.pause()

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        if self._current:
            self._current.compared = failures.comparison(op, left, right)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        outcome: Any = yield
        test = self._current
        if test and not outcome.excinfo and outcome.get_result().failed and call.excinfo:
            if test.failure is None:
                test.failure = failures.from_exception(call.excinfo.value, call.when, test.compared)
            test.compared = None

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._current
        if test is None:
            return
        test.output = _output(report) or test.output
        is_subtest = hasattr(report, "context")
        if report.outcome == "rerun":
            test.passed_phases, test.failure = [], None
        elif report.failed:
            text = report.longreprtext
            if text.startswith("[XPASS(strict)]") or "Unexpected success" in _said(test, text):
                test.outcome, test.failure = "xpassed", None
            else:
                test.fail(failures.failure("Failed", text, report.when))
        elif is_subtest or test.outcome:
            return
        elif hasattr(report, "wasxfail"):
            test.outcome = "xfailed" if report.skipped else "xpassed"
        elif report.skipped:
            test.outcome = "skipped"
        else:
            test.passed_phases.append(report.when)

    # Records

    def _begin(self, identifier: str, item: Any = None) -> _Test:
        self._current = _Test(identifier, item)
        self._link.send({"kind": "begin", "id": identifier, "collecting": item is None})
        seconds = self._job["test_cpu_seconds" if item else "collect_cpu_seconds"]
        shorter = self._job["repeat_timeout_seconds"]
        if seconds and shorter and identifier.partition("[")[0] in self._job["hung"]:
            seconds = min(seconds, shorter)
        self._alarm.set(seconds)
        return self._current

    def _end(self, outer: _Test | None) -> None:
        self._alarm.clear()
        self._current = outer
        self._link.send({"kind": "begin", "id": outer and outer.identifier, "collecting": True})

    def _send_result(self, test: _Test) -> None:
        failed = test.outcome == "failed"
        self._failures += failed and test.item is not None
        self._link.send(
            {
                "kind": "result",
                "id": test.identifier,
                "outcome": test.outcome or "passed",
                "seconds": perf_counter() - test.started,
                "failure": test.failure if failed else None,
                "output": test.output,
                "place": _definition(test.item) if test.item else None,
                "fixtures": _fixtures(test.item) if failed else [],
                "calls": self._tracer.calls.last() if self._tracer and failed else [],
                **self._traced(),
            }
        )

    def _traced(self) -> Message:
        tracer = self._tracer
        return {
            "lines": tracer.lines() if tracer and self._job["trace"] else {},
            "watched": tracer.watcher.take() if tracer and tracer.watcher else [],
        }

    def _unread_output(self) -> str:
        try:
            captured = self._config.pluginmanager.get_plugin("capturemanager").read_global_capture()
        except Exception:  # Capture is off, or was interrupted in the middle of a write.
            return ""
        return stable(clip(captured.out + captured.err, _OUTPUT_LIMIT))


def _said(test: _Test, text: str) -> str:
    failure = test.failure
    return str(failure["message"]) if failure and failure["exception"] == "Failed" else text


def _output(report: Any) -> str:
    texts = [clip(text, _OUTPUT_LIMIT) for _, text in report.sections]
    return stable(clip("\n".join(text.rstrip("\n") for text in texts if text), _OUTPUT_LIMIT))


def _definition(item: Any) -> Message | None:
    place = _place(getattr(item, "function", None))
    if place is None:
        filename, line, _ = item.reportinfo()
        path = project_path(str(filename))
        return {"path": path, "line": (line or 0) + 1} if path else None
    return place


def _fixtures(item: Any) -> list[Message]:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    places = (_place(overrides[-1].func) for overrides in definitions.values() if overrides)
    return [place for place in places if place]


def _place(function: Any) -> Message | None:
    try:
        code = inspect.unwrap(function).__code__
    except (AttributeError, ValueError):
        return None
    path = project_path(code.co_filename)
    return {"path": path, "line": code.co_firstlineno} if path else None
