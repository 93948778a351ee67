"""Caps on one job. Each is applied if the platform has it; the host watches wall time."""

from __future__ import annotations

import faulthandler
import os
import signal
from contextlib import suppress
from time import process_time
from types import FrameType
from typing import Callable

MAX_FILE_BYTES = 256 << 20
TIMED_OUT = "Still running at the time limit: an endless loop, or a wait that never ends."


def cap_resources(memory_bytes: int) -> None:
    try:
        import resource
    except ImportError:
        return
    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_DATA: memory_bytes,
        # Shared mappings escape the cap above, but runtimes reserve far more than they use.
        resource.RLIMIT_AS: 4 * memory_bytes + (16 << 30),
    }
    for kind, cap in caps.items():
        limits = [limit for limit in resource.getrlimit(kind) if limit != resource.RLIM_INFINITY]
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (min([cap, *limits]),) * 2)


class Alarm:
    """Ends the process when time is up, after `report` has said where it stood.

    Raising an exception instead would let `except BaseException` carry on.
    """

    def __init__(self) -> None:
        self.report: Callable[[FrameType | None], None] | None = None
        self._cpu_seconds: float | None = None
        self._cpu_deadline = 0.0
        self._uses_signals = False

    def use_signals(self) -> None:
        """Ring on SIGPROF.

        The CPU timer sends it, and so does the supervisor when wall time is up.
        """
        self._uses_signals = True
        signal.signal(signal.SIGPROF, lambda number, frame: self.ring(frame))
        # Code that is stuck in C never reaches a handler: dump its stack, and let the kernel kill.
        faulthandler.register(signal.SIGVTALRM, os.dup(2), all_threads=False, chain=True)

    def set(self, cpu_seconds: float | None) -> None:
        self._cpu_seconds = cpu_seconds
        self._cpu_deadline = process_time() + (cpu_seconds or 0)
        if self._uses_signals:
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds or 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds + 0.5 if cpu_seconds else 0)

    def clear(self) -> None:
        self.set(None)

    def is_due(self) -> bool:
        return bool(self._cpu_seconds) and process_time() >= self._cpu_deadline

    def ring(self, frame: FrameType | None) -> None:
        try:
            if self.report:
                self.report(frame)
        finally:
            os._exit(1)
