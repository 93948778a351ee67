"""What keeps a run from being whole and green, and how to cure it."""

from collections.abc import Iterator

from reflexion_engine.diagnose.set_up import lacks, set_up_fault
from reflexion_engine.diagnose.surroundings import lack_of
from reflexion_engine.findings import CheckSetting, Finding, RaiseLimit, SetSetting
from reflexion_engine.judge.change.complaints import where_it_failed
from reflexion_engine.judge.change.lost_tests import lost_cases
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.confirming import exit_problem
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.suite.unchecked import Gap
from reflexion_engine.judge.suite.whole_run import WholeRun
from reflexion_engine.judge.targets import describe, listed
from reflexion_engine.phrase import count
from reflexion_engine.records import Doubt
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import configures_tests
from reflexion_sandbox.report import RunReport

_MOST_NAMES_TO_PASTE = 12


def red_tests(report: RunReport) -> list[str]:
    return [test for test, r in report.results.items() if r.outcome == "failed" or r.is_red]


def unknowns(
    suite: BothSides, new: Environment, unfaithful: str | None, whole: WholeRun
) -> Iterator[Doubt]:
    """The reasons for which the verdict is inconclusive, each with its cure.

    `unfaithful` says why the old side may not be what the user had, if it may not.
    """
    after, known = suite.after, new.settings.known_failures
    has_no_test = after.failed and not (after.collected or suite.before.collected)
    if has_no_test and (fault := set_up_fault(new, after)):
        yield Doubt("unchecked", fault, *where_it_failed(after.failed[0]))
        return

    def is_cut(test: str) -> bool:
        return after.ending == "stopped" and test not in after.results

    if after.ending == "stopped":
        yield Doubt("unchecked", _what_a_cut_run_shows(after, whole, new.settings))
    for gap in suite.gaps:
        if tests := tuple(t for t in gap.tests if not (is_known(t, known) or is_cut(t))):
            where = where_it_failed(after.results.get(tests[0]))
            yield Doubt("unchecked", Gap(tests, gap.reason).sentence(), *where)
    accounted = {*suite.unchecked, *suite.regressions}
    left = [t for t in red_tests(after) if t not in accounted and not is_known(t, known)]
    if strict := [test for test in left if after.results[test].is_red]:
        text = f"A strict expected failure passes: {listed(strict)}. Remove its marker."
        yield Doubt("suite_red", text, *where_it_failed(after.results[strict[0]]), test=strict[0])
    old_too = "It also fails on the old code" + (f", but {unfaithful}." if unfaithful else ".")
    explanations = [
        (suite.changes.already_failing, old_too),
        (suite.reruns.flaky, "It fails now and then, on the old code too."),
        (suite.reruns.seen_once, "It did not fail again, nor ever on the old code."),
        (left, "How it ends on the old code is not known."),
    ]
    left = [test for test in left if test not in strict]
    for among, explanation in explanations:
        group = set(among)
        if tests := tuple(test for test in left if test in group):
            yield _red(suite, new, tests, explanation)
        left = [test for test in left if test not in group]
    is_explained = any(not is_known(test, known) for test in (*red_tests(after), *suite.unchecked))
    yield from _of_the_run(suite, is_explained)


def unrun_old_tests(old_tests: OldTests) -> Iterator[Doubt]:
    """Why the old tests could not judge the new code, if they could not. They may be silenced."""
    report, sides, before = old_tests.report, old_tests.sides, old_tests.suite.before
    if report.ending == "stopped":
        text = "The old tests did not all run on the new code in the time allowed."
        yield Doubt("unchecked", Finding.of(text, RaiseLimit(sides.old.settings.nearest_limit)))
    elif report.ending in ("aborted", "usage_error") and (before.collected or before.failed_setup):
        is_edited = any(p.endswith(".py") or not configures_tests(p) for p in sides.tests.after)
        lineage = old_tests.suite.lineage
        if is_edited or any(lost_cases(lineage, test) for test in lineage.old.values()):
            text = f"The change alters tests whose old form cannot run. {report.problem}"
            cure = "Verify the change to their set-up first, with the tests as they were."
            yield Doubt("unchecked", f"{text} {cure}")


def _what_a_cut_run_shows(after: RunReport, whole: WholeRun, settings: Settings) -> Finding:
    passed = sum(map(after.passed, after.results))
    reaching = whole.batches.report if whole.batches.is_complete else None
    if reaching and reaching.results and not reaching.failed:
        reached = sum(map(reaching.passed, reaching.results))
        verb = "reaches" if reached == 1 else "reach"
        known = f"The {count(reached, 'test')} that {verb} the change passed"
    else:
        known = f"{count(passed, 'test')} passed"
    # A run that was cut while collecting does not know how many tests there are.
    left = sum(test not in after.results for test in whole.report.collected)
    verb = "was" if left == 1 else "were"
    rest = f"{left:,} {verb} not run" if left else "the suite was not run whole"
    text = f"{known}; {rest} in the time allowed."
    failed = (result.node_id for result in (reaching.failed if reaching else ()))
    unreached = (test for test in failed if test not in after.results)
    if early := [test for test in unreached if not is_known(test, settings.known_failures)]:
        text += f" Run out of turn, {listed(early)} failed."
    return Finding.of(text, RaiseLimit(settings.nearest_limit))


def _red(suite: BothSides, new: Environment, tests: tuple[str, ...], explanation: str) -> Doubt:
    first = suite.after.results[tests[0]]
    said = describe({tests[0]: first}, "cannot be collected" if first.uncollected else "fails")
    more = f" The same goes for {listed(tests[1:])}." if tests[1:] else ""
    fault = lacks(new, suite.after).get(tests[0]) if first.uncollected else lack_of(new, first)
    cure = SetSetting.of(new.sandbox.root, "known_failures", _names_for(tests, suite))
    choice = Finding.of("Mend what fails, or name it as a known failure.", cure)
    text = Finding.joined(f"{said.rstrip('.')}. {explanation}{more}", fault or "", choice)
    return Doubt("suite_red", text, *where_it_failed(first), test=tests[0])


def _names_for(tests: tuple[str, ...], suite: BothSides) -> tuple[str, ...]:
    """The fewest names that cover them, if there are many. A case's id may not last."""
    lasting = [test if test in suite.before.results else function_of(test) for test in tests]
    functions = [function_of(test) for test in tests]
    for names in (lasting, functions):
        if len(set(names)) <= _MOST_NAMES_TO_PASTE:
            return tuple(dict.fromkeys(names))
    return tuple(dict.fromkeys(f"{file_of(test)}::*" for test in tests))


def _of_the_run(suite: BothSides, is_explained: bool) -> Iterator[Doubt]:
    after = suite.after
    is_all_run = all(test in after.results for test in after.collected)
    if after.ending == "stopped":
        return
    if after.ending in ("aborted", "usage_error") and (is_all_run or not is_explained):
        yield Doubt("suite_red", f"The test run breaks off: {after.problem}")
    elif (problem := exit_problem(after)) and not suite.new_exit_problem:
        either = ", as it does on the old code" if exit_problem(suite.before) else ""
        text = Finding.of(f"With the change{either}, {problem}", CheckSetting("pytest_args"))
        yield Doubt("suite_red", text)
    elif not (is_explained or any(map(after.passed, after.results))):
        yield Doubt("unchecked", "No test passes, so nothing vouches for the change.")
