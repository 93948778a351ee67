"""Finds out which tests run some lines, and which of those lines run only the first time."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Mapping

from ..runners import HeldTest
from ..watching import audit
from ..watching.tracer import Tracer
from ..wire.behaviour import Line
from ..wire.screening import Trial, TrialResult
from .runs import Stopwatch


def survey(tests: Mapping[str, HeldTest], tracer: Tracer, trial: Trial) -> TrialResult:
    """Runs the tests in turn. Each that is the first to run a line is then run twice in a row."""
    wanted = {(path, line) for path, lines in trial.surveyed.items() for line in lines}
    processes = audit.ProcessWatch()
    tracer.job_process = os.getpid()

    def lines_of(name: str, following: str | None) -> frozenset[Line] | None:
        test, has_passed = tests[name], False
        plain = test.plain
        tracer.start()
        with suppress(BaseException), Stopwatch(trial.cpu_seconds).running():
            if plain:
                plain[0](**plain[1])
            has_passed = bool(plain) or test.run(tests[following] if following else None)
        lines = tracer.places() & wanted
        return lines if not processes.take() and has_passed and tracer.is_complete() else None

    reach: dict[str, frozenset[Line]] = {}
    firsts: list[str] = []
    unseen = set(wanted)
    in_runner = [name for name in trial.tests if not tests[name].plain]
    following = dict(zip(in_runner, in_runner[1:]))
    for name in trial.tests:
        if (lines := lines_of(name, following.get(name))) is not None:
            reach[name] = lines
            firsts += [name] if lines & unseen else []
            unseen -= lines
    run_once: set[Line] = set()
    for name in firsts:
        lines_of(name, name)  # It leaves standing the set-up that tests share.
        run_once |= reach[name] - (lines_of(name, None) or frozenset())
    return TrialResult(reach=reach, run_once=frozenset(run_once))
