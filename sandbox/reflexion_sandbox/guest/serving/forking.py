"""The one way in which the guest forks: for a job, and for trials inside a screening job."""

from __future__ import annotations

import gc
import os
import signal
from contextlib import suppress
from typing import Callable

from ..wire import LineReader, Link

CAN_FORK = hasattr(os, "fork") and hasattr(signal, "setitimer")


class Fork:
    """A child that does `work` in a session of its own, with a link to this process."""

    def __init__(self, work: Callable[[Link], object]) -> None:
        reads, child_writes = os.pipe()
        child_reads, self.writes = os.pipe()
        self.lines = LineReader(reads)
        gc.freeze()  # Else the child's collector touches, and so copies, every inherited page.
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self.close()
                os.setsid()
                work(Link(child_writes, LineReader(child_reads).next_line))
            finally:
                os._exit(1)
        os.close(child_writes)
        os.close(child_reads)

    def kill(self) -> None:
        """End the child and its process group, and wait for it."""
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def close(self) -> None:
        os.close(self.lines.descriptor)
        os.close(self.writes)
