"""Files through which all the Python processes of a job report to the job's own process."""

from __future__ import annotations

import os
from io import FileIO  # Bound now, since tests mock these.
from os import fsdecode, fsencode, replace

LOG_PREFIX = os.environ.get("REFLEXION_LOGS", "")


class Log:
    """A file of lines. Each is written at once, since a process may end in any way."""

    def __init__(self, name: str) -> None:
        self._path = f"{LOG_PREFIX}-{name}"

    def append(self, line: str) -> None:
        try:
            with FileIO(self._path, "a") as file:
                file.write(fsencode(f"{line}\n"))
        except OSError:
            return

    def read(self) -> list[str]:
        return read_lines(self._path)

    def take(self) -> list[str]:
        """The lines that were added since the last call."""
        taken = f"{self._path}-taken"  # Moved first, so that no other process adds to it unseen.
        try:
            replace(self._path, taken)
        except OSError:
            return []
        return read_lines(taken)


def read_lines(path: str) -> list[str]:
    try:
        with FileIO(path) as file:
            return fsdecode(file.read()).split("\n")[:-1]
    except OSError:
        return []
