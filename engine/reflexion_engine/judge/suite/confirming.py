"""The run that confirms a patch, and as much of the baseline as it takes to read it."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.reading.lineage import Lineage
from reflexion_engine.judge.suite.comparison import Changes, compare
from reflexion_engine.judge.suite.runs import Runs
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.node_ids import covers, file_of, results_for
from reflexion_engine.workspace.suite import Baselines, as_user
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.secrets import clip

_SHARE_OF_TIME_LEFT = 0.5
_SECONDS_FOR_RELATED = 15.0
_QUICK_SECONDS = 3.0
_NO_TESTS = 5
_COMPLAINT = re.compile(r"(?i)\bfail|error|warning")


class Extent(Enum):
    """How much of the suite runs."""

    BUDGET = auto()
    """As much as the time for a patch of ours allows."""
    WHOLE = auto()
    """All of it, short of the user's own limits."""


@dataclass(frozen=True)
class Confirmation:
    extent: Extent
    request: RunRequest
    before: RunReport
    after: RunReport
    lineage: Lineage
    changes: Changes

    @classmethod
    def of(
        cls,
        runs: Runs,
        patch: Patch,
        extent: Extent,
        request: RunRequest,
        reports: tuple[RunReport, RunReport],
    ) -> "Confirmation":
        old, (before, after) = runs.environment, reports
        texts = old.project, old.holding(patch.files()).project
        lineage = Lineage(texts, reports)
        changes = compare(lineage.old_run() if extent is Extent.WHOLE else before, after, texts)
        return cls(extent, request, before, after, lineage, changes)


def confirming_request(runs: Runs, held_back: tuple[str, ...]) -> RunRequest:
    """The user's own run, within the time that a patch of ours may take."""
    environment = runs.environment
    budget = min(environment.settings.suite_seconds, _SHARE_OF_TIME_LEFT * runs.seconds_left())
    return replace(as_user(environment), budget_seconds=budget, skip=held_back)


def confirm(
    runs: Runs, evidence: Evidence, patch: Patch, request: RunRequest, suite: RunReport
) -> Confirmation:
    """Reads `suite`, a run with a patch of ours. A green one needs little of the old side."""
    environment = runs.environment
    baselines, whole = Baselines.of(environment.sandbox), as_user(environment)
    after = with_what_must_run(runs, evidence, patch, request, suite)
    if suite.ending == "finished" and not request.skip:
        baselines.keep(environment, patch, suite)

    def compared(before: RunReport) -> Confirmation:
        return Confirmation.of(runs, patch, Extent.BUDGET, request, (before, after))

    if _is_green(after):
        before = baselines.so_far(environment)
        run = compared(before if before.collected else _list_unpatched(runs, evidence))
        if not run.changes.broken:
            baselines.stop()
            return run
    run = compared(baselines.whole(environment, lambda: runs.run(whole)))
    seen, changes = set(map(file_of, (*run.before.collected, *run.before.results))), run.changes
    unseen = [test for test in changes.broken if file_of(test) not in seen]
    if not (unknown := changes.without_baseline + unseen):
        return run
    # They lie past the baseline's budget, or outside what the user's run collects.
    files = tuple(dict.fromkeys(map(file_of, unknown)))
    asked = tuple(sorted(test for test in set(unknown) - set(suite.collected) if "::" in test))
    late = runs.run(replace(whole, tests=files + asked), until=unknown)
    return compared(joined(run.before, late))


def with_what_must_run(
    runs: Runs, evidence: Evidence, patch: Patch, request: RunRequest, suite: RunReport
) -> RunReport:
    after = suite
    for extra in _what_must_still_run(runs, evidence, request, suite):
        after = joined(after, runs.run(extra, patch))
    return after


def exit_problem(report: RunReport) -> str | None:
    """What turns the user's run red or keeps it from ending, apart from failed tests."""
    if report.never_exited:
        return "the test run never exits: a thread or a process keeps it alive."
    if report.exit_code in (None, 0, _NO_TESTS):
        return None
    said = [line.strip("=! ") for line in report.output.splitlines() if _COMPLAINT.search(line)]
    said = [line for line in said if not line.startswith(("FAILED ", "ERROR "))]
    quote = f" It says: {clip(said[-1], 200)}" if said else ""
    return f"the test run exits with status {report.exit_code}, whatever its tests do.{quote}"


def _what_must_still_run(
    runs: Runs, evidence: Evidence, request: RunRequest, suite: RunReport
) -> list[RunRequest]:
    """The budget cannot excuse the targets or named tests, those fixed earlier or related ones."""
    more = []
    left = [test for test in suite.collected if test not in suite.results]
    # A file that merely looks like a test must not join the suite by being related.
    files = set(map(file_of, left)) if suite.ending == "stopped" else set()
    if related := tuple(file for file in evidence.related if file in files):
        skip = (*suite.results, *request.skip)
        # A file whose first tests ran is run whole, since the later ones may need them.
        skip = tuple(test for test in skip if test in request.skip or file_of(test) not in related)
        more.append(
            replace(
                request,
                tests=related,
                first=related,
                skip=skip,
                budget_seconds=min(_SECONDS_FOR_RELATED, runs.environment.settings.suite_seconds),
            )
        )
    waiting, targets = set(left), set(evidence.target_ids)
    needed = (*evidence.target_ids, *evidence.siblings, *evidence.fixed) or evidence.asked
    missing = [
        test
        for test in needed
        if test not in suite.results
        and (
            test in waiting
            or any(covers(test, t) for t in left)
            or not results_for(test, evidence.asked, suite)
        )
    ]
    if missing:
        alone = evidence.target_request()
        others = tuple(test for test in missing if test not in targets)
        more.append(
            replace(request, tests=alone.tests + others, first=alone.first, budget_seconds=None)
        )
    return more


def joined(first: RunReport, later: RunReport) -> RunReport:
    """What the first run saw of a test stands, since that is the run which the user makes."""
    return replace(
        first,
        results={**later.results, **first.results},
        collected=tuple(dict.fromkeys(first.collected + later.collected)),
        readings=first.readings + later.readings,
        outside_files=_both(first.outside_files, later.outside_files),
    )


def _both(first: frozenset[str] | None, later: frozenset[str] | None) -> frozenset[str] | None:
    return None if first is None or later is None else first | later


def _is_green(report: RunReport) -> bool:
    results = report.results.values()
    is_sound = report.ending in ("finished", "stopped") and not exit_problem(report)
    return is_sound and all(
        result.outcome == "passed" and not result.subtests for result in results
    )


def _list_unpatched(runs: Runs, evidence: Evidence) -> RunReport:
    """Lists the suite with no patch, and on the way sees the first target fail once more."""
    first = evidence.targets[0]
    seconds = first.seconds + runs.environment.sandbox.slow_setup_seconds
    is_quick = seconds < _QUICK_SECONDS and not first.timed_out
    runs_alone = is_quick and "::" in first.node_id and not evidence.prelude
    request = replace(
        evidence.target_request(),
        tests=(),
        first=evidence.target_ids,
        collect_only=not runs_alone,
        budget_seconds=0.0,
    )
    return runs.run(request)
