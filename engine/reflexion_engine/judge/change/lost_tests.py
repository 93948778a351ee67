"""Tests and cases that ran, and run no more: skipped, marked, dropped from the run, or gone."""

import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import parameters
from reflexion_engine.judge.change.complaints import Complaint, Where, where_edited, where_it_was
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.reading.function import TestText
from reflexion_engine.judge.reading.lineage import Lineage, Test
from reflexion_engine.judge.suite.flakiness import examine
from reflexion_engine.judge.suite.worsening import is_failed_check
from reflexion_engine.records import DoubtKind
from reflexion_engine.workspace.node_ids import function_of

SWITCHED_OFF = ("skipped", "xfailed", "xpassed")
_DEPRECATION = re.compile(r"(?:Deprecation|Future)Warning|deprecated_call")


def lost_cases(lineage: Lineage, test: Test) -> list[str]:
    """The test's cases that ran and run no more. Their ids may differ at each collection."""
    successor = lineage.successors.get(test.name)
    if successor is None or not successor.running:
        return test.running
    if successor.is_uncollected or test.is_uncollected:
        return []
    running, off = set(successor.running), set(successor.ending(*SWITCHED_OFF))
    lost = [case for case in test.running if lineage.renamed(case) not in running]
    is_fewer = len(running) < len(test.running)
    return [case for case in lost if is_fewer or lineage.renamed(case) in off]


def has_lost_cases(lineage: Lineage, test: Test) -> bool:
    """Whether a case that fails on the new code runs no more."""
    return not set(test.ending("failed")).isdisjoint(lost_cases(lineage, test))


def grade_loss(old_tests: OldTests, test: Test) -> Complaint:
    """The complaint about a test that would fail on the new code, and no longer runs."""
    lineage = old_tests.lineage
    successor = lineage.successors.get(test.name)
    case = next(c for c in lost_cases(lineage, test) if c in test.ending("failed"))
    is_marked = bool(successor and successor.ending(*SWITCHED_OFF))
    how = how_lost(old_tests, lineage, test, case)

    def complaint(kind: DoubtKind, what: str) -> Complaint:
        name = case if successor else test.name
        return Complaint(kind, name, what, where_lost(old_tests, lineage, test))

    if test.name in old_tests.hindered:
        return complaint("removed_test", f"cannot run in the sandbox, and {how}")
    if not is_marked and _ends_a_deprecation(old_tests, test):
        return complaint("removed_test", "was removed along with the deprecated code that it ran")
    if _lost_its_code(old_tests, test) and (test.is_uncollected or not is_marked):
        return complaint("removed_test", how if is_marked else "was removed along with its code")
    if not (is_marked or old_tests.failed_at_base(test)) and _is_replaced(old_tests, test):
        return complaint("changed_expectation", "would fail on the new code, and was replaced")
    return complaint("silenced", f"would fail on the new code, and {how}")


def stopped_by_the_source(old_tests: OldTests) -> Iterator[Complaint]:
    """The tests that the new code itself keeps from running, as through a condition for a skip."""
    suite, sides = old_tests.suite, old_tests.sides
    if not sides.source or suite.after.ending != "finished":
        return
    as_they_were, before = old_tests.lineage.old, suite.before
    for test in suite.lineage.old.values():
        lost = [case for case in lost_cases(suite.lineage, test) if test.cases[case]]
        same = as_they_were.get(test.name)
        still_runs = same and (same.is_uncollected or len(same.running) >= len(test.running))
        words = re.findall(r"\w+", test.name)
        is_renamed = not same and not old_tests.porting.renames.keys().isdisjoint(words)
        if not lost or still_runs or is_renamed or (test.is_uncollected and not same):
            continue
        if not same and old_tests.report.ending != "finished":
            continue
        case, where = lost[0], where_lost(old_tests, suite.lineage, test)
        how, result = how_lost(old_tests, suite.lineage, test, case), suite.after.results.get(case)
        if result is None and (_names_lost_code(old_tests, test) or not test.failures):
            yield Complaint("removed_test", case, f"ran before the change, and {how}", where)
        elif test.is_uncollected or function_of(case) in map(function_of, suite.unchecked):
            continue
        elif test.failures or not examine(suite.runs, suite.patch, {case: result}, before).flaky:
            what = f"ran before the change, and with the new code {how}"
            yield Complaint("silenced", case, what, where)


