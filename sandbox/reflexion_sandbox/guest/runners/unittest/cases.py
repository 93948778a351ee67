"""Runs one test with its class and module set-up, and hears what the result object is told."""

from __future__ import annotations

import os
import sys
import unittest
from contextlib import nullcontext, suppress
from functools import partial
from os import fstat  # Bound now, since tests mock it.
from typing import Any, NamedTuple

from ...reporting import failures
from ...reporting.recorder import Recorder, Test, place_of
from ...reporting.values import clip, stable
from ...wire.results import CRASH

_OUTPUT_LIMIT = 4000
_FIXTURES = ("setUpClass", "setUpTestData", "setUp", "asyncSetUp")
_EVENTS = (
    *("addSuccess", "addError", "addFailure", "addSkip"),
    *("addSubTest", "addExpectedFailure", "addUnexpectedSuccess"),
)
# A suite keeps the state of class and module set-up in the result, so any suite can drive it.
_SUITE: Any = unittest.TestSuite()


class Case(NamedTuple):
    identifier: str
    test: Any
    is_named: bool = False
    suites: tuple[Any, ...] = ()
    """The suites around the test that have a `run` of their own, outermost first."""


class Listener:
    def __init__(self, recorder: Recorder, result: Any, describes: bool) -> None:
        self.recorder = recorder
        self.result = result
        self.test = Test("")
        self.was_heard = False
        self.after_setup = self.test
        """How the last set-up of a class or module ended."""
        self.kept: Case | None = None
        """The test whose class stays set up after every test."""
        self._describes = describes
        result.failfast = result.dots = False
        for event in _EVENTS:
            setattr(result, event, partial(self._hear, event, getattr(result, event, None)))

    def close(self) -> None:
        _tear_down(None, self.result)

    def _hear(self, event: str, tell: Any, case: Any, *details: Any) -> None:
        test, self.was_heard = self.test, True
        with self.recorder.recording.tracing(False):
            if event == "addSubTest":
                test.add_subtest(_label(details[0]), "failed" if details[1] else "passed")
                if details[1]:
                    self._fail(details[1][1])
            elif event in ("addError", "addFailure"):
                self._fail(details[0][1])
            elif event == "addSkip" and hasattr(case, "_subDescription"):
                test.add_subtest(_label(case), "skipped")
            elif event == "addSkip" and not test.outcome:
                test.outcome, test.reason = "skipped", stable(clip(str(details[0]), 300))
            elif event == "addExpectedFailure" and not test.outcome:
                test.outcome = "xfailed"
            elif event == "addUnexpectedSuccess" and not test.outcome:
                test.outcome, test.is_red = "xpassed", True
        # unittest's own rendering of a failure is slow, and nobody reads it.
        if tell and self.recorder.job.as_user:
            tell(case, *details)

    def _fail(self, error: BaseException) -> None:
        test = self.test
        is_first = self._describes and test.failure is None
        test.fail(failures.from_exception(error, test.phase) if is_first else None)


def run_case(case: Case, following: Case | None, listener: Listener) -> Test:
    """Run a test as `TestSuite.run` does.

    Shared tear-down counts for the last test that used it.
    """
    recorder, result, kind = listener.recorder, listener.result, type(case.test)
    listener.test = test = Test(case.identifier)
    test.place = place_of(getattr(kind, getattr(case.test, "_testMethodName", ""), None))
    recorder.unread_output = partial(output_since, _output_size())
    recorder.begin(test, test.place.path if test.place else None, case.is_named)
    if getattr(result, "_previousTestClass", None) is not kind:
        is_shared = _has_shared_setup(kind)
        with recorder.shared_setup() if is_shared else nullcontext(), recorder.phase("setup"):
            set_up_class(case, result)
        listener.after_setup = test if test.outcome else listener.after_setup
    if getattr(kind, "_classSetupFailed", False) or getattr(result, "_moduleSetUpFailed", False):
        first = listener.after_setup
        test.outcome, test.failure, test.reason = first.outcome, first.failure, first.reason
    else:
        listener.was_heard = False
        with recorder.phase("call"):
            case.test(result)
        if not listener.was_heard:
            test.fail(failures.failure(CRASH, "The test reported no outcome.", "call"))
    if following is None or type(following.test) is not kind:
        with recorder.phase("teardown"):
            _tear_down(following and following.test, result)
    test.output = recorder.unread_output()
    if test.outcome == "failed":
        holders: list[tuple[Any, str]] = [(sys.modules.get(kind.__module__), "setUpModule")]
        holders += [(kind, name) for name in _FIXTURES]
        places = (place_of(getattr(holder, name, None)) for holder, name in holders)
        test.fixtures = [place for place in places if place]
    return test


def set_up_class(case: Case, result: Any) -> None:
    _SUITE._tearDownPreviousClass(case.test, result)
    _SUITE._handleModuleFixture(case.test, result)
    _SUITE._handleClassSetUp(case.test, result)
    result._previousTestClass = type(case.test)


def output_since(start: int) -> str:
    """The job's output from this offset. It goes to a file, so nothing need be redirected."""
    size = _output_size() - start
    if size <= 0 or not hasattr(os, "pread"):
        return ""
    # The end is what led to a failure.
    length = min(size, 16 * _OUTPUT_LIMIT)
    with suppress(OSError):
        text = os.pread(2, length, start + size - length).decode(errors="replace")
        return stable(clip(text.rstrip("\n"), _OUTPUT_LIMIT))
    return ""


def _output_size() -> int:
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
        return fstat(2).st_size
    return 0


def _tear_down(following: Any, result: Any) -> None:
    previous = getattr(result, "_previousTestClass", None)
    _SUITE._tearDownPreviousClass(following, result)
    if previous and previous.__module__ != type(following).__module__:
        _SUITE._handleModuleTearDown(result)
        result._previousTestClass, result._moduleSetUpFailed = None, False
    elif previous:
        # The module's set-up stands, and this class has nothing to tear down.
        result._previousTestClass = type("TornDown", (), {"__module__": previous.__module__})
        result._previousTestClass._classSetupFailed = True


def _has_shared_setup(kind: Any) -> bool:
    own = getattr(getattr(kind, "setUpClass", None), "__module__", "") != "unittest.case"
    return own or hasattr(sys.modules.get(kind.__module__), "setUpModule")


def _label(subtest: Any) -> str:
    try:
        return stable(clip(subtest._subDescription(), 200))
    except Exception:
        return "(<subtest>)"
