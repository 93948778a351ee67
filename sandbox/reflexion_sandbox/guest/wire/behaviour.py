"""The records of a launch that records the calls which tests make, or makes such calls again."""

from __future__ import annotations

from dataclasses import field
from typing import Mapping, Sequence, Tuple

from . import Record
from .screening import Swap

Line = Tuple[str, int]
Spans = Mapping[str, Sequence[Tuple[int, int]]]
"""For each changed file, the first and last lines of its changed functions."""
WALL_PER_CPU = 4
"""The wall time allowed for each second of a budget, which is in CPU time."""


class Call(Record):
    """A call that a test makes, or one like it."""

    source: str
    """One line: any steps that make its objects, and then the call."""
    callee: str
    home: str = ""
    """For a doctest, the module among whose names it runs."""
    is_inner: bool = False
    """Whether the project's own code makes the call, not a test."""


class Result(Record):
    """What a call gave with one version."""

    parts: Mapping[str, tuple[int, str]]
    """A digest and a text for the result or exception (""), for its members (".total"), and for
    whatever else the call changed ("cart.items", "printed")."""
    raised: str = ""
    consumed: str = ""
    """For a generator, the format of an expression that gives what it yields."""
    lines: frozenset[Line] = frozenset()
    """The lines of the changed functions that ran."""
    is_plain: bool = False
    """Whether the result is a number, a text or the like."""
    seconds: float = 0.0
    is_shallow: bool = False
    """Whether it raised outside the project's code."""
    is_missing: bool = False
    """Whether it raised because this version lacks a name in the call, or takes other arguments."""


class Trial(Record):
    """A call to make, with its limit."""

    call: Call
    cpu_seconds: float
    seed: int = 0
    """The seed for `random`."""


class Setting(Record):
    """What the test runner had set up, so that calls can be made without it."""

    path: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    conftests: tuple[str, ...] = ()
    uses_django: bool = False
    modules: Mapping[str, str] = field(default_factory=dict)
    """The name under which the tests imported each changed file."""


class RecordCalls(Record):
    """A request to record the calls of tests. Code that uses one of `names` counts as changed."""

    tests: tuple[str, ...]
    names: tuple[str, ...]
    seconds: float
    seed: int
    keeps_setup: bool


class Start(Record):
    """The first message: tests to record, or the setting in which `Evaluate` will follow."""

    task: RecordCalls | Setting
    spans: Spans
    variables: Mapping[str, str]


class Evaluate(Record):
    number: int
    trials: tuple[Trial, ...]
    names: Mapping[str, list[str]]
    seconds: float
    swaps: tuple[Swap, ...] | None = None
    """Unless it is None, the calls are made in a fork, with this code swapped in."""


class SeenCall(Record):
    call: Call
    result: Result | None
    reached: frozenset[Line]
    """The first lines of the changed functions that ran in it, or in the steps before it."""
    can_repeat: bool


class Report(Record):
    """What the launch says."""


class Recorded(Report):
    """What one test adds to a `Recording`, which explains the fields."""

    test: str
    calls: tuple[SeenCall, ...]
    lines: frozenset[Line]
    used_files: frozenset[str]
    names: Mapping[str, list[str]]
    choices: Mapping[str, list[str]]
    options: Mapping[str, Mapping[str, str]]
    setting: Setting | None
    is_last: bool
    is_late: bool


class Evaluated(Report):
    """The next results of the `Evaluate` with this number. A call that cannot be made has None."""

    number: int
    results: tuple[Result | None, ...]
    used_files: frozenset[str]


class Done(Report):
    """Nothing more will come, until the next request."""
