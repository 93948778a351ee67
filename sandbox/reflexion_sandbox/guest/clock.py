"""A clock that tests cannot stop."""

import time
from typing import Callable


def now(read: Callable[[], float] = time.perf_counter) -> float:
    """The time. freezegun replaces the clocks among a module's names, but not among defaults."""
    return read()
