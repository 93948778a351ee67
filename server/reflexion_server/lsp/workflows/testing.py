"""Run tests with no fix, for the lens and on save, and mark those that fail."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lsprotocol import types

from reflexion_engine.findings import Finding
from reflexion_engine.records import Outcome
from reflexion_engine.run import try_tests
from reflexion_sandbox.report import RunReport
from reflexion_server.lsp.editor.client import Abilities
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services
from reflexion_server.lsp.targets.choosing import located
from reflexion_server.lsp.targets.discovery import Naming


@dataclass(frozen=True)
class Tally:
    passed: int
    failed: int
    message: str


async def run_target(
    services: Services, target: Target, token: types.ProgressToken | None
) -> Tally:
    ending = await services.jobs.start("run", target, partial(_work, services), token).wait()
    return ending.result if isinstance(ending.result, Tally) else Tally(0, 0, ending.message)


async def file_saved(services: Services, path: Path) -> None:
    workspace = services.editor.workspace
    root = workspace.root_of(path)
    if path.suffix != ".py" or not (await workspace.editor_settings(root)).run_on_save:
        return
    is_test = Naming.of(root).is_test_file(path)
    tests = (path.relative_to(root).as_posix(),) if is_test else ()
    target = located(Target(root, tests, "run_tests"), services.editor)
    # One run may wait behind the one that is going. It will see this save too.
    waiting = ((job.kind, job.target) for job in services.jobs.active if not job.started)
    if ("run", target) not in waiting:
        services.jobs.start("run", target, partial(_work_quietly, services))


async def _work_quietly(services: Services, job: Job) -> Ending:
    ending = await _work(services, job)
    return ending if ending.level == "error" else replace(ending, level="quiet")


async def _work(services: Services, job: Job) -> Ending:
    target, engine = job.target, services.engine
    settings = (await services.editor.workspace.load_settings(target.root)).settings
    services.editor.documents.check_buffers(target.root)
    task, baseline = services.task(target), services.editor.documents.baseline(target.root)
    job.report("Running tests")
    report, lacks = await engine.call(
        lambda: try_tests(task, settings, cancel=job.cancel, session=engine.session)
    )
    Marker(services.board, baseline).show_results(
        [it for test, it in report.results.items() if it.outcome == "failed" or test in lacks],
        lambda test: target.touches(test) or test in report.results,
        lacks,
    )
    if report.failed:
        engine.call(lambda: engine.session.warm(settings))
    can = services.editor.client.can
    ending = _ending(report, lacks, target, can)
    # The run is kept for its buttons, and what the tests lack as an outcome that can be allowed.
    run = FixRun(job.id, target, settings=settings)
    if lacks:
        reason, *others = lacks.values()
        run.outcome = Outcome("cannot_run", reason, tuple(lacks), warnings=tuple(others))
    if lacks or report.failed:
        services.history.add(run)
    cures = remedies.cures(run.outcome, settings, can) if run.outcome else ()
    return replace(ending, actions=(*cures, *ending.actions))


def _ending(
    report: RunReport, lacks: Mapping[str, Finding], target: Target, can: Abilities
) -> Ending:
    ends = Counter(it.outcome for test, it in report.results.items() if test not in lacks)
    failed, passed = ends.pop("failed", 0), ends.pop("passed", 0)
    counts = {"failed": failed, "hindered": len(lacks), "passed": passed, "skipped": ends.total()}
    tally = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    label = target.label if target.tests else target.placed("All tests")
    cause = remedies.worded(next(iter(lacks.values()), ""), can)
    message = " ".join(filter(None, [f"{label}: {tally or 'no test ran'}.", cause, report.problem]))
    result = Tally(passed, len(report.failed), message)
    if failed:
        return Ending("failed", message, "warning", ("why",), result)
    if lacks:
        return Ending("cannot_run", message, "warning", result=result)
    if not report.results or report.ending != "finished":
        return Ending("cannot_run", message, "error", result=result)
    return Ending("passed", message, result=result)
