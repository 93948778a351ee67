"""The server process: its streams, its signals and its exit."""

import gc
import logging
import os
import sys
import threading

_SWITCH_SECONDS = 0.0005
_EXIT_SECONDS = 5.0


def serve() -> int:
    """Serve one client on stdio, and return the exit status."""
    incoming, outgoing = _take_stdio()
    logging.basicConfig(stream=sys.stderr, format="%(name)s: %(message)s")
    # pygls warns about routine races, such as a cancel that crosses its answer.
    logging.getLogger("pygls").setLevel(logging.ERROR)
    # A run works in a thread, which by default keeps requests waiting for 5 ms at each hand-over.
    sys.setswitchinterval(_SWITCH_SECONDS)

    # lsprotocol builds hundreds of classes that live for ever: collecting among them is waste.
    gc.disable()
    import asyncio

    from reflexion_server.lsp.server import Server

    async def main() -> int:
        server = Server()
        gc.freeze()
        gc.enable()
        return await server.serve(incoming, outgoing)

    status = asyncio.run(main())
    # Python waits for its threads, and one that is stuck must not outlive the editor.
    last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [status])
    last_resort.daemon = True
    last_resort.start()
    return status


def _take_stdio() -> tuple[int, int]:
    """Keep the protocol's streams to ourselves, out of reach of libraries and child processes."""
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return incoming, outgoing
