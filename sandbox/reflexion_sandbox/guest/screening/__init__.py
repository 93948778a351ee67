"""Collects tests once, then runs them on candidate after candidate by swapping code in memory.

Each candidate runs in a fork, which serves further candidates while the project's state stays
unchanged. Where there is no fork, this process runs them, and ends once that state has changed.
"""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from typing import Callable, Iterator, Sequence

from .. import services
from ..runners import HeldTest, current
from ..serving.forking import CAN_FORK, Fork
from ..serving.jobs import silence_output
from ..watching.tracer import Tracer, trace_all_processes
from ..wire import Link, decode
from ..wire.screening import Collect, Held, Results, Trial, TrialResult, Trials
from .examples import try_examples
from .runs import Runner
from .survey import survey
from .swaps import LiveCode, Unswappable, import_file

_RUNNER = os.environ["REFLEXION_RUNNER"]
_Survey = Callable[[Trial], TrialResult]


def main(link: Link) -> None:
    setup = link.receive(Collect)
    silence_output()
    tracer = trace_all_processes(setup.suspects if setup.is_traced else (), is_rationed=False)
    if setup.is_traced:
        tracer.start()
    current().hold(setup.tests, partial(_serve, link, setup, tracer))


def _serve(link: Link, setup: Collect, tracer: Tracer, tests: dict[str, HeldTest]) -> None:
    for path in setup.suspects:
        import_file(path)
    # Django's set-up of a class opens a transaction, which restoring a database would end.
    if setup.keeps_setup and tests and not (services.exist() and _RUNNER == "django"):
        next(iter(tests.values())).keep_setup()
    tracer.pause()
    surveying = partial(survey, tests, tracer)
    runner = Runner(tests, LiveCode())
    can_restore = services.mark()
    link.send(Held(frozenset(tests), tracer.lines()))
    is_spent = False
    while not is_spent:
        trials = link.receive(Trials).trials
        if not can_restore:  # Each candidate then gets a run of its own.
            link.send(Results((TrialResult("unswappable"),) * len(trials), is_spent=False))
            continue
        answers = list((_in_forks if CAN_FORK else _here)(runner, surveying, trials))
        is_spent = not CAN_FORK and answers[-1].is_spent
        link.send(Results(tuple(answer.results[0] for answer in answers), is_spent))
    os._exit(0)


def _in_forks(runner: Runner, surveying: _Survey, trials: Sequence[Trial]) -> Iterator[Results]:
    """An answer for each trial, from forks. A new fork replaces one that dies or becomes unfit."""

    def work(link: Link) -> None:
        for answer in _here(runner, surveying, trials):
            link.send(answer)

    while trials:
        services.restore()
        child, is_spent = Fork(work), False
        while trials and not is_spent:
            answer = _next_answer(child, trials[0].seconds)
            trials, is_spent = trials[1:], answer.is_spent
            yield answer
        child.kill()
        child.close()


def _next_answer(child: Fork, seconds: float) -> Results:
    with suppress(ValueError):
        if isinstance(answer := decode(child.lines.next_line(seconds)), Results):
            return answer
    return Results((TrialResult("timeout"),), is_spent=True)


def _here(runner: Runner, surveying: _Survey, trials: Sequence[Trial]) -> Iterator[Results]:
    """An answer for each trial, up to one that leaves this process unfit for another."""
    for trial in trials:
        if trial.surveyed:
            yield Results((surveying(trial),), is_spent=True)
            return
        is_spent = False
        try:
            with runner.code.swapped(trial.swaps):
                result = try_examples(runner, trial) if trial.examples else runner.run(trial)
            is_spent = bool(trial.examples) or not runner.is_unchanged()
        except (SyntaxError, ValueError):
            result = TrialResult("invalid")
        except Unswappable:
            result = TrialResult("unswappable")
        is_spent = is_spent or services.were_used()
        yield Results((result,), is_spent)
        if is_spent:
            return
