"""One request's tests, followed to their end. A hang or a crash costs a process, not the run."""

import signal
from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import dataclass, replace
from threading import Event
from time import monotonic
from typing import cast

from reflexion_sandbox.guest.runners import INTERNAL_ERROR, USAGE_ERROR
from reflexion_sandbox.guest.serving.limits import TIMED_OUT
from reflexion_sandbox.guest.watching.opened import TOO_MANY
from reflexion_sandbox.guest.wire import Message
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
)
from reflexion_sandbox.request import Entry, RunRequest
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.workers import records
from reflexion_sandbox.workers.outside import outside_files
from reflexion_sandbox.workers.surroundings import Surroundings
from reflexion_sandbox.workers.worker import Exit, Worker
from reflexion_sandbox.workspace.mirror import Mirror

_BETWEEN_TESTS_SECONDS = 60.0
_AFTER_THE_END_SECONDS = 2.0
_SECONDS_TO_EXIT = 10.0
_FOLLOW_SECONDS = 0.25
# What is sent to a job that overruns, in turn, and how long it then has.
_ESCALATION = (("interrupt", 2.0), ("dump", 1.0))


@dataclass(frozen=True)
class Limits:
    collection_seconds: float
    """For importing one file."""
    setup_seconds: float
    """For one piece of set-up that several tests share."""
    collection_cpu_seconds: float | None = None


@dataclass(frozen=True)
class Survey:
    """What a run that reached its end found out about imports."""

    standard_modules: tuple[str, ...] = ()
    library_modules: tuple[str, ...] = ()
    other_root_order: str | None = None


