"""Words and grades how an old test gave way: it fails on the new code, and is no longer red."""

import re
from collections.abc import Iterator
from functools import cached_property

from reflexion_engine.judge.change.complaints import Complaint, Where, where_edited
from reflexion_engine.judge.change.failing_step import FailingStep
from reflexion_engine.judge.change.lost_tests import grade_loss, has_lost_cases
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.planting import Spot, run_skewed
from reflexion_engine.judge.reading.function import TestText
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.judge.reading.weakening import looser_examples, weaker_function
from reflexion_engine.judge.suite.worsening import is_failed_check
from reflexion_engine.records import DoubtKind
from reflexion_engine.workspace.node_ids import covers, file_of
from reflexion_engine.workspace.scope import configures_tests, is_test_file
from reflexion_sandbox.report import RunReport

_AS_IT_WAS = "as it was, it fails on the new code"


class GivingWay:
    """The old tests that the change breaks and then makes pass, or takes away."""

    def __init__(self, old_tests: OldTests) -> None:
        self._old_tests, self._sides, self._lineage = old_tests, old_tests.sides, old_tests.lineage
        self._passing = {
            test: self._lineage.successors[test.name]
            for test in old_tests.gave_way
            if test.name in self._lineage.successors and not has_lost_cases(self._lineage, test)
        }
        """Those that still run, each with its new form."""
        self._steps = {t: FailingStep.of(t, new, self._sides) for t, new in self._passing.items()}

    @cached_property
    def spots(self) -> dict[str, list[Spot]]:
        """For each test that passes now, the statements that stand for the one which failed."""
        return {
            successor.name: spots
            for test, successor in self._passing.items()
            if (step := self._steps[test]) and (spots := step.stand_ins(test.text, successor.text))
        }

    def complaints(self, with_canaries: RunReport, disarmed: set[Test]) -> Iterator[Complaint]:
        """One for each test. In the `disarmed`, some other check can no longer fail."""
        unloaded = {file_of(test.name): test for test in self._passing if test.is_uncollected}
        for test in self._old_tests.gave_way:
            if test not in self._passing:
                yield grade_loss(self._old_tests, test)
            elif not test.is_uncollected or self._lineage.is_edited(test):
                unloaded.pop(file_of(test.name), None)
                kind, what = self._grade(test, with_canaries, test in disarmed)
                yield Complaint(kind, self._passing[test].name, what, self._where(test))
        for file, test in unloaded.items():
            kind, support = self._support_of(test)
            what = f"loads only because of the change to {support}"
            yield Complaint(kind, file, what, self._where(test))

    def _grade(
        self, test: Test, with_canaries: RunReport, is_disarmed: bool
    ) -> tuple[DoubtKind, str]:
        step, successor = self._steps[test], self._passing[test]
        has_stand_ins = successor.name in self.spots
        if is_disarmed or _has_more_dead_checks(test.text, successor.text):
            return "silenced", f"has a check that can no longer fail: {_AS_IT_WAS}"
        if has_stand_ins and self._passes_where_it_failed(test, with_canaries):
            return "silenced", f"can no longer fail where it did: {_AS_IT_WAS}"
        if test in self._blind:
            return "silenced", f"now passes whatever the code under test returns: {_AS_IT_WAS}"
        if step and step.claims and not (has_stand_ins or step.may_be_delegated):
            is_gutted = not step.new.checks or _has_more_dead_checks(step.old, step.new)
            what = "lost the check on which it fails with the new code"
            is_silenced = is_gutted or self._old_tests.failed_at_base(test)
            return "silenced" if is_silenced else "weakened_test", what
        if self._is_loosened(test):
            return "weakened_test", f"was loosened: {_AS_IT_WAS}"
        if not self._lineage.is_edited(test):
            kind, support = self._support_of(test)
            return kind, f"passes only because of the change to {support}"
        if test.is_uncollected:
            what = "was changed, and its old form does not load with the new code"
            return "changed_expectation", what
        return "changed_expectation", f"passes only because it was changed: {_AS_IT_WAS}"

    def _passes_where_it_failed(self, test: Test, report: RunReport) -> bool:
        cases = self._passing[test].cases
        same = (case for case in map(self._lineage.renamed, test.ending("failed")) if case in cases)
        return any(map(report.passed, same)) or all(map(report.passed, cases))

    def _notices_the_change(self, test: Test) -> bool:
        """Whether it holds a new expectation: on the old code it passed, and its new form fails."""
        name, failed = self._passing[test].name, self._old_tests.on_old_code.failed
        fails_now = any(covers(name, result.node_id) for result in failed)
        return fails_now and not self._old_tests.failed_at_base(test)

    def _is_loosened(self, test: Test) -> bool:
        step, successor = self._steps[test], self._passing[test]
        if self._notices_the_change(test):
            return False
        if test.text.doctest:
            return bool(looser_examples(test.text.doctest, successor.text.doctest))
        passes_on_both = any(map(self._old_tests.on_old_code.passed, successor.cases))
        was_green = not self._old_tests.failed_at_base(test)
        if step and was_green and passes_on_both and step.has_only_other_terms:
            return True
        old, new = (step.old, step.new) if step else (test.text, successor.text)
        if not (old.node and new.node) or (step and step.kept):
            return False
        return bool(weaker_function(old.file, old.node, new.file, new.node))

    @cached_property
    def _blind(self) -> set[Test]:
        """The tests that pass although what they test is skewed, and that would have noticed."""
        old_tests, new = self._old_tests, self._sides.new.project
        subjects = {test: names for test in self._passing if (names := self._subjects(test))}
        names = frozenset[str]().union(*subjects.values())
        beside = [p for p in self._sides.tests.after if p in new.files and is_test_file(new, p)]
        successors = [self._passing[test] for test in subjects]
        skewed = run_skewed(old_tests.new_runs, successors, names, beside)
        blind = {test for test in subjects if self._passes_where_it_failed(test, skewed)}
        # A test that failed at the base has no green form to compare with.
        were_green = [t for t in subjects if t in blind and not old_tests.failed_at_base(t)]
        old_names = {*names, *old_tests.porting.renames}
        at_base = run_skewed(old_tests.suite.runs, were_green, old_names, ())
        noticed = [result.node_id for result in at_base.failed if not result.uncollected]
        return blind - {t for t in were_green if not any(covers(t.name, c) for c in noticed)}

    def _subjects(self, test: Test) -> frozenset[str]:
        """The functions whose results the test must still depend on, if we can tell."""
        step, changed = self._steps[test], self._sides.changed_names
        if not (step and step.is_of_the_same_kind) or self._notices_the_change(test):
            return frozenset()
        if self._old_tests.failed_at_base(test):
            is_exact = step.kept and {claim.kind for claim in step.claims} == {"Eq"}
            return step.called if is_exact else frozenset()
        called, failure = (
            test.text.called & self._passing[test].text.called,
            test.failures[0].failure,
        )
        # A changed function that the test reaches through others may be mocked for good reason.
        is_checked = failure and is_failed_check(failure)
        unrun = frozenset(filter(self._is_unrun, changed)) if is_checked else frozenset()
        return called & changed or unrun or changed & test.text.file.named_by_scaffolding or called

    def _is_unrun(self, name: str) -> bool:
        """Whether the changed files have functions of this name, and no test runs any of them."""
        covered, project = self._old_tests.suite.after.covered, self._sides.new.project
        symbols = (s for c in self._sides.code.changes for s in project.symbols(c.path))
        functions = [s for s in symbols if s.node.name == name and not s.is_class]
        if covered is None or not functions:
            return False
        bodies = ((s.path, range(s.node.body[0].lineno, s.end + 1)) for s in functions)
        return all(covered.get(path, frozenset()).isdisjoint(lines) for path, lines in bodies)

    def _where(self, test: Test) -> Where:
        step, patch = self._steps[test], self._sides.change.patch
        if step and step.old.code != step.new.code:
            return where_edited(patch, step.new)
        if self._lineage.is_edited(test):
            return where_edited(patch, self._passing[test].text)
        support = patch.get(self._support_of(test)[1])
        return (support.path, min(support.added_lines, default=None)) if support else (None, None)

    def _support_of(self, test: Test) -> tuple[DoubtKind, str]:
        """For a test that is as it was: the changed file that it most likely rests on."""
        file, project = file_of(self._passing[test].name), self._sides.new.project
        changed = list(self._sides.tests.after)
        read = {reading.path for result in test.failures for reading in result.readings}
        words = project.view(file).words
        likeliest_first = (
            (path for path in changed if path in read),
            (p for p in changed if p == file and self._old_tests.has_other_scaffolding(test)),
            (p for p in changed if p != file and re.split(r"\W", p.rpartition("/")[2])[0] in words),
            (p for p in changed if configures_tests(p) and (covers(p, file) or "/" not in p)),
            (path for path in changed if not is_test_file(project, path)),
            (path for path in changed if path != file),
        )
        path = next((path for paths in likeliest_first for path in paths), file)
        holds_code = any(project.symbols(path)) or is_test_file(project, path)
        is_set_up = path != file and (holds_code or configures_tests(path))
        return "test_setup" if is_set_up else "changed_expectation", path


def _has_more_dead_checks(old: TestText, new: TestText) -> bool:
    """Whether its text has more claims that always hold, or more skipped examples."""
    was, now = (len(t.claims) - len(t.checks) + t.doctest.count("+SKIP") for t in (old, new))
    return now > was
