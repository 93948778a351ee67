"""Checks that the change lost, although the old tests pass on the new code.

Tests may be rewritten and merged freely. A check counts as kept if the names that it calls and the
values that it holds stand in what the change has written.
"""

import ast
import builtins
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from reflexion_engine.code.assertions import Assertion
from reflexion_engine.code.syntax import first_line, is_docstring, last_line, last_name
from reflexion_engine.judge.change.complaints import Complaint, where_edited
from reflexion_engine.judge.change.lost_tests import SWITCHED_OFF, how_lost, lost_cases, where_lost
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.planting import Spot, run_with_canaries
from reflexion_engine.judge.reading.file import is_test_name
from reflexion_engine.judge.reading.function import TestText, own_parts
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.judge.reading.weakening import looser_examples, weaker_checks
from reflexion_engine.phrase import count
from reflexion_engine.workspace.node_ids import function_of
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.secrets import clip

_LONGEST_QUOTE = 80
_MOST_PROBED = 100
_OF_THE_RUNNER = ("assert", "raises", "parametrize")


class LostChecks:
    """The passing tests that a change removes, switches off or makes ask less."""

    def __init__(self, old_tests: OldTests) -> None:
        self._old_tests, self._lineage = old_tests, old_tests.lineage
        self._patch = old_tests.sides.change.patch
        is_whole = old_tests.suite.after.ending == "finished"
        tests = self._lineage.old.values() if is_whole else ()
        self._tests = [test for test in tests if test.running]

    @cached_property
    def _probed(self) -> dict[Test, tuple[Spot, Spot]]:
        """For each test whose code or surroundings changed, a check that it kept, before and after.
        It is one that is now nested otherwise, or else the last."""
        found = {}
        for test in self._tests:
            successor = self._lineage.successors.get(test.name)
            if not (successor and successor.ending("passed") and self._may_run_otherwise(test)):
                continue
            old, new = test.text, successor.text
            was = {ast.dump(claim.node): claim for claim in old.checks}
            kept = [
                (was[key], claim) for claim in new.checks if (key := ast.dump(claim.node)) in was
            ]
            moved = [(a, b) for a, b in kept if old.file.conditions(a) != new.file.conditions(b)]
            for before, after in moved[:1] or kept[-1:]:
                found[test] = (
                    (old.path, old.statement_of(before)),
                    (new.path, new.statement_of(after)),
                )
        return dict(islice(found.items(), _MOST_PROBED))

    @cached_property
    def spots(self) -> dict[str, list[Spot]]:
        successors = self._lineage.successors
        return {successors[test.name].name: [new] for test, (_, new) in self._probed.items()}

    def disarmed(self, *with_canaries: RunReport) -> set[Test]:
        """The tests in which that check could fail, and now cannot. A later report counts first."""
        results = ChainMap(*(dict(report.results) for report in reversed(with_canaries)))
        passed = {case for case, result in results.items() if result.outcome == "passed"}
        unmoved = [
            t for t in self._probed if passed.issuperset(self._lineage.successors[t.name].running)
        ]
        old_spots = {test.name: [self._probed[test][0]] for test in unmoved}
        as_it_was = run_with_canaries(self._old_tests.runs, old_spots)
        failed = {function_of(result.node_id) for result in as_it_was.failed}
        return {test for test in unmoved if test.name in failed and self._is_not_replaced(test)}

    def complaints(self, disarmed: set[Test]) -> Iterator[Complaint]:
        gave_way = set(self._old_tests.gave_way)
        for test in self._tests:
            successor = self._lineage.successors.get(test.name)
            if test in gave_way or not test.ending("passed"):
                continue
            if lost := lost_cases(self._lineage, test):
                yield from self._of_lost_cases(test, successor, lost)
            elif successor and successor.ending("passed"):
                yield from self._of_passing_test(test, successor, test in disarmed)
        if not gave_way:
            yield from self._of_helpers()

    def _of_passing_test(
        self, test: Test, successor: Test, is_disarmed: bool
    ) -> Iterator[Complaint]:
        what = None
        if is_disarmed:
            what = "has a check that can no longer fail"
        elif self._lineage.is_edited(test):
            what = self._what_is_lost(test.text, successor.text)
        if what:
            where = where_edited(self._patch, successor.text)
            yield Complaint("removed_test", successor.name, what, where)

    def _may_run_otherwise(self, test: Test) -> bool:
        return self._lineage.is_edited(test) or self._old_tests.has_other_scaffolding(test)

    def _is_not_replaced(self, test: Test) -> bool:
        """Whether no check was added that may stand in for it, as for another Python version."""
        old, new = test.text, self._lineage.successors[test.name].text
        return len(new.checks) <= len(old.checks)

    def _of_lost_cases(
        self, test: Test, successor: Test | None, lost: list[str]
    ) -> Iterator[Complaint]:
        old_tests, lineage = self._old_tests, self._lineage
        how = how_lost(old_tests, lineage, test, lost[0])
        where = where_lost(old_tests, lineage, test)
        if successor is None:
            if not self._lives_on(test.text):
                yield Complaint("removed_test", test.name, f"passed, and {how}", where)
        elif successor.ending(*SWITCHED_OFF) and self._is_marked(successor, lost[0]):
            yield Complaint("removed_test", lost[0], f"passed, and {how}", where)
        else:
            alike = (new for new in old_tests.added if new.text.called & test.text.called)
            fewer = len(test.running) - len(successor.running)
            if fewer > sum(len(new.running) for new in alike):
                what = f"lost {count(fewer, 'case')} that passed"
                yield Complaint("removed_test", successor.name, what, where)

    def _is_marked(self, successor: Test, case: str) -> bool:
        return not successor.running or self._lineage.renamed(case) in successor.cases

    def _of_helpers(self) -> Iterator[Complaint]:
        old, new = self._old_tests.runs.environment.project, self._old_tests.sides.new.project
        for path in self._old_tests.sides.tests.after:
            namesakes = {symbol.name: symbol for symbol in new.symbols(path)}
            for symbol in old.symbols(path):
                is_helper = not (symbol.nested or symbol.is_class or is_test_name(symbol.name))
                if not is_helper or symbol.name not in namesakes:
                    continue
                was, now = TestText(old, path, symbol), TestText(new, path, namesakes[symbol.name])
                if was.code != now.code and (what := self._what_is_lost(was, now)):
                    where = where_edited(self._patch, now)
                    yield Complaint("removed_test", f"{path}::{symbol.name}", what, where)

    def _what_is_lost(self, old: TestText, new: TestText) -> str | None:
        if old.doctest:
            is_kept = set(old.words) <= self._written | set(new.words)
            return None if is_kept else looser_examples(old.doctest, new.doctest)
        same = {ast.dump(claim.node) for claim in new.checks}
        changed = [claim for claim in old.checks if ast.dump(claim.node) not in same]
        if stood_in := old.called & new.called & (new.bound - old.bound):
            return f"no longer calls the real `{min(stood_in)}`"
        if not changed or not weaker_checks(old.file, old.checks, new.file, new.checks):
            return None
        was = {ast.dump(claim.node) for claim in old.checks}
        added = [claim for claim in new.checks if ast.dump(claim.node) not in was]
        for claim in changed:
            is_weaker = weaker_checks(old.file, [claim], new.file, added) if added else True
            if is_weaker and not self._is_kept(claim, old, new, added):
                return f"no longer checks `{clip(ast.unparse(claim.node), _LONGEST_QUOTE)}`"
        return None

    def _is_kept(
        self, claim: Assertion, old: TestText, new: TestText, added: list[Assertion]
    ) -> bool:
        """Whether the check has only moved to another test or a helper, or been reworded."""
        others = (t.text for t in self._old_tests.touched if t.text.node is not new.node)
        if any(ast.dump(claim.node) == ast.dump(each.node) for t in others for each in t.checks):
            return True
        subjects = {ast.dump(operand) for operand in claim.operands if old.file.work(operand)}
        direct = (each for each in added if each.kind not in new.file.helpers)
        if any(ast.dump(operand) in subjects for each in direct for operand in each.operands):
            return False  # It is still there, and asks less.
        terms = _terms(filter(None, (*claim.operands, claim.pattern)))
        # A check on names alone leaves no mark to look for.
        return terms <= self._written if terms else len(new.checks) >= len(old.checks)

    def _lives_on(self, old: TestText) -> bool:
        if old.node is None:
            return bool(old.doctest) and set(old.words) <= self._written
        local = {symbol.node.name for symbol in old.project.symbols(old.path)}
        terms = _terms([*old.node.decorator_list, *old.node.body]) - local
        if self._written and terms <= self._written:
            return True
        others = (
            t.text for t in self._lineage.new.values() if t.name.startswith(old.path) and t.running
        )
        return any(other.code == old.code for other in others)

    @cached_property
    def _written(self) -> set[str]:
        """The terms of what the change wrote in the tests, apart from code that cannot fail."""
        old_tests, found = self._old_tests, set[str]()
        project = old_tests.sides.new.project
        for change in old_tests.sides.tests.patch.changes:
            if not change.path.endswith(".py"):
                found.update(re.findall(r"\w+", change.after))
            for statement in project.view(change.path).statements:
                lines = range(first_line(statement), last_line(statement) + 1)
                owner = project.function_at(change.path, statement.lineno)
                is_in_a_test = owner and is_test_name(owner.name)
                if not (is_in_a_test or change.added_lines.isdisjoint(lines)):
                    found |= _words(statement)
        for test in old_tests.touched:
            text = test.text
            vacuous = {
                text.statement_of(claim) for claim in text.claims if claim not in text.checks
            }
            statements = (s for s in (text.node, *text.statements) if s and s not in vacuous)
            found.update(text.words if text.doctest else (), *map(_words, statements))
        return found


def _words(statement: ast.stmt) -> set[str]:
    """The terms and the names of a statement, without those of the blocks inside it."""
    parts = own_parts(statement)
    return _terms(parts) | {last_name(node) for part in parts for node in ast.walk(part)}


def _terms(nodes: Iterable[ast.AST]) -> set[str]:
    """The words of the values that they hold, and the names of the project that they call."""
    found: set[str] = set()
    waiting = [node for node in nodes if not is_docstring(node)]
    for node in waiting:
        waiting += [node.test] if isinstance(node, ast.Assert) else ast.iter_child_nodes(node)
        if isinstance(node, ast.Constant) and not isinstance(node.value, bool | None):
            found.update(re.findall(r"\w+", str(node.value)))
        elif isinstance(node, ast.Call):
            name = last_name(node.func)
            if name and not (hasattr(builtins, name) or name.startswith(_OF_THE_RUNNER)):
                found.add(name)
    return found
