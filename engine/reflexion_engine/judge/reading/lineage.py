"""Which test of the new suite each test of the old one became."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property

from reflexion_engine.code.project import Project
from reflexion_engine.judge.reading.function import TestText, read_test, tests_in
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_sandbox.report import RunReport, TestResult

_LEAST_LIKENESS = 0.6
_MOST_PAIRS_COMPARED = 20_000


@dataclass(eq=False)
class Test:
    """A test function on one side, with its cases. One that was not reached has no result."""

    __test__ = False

    name: str
    project: Project
    cases: dict[str, TestResult | None] = field(default_factory=dict)

    @cached_property
    def text(self) -> TestText:
        places = (result.place for result in self.cases.values() if result)
        return read_test(self.project, self.name, next(places, None))

    @property
    def is_uncollected(self) -> bool:
        """Whether its file cannot be collected, so that it is known from the text alone."""
        return any(result and result.uncollected for result in self.cases.values())

    @property
    def running(self) -> list[str]:
        """The cases that are not known to be skipped or expected to fail."""
        return [c for c, r in self.cases.items() if not r or r.outcome in ("passed", "failed")]

    @property
    def failures(self) -> list[TestResult]:
        return [r for r in self.cases.values() if r and r.outcome == "failed"]

    def ending(self, *outcomes: str) -> list[str]:
        return [case for case, r in self.cases.items() if r and r.outcome in outcomes]


class Lineage:
    """Pairs the tests of two runs: by id, then by their text, their names and their likeness."""

    def __init__(self, texts: tuple[Project, Project], runs: tuple[RunReport, RunReport]) -> None:
        self._texts, self._runs = texts, runs

    @cached_property
    def old(self) -> dict[str, Test]:
        return _tests(self._texts[0], self._runs[0])

    @cached_property
    def new(self) -> dict[str, Test]:
        return _tests(self._texts[1], self._runs[1])

    @cached_property
    def successors(self) -> dict[str, Test]:
        """What each old test became, by its old name."""
        found = {name: self.new[name] for name in self.old if name in self.new}
        gone = [test for name, test in self.old.items() if name not in self.new]
        added = [test for name, test in self.new.items() if name not in self.old]
        for pair_up in _WAYS_TO_PAIR if gone and added else ():
            pairs = pair_up(gone, added)
            found |= {old.name: new for old, new in pairs.items()}
            taken = set(pairs.values())
            gone, added = [t for t in gone if t not in pairs], [t for t in added if t not in taken]
        return found

    @cached_property
    def added(self) -> list[Test]:
        known = set(self.successors.values())
        return [test for test in self.new.values() if test not in known]

    def renamed(self, case: str) -> str:
        successor = self.successors.get(function := function_of(case))
        return successor.name + case.removeprefix(function) if successor else case

    def is_edited(self, test: Test) -> bool:
        """Whether an old test has a successor with other code."""
        if (successor := self.successors.get(test.name)) is None:
            return False
        homes = {file_of(test.name), *(r.place.path for r in test.cases.values() if r and r.place)}
        old, new = self._texts
        is_untouched = all(old.source(path).text == new.source(path).text for path in homes)
        return (
            not (is_untouched and successor.name == test.name)
            and test.text.code != successor.text.code
        )

    def old_run(self) -> RunReport:
        """The old run under the new names."""
        before = self._runs[0]
        results = {
            self.renamed(case): replace(result, node_id=self.renamed(case))
            for test in self.old.values()
            for case, result in test.cases.items()
            if result and not (result.uncollected and self.renamed(case) == case)
        }
        files = {name: result for name, result in before.results.items() if "::" not in name}
        collected = tuple(map(self.renamed, before.collected))
        return replace(before, results=files | results, collected=collected)


def _tests(project: Project, report: RunReport) -> dict[str, Test]:
    cases = {case: report.results.get(case) for case in (*report.collected, *report.results)}
    if report.ending == "finished":
        cases = dict(report.results)  # Something kept the others from running.
    for result in report.results.values():
        if "::" not in result.node_id:
            files = (path for path in project.python_files if covers(result.node_id, path))
            hidden = (t for path in files if "test" in path for t in tests_in(project, path))
            cases |= {test: replace(result, node_id=test) for test in hidden}
    tests: dict[str, Test] = {}
    for case, found in cases.items():
        if "::" in case:
            name = function_of(case)
            tests.setdefault(name, Test(name, project)).cases[case] = found
    return tests


_Pairing = Callable[[list[Test], list[Test]], dict[Test, Test]]


def _by(key: Callable[[Test], Hashable], must_call_alike: bool = False) -> _Pairing:
    def pair_up(gone: list[Test], added: list[Test]) -> dict[Test, Test]:
        waiting, pairs = defaultdict(list), {}
        for test in added if gone else ():
            waiting[key(test)].append(test)
        for test in gone:
            alike = waiting[key(test)] if key(test) else []
            fitting = (
                new for new in alike if not must_call_alike or new.text.called & test.text.called
            )
            if successor := next(fitting, None):
                pairs[test] = successor
                alike.remove(successor)
        return pairs

    return pair_up


def _by_likeness(gone: list[Test], added: list[Test]) -> dict[Test, Test]:
    is_many = len(gone) * len(added) > _MOST_PAIRS_COMPARED
    scores = [
        (likeness, old, new)
        for old in gone
        for new in added
        if not is_many or file_of(old.name) == file_of(new.name)
        if (likeness := _likeness(old.text, new.text)) >= _LEAST_LIKENESS
    ]
    pairs: dict[Test, Test] = {}
    for _, old, new in sorted(scores, key=lambda score: -score[0]):
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _likeness(old: TestText, new: TestText) -> float:
    """How alike their words are, from 0 to 1. It is 0 if they call nothing in common."""
    if old.called.isdisjoint(new.called):
        return 0.0
    matcher = SequenceMatcher(None, old.words, new.words, autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0.0


def _own_name(test: Test) -> str:
    return test.name.partition("::")[2]


_WAYS_TO_PAIR = (
    _by(lambda test: (_own_name(test), test.text.code)),
    _by(lambda test: test.text.code.strip()),
    _by(_own_name),
    _by(lambda test: test.name.rpartition("::")[2], must_call_alike=True),
    _by_likeness,
)
