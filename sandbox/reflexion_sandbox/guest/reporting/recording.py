"""What a job records of its tests besides their outcomes: lines, calls, values and accesses."""

from __future__ import annotations

from contextlib import contextmanager
from types import FrameType
from typing import Iterator, Literal

from ..clock import now
from ..places import project_path
from ..watching.accesses import AccessLog, failed_connections
from ..watching.audit import ProcessWatch
from ..watching.calls import CallLog, Watcher
from ..watching.tracer import CallListener, Tracer, make_tracer, trace_all_processes
from ..wire.results import Lines
from ..wire.tests import Cover, Observed, RunTests, Trace, Used

# Starting a new list of functions is costly, so quick tests in a row share one.
_LEAST_SECONDS_A_LIST = 0.1


class _FunctionList(CallListener):
    """The project's functions that have been called."""

    def __init__(self) -> None:
        self.began = now()
        self.functions: set[str] = set()

    def enter(self, frame: FrameType) -> Literal["never"]:
        code = frame.f_code
        if not code.co_name.startswith("<") and (path := project_path(code.co_filename)):
            self.functions.add(f"{path}::{code.co_name}")
        return "never"


class Recording:
    def __init__(self, job: RunTests, accesses: AccessLog) -> None:
        self.calls = CallLog()
        self._accesses = accesses
        self._observes = job.observe
        self._failed_connections = failed_connections() if job.observe else 0
        self._has_lines = False
        self._watcher: Watcher | None = None
        self._of_test: Tracer | None = None
        self._of_run: Tracer | None = None
        self._used = _FunctionList()
        if isinstance(job.recording, Cover):
            self._of_run = trace_all_processes(job.recording.paths)
            self._of_run.start(self._used)
            self._processes = ProcessWatch()
        elif isinstance(job.recording, Trace):
            self._has_lines = job.recording.has_lines
            self._of_test = trace_all_processes() if self._has_lines else make_tracer()
            if watch := job.recording.watch:
                self._watcher = Watcher(watch.expressions)
                self._of_test.watched = (watch.path, watch.line, self._watcher.hit)

    def start(self, calls: CallLog) -> None:
        """Begin to trace collection, or a test."""
        self.calls = calls
        if self._of_test:
            self._of_test.start(calls)

    def set_tracing(self, is_on: bool) -> None:
        if self._of_test:
            (self._of_test.resume if is_on else self._of_test.pause)()

    @contextmanager
    def tracing(self, is_on: bool) -> Iterator[None]:
        self.set_tracing(is_on)
        try:
            yield
        finally:
            self.set_tracing(not is_on)

    def lines(self) -> Lines:
        """The lines that ran since the last `start`."""
        return self._of_test.lines() if self._of_test and self._has_lines else {}

    def used(self, is_due: bool = False) -> Used | None:
        """The functions called since the last answer. None if it is too soon to say."""
        if self._of_run is None or not (is_due or now() - self._used.began > _LEAST_SECONDS_A_LIST):
            return None
        functions, self._used = tuple(self._used.functions), _FunctionList()
        has_gaps = self.covered() is None
        is_partial = self._processes.take() or has_gaps or self._of_run.has_foreign_lines
        self._of_run.go_on_with(self._used)
        return Used(functions, is_partial)

    def covered(self) -> Lines | None:
        if self._of_run is None:
            return None
        lines = self._of_run.lines()
        return lines if self._of_run.is_complete() else None

    def observed(self) -> Observed:
        """What has been seen since the last call."""
        earlier = self._failed_connections
        self._failed_connections = failed_connections() if self._observes else 0
        watched = self._watcher.take() if self._watcher else ()
        return Observed(self._accesses.take(), watched, self._failed_connections > earlier)
