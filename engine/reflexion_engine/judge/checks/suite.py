"""Would the user's own run of the suite agree?"""

from contextlib import closing
from dataclasses import replace

from reflexion_engine.diagnose.oracle import test_data
from reflexion_engine.findings import Finding
from reflexion_engine.judge.checks.luck import repeat_targets
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.comparison import Broken
from reflexion_engine.judge.suite.confirming import confirm, confirming_request, exit_problem
from reflexion_engine.judge.suite.flakiness import examine, limits_for
from reflexion_engine.judge.suite.lookout import Lookout
from reflexion_engine.judge.targets import describe, failures_in, listed, unmet_targets
from reflexion_engine.judge.trial import Check, Context, Trial
from reflexion_engine.records import Doubt, Rejected
from reflexion_engine.workspace.scope import is_documentation
from reflexion_engine.workspace.suite import Baselines
from reflexion_sandbox.report import RunReport

_MOST_CATCHERS = 10
_MOST_SENTENCES = 4


def try_catchers(trial: Trial) -> Rejected | None:
    """The tests that caught an earlier patch go first, since they may spare a run of the suite."""
    context = trial.context
    tests = tuple(test for test in context.catchers if test not in trial.held_back)
    if not tests:
        return None
    before = RunReport("finished", context.catchers, tests)
    again = context.runs.run(limits_for(tests, before), trial.patch)
    failed = {result.node_id: result for result in again.failed}
    broken = examine(context.runs, trial.patch, failed, before).broken
    return _regression(context, broken, before, {}) if broken else None


def run_suite(trial: Trial) -> Rejected | None:
    """Runs the suite on both sides, and compares the runs. The targets must pass in it."""
    return _run_suite(trial, _check_targets)


def check_harm(trial: Trial) -> Rejected | None:
    """Does the patch break anything? The targets may still fail."""
    return _run_suite(trial, lambda trial: None) or check_regressions(trial)


def _run_suite(trial: Trial, check_run: Check) -> Rejected | None:
    context, evidence = trial.context, trial.context.evidence
    runs, patch = context.runs, trial.patch
    Baselines.of(context.environment.sandbox).start(context.environment, evidence.baseline)
    # A bad patch should not cost the whole suite, so its first run ends once failures mount.
    for ends_early in (True, False):
        request = confirming_request(runs, trial.held_back)
        with closing(Lookout(runs, patch)) as lookout:
            report = runs.run(request, patch, ends_early=ends_early, is_enough=lookout.hear)
        if report.ending == "stopped" and (early := lookout.regression):
            return _regression(context, early.regressions, early.before, early.how_worse)
        run = confirm(runs, evidence, patch, request, report)
        trial.both_sides = suite = BothSides(runs, patch, run)
        if rejection := check_run(trial):
            return rejection
        if suite.regressions or not (suite.changes.broken and suite.after.ending == "stopped"):
            break
    return None


def check_regressions(trial: Trial) -> Rejected | None:
    """Does the patch break anything, and of which tests is nothing known?"""
    context, suite = trial.context, trial.suite
    if suite.regressions:
        return _regression(context, suite.regressions, suite.before, suite.how_worse)
    patched = [reading for reading in suite.after.all_readings if trial.patch.get(reading.path)]
    environment = context.environment
    for path in test_data(environment.project, patched):
        environment.project.oracle[path] = "test data"
        change, edits = trial.patch.get(path), trial.policy.edits
        if change and (reason := edits.objection(environment, context.evidence, change)):
            return Rejected("refused", reason)
    if problem := suite.new_exit_problem:
        return Rejected("regression", f"With the patch, {problem}")
    trial.verification = found = suite.verification()
    if suite.gaps:
        sentences = (gap.sentence() for gap in suite.gaps[:_MOST_SENTENCES])
        trial.doubts.append(Doubt("unchecked", Finding.joined(*sentences)))
    trial.doubts += _reasons_for_red(suite)
    if siblings := [test for test in context.evidence.siblings if test in found.already_failing]:
        trial.remarks.append(f"Other cases of the same test still fail: {listed(siblings)}.")
    return None


def check_documentation(trial: Trial) -> None:
    """A page that a test reads may say what the code must do, so a rewritten one needs a look."""
    read = {reading.path for reading in trial.suite.after.all_readings}
    for change in trial.patch.changes:
        if change.path in read and is_documentation(change.path) and change.removed_lines:
            text = f"The patch rewrites lines of {change.path}, which a test checks."
            trial.doubts.append(Doubt("data_file", text, change.path))


def _check_targets(trial: Trial) -> Rejected | None:
    evidence = trial.context.evidence
    rejection = unmet_targets(evidence, trial.suite.after)
    if rejection or any(map(trial.suite.before.passed, evidence.target_ids)):
        repeat_targets(trial)
    return rejection and replace(rejection, reason=f"In a run of the suite, {rejection.reason}")


def _regression(
    context: Context, broken: Broken, before: RunReport, how_worse: dict[str, str]
) -> Rejected:
    known = {test: before.results[test] for test in broken if before.passed(test)}
    catchers = list((known | context.catchers).items())[:_MOST_CATCHERS]
    context.catchers.clear()
    context.catchers.update(catchers)
    what = (
        "makes a failure worse"
        if broken.keys() <= how_worse.keys()
        else "breaks what passed before"
    )
    reason = describe(broken, "fails now", how_worse)
    return Rejected("regression", f"The patch {what}.\n{reason}", failures_in(broken))


def _reasons_for_red(suite: BothSides) -> list[Doubt]:
    """Why the user's run may be red although the patch is right."""
    texts, problem = [], exit_problem(suite.after)
    if strict := [test for test in suite.changes.newly_passing if suite.after.results[test].is_red]:
        texts.append(
            f"The patch makes a strict expected failure pass: {listed(strict)}. "
            "Your run stays red until you remove that marker."
        )
    if suite.reruns.seen_once:
        texts.append(
            f"With the patch, {listed(suite.reruns.seen_once)} failed once. That did not happen "
            "again, but it never happened without the patch."
        )
    if problem and not exit_problem(suite.before):
        texts.append(f"With the patch, {problem} Whether it did so before is not known.")
    elif problem and (suite.after.never_exited or not suite.after.failed):
        texts.append(f"With the patch or without it, {problem}")
    return [Doubt("suite_red", text) for text in texts]
