"""The bridge to the engine, which blocks and so works in threads.

The engine is imported here alone, on first use, because `initialize` must not wait for it.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from reflexion_engine.events import Emit, Event
from reflexion_engine.records import Outcome, Task
from reflexion_engine.settings import Settings
from reflexion_sandbox.report import RunReport
from reflexion_server.lsp.editor.models import EditorModels
from reflexion_server.lsp.runs.target import JobName

if TYPE_CHECKING:
    from reflexion_engine.session import Session

T = TypeVar("T")
_IDLE_SECONDS = 15 * 60


class Engine:
    def __init__(self, editor_models: EditorModels) -> None:
        self._editor_models = editor_models
        # The threads outlive each run: a sandbox's processes end with the thread that started them.
        self._threads = ThreadPoolExecutor(max_workers=16, thread_name_prefix="engine")
        self._session: Session | None = None
        self._lock = threading.Lock()
        self._working = 0
        self._rest: asyncio.TimerHandle | None = None

    async def run(
        self, job: JobName, task: Task, settings: Settings, on_event: Emit, cancel: threading.Event
    ) -> Outcome:
        """Runs a job. `on_event` is called on the event loop, in order, before this returns."""
        loop = asyncio.get_running_loop()

        def emit(event: Event) -> None:
            loop.call_soon_threadsafe(on_event, event)

        def work() -> Outcome:
            session = self._load()
            from reflexion_engine import run

            entry: Callable[..., Outcome] = getattr(run, job)
            return entry(task, settings, emit=emit, cancel=cancel, session=session)

        return await self._in_thread(work)

    async def run_tests(self, task: Task, settings: Settings, cancel: threading.Event) -> RunReport:
        """Runs tests with no patch. Raises CannotRun and Cancelled."""

        def work() -> RunReport:
            session = self._load()
            from reflexion_engine.run import run_tests

            return run_tests(task, settings, cancel=cancel, session=session)

        return await self._in_thread(work)

    def call(self, work: Callable[["Session"], T]) -> asyncio.Future[T]:
        """Runs `work` in a thread, where it may import any part of the engine."""
        return self._in_thread(lambda: work(self._load()))

    def remember_lesson(self, root: Path, outcome: Outcome) -> asyncio.Future[None]:
        def work(_: "Session") -> None:
            from reflexion_engine.store import lessons

            lessons.remember(root, outcome)

        return self.call(work)

    def forget_lesson(self, root: Path, outcome: Outcome) -> asyncio.Future[None]:
        def work(_: "Session") -> None:
            from reflexion_engine.store import lessons

            lessons.forget(root, outcome)

        return self.call(work)

    def try_model(self, settings: Settings, cancel: threading.Event) -> asyncio.Future[None]:
        """Checks that the model answers. Raises CannotRun and Cancelled."""

        def work(session: "Session") -> None:
            from reflexion_engine.models.metered import try_model

            try_model(session.client(), settings, cancel)

        return self.call(work)

    def preload(self) -> None:
        self._in_thread(self._load)

    def warm_model(self, settings: Settings) -> None:
        self._in_thread(lambda: self._load().warm(settings))

    def close(self) -> asyncio.Future[None]:
        """Give back the copies and the processes. The next run starts afresh."""
        session, self._session = self._session, None
        work = session.close if session else lambda: None
        return asyncio.wrap_future(self._threads.submit(work))

    def _load(self) -> "Session":
        # Two threads that import the same package at once can each see half of it.
        with self._lock:
            import reflexion_engine.run  # noqa: F401
            from reflexion_engine.session import Session

            self._session = session = self._session or Session(editor_model=self._editor_models)
            return session

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        self._working += 1
        if self._rest:
            self._rest.cancel()
        future = asyncio.wrap_future(self._threads.submit(work))
        future.add_done_callback(self._work_done)
        return future

    def _work_done(self, future: object) -> None:
        self._working -= 1
        if not self._working:
            self._rest = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.close)
