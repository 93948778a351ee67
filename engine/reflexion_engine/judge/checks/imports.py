"""Does a new import hold under bare `pytest`, which does not put the root on the path?"""

from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.judge.targets import unmet_targets
from reflexion_engine.judge.trial import Trial
from reflexion_engine.patch import FileChange
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_sandbox.report import RunReport


def check_imports(trial: Trial) -> Rejected | None:
    context, changes = trial.context, trial.patch.changes
    project, runner = context.environment.project, context.environment.sandbox.runner
    if runner.name != "pytest" or not any(_imports_from_root(project, c) for c in changes):
        return None
    request = replace(context.evidence.target_request(), blind=trial.is_blind, bare=True)
    patched = context.runs.run(request, trial.patch)
    rejection = _lacks_a_module(patched) and unmet_targets(context.evidence, patched)
    # Some projects work only under `python -m pytest` as it is.
    if not rejection or _lacks_a_module(context.runs.run(request, NO_PATCH)):
        return None
    return replace(rejection, reason=f"Under `pytest` with no `python -m`, {rejection.reason}")


def _imports_from_root(project: Project, change: FileChange) -> bool:
    added = (line for hunk in change.hunks for line in hunk.lines)
    if not change.path.endswith(".py") or not any("import" in line for line in added):
        return False
    old, new = (
        {name.partition(".")[0] for name in view(text).imports.values()}
        for text in (change.before or "", change.after)
    )
    tops = {path.partition("/")[0].removesuffix(".py") for path in project.python_files}
    return not tops.isdisjoint(new - old)


def _lacks_a_module(report: RunReport) -> bool:
    return any(r.failure and r.failure.exception == "ModuleNotFoundError" for r in report.failed)
