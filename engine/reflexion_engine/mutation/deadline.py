"""Blind runs of a candidate, which end when the stage's time is up however slow the tests are."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event

from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest


def run_in_time(
    environment: Environment, request: RunRequest, patch: Patch, time_is_up: Callable[[], bool]
) -> RunReport:
    """The report of a run, which is empty and `aborted` if time ran out. A cancel raises."""
    try:
        return hurried(environment, time_is_up).run(replace(request, blind=True), patch)
    except Cancelled:
        if environment.cancel.is_set():
            raise
        return RunReport("aborted")


def hurried(environment: Environment, time_is_up: Callable[[], bool]) -> Environment:
    """The environment, in which all work raises Cancelled once time is up."""
    stop = _CancelOrDeadline(environment.cancel, time_is_up)
    return environment.within(environment.sandbox, stop)


class _CancelOrDeadline(Event):
    """An event that counts as set on a cancel, or when time is up. The sandbox polls `is_set`."""

    def __init__(self, cancel: Event, time_is_up: Callable[[], bool]) -> None:
        super().__init__()
        self._cancel = cancel
        self._time_is_up = time_is_up

    def is_set(self) -> bool:
        return self._cancel.is_set() or self._time_is_up()
