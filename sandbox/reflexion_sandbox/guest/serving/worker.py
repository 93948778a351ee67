"""The process that the host starts: it imports the test runner, then waits for jobs."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from collections import deque
from time import sleep

from ..loading.bytecode import BytecodeCache
from ..wire import JOB_MARK, WORKER_MARK, LineReader, Link, Message


def main() -> None:
    commands, replies = LineReader(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    host = Link(replies, lambda: None, WORKER_MARK)
    bytecode = BytecodeCache(os.environ["REFLEXION_BYTECODE"].split("\n"), host.send)
    bytecode.serve_imports()
    from .. import runners
    from ..loading import modules
    from . import jobs  # noqa: F401

    runners.current().load(bytecode)
    forks = hasattr(os, "fork") and hasattr(signal, "setitimer")
    ready = {"kind": "ready", "pure": not modules.imported_at_start(), "forks": forks}
    if forks:
        from .supervisor import Supervisor

        Supervisor(commands, replies, bytecode).serve(ready)
    else:
        host.send(ready)
        _serve_one_job(commands, replies, bytecode)


def _serve_one_job(commands: LineReader, replies: int, bytecode: BytecodeCache) -> None:
    """With no fork and no signals, the job runs in this process and threads watch over it."""
    from .jobs import perform
    from .limits import Alarm

    alarm = Alarm()
    # Not `queue`: pytest leaves that name free, and projects do use it.
    inbox: deque[Message] = deque()
    arrived = threading.Semaphore(0)
    main_thread = threading.get_ident()

    def ring() -> None:
        alarm.ring(sys._current_frames().get(main_thread))

    def listen() -> None:
        while not commands.closed:
            for command in map(json.loads, commands.read()):
                if command["do"] == "interrupt":
                    ring()
                inbox.append(command["body"])
                arrived.release()
        os._exit(1)

    def receive() -> Message:
        arrived.acquire()
        return inbox.popleft()

    def watch_cpu() -> None:
        while not alarm.is_due():
            sleep(0.02)
        ring()

    for watcher in (listen, watch_cpu):
        threading.Thread(target=watcher, daemon=True).start()
    perform(receive(), Link(replies, receive, JOB_MARK), alarm, bytecode)
