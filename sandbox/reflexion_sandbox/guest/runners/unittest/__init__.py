"""Runs the project's own `python -m unittest` in this process.

The command finds the tests and starts the run as it always does. We step in where it loads a
file, and where its suite runs a test, so custom runners, results and suites keep their say.
"""

from __future__ import annotations

import os
import runpy
import sys
import traceback
import unittest
from contextlib import ExitStack
from typing import Any, Callable, Sequence

from ...loading.bytecode import BytecodeCache
from ...places import SUITE
from ...reporting import failures
from ...reporting.recorder import Recorder, Test
from .. import HeldTest, extra_arguments
from .cases import Case, Listener, output_since, run_case, set_up_class
from .loading import Loading

_MISUSE = 2  # argparse's exit status


class _Finished(BaseException):
    """Nothing is left to run, so the command need not go on."""


class Runner:
    def load(self, bytecode: BytecodeCache) -> None:
        pass

    def warm(self) -> None:
        pass

    def run_tests(self, recorder: Recorder) -> int:
        return Session(recorder).run(self.command)

    def hold(self, tests: Sequence[str], use: Callable[[dict[str, HeldTest]], None]) -> None:
        Session(Recorder.unheard(tests), use).run(self.command)

    def command(self, session: Session) -> None:
        # Discovery that starts inside a package would break its relative imports.
        is_inside = os.getcwd() != SUITE and os.path.isfile("__init__.py")
        discovery = ["discover", "-s", SUITE] if is_inside else []
        sys.argv = ["unittest", *(extra_arguments() or discovery)]
        runpy.run_module("unittest", run_name="__main__", alter_sys=True)


class Session:
    """One run of the command."""

    def __init__(
        self, recorder: Recorder, use: Callable[[dict[str, HeldTest]], None] | None = None
    ) -> None:
        self.recorder = recorder
        self._use = use
        self._loading = Loading(recorder)
        self._starting = ExitStack()
        self._cases: list[Case] | None = None
        self._listener: Listener | None = None
        self._run_suite: Any = unittest.TestSuite.run

    def run(self, command: Callable[[Session], None]) -> int:
        setattr(unittest.TestSuite, "run", lambda *a, **k: self._on_suite(*a, **k))  # noqa: B010
        self._loading.install()
        self.recorder.begin_collection()
        code: object = 0
        ending: BaseException = RuntimeError("The command ended without running its tests.")
        try:
            with self._starting:
                # Start-up imports the project too, and has the time of the first file to do it.
                first = next(iter(self._loading.wanted_files()), None)
                if first and first not in self.recorder.done:
                    self._starting.enter_context(self.recorder.collecting(first))
                command(self)
        except _Finished:
            self.recorder.status_without_failures = 0
            return 1 if self.recorder.has_failed_file else 0
        except SystemExit as stop:
            code, ending = stop.code, stop
        except Exception as error:
            traceback.print_exc()
            code, ending = 1, error
        if self._listener:
            if not self._listener.result.wasSuccessful() and isinstance(ending, SystemExit):
                self.recorder.status_without_failures = 0
            elif self.recorder.has_failed_file and not code:
                # Such a file is kept out of the suite, where it would have failed.
                self.recorder.status_without_failures, code = 0, 1
            return _status(code)
        if self._cases is None and code == _MISUSE:
            self.recorder.error = "usage"
            return _MISUSE
        self._report_early_end(_cause_of(ending))
        self.recorder.status_without_failures = 0
        return _status(code)

    def plan(self, suite: Any) -> None:
        """Leave in the suite the tests that the job asks for, in its order."""
        recorder = self.recorder
        self._starting.close()
        cases = self._loading.choose(suite)
        recorder.collected([case.identifier for case in cases], self._loading.unmatched())
        self._cases = [case for case in cases if case.identifier not in recorder.done]
        if recorder.selection.collect_only or not self._cases:
            raise _Finished
        self._loading.arrange(suite, self._cases)
        following = [*self._cases[1:], None]
        self._turns = iter(zip(self._cases, following))

    def _on_suite(self, suite: Any, result: Any, debug: bool = False) -> Any:
        listener = self._listener
        if self._loading.is_importing or (listener and listener.result is not result):
            return self._run_suite(suite, result, debug)  # The project's own affair.
        if listener:
            if self.recorder.current:
                return self._run_suite(suite, result, debug)
            self._run_members(suite, listener)
            return result
        if self._cases is None:
            self.plan(suite)
        self._listener = listener = Listener(self.recorder, result, describes=not self._use)
        try:
            if self._use:
                self._use({case.identifier: _Held(case, listener) for case in self._cases or ()})
            else:
                self._run_members(suite, listener)
        finally:
            listener.close()
        return result

    def _run_members(self, suite: Any, listener: Listener) -> None:
        recorder = self.recorder
        for member in list(suite):
            if recorder.stopped:
                break
            if isinstance(member, unittest.BaseTestSuite):
                member(listener.result)
                continue
            planned, following = next(self._turns, (None, None))
            if planned is None or planned.test is not member:  # A custom suite has reordered.
                planned, following = self._loading.case_of(member), None
            recorder.finish(run_case(planned, following, listener))
            if following:
                recorder.should_stop()

    def _report_early_end(self, error: BaseException) -> None:
        """Fail every test, since the project's settings, models or database failed."""
        recorder, cases = self.recorder, self._cases
        failure = failures.from_exception(error, "collect" if cases is None else "setup")
        files = self._loading.wanted_files() if cases is None else []
        output = output_since(0)
        for name in [*files, *(case.identifier for case in cases or ())]:
            if name not in recorder.done and name not in self._loading.broken:
                test = Test(name, is_file=cases is None)
                test.output = output
                test.fail(failure)
                recorder.finish(test)
        if cases is None:
            recorder.collected([], [] if files else recorder.selection.tests)


class _Held:
    plain = None

    def __init__(self, case: Case, listener: Listener) -> None:
        self.case = case
        self._listener = listener

    def run(self, following: Any = None) -> bool:
        next_case = following.case if following else self._listener.kept
        return not run_case(self.case, next_case, self._listener).outcome

    def keep_setup(self) -> None:
        listener = self._listener
        listener.kept, listener.test = self.case, Test(self.case.identifier)
        set_up_class(self.case, listener.result)
        listener.after_setup = listener.test


def _status(code: object) -> int:
    """The exit status for `sys.exit(code)`."""
    if code is None:
        return 0
    return code & 0xFF if isinstance(code, int) else 1


def _cause_of(ending: BaseException) -> BaseException:
    """The error behind an exit, since Django prints what went wrong and then exits."""
    while isinstance(ending, SystemExit) and ending.__context__:
        ending = ending.__context__
    return ending
