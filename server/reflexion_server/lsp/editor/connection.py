"""pygls on a pair of pipes, made to answer every request and to stop when told."""

import asyncio
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.io_ import run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCResponseMessage, LanguageServerProtocol

from reflexion_server import __version__

log = logging.getLogger(__name__)


class Connection(LanguageServer):
    def __init__(self, on_initialized: Callable[[types.InitializeParams], None]) -> None:
        """Set the server up.

        `on_initialized` runs after the answer, and before the next message.
        """
        self.on_initialized = on_initialized
        # pygls applies incremental changes to the wrong lines below a form feed.
        sync = types.TextDocumentSyncKind.Full
        super().__init__("reflexion", __version__, sync, protocol_cls=_Protocol)
        self._exit_status: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def offer(self, features: Mapping[str, object], commands: Iterable[str]) -> None:
        """Advertise features, with their options, ahead of their handlers."""
        for method, options in features.items():
            self.feature(method, options)(lambda params: None)
        for command in commands:
            self.command(command)(lambda: None)

    def take_over(self, method: str, handler: Callable[[Any], object]) -> None:
        """Handle a method in place of pygls' own handler."""
        self.protocol.fm.add_builtin_feature(method, handler)

    def before(self, method: str, handler: Callable[[Any], object]) -> None:
        """Handle a method ahead of pygls' own handler."""
        self.protocol.fm.features[method] = handler

    async def listen(self, incoming: int, outgoing: int) -> int:
        """Handle messages until `stop`, a signal or the end of input."""
        loop = asyncio.get_running_loop()
        with contextlib.suppress(NotImplementedError):  # Windows
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, self.stop, 128 + number)
            loop.add_signal_handler(signal.SIGHUP, self.stop, 128 + signal.SIGHUP)

        self.protocol.set_writer(_Writer(outgoing, on_lost=lambda: self.stop(0)))
        reader = asyncio.StreamReader()
        threading.Thread(target=_feed, args=(incoming, reader, loop), daemon=True).start()
        reading = asyncio.create_task(self._read(reader))
        try:
            return await self._exit_status
        finally:
            reading.cancel()

    def stop(self, status: int) -> None:
        if not self._exit_status.done():
            self._exit_status.set_result(status)

    def report_server_error(self, error: Exception, source: object) -> None:
        log.error("%s", error)

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with contextlib.suppress(asyncio.IncompleteReadError):
                await run_async(threading.Event(), reader, self.protocol)
        finally:
            self.stop(0)


class _Protocol(LanguageServerProtocol):
    _server: Connection

    def handle_message(self, message: Any) -> None:
        super().handle_message(message)
        if isinstance(message, types.InitializeRequest):
            self._server.on_initialized(message.params)

    def get_message_type(self, method: str) -> type[Any] | None:
        # The typed message would drop our own field, `expected`.
        return None if method == types.WORKSPACE_APPLY_EDIT else super().get_message_type(method)

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" in data and "id" in data and "method" not in data and not data.get("error"):
            # Answers stay JSON: pygls drops one that lacks a field, and its request waits for ever.
            return JsonRPCResponseMessage(data["id"], data["jsonrpc"], data.get("result"))
        if "jsonrpc" in data and data.get("method") in (types.SHUTDOWN, types.EXIT):
            data.pop("params", None)
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" in data and "method" in data:
                error = JsonRpcInvalidParams(f"The params of {data['method']} are malformed.")
                self._send_response(data["id"], error=error.to_response_error())
            raise


class _Writer:
    def __init__(self, descriptor: int, on_lost: Callable[[], None]) -> None:
        self._descriptor = descriptor
        self._on_lost = on_lost

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            self._on_lost()

    def close(self) -> None:
        os.close(self._descriptor)


def _feed(descriptor: int, reader: asyncio.StreamReader, loop: asyncio.AbstractEventLoop) -> None:
    """Reads messages in place of pygls, whose reader changes thread often and holds up the exit."""
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        with contextlib.suppress(OSError):
            while data := os.read(descriptor, 1 << 18):
                loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)
