"""The process that the host starts: it imports the test runner, then waits for jobs."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from time import sleep

from ..loading.bytecode import BytecodeCache
from ..wire import JOB_MARK, WORKER_MARK, LineReader, Link, decode
from ..wire.jobs import Interrupt, Job, Ready
from .forking import CAN_FORK


def main() -> None:
    commands, replies = LineReader(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    host = Link(replies, mark=WORKER_MARK)
    bytecode = BytecodeCache(os.environ["REFLEXION_BYTECODE"].split("\n"), host.send)
    bytecode.serve_imports()
    from .. import runners
    from ..loading import modules
    from . import jobs  # noqa: F401

    runners.current().load(bytecode)
    ready = Ready(bool(modules.imported_at_start()), CAN_FORK)
    if CAN_FORK:
        from .supervisor import Supervisor

        Supervisor(commands, replies, bytecode).serve(ready)
    else:
        host.send(ready)
        _serve_one_job(commands, replies, bytecode)


def _serve_one_job(commands: LineReader, replies: int, bytecode: BytecodeCache) -> None:
    """Run one job in this process, watched by threads, where there is no fork and no signal."""
    from .jobs import perform
    from .limits import Alarm

    alarm = Alarm()
    # Not `queue`: pytest leaves that name free, and projects do use it.
    inbox: deque[bytes] = deque()
    arrived = threading.Semaphore(0)
    main_thread = threading.get_ident()

    def ring() -> None:
        alarm.ring(sys._current_frames().get(main_thread))

    def listen() -> None:
        while not commands.closed:
            for line in commands.read():
                if isinstance(decode(line), Interrupt):
                    ring()
                inbox.append(line)
                arrived.release()
        os._exit(1)

    def next_line() -> bytes:
        arrived.acquire()
        return inbox.popleft()

    def watch_cpu() -> None:
        while not alarm.is_due():
            sleep(0.02)
        ring()

    for watcher in (listen, watch_cpu):
        threading.Thread(target=watcher, daemon=True).start()
    link = Link(replies, next_line, JOB_MARK)
    perform(link.receive(Job), link, alarm, bytecode)
