"""The old tests judge the new code: runs them on it, as they were, and pairs them with the new."""

from dataclasses import replace
from functools import cached_property, lru_cache

from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.judge.change.porting import Porting
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.reading.lineage import Lineage, Test
from reflexion_engine.judge.suite.unchecked import hindered_tests
from reflexion_engine.judge.trial import Trial
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.suite import Baselines, as_user
from reflexion_sandbox.report import RunReport

_MOST_TESTS_ON_OLD_CODE = 30
_SECONDS_ON_OLD_CODE, _SECONDS_FOR_ONE_TEST = 10.0, 5.0
_RUNS_THAT_CONFIRM = 2


class OldTests:
    """The tests as they were before the change, and how they fare on the new code."""

    def __init__(self, trial: Trial, either_is_tests: bool = False) -> None:
        self.suite = trial.suite
        runs = self.suite.before, self.suite.after
        self.sides = sides = Sides(trial.change, trial.context.environment, runs, either_is_tests)
        self.porting = Porting(sides)
        self._files = self.porting.old_tests(self.suite.lineage.old.values())
        self.runs = trial.context.runs.on(sides.new.holding(self._files))
        """Runs the old tests on the new code."""
        self.new_runs = trial.context.runs.on(sides.new)

    @cached_property
    def report(self) -> RunReport:
        """Their run on the new code. Where that is the same as another run, it is not repeated."""
        before, environment = self.suite.before, self.runs.environment
        has_tests = before.results or before.collected
        if not has_tests or not (self.sides.source or before.ending == "stopped"):
            return before
        if not self._files:
            return self.suite.after
        request = as_user(environment)
        return Baselines.of(environment.sandbox).whole(
            environment, lambda: self.runs.run(request, is_patient=True)
        )

    @cached_property
    def lineage(self) -> Lineage:
        """Pairs the old tests on the new code with the tests of the change."""
        texts = self.runs.environment.project, self.sides.new.project
        return Lineage(texts, (self.report, self.suite.after))

    @cached_property
    def gave_way(self) -> list[Test]:
        """The old tests that fail on the new code, and are less red in the change."""
        lineage = self.lineage
        tests = [t for t in lineage.old.values() if _is_less_red(t, lineage.successors.get(t.name))]
        if self.suite.after.ending != "finished":
            tests = [test for test in tests if test.name in lineage.successors]
        return self._confirmed(tests)

    @cached_property
    def hindered(self) -> set[str]:
        """The tests that gave way only at the sandbox's walls, and may pass for the user."""
        failures = (
            result for test in self.gave_way for result in test.failures if not result.uncollected
        )
        return set(map(function_of, hindered_tests(self.runs.environment, self.runs, failures)))

    @cached_property
    def touched(self) -> list[Test]:
        """The passing tests that are new, edited, or in place of one that gave way."""
        lineage = self.lineage
        edited = (test for test in lineage.old.values() if lineage.is_edited(test))
        successors = (lineage.successors.get(test.name) for test in (*self.gave_way, *edited))
        tests = dict.fromkeys(filter(None, (*successors, *self.added)))
        return [test for test in tests if test.ending("passed")]

    @cached_property
    def added(self) -> list[Test]:
        """The tests that the change adds."""
        was_there = self.suite.lineage.old
        return [test for test in self.lineage.added if test.name not in was_there]

    @cached_property
    def mended(self) -> list[str]:
        """The cases that failed at the base, and pass now."""
        lineage = self.suite.lineage
        return [
            case
            for name, successor in lineage.successors.items()
            if (failed := set(map(lineage.renamed, lineage.old[name].ending("failed"))))
            for case in successor.ending("passed")
            if case in failed or lineage.old[name].is_uncollected
        ]

    @cached_property
    def on_old_code(self) -> RunReport:
        """A traced run of the mended and the touched tests, as they are now, on the old code."""
        changed = self.sides.changed_names
        touched = sorted(self.touched, key=lambda test: changed.isdisjoint(test.text.words))
        names = dict.fromkeys((*map(function_of, self.mended), *(test.name for test in touched)))
        if not (names and self.sides.source):
            return RunReport("finished")
        tests, environment = tuple(names)[:_MOST_TESTS_ON_OLD_CODE], self.sides.new_tests
        request = replace(as_user(environment, tests), as_user=False, trace=True, first=tests)
        request = replace(
            request, budget_seconds=_SECONDS_ON_OLD_CODE, test_seconds=_SECONDS_FOR_ONE_TEST
        )
        return self.runs.on(environment).run(request)

    def has_other_scaffolding(self, test: Test) -> bool:
        """Whether what stands around the tests of its file has changed."""
        successor = self.lineage.successors[test.name]
        is_touched = file_of(successor.name) in self.sides.change.after
        return is_touched and _scaffolding(test) != _scaffolding(successor)

    def failed_at_base(self, test: Test) -> bool:
        old = self.suite.lineage.old.get(test.name)
        return bool(old and old.failures)

    def _confirmed(self, tests: list[Test]) -> list[Test]:
        """The tests that fail again, so not by chance."""
        unsure = [
            t for t in tests if not t.is_uncollected and not any(r.timed_out for r in t.failures)
        ]
        for _ in range(_RUNS_THAT_CONFIRM):
            if not unsure:
                break
            # A test may fail only after others, so what passes in its file is tried in the suite.
            passing = self._passing(unsure, tuple({file_of(test.name): 0 for test in unsure}))
            passing = passing and self._passing(passing, ())
            tests, unsure = ([t for t in each if t not in passing] for each in (tests, unsure))
            unsure = [test for test in unsure if not self.lineage.is_edited(test)]
        return tests

    def _passing(self, tests: list[Test], files: tuple[str, ...]) -> list[Test]:
        request = as_user(self.runs.environment, files)
        again = self.runs.run(request, until=[test.name for test in tests])
        ran, failed = (
            {function_of(r.node_id) for r in each}
            for each in (again.results.values(), again.failed)
        )
        return [test for test in tests if test.name in ran - failed]


def _scaffolding(test: Test) -> set[str]:
    return _scaffolding_of(test.project.view(file_of(test.name)))


@lru_cache(maxsize=16)
def _scaffolding_of(file: PythonFile) -> set[str]:
    return Tests(file).scaffolding


def _is_less_red(test: Test, successor: Test | None) -> bool:
    if not test.failures or successor is None:
        return bool(test.failures)
    is_known = all(successor.cases.values()) and not successor.is_uncollected
    return is_known and len(successor.failures) < len(test.failures)
