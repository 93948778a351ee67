"""The processes started inside a `with` block, and all that descend from them. Linux only."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


class Family:
    """Orphans are adopted, so a process cannot hide by outliving its parent."""

    def __enter__(self):
        self._strangers = set(_children().get(os.getpid(), ()))
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        return self

    def __exit__(self, *_):
        for pid in self._descendants():
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def members(self):
        return [pid for pid in self._descendants() if (_stat(pid) or "Z")[0] != "Z"]

    def megabytes(self):
        return sum(map(resident_megabytes, self.members()))

    def wait_for_size(self, size, seconds=120):
        assert _within(seconds, lambda: len(self.members()) >= size)

    def survivors(self, seconds=30):
        """The command lines of those that are still running after a while."""
        _within(seconds, lambda: not self.members())
        return [_read(pid, "cmdline").replace("\0", " ")[:200] for pid in self.members()]

    def _descendants(self):
        children = _children()
        found = [pid for pid in children.get(os.getpid(), ()) if pid not in self._strangers]
        for pid in found:
            found += children.get(pid, ())
        return found


def resident_megabytes(pid):
    pages = _read(pid, "statm").split()
    return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20 if pages else 0


def cpu_seconds(pid):
    user, system = _stat(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _children():
    children = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if stat := _stat(pid):
            children.setdefault(int(stat[1]), []).append(pid)
    return children


def _stat(pid):
    """The fields after the name, which start with the state and the parent."""
    return _read(pid, "stat").rpartition(")")[2].split()


def _read(pid, name):
    try:
        return Path("/proc", str(pid), name).read_text(errors="replace")
    except OSError:
        return ""


def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
