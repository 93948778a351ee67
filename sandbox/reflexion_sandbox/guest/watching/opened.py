"""The files that a run imports or opens for reading, in any of its Python processes."""

from __future__ import annotations

import os
import sys
from os import fsdecode  # Bound now, since tests mock these.
from os.path import abspath

from . import audit
from .logs import LOG_PREFIX, Log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OPENED_VARIABLE = "REFLEXION_OPENED"
"""The variable that makes subprocesses note the files that they open."""
OPENED_LOG = Log("opened")
TOO_MANY = "*"
"""The entry that is logged in place of a path once there are too many files to note."""
_MOST_FILES = 100_000


def note_opened_files() -> None:
    """Note the files that are imported already, and each that is opened from now on."""
    seen: set[str] = set()

    def note(file: Any, is_read: bool = True) -> None:
        try:
            path = abspath(fsdecode(file))
        except Exception:  # It is a descriptor, or the interpreter is shutting down.
            return
        if path not in seen and len(seen) < _MOST_FILES and not path.startswith(LOG_PREFIX):
            seen.add(path)
            if is_read:
                OPENED_LOG.append(path)
            if len(seen) == _MOST_FILES:
                OPENED_LOG.append(TOO_MANY)

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            note(arguments[0], not (arguments[2] or 0) & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))
        elif file := arguments[1 if event == "import" else 0]:
            note(file)

    for module in list(sys.modules.values()):
        if type(module) is type(sys) and (file := vars(module).get("__file__")):
            note(file)
    # A compiled module is not opened as a file, nor is a database.
    audit.listen(("open", "import", "sqlite3.connect"), on_event)
