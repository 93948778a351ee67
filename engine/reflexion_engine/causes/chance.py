"""Finds out whether a test's result depends on the hash seed, or on chance."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat

from reflexion_engine.causes.commands import command_for
from reflexion_engine.causes.experiments import Conditions, Experiments, Unpatchable, outcome_of
from reflexion_engine.records import Cause, CauseKind
from reflexion_engine.time_limits import GLANCE_SECONDS, INQUIRY_SECONDS

_RUNS_FOR_A_RATE = 40
_LEAST_RUNS = 10
_RUNS_TO_SEE_A_FAILURE = 5
_OPPOSITE = {"passed": "failed", "failed": "passed"}
UNORDERED = re.compile(
    r"\b(frozenset|set|hash|__hash__)\b(?!\[)|\.keys\(\) *[-&|^]"
    r"|\.(union|intersection|difference|symmetric_difference)\("
    r"|(?<!\bin )\{[^{}:]*(,| for |\*)[^{}:]*\}"  # A set's display, unless it is only searched.
)
"""Code whose result may depend on the hash seed."""
FLAKY_ADVICE = (
    "No patch could be credited, and a sleep or a retry is no fix. Make it fail every time, for "
    "example by fixing its seed or clock."
)


def find_chance(lab: Experiments, seconds: float = GLANCE_SECONDS) -> Cause | None:
    """The rate of failure, if the result changes although nothing else does."""
    runs = _RUNS_FOR_A_RATE if lab.is_chancy else _RUNS_FOR_A_RATE // 2
    return _rate(lab, repeat(lab.usual, runs), seconds)


def find_seed(lab: Experiments, most: int, seconds: float) -> Cause | None:
    """The cause, if the result changes among the user's own runs of the test.

    Each has another hash seed. A plugin may draw its seed for `random` from it, which is chance.
    """
    usual, deadline = lab.usual, time.monotonic() + seconds
    opposite = _OPPOSITE.get(lab.outcome(usual))
    seeds = (seed for seed in range(most + 1) if seed != usual.seed)
    runs = [replace(usual, seed=seed, process="as_user") for seed in seeds]
    in_time = (run for run in runs if time.monotonic() < deadline)
    if (found := next((run for run in in_time if lab.outcome(run) == opposite), None)) is None:
        return None
    other, control = replace(found, process="cold"), replace(usual, process="cold")
    is_seeds_doing = lab.outcome(other) == opposite and lab.outcome(control) == lab.outcome(usual)
    if is_seeds_doing and lab.is_steady(usual, other) and not _has_own_seed():
        failing, passing = (other, usual) if opposite == "failed" else (usual, other)
        text = (
            f"{lab.test} always fails with the hash seed {failing.seed}, and always passes with "
            f"{passing.seed}. So it depends on the order of a set, or on a hash."
        )
        command = command_for(lab.environment, lab.test, usual.earlier, failing.seed)
        return replace(_cause(lab, "hash_seed", text, command), seed=failing.seed)
    more = (replace(found, seed=seed) for seed in range(_RUNS_FOR_A_RATE))
    return find_chance(lab) or _rate(lab, more, seconds)


def too_flaky(cause: Cause) -> Unpatchable:
    return Unpatchable(cause, FLAKY_ADVICE)


def _rate(lab: Experiments, runs: Iterable[Conditions], seconds: float) -> Cause | None:
    deadline, tried = time.monotonic() + seconds, set()
    for number, conditions in enumerate(runs):
        if time.monotonic() > deadline + (INQUIRY_SECONDS if number < _LEAST_RUNS else 0):
            break
        tried.add(conditions)
        lab.run(conditions)
    outcomes = [outcome_of(result) for conditions in tried for result in lab.results[conditions]]
    if not (failed := outcomes.count("failed")) or "passed" not in outcomes:
        return None
    earlier = lab.usual.earlier
    where = "after the same earlier tests" if earlier else "by itself"
    text = f"{lab.test} is flaky: it failed in {failed} of {len(outcomes)} runs {where}."
    times = _RUNS_TO_SEE_A_FAILURE * len(outcomes) // failed
    once = command_for(lab.environment, lab.test, earlier)
    return _cause(lab, "chance", text, f"(for _ in $(seq {times}); do ({once}) || exit; done)")


def _cause(lab: Experiments, kind: CauseKind, text: str, command: str) -> Cause:
    place = lab.seen.place
    file, line = (place.path, place.line) if place else (None, None)
    return Cause(kind, text, file, line, command=command, failing=lab.test)


def _has_own_seed() -> bool:
    return os.environ.get("PYTHONHASHSEED", "").isdigit()
