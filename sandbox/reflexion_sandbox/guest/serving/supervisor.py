"""The fork server. It runs each job in a child, then removes every trace of it."""

from __future__ import annotations

import gc
import json
import os
import select
import signal
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import NoReturn

from .. import runners
from ..loading import modules
from ..loading.bytecode import BytecodeCache
from ..wire import JOB_MARK, WORKER_MARK, LineReader, Link, Message, encode, write_line
from . import processes
from .jobs import perform
from .limits import Alarm
from .temporary import TemporaryFolders

_CHECK_SECONDS = 0.25
_MAX_PROCESSES = 512
# Waking the host for each record would cost as much as a quick test does.
_GATHER_SECONDS = 0.02


class Supervisor:
    def __init__(self, commands: LineReader, replies: int, bytecode: BytecodeCache) -> None:
        self._commands = commands
        self._replies = replies
        self._bytecode = bytecode
        self._host = Link(replies, lambda: None, WORKER_MARK)
        self._waiting: deque[Message] = deque()
        self._temporary = TemporaryFolders()
        self._child_ended, self._wake = os.pipe()

    def serve(self, ready: Message) -> NoReturn:
        processes.become_supervisor()
        os.set_blocking(self._wake, False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        try:
            self._host.send(ready)
            while not self._commands.closed:
                self._read_commands()
                while self._waiting:
                    self._obey(self._waiting.popleft())
        finally:
            processes.end_descendants()
            os._exit(0)

    def _read_commands(self) -> None:
        self._waiting.extend(map(json.loads, self._commands.read()))

    def _obey(self, command: Message) -> None:
        if command["do"] == "job":
            self._host.send(self._supervise(command["body"]))
        elif command["do"] == "preload":
            modules.preload(command["body"])
            runners.current().warm()
            self._temporary.clean()
            self._host.send({"kind": "preloaded", "pure": modules.is_pure()})

    def _supervise(self, job: Message) -> Message:
        records, child_writes = os.pipe()
        child_reads, messages = os.pipe()
        gc.freeze()  # Else the child's collector touches, and so copies, every inherited page.
        child = os.fork()
        if child == 0:
            for descriptor in (records, messages):
                os.close(descriptor)
            self._become_job(job, child_reads, child_writes)
        for descriptor in (child_writes, child_reads):
            os.close(descriptor)
        reader = LineReader(records)
        status, excess = self._relay(child, reader, messages, job)
        left = processes.end_descendants(child, patient=status == 0)
        while not reader.closed and select.select([records], [], [], 0)[0]:
            self._forward(reader)
        for descriptor in (records, messages):
            os.close(descriptor)
        return {
            "kind": "exited",
            "code": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status),
            "excess": excess,
            "left_processes": left,
            "clean": self._temporary.clean(),
        }

    def _become_job(self, job: Message, reads: int, writes: int) -> NoReturn:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in (self._commands.descriptor, self._replies, self._child_ended, self._wake):
            os.close(descriptor)
        processes.become_job()
        alarm = Alarm()
        alarm.use_signals()
        incoming = os.fdopen(reads, "rb")

        def receive() -> Message | None:
            message: Message | None = json.loads(incoming.readline() or "null")
            return message

        perform(job, Link(writes, receive), alarm, self._bytecode)

    def _relay(
        self, child: int, records: LineReader, messages: int, job: Message
    ) -> tuple[int, str | None]:
        """Until the child ends: a daemon may hold its pipe open for ever."""
        os.set_blocking(messages, False)
        unsent = bytearray()
        excess = None
        next_check = monotonic() + _CHECK_SECONDS
        while True:
            while self._waiting:
                command = self._waiting.popleft()
                if command["do"] == "message":
                    unsent += encode(command["body"]) + b"\n"
                else:
                    os.kill(child, _SIGNALS[command["do"]])
            if monotonic() >= next_check:
                excess = excess or processes.excess(_MAX_PROCESSES, job["memory_bytes"])
                next_check = monotonic() + _CHECK_SECONDS
            if excess or self._commands.closed:
                os.kill(child, signal.SIGKILL)
            ended, status = os.waitpid(child, os.WNOHANG)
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
                if job["task"] == "tests":
                    select.select([self._child_ended], [], [], _GATHER_SECONDS)
            if self._commands.descriptor in readable:
                self._read_commands()
            if writable:
                sent = len(unsent)
                with suppress(BrokenPipeError):
                    sent = os.write(messages, unsent)
                del unsent[:sent]

    def _forward(self, records: LineReader) -> None:
        lines = records.read()
        if lines:
            write_line(self._replies, b"\n".join(JOB_MARK + line for line in lines))


_SIGNALS = {"interrupt": signal.SIGPROF, "dump": signal.SIGVTALRM, "stop": signal.SIGKILL}
