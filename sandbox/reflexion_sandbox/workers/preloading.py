"""Has a worker import modules before it forks, so that no job need import them again."""

from collections.abc import Callable, Sequence
from threading import Event

from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.workers.plan import Plan
from reflexion_sandbox.workers.pool import Pool
from reflexion_sandbox.workers.profile import QUICK_SECONDS, ProjectProfile, endings_of
from reflexion_sandbox.workers.worker import Worker

_ALWAYS_NEEDED = ("_reflexion_guest.behaviour.recording", "_reflexion_guest.behaviour.replay")


def preload_standard_modules(worker: Worker, seen: Sequence[str]) -> None:
    """Import Python's and the runner's modules in the background. They are safe to share."""
    new = [name for name in (*seen, *_ALWAYS_NEEDED) if name not in worker.preloaded]
    if new and worker.forks and worker.reusable:
        worker.preload(new)


def preload_libraries(
    profile: ProjectProfile,
    pool: Pool,
    cancel: Event,
    run: Callable[[Plan, Pool, Event], RunReport],
) -> None:
    """Import the project's libraries, and check that a sample of tests still ends the same."""
    if not (profile.forks_agree and profile.preloads and profile.libraries and profile.sample):
        return
    if profile.slow_setup_seconds:  # The check would pay for that set-up once more.
        return
    worker = pool.take(False, cancel)
    try:
        new = [name for name in profile.libraries if name not in worker.preloaded]
        if not worker.forks or worker.has_imported_project:
            profile.preloads = False
        elif new:
            worker.preload(new)
            profile.preloads = worker.wait_until_idle(cancel) and not worker.has_imported_project
    finally:
        pool.give_back(worker, keep=profile.preloads)
    if new and profile.preloads:
        tests = tuple(profile.sample)
        check = RunRequest(tests, first=tests, test_seconds=5 * QUICK_SECONDS, max_failures=9)
        if endings_of(run(Plan.of(check), pool, cancel)) != profile.sample:
            profile.preloads = False
            pool.discard_warm()
