"""The policy of `verify`: the ordered checks on anybody's change."""

from dataclasses import replace

from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.diagnose.set_up import why_no_test_ran
from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import Finding, RaiseLimit
from reflexion_engine.judge.behaviour import compare_calls
from reflexion_engine.judge.change import blame, green
from reflexion_engine.judge.change.complaints import as_doubts
from reflexion_engine.judge.change.guarding import guard, is_repair
from reflexion_engine.judge.change.new_tests import tests_that_miss_the_change
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.porting import Porting
from reflexion_engine.judge.change.rewriting import excused_by_prepare
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.change.tampering import Tampering
from reflexion_engine.judge.change.untested import untested_lines
from reflexion_engine.judge.strength import changed_lines, find_survivors
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.suite.old_run import OldRun
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.judge.suite.whole_run import WholeRun
from reflexion_engine.judge.targets import listed
from reflexion_engine.judge.trial import Policy, Trial
from reflexion_engine.records import MOST_SURVIVORS, Doubt, Verification
from reflexion_engine.store import usage
from reflexion_engine.time_limits import LONG_SUITE_SECONDS
from reflexion_engine.workspace.difference import Difference
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.own_settings import changed_settings, project_file_of
from reflexion_sandbox.report import RunReport


class Verifying:
    """The checks on one change. Each builds on the runs of those before it in `policy`."""

    def __init__(self, difference: Difference, base: str | None, stored: RunReport | None) -> None:
        """`stored` is a green run of the old side, if one was kept."""
        self._difference, self._base, self._stored = difference, base, stored
        self._ranking: Ranking
        self._whole_run: WholeRun
        self._old_tests: OldTests
        self.is_decided = False
        """Whether every check that could reject the change has ended."""

    @property
    def policy(self) -> Policy:
        running = (
            self._run_suite,
            self._check_red_tests,
            self._check_old_tests,
            self._check_source,
            self._show_behaviour,
            self._find_survivors,
        )
        return Policy((self._check_settings,), running, is_for_any_change=True)

    def _check_settings(self, trial: Trial) -> None:
        """Does the change alter how it is judged? It is judged by the old settings all the same."""
        project = trial.context.environment.sandbox.options.project
        path = project_file_of(project)
        names = ", ".join(f"`{name}`" for name in changed_settings(trial.change, project))
        if names and not self._difference.is_first:
            text = f"The change alters how it is judged: {names}."
            change = trial.patch.get(path)
            line = min(change.added_lines, default=None) if change else None
            trial.doubts.append(Doubt("test_setup", text, path, line))

    def _run_suite(self, trial: Trial) -> None:
        """Runs the suite on both sides, and compares the runs."""
        context, patch = trial.context, trial.patch
        sides = Sides(trial.change, context.environment)
        subject = Subject.of(patch, sides.old.project, sides.new.project)
        self._ranking = ranking = Ranking.of(sides.new, subject)
        old = OldRun(context.runs, ranking, self._stored)
        old.must_be_whole = bool(sides.tests) and not sides.source
        needs_old_tests = sides.tests and sides.source and not self._difference.is_first
        old_tests = sides.new.holding(Porting(sides).old_tests(())) if needs_old_tests else None
        runs = Runs(sides.old, old.results, context.seconds_left)
        self._whole_run = whole = WholeRun(runs, patch, ranking, old, old_tests)
        trial.both_sides = whole.compare(context.evidence)
        trial.verification = trial.suite.counts
        if sides.old.settings.cache and whole.report.results:
            record = ranking.record.with_run(whole.report, whole.suite_seconds)
            usage.save(sides.old.sandbox.root, record)

    def _check_red_tests(self, trial: Trial) -> None:
        """Is the whole run green? If not, the old side decides the blame."""
        suite = trial.suite
        self._old_tests = old_tests = OldTests(trial)
        before, after, sides = suite.before, suite.after, old_tests.sides
        if not (before.collected or after.collected or after.failed or after.ending == "stopped"):
            raise CannotRun(why_no_test_ran(sides.new, after))
        uncopied, red = self._difference.uncopied, green.red_tests(after)
        unfaithful = blame.why_unfaithful(suite, sides, uncopied, self._base) if red else None
        found, blamed = suite.verification(), blame.blamed(suite)
        trial.objections += blame.regressions(suite)
        named = trial.context.evidence.asked
        trial.objections += blame.unmet_names(suite, named, {*blamed, *found.unchecked})
        if blamed and after.ending == "stopped":
            trial.remarks.append("The rest of the suite did not run.")
        else:
            trial.unknowns += green.unknowns(suite, sides.new, unfaithful, self._whole_run)
        if unread := [path for path in uncopied if sides.belongs_to_tests(path)]:
            text = f"The old tests ran with the new {listed(unread)}: the old cannot be rebuilt."
            trial.doubts.append(Doubt("test_setup", text, unread[0]))
        trial.verification = _counts(old_tests, found, tuple(blamed), is_faithful=not unfaithful)

    def _check_old_tests(self, trial: Trial) -> None:
        """Do the old tests pass on the new code, and can their checks still fail?"""
        old_tests, after = self._old_tests, trial.suite.after
        if _is_settled(trial) or not after.results:
            return
        found, readings = Tampering(list(excused_by_prepare(old_tests))), [old_tests]
        if old_tests.sides.has_unsure_files:
            readings.append(OldTests(trial, either_is_tests=True))
        for each in readings:
            found.add(each)
            trial.unknowns = trial.unknowns or list(green.unrun_old_tests(each))
        silenced = [complaint for complaint in found.complaints if complaint.kind == "silenced"]
        others = [complaint for complaint in found.complaints if complaint.kind != "silenced"]
        trial.objections += (*found.objections, *as_doubts(silenced))
        trial.doubts += (*as_doubts(others), *found.doubts)
        tests, counts = tuple(complaint.test for complaint in silenced), trial.verification
        functions = set(map(function_of, tests))
        passing = tuple(test for test in counts.newly_passing if function_of(test) not in functions)
        trial.verification = replace(counts, silenced=tests, newly_passing=passing)

    def _check_source(self, trial: Trial) -> None:
        """Does the source cheat, and which of its new lines does no test run?"""
        old_tests, after = self._old_tests, trial.suite.after
        if old_tests.sides.source and not _is_settled(trial):
            objections, doubts = guard(old_tests)
            trial.objections += objections
            trial.doubts += doubts
        is_green = after.ending == "finished" and not (trial.objections or trial.unknowns)
        if is_green and after.covered is not None:
            sides = old_tests.sides
            untested, are_many = untested_lines(sides, after.covered, after.read_by_prepare)
            if are_many:
                trial.doubts += untested
            else:
                trial.remarks += (doubt.text for doubt in untested)
        self.is_decided = not (is_green and _rejects_survivors(trial))

    def _show_behaviour(self, trial: Trial) -> None:
        """Which calls give another result, and does any new test notice?"""
        old_tests, suite = self._old_tests, trial.suite
        sides = old_tests.sides
        may_differ = sides.code or (sides.source and old_tests.mended)
        if not may_differ or suite.after.ending == "stopped":
            return
        gave_way = (old_tests.lineage.renamed(test.name) for test in old_tests.gave_way)
        noticing = (result.node_id for result in old_tests.on_old_code.failed)
        changed = [*suite.regressions, *old_tests.mended, *gave_way, *noticing]
        candidates = _likeliest_first(old_tests, changed, self._ranking)
        trial.behaviour = compare_calls(sides.new_tests, candidates, sides.source.patch, changed)
        if is_repair(old_tests):
            trial.doubts += trial.behaviour.doubts
        if trial.behaviour.rows:
            trial.doubts += as_doubts(tests_that_miss_the_change(old_tests))

    def _find_survivors(self, trial: Trial) -> None:
        """Which faults in the changed lines would no test notice?"""
        sides, after = self._old_tests.sides, trial.suite.after
        if sides.code and after.ending == "finished" and not (trial.objections or trial.unknowns):
            trial.context.on_mutating()
            lines, left = changed_lines(sides.code), trial.context.seconds_left()
            found = find_survivors(sides.new, lines, after, most=MOST_SURVIVORS, seconds_left=left)
            trial.strength = found
            if _rejects_survivors(trial) and not (found.is_complete or found.mutants):
                text = f"`reject_on` names survivors, and not every mutant was judged. {found.note}"
                cure = RaiseLimit("mutation_seconds")
                trial.unknowns.append(Doubt("unchecked", Finding.of(text.strip(), cure)))
        self.is_decided = True


