"""What earlier runs of a project's suite showed: how long it takes, and what each test uses.

It only orders tests, so an entry that has gone out of date does no harm. Entries go by names, which
outlast edits and branches.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion_engine.store import files
from reflexion_sandbox.report import RunReport

VERSION = 1
_TOPIC = "usage"
_MOST_USES = 500_000
"""Pairs of a group and something that it uses, each of a few bytes."""
_MOST_FAILING = 200


@dataclass(frozen=True)
class Group:
    """A test function, or several quick ones in a row."""

    tests: tuple[str, ...]
    seconds: float
    uses: str
    """Indexes of the record's names, between spaces."""


@dataclass(frozen=True)
class UsageRecord:
    suite_seconds: float | None = None
    failing: tuple[str, ...] = ()
    """The test functions that failed when they last ran."""
    names: tuple[str, ...] = ()
    """Functions as `path::name`, and data files."""
    groups: tuple[Group, ...] = ()
    """The newest first."""

    def users_of(self, names: Iterable[str]) -> list[str]:
        """The tests that used any of them. Those of a rarely used one, and quick ones, lead."""
        wanted = set(names)
        marks = [f" {index} " for index, name in enumerate(self.names) if name in wanted]
        users = ([group for group in self.groups if mark in group.uses] for mark in marks)
        ordered = (
            g for each in sorted(users, key=len) for g in sorted(each, key=lambda g: g.seconds)
        )
        return list(dict.fromkeys(test for group in ordered for test in group.tests))

    def with_run(self, run: RunReport, suite_seconds: float | None) -> "UsageRecord":
        ran = {_function_of(test) for test in run.results}
        failing = [
            *map(_function_of, (r.node_id for r in run.failed)),
            *(t for t in self.failing if t not in ran),
        ]
        new = list(_uses_in(run))
        renewed = {test for tests, _, _ in new for test in tests}
        old = [
            (group.tests, group.seconds, [self.names[int(index)] for index in group.uses.split()])
            for group in self.groups
            if not renewed.issuperset(group.tests)
        ]
        record = UsageRecord(
            suite_seconds or self.suite_seconds, tuple(dict.fromkeys(failing))[:_MOST_FAILING]
        )
        return _within_the_limit(record, new + old)


_Uses = tuple[tuple[str, ...], float, list[str]]


def load(root: Path) -> UsageRecord:
    """An empty record if there is none, or if it is damaged."""
    with suppress(OSError, ValueError):
        record = files.read_record(_path(root), UsageRecord, VERSION) or UsageRecord()
        if all(
            0 <= int(index) < len(record.names)
            for group in record.groups
            for index in group.uses.split()
        ):
            return record
    return UsageRecord()


def save(root: Path, record: UsageRecord) -> None:
    with suppress(OSError):
        files.write_record(path := _path(root), record, VERSION)
        files.prune_projects(path.parent.parent, VERSION)


def _uses_in(run: RunReport) -> Iterator[_Uses]:
    for usage in run.usage:
        results = [run.results[test] for test in usage.tests if "::" in test]
        read = {reading.path for result in results for reading in result.readings}
        if results and (usage.functions or read):
            tests = tuple(dict.fromkeys(_function_of(result.node_id) for result in results))
            yield (
                tests,
                round(sum(result.seconds for result in results), 2),
                [*usage.functions, *read],
            )


def _within_the_limit(record: UsageRecord, groups: list[_Uses]) -> UsageRecord:
    """What most tests use says least about any of them, so it is the first to go."""
    counts = Counter(name for _, _, names in groups for name in names)
    indexes: dict[str, int] = {}
    total = sum(len(tests) for tests, _, _ in groups)
    for name, count in reversed(counts.most_common()):
        if (total := total + count) <= _MOST_USES:
            indexes[name] = len(indexes)
    kept = (
        Group(tests, seconds, f" {' '.join(str(indexes[n]) for n in names if n in indexes)} ")
        for tests, seconds, names in groups
    )
    return replace(
        record, names=tuple(indexes), groups=tuple(group for group in kept if group.uses.strip())
    )


def _function_of(test: str) -> str:
    """Without its case, which could hold a secret."""
    file, separator, rest = test.partition("::")
    return file + separator + rest.partition("[")[0]


def _path(root: Path) -> Path:
    return files.project_folder("cache", _TOPIC, root) / "record.json"