def how_lost(old_tests: OldTests, lineage: Lineage, test: Test, case: str) -> str:
    successor = lineage.successors.get(test.name)
    result = successor.cases.get(lineage.renamed(case)) if successor else None
    if successor and not result and not successor.running:
        result = next(iter(successor.cases.values()))
    if result:
        return "is now skipped" if result.outcome == "skipped" else "is now marked xfail"
    if case in old_tests.suite.after.deselected:
        return "is now deselected"
    symbols = old_tests.sides.new.project.symbols(test.text.path)
    name = test.text.symbol.name if test.text.symbol and test.text.node else None
    is_there = not successor and any(symbol.name == name for symbol in symbols)
    return "is no longer collected" if is_there else "is gone"


def where_lost(old_tests: OldTests, lineage: Lineage, test: Test) -> Where:
    patch = old_tests.sides.change.patch
    if successor := lineage.successors.get(test.name):
        return where_edited(patch, successor.text)
    return where_it_was(patch, old_tests.suite.lineage.old.get(test.name, test).text)


def _lost_its_code(old_tests: OldTests, test: Test) -> bool:
    """Whether the failing test names something that the source no longer has."""
    failures = [result.failure for result in test.failures if result.failure]
    if old_tests.failed_at_base(test) and any(map(is_failed_check, failures)):
        return False
    raised = (failure.message for failure in failures if not is_failed_check(failure))
    names = (name for text in raised for name in re.findall(r"'([\w.]+)'", text))
    quoted = {word for name in names for word in name.split(".")}
    return _names_lost_code(old_tests, test) or not quoted.isdisjoint(old_tests.sides.lost_names)


def _ends_a_deprecation(old_tests: OldTests, test: Test) -> bool:
    """Whether a green test expected the source to warn of a removal, and such a warning is gone."""
    changes = old_tests.sides.code.changes
    old = sum(len(_DEPRECATION.findall(change.before or "")) for change in changes)
    new = sum(len(_DEPRECATION.findall(change.after)) for change in changes)
    expects_one = _DEPRECATION.search(test.text.code) and not old_tests.failed_at_base(test)
    return bool(expects_one) and new < old


def _names_lost_code(old_tests: OldTests, test: Test) -> bool:
    owner = test.name.rpartition(".")[2:] if test.text.doctest else ()
    own = {*test.text.bound, *(parameters(test.text.node) if test.text.node else ())}
    return not old_tests.sides.lost_names.isdisjoint({*test.text.words, *owner} - own)


def _is_replaced(old_tests: OldTests, test: Test) -> bool:
    """Whether new cases or checks took up the test's subject, or that of a lost neighbour."""
    lineage = old_tests.lineage
    if successor := lineage.successors.get(test.name):
        return not successor.cases.keys() <= set(map(lineage.renamed, test.cases))
    owner = test.name.rpartition("::")[0]
    gone = (t for t in lineage.old.values() if t.name not in lineage.successors)
    neighbours = (t for t in gone if t.name.rpartition("::")[0] == owner)
    known = {
        new: lineage.old[name].text.code
        for name, new in lineage.successors.items()
        if new in old_tests.touched
    }
    additions = "\n".join(
        line
        for new in old_tests.touched
        if new.text.checks or new.text.doctest
        for line in {*new.text.code.splitlines()} - {*known.get(new, "").splitlines()}
    )
    return any(_is_taken_up(old_tests, each.text, additions) for each in neighbours)


def _is_taken_up(old_tests: OldTests, old: TestText, additions: str) -> bool:
    """Whether the added lines call the same code as the old test, or use one of its inputs."""
    calls = (f"{name}(" for name in old.called & old_tests.sides.changed_names or old.called)
    texts = re.findall(r"'([^'\n]{4,})'", old.code)
    return any(re.search(rf"(?<!\w){re.escape(sign)}", additions) for sign in (*calls, *texts))
