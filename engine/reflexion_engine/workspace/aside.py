"""Work in a second copy of the project, on a thread of its own."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Generic, TypeVar

from reflexion_engine.errors import Stopped
from reflexion_engine.time_limits import POLL_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import Cancelled, SandboxError

_Result = TypeVar("_Result")


class Aside(Generic[_Result]):
    """It begins after `delay` seconds. Always `end` it."""

    def __init__(
        self, environment: Environment, work: Callable[[Environment], _Result], delay: float = 0.0
    ) -> None:
        self.has_begun = False
        self.result: _Result | None = None
        """None until the work is done, and if it failed. Whoever needs it then does it anew."""
        self._environment = environment
        self._stop = Event()
        self._thread = Thread(target=self._run, args=(work, delay), daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def wait(self, meanwhile: Callable[[], object] = lambda: None) -> _Result | None:
        while not self.is_over:
            if self._environment.cancel.is_set():
                raise Cancelled
            meanwhile()
            self._thread.join(POLL_SECONDS)
        return self.result

    def end(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self, work: Callable[[Environment], _Result], delay: float) -> None:
        if self._stop.wait(delay):
            return
        self.has_begun = True
        with (
            suppress(Stopped, SandboxError, Cancelled, OSError),
            self._environment.sandbox.twin() as twin,
        ):
            self.result = work(self._environment.within(twin, self._stop))
