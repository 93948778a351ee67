"""The line protocol between the host and a worker: JSON, one message a line, never pickle."""

from __future__ import annotations

import os
from json import dumps
from os import write
from typing import Any, Callable, Dict

Message = Dict[str, Any]

# Start-up code in the environment may print, so the host heeds only lines with a mark.
WORKER_MARK = b"#reflexion "
JOB_MARK = b">reflexion "
MAX_LINE_BYTES = 32 << 20


class Link:
    """A job's line to the host."""

    def __init__(
        self, descriptor: int, receive: Callable[[], Message | None], mark: bytes = b""
    ) -> None:
        self._descriptor = descriptor
        self._receive = receive
        self._mark = mark

    def send(self, message: Message) -> None:
        write_line(self._descriptor, self._mark + encode(message))

    def receive(self) -> Message | None:
        """None once the host has nothing more to say."""
        return self._receive()


class LineReader:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.closed = False
        self._partial = bytearray()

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


def encode(message: Message) -> bytes:
    return dumps(message, separators=(",", ":")).encode()


def write_line(descriptor: int, line: bytes) -> None:
    # The leading newline ends any line that a killed writer left open.
    data = memoryview(b"\n" + line + b"\n")
    while data:
        data = data[write(descriptor, data) :]
