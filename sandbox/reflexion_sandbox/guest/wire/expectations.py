"""The records of a launch that reads the values in failing comparisons."""

from __future__ import annotations

from typing import Mapping

from . import Record

PROBE = "__reflexion_probe__"
"""The built-in name under which probed tests find `guest.expectations.Probe`."""


class RunProbed(Record):
    tests: tuple[str, ...]
    flags: tuple[str, ...]
    """The flags that make snapshot tools write their new snapshots, if any."""


class Mismatch(Record):
    """A comparison that did not hold."""

    sides: tuple[tuple[str, str], ...]
    """For each side, the source of its value and of what it would have to be."""
    stack: tuple[tuple[str, int], ...]
    """Files and lines, the innermost first."""
    loops: Mapping[int, int]
    """The turn that each probed loop was in."""
    site: int | None = None
    example: str = ""
    """The source of a doctest's example. Its sides are plain output."""


class Report(Record):
    """What the launch says."""


class Probed(Report):
    """What the probes saw of one test."""

    test: str
    passed: bool
    """Whether the test passed, apart from the mismatches."""
    mismatches: tuple[Mismatch, ...]
    rows: Mapping[str, int]
    """For each parameter, its row in `parametrize`."""
    flags: tuple[str, ...]
    """The flags that would update the snapshots which the test found stale."""
    read: tuple[str, ...]
    """Data files, once for each time that the test opened them, and those opened before it."""


class Written(Report):
    """The test files and their snapshots after the run, each byte as one character."""

    files: Mapping[str, str]
