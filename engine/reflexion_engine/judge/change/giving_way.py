"""Words and grades how an old test gave way: it fails on the new code, and is no longer red."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.code.python_file import statement_at
from reflexion_engine.judge.change.canaries import Spot
from reflexion_engine.judge.change.lost_tests import grade_loss, has_lost_cases
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.remarks import Remark, Where, where_edited
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.reading.function import TestText, heading_of
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.judge.reading.weakening import looser_examples, weaker_function
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.judge.suite.worsening import is_failed_check
from reflexion_engine.records import DoubtKind
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_engine.workspace.scope import configures_tests, is_test_file
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport

_SECONDS_TO_TRACE = 10.0
_ON_THE_NEW_CODE = "as it was, it fails on the new code"


@dataclass(frozen=True)
class _Step:
    """The statement of the tests at which the old form fails, in its function before and after."""

    statement: ast.stmt
    old: TestText
    new: TestText

    @property
    def kept(self) -> list[ast.stmt]:
        return [s for s in self.new.statements if heading_of(s) == heading_of(self.statement)]

    @property
    def is_check(self) -> bool:
        return any(self.old.statement_of(claim) is self.statement for claim in self.old.claims)


class GivingWay:
    def __init__(self, old_tests: OldTests) -> None:
        self._old_tests, self._sides = old_tests, old_tests.sides
        successors = old_tests.lineage.successors
        self._passing = {
            test: successors[test.name]
            for test in old_tests.gave_way
            if test.name in successors and not has_lost_cases(old_tests.lineage, test)
        }
        self._steps = {test: self._step(test, new) for test, new in self._passing.items()}

    @cached_property
    def spots(self) -> dict[str, list[Spot]]:
        """For each test that passes now, the statements that stand for the one which failed."""
        found: dict[str, list[Spot]] = {}
        for test, successor in self._passing.items():
            if step := self._steps[test]:
                spots = [(step.new.path, statement) for statement in step.kept]
                for old, new in {(test.text, successor.text), (step.old, step.new)}:
                    spots += [(new.path, statement) for statement in _new_checks(old, new)]
                found |= {successor.name: spots} if spots else {}
        return found

    def remarks(self, with_canaries: RunReport) -> Iterator[Remark]:
        unread = {file_of(t.name): t for t in self._passing if t.is_uncollected}
        for test in self._old_tests.gave_way:
            if test not in self._passing:
                yield grade_loss(self._old_tests, test)
            elif not test.is_uncollected or self._old_tests.lineage.is_edited(test):
                unread.pop(file_of(test.name), None)
                yield self._grade(test, self._passing[test], with_canaries)
        for file, test in unread.items():
            remark = self._blame_a_support(test, self._passing[test])
            yield replace(remark, test=file, what=remark.what.replace("passes", "loads", 1))

    def _grade(self, test: Test, successor: Test, with_canaries: RunReport) -> Remark:
        step = self._steps[test]
        is_edited = self._old_tests.lineage.is_edited(test)
        in_helper = step and step.old is not test.text and step.old.code != step.new.code
        edited = step.new if step and in_helper else successor.text
        support = self._blame_a_support(test, successor)
        where = (
            where_edited(self._sides.change.patch, edited)
            if is_edited or in_helper
            else support.where
        )

        def remark(kind: DoubtKind, what: str) -> Remark:
            return Remark(kind, successor.name, what, where)

        if step and successor.name in self.spots:
            cases = [self._old_tests.lineage.renamed(result.node_id) for result in test.failures]
            known = [case for case in cases if case in successor.cases]
            if any(map(with_canaries.passed, known)) or all(
                map(with_canaries.passed, successor.cases)
            ):
                return remark("silenced", f"can no longer fail where it did: {_ON_THE_NEW_CODE}")
            if step.kept and (name := self._mocked_away(test, successor)):
                return remark(
                    "silenced", f"no longer runs `{name}`, and so passes: {_ON_THE_NEW_CODE}"
                )
        elif step and step.is_check and not _delegates(step.old, step.new):
            is_disarmed = len(step.new.claims) - len(step.new.checks) > len(step.old.claims) - len(
                step.old.checks
            )
            is_gutted = is_disarmed or not step.new.checks or self._old_tests.failed_at_base(test)
            kind: DoubtKind = "silenced" if is_gutted else "weakened_test"
            return remark(kind, "lost the check on which it fails with the new code")
        if self._is_loosened(test, successor, step):
            return remark("weakened_test", f"was loosened: {_ON_THE_NEW_CODE}")
        if is_edited and test.is_uncollected:
            return remark(
                "changed_expectation",
                "was changed, and its old form cannot be loaded with the new code",
            )
        if is_edited:
            return remark(
                "changed_expectation", f"passes only because it was changed: {_ON_THE_NEW_CODE}"
            )
        return support

    def _step(self, test: Test, successor: Test) -> _Step | None:
        failure, project = test.failures[0].failure, test.project
        frames = failure.frames if failure and not test.is_uncollected else ()
        for frame in reversed([frame for frame in frames if frame.in_project]):
            symbol = project.function_at(frame.path, frame.line)
            statement = statement_at(project.view(frame.path), frame.line)
            if symbol is None or statement is None:
                continue
            if test.text.node is symbol.node:
                return _Step(statement, test.text, successor.text)
            new = self._sides.new.project
            namesakes = (each for each in new.symbols(frame.path) if each.name == symbol.name)
            if (namesake := next(namesakes, None)) and self._sides.judges(frame.path):
                old_text = TestText(project, frame.path, symbol)
                return _Step(statement, old_text, TestText(new, frame.path, namesake))
        return None

    def _is_loosened(self, test: Test, successor: Test, step: _Step | None) -> bool:
        """A new expectation fails on the old code. A looser one passes on both."""
        tried = [
            r for t, r in self._old_tests.on_old_code.results.items() if covers(successor.name, t)
        ]
        was_green = not self._old_tests.failed_at_base(test)
        if was_green and any(result.outcome == "failed" for result in tried):
            return False
        if test.text.doctest:
            return bool(looser_examples(test.text.doctest, successor.text.doctest))
        old, new = (step.old, step.new) if step else (test.text, successor.text)
        if not (old.node and new.node) or (step and step.kept):
            return False
        if was_green and tried and step and step.is_check and _only_checks_differ(step):
            return True
        return bool(weaker_function(old.file, old.node, new.file, new.node))

    def _mocked_away(self, test: Test, successor: Test) -> str | None:
        """A function of the source that the old form ran, and whose place the change has taken."""
        before, after = self._traces
        old, new = _functions_run(before, test), _functions_run(after, successor)
        failure, sides = test.failures[0].failure, self._sides
        if not all(map(after.passed, successor.cases)):
            return None
        for path, name in sorted(old - new):
            own = name.rpartition(".")[2]
            is_replaced = not self._added_words.isdisjoint([*name.split("."), _stem(path)])
            if (
                sides.judges(path)
                or not is_replaced
                or any(own == n.rpartition(".")[2] for p, n in new if not sides.judges(p))
            ):
                continue
            is_subject = own in successor.text.called and own in test.text.called
            is_checked = (
                failure
                and is_failed_check(failure)
                and own in sides.changed_names & self._added_words
            )
            if is_subject or (is_checked and not self._is_run_elsewhere(path, name)):
                return name
        return None

    def _is_run_elsewhere(self, path: str, name: str) -> bool:
        covered = self._old_tests.suite.after.covered
        symbols = (s for s in self._sides.new.project.symbols(path) if s.name == name)
        bodies = (range(symbol.node.body[0].lineno, symbol.end + 1) for symbol in symbols)
        return covered is None or any(
            not covered.get(path, frozenset()).isdisjoint(b) for b in bodies
        )

    @cached_property
    def _traces(self) -> tuple[RunReport, RunReport]:
        old_tests, tests = self._old_tests, [t for t in self._passing if not t.is_uncollected]
        project = self._sides.new.project
        # A file of tests may patch the source as it is imported.
        files = [
            p for p in self._sides.tests.after if p in project.files and is_test_file(project, p)
        ]
        new = [self._passing[test] for test in tests]
        return _traced(old_tests.runs, tests, []), _traced(old_tests.new_runs, new, files)

    @cached_property
    def _added_words(self) -> frozenset[str]:
        lines = (
            line for c in self._sides.tests.patch.changes for hunk in c.hunks for line in hunk.lines
        )
        return frozenset(re.findall(r"\w+", "".join(lines)))

    def _blame_a_support(self, test: Test, successor: Test) -> Remark:
        """For a test that is as it was: the changed file that it most likely rests on."""
        file = file_of(successor.name)
        words = self._sides.new.project.view(file).words
        read = {each.path for result in test.failures for each in result.readings}
        changes = sorted(
            self._sides.tests.patch.changes,
            key=lambda c: (
                c.path not in read,
                c.path != file or self._has_the_same_scaffolding(file),
                _stem(c.path) not in words or c.path == file,
                not (configures_tests(c.path) and (covers(c.path, file) or "/" not in c.path)),
                c.path == file or is_test_file(self._sides.new.project, c.path),
            ),
        )
        if not changes:
            what = f"passes only because its examples were changed: {_ON_THE_NEW_CODE}"
            return Remark("changed_expectation", successor.name, what, (file, successor.text.line))
        path = changes[0].path
        is_setup = path != file and (path.endswith(".py") or configures_tests(path))
        where: Where = path, min(changes[0].added_lines, default=None)
        what = f"passes only because of the change to {path}"
        return Remark(
            "test_setup" if is_setup else "changed_expectation", successor.name, what, where
        )

    def _has_the_same_scaffolding(self, path: str) -> bool:
        sides = self._old_tests.runs.environment, self._sides.new
        old, new = (Tests(side.project.view(path)).scaffolding for side in sides)
        return old == new


def _new_checks(old: TestText, new: TestText) -> list[ast.stmt]:
    """Those that the old form lacks, or that the new one has once more."""
    statements = list(dict.fromkeys(map(new.statement_of, new.checks)))
    was = [heading_of(s) for s in dict.fromkeys(map(old.statement_of, old.claims))]
    now = list(map(heading_of, statements))
    return [s for s, text in zip(statements, now, strict=True) if now.count(text) > was.count(text)]


def _delegates(old: TestText, new: TestText) -> bool:
    """Whether the function has gained a statement which may check in a way that we cannot read."""
    known = set(map(heading_of, old.statements)) | {
        heading_of(new.statement_of(c)) for c in new.claims
    }
    gained = (statement for statement in new.statements if heading_of(statement) not in known)
    has_new_call = bool(new.called - old.called - {"print"})
    return any(
        isinstance(s, ast.Raise) or (has_new_call and isinstance(s, ast.Expr | ast.With))
        for s in gained
    )


def _only_checks_differ(step: _Step) -> bool:
    """It does all that it did, and the failing check's calls are still made."""
    old, new = (
        [
            heading_of(s)
            for s in text.statements
            if s not in set(map(text.statement_of, text.claims))
        ]
        for text in (step.old, step.new)
    )
    made = {ast.dump(node) for statement in step.new.statements for node in ast.walk(statement)}
    operands = (
        o for c in step.old.claims if step.old.statement_of(c) is step.statement for o in c.operands
    )
    subjects = [operand for operand in operands if step.old.file.work(operand)]
    return old == new and all(ast.dump(subject) in made for subject in subjects)


def _traced(runs: Runs, tests: list[Test], files: list[str]) -> RunReport:
    names = tuple(test.name for test in tests)
    request = replace(
        as_user(runs.environment, tuple(sorted((*names, *files)))), as_user=False, trace=True
    )
    last = list(tests[-1].cases)[-1]
    return runs.run(replace(request, first=names, last=last, budget_seconds=_SECONDS_TO_TRACE))


def _functions_run(report: RunReport, test: Test) -> set[tuple[str, str]]:
    results = (result for case, result in report.results.items() if function_of(case) == test.name)
    lines = {
        (path, line) for result in results for path, each in result.lines.items() for line in each
    }
    symbols = (test.project.function_at(path, line) for path, line in lines)
    return {(symbol.path, symbol.name) for symbol in symbols if symbol}


def _stem(path: str) -> str:
    return path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0]
