"""The line to a launched guest module."""

from contextlib import suppress
from threading import Event
from typing import TypeVar

from reflexion_sandbox.guest.wire import Record
from reflexion_sandbox.guest.wire.jobs import Exited
from reflexion_sandbox.workers.decoding import Malformed
from reflexion_sandbox.workers.worker import Worker

_Record = TypeVar("_Record", bound=Record)


class Channel:
    def __init__(self, worker: Worker, cancel: Event) -> None:
        self._worker = worker
        self._cancel = cancel

    def send(self, record: Record) -> None:
        self._worker.send(record)

    def receive(self, kind: type[_Record], seconds: float) -> _Record | None:
        """The next record, or None if it is not in time.

        Raises `EOFError`, with what the guest printed, once it is gone or has sent anything else.
        """
        received = self._worker.receive(seconds, self._cancel)
        if received is None:
            return None
        if not isinstance(received, Exited):
            with suppress(Malformed):
                return self._worker.decoder.decode(kind, received)
        self._worker.stop()
        raise EOFError(self._worker.take_output())
