"""Keeps track of every process that a job starts, daemons included."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from time import monotonic, sleep
from typing import Any

_SET_DEATH_SIGNAL, _SET_DUMPABLE, _SET_CHILD_SUBREAPER = 1, 4, 36
_PATIENCE_SECONDS = 0.3


def become_supervisor() -> None:
    """Adopt orphans, and keep jobs from reaching into our memory."""
    _prctl(_SET_CHILD_SUBREAPER, 1)
    _prctl(_SET_DUMPABLE, 0)


def become_job() -> None:
    _prctl(_SET_DUMPABLE, 1)
    _prctl(_SET_DEATH_SIGNAL, signal.SIGKILL)


def end_descendants(group: int | None = None, patient: bool = False) -> bool:
    """Kill all descendants, and say whether there were any. `patient` first waits for them."""
    deadline = monotonic() + (_PATIENCE_SECONDS if patient else 0)
    while _has_children() and monotonic() < deadline:
        sleep(0.005)
    found = _has_children()
    if group is not None:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
            found = True
    while _has_children():
        descendants = _descendants()
        if not descendants and not os.path.isdir("/proc/self"):
            break
        for process in descendants:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        sleep(0.001)
    return found


def excess(max_processes: int, memory_bytes: int) -> str | None:
    """The limit that a job's processes exceed together, if any. The kernel limits each alone."""
    descendants = _descendants()
    if len(descendants) > max_processes:
        return f"started more than {max_processes} processes"
    if sum(descendants.values()) > memory_bytes and _shares(descendants) > memory_bytes:
        return f"used more than {memory_bytes >> 20} MB of memory"
    return None


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _descendants() -> dict[int, int]:
    """The id of each descendant, with its resident bytes."""
    children: dict[int, list[tuple[int, int]]] = {}
    page = os.sysconf("SC_PAGE_SIZE")
    for name in os.listdir("/proc") if os.path.isdir("/proc/self") else ():
        if name.isdigit():
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                children.setdefault(int(fields[1]), []).append((int(name), int(fields[21]) * page))
    found = list(children.pop(os.getpid(), ()))
    for process, _ in found:
        found.extend(children.pop(process, ()))
    return dict(found)


def _shares(descendants: dict[int, int]) -> int:
    """Memory in use, with pages that forks share counted once."""
    total = 0
    for process in descendants:
        with suppress(OSError), open(f"/proc/{process}/smaps_rollup", "rb") as file:
            total += sum(int(line.split()[1]) << 10 for line in file if line.startswith(b"Pss:"))
    return total


def _prctl(option: int, value: int) -> None:
    library = _c_library()
    if library is not None:
        library.prctl(option, int(value), 0, 0, 0)


@lru_cache(maxsize=None)
def _c_library() -> Any:
    if sys.platform == "linux":
        with suppress(ImportError, OSError):
            import ctypes

            return ctypes.CDLL(None)
    return None
