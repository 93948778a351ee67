"""Runs requests on the copy, and learns from unpatched runs how to run the next ones faster."""

import errno
import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, RLock
from time import monotonic

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.wire import Message
from reflexion_sandbox.report import Follower, RunReport, ScriptReport
from reflexion_sandbox.request import Files, RunRequest
from reflexion_sandbox.workers.channel import Channel
from reflexion_sandbox.workers.habits import QUICK_SECONDS, Habits, endings_of
from reflexion_sandbox.workers.pool import Pool
from reflexion_sandbox.workers.transcript import Transcript
from reflexion_sandbox.workers.worker import Exit, Worker
from reflexion_sandbox.workers.worker_spec import WorkerSpec
from reflexion_sandbox.workers.working_folder import folders_wanted
from reflexion_sandbox.workspace.mirror import Mirror

_ALWAYS_NEEDED = (
    "_reflexion_guest.behaviour.recording",
    "_reflexion_guest.behaviour.replay",
)
_LEAST_FREE_BYTES = 2**20


class Runner:
    def __init__(self, mirror: Mirror, scratch: str) -> None:
        self._mirror = mirror
        self._scratch = scratch
        self._pools: dict[WorkerSpec, Pool] = {}
        self.habits = Habits()
        self._seed = random.randrange(1, 2**31)
        self._lock = RLock()
        self.remarks: tuple[str, ...] = ()
        self._users = 0
        self._changed: tuple[str, ...] = ()

    def configure(self, spec: WorkerSpec) -> None:
        """Workers are kept if nothing has changed. Else the first one starts."""
        is_fixed = bool(spec.django_script) or spec.options.run_from == "."
        self.habits = Habits(folder=spec.run_from, folder_settled=is_fixed)
        self.remarks = ()
        if spec not in self._pools:
            self.close()
            self._pools = {spec: Pool(spec, self._scratch, fills_cache=True)}
        self.spec = self._pools[spec].spec
        self._pool().prepare()

    def twin(self, copy: str) -> "Runner":
        """A runner on a second copy, which can work while this one does."""
        twin = Runner(self._mirror.twin(copy), self._scratch)
        twin.spec, twin._seed = replace(self.spec, copy=copy), self._seed
        twin.habits = Habits(self.habits.root_order, True, self.habits.folder, True)
        return twin

    def run(self, request: RunRequest, cancel: Event, follow: Follower | None = None) -> RunReport:
        started = monotonic()
        request = replace(request, cold=request.cold or request.as_user)
        pool = self._pool(request.blind, request.seed if request.as_user else None)
        if not (request.cold or request.trace):
            self._preload_libraries(pool, cancel)
        report = self._run(request, pool, cancel, follow)
        self._compare_warm_and_cold(request, report)
        if not request.cold:
            pool.prepare()
            self._pool(seed=0).prepare()
        return replace(report, seconds=monotonic() - started)

    def script(self, code: str, files: Files, seconds: float, cancel: Event) -> ScriptReport:
        if self.habits.import_path is None:
            self._run(RunRequest(collect_only=True), self._pool(), cancel)
        with (
            self._patched(files),
            self._job({"task": "script", "code": code}, files, self._pool(), cancel) as job,
        ):
            deadline = monotonic() + seconds
            while not isinstance(end := job.receive(deadline - monotonic(), cancel), Exit):
                if monotonic() >= deadline:
                    job.stop()
                    return ScriptReport(job.take_output(), None)
            note = f"\nKilled because it {end.excess}.\n" if end.excess else ""
            return ScriptReport(job.take_output() + note, end.code)

    @contextmanager
    def launch(
        self, module: str, files: Files, cancel: Event, blind: bool, sealed: bool
    ) -> Iterator[Channel]:
        with self._lock:
            pool = self._pool(blind, sealed=sealed)
            if not self._users:
                self._preload_libraries(pool, cancel)
        task = {"task": "launch", "module": module, "blind": blind}
        with self._patched(files), self._job(task, files, pool, cancel) as worker:
            yield Channel(worker, cancel)
        pool.prepare()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _pool(self, blind: bool = False, seed: int | None = None, sealed: bool = False) -> Pool:
        """`seed` is that of a run as the user's."""
        spec = self.spec.sealed() if sealed else self.spec
        if blind and spec.reaches_services and spec.backend.contained:
            spec = spec.closed()
        if seed is not None:
            spec = replace(spec, seed=self._seed + seed)
        if spec not in self._pools:
            self._pools[spec] = Pool(spec, self._scratch)
        return self._pools[spec]

    def _run(
        self, request: RunRequest, pool: Pool, cancel: Event, follow: Follower | None = None
    ) -> RunReport:
        habits = self.habits
        transcript = Transcript(request, habits.limits(request), self._mirror, follow)
        changed: set[str] = set()
        while not transcript.is_over:
            job = transcript.job() | ({"root_order": "none"} if request.bare else {})
            files = request.files
            with self._patched(files), self._job(job, files, pool, cancel, request.cold) as worker:
                transcript.follow(worker, cancel)
                plain = worker.preloaded.isdisjoint(habits.libraries)
                self._preload_standard_modules(worker, transcript, request)
            changed.update(self._changed)
        report = replace(transcript.report(), changed_files=tuple(sorted(changed)))
        if report.ending == "aborted":
            _require_space(self._scratch)
        if request.bare:
            return report
        habits.learn(request, report, transcript, self.spec.guest_copy, plain)
        if report.results and not habits.folder_settled:
            habits.folder_settled = True
            if not request.files and (better := self._try_folder(request, report, pool, cancel)):
                return better
        order = transcript.survey.other_root_order
        if order and not habits.root_order_settled and not request.files:
            return self._try_root_order(order, request, report, pool, cancel)
        return report

    @contextmanager
    def _patched(self, files: Files) -> Iterator[None]:
        """Launches that are open at once share one patch; the last to end restores the copy."""
        with self._lock:
            self._users += 1
            try:
                if self._users == 1:
                    with _disk_errors():
                        self._mirror.apply(files)
            except BaseException:
                self._release()
                raise
        try:
            yield
        finally:
            self._release()

    def _release(self) -> None:
        with self._lock, _disk_errors():
            self._users -= 1
            if not self._users:
                self._changed, mounts_stand = self._mirror.restore()
                if not mounts_stand:
                    self.close()

    @contextmanager
    def _job(
        self,
        task: Message,
        files: Files,
        pool: Pool,
        cancel: Event,
        cold: bool = False,
    ) -> Iterator[Worker]:
        habits = self.habits
        cold = cold or not habits.warm
        with _disk_errors():
            worker = pool.take(cold, cancel)
        try:
            worker.begin(
                {
                    "root_order": habits.root_order,
                    "folder": habits.folder,
                    "import_path": [] if task["task"] == "tests" else habits.import_path or [],
                    "patched": [path for path in files if path.endswith(".py")],
                    "offer_bytecode": not files and task["task"] == "tests",
                    "memory_bytes": worker.spec.options.memory_mb << 20,
                    "fenced": task.get("blind") and not pool.spec.backend.contained,
                    **task,
                }
            )
            yield worker
        finally:
            pool.give_back(worker, keep=not cold)

    def _preload_standard_modules(
        self, worker: Worker, transcript: Transcript, request: RunRequest
    ) -> None:
        """Those of Python and the runner are safe to share, so they load in the background."""
        if not (worker.forks and worker.reusable) or request.cold or not self.habits.warm:
            return
        seen = () if request.files else transcript.survey.standard_modules
        new = [name for name in (*seen, *_ALWAYS_NEEDED) if name not in worker.preloaded]
        if new:
            worker.preload(new)

    def _preload_libraries(self, pool: Pool, cancel: Event) -> None:
        """Libraries may depend on what the project did before importing them, so check."""
        habits = self.habits
        if not (habits.warm and habits.preloads and habits.libraries and habits.witnesses):
            return
        # The check would pay for slow set-up once more, and needs what the witnesses had.
        if habits.slow_setup_seconds or pool.spec.is_closed:
            return
        worker = pool.take(False, cancel)
        try:
            new = [name for name in habits.libraries if name not in worker.preloaded]
            if not (worker.forks and worker.pure):
                habits.preloads = False
                return
            if new:
                worker.preload(new)
                habits.preloads = worker.wait_until_idle(cancel) and worker.pure
        finally:
            pool.give_back(worker, keep=habits.preloads)
        if new and habits.preloads:
            tests = tuple(habits.witnesses)
            check = RunRequest(tests, first=tests, test_seconds=5 * QUICK_SECONDS, max_failures=9)
            if endings_of(self._run(check, pool, cancel)) != habits.witnesses:
                habits.preloads = False
                pool.discard_warm()

    def _compare_warm_and_cold(self, request: RunRequest, report: RunReport) -> None:
        habits, endings = self.habits, endings_of(report)
        if not request.cold:
            habits.last_warm = (request.files, endings)
        elif habits.last_warm and habits.last_warm[0] == request.files:
            warm = habits.last_warm[1]
            if any(warm.get(node_id, ending) != ending for node_id, ending in endings.items()):
                habits.warm = False
                self._pool().discard_warm()

    def _try_folder(
        self, request: RunRequest, report: RunReport, pool: Pool, cancel: Event
    ) -> RunReport | None:
        """Some tests work only from their own folder, which is where their authors run them."""
        habits = self.habits
        wanted = list(folders_wanted(report, self._mirror, habits.folder))
        if not wanted:
            return None
        folder, path = wanted[0]
        self.habits = replace(habits, folder=folder, witnesses={}, import_path=None)
        other = self._run(request, pool, cancel)
        is_harmless = all(other.passed(test) for test in report.results if report.passed(test))
        if is_harmless and other.results and not any(folders_wanted(other, self._mirror, folder)):
            self.remarks = (
                f"The tests ran from {folder}/, since they open {path} by a path that starts "
                'there. If they must work from the root, set `run_from = "."`.',
            ) * (folder != ".")
            return other
        self.habits = habits
        return None

    def _try_root_order(
        self, order: str, request: RunRequest, report: RunReport, pool: Pool, cancel: Event
    ) -> RunReport:
        """Some projects import only under bare `pytest`, and some only under `python -m pytest`."""
        habits = self.habits
        if not _import_failures(report):
            return report
        habits.root_order_settled = True
        self.habits = replace(habits, root_order=order, witnesses={}, import_path=None)
        other = self._run(request, pool, cancel)
        if other.ending != "aborted" and _import_failures(other) < _import_failures(report):
            return other
        self.habits = habits
        return report


def _require_space(folder: str) -> None:
    """On a full disk the runner cannot even write down why it stopped."""
    with _disk_errors():
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device")


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free some space, or point TMPDIR elsewhere"
        raise SandboxError(f"Cannot write in the sandbox: {error}. {remedy}.") from error


def _import_failures(report: RunReport) -> int:
    failures = (result.failure for result in report.failed if result.failure)
    return sum(
        failure.exception in ("ImportError", "ModuleNotFoundError")
        or (failure.exception == "AttributeError" and "module '" in failure.message)
        for failure in failures
    )
