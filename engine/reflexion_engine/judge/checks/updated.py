"""Do updated tests pass every time, and tell today's code from that on which they passed before?"""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from reflexion_engine.change import Tree
from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_name
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.judge.reading.weakening import weakening
from reflexion_engine.judge.targets import describe, failures_in, listed
from reflexion_engine.judge.trial import Context, Trial
from reflexion_engine.judge.updates.doubts import update_doubts
from reflexion_engine.judge.updates.listing import expectations_in
from reflexion_engine.judge.updates.policy import is_asked
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Rejected, Task
from reflexion_engine.workspace.difference import read_difference
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_engine.workspace.revisions import earlier_sources
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport, TestResult

_COMMITS, _MOST_SOURCES = 20, 6
_SEEDS, _SEEDS_FOR_CHANCE = 1, 6
"""Runs in new processes, beside that of the suite."""
_CHANCE = re.compile(r"\b(random|secrets|uuid|threading|hash|set|frozenset)\b[.(]|\{[^{}:\n]+ for ")
_WRONG_USE = re.compile(r"(Type|Attribute|Import|ModuleNotFound)Error|\w*Warning")


def check_strength(trial: Trial) -> Rejected | None:
    """Is an updated test as much of a test as it was, and fit to be kept?"""
    environment = trial.context.environment
    project = environment.project

    def exists(name: str) -> bool:
        source = (path for path in project.python_files if not is_read_only(project, path))
        return any(name.encode() in project.files[path] for path in source)

    for change in trial.patch.changes:
        if found := weakening(change, exists):
            advice = "A test must check as much as before, against written-out values."
            return Rejected("refused", f"The update {found} ({change.path}). {advice}")
    reason = Unfit.of(environment, trial.context.evidence).why(trial.patch)
    return Rejected("refused", reason) if reason else None


def check_updated(trial: Trial) -> Rejected | None:
    """A case's id may hold its expected value, so this counts the cases of each function."""
    context, patch, evidence = trial.context, trial.patch, trial.context.evidence
    failed = (test for test, result in evidence.baseline.items() if result.outcome == "failed")
    functions = tuple({function_of(t): 0 for t in failed if is_asked(evidence.asked, t)})
    before, after = _run(context, functions, NO_PATCH), _run(context, functions, patch)
    ran = [_count(report, "passed", "failed") for report in (before, after)]
    if lost := [test for test in ran[0] - ran[1] if "::" in test]:
        if broken := {r.node_id: r for r in after.failed if r.uncollected}:
            return Rejected("regression", describe(broken, "fails now"), failures_in(broken))
        return Rejected("refused", f"Fewer cases of {listed(lost)} run. Keep every case.")
    gained, target = _count(after, "passed") - _count(before, "passed"), evidence.target_ids[0]
    if not any(covers(target, function) for function in gained):
        left = {r.node_id: r for r in after.failed if covers(target, r.node_id)}
        return Rejected("still_failing", describe(left, "still fails"), failures_in(left))
    if unread := _unread_data(patch, after):
        return Rejected("refused", f"No failing test reads {unread[0]}, so it is read-only.")
    trial.doubts += update_doubts(expectations_in(patch))
    mended = [test for test in after.results if after.passed(test) and not before.passed(test)]
    stale = [r for r in before.failed if _any_under(function_of(r.node_id), mended)]
    return _check_steady(context, patch, mended) or _check_explained(trial, stale, mended)


def _run(context: Context, tests: Iterable[str], patch: Patch, blind: bool = False) -> RunReport:
    order = (*context.evidence.prelude, *tests)
    request = baseline_request(context.environment.settings, order)
    return context.runs.run(replace(request, first=order, blind=blind, observe=not blind), patch)


def _check_steady(context: Context, patch: Patch, mended: list[str]) -> Rejected | None:
    environment, evidence = context.environment, context.evidence
    lines = environment.project.lines
    traced = (result for result in evidence.baseline.values() if result.outcome == "failed")
    ran = {(path, n) for result in traced for path, ns in result.lines.items() for n in ns}
    is_chancy = any(_CHANCE.search("".join(lines(path)[n - 1 : n])) for path, n in ran)
    order = (*evidence.prelude, *mended)
    for seed in range(1, 1 + (_SEEDS_FOR_CHANCE if is_chancy else _SEEDS)):
        request = replace(as_user(environment, order), first=order, seed=seed)
        if failed := context.runs.run(request, patch).failed:
            reason = f"What {failed[0].node_id} gets differs from run to run."
            return Rejected("refused", f"{reason} Such a value cannot be recorded.")
    return None


