"""The bridge to the engine, which blocks and so works in threads."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from reflexion_engine import run
from reflexion_engine.events import Emit, Event
from reflexion_engine.records import Outcome, Task
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from reflexion_server.lsp.editor.models import EditorModels
from reflexion_server.lsp.runs.target import JobName

T = TypeVar("T")
_IDLE_SECONDS = 15 * 60


class Engine:
    """The engine's threads, and a session that is given back when they have long been idle."""

    def __init__(self, editor_models: EditorModels) -> None:
        self.session = Session(editor_models)
        self._editor_models = editor_models
        # The threads outlive each run: a sandbox's processes end with the thread that started them.
        self._threads = ThreadPoolExecutor(max_workers=16, thread_name_prefix="engine")
        self._working = 0
        self._rest: asyncio.TimerHandle | None = None

    async def run(
        self, job: JobName, task: Task, settings: Settings, on_event: Emit, cancel: threading.Event
    ) -> Outcome:
        """Runs a job. `on_event` is called on the event loop, in order, before this returns."""
        loop = asyncio.get_running_loop()

        def emit(event: Event) -> None:
            loop.call_soon_threadsafe(on_event, event)

        entry: Callable[..., Outcome] = partial(getattr(run, job), emit=emit, cancel=cancel)
        return await self.call(lambda: entry(task, settings, session=self.session))

    def call(self, work: Callable[[], T]) -> asyncio.Future[T]:
        self._working += 1
        if self._rest:
            self._rest.cancel()
        future = asyncio.wrap_future(self._threads.submit(work))
        future.add_done_callback(self._work_done)
        return future

    def close(self) -> asyncio.Future[None]:
        """Gives back the copies and the processes. The next run starts afresh."""
        old, self.session = self.session, Session(self._editor_models)
        return asyncio.wrap_future(self._threads.submit(old.close))

    def _work_done(self, future: object) -> None:
        self._working -= 1
        if not self._working:
            self._rest = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.close)
