"""The engine's entry points: one function for each job."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace

from reflexion_engine.causes.experiments import Unpatchable
from reflexion_engine.diagnose.reproduce import baseline_request, checked_run
from reflexion_engine.errors import CannotRun, GaveUp, NeedsConsent, finding_of
from reflexion_engine.events import Emit
from reflexion_engine.findings import Finding, RaiseLimit
from reflexion_engine.hiding.redactor import PLACEHOLDER
from reflexion_engine.models.budget import Budget
from reflexion_engine.pipeline import opening
from reflexion_engine.pipeline.job import Job, Stages
from reflexion_engine.records import Outcome, Status, Task
from reflexion_engine.reporting.run_log import RunLog
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from reflexion_engine.store.runs import RunRecorder
from reflexion_engine.time_limits import POLL_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import function_of
from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.report import RunReport


def fix(
    task: Task,
    settings: Settings,
    *,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None = None,
) -> Outcome:
    """Fixes the task's failing tests.

    Blocks until the run ends. Every ending is an outcome, which is also the last event.
    """
    stages: Stages = _fix_failures
    if task.traceback is not None:
        from reflexion_engine.pipeline.from_traceback import fix_from_traceback

        stages = fix_from_traceback
    return _run_job(stages, task, settings, emit, cancel, session)


def update_tests(
    task: Task,
    settings: Settings,
    *,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None = None,
) -> Outcome:
    """Takes the code to be right, and changes the failing tests to match. It ends as `fix` does."""
    from reflexion_engine.pipeline.updating import update_stale_tests

    return _run_job(update_stale_tests, task, settings, emit, cancel, session, success="updated")


def add_tests(
    task: Task,
    settings: Settings,
    *,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None = None,
) -> Outcome:
    """Adds tests for the survivors of a green change, or of `task.survivor`'s line."""
    from reflexion_engine.pipeline.adding_tests import add_missing_tests

    return _run_job(
        add_missing_tests, task, settings, emit, cancel, session, "added", "nothing_to_add"
    )


def why(
    task: Task,
    settings: Settings,
    *,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None = None,
) -> Outcome:
    """Proves why the task's tests fail, with no model. It ends as `fix` does, with `causes`."""
    return _run_job(_explain_failures, task, settings, emit, cancel, session, success="explained")


def verify(
    task: Task,
    settings: Settings,
    *,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None = None,
) -> Outcome:
    """Judges the working tree's change, or `task.diff`. The task's tests must pass with it.

    It ends as `fix` does, but is not saved: a stop hook's runs would crowd out all others."""
    from reflexion_engine.pipeline.verifying import verify_change

    settings = settings.with_default_limit(math.inf)
    log = RunLog(task, emit, test_env=settings.test_env)
    budget = Budget(settings, log.emit)
    try:
        with _using(session) as session, _stop_signal(cancel, budget) as stop:
            outcome = verify_change(Job(_runnable(task), settings, session, log, budget, stop))
    except Exception as error:
        status, reason = _ending(error, settings, cancel)
        outcome = Outcome("cancelled" if status == "cancelled" else "cannot_run", reason)
    return log.hand_over(outcome)


def run_tests(
    task: Task, settings: Settings, *, cancel: threading.Event, session: Session | None = None
) -> RunReport:
    """Run the task's tests in the sandbox with no patch. Raises CannotRun or Cancelled."""
    return try_tests(task, settings, cancel=cancel, session=session)[0]


def try_tests(
    task: Task, settings: Settings, *, cancel: threading.Event, session: Session | None = None
) -> tuple[RunReport, dict[str, Finding]]:
    """As `run_tests`, and for each test that could not run as it should, what it lacks."""
    from reflexion_engine.diagnose.surroundings import lacks_in

    task, log = _runnable(task), RunLog(task, lambda event: None, test_env=settings.test_env)
    try:
        with _using(session) as session, session.sandbox(task, settings, cancel) as sandbox:
            environment = Environment(sandbox, settings, cancel)
            request = baseline_request(settings, task.tests)
            report = checked_run(environment, replace(request, observe=True))
            return log.hidden((report, lacks_in(environment, report, request)))
    except (CannotRun, SandboxError, OSError) as error:
        raise CannotRun(log.hidden(finding_of(error))) from None


def _runnable(task: Task) -> Task:
    """The task with each test id that holds a hidden secret widened to its whole function."""
    tests = (function_of(test) if PLACEHOLDER.search(test) else test for test in task.tests)
    return replace(task, tests=tuple(dict.fromkeys(tests)))


def _fix_failures(job: Job) -> str | None:
    if not job.task.proposal:
        opening.prepare_models(job)
    with opening.snapshot(job) as environment:
        # Most of the engine loads here, while the sandbox's first worker loads the test runner.
        from reflexion_engine.pipeline.fixing import fix_in

        return fix_in(job, environment)


def _explain_failures(job: Job) -> str | None:
    with opening.snapshot(job) as environment:
        from reflexion_engine.pipeline.explaining import explain_in

        return explain_in(job, environment)


def _run_job(
    stages: Stages,
    task: Task,
    settings: Settings,
    emit: Emit,
    cancel: threading.Event,
    session: Session | None,
    success: Status = "fixed",
    needless: Status = "nothing_to_fix",
) -> Outcome:
    recorder = RunRecorder(task.root)
    log = RunLog(task, emit, recorder.record, recorder.run_id, settings.test_env)
    budget = Budget(settings, log.emit)
    status: Status
    try:
        with _using(session) as session, _stop_signal(cancel, budget) as stop:
            reason = stages(Job(_runnable(task), settings, session, log, budget, stop))
        status = "gave_up" if log.so_far.tests else needless
    except Exception as error:
        status, reason = _ending(error, settings, cancel)
        if isinstance(error, Unpatchable):
            log.explain(error.cause)
        if status == "cancelled":
            return log.finish(status, reason)
        if isinstance(error, NeedsConsent) and not log.so_far.patch:
            return log.finish(status, reason, needs_consent=True)
    # However the run ended, what has been proved is handed over.
    if success == "explained" and log.so_far.causes:
        log.warn(*filter(None, [reason]))
        status, reason = success, None
    elif log.so_far.patch:
        status, reason = ("partial", reason) if log.so_far.remaining else (success, None)
    return log.finish(status, reason)


def _ending(error: Exception, settings: Settings, cancel: threading.Event) -> tuple[Status, str]:
    match error:
        case Cancelled() if cancel.is_set():
            return "cancelled", "Cancelled."
        case Cancelled():
            return "gave_up", _out_of_time(settings)
        case GaveUp():
            return "gave_up", error.finding
    return "cannot_run", finding_of(error)


@contextmanager
def _using(session: Session | None) -> Iterator[Session]:
    with nullcontext(session) if session else closing(Session()) as used:
        yield used


@contextmanager
def _stop_signal(cancel: threading.Event, budget: Budget) -> Iterator[threading.Event]:
    """An event that is set on a cancel and when time runs out, so that both stop any stage."""
    stop = threading.Event()

    def watch() -> None:
        while not cancel.is_set() and budget.seconds_left() and not stop.wait(POLL_SECONDS):
            pass
        stop.set()

    threading.Thread(target=watch, name="reflexion-stop", daemon=True).start()
    try:
        yield stop
    finally:
        stop.set()


def _out_of_time(settings: Settings) -> Finding:
    cause = f"The time limit of {settings.timeout:g} s was reached."
    return Finding.of(cause, RaiseLimit("timeout"))
