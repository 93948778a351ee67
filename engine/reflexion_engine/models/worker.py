"""The process that holds litellm. `hosted` starts it, and the two exchange JSON lines."""

import asyncio
import gc
import json
import os
import sys
import threading
from typing import BinaryIO

from reflexion_engine.models.base import CallFailure, Endpoint, Request
from reflexion_engine.store.codec import decode, encode


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever litellm prints stays out of the protocol.
    worker = _Worker(answers)
    threading.Thread(target=worker.listen, daemon=True).start()
    worker.serve()


class _Worker:
    def __init__(self, answers: BinaryIO) -> None:
        self._answers = answers
        self._loop = asyncio.new_event_loop()
        self._calls: dict[int, asyncio.Task[None]] = {}

    def listen(self) -> None:
        """Reads calls. It starts first, so that the parent's death ends even litellm's import."""
        try:
            for line in sys.stdin.buffer:
                self._loop.call_soon_threadsafe(self._accept, *json.loads(line))
        finally:
            os._exit(0)

    def serve(self) -> None:
        gc.disable()  # The import makes a million objects and next to no garbage.
        try:
            from reflexion_engine.models.litellm_calls import Litellm

            self._litellm = Litellm()
        except Exception as error:
            self._send(None, "broken", " ".join(f"{type(error).__name__}: {error}".split())[:200])
            os._exit(1)
        gc.freeze()
        gc.enable()
        self._send(None, "loaded", None)
        self._loop.run_forever()

    def _accept(self, number: int, verb: str, body: object) -> None:
        if verb != "cancel":
            self._calls[number] = self._loop.create_task(self._answer(number, verb, body))
            self._calls[number].add_done_callback(lambda _: self._calls.pop(number))
        elif call := self._calls.get(number):
            call.cancel()

    async def _answer(self, number: int, verb: str, body: object) -> None:
        answer: object
        try:
            if verb == "describe":
                answer = await self._litellm.describe(decode(Endpoint, body))
            else:
                answer = await self._litellm.complete(decode(Request, body))
        except Exception as error:
            answer = CallFailure(type(error).__name__, str(error))
        self._send(number, "failure" if isinstance(answer, CallFailure) else "answer", answer)

    def _send(self, number: int | None, verb: str, body: object) -> None:
        self._answers.write(json.dumps([number, verb, encode(body)]).encode() + b"\n")
        self._answers.flush()


if __name__ == "__main__":
    main()