class Transcript:
    def __init__(
        self, request: RunRequest, limits: Limits, mirror: Mirror, follow: Follower | None
    ) -> None:
        self.survey = Survey()
        self.import_path: list[str] | None = None
        self.collection_seconds = self.collection_cpu_seconds = self.setup_seconds = 0.0
        self._mirror = mirror
        self._follow = follow
        self._processes = 0
        self._request = request
        self._limits = limits
        written = {
            path: file.data if isinstance(file, Entry) else file
            for path, file in request.files.items()
            if file is not None
        }
        layers = (written, mirror.snapshot)
        self._files = ChainMap(*(cast(MutableMapping[str, bytes], layer) for layer in layers))
        self._report = RunReport("finished")
        self._results: dict[str, TestResult] = {}
        self._hung: set[str] = set()
        """The test functions of which a case has timed out."""
        self._found: list[str] = []
        self._opened: set[str] = set()
        self._standard_library: list[str] = []
        self._status_without_failures: int | None = None
        self._ending: Ending | None = None
        # The process that is being followed:
        self._current: str | None = None
        self._collecting = True
        self._setting_up = False
        self._began = self._started = 0.0
        self._end: Message | None = None

    @property
    def is_over(self) -> bool:
        return self._ending is not None

    def report(self) -> RunReport:
        kept = {*self._report.collected}
        return replace(
            self._report,
            ending=self._ending or "aborted",
            results=self._results,
            deselected=tuple(test for test in dict.fromkeys(self._found) if test not in kept),
        )

    def job(self) -> Message:
        """What remains to be done."""
        request, watch = self._request, self._request.watch
        budget, most = request.budget_seconds, request.max_failures
        return {
            "task": "tests",
            "tests": request.tests,
            "first": request.first,
            "done": [*self._results, *request.skip],
            "as_user": request.as_user,
            "observe": request.observe,
            "blind": request.blind,
            "collect_only": request.collect_only,
            "trace": request.trace,
            "last": request.last,
            "cover": request.cover,
            "watch": watch and vars(watch),
            "max_failures": None if most is None else most - self._failures(),
            "budget_seconds": None if budget is None else budget - self._seconds(),
            "test_cpu_seconds": request.test_cpu_seconds,
            "collect_cpu_seconds": self._limits.collection_cpu_seconds,
            "repeat_timeout_seconds": request.repeat_timeout_seconds,
            "hung": sorted(self._hung),
        }

    def follow(self, worker: Worker, cancel: Event) -> None:
        """Until the process that was given `job()` has ended."""
        known = len(self._results)
        self._current, self._collecting, self._end = None, True, None
        self._began = self._started = monotonic()
        self._processes += 1
        self._command = worker.spec.runner.command
        self._decoder = records.Decoder(worker.stable)
        self._surroundings = Surroundings(worker.spec, worker.home, self._mirror)
        deadline = self._started + _BETWEEN_TESTS_SECONDS
        steps = list(_ESCALATION)
        next_call = self._started + _FOLLOW_SECONDS
        while True:
            received = worker.receive(min(deadline, next_call) - monotonic(), cancel)
            if isinstance(received, Exit):
                break
            is_in_time = len(steps) == len(_ESCALATION)
            if received is not None:
                try:
                    allowed = self._read(received)
                except records.MALFORMED:
                    self._abort("The test process broke the reporting protocol.")
                if is_in_time and not self.is_over:
                    deadline = monotonic() + allowed
            if monotonic() >= next_call:
                next_call = monotonic() + _FOLLOW_SECONDS
                if is_in_time and self._is_overdue():
                    deadline = monotonic()
            if self.is_over:
                worker.stop()
            elif monotonic() < deadline:
                continue
            elif steps and self._end is None and (worker.forks or is_in_time):
                verb, grace = steps.pop(0)
                worker.command(verb)
                deadline = monotonic() + grace
            else:
                never_exited = self._end is not None and self._request.as_user
                self._report = replace(self._report, never_exited=never_exited)
                worker.stop()
        output = worker.take_output()
        self._report = replace(
            self._report,
            output=clip(self._report.output + output, 32000),
            left_processes=self._report.left_processes or received.left_processes,
        )
        if self._request.as_user:
            files = outside_files(self._opened, worker.spec, worker.folder, self._standard_library)
            known_files = None if TOO_MANY in self._opened else frozenset(files)
            self._report = replace(self._report, outside_files=known_files)
        if not self.is_over:
            overran = len(steps) < len(_ESCALATION)
            self._conclude(received, overran, output, worker.spec.root, known)

    def _is_overdue(self) -> bool:
        """Tells the follower how far the run is, and heeds its answer."""
        if self._follow is None or self._end is not None:
            return False
        is_test = not (self._collecting or self._setting_up or self._current in self._results)
        running, planned = self._current if is_test else None, self._report.collected
        answer = self._follow(Progress(self._results, planned, running, monotonic() - self._began))
        if answer == "stop":
            self._ending = "stopped"
        return answer == "time_out" and running is not None

    def _read(self, record: Message) -> float:
        """Returns how long the next record may take."""
        kind, report, decoder = record["kind"], self._report, self._decoder
        if watched := tuple(map(decoder.values, record.get("watched", ()))):
            self._report = report = replace(report, watched=(*report.watched, *watched)[:64])
        self._opened.update(map(str, record.get("opened", ())))
        if "loaded" in record:
            self._standard_library = list(map(str, record["standard_library"]))
            loaded = frozenset(record["loaded"]) & self._request.files.keys()
            self._report = report = replace(report, loaded=report.loaded | frozenset(loaded))
        if "bypassed" in record:
            bypassed = {*report.bypassed, *(p for p in record["bypassed"] if p in self._files)}
            self._report = report = replace(report, bypassed=tuple(sorted(bypassed)))
        if kind == "begin":
            self._current, self._began = record["id"] and str(record["id"]), monotonic()
            self._collecting = bool(record["collecting"])
            self._setting_up = False
            if self._current is not None:
                return self._limit(self._current)
        elif kind == "setup":
            self._setting_up = True
            return max(self._limits.setup_seconds, self._request.test_seconds)
        elif kind == "setup_done":
            self.setup_seconds = max(self.setup_seconds, float(record["seconds"]))
            self._setting_up, self._began = False, monotonic()
            return self._request.test_seconds
        elif kind == "result":
            self._add(self._result(record))
        elif kind == "collected":
            self._collected(record)
        elif kind == "end" and self._end is None:
            self._end = {"exit_code": int(record["exit_code"]), "stopped": record["stopped"]}
            if record["covered"] is not None and self._processes == 1:
                self._report = replace(report, covered=records.lines({"lines": record["covered"]}))
            self.survey = Survey(
                tuple(map(str, record["standard_modules"])),
                tuple(map(str, record["library_modules"])),
                record["other_root_order"],
            )
            return _SECONDS_TO_EXIT if self._request.as_user else _AFTER_THE_END_SECONDS
        elif kind == "found":
            self._found += map(str, record["ids"])
        elif kind == "exiting":
            self._status_without_failures = record["status"] and int(record["status"])
            return _AFTER_THE_END_SECONDS
        elif kind != "imports":
            raise ValueError(kind)
        return max(_BETWEEN_TESTS_SECONDS, self._request.test_seconds)

    def _result(self, record: Message) -> TestResult:
        result = self._decoder.result(record)
        obstacles, readings = self._surroundings.met(record, result)
        if "::" not in result.node_id:  # They may have been any earlier file's.
            self._met_in_collection(obstacles, readings)
        return replace(
            result,
            reason=self._decoder.values({"reason": record["reason"]})["reason"],
            is_red=bool(record["is_red"]),
            subtests={str(name): str(outcome) for name, outcome in record["subtests"].items()},
            obstacles=obstacles,
            readings=readings,
        )

    def _met_in_collection(
        self, obstacles: tuple[Obstacle, ...], readings: tuple[Reading, ...]
    ) -> None:
        report = self._report
        self._report = replace(
            report,
            obstacles=tuple(dict.fromkeys(report.obstacles + obstacles)),
            readings=tuple(dict.fromkeys(report.readings + readings)),
        )

    def _collected(self, record: Message) -> None:
        self._met_in_collection(*self._surroundings.met(record))
        self.collection_seconds = max(self.collection_seconds, monotonic() - self._started)
        if "import_path" in record:
            self.collection_cpu_seconds = float(record["cpu_seconds"])
            self.import_path = list(map(str, record["import_path"]))
        self._report = replace(
            self._report,
            collected=tuple(dict.fromkeys([*self._report.collected, *map(str, record["ids"])])),
            unmatched=tuple(map(str, record["unmatched"])),
            import_lines={**records.lines(record), **self._report.import_lines},
        )

    def _add(self, result: TestResult) -> None:
        if result.node_id in self._results:
            problem = f"{result.node_id} reported twice, as it does if a forked child returns."
            result = TestResult(result.node_id, "failed", failure=Failure(CRASH, problem))
            self._abort(problem)
        self._results[result.node_id] = result
        if result.timed_out:
            self._hung.add(result.node_id.partition("[")[0])

    def _conclude(self, exit: Exit, overran: bool, output: str, root: str, known: int) -> None:
        current, end = self._current, self._end
        if end is None and current is not None and current not in self._results:
            frames = records.dumped_frames(output, root, self._files)
            timed_out = overran or exit.code == -getattr(signal, "SIGVTALRM", 0) != 0
            kind, message = (TIMEOUT, TIMED_OUT) if timed_out else (CRASH, _describe(exit))
            failure = Failure(kind, message, "collect" if self._collecting else "call", frames)
            lines = {
                frame.path: frozenset(other.line for other in frames if other.path == frame.path)
                for frame in (frames if self._request.trace else ())
            }
            seconds = monotonic() - self._began
            self._add(TestResult(current, "failed", seconds, failure, lines=lines))
        request = self._request
        waiting = {*self._report.collected} - self._results.keys() - {*request.skip}
        remaining = bool(waiting) and not request.collect_only
        is_whole = self._processes == 1 and end is not None and not (remaining or request.skip)
        if request.as_user and is_whole and not self._report.never_exited:
            code = self._status_without_failures
            code = exit.code if code is None else code
            self._report = replace(self._report, exit_code=code)
        has_timed_out = any(result.timed_out for result in self._results.values())
        was_killed = overran or exit.excess or has_timed_out or self._report.never_exited
        was_cut = request.skip or request.collect_only or (end is not None and end["stopped"])
        if request.as_user and self._processes == 1 and not (was_killed or was_cut):
            self._report = replace(self._report, own_status=exit.code)
        progressed = len(self._results) > known
        was_collected = end is not None or not self._collecting
        if end is not None and end["exit_code"] in (USAGE_ERROR, INTERNAL_ERROR):
            self._runner_gave_up(end["exit_code"], output)
        elif end is not None and end["stopped"]:
            self._ending = "stopped"
        elif was_collected and not remaining and (end is not None or self._has_failed(current)):
            self._ending = "finished"
        elif not progressed or (was_collected and not remaining):
            reason = "It ran out of time." if overran else _describe(exit)
            said = f"{reason} {_last_line(output)}".strip()
            self._abort(f"{self._command} stopped outside any test. {said}")
        elif self._is_spent():
            self._ending = "stopped"

    def _runner_gave_up(self, code: int, output: str) -> None:
        if code == USAGE_ERROR and self._results:
            self._ending = "finished"  # A conftest.py that fails takes its options with it.
        elif code == USAGE_ERROR:
            said = [line for line in output.splitlines() if "error:" in line.lower()]
            problem = said[-1].rpartition("error: ")[2] if said else _last_line(output)
            self._ending = "usage_error"
            self._report = replace(
                self._report, problem=f"{self._command} refused to run: {clip(problem, 300)}"
            )
        else:
            self._abort(f"{self._command} failed internally: {_last_line(output)}")

    def _abort(self, problem: str) -> None:
        self._ending = "aborted"
        self._report = replace(self._report, problem=problem)

    def _limit(self, node_id: str) -> float:
        if self._collecting:
            return self._limits.collection_seconds
        shorter = self._request.repeat_timeout_seconds
        if shorter is not None and "[" in node_id and node_id.partition("[")[0] in self._hung:
            return min(shorter, self._request.test_seconds)
        return self._request.test_seconds

    def _has_failed(self, node_id: str | None) -> bool:
        return node_id in self._results and self._results[node_id].outcome == "failed"

    def _is_spent(self) -> bool:
        budget, most = self._request.budget_seconds, self._request.max_failures
        return (budget is not None and self._seconds() >= budget) or (
            most is not None and self._failures() >= most
        )

    def _failures(self) -> int:
        """A file that fails to collect does not count, or it could keep every test from running."""
        return sum(r.outcome == "failed" and "::" in r.node_id for r in self._results.values())

    def _seconds(self) -> float:
        return sum(r.seconds for r in self._results.values() if "::" in r.node_id)


def _describe(exit: Exit) -> str:
    if exit.excess:
        return f"The test process was killed because it {exit.excess}."
    if exit.code is not None and exit.code < 0:
        known = {member.value: member.name for member in signal.Signals}
        return f"The test process was killed by {known.get(-exit.code, 'a signal')}."
    return f"The test process exited with code {exit.code}."


def _last_line(output: str) -> str:
    lines = [line.strip("!= ") for line in output.splitlines() if line.strip("!= ")]
    return clip(lines[-1].removeprefix("INTERNALERROR> "), 300) if lines else ""
