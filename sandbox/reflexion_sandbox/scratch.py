"""The one temporary folder of a sandbox, which goes away with it, or else at the next start."""

import errno
import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reflexion_sandbox.errors import SandboxError

_PREFIX = "reflexion-"
_LEAST_FREE_BYTES = 2**20
_LOCK = "sandbox.lock"
# A socket's path holds 104 bytes on macOS. A worker's folder adds 13, and multiprocessing 32.
_LONGEST_FOR_SOCKETS = 50
_SHORT_PARENT = "/tmp"


class Scratch:
    def __init__(self, parent: str | None = None) -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = os.path.join(self.path, _LOCK)
        # It gets its name only once it is held, so that a sweep never finds it free.
        first_name = lock if sys.platform == "win32" else f"{lock}.new"
        descriptor = os.open(first_name, os.O_CREAT | os.O_RDWR, 0o600)
        if sys.platform != "win32":
            _try_lock(descriptor)
            os.rename(first_name, lock)
        self.close = weakref.finalize(self, _release, self.path, descriptor, os.getpid())

    def folder(self, *names: str) -> str:
        path = os.path.join(self.path, *names)
        os.makedirs(path, exist_ok=True)
        return path

    def for_sockets(self) -> "Scratch":
        """This folder, or a new one if this path is too long for a socket inside it."""
        is_short = len(os.fsencode(self.path)) <= _LONGEST_FOR_SOCKETS
        if is_short or os.name == "nt" or not os.access(_SHORT_PARENT, os.W_OK):
            return self
        sweep(_SHORT_PARENT)
        return Scratch(_SHORT_PARENT)


def sweep(parent: str | None = None) -> None:
    """Remove the scratch folders of this user's processes that were killed."""
    with suppress(OSError), os.scandir(parent or tempfile.gettempdir()) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and _is_abandoned(entry):
                _remove_scratch(entry.path)


def remove_tree(path: str) -> None:
    """Delete a folder, whatever modes and depth a test left in it. No link is followed."""
    waiting, folders = [path], []
    while waiting:
        current = waiting.pop()
        with suppress(OSError):
            if not stat.S_ISDIR(os.lstat(current).st_mode):
                _unlink(current)
                continue
            if len(current) > len(path) + 2000:  # Too deep to name: move it nearer the top.
                os.rename(current, current := tempfile.mkdtemp(dir=path))
            os.chmod(current, 0o700)
            folders.append(current)
            with os.scandir(current) as scan:
                entries = list(scan)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    _unlink(entry.path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)


def _unlink(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        if sys.platform == "win32":
            with suppress(OSError):
                os.chmod(path, stat.S_IWRITE)
                os.unlink(path)


def _is_abandoned(entry: os.DirEntry[str]) -> bool:
    lock = os.path.join(entry.path, _LOCK)
    try:
        if not entry.is_dir(follow_symlinks=False):
            return False
        if sys.platform == "win32":
            os.unlink(lock)  # Refused while its owner holds it open.
            return True
        if entry.stat(follow_symlinks=False).st_uid != os.getuid():
            return False
        with open(lock, "rb") as file:
            return _try_lock(file.fileno())
    except OSError:
        return False


def _try_lock(descriptor: int) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _release(path: str, lock: int, owner: int) -> None:
    if os.getpid() == owner:
        os.close(lock)
        _remove_scratch(path)


def _remove_scratch(path: str) -> None:
    """Delete a scratch folder. Its lock goes last, so that the next sweep can finish the work."""
    with suppress(OSError):
        for name in os.listdir(path):
            if name != _LOCK:
                remove_tree(os.path.join(path, name))
    shutil.rmtree(path, ignore_errors=True)


def require_space(folder: str) -> None:
    """Raise if the disk is full, for then the runner cannot even write down why it stopped."""
    with disk_errors():
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device")


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turn a failure to write in the sandbox into a `SandboxError` with its remedy."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space, or point TMPDIR elsewhere"
        raise SandboxError(f"Cannot write in the sandbox: {error}. {remedy}.") from error
