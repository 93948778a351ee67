"""The host's end of one worker process. All that a worker says is treated as untrusted."""

import json
import os
import re
import subprocess
import threading
from binascii import a2b_base64
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from time import monotonic
from typing import IO, Any

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.guest.wire import (
    JOB_MARK,
    MAX_LINE_BYTES,
    TAG,
    WORKER_MARK,
    Record,
    encode,
    tag_of,
)
from reflexion_sandbox.guest.wire.jobs import (
    Bytecode,
    Exited,
    Interrupt,
    Job,
    Preload,
    Ready,
    Reply,
)
from reflexion_sandbox.scratch import remove_tree
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.workers.decoding import Decoder, Malformed
from reflexion_sandbox.workers.killing import enclosed, kill_strays, kill_tree
from reflexion_sandbox.workers.time_limits import (
    EXIT_SECONDS,
    GRACE_SECONDS,
    POLL_SECONDS,
    SETUP_SECONDS,
)
from reflexion_sandbox.workers.worker_spec import WorkerSpec

MAX_OUTPUT_BYTES = 64 << 20
_OUTPUT_HEAD, _OUTPUT_TAIL, _OUTPUT_MARGIN = 10_700, 5300, 8000
_MAX_WAITING_MESSAGES = 100_000


class Worker:
    def __init__(self, spec: WorkerSpec, folder: str, fills_cache: bool) -> None:
        """Start the process in the background, and return at once."""
        self.spec = spec
        self.has_imported_project = False
        self.forks = False
        self.reusable = True
        self.preloaded: set[str] = set()
        self.folder = folder
        self._start = spec.start(folder)
        self.home = self._start.home
        self.decoder = Decoder(self._start.stable_names)
        self._output = open(os.path.join(folder, "output"), "a+b", buffering=0)  # noqa: SIM115
        self._messages: SimpleQueue[Reply | dict[str, Any] | None] = SimpleQueue()
        """The worker's replies and the job's unchecked records, then None once it has ended."""
        self._process: subprocess.Popen[bytes] | None = None
        self._spawned = threading.Event()
        self._awaited = 1
        """Replies to wait for before it can take a job."""
        self._exit: Exited | None = Exited(0)
        self._excess: str | None = None
        self._fills_cache = fills_cache
        self._trusts_job = False
        # bubblewrap dies with the thread that started it, so that thread lasts as long as it does.
        self._thread = threading.Thread(target=self._attend, name="sandbox worker", daemon=True)
        self._thread.start()

    def wait_until_idle(self, cancel: threading.Event) -> bool:
        """Wait until it can take a job. False if it died or hung instead."""
        deadline = monotonic() + SETUP_SECONDS
        while self._awaited:
            if cancel.is_set():
                raise Cancelled
            try:
                received = self._messages.get(timeout=POLL_SECONDS)
            except Empty:
                if monotonic() < deadline:
                    continue
                received = None
            if received is None:
                self.reusable = False
                return False
            if isinstance(received, Ready):
                self._awaited -= 1
                self.has_imported_project = received.has_imported_project
                self.forks = received.can_fork
        return self._thread.is_alive()

    def start_failure(self) -> SandboxError:
        lines = self.take_output().strip().splitlines()
        reason = clip(lines[-1], 300).rstrip(".") if lines else "it gave no answer"
        return SandboxError(
            f"{self.spec.installation.executable} could not start {self.spec.runner.name} under "
            f"{self.spec.backend.name}: {reason}. If the environment needs files from "
            "elsewhere, list them in `expose_paths`.",
            setting="python",
        )

    def preload(self, modules: list[str]) -> None:
        self.preloaded.update(modules)
        self._awaited += 1
        self.send(Preload(tuple(modules)))

    def begin(self, job: Job) -> None:
        self._output.truncate(0)
        self._exit, self._excess = None, None
        self._trusts_job = job.offers_bytecode
        self.send(job)

    def send(self, record: Record) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):  # Its death shows as the end of its messages.
                self._process.stdin.write(encode(record) + b"\n")
                self._process.stdin.flush()

    def receive(self, seconds: float, cancel: threading.Event) -> dict[str, Any] | Exited | None:
        """The job's next message, or its end; None if there is neither in time."""
        deadline = monotonic() + seconds
        while self._exit is None:
            if cancel.is_set():
                raise Cancelled
            if not self._excess and os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_BYTES:
                self._excess = f"printed more than {MAX_OUTPUT_BYTES >> 20} MB"
                return self.stop()
            try:
                timeout = max(0.0, min(POLL_SECONDS, deadline - monotonic()))
                received = self._messages.get(timeout=timeout)
            except Empty:
                if monotonic() >= deadline:
                    return None
                continue
            if received is None:
                self._lost()
            elif isinstance(received, dict):
                return received
            elif isinstance(received, Exited):
                self.reusable &= received.is_reusable
                self._exit = replace(received, excess=self._excess or received.excess)
        return self._exit

    def stop(self) -> Exited:
        """End the job, if there is one, and wait until its processes are gone."""
        if self._exit is None and self.forks:
            self.send(Interrupt("kill"))
            deadline, never = monotonic() + EXIT_SECONDS, threading.Event()
            while self._exit is None and monotonic() < deadline:
                self.receive(POLL_SECONDS, never)
        return self._exit or self._lost()

    def take_output(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        self._output.seek(0)
        # More is read than is kept, so that a secret at either cut is still seen whole.
        head, tail = _OUTPUT_HEAD + _OUTPUT_MARGIN, _OUTPUT_TAIL + _OUTPUT_MARGIN
        data = self._output.read(min(size, head))
        self._output.seek(max(size - tail, len(data)))
        data += self._output.read(tail)
        text = self.decoder.stable(data.decode(errors="replace").replace("\r\n", "\n"))
        return clip(text, _OUTPUT_HEAD + _OUTPUT_TAIL)

    def close(self) -> None:
        self.stop()
        self._kill()
        self._thread.join(EXIT_SECONDS)
        self._output.close()
        remove_tree(self.folder)

    def _lost(self) -> Exited:
        """Clear up from outside, since the worker itself has ended or has to."""
        self.reusable = False
        code = self._kill()
        left = kill_strays(self.folder)
        self._exit = Exited(code, self._excess, left)
        return self._exit

    def _kill(self) -> int | None:
        self._spawned.wait()
        process = self._process
        if process is None:
            return None
        kill_tree(process)
        code = process.wait()
        if process.stdin:
            with suppress(OSError):
                process.stdin.close()
        return code

    def _attend(self) -> None:
        try:
            self._process = subprocess.Popen(
                self._start.command,
                env=self._start.variables,
                cwd=os.path.join(self.folder, "tmp"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                start_new_session=hasattr(os, "killpg"),
            )
        except (OSError, ValueError) as error:
            self._output.write(str(error).encode())
        self._spawned.set()
        if self._process and self._process.stdout:
            with enclosed(self._process, self.spec.options.memory_mb << 20):
                self._listen(self._process.stdout)
            self._process.stdout.close()
            # Let it end by itself, so that its exit code is not lost to our kill.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_SECONDS)
        self._messages.put(None)

    def _listen(self, replies: IO[bytes]) -> None:
        while line := replies.readline(MAX_LINE_BYTES):
            if line.startswith((WORKER_MARK, JOB_MARK)):
                with suppress(ValueError, RecursionError, OSError, Malformed):
                    self._accept(json.loads(line[len(JOB_MARK) :]), line.startswith(JOB_MARK))

    def _accept(self, data: object, is_from_job: bool) -> None:
        if not isinstance(data, dict):
            return
        if data.get(TAG) == tag_of(Bytecode):
            bytecode = self.decoder.decode(Bytecode, data)
            if is_from_job and self._trusts_job:
                _store(bytecode, self.spec.bytecode)
            elif not is_from_job and self._fills_cache and self._awaited:
                _store(bytecode, self.spec.library_cache or self.spec.bytecode)
        elif not is_from_job:
            self._messages.put(self.decoder.decode(Reply, data))
        elif self._messages.qsize() < _MAX_WAITING_MESSAGES:
            self._messages.put(data)


def _store(bytecode: Bytecode, cache: str) -> None:
    if re.fullmatch(r"[0-9a-f]{32}", bytecode.name):
        unfinished = os.path.join(cache, f"new-{os.getpid()}-{threading.get_ident()}")
        with open(unfinished, "wb") as file:
            file.write(a2b_base64(bytecode.code))
        os.replace(unfinished, os.path.join(cache, bytecode.name))
