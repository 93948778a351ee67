"""What is held against single tests, and how that becomes doubts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from reflexion_engine.judge.reading.function import TestText
from reflexion_engine.judge.targets import listed
from reflexion_engine.patch import Patch, moved
from reflexion_engine.records import Doubt, DoubtKind
from reflexion_sandbox.report import TestResult

Where = tuple[str | None, int | None]


@dataclass(frozen=True)
class Complaint:
    """What is held against one test."""

    kind: DoubtKind
    test: str
    what: str
    """Completes a sentence that starts with the test."""
    where: Where


def as_doubts(complaints: Iterable[Complaint]) -> list[Doubt]:
    """The complaints as doubts, one for the tests of a file of which the same is said."""
    groups: dict[tuple[DoubtKind, str, str | None], list[Complaint]] = defaultdict(list)
    for complaint in complaints:
        groups[complaint.kind, complaint.what, complaint.where[0]].append(complaint)
    doubts = []
    for first, *others in groups.values():
        names = listed([complaint.test.partition("::")[2] for complaint in others])
        more = f" The same goes for {names}." if others else ""
        doubts.append(Doubt(first.kind, f"{first.test} {first.what}.{more}", *first.where))
    return doubts


def where_it_failed(result: TestResult | None) -> Where:
    """The line at which the test or its import failed, or else the test's own."""
    frames = [f for f in result.failure.frames if f.in_project] if result and result.failure else []
    if result and frames:
        frame = frames[-1 if result.uncollected else 0]
        return frame.path, frame.line
    return (result.place.path, result.place.line) if result and result.place else (None, None)


def where_edited(patch: Patch, text: TestText) -> Where:
    """The first changed line of a function on the new side, or else its first line."""
    change, symbol = patch.get(text.path), text.symbol
    added = change.added_lines if change and change.before is not None else ()
    inside = (line for line in added if symbol and symbol.start <= line <= symbol.end)
    return text.path, min(inside, default=text.line)


def where_it_was(patch: Patch, text: TestText) -> Where:
    """The line of the new side at which a function of the old side stood."""
    change, line = patch.get(text.path), text.line
    if change and line:
        around = (hunk.start for hunk in change.hunks if hunk.start < line <= hunk.stop)
        line = moved(change.hunks, next(around, line - 1)) + 1
        line = min(line, change.after.count("\n")) or None
    return text.path, line
