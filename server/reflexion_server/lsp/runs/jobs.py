"""Long work as tasks that the server owns: one at a time in each project, and cancellable."""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from lsprotocol import types

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import Event
from reflexion_engine.time_limits import SILENCE_SECONDS
from reflexion_sandbox.errors import Cancelled
from reflexion_server.display.wording import Activity
from reflexion_server.lsp.editor.client import Client, one_line
from reflexion_server.lsp.editor.messages import Ended, RunKind, Running
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.progress import Progress
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.runs.wording import cannot_run

log = logging.getLogger(__name__)
T = TypeVar("T")
_WITHOUT_MODEL = ("run", "changes")
"""The kinds of job that a change of model leaves alone."""


Work = Callable[["Job"], Awaitable[Ending]]


class Job:
    """One piece of long work, with its progress and its ending."""

    def __init__(
        self, job_id: str, kind: RunKind, target: Target, progress: Progress, jobs: "Jobs"
    ) -> None:
        self.id = job_id
        self.kind = kind
        self.target = target
        self.title = one_line(_title(kind, target))
        self.message = ""
        self.activity = Activity()
        self.reported_at = time.monotonic()
        self.progress = progress
        self.cancel = threading.Event()
        self.started = False
        self.is_interrupted = False
        """Whether it was stopped only to start again."""
        self.ends_quietly = False
        self.attempt: asyncio.Future[Ending] | None = None
        self.ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._stopped = asyncio.Event()
        self._jobs = jobs

    def report(self, message: str) -> None:
        self.message, self.reported_at = one_line(message), time.monotonic()
        self._jobs.report(self, self.message)

    def follow(self, event: Event) -> None:
        """Reports the stage that an event of the engine's starts or advances."""
        if self.activity.follow(event):
            self.report(str(self.activity))

    def stop(self) -> None:
        self.is_interrupted = False
        self.cancel.set()
        self._stopped.set()

    def interrupt(self) -> None:
        self.stop()
        self.is_interrupted = True

    def reset(self) -> None:
        self.is_interrupted = self.started = False
        self.cancel.clear()
        self._stopped.clear()

    async def wait(self) -> Ending:
        """The job's ending. Cancelling the wait stops the job, which then winds down by itself."""
        try:
            return await asyncio.shield(self.ending)
        except asyncio.CancelledError:
            self.stop()
            raise

    async def unless_cancelled(
        self, awaitable: Awaitable[T], otherwise: T | None = None
    ) -> T | None:
        waiting = asyncio.ensure_future(awaitable)
        stopped = asyncio.create_task(self._stopped.wait())
        try:
            await asyncio.wait([waiting, stopped], return_when=asyncio.FIRST_COMPLETED)
            return waiting.result() if waiting.done() else otherwise
        finally:
            waiting.cancel()
            stopped.cancel()


class Jobs:
    """The queue of jobs."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._tasks: dict[Job, asyncio.Task[None]] = {}
        self._closed = False

    @property
    def active(self) -> list[Job]:
        return [job for job in self._tasks if job.is_interrupted or not job.cancel.is_set()]

    def start(
        self, kind: RunKind, target: Target, work: Work, token: types.ProgressToken | None = None
    ) -> Job:
        # The id names the run after a restart too.
        job = Job(uuid.uuid4().hex[:12], kind, target, Progress(self._client, token), self)
        if kind == "model":
            ahead = self._make_way_for_model()
        else:
            others = (other for other in self._tasks if other.kind != "model")
            ahead = [other.ending for other in others if other.target.root == target.root]
        self._tasks[job] = asyncio.create_task(self._run(job, work, ahead))
        if self._closed:
            job.stop()
        return job

    def stop(self, chosen: Callable[[Job], bool], quietly: bool = False) -> int:
        jobs = [job for job in self.active if chosen(job)]
        for job in jobs:
            job.ends_quietly = quietly
            job.stop()
        return len(jobs)

    async def close(self, seconds: float) -> None:
        self._closed = True
        self.stop(lambda job: True)
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)

    def report(self, job: Job, message: str) -> None:
        job.progress.report(message)
        if self._client.can.status:
            self._client.send(Running(job.id, job.kind, job.title, message, len(self._tasks)))

    def announce(self, job_id: str, kind: RunKind, target: Target, ending: Ending) -> None:
        message = one_line(ending.message)
        if self._client.can.status:
            about = job_id, kind, one_line(_title(kind, target)), message, len(self._tasks)
            end = ending.status, ending.level, list(ending.actions)
            self._client.send(Ended(*about, *end, setting=ending.setting))
        elif not self._closed:
            self._client.say(ending.level, message)

    def _make_way_for_model(self) -> list[asyncio.Future[Ending]]:
        """Interrupts the jobs that may call a model, since its key is about to change.

        The futures end when none of them is at work.
        """
        self.stop(lambda job: job.kind == "model", quietly=True)
        for job in self.active:
            if job.kind not in _WITHOUT_MODEL:
                job.interrupt()
        return [
            job.attempt for job in self._tasks if job.attempt and job.kind not in _WITHOUT_MODEL
        ]

    async def _run(self, job: Job, work: Work, ahead: list[asyncio.Future[Ending]]) -> None:
        ticking = asyncio.create_task(self._tick(job))
        await job.unless_cancelled(job.progress.begin(job.title))
        while True:
            job.attempt = asyncio.create_task(self._attempt(job, work, ahead))
            ending = await job.attempt
            if not (job.is_interrupted and ending.status == "cancelled"):
                break
            job.reset()
        ticking.cancel()
        del self._tasks[job]
        job.ending.set_result(ending)
        job.progress.end(ending.status.replace("_", " ").capitalize())
        ending = replace(ending, level="quiet") if job.ends_quietly else ending
        self.announce(job.id, job.kind, job.target, ending)

    async def _attempt(self, job: Job, work: Work, ahead: list[asyncio.Future[Ending]]) -> Ending:
        if job.kind not in (*_WITHOUT_MODEL, "model"):
            ahead = [*ahead, *(other.ending for other in self._tasks if other.kind == "model")]
        try:
            ahead = [future for future in ahead if not future.done()]
            job.report("Waiting for another run" if ahead else "Starting")
            if ahead:
                await job.unless_cancelled(asyncio.wait(ahead))
            job.started = True
            return CANCELLED if job.cancel.is_set() else await work(job)
        except Cancelled:
            return CANCELLED
        except CannotRun as error:
            return cannot_run(error.finding, self._client.can)
        except Exception as error:
            log.exception("%s failed", job.title)
            message = f"Internal error: {error!r}. Please report it, with the server's log."
            return Ending("cannot_run", message, "error")

    async def _tick(self, job: Job) -> None:
        """Shows the time passing while a model's call or a slow test sends no event."""
        while True:
            await asyncio.sleep(SILENCE_SECONDS)
            if (silence := time.monotonic() - job.reported_at) >= SILENCE_SECONDS:
                self.report(job, f"{job.message} ({silence:.0f} s)")


def _title(kind: RunKind, target: Target) -> str:
    return {
        "fix": f"Reflexion {target.noun}: {target.label}",
        "run": f"Reflexion run: {target.label}",
        "verify": f"Reflexion check: {target.label}",
        "changes": f"Reflexion verify: {target.folder}" if target.folder else "Reflexion verify",
        "model": "Reflexion: trying the model",
    }[kind]
