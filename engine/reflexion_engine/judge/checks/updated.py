"""Do updated tests pass every time, and tell today's code from that on which they passed before?"""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_name
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.judge.checks.base import Candidate, Context
from reflexion_engine.judge.guards.updates import update_doubts
from reflexion_engine.judge.targets import describe, failures_in, listed
from reflexion_engine.judge.updates.listing import expectations_in
from reflexion_engine.judge.updates.policy import is_asked
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Rejected
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_engine.workspace.revisions import earlier_sources
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import RunReport

_COMMITS, _MOST_SOURCES = 20, 6
_SEEDS, _SEEDS_FOR_CHANCE = 1, 6
"""Runs in new processes, beside that of the suite."""
_CHANCE = re.compile(r"\b(random|secrets|uuid|threading|hash|set|frozenset)\b[.(]|\{[^{}:\n]+ for ")
_WRONG_USE = re.compile(r"(Type|Attribute|Import|ModuleNotFound)Error|\w*Warning")


class UpdatedCheck:
    """A case's id may hold its expected value, so this counts the cases of each function."""

    def __init__(self, context: Context) -> None:
        self._context = context
        evidence = context.evidence
        failed = (test for test, result in evidence.baseline.items() if result.outcome == "failed")
        self._functions = tuple({function_of(t): 0 for t in failed if is_asked(evidence.asked, t)})

    def __call__(self, candidate: Candidate) -> Candidate | Rejected:
        before, after = self._before, self._run(self._functions, candidate.patch)
        ran = [_count(report, "passed", "failed") for report in (before, after)]
        if lost := [test for test in ran[0] - ran[1] if "::" in test]:
            if broken := {r.node_id: r for r in after.failed if r.uncollected}:
                return Rejected("regression", describe(broken, "fails now"), failures_in(broken))
            return Rejected("refused", f"Fewer cases of {listed(lost)} run. Keep every case.")
        gained = _count(after, "passed") - _count(before, "passed")
        target = self._context.evidence.target_ids[0]
        if not any(covers(target, function) for function in gained):
            left = {r.node_id: r for r in after.failed if covers(target, r.node_id)}
            return Rejected("still_failing", describe(left, "still fails"), failures_in(left))
        if unread := _unread_data(candidate.patch, after):
            return Rejected("refused", f"No failing test reads {unread[0]}, so it is read-only.")
        candidate = candidate.adding(*update_doubts(expectations_in(candidate.patch)))
        mended = [test for test in after.results if after.passed(test) and not before.passed(test)]
        return self._unsteady(candidate.patch, mended) or self._explained(candidate, mended)

    @cached_property
    def _before(self) -> RunReport:
        return self._run(self._functions, NO_PATCH)

    def _run(self, tests: Iterable[str], patch: Patch, blind: bool = False) -> RunReport:
        order = (*self._context.evidence.prelude, *tests)
        request = baseline_request(self._context.environment.settings, order)
        return self._context.runs.run(
            replace(request, first=order, blind=blind, observe=not blind), patch
        )

    def _unsteady(self, patch: Patch, mended: list[str]) -> Rejected | None:
        environment, evidence = self._context.environment, self._context.evidence
        lines = environment.project.lines
        traced = (result for result in evidence.baseline.values() if result.outcome == "failed")
        ran = {(path, n) for result in traced for path, ns in result.lines.items() for n in ns}
        is_chancy = any(_CHANCE.search("".join(lines(path)[n - 1 : n])) for path, n in ran)
        order = (*evidence.prelude, *mended)
        for seed in range(1, 1 + (_SEEDS_FOR_CHANCE if is_chancy else _SEEDS)):
            request = replace(as_user(environment, order), first=order, seed=seed)
            if failed := self._context.runs.run(request, patch).failed:
                reason = f"What {failed[0].node_id} gets differs from run to run."
                return Rejected("refused", f"{reason} Such a value cannot be recorded.")
        return None

    def _explained(self, candidate: Candidate, mended: list[str]) -> Candidate | Rejected:
        context, patch = self._context, candidate.patch
        stale = [r for r in self._before.failed if _any_under(function_of(r.node_id), mended)]
        sources = earlier_sources(context.environment, context.evidence.read_files, _COMMITS)
        for source in islice(sources, _MOST_SOURCES):
            then = self._run([result.node_id for result in stale], source, blind=True)
            passed = [test for test in then.results if then.passed(test)]
            explained = [result for result in stale if _any_under(result.node_id, passed)]
            stale = [result for result in stale if result not in explained]
            # A doctest cannot be parted from its source.
            explained = [result for result in explained if not source.get(file_of(result.node_id))]
            updated = self._run(mended, patch.then(source), blind=True) if explained else then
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
                    candidate = candidate.adding(Doubt("unexplained", text, file_of(function)))
            if not stale:
                return candidate
        tests = list(dict.fromkeys(function_of(result.node_id) for result in stale))
        text = (
            f"No recent change explains the new value: git has no recent revision on which "
            f"{listed(tests)} passed. Check that the code is right, or run `reflexion fix`."
        )
        return candidate.adding(Doubt("unexplained", text, file_of(tests[0])))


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
