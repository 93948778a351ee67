"""The engine's end of the litellm worker.

litellm takes seconds to import, writes to stdout and blocks, so it lives in a process of its own.
"""

import contextlib
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import TypeVar

from reflexion_engine.errors import CannotRun
from reflexion_engine.models.base import (
    CallFailure,
    CancelCheck,
    Completion,
    Endpoint,
    ModelFacts,
    Request,
)
from reflexion_engine.store.codec import decode, encode
from reflexion_engine.time_limits import POLL_SECONDS

_Answer = TypeVar("_Answer")

_LITELLM_SWITCHES = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Any other mode loads the nearest .env file.
    "LITELLM_LOG": "ERROR",
    "LITELLM_RUST": "false",  # Its own HTTP client would hide responses from us.
    "PYTHON_DOTENV_DISABLED": "1",
}


class HostedClient:
    """The client for litellm's models. It is thread-safe, and replaces a worker that died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: _Worker | None = None

    def start(self) -> None:
        """Begin loading litellm, without waiting for it."""
        self._running()

    def ready(self) -> bool:
        worker = self._worker
        return worker is not None and worker.loaded.is_set() and worker.alive()

    def close(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def describe(self, endpoint: Endpoint, check: CancelCheck) -> ModelFacts | CallFailure:
        return self._running().call("describe", endpoint, ModelFacts, check)

    def complete(self, request: Request, check: CancelCheck) -> Completion | CallFailure:
        return self._running().call("complete", request, Completion, check)

    def _running(self) -> "_Worker":
        with self._lock:
            if self._worker and not self._worker.alive():
                self._worker.stop()
                self._worker = None
            self._worker = self._worker or _Worker()
            return self._worker


class _Worker:
    """The worker's process. It exits when its stdin closes, so it dies with this one."""

    def __init__(self) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "reflexion_engine.models.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=Path(__file__).parent,
                env=_worker_environment(),
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRun(f"The model's process did not start ({error}). Try again.") from error
        self.loaded = threading.Event()
        self._load_error = ""
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[tuple[bool, object]]] = {}
        # Written by a thread, since a full pipe must not keep a caller from seeing a cancel.
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, name="model-reader", daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, name="model-writer", daemon=True).start()

    def alive(self) -> bool:
        return self._reader.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._outbox.put(None)
        self._process.wait()

    def call(
        self, verb: str, body: object, kind: type[_Answer], check: CancelCheck
    ) -> _Answer | CallFailure:
        number = next(self._numbers)
        answers = self._waiting[number] = queue.SimpleQueue()
        self._send(number, verb, body)
        try:
            while self.alive() or not answers.empty():
                check()
                with contextlib.suppress(queue.Empty):
                    failed, answer = answers.get(timeout=POLL_SECONDS)
                    return decode(CallFailure, answer) if failed else decode(kind, answer)
        except BaseException:
            self._send(number, "cancel", None)
            raise
        finally:
            del self._waiting[number]
        if self._load_error:
            raise CannotRun(f"litellm did not load ({self._load_error}). Reinstall reflexion-lsp.")
        return CallFailure("WorkerStopped", "the process that calls the model stopped")

    def _send(self, number: int, verb: str, body: object) -> None:
        self._outbox.put(json.dumps([number, verb, encode(body)]).encode() + b"\n")

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                try:
                    number, verb, body = json.loads(line)
                except (ValueError, TypeError):
                    continue  # Printed by a sitecustomize, before the worker took over stdout.
                if verb == "loaded":
                    self.loaded.set()
                elif verb == "broken":
                    self._load_error = body
                elif answers := self._waiting.get(number):
                    answers.put((verb == "failure", body))


def _worker_environment() -> dict[str, str]:
    """The worker's variables. The user's project is left off PYTHONPATH, lest it shadow litellm."""
    entries = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    libraries = (
        str(entry.absolute())
        for entry in entries
        if entry.name.endswith("-packages") or any(entry.glob("reflexion_*/py.typed"))
    )
    return os.environ | _LITELLM_SWITCHES | _proxies() | {"PYTHONPATH": os.pathsep.join(libraries)}


def _proxies() -> dict[str, str]:
    """The proxy variables, with this machine exempt: a proxy cannot reach a server here.

    Once `no_proxy` is set, Python ignores the proxies of macOS and Windows, so those are passed on.
    """
    from urllib.request import getproxies

    proxies = {f"{scheme}_proxy": address for scheme, address in getproxies().items()}
    direct = proxies.get("no_proxy", "")
    direct = direct if direct == "*" else f"localhost,127.0.0.1,{direct}".rstrip(",")
    return proxies | {"no_proxy": direct, "NO_PROXY": direct}
