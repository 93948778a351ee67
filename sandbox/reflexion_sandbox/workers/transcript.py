"""One run's tests, followed to their end. A hang or a crash costs a process, not the run."""

import signal
from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import dataclass, field, replace
from sys import intern
from threading import Event
from time import monotonic
from typing import cast

from reflexion_sandbox.guest.serving.limits import TIMED_OUT
from reflexion_sandbox.guest.wire import tests as events
from reflexion_sandbox.guest.wire.jobs import Exited, Interrupt
from reflexion_sandbox.report import (
    CRASH,
    TIMEOUT,
    Ending,
    Failure,
    Follower,
    Obstacle,
    Progress,
    Reading,
    RunReport,
    TestResult,
    Usage,
)
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.workers.decoding import Malformed
from reflexion_sandbox.workers.last_words import describe_exit, dumped_frames, last_line
from reflexion_sandbox.workers.outside import outside_files
from reflexion_sandbox.workers.plan import Plan
from reflexion_sandbox.workers.surroundings import Surroundings
from reflexion_sandbox.workers.time_limits import (
    EXIT_SECONDS,
    GRACE_SECONDS,
    SILENCE_SECONDS,
    Allowances,
)
from reflexion_sandbox.workers.worker import Worker
from reflexion_sandbox.workspace.mirror import Mirror

_FOLLOW_SECONDS = 0.25
_MOST_WATCHED = 64
_MOST_CALLS = 100


@dataclass
class _Process:
    """The state of the process that is being followed."""

    worker: Worker
    surroundings: Surroundings
    started: float = field(default_factory=monotonic)
    current: str | None = None
    current_began: float = 0.0
    is_collecting: bool = True
    is_setting_up: bool = False
    has_overrun: bool = False
    has_progressed: bool = False
    end: events.Ended | None = None
    status_without_failures: int | None = None


