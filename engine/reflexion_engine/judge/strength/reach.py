"""Which tests a mutant must pass to have survived. A test counts until it is seen to miss it."""

from collections.abc import Iterable, Sequence

from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.judge.strength.mutants import Mutant
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.behaviour import Line
from reflexion_sandbox.report import Lines, RunReport
from reflexion_sandbox.screening import TrialResult

_QUICK_SUITE_SECONDS = 1.0
"""A suite that is this quick runs whole for every survivor."""


class Reach:
    """What the suite's run says of functions, and surveys on the screen say of lines."""

    def __init__(self, environment: Environment, run: RunReport, mutants: Sequence[Mutant]) -> None:
        self._run = run
        self._suite = [test for test in run.results if run.passed(test)]
        # With grants, some test may well fail blind.
        is_granted = environment.sandbox.reaches_services
        self._always_runs_whole = run.seconds < _QUICK_SUITE_SECONDS and not is_granted
        self._ranked = _likeliest_first(environment, self._suite, mutants)
        self._users: dict[str, list[str]] = {}
        self._surveyed: dict[str, frozenset[Line]] = {}
        self._tests: dict[frozenset[Line], list[str]] = {}
        self._run_once: set[Line] = set()
        self._run_again: set[Line] = set()

    def note_import(self, lines: Lines) -> None:
        self._run_once.update((path, line) for path in lines for line in lines[path])

    def note_survey(self, result: TrialResult) -> None:
        self._surveyed.update(result.reach)
        self._tests.clear()
        self._run_once |= result.run_once
        self._run_again.update(*result.reach.values())

    def note_run(self, traced: RunReport) -> None:
        for test in filter(traced.passed, traced.results):
            lines = traced.results[test].lines
            self._surveyed[test] = frozenset((path, n) for path in lines for n in lines[path])
        self._tests.clear()

    def may_run(self, mutant: Mutant) -> bool:
        """False if no test runs the mutant's line."""
        covered = self._run.covered
        if covered is not None:
            return any(line in covered.get(path, ()) for path, line in mutant.lines)
        return not mutant.lines.isdisjoint(self._run_once) or bool(self.tests(mutant))

    def is_run(self, mutant: Mutant) -> bool:
        """Whether the mutant's line is known to run."""
        is_seen = not mutant.lines.isdisjoint(self._run_once | self._run_again)
        return is_seen or (self._run.covered is not None and self.may_run(mutant))

    def is_direct(self, mutant: Mutant) -> bool:
        """Whether only tests that run the line can notice it. What an import, a cache or shared
        set-up has computed, any later test may use."""
        is_seen = not mutant.lines.isdisjoint(self._run_again)
        return is_seen and mutant.lines.isdisjoint(self._run_once)

    def tests(self, mutant: Mutant) -> list[str]:
        """The tests that run the line, and then those that may. The likeliest come first."""
        if mutant.lines not in self._tests:
            unknown = (test for test in self._users_of(mutant) if test not in self._surveyed)
            self._tests[mutant.lines] = [*self.seen_tests(mutant), *unknown]
        return self._tests[mutant.lines]

    def seen_tests(self, mutant: Mutant) -> list[str]:
        """The surveyed tests that run the line, or all of them if it ran before any test."""
        found = [test for test, lines in self._surveyed.items() if lines & mutant.lines]
        return found if found or mutant.lines.isdisjoint(self._run_once) else list(self._surveyed)

    def must_pass(self, mutant: Mutant) -> tuple[str, ...]:
        """The tests that could notice the mutant."""
        is_whole = self._always_runs_whole or not self.is_direct(mutant)
        return self.in_order(self._suite if is_whole else self.tests(mutant))

    def candidates(self, mutants: Iterable[Mutant]) -> list[str]:
        """The tests that may run any of the mutants' functions, the likeliest first."""
        by_function = {(mutant.path, mutant.function): mutant for mutant in mutants}
        wanted = {test for mutant in by_function.values() for test in self._users_of(mutant)}
        return [test for test in self._ranked if test in wanted]

    def in_order(self, tests: Iterable[str]) -> tuple[str, ...]:
        """The tests in the suite's own order, in which they are known to pass."""
        return tuple(filter(set(tests).__contains__, self._suite))

    def seconds(self, tests: Iterable[str]) -> float:
        return sum(self._run.results[test].seconds for test in tests)

    def within(self, tests: Sequence[str], seconds: float) -> list[str]:
        """The first of the tests that take about this long together. It is at least one."""
        for taken, test in enumerate(tests):
            seconds -= self._run.results[test].seconds
            if seconds < 0:
                return list(tests[: max(taken, 1)])
        return list(tests)

    def _users_of(self, mutant: Mutant) -> list[str]:
        if mutant.function is None:
            return self._ranked
        name = f"{mutant.path}::{mutant.function.name}"
        if name not in self._users:
            usage = self._run.usage
            others = {
                t for u in usage if not u.is_partial and name not in u.functions for t in u.tests
            }
            is_used_on_import = any(not each.tests and name in each.functions for each in usage)
            self._users[name] = [t for t in self._ranked if is_used_on_import or t not in others]
        return self._users[name]


def _likeliest_first(
    environment: Environment, tests: Sequence[str], mutants: Sequence[Mutant]
) -> list[str]:
    if not mutants:
        return []
    project = environment.project
    firsts = {mutant.place: mutant for mutant in reversed(mutants)}
    symbols = filter(None, (project.function_at(*place) for place in firsts))
    subject = Subject(
        tuple(dict.fromkeys(path for path, _ in firsts)),
        frozenset((symbol.path, symbol.name) for symbol in symbols),
        frozenset(n for m in firsts.values() if not m.function for n in m.site.scope.bound),
    )
    ranking = Ranking.of(environment, subject)
    ranks = {entry: rank for rank, entry in enumerate((*ranking.tests, *ranking.files))}

    def rank(test: str) -> int:
        return ranks.get(test, ranks.get(function_of(test), ranks.get(file_of(test), len(ranks))))

    return sorted(tests, key=rank)
