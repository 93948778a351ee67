"""A clock that tests cannot stop."""

import time
from typing import Callable


def now(read: Callable[[], float] = time.perf_counter) -> float:
    """The time. The clock is a default argument, where freezegun does not replace it."""
    return read()
