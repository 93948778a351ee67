"""The host's end of one worker process. All that a worker says is treated as untrusted."""

import json
import os
import re
import subprocess
import threading
from binascii import a2b_base64
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import monotonic
from typing import IO, Any

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.guest.wire import JOB_MARK, MAX_LINE_BYTES, WORKER_MARK, Message, encode
from reflexion_sandbox.scratch import remove_tree
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.workers.killing import enclosed, kill_strays, kill_tree
from reflexion_sandbox.workers.worker_spec import WorkerSpec

MAX_OUTPUT_BYTES = 64 << 20
_OUTPUT_HEAD, _OUTPUT_TAIL, _OUTPUT_MARGIN = 10_700, 5300, 8000
_POLL_SECONDS = 0.03
_START_SECONDS = 120.0
_STOP_SECONDS = 5.0
_MAX_WAITING_MESSAGES = 100_000


@dataclass(frozen=True)
class Exit:
    """The end of a job. Every process that it started is gone."""

    code: int | None
    excess: str | None = None
    """The limit for which it was killed, as in "printed more than 64 MB"."""
    left_processes: bool = False


class Worker:
    def __init__(self, spec: WorkerSpec, folder: str, fills_cache: bool) -> None:
        """Returns at once; the process starts in the background."""
        self.spec = spec
        self.pure = True
        """Whether it has imported nothing of the project."""
        self.forks = False
        self.reusable = True
        self.preloaded: set[str] = set()
        self.folder = folder
        self._start = spec.start(folder)
        self.home = self._start.home
        self._output = open(os.path.join(folder, "output"), "a+b", buffering=0)  # noqa: SIM115
        self._messages: SimpleQueue[tuple[bool, Message] | None] = SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self._spawned = threading.Event()
        self._awaited = 1
        """Replies to wait for before it can take a job."""
        self._exit: Exit | None = Exit(0)
        self._excess: str | None = None
        self._fills_cache = fills_cache
        self._trusts_job = False
        # bubblewrap dies with the thread that started it, so that thread lasts as long as it does.
        self._thread = threading.Thread(target=self._attend, name="sandbox worker", daemon=True)
        self._thread.start()

    def wait_until_idle(self, cancel: threading.Event) -> bool:
        """False if it died or hung instead."""
        deadline = monotonic() + _START_SECONDS
        while self._awaited:
            if cancel.is_set():
                raise Cancelled
            try:
                received = self._messages.get(timeout=_POLL_SECONDS)
            except Empty:
                if monotonic() < deadline:
                    continue
                received = None
            if received is None:
                self.reusable = False
                return False
            if received[1].get("kind") in ("ready", "preloaded"):
                self._awaited -= 1
                self.pure = bool(received[1].get("pure"))
                self.forks = bool(received[1].get("forks", self.forks))
        return self._thread.is_alive()

    def start_failure(self) -> SandboxError:
        lines = self.take_output().strip().splitlines()
        reason = clip(lines[-1], 300).rstrip(".") if lines else "it gave no answer"
        return SandboxError(
            f"{self.spec.installation.executable} could not start {self.spec.runner.name} under "
            f"{self.spec.backend.name}: {reason}. Check the `python` setting, or list what "
            "the environment needs from elsewhere in `expose_paths`."
        )

    def preload(self, modules: list[str]) -> None:
        self.preloaded.update(modules)
        self._awaited += 1
        self.command("preload", modules)

    def begin(self, job: Message) -> None:
        self._output.truncate(0)
        self._exit, self._excess = None, None
        self._trusts_job = job["offer_bytecode"]
        self.command("job", job)

    def command(self, verb: str, body: Any = None) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):  # Its death shows as the end of its messages.
                self._process.stdin.write(encode({"do": verb, "body": body}) + b"\n")
                self._process.stdin.flush()

    def receive(self, seconds: float, cancel: threading.Event) -> Message | Exit | None:
        """The job's next message, or its end; None if there is neither in time."""
        deadline = monotonic() + seconds
        while self._exit is None:
            if cancel.is_set():
                raise Cancelled
            if not self._excess and os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_BYTES:
                self._excess = f"printed more than {MAX_OUTPUT_BYTES >> 20} MB"
                return self.stop()
            try:
                timeout = max(0.0, min(_POLL_SECONDS, deadline - monotonic()))
                received = self._messages.get(timeout=timeout)
            except Empty:
                if monotonic() >= deadline:
                    return None
                continue
            if received is None:
                self._lost()
            elif not received[0]:
                return received[1]
            elif received[1].get("kind") == "exited":
                said = received[1]
                self.reusable &= bool(said.get("clean"))
                excess = self._excess or said.get("excess")
                self._exit = Exit(said.get("code"), excess, bool(said.get("left_processes")))
        return self._exit

    def stop(self) -> Exit:
        """End the job, if there is one, and wait until its processes are gone."""
        if self._exit is None and self.forks:
            self.command("stop")
            deadline, never = monotonic() + _STOP_SECONDS, threading.Event()
            while self._exit is None and monotonic() < deadline:
                self.receive(_POLL_SECONDS, never)
        return self._exit or self._lost()

    def take_output(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        self._output.seek(0)
        # More is read than is kept, so that a secret at either cut is still seen whole.
        head, tail = _OUTPUT_HEAD + _OUTPUT_MARGIN, _OUTPUT_TAIL + _OUTPUT_MARGIN
        data = self._output.read(min(size, head))
        self._output.seek(max(size - tail, len(data)))
        data += self._output.read(tail)
        text = self.stable(data.decode(errors="replace").replace("\r\n", "\n"))
        return clip(text, _OUTPUT_HEAD + _OUTPUT_TAIL)

    def stable(self, text: str) -> str:
        """With no scratch paths, which differ from run to run."""
        for path, name in self._start.stable_names.items():
            text = text.replace(path, name)
        return text

    def close(self) -> None:
        self.stop()
        self._kill()
        self._thread.join(_STOP_SECONDS)
        self._output.close()
        remove_tree(self.folder)

    def _lost(self) -> Exit:
        """The worker itself ended, or has to: nobody is left inside to clear up."""
        self.reusable = False
        code = self._kill()
        left = kill_strays(self.folder)
        self._exit = Exit(code, self._excess, left)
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
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # So that its own exit code is not lost to our kill.
        self._messages.put(None)

    def _listen(self, replies: IO[bytes]) -> None:
        while line := replies.readline(MAX_LINE_BYTES):
            own = line.startswith(WORKER_MARK)
            if not own and not line.startswith(JOB_MARK):
                continue
            try:
                message = json.loads(line[len(JOB_MARK) :])
            except (ValueError, RecursionError):
                continue
            if not isinstance(message, dict):
                continue
            if message.get("kind") == "bytecode":
                if own and self._fills_cache and self._awaited:
                    self._store(message, self.spec.library_cache or self.spec.bytecode)
                elif not own and self._trusts_job:
                    self._store(message, self.spec.bytecode)
            elif own or self._messages.qsize() < _MAX_WAITING_MESSAGES:
                self._messages.put((own, message))

    def _store(self, message: Message, cache: str) -> None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            if re.fullmatch(r"[0-9a-f]{32}", message["name"]):
                unfinished = os.path.join(cache, f"new-{os.getpid()}-{threading.get_ident()}")
                with open(unfinished, "wb") as file:
                    file.write(a2b_base64(message["code"]))
                os.replace(unfinished, os.path.join(cache, message["name"]))
