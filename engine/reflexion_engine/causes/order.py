"""Finds the earlier tests that pollute a test, or that it needs."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from reflexion_engine.causes.commands import command_for
from reflexion_engine.causes.experiments import (
    Experiments,
    Unpatchable,
    fewest,
    outcome_of,
    symptom,
)
from reflexion_engine.code.project import Project
from reflexion_engine.records import Cause
from reflexion_engine.time_limits import INQUIRY_SECONDS
from reflexion_engine.workspace.node_ids import covers, file_of
from reflexion_engine.workspace.scope import is_test_file
from reflexion_sandbox.leaks import FindLeaks, FindPair, Leak, find_leaks, find_pair
from reflexion_sandbox.report import Place, TestResult

_MOST_NAMED = 4
_SHUFFLES = 8
_VERBS = {"passed": "passes", "failed": "fails"}
_Order = tuple[str, ...]


def orders_as_run(project: Project, ran: Iterable[str], test: str) -> Iterator[_Order]:
    """What came before the test in a run: in its file, in all, and with what was only imported."""
    ran = [other for other in ran if "::" in other]
    earlier = tuple(takewhile(lambda other: not covers(test, other), ran))
    yield tuple(other for other in earlier if file_of(other) == file_of(test))
    yield earlier
    imported = {file_of(other) for other in (*earlier, test)}
    # A file whose tests were all deselected, or that has none, was imported too.
    every = (path for path in project.python_files if is_test_file(project, path))
    for files in (map(file_of, ran), every):
        yield (*(file for file in dict.fromkeys(files) if file not in imported), *earlier)


def other_orders(lab: Experiments, suite: Sequence[str], seconds: float) -> Iterator[_Order]:
    """Orders that a shuffle may bring. Pairs come first, since a third test may clear up a leak."""
    others = tuple(other for other in suite if not covers(lab.test, other))
    nearest = sorted(others, key=lambda other: file_of(other) != file_of(lab.test))
    environment = lab.environment
    question = FindPair(tuple(nearest), lab.test, lab.outcome(lab.usual) == "passed")
    sandbox, files = environment.sandbox, environment.files()
    if others and (other := find_pair(sandbox, question, files, seconds, environment.cancel)):
        yield (other,)
    deadline = time.monotonic() + seconds
    shuffles = (random.Random(seed).sample(others, len(others)) for seed in range(_SHUFFLES))
    orders = dict.fromkeys([others, others[::-1], *map(tuple, shuffles)])
    yield from takewhile(lambda _: time.monotonic() < deadline, orders)


def find_order(
    lab: Experiments,
    orders: Iterable[_Order],
    like: TestResult | None = None,
    seconds: float = INQUIRY_SECONDS,
) -> Cause | None:
    """The fewest earlier tests with which the test passes or fails, as it does not alone.

    With `like`, it must fail in that way. Narrowing down stops after `seconds`.
    """
    alone = replace(lab.usual, earlier=())
    key = symptom if like else outcome_of

    def shows(earlier: _Order) -> bool:
        result = lab.result(replace(alone, earlier=earlier))
        is_wanted = symptom(result) == symptom(like) if like else outcome_of(result) in _VERBS
        return is_wanted and key(result) != key(lab.result(alone))

    if like and symptom(lab.result(alone)) != symptom(lab.run(alone)):
        return None  # Its message changes by itself, so no order could be seen to match.
    order = next(filter(shows, filter(None, orders)), None)
    if order is None or not lab.is_steady(alone, key=key):
        return None
    needed = fewest(order, shows, time.monotonic() + seconds)
    for test in needed[:_MOST_NAMED]:
        imported = tuple(file_of(other) if other == test else other for other in needed)
        if file_of(test) != file_of(lab.test) and shows(imported):
            needed = imported
    after = replace(alone, earlier=needed)
    if not lab.is_steady(alone, after, key=key):
        return None
    return _cause(lab, needed, lab.outcome(alone), lab.outcome(after))


def only_fails_alone(cause: Cause) -> Unpatchable:
    advice = "The source is not at fault: make the test set up what it needs, or run them together."
    return Unpatchable(cause, advice)


def _cause(lab: Experiments, needed: _Order, alone: str, after: str) -> Cause:
    names = [name if "::" in name else f"the import of {name}" for name in needed[:_MOST_NAMED]]
    more = [f"{len(needed) - _MOST_NAMED} more"] if len(needed) > _MOST_NAMED else []
    earlier = " and ".join(names + more) + (" together" if len(needed) > 1 else "")
    first = _VERBS.get(alone, "is skipped")
    then = "fails in another way" if alone == after else _VERBS[after]
    text = f"{lab.test} {first} alone, and {then} after {earlier}."
    if alone != after and alone in _VERBS:
        environment = lab.environment
        question, files = FindLeaks(needed, lab.test, alone == "passed"), environment.files()
        leaks = find_leaks(
            environment.sandbox, question, files, INQUIRY_SECONDS, environment.cancel
        )
        text += _leak_sentence(leaks, first)
    place = _place_of(lab, needed[-1]) if alone == "passed" else lab.seen.place
    return Cause(
        "polluted" if alone == "passed" else "needs_earlier_test",
        text,
        place.path if place else None,
        place.line if place else None,
        tests=needed,
        command=command_for(lab.environment, lab.test, needed),
        failing=lab.test,
    )


def _leak_sentence(leaks: Sequence[Leak], verb: str) -> str:
    if not leaks:
        return ""
    if not leaks[0].is_proved:
        return f" That changes {', '.join(leak.name for leak in leaks)}."
    name, before, after = leaks[0].name, leaks[0].before, leaks[0].after
    # Written as assignments, so that a secret's name marks its value.
    if after and before:
        change = f"leaves `{name} = {after}` in place of `{name} = {before}`"
    else:
        change = f"leaves `{name} = {after}`" if after else f"changes {name}"
    return f" That {change}. With this undone, the test {verb}."


def _place_of(lab: Experiments, earlier: str) -> Place:
    file, _, name = earlier.partition("::")
    dotted = name.partition("[")[0].replace("::", ".")
    lines = (it.node.lineno for it in lab.environment.project.symbols(file) if it.name == dotted)
    return Place(file, next(lines, 1))
