"""A job that looks for the state which some tests leave behind for another."""

from __future__ import annotations

from . import Record, Shown


class Question(Record):
    """What the host asks."""


class FindPair(Question):
    """After which one of the other tests does the test end otherwise than alone?"""

    others: tuple[str, ...]
    test: str
    passes_alone: bool


class Pair(Record):
    other: str | None


class FindLeaks(Question):
    earlier: tuple[str, ...]
    """Tests to run, and files to import."""
    test: str
    passes_alone: bool


class Leak(Shown):
    name: str
    before: str = ""
    after: str = ""
    """The values as text. Empty if there is none, or if it is not to be shown."""
    is_proved: bool = False
    """Whether the test ends as it does alone, once this one change is undone."""


class Leaks(Record):
    found: tuple[Leak, ...]
