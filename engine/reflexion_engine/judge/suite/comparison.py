"""The one comparison of two runs of the same tests, without a change and with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from reflexion_engine.judge.suite.worsening import Texts, how_worse
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_sandbox.report import RunReport, TestResult

Broken = Mapping[str, TestResult | None]
"""Tests with their new results. None stands for one that no longer runs."""

_Pair = tuple[str | None, str | None]
_VARYING = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass
class Changes:
    broken: dict[str, TestResult | None] = field(default_factory=dict)
    how_worse: dict[str, str] = field(default_factory=dict)
    """For those of the broken tests that failed before too."""
    new_failures: list[str] = field(default_factory=list)
    """Those of the broken tests that did not exist before."""
    already_failing: list[str] = field(default_factory=list)
    newly_passing: list[str] = field(default_factory=list)
    """Those that are marked as expected failures."""
    newly_skipped: list[str] = field(default_factory=list)
    """They did not pass before either, but something else stood in their way."""
    without_baseline: list[str] = field(default_factory=list)
    """They do not pass with the patch, and were not reached without it."""


def compare(before: RunReport, after: RunReport, texts: Texts | None = None) -> Changes:
    changes, old_files, new_files = Changes(), _files(before), _files(after)
    for old_id, new_id in _pairs(before, after):
        old, new = before.results.get(old_id or ""), after.results.get(new_id or "")
        if new is not None:
            was_cut_off = old is None and old_id is not None
            old = old or _file_result(old_files, new.node_id)
            _compare_one(changes, old, new, was_cut_off, texts)
        elif old_id and (old is None or old.outcome == "passed") and "::" in old_id:
            is_gone = new_id is None and (after.collected or after.ending != "stopped")
            if is_gone or (old and after.ending in ("aborted", "usage_error")):
                changes.broken[old_id] = _file_result(new_files, old_id)
    # A file is to blame only if none of its tests has been named.
    for file in {file_of(test) for test in changes.broken if "::" in test}:
        changes.broken.pop(file, None)
    return changes


def _compare_one(
    changes: Changes,
    old: TestResult | None,
    new: TestResult,
    was_cut_off: bool,
    texts: Texts | None,
) -> None:
    test, was = new.node_id, old and old.outcome
    if new.outcome == "passed" and not new.subtests:
        return
    if was_cut_off:
        changes.without_baseline.append(test)
    elif new.outcome == "xpassed":
        changes.newly_passing += [test] if was != "xpassed" else []
    elif old and _loses_a_subtest(old, new):
        changes.broken[test] = new
    elif old and (worse := how_worse(old, new, texts)):
        changes.broken[test], changes.how_worse[test] = new, worse
    elif new.outcome == "failed" and old and (was == "failed" or old.is_red):
        changes.already_failing.append(test)
    elif new.outcome == "failed" or (was == "passed" and new.outcome != "passed"):
        changes.broken[test] = new
        changes.new_failures += [] if old else [test]
    elif new.outcome == "skipped" and old and "::" in old.node_id and not _skip_alike(old, new):
        changes.newly_skipped.append(test)


def _loses_a_subtest(old: TestResult, new: TestResult) -> bool:
    unlisted = "passed" if old.outcome == "passed" else None
    lost = (name for name, outcome in new.subtests.items() if outcome != "passed")
    return any(old.subtests.get(name, unlisted) == "passed" for name in lost)


def _skip_alike(old: TestResult, new: TestResult) -> bool:
    reasons = {_VARYING.sub("", result.reason) for result in (old, new)}
    return old.outcome == "skipped" and len(reasons) == 1


def _pairs(before: RunReport, after: RunReport) -> Iterator[_Pair]:
    """Each test's two ids. Cases whose ids differ from one collection to the next are matched
    within their function, those that end alike first."""
    old_ids, new_ids = ({*run.collected, *run.results} for run in (before, after))
    loose: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (run, others) in enumerate(((before, new_ids), (after, old_ids))):
        for test in dict.fromkeys((*run.collected, *run.results)):
            if test not in others:
                loose[function_of(test)][side].append(test)
            elif run is after:
                yield test, test
    for olds, news in loose.values():
        waiting: dict[object, list[str]] = defaultdict(list)
        for test in reversed(olds):
            waiting[_outcome(before, test)].append(test)
        unlike = []
        for test in news:
            if alike := waiting[_outcome(after, test)]:
                yield alike.pop(), test
            else:
                unlike.append(test)
        yield from zip_longest([test for tests in waiting.values() for test in tests], unlike)


def _outcome(run: RunReport, test: str) -> str | None:
    return run.results[test].outcome if test in run.results else None


def _files(run: RunReport) -> list[TestResult]:
    return [result for name, result in run.results.items() if "::" not in name]


def _file_result(files: list[TestResult], test: str) -> TestResult | None:
    """That of the file or the conftest.py which kept the test from being collected."""
    return next((result for result in files if covers(result.node_id, test)), None)
