"""Records on disk that a server leaves for the next one, for up to a day.

A record is locked for as long as its server lives, which keeps other windows away from it.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from filelock import BaseFileLock, FileLock

from reflexion_engine.store import files

log = logging.getLogger(__name__)
_KEPT_SECONDS = 24 * 3600


class _OfProject(Protocol):
    @property
    def root(self) -> str: ...


_Record = TypeVar("_Record", bound=_OfProject)


class Leftovers(Generic[_Record]):
    """One folder of such records. Every version up to `version` is read as `kind`."""

    def __init__(self, topic: str, kind: type[_Record], version: int) -> None:
        self.held: dict[str, _Record] = {}
        """This server's records by name, the least recently changed first."""
        self._topic, self._kind, self._version = topic, kind, version
        self._locks: dict[str, BaseFileLock] = {}
        self._roots: dict[Path, Path] = {}
        """The project of each record that has been read, so that others' are read only once."""

    def put(self, name: str, record: _Record) -> None:
        if self.held.get(name) == record:
            return
        try:
            path = self._folder() / f"{name}.json"
            if name not in self._locks:
                files.make_private_folder(path.parent)
                self._locks[name] = _lock(path)
            files.write_record(path, record, self._version)
        except OSError as error:
            log.warning("The %s will not survive a restart: %s", self._topic, error)
        self.held.pop(name, None)
        self.held[name] = record

    def remove(self, name: str) -> None:
        self.held.pop(name, None)
        if lock := self._locks.pop(name, None):
            with suppress(OSError):
                _remove(self._folder() / f"{name}.json", lock)

    def adopt(self, is_ours: Callable[[Path], bool]) -> Iterator[tuple[str, _Record]]:
        """Takes over the records of servers that have gone, oldest first, for our roots."""
        paths = []
        with suppress(OSError):
            paths = sorted(self._folder().glob("*.json"), key=lambda path: path.stat().st_mtime)
        for path in paths:
            if path.stem in self.held or (path in self._roots and not is_ours(self._roots[path])):
                continue
            with suppress(OSError):
                lock = _lock(path)
                is_old = time.time() - path.stat().st_mtime > _KEPT_SECONDS
                if is_old and not files.is_newer(path, self._version):
                    _remove(path, lock)
                elif (record := self._read(path)) and is_ours(Path(record.root)):
                    self.held[path.stem], self._locks[path.stem] = record, lock
                    yield path.stem, record
                else:
                    lock.release()

    def _read(self, path: Path) -> _Record | None:
        for version in range(self._version, 0, -1):
            if record := files.read_record(path, self._kind, version):
                self._roots[path] = Path(record.root)
                return record
        return None

    def _folder(self) -> Path:
        return files.user_folder("state") / self._topic


def _lock(path: Path) -> BaseFileLock:
    """Locks a record. Raises OSError if a live server holds it."""
    lock = FileLock(path.with_suffix(".lock"), timeout=0, mode=0o600)
    lock.acquire()
    return lock


def _remove(path: Path, lock: BaseFileLock) -> None:
    path.unlink(missing_ok=True)
    lock.release()
    path.with_suffix(".lock").unlink(missing_ok=True)