def _check_explained(trial: Trial, stale: list[TestResult], mended: list[str]) -> Rejected | None:
    """Does a recent change explain the new values, and do the updated tests notice it?"""
    context, patch = trial.context, trial.patch
    sources = earlier_sources(context.environment, context.evidence.read_files, _COMMITS)
    for source in islice(sources, _MOST_SOURCES):
        then = _run(context, [result.node_id for result in stale], source, blind=True)
        passed = [test for test in then.results if then.passed(test)]
        explained = [result for result in stale if _any_under(result.node_id, passed)]
        stale = [result for result in stale if result not in explained]
        # A doctest cannot be parted from its source.
        explained = [result for result in explained if not source.get(file_of(result.node_id))]
        updated = _run(context, mended, patch.then(source), blind=True) if explained else then
        for result in explained:
            function = function_of(result.node_id)
            if switch := _dead_switch(context.environment.project, patch, source, function):
                reason = f"{function} still sets `{switch}`, which the code no longer reads."
                return Rejected("refused", f"{reason} Follow that change, and keep its aim.")
            if all(updated.passed(test) for test in mended if covers(function, test)):
                text = (
                    f"The updated {function} also passes on the old code, so it no longer "
                    "tests what has changed."
                )
                # A call that suits both signatures is a fair update.
                if not (result.failure and _WRONG_USE.fullmatch(result.failure.exception)):
                    return Rejected("refused", f"{text} Keep its inputs.")
                trial.doubts.append(Doubt("unexplained", text, file_of(function)))
        if not stale:
            return None
    tests = list(dict.fromkeys(function_of(result.node_id) for result in stale))
    if not (tests := _beyond_uncommitted_work(context, patch, tests)):
        return None
    cause = (
        f"No recent change explains the new value: git has no recent revision on which "
        f"{listed(tests)} passed. Check that the code is right. It may need a fix instead."
    )
    trial.doubts.append(Doubt("unexplained", Finding.of(cause, RunJob("fix")), file_of(tests[0])))
    return None


def _beyond_uncommitted_work(context: Context, patch: Patch, tests: list[str]) -> list[str]:
    """The tests that the user's uncommitted work, taken whole, does not explain.

    That work may move files, or edit fixtures and the test itself, so that today's test cannot run
    on the old source. It explains a committed test that passed, and fails on today's code.
    """
    today = context.environment
    try:
        change = read_difference(Task(today.sandbox.root), today.settings, {}, today.cancel).change
    except CannotRun:
        return tests
    own = {*map(file_of, tests), *(it.path for it in patch.changes)}
    request = replace(baseline_request(today.settings, tests), blind=True)

    def passing(files: Tree) -> set[str]:
        report = context.runs.on(today.holding(files)).run(request)
        ran = {function_of(test) for test in report.results if report.passed(test)}
        return ran - {function_of(result.node_id) for result in report.failed}

    passed = passing(change.before) if change else set()
    broken = passed and passed - passing(change.only(own & change.before.keys()).before)
    return [test for test in tests if test not in broken]


def _dead_switch(project: Project, patch: Patch, old_source: Patch, function: str) -> str | None:
    """Setting an attribute raises nothing, so the test would come to expect the opposite."""

    def attributes(trees: Iterable[ast.AST], use: type) -> set[str]:
        nodes = (node for tree in trees for node in ast.walk(tree))
        return {last_name(node) for node in nodes if isinstance(getattr(node, "ctx", None), use)}

    path, _, name = function.partition("::")
    change = patch.get(path)
    symbols = view(change.after).symbols if change and path.endswith(".py") else ()
    tests = [it.node for it in symbols if it.name == name.replace("::", ".")]
    stores = [it for test in tests for it in ast.walk(test) if isinstance(it, ast.Attribute)]
    old = [view(it.after).tree for it in old_source.changes if it.path.endswith(".py")]
    if not (switches := attributes(stores, ast.Store) & attributes(old, ast.Load)):
        return None
    source = (path for path in project.python_files if not is_read_only(project, path))
    today = filter(None, map(project.tree, source))
    return min(switches - attributes(today, ast.Load), default=None)


def _unread_data(patch: Patch, report: RunReport) -> list[str]:
    read = {it.path for result in report.results.values() for it in result.readings}
    read |= {it.path for it in report.readings}
    read |= {file_of(test) for test in report.results}
    paths = (change.path for change in patch.changes if change.path not in read)
    return [path for path in paths if not path.endswith(".py") and "__snapshots__/" not in path]


def _count(report: RunReport, *outcomes: str) -> Counter[str]:
    return Counter(function_of(t) for t, r in report.results.items() if r.outcome in outcomes)


def _any_under(selector: str, tests: Iterable[str]) -> bool:
    return any(covers(selector, test) for test in tests)
