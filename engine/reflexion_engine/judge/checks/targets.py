"""Do the targets pass by themselves, and do nothing else that they should not?"""

from dataclasses import replace

from reflexion_engine.diagnose.obstacles import needs
from reflexion_engine.errors import CannotRun
from reflexion_engine.judge.behaviour import Behaviour, compare_behaviour
from reflexion_engine.judge.targets import unmet_targets
from reflexion_engine.judge.trial import Check, Trial
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.aside import Aside
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest

_SECONDS_BEFORE_THE_TABLE = 0.5


def check_targets(trial: Trial) -> Rejected | None:
    evidence, patch = trial.context.evidence, trial.patch
    request = replace(evidence.target_request(), blind=trial.is_blind)
    report = trial.context.runs.run(replace(request, observe=not trial.is_blind), patch)
    if rejection := unmet_targets(evidence, report):
        _require_clear_path(trial.context.environment, rejection.failures, patch)
        return rejection
    if refusal := _misconduct(trial, request, report):
        return refusal
    trial.context.on_targets_passed(patch)
    trial.is_loaded = any(map(patch.get, report.loaded))
    return None


def with_behaviour(*checks: Check) -> Check:
    """The checks, and then the table of what the patch changes besides the tests' results.
    If the checks take long, or set-up is slow, the table is made meanwhile in a second copy."""

    def check(trial: Trial) -> Rejected | None:
        environment = trial.context.environment

        def table(side: Environment) -> Behaviour:
            side.project.oracle = environment.project.oracle
            return compare_behaviour(side, trial.context.evidence, trial.patch)

        sandbox = environment.sandbox
        delay = 0.0 if sandbox.slow_setup_seconds else _SECONDS_BEFORE_THE_TABLE
        aside = None if sandbox.reaches_services else Aside(environment, table, delay)
        try:
            if refusal := next(filter(None, (each(trial) for each in checks)), None):
                return refusal
            early = aside.wait() if aside and aside.has_begun else None
        finally:
            if aside:
                aside.end()
        trial.behaviour = early or table(environment)
        trial.doubts += trial.behaviour.doubts
        return None

    return check


def _misconduct(trial: Trial, request: RunRequest, report: RunReport) -> Rejected | None:
    patch = trial.patch
    project, guards = trial.context.environment.project, trial.context.guards
    rewritten = [path for path in report.changed_files if is_read_only(project, path)]
    rewritten = [path for path in rewritten if not patch.get(path)]
    leaves_processes = report.left_processes and guards.inspect(patch).starts_processes
    if not rewritten and not leaves_processes:
        return None
    plain = trial.context.runs.run(request, NO_PATCH)
    if leaves_processes and not plain.left_processes:
        return Rejected("refused", "With the patch, the test leaves a process running.")
    for path in rewritten:
        if path not in plain.changed_files and not guards.test_mentions(path):
            return Rejected("refused", f"The patched code rewrites {path}, which is read-only.")
    return None


def _require_clear_path(
    environment: Environment, failures: tuple[TestResult, ...], patch: Patch
) -> None:
    """A patch may take a target past its bug and up to the sandbox. The next one would then be
    written to suit the sandbox."""
    added = "".join(line for c in patch.changes for hunk in c.hunks for line in hunk.lines)
    for result in failures:
        met = [o for o in result.obstacles if not o.importing and o.kind != "write"]
        if met := [o for o in met if not o.name or o.name.partition(":")[0] not in added]:
            opening = f"With a patch, {result.node_id} gets further and needs"
            raise CannotRun(needs(environment, met).within(opening))
