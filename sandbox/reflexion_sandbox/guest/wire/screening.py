"""The records of a launch that tries many small edits."""

from __future__ import annotations

from dataclasses import field
from typing import Literal, Mapping

from . import Record
from .results import Lines

Problem = Literal["timeout", "invalid", "unswappable"]


class Swap(Record):
    """New code for the functions that start in the lines `first` to `last`, or a new value."""

    path: str
    first: int
    last: int
    source: str
    """A module that defines them on the same lines, or the expression for `constant`."""
    constant: str = ""


class Trial(Record):
    """Tests or examples to run with some swaps in force."""

    swaps: tuple[Swap, ...]
    tests: tuple[str, ...]
    cpu_seconds: float
    """The CPU time for each test."""
    seconds: float
    """The wall time for the whole trial."""
    tolerance: int = 0
    """How many tests may fail before the trial stops."""
    strict: bool = False
    """Whether to run every test through its runner, and to note the files that tests load."""
    examples: tuple[Example, ...] = ()
    """The examples to run instead of the tests, if any."""
    surveyed: Lines = field(default_factory=dict)
    """Lines of the suspects. If there are any, the trial only finds out which tests run them."""


class TrialResult(Record):
    problem: Problem | None = None
    passed: frozenset[str] = frozenset()
    cpu_seconds: float = 0.0
    imported: frozenset[str] = frozenset()
    started_process: bool = False
    examples: tuple[bool | None, ...] = ()
    """Whether each holds, or None if it cannot be judged."""
    reach: Mapping[str, frozenset[tuple[str, int]]] = field(default_factory=dict)
    """The surveyed lines that each test ran, if it passed and started no process."""
    run_once: frozenset[tuple[str, int]] = frozenset()
    """Those that a test did not run again when repeated, as behind a cache or in shared set-up."""


class Example(Record):
    """Code to run among a file's names. With no `expected` literal it only prepares the next."""

    path: str
    source: str
    expected: str | None


class Collect(Record):
    """The first message. `ScreenSetup` explains the fields."""

    tests: tuple[str, ...]
    suspects: tuple[str, ...] = ()
    keeps_setup: bool = False
    is_traced: bool = False


class Held(Record):
    """The tests that were collected."""

    tests: frozenset[str]
    import_lines: Lines


class Trials(Record):
    trials: tuple[Trial, ...]


class Results(Record):
    results: tuple[TrialResult, ...]
    is_spent: bool
    """Whether the process is unfit for another trial."""
