"""The line to a launched guest module."""

from threading import Event
from typing import TypeVar

from reflexion_sandbox.guest.wire import Message, Record
from reflexion_sandbox.guest.wire.jobs import Exited
from reflexion_sandbox.workers.decoding import Malformed
from reflexion_sandbox.workers.worker import Worker

_Record = TypeVar("_Record", bound=Record)


class Channel:
    def __init__(self, worker: Worker, cancel: Event) -> None:
        self._worker = worker
        self._cancel = cancel

    def send(self, record: Record | Message) -> None:
        self._worker.send(record)

    def receive(self, seconds: float) -> Message | None:
        received = self._worker.receive(seconds, self._cancel)
        if isinstance(received, Exited):
            raise EOFError(self._worker.take_output())
        return received

    def expect(self, kind: type[_Record], seconds: float) -> _Record | None:
        """The next record, or None if it is not in time.

        Raises `EOFError`, with what the guest printed, once it is gone or has sent anything else.
        """
        received = self.receive(seconds)
        try:
            return None if received is None else self._worker.decoder.decode(kind, received)
        except Malformed as error:
            self._worker.stop()
            raise EOFError(self._worker.take_output()) from error
