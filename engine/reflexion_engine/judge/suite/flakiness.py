"""Tells what a patch breaks from what comes and goes, by running both sides again.

Only a test that is seen to waver with no patch is excused, and not if it never passes with it.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse

from reflexion_engine.judge.suite.comparison import Broken, compare
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest

_MOST_ROUNDS = 8
_ROUNDS_THAT_SETTLE_IT = 3
_SECONDS_FOR_MORE_ROUNDS = 4.0
_MOST_LAST_RUNS, _SECONDS_FOR_LAST_RUNS = 20, 5.0
_MOST_SUSPECTS = 30
# Had the patch changed nothing, this many passes would all fall on the old side once in 128 times.
_PASSES_THAT_TELL = 7
_ROUNDS_TO_SEE_A_PASS, _SECONDS_TO_SEE_A_PASS = 8, 0.5
_MOST_ROUNDS_OF_CHANCE, _SECONDS_FOR_CHANCE = 60, 15.0
# Their unpatched times are known, so a new hang need not be waited out.
_LEAST_SECONDS, _LEAST_CPU_SECONDS, _SLOWDOWN = 10.0, 3.0, 4


@dataclass
class Reruns:
    broken: dict[str, TestResult | None] = field(default_factory=dict)
    flaky: list[str] = field(default_factory=list)
    seen_once: list[str] = field(default_factory=list)
    """They failed with the patch, but neither again nor without it."""
    certain: list[str] = field(default_factory=list)
    """They pass now and then without the patch, and never with it."""


def examine(
    runs: Runs, patch: Patch, suspects: Broken, before: RunReport, request: RunRequest | None = None
) -> Reruns:
    """First by themselves, which is quick, then in the `request` that showed them."""
    inquiry = _Inquiry(runs, patch, before, list(suspects))
    if inquiry.pending:
        inquiry.repeat(limits_for(inquiry.pending[:_MOST_SUSPECTS], before))
    is_certain = inquiry.is_certain
    if inquiry.pending and request and not inquiry.found.broken:
        inquiry.repeat(request, first=before)
    if (inquiry.pending or inquiry.found.broken) and not is_certain:
        inquiry.watch_unpatched()
    inquiry.found.seen_once = [] if inquiry.found.broken else inquiry.pending
    return inquiry.found


def turned_certain(runs: Runs, patch: Patch, tests: Sequence[str], before: RunReport) -> list[str]:
    """Those of these failing tests that pass now and then with no patch, and never with it."""
    tests = [test for test in tests if test in before.results and "::" in test][:_MOST_SUSPECTS]
    passes: Counter[str] = Counter()
    started = time.monotonic()
    for _ in range(_ROUNDS_TO_SEE_A_PASS if tests else 0):
        if all(passes[test] or before.passed(test) for test in tests):
            break
        passes.update(filter(runs.run(limits_for(tests, before)).passed, tests))
        if time.monotonic() - started > _SECONDS_TO_SEE_A_PASS:
            break
    tests, passes = [test for test in tests if passes[test] or before.passed(test)], Counter()
    for _ in range(_MOST_ROUNDS_OF_CHANCE):
        is_told = all(passes[test] >= _PASSES_THAT_TELL for test in tests)
        if is_told or time.monotonic() - started > _SECONDS_FOR_CHANCE:
            break
        request = limits_for(tests, before)
        tests = list(filterfalse(runs.run(request, patch).passed, tests))
        passes.update(filter(runs.run(request).passed, tests) if tests else ())
    return [test for test in tests if passes[test] >= _PASSES_THAT_TELL]


def limits_for(tests: Sequence[str], before: RunReport) -> RunRequest:
    known = [before.results[test].seconds for test in tests if test in before.results]
    slowest = _SLOWDOWN * max(known, default=0.0)
    return RunRequest(
        tuple(dict.fromkeys(_lasting_name(test, before) for test in tests)),
        test_seconds=_LEAST_SECONDS + slowest,
        test_cpu_seconds=_LEAST_CPU_SECONDS + slowest,
        repeat_timeout_seconds=(_LEAST_CPU_SECONDS + slowest) / 4,
    )


def _lasting_name(test: str, before: RunReport) -> str:
    """An id that the baseline lacks may be new at each collection."""
    return test if test in before.results else function_of(test)


class _Endings:
    """How some tests have ended with no patch, over runs of one request."""

    def __init__(self, names: Iterable[str]) -> None:
        self._seen: dict[str, set[tuple[str, ...]]] = {name: set() for name in names}

    def note(self, report: RunReport) -> None:
        found: dict[str, list[str]] = defaultdict(list)
        for test, result in report.results.items():
            for name in {test, function_of(test)} & self._seen.keys():
                found[name] += [result.outcome, *result.subtests.values()]
        for name, outcomes in found.items():
            self._seen[name].add(tuple(sorted(outcomes)))

    @property
    def steady(self) -> set[str]:
        return {name for name, seen in self._seen.items() if len(seen) <= 1}

    @property
    def wavering(self) -> set[str]:
        return self._seen.keys() - self.steady


@dataclass
class _Inquiry:
    runs: Runs
    patch: Patch
    before: RunReport
    pending: list[str]
    """Suspects that are not excused."""
    found: Reruns = field(default_factory=Reruns)
    is_certain: bool = False
    """Some test broke in every round."""

    def repeat(self, request: RunRequest, first: RunReport | None = None) -> None:
        """`first` is an earlier run of the request with no patch."""
        tests, started = self.pending, time.monotonic()
        unpatched = _Endings(map(self._name, tests))
        hits: Counter[str] = Counter()
        if first:
            unpatched.note(first)
        for number in range(1, _MOST_ROUNDS + 1):
            patched = self.runs.run(request, self.patch, until=tests)
            is_late = time.monotonic() - started > _SECONDS_FOR_MORE_ROUNDS
            if is_late and first and not self._broken(first, patched, tests):
                break
            unpatched.note(plain := self.runs.run(request, until=tests))
            self.found.broken |= (now := self._broken(plain, patched, tests))
            hits.update(set(map(self._name, now)))
            enough = (number + 1 if first else number) >= _ROUNDS_THAT_SETTLE_IT
            self.is_certain = enough and any(hits[name] == number for name in unpatched.steady)
            # What never shows alone is looked for in the suite next.
            is_settled = self.is_certain or (enough and not (hits or first))
            is_late = time.monotonic() - started > _SECONDS_FOR_MORE_ROUNDS
            if is_settled or is_late or not unpatched.steady:
                break
        self._excuse(unpatched.wavering)

    def watch_unpatched(self) -> None:
        """A test that fails only now and then may have had luck in the few rounds so far."""
        request = limits_for([*self.found.broken, *self.pending][:_MOST_SUSPECTS], self.before)
        unpatched, deadline = _Endings(request.tests), time.monotonic() + _SECONDS_FOR_LAST_RUNS
        for _ in range(_MOST_LAST_RUNS):
            unpatched.note(self.runs.run(request))
            if not unpatched.steady or time.monotonic() > deadline:
                break
        self._excuse(unpatched.wavering)

    def _excuse(self, wavering: set[str]) -> None:
        found = self.found
        excused = {t for t in (*self.pending, *found.broken) if self._name(t) in wavering}
        found.flaky += sorted(excused)
        found.broken = {t: result for t, result in found.broken.items() if t not in excused}
        self.pending = [test for test in self.pending if test not in excused]

    def _name(self, test: str) -> str:
        return _lasting_name(test, self.before)

    def _broken(self, before: RunReport, after: RunReport, tests: list[str]) -> Broken:
        wanted, old = set(map(function_of, tests)), self.runs.environment
        texts = old.project, old.holding(self.patch.files()).project
        return {
            test: result
            for test, result in compare(before, after, texts).broken.items()
            if function_of(test) in wanted or file_of(test) in wanted
        }