class Transcript:
    """Builds a report from the events of as many processes as the run takes."""

    def __init__(
        self, plan: Plan, allowances: Allowances, mirror: Mirror, follow: Follower | None
    ) -> None:
        self.survey = events.Survey()
        self.import_path: tuple[str, ...] | None = None
        self.collection_seconds = self.collection_cpu_seconds = self.setup_seconds = 0.0
        self._plan = plan
        self._allowances = allowances
        self._mirror = mirror
        self._follow = follow
        layers = (plan.written, mirror.snapshot)
        self._files = ChainMap(*(cast(MutableMapping[str, bytes], layer) for layer in layers))
        self._processes = 0
        self._results: dict[str, TestResult] = {}
        outside = frozenset[str]() if plan.task.as_user else None
        self._report = RunReport("aborted", self._results, outside_files=outside)
        self.is_over = False
        self._hung: set[str] = set()
        """The test functions of which a case has timed out."""
        self._found: dict[str, None] = {}
        self._usage: list[Usage] = []
        self._since_usage: list[str] = []

    def report(self) -> RunReport:
        kept = {*self._report.collected}
        deselected = tuple(it for it in self._found if it not in kept)
        return replace(self._report, deselected=deselected, usage=tuple(self._usage))

    def remaining_task(self) -> events.RunTests:
        task = self._plan.task
        budget, most = task.limits.budget_seconds, task.limits.max_failures
        # A file that fails to collect does not count, or it could keep every test from running.
        tests = [result for result in self._results.values() if "::" in result.node_id]
        failed = [result for result in tests if result.outcome == "failed"]
        limits = replace(
            task.limits,
            max_failures=None if most is None else most - len(failed),
            budget_seconds=None if budget is None else budget - sum(it.seconds for it in tests),
            collection_cpu_seconds=self._allowances.collection_cpu_seconds,
            hung=tuple(sorted(self._hung)),
        )
        selection = replace(task.selection, skip=(*self._results, *task.selection.skip))
        return replace(task, selection=selection, limits=limits)

    def follow(self, worker: Worker, cancel: Event) -> None:
        """Read the events of the process that was given `remaining_task()`, until it has ended."""
        self._processes += 1
        self._process = _Process(worker, Surroundings(worker.spec, worker.home, self._mirror))
        exit = self._await_exit(cancel)
        output = worker.take_output()
        self._report = replace(
            self._report,
            output=clip(self._report.output + output, 32000),
            left_processes=self._report.left_processes or exit.left_processes,
        )
        if not self.is_over:
            self._blame_current(exit, output)
            self._note_status(exit)
            self._conclude(exit, output)

    def _await_exit(self, cancel: Event) -> Exited:
        process, worker = self._process, self._process.worker
        interrupts = [Interrupt("report")]
        if worker.forks:
            interrupts.append(Interrupt("dump"))
        deadline, next_call = process.started + SILENCE_SECONDS, process.started + _FOLLOW_SECONDS
        while True:
            received = worker.receive(min(deadline, next_call) - monotonic(), cancel)
            if isinstance(received, Exited):
                return received
            if received is not None:
                try:
                    allowed = self._read(worker.decoder.decode(events.Event, received))
                    if allowed is not None and not process.has_overrun:
                        deadline = monotonic() + allowed
                except Malformed:
                    self._end("aborted", "The test process broke the reporting protocol.")
            if monotonic() >= next_call:
                next_call = monotonic() + _FOLLOW_SECONDS
                if not process.has_overrun and self._is_overdue():
                    deadline = monotonic()
            if self.is_over:
                worker.stop()
            elif monotonic() < deadline:
                continue
            elif interrupts and process.end is None:
                worker.send(interrupts.pop(0))
                process.has_overrun, deadline = True, monotonic() + GRACE_SECONDS
            else:
                never_exited = process.end is not None and self._plan.task.as_user
                self._report = replace(self._report, never_exited=never_exited)
                worker.stop()

    def _is_overdue(self) -> bool:
        """Tell the follower how far the run is, and say whether it wants the test timed out."""
        process = self._process
        if self._follow is None or process.end is not None:
            return False
        is_between = process.is_collecting or process.is_setting_up
        running = None if is_between or process.current in self._results else process.current
        seconds = monotonic() - (process.current_began or process.started)
        answer = self._follow(Progress(self._results, self._report.collected, running, seconds))
        if answer == "stop":
            self._end("stopped")
        return answer == "time_out" and running is not None

    def _read(self, event: events.Event) -> float | None:
        """Take in an event. Returns how long the next may take, or None to keep the deadline."""
        process, report, test_seconds = self._process, self._report, self._plan.test_seconds
        match event:
            case events.Began(node_id, is_file):
                process.current, process.current_began = node_id, monotonic()
                process.is_collecting, process.is_setting_up = is_file, False
                if node_id is not None:
                    return self._allowances.collection_seconds if is_file else self._limit(node_id)
            case events.SetupBegan():
                process.is_setting_up = True
                return max(self._allowances.setup_seconds, test_seconds)
            case events.SetupEnded(seconds):
                self.setup_seconds = max(self.setup_seconds, seconds)
                process.is_setting_up, process.current_began = False, monotonic()
                return test_seconds
            case events.Finished(result, observed):
                self._finished(result, observed)
            case events.Collected():
                self._collected(event)
            case events.Used(functions, is_partial):
                names = tuple(map(intern, functions))
                self._usage.append(Usage(tuple(self._since_usage), names, is_partial))
                self._since_usage.clear()
            case events.Found(ids):
                self._found.update(dict.fromkeys(ids))
            case events.Imported(loaded, bypassed):
                paths = {*report.bypassed, *(path for path in bypassed if path in self._files)}
                loaded = report.loaded | loaded.intersection(self._plan.files)
                self._report = replace(report, loaded=loaded, bypassed=tuple(sorted(paths)))
            case events.Opened(opened, is_complete):
                if report.outside_files is not None:
                    new = outside_files(opened, process.worker.spec, process.worker.folder)
                    files = report.outside_files | new if is_complete else None
                    self._report = replace(report, outside_files=files)
                return None
            case events.Ended():
                if process.end is not None:
                    raise Malformed
                process.end, self.survey = event, event.survey
                if self._processes == 1:
                    self._report = replace(report, covered=event.covered)
                return EXIT_SECONDS if self._plan.task.as_user else GRACE_SECONDS
            case events.Exiting(status_without_failures):
                process.status_without_failures = status_without_failures
                return GRACE_SECONDS
        return max(SILENCE_SECONDS, test_seconds)

    def _finished(self, result: TestResult, observed: events.Observed) -> None:
        obstacles, readings = self._process.surroundings.met(observed, result)
        # A file's obstacles and readings count for all of collection: an earlier file may be the
        # cause.
        if "::" not in result.node_id:
            self._met_in_collection(obstacles, readings)
        self._watched(observed)
        text = self._process.worker.decoder.text
        self._add(
            replace(
                result,
                output=text(result.output),
                reason=text(result.reason),
                calls=result.calls[:_MOST_CALLS],
                obstacles=obstacles,
                readings=readings,
            )
        )

    def _collected(self, event: events.Collected) -> None:
        self._met_in_collection(*self._process.surroundings.met(event.observed))
        self._watched(event.observed)
        self.collection_seconds = max(self.collection_seconds, monotonic() - self._process.started)
        self.collection_cpu_seconds, self.import_path = event.cpu_seconds, event.import_path
        self._report = replace(
            self._report,
            collected=tuple(dict.fromkeys(self._report.collected + event.ids)),
            unmatched=event.unmatched,
            import_lines={**event.lines, **self._report.import_lines},
        )

    def _met_in_collection(
        self, obstacles: tuple[Obstacle, ...], readings: tuple[Reading, ...]
    ) -> None:
        self._report = replace(
            self._report,
            obstacles=tuple(dict.fromkeys(self._report.obstacles + obstacles)),
            readings=tuple(dict.fromkeys(self._report.readings + readings)),
        )

    def _watched(self, observed: events.Observed) -> None:
        if observed.watched:
            watched = (*self._report.watched, *(values.texts for values in observed.watched))
            self._report = replace(self._report, watched=watched[:_MOST_WATCHED])

    def _add(self, result: TestResult) -> None:
        if result.node_id in self._results:
            problem = f"{result.node_id} reported twice, as it does if a forked child returns."
            result = TestResult(result.node_id, "failed", failure=Failure(CRASH, problem))
            self._end("aborted", problem)
        self._results[result.node_id] = result
        self._since_usage.append(result.node_id)
        self._process.has_progressed = True
        if result.timed_out:
            self._hung.add(result.node_id.partition("[")[0])

    def _blame_current(self, exit: Exited, output: str) -> None:
        """Fail the test or the file that the process died in, if it did."""
        process = self._process
        if process.end or process.current is None or process.current in self._results:
            return
        frames = dumped_frames(output, process.worker.spec.root, self._files)
        was_stuck = hasattr(signal, "SIGVTALRM") and exit.code == -signal.SIGVTALRM
        timed_out = process.has_overrun or was_stuck
        kind, message = (TIMEOUT, TIMED_OUT) if timed_out else (CRASH, describe_exit(exit))
        failure = Failure(kind, message, "collect" if process.is_collecting else "call", frames)
        lines = {
            frame.path: frozenset(other.line for other in frames if other.path == frame.path)
            for frame in (frames if self._plan.is_traced else ())
        }
        seconds = monotonic() - process.current_began
        self._add(TestResult(process.current, "failed", seconds, failure, lines=lines))

    def _note_status(self, exit: Exited) -> None:
        """Note the exit status, if one process ran everything as the user's command would."""
        process, task = self._process, self._plan.task
        if not task.as_user or task.selection.skip or task.selection.only or self._processes > 1:
            return
        if self._report.never_exited:
            return
        if process.end and not self._has_tests_left():
            code = process.status_without_failures
            self._report = replace(self._report, exit_code=exit.code if code is None else code)
        was_killed = process.has_overrun or exit.excess or self._hung
        was_cut = task.selection.collect_only or (process.end and process.end.stopped)
        if not (was_killed or was_cut):
            self._report = replace(self._report, own_status=exit.code)

    def _conclude(self, exit: Exited, output: str) -> None:
        """End the run, unless another process should take up the tests that are left."""
        process, end = self._process, self._process.end
        command = process.worker.spec.runner.command
        is_done = (end is not None or not process.is_collecting) and not self._has_tests_left()
        last = self._results.get(process.current or "")
        limits = self.remaining_task().limits
        if end and end.error == "usage" and self._results:
            self._end("finished")  # A conftest.py that fails takes its options with it.
        elif end and end.error == "usage":
            said = [line for line in output.splitlines() if "error:" in line.lower()]
            problem = said[-1].rpartition("error: ")[2] if said else last_line(output)
            self._end("usage_error", f"{command} refused to run: {clip(problem, 300)}")
        elif end and end.error:
            self._end("aborted", f"{command} failed internally: {last_line(output)}")
        elif end and end.stopped:
            self._end("stopped")
        elif is_done and (end or (last and last.outcome == "failed")):
            self._end("finished")
        elif is_done or not process.has_progressed:
            reason = "It ran out of time." if process.has_overrun else describe_exit(exit)
            problem = f"{command} stopped outside any test. {reason} {last_line(output)}"
            self._end("aborted", problem.strip())
        elif any(it is not None and it <= 0 for it in (limits.budget_seconds, limits.max_failures)):
            self._end("stopped")

    def _end(self, ending: Ending, problem: str | None = None) -> None:
        self.is_over = True
        self._report = replace(self._report, ending=ending, problem=problem or self._report.problem)

    def _has_tests_left(self) -> bool:
        selection = self._plan.task.selection
        waiting = {*self._report.collected} - self._results.keys() - {*selection.skip}
        return bool(waiting) and not selection.collect_only

    def _limit(self, node_id: str) -> float:
        shorter = self._plan.task.limits.repeat_timeout_seconds
        if shorter is not None and "[" in node_id and node_id.partition("[")[0] in self._hung:
            return min(shorter, self._plan.test_seconds)
        return self._plan.test_seconds
