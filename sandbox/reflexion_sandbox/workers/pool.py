"""Workers that start alike: warm ones that are used again, and a spare that has run nothing."""

import tempfile
from threading import Event, RLock

from reflexion_sandbox.workers.worker import Worker
from reflexion_sandbox.workers.worker_spec import WorkerSpec


class Pool:
    def __init__(self, spec: WorkerSpec, scratch: str, fills_cache: bool = False) -> None:
        self.spec = spec
        self._scratch = scratch
        self._lock = RLock()
        self._warm: list[Worker] = []
        self._spare: Worker | None = None
        self._everyone: set[Worker] = set()
        self._fills_cache = fills_cache
        self._starts_early = True
        """Whether a worker may start before the patch is written: not if it imports the project."""

    def prepare(self) -> None:
        """Start a worker for the next job, unless one is waiting."""
        with self._lock:
            if not self._warm and self._spare is None and self._starts_early:
                self._spare = self._start()

    def take(self, cold: bool, cancel: Event) -> Worker:
        """An idle worker. Call it with the patch in place, and hand the worker to `give_back`."""
        while True:
            with self._lock:
                if self._warm and not cold:
                    worker, early = self._warm.pop(), True
                elif self._spare is not None:
                    worker, early, self._spare = self._spare, True, None
                else:
                    worker, early = self._start(), False
            try:
                alive = worker.wait_until_idle(cancel)
            except BaseException:
                self.discard(worker)
                raise
            if alive and worker.has_imported_project and not worker.preloaded:
                self._starts_early = False
            if alive and not (early and worker.has_imported_project):
                return worker
            failure = None if early else worker.start_failure()
            self.discard(worker)
            if failure:
                raise failure

    def give_back(self, worker: Worker, keep: bool) -> None:
        worker.stop()
        with self._lock:
            if keep and worker.reusable and worker.forks and not worker.has_imported_project:
                self._warm.append(worker)
                return
        self.discard(worker)

    def discard(self, worker: Worker) -> None:
        with self._lock:
            if worker not in self._everyone:
                return
            self._everyone.remove(worker)
        worker.close()

    def discard_warm(self) -> None:
        while self._warm:
            self.discard(self._warm.pop())

    def close(self) -> None:
        with self._lock:
            self._warm, self._spare = [], None
            for worker in list(self._everyone):
                self.discard(worker)

    def _start(self) -> Worker:
        folder = tempfile.mkdtemp(prefix="", dir=self._scratch)
        # Only the first is sure to start before any patch has been written.
        worker = Worker(self.spec, folder, self._fills_cache)
        self._fills_cache = False
        self._everyone.add(worker)
        return worker
