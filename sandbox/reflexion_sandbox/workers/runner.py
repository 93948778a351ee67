"""Runs requests on the copy, and learns from unpatched runs how to run the next ones faster."""

import random
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Event, RLock
from time import monotonic

from reflexion_sandbox.errors import SetupFailed
from reflexion_sandbox.guest.wire.jobs import Exited, Job, Launch, RunScript
from reflexion_sandbox.guest.wire.services import Stage, Staged
from reflexion_sandbox.guest.wire.tests import RootOrder, RunTests
from reflexion_sandbox.project_setup import project_file, read_setup
from reflexion_sandbox.report import Follower, RunReport, ScriptReport
from reflexion_sandbox.request import Entry, Files, RunRequest
from reflexion_sandbox.scratch import disk_errors, require_space
from reflexion_sandbox.workers.channel import Channel
from reflexion_sandbox.workers.plan import AsUser, Plan
from reflexion_sandbox.workers.pool import Pool
from reflexion_sandbox.workers.preloading import preload_libraries, preload_standard_modules
from reflexion_sandbox.workers.preparing import Preparations, Prepared, Workshop
from reflexion_sandbox.workers.profile import ProjectProfile
from reflexion_sandbox.workers.staging import await_stage, taken_ports
from reflexion_sandbox.workers.transcript import Transcript
from reflexion_sandbox.workers.worker import Worker
from reflexion_sandbox.workers.worker_spec import WorkerSpec
from reflexion_sandbox.workers.working_folder import folders_wanted
from reflexion_sandbox.workspace.mirror import Mirror

_NO_FILES: Files = {}


