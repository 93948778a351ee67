"""Which tests would carry a blind edit to something real? Those must not run with it."""

from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.blind import is_kept_out, needs_more
from reflexion_engine.judge.trial import Trial
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import TestResult


def hold_back_tests(trial: Trial) -> None:
    environment, runs = trial.context.environment, trial.context.runs
    if not (trial.is_blind and environment.sandbox.reaches_services):
        return
    granted = replace(as_user(environment), as_user=False)
    blind = replace(granted, blind=True, observe=True)
    patched = runs.run(blind, trial.patch)
    unknown = [test for test in patched.collected if test not in patched.results]
    odd = [t for t, r in patched.results.items() if r.outcome != "passed" or is_kept_out(r)]
    if not odd:
        trial.held_back = tuple(unknown)
        return
    tests = tuple(dict.fromkeys(map(function_of, odd)))
    traced = runs.run(replace(granted, tests=tests, trace=True), NO_PATCH).results
    plain = runs.run(replace(blind, tests=tests), NO_PATCH)

    def is_dangerous(test: str) -> bool:
        if test not in traced:
            return True
        meets = is_kept_out(patched.results[test]) or needs_more(traced[test], plain)
        return meets and _runs_the_change(environment.project, traced[test], trial.patch)

    trial.held_back = (*filter(is_dangerous, odd), *unknown)


def _runs_the_change(project: Project, result: TestResult, patch: Patch) -> bool:
    """A change outside any function may reach every test."""
    for change in patch.changes:
        for hunk in change.hunks:
            function = project.function_at(change.path, max(hunk.stop, 1))
            ran = result.lines.get(change.path, frozenset())
            if function is None or not ran.isdisjoint(range(function.start, function.end + 1)):
                return True
    return False