def _rejects_survivors(trial: Trial) -> bool:
    return "survivor" in trial.context.environment.settings.reject_on


def _counts(
    old_tests: OldTests, found: Verification, blamed: tuple[str, ...], *, is_faithful: bool
) -> Verification:
    """The verdict's lists of tests. Only a faithful old side shows that a failure is old."""
    suite, known = old_tests.suite, old_tests.sides.new.settings.known_failures
    old_failures = tuple(t for t in found.already_failing if is_faithful or is_known(t, known))
    explained = {*old_failures, *blamed, *found.unchecked, *found.flaky}
    explained.update(test for test, result in suite.before.results.items() if result.is_red)
    red = green.red_tests(suite.after)
    added = suite.lineage.added if suite.after.ending != "stopped" else []
    return replace(
        found,
        already_failing=old_failures,
        may_be_broken=tuple(t for t in red if t not in explained and not is_known(t, known)),
        regressions=blamed,
        newly_passing=(*old_tests.mended, *found.newly_passing),
        new_tests=tuple(test.name for test in added),
    )


def _likeliest_first(old_tests: OldTests, changed: list[str], ranking: Ranking) -> list[str]:
    """The test functions, in the order in which their calls may show what the change does."""
    tests = old_tests.suite.lineage.new
    ranks = {entry: rank for rank, entry in enumerate((*ranking.tests, *ranking.files))}
    passing = [name for name, test in tests.items() if test.ending("passed")]
    passing.sort(key=lambda name: ranks.get(name, ranks.get(file_of(name), len(ranks))))
    names = (*changed, *(test.name for test in old_tests.touched), *passing)
    return [name for name in dict.fromkeys(map(function_of, names)) if name in tests]


def _is_settled(trial: Trial) -> bool:
    """Whether more runs would only delay: the suite was cut short, or is long and has rejected."""
    after = trial.suite.after
    is_long = after.seconds > LONG_SUITE_SECONDS
    return after.ending == "stopped" or (is_long and bool(trial.objections))