class Runner:
    def __init__(self, mirror: Mirror, scratch: str, preparations: Preparations) -> None:
        self._mirror = mirror
        self._preparations = preparations
        self._scratch = scratch
        self._pools: dict[WorkerSpec, Pool] = {}
        self.profile = ProjectProfile()
        self._seed = random.randrange(1, 2**31)
        self._lock = RLock()
        self.remarks: tuple[str, ...] = ()
        self._users = 0
        self._changed: tuple[str, ...] = ()

    def configure(self, spec: WorkerSpec) -> None:
        """Take the spec of a sync. Workers are kept if it is unchanged, else the first starts."""
        is_fixed = bool(spec.django_script) or spec.options.run_from == "."
        self.profile = ProjectProfile(folder=spec.run_from, folder_settled=is_fixed)
        self.remarks = ()
        self._preparations.forget_failures()
        if spec not in self._pools:
            self.close()
            self._pools = {spec: Pool(spec, self._scratch, fills_cache=True)}
        self.spec = self._pools[spec].spec
        self._pool().prepare()

    def twin(self, copy: str) -> "Runner":
        """A runner on a second copy, which can work while this one does."""
        twin = Runner(self._mirror.twin(copy), self._scratch, self._preparations)
        twin.spec, twin._seed = replace(self.spec, copy=copy), self._seed
        twin.profile = ProjectProfile(
            root_order=self.profile.root_order,
            root_order_settled=True,
            folder=self.profile.folder,
            folder_settled=True,
            kept_seed=self.profile.kept_seed,
            numbered=self.profile.numbered,
            import_path=self.profile.import_path,
            setup_seconds=self.profile.setup_seconds,
        )
        return twin

    def run(self, request: RunRequest, cancel: Event, follow: Follower | None = None) -> RunReport:
        try:
            return self._run_plan(Plan.of(request), cancel, follow)
        except SetupFailed as failed:
            return RunReport("aborted", problem=str(failed), failed_setup=failed.step)

    def _run_plan(self, plan: Plan, cancel: Event, follow: Follower | None) -> RunReport:
        started = monotonic()
        pool = self._pool(plan.files, plan.is_blind, self._seed_of(plan))
        if plan.process == "fork" and not plan.is_traced:
            self._preload_libraries(pool, cancel)
        report = self._run(plan, pool, cancel, follow)
        if self.profile.finds_forks_differ(plan, report):
            self._pool().discard_warm()
        if plan.process == "fork":
            pool.prepare()
            if plan.exact_seed is None:
                self._pool(seed=self._users_seed).prepare()
        return replace(report, seconds=monotonic() - started)

    @property
    def _users_seed(self) -> int:
        return self._seed if self.profile.kept_seed is None else self.profile.kept_seed

    def _seed_of(self, plan: Plan) -> int | None:
        if plan.exact_seed is None and isinstance(plan.process, AsUser):
            return self._users_seed + plan.process.seed
        return plan.exact_seed

    def script(self, code: str, files: Files, seconds: float, cancel: Event) -> ScriptReport:
        if self.profile.import_path is None:
            self._run(Plan.of(RunRequest(collect_only=True)), self._pool(), cancel)
        with ExitStack() as stack:
            try:
                job = stack.enter_context(
                    self._job(RunScript(code), files, self._pool(files), cancel)
                )
            except SetupFailed as failed:
                return ScriptReport(str(failed), 1)
            deadline = monotonic() + seconds
            while not isinstance(end := job.receive(deadline - monotonic(), cancel), Exited):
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
            pool = self._pool(files, blind, sealed=sealed)
            if not self._users:
                self._preload_libraries(pool, cancel)
        with self._job(Launch(module), files, pool, cancel, is_blind=blind) as worker:
            yield Channel(worker, cancel)
        pool.prepare()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _pool(
        self,
        patched: Files = _NO_FILES,
        blind: bool = False,
        seed: int | None = None,
        sealed: bool = False,
    ) -> Pool:
        """The workers for such a job. Unless `seed` is given, they have the kept one, or 0."""
        spec = self.spec.sealed() if sealed else self.spec
        # A mount would hide the patch.
        large_files = tuple(file for file in spec.large_files if file[0] not in patched)
        if large_files != spec.large_files:
            spec = replace(spec, large_files=large_files)
        if (path := project_file(spec.options.project)) in patched:
            file = patched[path]
            declared = read_setup(file.data if isinstance(file, Entry) else file)
            spec = replace(spec, setup=declared | spec.options.setup)
        if spec.reaches_services and spec.backend.contained and (blind or self._must_close(spec)):
            spec = spec.closed()
        if seed := self.profile.kept_seed if seed is None else seed:
            spec = replace(spec, seed=seed)
        if spec not in self._pools:
            self._pools[spec] = Pool(spec, self._scratch)
        return self._pools[spec]

    def _must_close(self, spec: WorkerSpec) -> bool:
        """Whether a grant would lead tests to the user's own server, on either side's port."""
        ports = taken_ports(spec, (*spec.setup.services, *self.spec.setup.services))
        if ports:
            remark = (
                f"Your own server has port {ports[0]}, so tests ran with the throwaway services "
                "alone, and without the network that you granted. If they need both, give the "
                "service another port, in `services` and in `test_env`."
            )
            self.remarks = tuple(dict.fromkeys((*self.remarks, remark)))
        return bool(ports)

    def _run(
        self, plan: Plan, pool: Pool, cancel: Event, follow: Follower | None = None
    ) -> RunReport:
        profile = self.profile
        transcript = Transcript(plan, profile.allowances(plan), self._mirror, follow)
        changed: set[str] = set()
        while not transcript.is_over:
            with self._job(
                transcript.remaining_task(),
                plan.files,
                pool,
                cancel,
                is_cold=plan.process != "fork",
                is_blind=plan.is_blind,
                is_bare=plan.is_bare,
                unprepared=plan.unprepared,
            ) as worker:
                transcript.follow(worker, cancel)
                had_libraries = not worker.preloaded.isdisjoint(profile.libraries)
                if plan.process == "fork" and profile.forks_agree:
                    seen = () if plan.files else transcript.survey.standard_modules
                    preload_standard_modules(worker, seen)
            changed.update(self._changed)
        prepared = self._prepared(plan.files, pool, cancel)
        changed.update(path for path in prepared.written if path in self._mirror.snapshot)
        report = replace(transcript.report(), changed_files=tuple(sorted(changed)))
        report = prepared.added_to(report, plan.files)
        if report.ending == "aborted":
            require_space(self._scratch)
        if plan.is_bare:
            return report
        profile.learn(plan, report, transcript, self.spec.guest_copy, had_libraries)
        if report.results and not profile.folder_settled:
            profile.folder_settled = True
            may_guess = not (plan.files or plan.task.as_user)
            if may_guess and (better := self._try_folder(plan, report, pool, cancel)):
                return better
        order = transcript.survey.other_root_order
        if order and not profile.root_order_settled and not plan.files:
            return self._try_root_order(order, plan, report, pool, cancel)
        return report

    @contextmanager
    def _patched(self, files: Files, folders: Collection[str] = ()) -> Iterator[None]:
        """Apply the patch. Launches that are open at once share it; the last restores the copy."""
        with self._lock:
            self._users += 1
            try:
                if self._users == 1:
                    with disk_errors():
                        self._mirror.apply(files, folders)
            except BaseException:
                self._release()
                raise
        try:
            yield
        finally:
            self._release()

    def _release(self) -> None:
        with self._lock, disk_errors():
            self._users -= 1
            if not self._users:
                self._changed, mounts_stand = self._mirror.restore()
                if not mounts_stand:
                    self.close()

    @contextmanager
    def _job(
        self,
        task: RunTests | RunScript | Launch,
        files: Files,
        pool: Pool,
        cancel: Event,
        *,
        is_cold: bool = False,
        is_blind: bool = False,
        is_bare: bool = False,
        unprepared: Collection[str] = (),
    ) -> Iterator[Worker]:
        """A worker that has begun the task, with the patch in force."""
        profile, is_tests = self.profile, isinstance(task, RunTests)
        is_cold = is_cold or not profile.forks_agree
        prepared = self._prepared(files, pool, cancel)
        if prepared.stage and prepared.stage.commands:
            pool = self._closed(pool.spec)  # `prepare` runs again.
        job = Job(
            task,
            profile.folder,
            root_order="none" if is_bare else profile.root_order,
            import_path=() if is_tests else tuple(profile.import_path or ()),
            patched=tuple(path for path in files if path.endswith(".py")),
            offers_bytecode=is_tests and not files,
            memory_bytes=pool.spec.options.memory_mb << 20,
            is_fenced=is_blind and not pool.spec.backend.contained,
            stage=prepared.stage,
            numbered=profile.numbered,
        )
        made = {path: file for path, file in prepared.files.items() if path not in unprepared}
        with (
            self._patched({**files, **made}, prepared.folders),
            self._begun(job, pool, is_cold, cancel) as worker,
        ):
            if job.stage:
                with self._staging():
                    await_stage(worker, job.stage, cancel)
            yield worker

    @contextmanager
    def _staging(self) -> Iterator[None]:
        started = monotonic()
        try:
            yield
        finally:
            self.profile.staging_seconds += monotonic() - started

    @contextmanager
    def _begun(self, job: Job, pool: Pool, is_cold: bool, cancel: Event) -> Iterator[Worker]:
        with disk_errors():
            worker = pool.take(is_cold, cancel)
        try:
            worker.begin(job)
            yield worker
        finally:
            pool.give_back(worker, keep=not is_cold)

    def _prepared(self, files: Files, pool: Pool, cancel: Event) -> Prepared:
        """Raises SetupFailed. `prepare` reaches only the declared services, whatever is granted."""

        def perform(stage: Stage) -> Staged:
            memory = pool.spec.options.memory_mb << 20
            job = Job(RunScript(""), ".", "none", (), (), False, memory, False, stage)
            with self._begun(job, self._closed(pool.spec), False, cancel) as worker:
                return await_stage(worker, stage, cancel)

        workshop = Workshop(self._mirror, self._patched, perform)
        with disk_errors(), self._staging():
            return self._preparations.get(pool.spec, files, workshop, cancel)

    def _closed(self, spec: WorkerSpec) -> Pool:
        spec = replace(spec, seed=0, is_closed=spec.is_closed or spec.reaches_services)
        return self._pools.setdefault(spec, Pool(spec, self._scratch))

    def _preload_libraries(self, pool: Pool, cancel: Event) -> None:
        # The check of the preload needs what the sample of tests had.
        if not pool.spec.is_closed and pool.spec.setup == self.spec.setup:
            preload_libraries(self.profile, pool, cancel, self._run)

    def _try_folder(
        self, plan: Plan, report: RunReport, pool: Pool, cancel: Event
    ) -> RunReport | None:
        """Run again from the tests' own folder, if they failed to find files that are there."""
        profile = self.profile
        wanted = list(folders_wanted(report, self._mirror, profile.folder))
        if not wanted:
            return None
        folder, path = wanted[0]
        self.profile = replace(profile, folder=folder, sample={}, import_path=None)
        other = self._run(plan, pool, cancel)
        is_harmless = all(other.passed(test) for test in report.results if report.passed(test))
        if is_harmless and other.results and not any(folders_wanted(other, self._mirror, folder)):
            remark = (
                f"The tests ran from {folder}/, since they open {path} by a path that starts "
                'there. If they must work from the root, set `run_from = "."`.'
            )
            self.remarks = () if folder == "." else (remark,)
            return other
        self.profile = profile
        return None

    def _try_root_order(
        self, order: RootOrder, plan: Plan, report: RunReport, pool: Pool, cancel: Event
    ) -> RunReport:
        """Run again with the root elsewhere on the path, if imports failed. Keep the better."""
        profile = self.profile
        if not report.import_failures:
            return report
        profile.root_order_settled = True
        self.profile = replace(profile, root_order=order, sample={}, import_path=None)
        other = self._run(plan, pool, cancel)
        if other.ending != "aborted" and other.import_failures < report.import_failures:
            return other
        self.profile = profile
        return report
