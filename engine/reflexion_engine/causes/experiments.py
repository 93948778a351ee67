"""Runs of one test under chosen conditions, and what it takes for a difference to be proved."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from reflexion_engine.code.project import Project
from reflexion_engine.errors import GaveUp
from reflexion_engine.records import Cause
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import results_for
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import Entry, RunRequest

# A coin gives 5 heads on one side and 5 tails on the other once in 1,024 times.
_REPEATS, _REPEATS_IF_CHANCY = 5, 12
_CHANCE = re.compile(
    r"\b(random|secrets|threading)\.|\b(u?random|rand(int|range)|choice|shuffle|uuid[14]|getpid)\("
    r"|\b(time|time_ns|perf_counter|monotonic|now)(_ns)?\(\)|\b(SystemRandom|Random|Thread)\("
)
_Item = TypeVar("_Item")


class OutOfTime(Exception):
    """The time for these experiments is used up."""


class Unpatchable(GaveUp):
    """The test fails for a cause that no patch to the source could be credited with removing."""

    def __init__(self, cause: Cause, advice: str) -> None:
        super().__init__(f"{cause.text} {advice}")
        self.cause = cause


@dataclass(frozen=True)
class Conditions:
    earlier: tuple[str, ...] = ()
    """Tests that run first, and files that are only imported."""
    seed: int = 0
    process: Literal["fork", "cold", "as_user"] = "fork"
    files: frozenset[tuple[str, bytes | Entry | None]] = frozenset()
    """What stands in place of today's files."""


def outcome_of(result: TestResult | None) -> str:
    return result.outcome if result else "absent"


def symptom(result: TestResult | None) -> tuple[object, ...]:
    """A key that is equal for two runs that fail in the same way."""
    failure = result and result.failure
    if not failure:
        return ()
    places = [(frame.path, frame.line) for frame in failure.frames if frame.in_project]
    return failure.exception, failure.message.partition("\n")[0], tuple(places)


def uses_chance(project: Project, results: Iterable[TestResult]) -> bool:
    """Whether the lines that these traced tests ran draw on chance, threads or the clock."""
    places = {(path, n) for result in results for path, ns in result.lines.items() for n in ns}
    code = "".join(text for path, n in places for text in project.lines(path)[n - 1 : n])
    return bool(_CHANCE.search(code))


class Experiments:
    """The runs of one test. Each differs from the `usual` conditions in one respect."""

    def __init__(self, environment: Environment, seen: TestResult, limits: RunRequest) -> None:
        """`seen` is a result of the test, traced if that is to be had."""
        self.environment = environment
        self.seen = seen
        self.test = seen.node_id
        self.usual = Conditions(seed=environment.sandbox.kept_seed or 0)
        self.is_chancy = uses_chance(environment.project, [seen])
        self.deadline = math.inf
        """After this, a run raises OutOfTime."""
        self.results: defaultdict[Conditions, list[TestResult | None]] = defaultdict(list)
        self._limits = limits

    def result(self, conditions: Conditions) -> TestResult | None:
        """How the test ends under these conditions. None if it does not run."""
        known = self.results[conditions]
        return known[0] if known else self.run(conditions)

    def outcome(self, conditions: Conditions) -> str:
        return outcome_of(self.result(conditions))

    def run(self, conditions: Conditions) -> TestResult | None:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        order = (*conditions.earlier, self.test)
        request = replace(
            self._limits,
            tests=order,
            first=(*(test for test in conditions.earlier if "::" in test), self.test),
            last=self.test,
            exact_seed=conditions.seed,
            cold=conditions.process == "cold",
            as_user=conditions.process == "as_user",
            blind=bool(conditions.files),  # Nobody has read a mixture of two revisions.
        )
        environment = self.environment
        if conditions.files:
            environment = environment.holding(dict(conditions.files))
        self.results[conditions].append(result := self._result_in(environment.run(request)))
        return result

    def is_steady(
        self, *sides: Conditions, key: Callable[[TestResult | None], Hashable] = outcome_of
    ) -> bool:
        """Whether the test ends the same way under each of these conditions, time after time."""
        for repeat in range(_REPEATS_IF_CHANCY if self.is_chancy else _REPEATS):
            # In both directions, or a test that fails every other time would seem steady.
            for side in sides[::-1] if repeat % 2 else sides:
                if len(self.results[side]) <= repeat:
                    self.run(side)
                if len(set(map(key, self.results[side]))) > 1:
                    return False
        return True

    def _result_in(self, report: RunReport) -> TestResult | None:
        """A file counts as passing once a test in it does, and a function once all its cases do."""
        own = results_for(self.test, (), report)
        deciding = "failed" if "::" in self.test else "passed"
        return next((it for it in own if it.outcome == deciding), next(iter(own), None))


def fewest(
    items: Sequence[_Item], holds: Callable[[tuple[_Item, ...]], bool], deadline: float = math.inf
) -> tuple[_Item, ...]:
    """The fewest of the items, in their order, for which `holds` is true, as it is for all."""

    def holds_for(indices: list[int]) -> bool:
        return holds(tuple(items[index] for index in sorted(indices)))

    def narrow(open_: list[int], kept: list[int]) -> list[int]:
        if len(open_) <= 1 or time.monotonic() > deadline:
            return open_
        front, back = open_[: len(open_) // 2], open_[len(open_) // 2 :]
        for half in (back, front):
            if holds_for(kept + half):
                return narrow(half, kept)
        front = narrow(front, kept + back)  # Some of each half are needed together.
        return front + narrow(back, kept + front)

    return tuple(items[index] for index in narrow(list(range(len(items))), []))
