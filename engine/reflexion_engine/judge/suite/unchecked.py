"""The tests of which a confirming run proves nothing, each with the reason and its cure."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from reflexion_engine.diagnose.obstacles import needs, with_obstacles
from reflexion_engine.findings import Finding, RaiseLimit
from reflexion_engine.judge.suite.confirming import Confirmation, Extent
from reflexion_engine.judge.suite.left_out import left_out_checks
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.report import Obstacle, TestResult
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.variables import is_secret, visible_variables

Hindered = dict[str, tuple[Obstacle, ...]]

_SECONDS_TO_OBSERVE = 20.0


@dataclass(frozen=True)
class Gap:
    """Tests that are unchecked for one reason."""

    tests: tuple[str, ...]
    reason: Finding
    """Completes a sentence that starts with one test or with several."""

    def sentence(self) -> Finding:
        first, count = self.tests[0], len(self.tests)
        return self.reason.within(first if count == 1 else f"{count:,} tests, such as {first},")


def find_gaps(runs: Runs, patch: Patch, run: Confirmation) -> list[Gap]:
    environment, after, changes = runs.environment, run.after, run.changes
    is_whole = run.extent is Extent.WHOLE
    reasons: dict[Finding, list[str]] = defaultdict(list)
    hindered = _on_the_new_side(runs, patch, run) if is_whole else _on_the_old_side(runs, run)
    side = environment.holding(patch.files()) if is_whole else environment
    hindered |= left_out_checks(runs.on(side), after, _observing(side))
    files_with_a_test = {file_of(test) for test in hindered if "::" in test}
    for test, obstacles in hindered.items():
        if test in files_with_a_test:
            continue
        reasons[needs(environment, obstacles).within("asked for")].append(test)
    left = [test for test in after.collected if test not in after.results]
    held_back = set(run.request.skip)
    blind = Finding(
        "would carry an edit that nobody has read to something outside the sandbox, and so did "
        "not run. Read the patch, then run your tests."
    )
    reasons[blind] = [test for test in left if test in held_back]
    if after.ending == "stopped" or (changes.without_baseline and not is_whole):
        is_the_suites = run.request.budget_seconds == environment.settings.suite_seconds
        limit = RaiseLimit("suite_seconds" if is_the_suites else "timeout")
        not_run = Finding.of("did not run in the time allowed.", limit)
    else:
        not_run = Finding(f"did not run. {after.problem or ''}".strip())
    reasons[not_run] = [test for test in left if test not in held_back]
    if not is_whole:
        reasons[not_run] += changes.without_baseline
        reasons[Finding("skipped with the patch, for a new reason.")] = changes.newly_skipped
    # A new test that is slow may well pass.
    unproved = [*changes.already_failing, *(changes.new_failures if is_whole else ())]
    slow = Finding.of("ran out of time.", RaiseLimit("test_timeout"))
    reasons[slow] = [test for test in unproved if after.results[test].timed_out]
    return [Gap(tuple(tests), reason) for reason, tests in reasons.items() if tests]


def hindered_tests(environment: Environment, runs: Runs, results: Iterable[TestResult]) -> Hindered:
    """Those of these tests that fail or skip when run again, having met the sandbox."""
    # The skipped ones go first, since only they could be taken for green.
    tests = [
        r.node_id for r in sorted(results, key=lambda r: r.outcome != "skipped") if not r.timed_out
    ]
    observed = _observe(environment, runs, tests, ("failed", "skipped", "xfailed"))
    # A case's id may be new at each collection.
    alike = {function_of(test): met for test, met in observed.items() if met}
    found = {test: observed.get(test, alike.get(function_of(test), ())) for test in tests}
    return {test: obstacles for test, obstacles in found.items() if obstacles}


def _on_the_old_side(runs: Runs, run: Confirmation) -> Hindered:
    """For a patch of ours, which could otherwise excuse what it breaks by asking for something."""
    results, changes = run.after.results, run.changes
    skipped = (test for test, result in results.items() if result.outcome == "skipped")
    odd = (
        results[t] for t in (*skipped, *changes.already_failing) if t not in changes.newly_skipped
    )
    return hindered_tests(runs.environment, runs, odd) | _green_for_want(
        runs.environment, runs, run, ()
    )


def _on_the_new_side(runs: Runs, patch: Patch, run: Confirmation) -> Hindered:
    new, results = runs.environment.holding(patch.files()), run.after.results
    found = hindered_tests(
        new, runs, (r for r in results.values() if r.outcome in ("failed", "skipped"))
    )
    # What a test did without when it passed is not what it lacks now, unless its failure says so.
    passed = [test for test in found if run.before.passed(test)]
    for test, old in _observe(runs.environment, runs, passed, ("passed",), any_ask=True).items():
        failure, done_without = (
            results[test].failure if test in found else None,
            set(map(_named, old)),
        )
        said = failure.message if failure else ""
        if test in found and all(
            _named(o) in done_without and not (o.name and o.name in said) for o in found[test]
        ):
            del found[test]
    return found | _green_for_want(new, runs, run, patch.files())


def _green_for_want(
    environment: Environment, runs: Runs, run: Confirmation, changed: Iterable[str]
) -> Hindered:
    """Green tests that did without a withheld secret or env file, which their own code or the
    changed code asks for. They may pass by leaving out their work, or never be collected."""
    project, root = environment.project, environment.sandbox.root
    visible = visible_variables(os.environ, environment.settings.pass_env)
    withheld = {n for n, value in os.environ.items() if n not in visible and is_secret(n, value)}
    has_env_file = any(
        file.is_file() and file.name not in project.files for file in root.glob(".env*")
    )
    marks = [name.encode() for name in (*withheld, *([".env", "dotenv"] if has_env_file else ()))]
    tests_side = (
        path for path in project.python_files if "test" in path and is_read_only(project, path)
    )
    paths = {
        *tests_side,
        *(path for path in changed if path.endswith(".py") and path in project.files),
    }
    naming = [
        p
        for p in paths
        if any(
            re.search(rb"(?<!\w)%b\b" % re.escape(m), project.files[p])
            for m in marks
            if m in project.files[p]
        )
    ]
    if not naming:
        return {}
    names = withheld.intersection(word for path in naming for word in project.view(path).words)

    def wanted(obstacles: Iterable[Obstacle]) -> tuple[Obstacle, ...]:
        return tuple(
            o for o in obstacles if o.kind == "dotenv" or (o.kind == "variable" and o.name in names)
        )

    is_for_all = not all(is_read_only(project, path) for path in naming)
    passed = [
        t
        for t in run.after.results
        if run.after.passed(t) and (is_for_all or any(covers(p, t) for p in naming))
    ]
    found = {
        test: wanted(met) for test, met in _observe(environment, runs, passed, ("passed",)).items()
    }
    files = tuple(path for path in naming if is_read_only(project, path))
    loading = (
        runs.on(environment).run(RunRequest(files, collect_only=True, observe=True)).obstacles
        if files
        else ()
    )
    for path in files:
        if not any(met and covers(path, test) for test, met in found.items()):
            found[path] = wanted(o for o in loading if o.importing and o.importing.path == path)
    return {test: obstacles for test, obstacles in found.items() if obstacles}


def _observe(
    environment: Environment,
    runs: Runs,
    tests: list[str],
    outcomes: tuple[str, ...],
    any_ask: bool = False,
) -> Hindered:
    """Runs the tests' functions, and gives what each case with such an outcome met."""
    if not tests:
        return {}
    order = tuple(dict.fromkeys(map(function_of, tests)))
    limits = _observing(environment)
    report = runs.on(environment).run(replace(limits, tests=order, first=order, observe=True))
    results = [result for result in report.results.values() if result.outcome in outcomes]
    if any_ask:
        return {result.node_id: result.obstacles + report.obstacles for result in results}
    return {r.node_id: r.obstacles for r in with_obstacles(environment, report, results, limits)}


def _observing(environment: Environment) -> RunRequest:
    return replace(as_user(environment), as_user=False, budget_seconds=_SECONDS_TO_OBSERVE)


def _named(obstacle: Obstacle) -> tuple[str, str]:
    return obstacle.kind, obstacle.name
