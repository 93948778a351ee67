"""Records the calls that tests make as lines of source, and evaluates such lines with any patch.

Both are blind launches: a call that is made again has none of its test's mocks around it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.behaviour.shapes import WALL_PER_CPU
from reflexion_sandbox.guest.wire import Message
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Channel, Sandbox

Spans = Mapping[str, Sequence[tuple[int, int]]]
"""For each changed file, the first and last lines of its changed functions."""
Line = tuple[str, int]

SECRET = "<secret>"
_START_SECONDS = 10.0
"""For the project's imports and, when recording, the first test."""
_SLACK_SECONDS = 3.0


@dataclass(frozen=True)
class Call:
    """A call that a test makes, or one like it."""

    source: str
    """One line: any steps that make its objects, and then the call."""
    callee: str
    home: str = ""
    """For a doctest, the module among whose names it runs."""
    is_inner: bool = False
    """The project's own code makes it, not a test."""


@dataclass(frozen=True)
class Result:
    """What a call gave with one version."""

    parts: Mapping[str, tuple[int, str]]
    """A digest and a text for the result or exception (""), for its members (".total"), and for
    whatever else the call changed ("cart.items", "printed")."""
    raised: str = ""
    consumed: str = ""
    """For a generator, the format of an expression that gives what it yields."""
    lines: frozenset[Line] = frozenset()
    """Those of the changed functions that ran."""
    is_plain: bool = False
    """A number, a text or the like."""
    seconds: float = 0.0
    is_shallow: bool = False
    """It raised outside the project's code."""
    is_missing: bool = False
    """It raised since this version lacks a name that the call uses, or takes other arguments."""


class Trial(NamedTuple):
    """A call to make, with its limit."""

    call: Call
    cpu_seconds: float
    seed: int = 0
    """For `random`."""


@dataclass
class Recording:
    """The calls that some tests made with one version, and what it takes to make them again."""

    tests: list[str] = field(default_factory=list)
    """Those that ran."""
    results: dict[Call, Result | None] = field(default_factory=dict)
    """Each call with what it gave in its test, if that could be seen."""
    reached: dict[Line, dict[Call, str]] = field(default_factory=dict)
    """By the first line of a changed function, the calls in which it ran, each with its test."""
    used_files: set[str] = field(default_factory=set)
    """Those of the project that were imported or opened. Later calls add to them."""
    unrepeatable: set[Call] = field(default_factory=set)
    """Their source is for reading only."""
    lines: set[Line] = field(default_factory=set)
    names: dict[str, list[str]] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The members of each enumeration that the calls use."""
    options: dict[str, dict[str, str]] = field(default_factory=dict)
    """By a function's own name, the source of each default that a call has left in place."""
    setting: Message = field(default_factory=dict)
    is_complete: bool = True
    """False if a test took too long, and was stopped halfway."""
    has_run_all: bool = False
    """No test was left out for lack of time."""

    @property
    def modules(self) -> Mapping[str, str]:
        """The name under which the tests imported each changed file."""
        return dict(self.setting.get("modules", {}))

    @property
    def texts(self) -> Mapping[str, str]:
        """What to show for the names that stand for values with no source."""
        unnamed = ((name, it) for name, it in self.names.items() if it[0] != "name")
        return {name: it[2] if it[0] == "pickle" else SECRET for name, it in unnamed}

    @property
    def secrets(self) -> list[str]:
        """The tests' secret arguments, as they would stand within a repr."""
        return [it[1].lstrip("b")[1:-1] for it in self.names.values() if it[0] == "secret"]


@dataclass(frozen=True)
class Version:
    """The project with some files replaced."""

    sandbox: Sandbox
    cancel: Event
    files: Files
    spans: Spans
    variables: Mapping[str, str] = field(default_factory=dict)
    is_sealed: bool = False
    """It sees only the copy and `variables`, whatever else the user lets tests see."""

    def record(
        self, tests: Sequence[str], names: Sequence[str], seconds: float, seed: int = 0
    ) -> Recording:
        """Code that uses one of `names` counts as changed. No test starts after `seconds`."""
        found = Recording()
        job = {"task": "record", "tests": tests, "names": names, "seconds": seconds, "seed": seed}
        setup = self.sandbox.slow_setup_seconds
        with self._launch(job | {"keeps_setup": setup > 0}) as channel:
            reports = list(_reports(channel, seconds, _START_SECONDS + 2 * setup))
        for report in reports:
            for said in report["calls"]:
                call = Call(said["source"], said["callee"], "", said["is_inner"])
                found.results.setdefault(call, _result(said["outcome"]))
                for path, line in said["reached"]:
                    found.reached.setdefault((path, line), {}).setdefault(call, report["test"])
                if not said["can_repeat"]:
                    found.unrepeatable.add(call)
            found.tests.append(report["test"])
            found.used_files.update(report["used"])
            found.lines.update(map(tuple, report["lines"]))
            found.names |= report["names"]
            found.choices |= report["choices"]
            found.options |= report["options"]
            found.has_run_all = report.get("is_last", False)
            found.is_complete = not report.get("is_late")
            found.setting = report.get("setting", found.setting)
        return found

    @contextmanager
    def evaluating(
        self, recording: Recording
    ) -> Iterator[Callable[[Sequence[Trial], float], dict[Trial, Result]]]:
        """Gives a function of some trials and the CPU time for them all. It leaves out those that
        were not reached in time, and those that did something that is not allowed here."""
        if not self.sandbox.contained:
            raise SandboxError("Calls are made outside their tests only under isolation.")
        numbers = count()

        def evaluate(trials: Sequence[Trial], seconds: float) -> dict[Trial, Result]:
            text = "".join(trial.call.source for trial in trials)
            calls = [(t.call.source, t.call.home, t.seed, t.cpu_seconds) for t in trials]
            names = {name: it for name, it in recording.names.items() if name in text}
            number = next(numbers)  # A late answer must not pass for that to the next request.
            channel.send({"number": number, "calls": calls, "names": names, "seconds": seconds})
            reports = [it for it in _reports(channel, seconds) if it["number"] == number]
            recording.used_files.update(path for report in reports for path in report["used"])
            outcomes = [outcome for report in reports for outcome in report["outcomes"]]
            results = zip(trials, map(_result, outcomes), strict=False)
            return {trial: result for trial, result in results if result}

        with self._launch({"task": "replay", "setting": recording.setting}) as channel:
            yield evaluate

    @contextmanager
    def _launch(self, job: Message) -> Iterator[Channel]:
        with self.sandbox.launch(
            "behaviour", self.files, self.cancel, blind=True, sealed=self.is_sealed
        ) as channel:
            channel.send(job | {"spans": self.spans, "variables": self.variables})
            yield channel


def _reports(channel: Channel, seconds: float, start: float = _START_SECONDS) -> Iterator[Message]:
    """Whatever the guest says until it is done, dies or overruns."""
    working = WALL_PER_CPU * seconds + _SLACK_SECONDS
    deadline = monotonic() + start + working
    with suppress(EOFError):
        while report := channel.receive(deadline - monotonic()):
            if "done" in report:
                return
            deadline = min(deadline, monotonic() + working)
            yield report


def _result(said: Any) -> Result | None:
    if said is None:
        return None
    return Result(
        {str(label): (int(code), str(text)) for label, (code, text) in said["parts"].items()},
        str(said.get("raised", "")),
        str(said.get("consumed", "")),
        frozenset(map(tuple, said.get("lines", ()))),
        bool(said.get("is_plain")),
        float(said.get("seconds", 0.0)),
        bool(said.get("is_shallow")),
        bool(said.get("is_missing")),
    )
