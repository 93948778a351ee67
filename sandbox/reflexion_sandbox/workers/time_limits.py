"""How long the host waits for a guest, where the request does not say."""

from dataclasses import dataclass

POLL_SECONDS = 0.03
"""The time between two checks of whether the caller has cancelled."""
GRACE_SECONDS = 2.0
"""The time for what should take none: to obey a signal, or to send an answer that is due."""
EXIT_SECONDS = 10.0
"""The time for a process to end, with its threads and exit handlers."""
IMPORT_SECONDS = 30.0
"""The time for the project's imports."""
SILENCE_SECONDS = 60.0
"""The time for anything else that happens outside a test."""
SETUP_SECONDS = 300.0
"""The time for work that is done once: a worker's start, or set-up that many tests share."""


@dataclass(frozen=True)
class Allowances:
    """The time for what is not a test."""

    collection_seconds: float
    """The time for importing one file."""
    setup_seconds: float
    """The time for one piece of set-up that several tests share."""
    collection_cpu_seconds: float | None = None
