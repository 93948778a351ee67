"""Works out the exit status that a red run would have had if no test had failed."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from typing import Any, Iterator

import pytest

from ...places import project_path
from ...reporting.recorder import Recorder
from .selection import Selection

_TESTS_FAILED = 1
_SETS_A_STATUS = frozenset({"exitstatus", "exit", "_exit"})
_HOOK_SECONDS = 5


class StatusWatcher:
    """The pytest plugin that works out that status. It leaves the real exit status alone."""

    def __init__(self, recorder: Recorder, selection: Selection) -> None:
        self._recorder = recorder
        self._selection = selection
        self._failed_tests = 0

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        yield
        if self._selection.broken_folders:
            session.testsfailed += 1  # pytest itself would have given up at their conftest.py.
        # A plugin such as pytest-cov adds to the count later, in order to fail the run.
        self._failed_tests = session.testsfailed

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Iterator[None]:
        if session.exitstatus != _TESTS_FAILED or session.testsfailed != self._failed_tests:
            yield
            return
        # A hook may set the status to the value that it has, which only a setter can see.
        statuses = [session.exitstatus]
        type(session).exitstatus = property(lambda _: statuses[-1], lambda _, s: statuses.append(s))
        outcome: Any = yield
        del type(session).exitstatus
        session.exitstatus = statuses[-1]
        if len(statuses) == 1 and not outcome.excinfo:
            self._recorder.status_without_failures = _status_if_green(session)


def _status_if_green(session: Any) -> int:
    """The exit status had every test passed.

    The project's hooks may fail only a green run, so they are asked again in a fork.
    """
    hooks = [
        hook
        for hook in reversed(session.config.hook.pytest_sessionfinish.get_hookimpls())
        if (code := getattr(hook.function, "__code__", None)) and project_path(code.co_filename)
        if not _SETS_A_STATUS.isdisjoint(code.co_names)
    ]
    if not hooks or not hasattr(os, "fork"):
        return 0
    sys.stdout.flush()
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_HOOK_SECONDS)
        session.exitstatus, session.testsfailed = pytest.ExitCode.OK, 0
        given = {"session": session, "exitstatus": session.exitstatus}
        for hook in hooks:
            with suppress(Exception):  # Its own work may not bear repeating.
                _call(hook, [given[name] for name in hook.argnames], session)
        sys.stdout.flush()
    finally:
        os._exit(int(session.exitstatus))


def _call(hook: Any, arguments: list[Any], session: Any) -> None:
    try:
        for _ in hook.function(*arguments) or ():  # A wrapper is a generator.
            pass
    except pytest.exit.Exception as stop:
        session.exitstatus = stop.returncode or session.exitstatus
    except SystemExit as stop:
        session.exitstatus = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
