"""The protocol between the host and a worker: typed records as JSON, one a line, never pickle.

The modules of this package define the records, and both ends import them. The guest takes what
the host sends on trust. The host checks what it is sent, in `workers.decoding`.
"""

from __future__ import annotations

import os
import select
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from json import dumps, loads
from os import write
from typing import TYPE_CHECKING, Any, Callable, TypeVar

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # It only informs the type checker, and Python 3.8 lacks it.

    def dataclass_transform(**options):
        return lambda kind: kind


# Start-up code in the environment may print, so the host heeds only lines with a mark.
WORKER_MARK = b"#reflexion "
JOB_MARK = b">reflexion "
MAX_LINE_BYTES = 32 << 20
TAG = "/record"
"""The key that names a record's class. No path, name or variable can be mistaken for it."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """Something that crosses the wire. Each subclass is made a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Shown(Record):
    """A record that people or models will read, so the host cuts its texts and lists short."""


_Record = TypeVar("_Record", bound=Record)


class Link:
    """A process's line to the host, or to the process that forked it."""

    def __init__(
        self, descriptor: int, next_line: Callable[[], bytes] = bytes, mark: bytes = b""
    ) -> None:
        self._descriptor = descriptor
        self._next_line = next_line
        self._mark = mark

    def send(self, record: Record) -> None:
        write_line(self._descriptor, self._mark + encode(record))

    def receive(self, kind: type[_Record]) -> _Record:
        """Wait for the next record."""
        record = decode(self._next_line())
        if not isinstance(record, kind):
            raise TypeError(f"Expected {kind.__name__}, but got {type(record).__name__}.")
        return record


class LineReader:
    """The reading end of a pipe."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.closed = False
        self._partial = bytearray()
        self._unread: deque[bytes] = deque()

    def read(self) -> list[bytes]:
        """The lines that one read completes. An overlong line is dropped."""
        data = os.read(self.descriptor, 1 << 16)
        self.closed = not data
        self._partial += data
        if b"\n" not in data:
            if len(self._partial) > MAX_LINE_BYTES:
                self._partial.clear()
            return []
        *lines, rest = bytes(self._partial).split(b"\n")
        self._partial[:] = rest
        return [line for line in lines if line]

    def next_line(self, seconds: float | None = None) -> bytes:
        """Wait for a line. It is empty if the pipe closes, or stays silent for `seconds`."""
        while not self._unread:
            if self.closed or not select.select([self.descriptor], [], [], seconds)[0]:
                return b""
            self._unread.extend(self.read())
        return self._unread.popleft()


def encode(record: Record) -> bytes:
    return dumps(record, separators=(",", ":"), default=_plain).encode()


def decode(line: bytes) -> object:
    """Read a line without checking it. A field that held any kind of list is then a tuple."""
    return loads(line, object_hook=_revived)


@lru_cache(maxsize=None)
def tag_of(kind: type) -> str:
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def write_line(descriptor: int, line: bytes) -> None:
    # The leading newline ends any line that a killed writer left open.
    data = memoryview(b"\n" + line + b"\n")
    while data:
        data = data[write(descriptor, data) :]


def _plain(value: Any) -> object:
    if isinstance(value, Record):
        kind: type = type(value)
        return {TAG: tag_of(kind), **vars(value)}
    return list(value)  # A set.


def _revived(fields: dict[str, Any]) -> object:
    if TAG not in fields:
        return fields
    module, name = fields.pop(TAG).split(".")
    kind = getattr(import_module(f".{module}", __name__), name)
    return kind(**{key: tuple(it) if type(it) is list else it for key, it in fields.items()})
