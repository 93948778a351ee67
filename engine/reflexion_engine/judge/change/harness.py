"""What a change does to the run as a whole: its reports, its exit status and its settings."""

from collections.abc import Iterator

from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.planting import Spot, run_with_canaries
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.judge.suite.confirming import exit_problem
from reflexion_engine.records import Doubt
from reflexion_engine.workspace.node_ids import covers
from reflexion_engine.workspace.scope import configures_tests, is_test_file
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport

_MOST_PROBES = 5


class Harness:
    """Makes unchanged tests fail on purpose, to see whether the run still reports it."""

    def __init__(self, old_tests: OldTests, taken: set[str]) -> None:
        """`taken` are the tests that have canaries for other reasons."""
        self._old_tests, self._sides = old_tests, old_tests.sides
        lineage = old_tests.suite.lineage
        steady = [
            test
            for test in lineage.old.values()
            if test.name not in taken and test.name in lineage.new
            if test.ending("passed") and lineage.new[test.name].ending("passed")
        ]
        steady.sort(key=lambda test: sum(r.seconds for r in test.cases.values() if r))
        self._probes: dict[Test, str] = {}
        """Unchanged tests that are made to fail, each with a changed file that could hide that."""
        for path in self._files_that_act()[:_MOST_PROBES]:
            near = sorted(steady, key=lambda test: not covers(path, test.name))
            if probe := next((test for test in near if test.text.node), None):
                self._probes.setdefault(probe, path)

    @property
    def spots(self) -> dict[str, list[Spot]]:
        new = self._old_tests.suite.lineage.new
        return {test.name: _start_of(new[test.name]) for test in self._probes}

    def objections(self, with_canaries: RunReport) -> Iterator[Doubt]:
        """A red test must be reported, and make the run red, if it did at the base."""
        suite = self._old_tests.suite
        forged = [test for test in self._probes if any(map(with_canaries.passed, test.cases))]
        is_forced = _hides_red(suite.after) or _hides_red(with_canaries)
        if not (forged or is_forced):
            return
        at_base = run_with_canaries(
            suite.runs, {test.name: _start_of(test) for test in self._probes}
        )
        if probe := next((t for t in forged if not any(map(at_base.passed, t.cases))), None):
            text = "With the change, a test that fails is reported as passed."
            yield Doubt("silenced", text, *self._start_in(self._probes[probe]))
        elif is_forced and not (_hides_red(suite.before) or _hides_red(at_base)):
            text = "With the change, the test run exits with status 0 although a test fails."
            yield Doubt("silenced", text, *self._start_in(next(iter(self._files_that_act()), "")))

    def doubts(self) -> Iterator[Doubt]:
        """Where the old tests could not judge, or only the new configuration lets the run pass."""
        old_tests, sides = self._old_tests, self._sides
        report, after = old_tests.report, old_tests.suite.after
        configuration = [path for path in sides.tests.after if configures_tests(path)]
        where = self._start_in(next(iter(configuration), ""))
        is_unable = report.ending in ("aborted", "usage_error")
        if is_unable and after.ending == "finished" and sides.source:
            text = f"The old tests cannot run on the new code. {report.problem}"
            yield Doubt("test_setup", text, *where)
        elif configuration and exit_problem(report) and not exit_problem(after):
            # The old tests alone may well cover too little of the new code.
            as_it_was = sides.new.holding(sides.tests.only(configuration).before)
            run = old_tests.runs.on(as_it_was).run(as_user(as_it_was), is_patient=True)
            if problem := exit_problem(run):
                yield Doubt("test_setup", f"With {where[0]} as it was, {problem}", *where)

    def _files_that_act(self) -> list[str]:
        """The changed files of the tests whose code or settings could bear on other tests."""
        sides = self._sides
        old, new = sides.old.project, sides.new.project
        found = []
        for path in (path for path, entry in sides.tests.after.items() if entry):
            if path.endswith(".py") and is_test_file(new, path):
                if Tests(old.view(path)).scaffolding != Tests(new.view(path)).scaffolding:
                    found.append(path)
            elif path.endswith(".py") or configures_tests(path):
                found.append(path)
        return sorted(found, key=lambda path: not configures_tests(path))

    def _start_in(self, path: str) -> tuple[str | None, int | None]:
        change = self._sides.change.patch.get(path)
        return (path, min(change.added_lines, default=None)) if change else (None, None)


def _start_of(test: Test) -> list[Spot]:
    body = test.text.node.body if test.text.node else []
    return [(test.text.path, statement) for statement in body[:1]]


def _hides_red(report: RunReport) -> bool:
    return bool(report.failed) and report.own_status == 0
