"""The fork server. It runs each job in a child, then removes every trace of it."""

from __future__ import annotations

import os
import select
import signal
from collections import deque
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import NoReturn

from .. import runners, services
from ..loading import modules
from ..loading.bytecode import BytecodeCache
from ..wire import JOB_MARK, WORKER_MARK, LineReader, Link, decode, write_line
from ..wire.jobs import Exited, Interrupt, Job, Preload, Ready
from ..wire.tests import RunTests
from . import processes
from .forking import Fork
from .jobs import perform
from .limits import Alarm
from .temporary import TemporaryFolders

_CHECK_SECONDS = 0.25
_MAX_PROCESSES = 512
# Waking the host for each record would cost as much as a quick test does.
_GATHER_SECONDS = 0.02
_SIGNALS = {"report": signal.SIGPROF, "dump": signal.SIGVTALRM, "kill": signal.SIGKILL}


class Supervisor:
    def __init__(self, commands: LineReader, replies: int, bytecode: BytecodeCache) -> None:
        self._commands = commands
        self._replies = replies
        self._bytecode = bytecode
        self._host = Link(replies, mark=WORKER_MARK)
        self._waiting: deque[bytes] = deque()
        self._temporary = TemporaryFolders()
        self._child_ended, self._wake = os.pipe()

    def serve(self, ready: Ready) -> NoReturn:
        processes.become_supervisor()
        os.set_blocking(self._wake, False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        try:
            self._host.send(ready)
            while not self._commands.closed:
                self._waiting.extend(self._commands.read())
                while self._waiting:
                    self._obey(decode(self._waiting.popleft()))
        finally:
            processes.end_descendants()
            os._exit(0)

    def _obey(self, command: object) -> None:
        if isinstance(command, Job):
            self._host.send(self._supervise(command))
        elif isinstance(command, Preload):
            modules.preload(command.modules)
            runners.current().warm()
            self._temporary.clean()
            self._host.send(Ready(modules.has_imported_project(), can_fork=True))

    def _supervise(self, job: Job) -> Exited:
        keeper = Fork(partial(self._become_keeper, job)) if job.stage else None
        child = Fork(partial(self._become_job, job, keeper))
        status, excess = self._relay(child, job)
        if keeper:
            os.kill(keeper.pid, signal.SIGTERM)
            os.waitpid(keeper.pid, 0)
            keeper.close()
        left_processes = processes.end_descendants(child.pid, patient=status == 0)
        while not child.lines.closed and select.select([child.lines.descriptor], [], [], 0)[0]:
            self._forward(child.lines)
        child.close()
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return Exited(code, excess, left_processes, is_reusable=self._temporary.clean())

    def _become_keeper(self, job: Job, link: Link) -> NoReturn:
        from ..services.keeper import keep

        self._let_go()
        keep(job, link)

    def _become_job(self, job: Job, keeper: Fork | None, link: Link) -> NoReturn:
        self._let_go()
        processes.become_job()
        if keeper and job.stage:
            staged = services.start(Link(keeper.writes, keeper.lines.next_line), job.stage)
            link.send(staged)
            if staged.problem or job.stage.save_to:
                os._exit(0)
        alarm = Alarm()
        alarm.use_signals()
        perform(job, link, alarm, self._bytecode)

    def _let_go(self) -> None:
        """In a fork, close the pipes and reset the signals that belong to the supervisor."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in (self._commands.descriptor, self._replies, self._child_ended, self._wake):
            os.close(descriptor)

    def _relay(self, child: Fork, job: Job) -> tuple[int, str | None]:
        """Pass messages both ways until the child ends. A daemon may hold its pipe for ever."""
        records, messages = child.lines, child.writes
        os.set_blocking(messages, False)
        unsent = bytearray()
        excess = None
        next_check = monotonic() + _CHECK_SECONDS
        while True:
            while self._waiting:
                line = self._waiting.popleft()
                if isinstance(command := decode(line), Interrupt):
                    os.kill(child.pid, _SIGNALS[command.how])
                else:
                    unsent += line + b"\n"
            if monotonic() >= next_check:
                excess = excess or processes.excess(_MAX_PROCESSES, job.memory_bytes)
                next_check = monotonic() + _CHECK_SECONDS
            if excess or self._commands.closed:
                os.kill(child.pid, signal.SIGKILL)
            ended, status = os.waitpid(child.pid, os.WNOHANG)
            if ended:
                return status, excess
            sources = [r.descriptor for r in (self._commands, records) if not r.closed]
            readable, writable, _ = select.select(
                [*sources, self._child_ended], [messages] if unsent else [], [], _CHECK_SECONDS
            )
            if self._child_ended in readable:
                os.read(self._child_ended, 4096)
            if records.descriptor in readable:
                self._forward(records)
                if isinstance(job.task, RunTests):
                    select.select([self._child_ended], [], [], _GATHER_SECONDS)
            if self._commands.descriptor in readable:
                self._waiting.extend(self._commands.read())
            if writable:
                sent = len(unsent)
                with suppress(BrokenPipeError):
                    sent = os.write(messages, unsent)
                del unsent[:sent]

    def _forward(self, records: LineReader) -> None:
        lines = records.read()
        if lines:
            write_line(self._replies, b"\n".join(JOB_MARK + line for line in lines))
