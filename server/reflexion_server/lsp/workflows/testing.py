"""Run tests with no fix, for the lens and on save, and mark those that fail."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lsprotocol import types

from reflexion_engine.run import run_tests
from reflexion_sandbox.report import RunReport
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.notes.marks import FailedTest
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.jobs import Job
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.services import Services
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
    target = Target(root, (path.relative_to(root).as_posix(),) if is_test else ())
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
    report = await engine.call(
        lambda: run_tests(task, settings, cancel=job.cancel, session=engine.session)
    )
    services.board.update(
        add=Marker(services.board, baseline).failures(report.failed),
        remove=lambda mark: (
            isinstance(mark, FailedTest)
            and mark.root == target.root
            and (target.covers(mark.node_id) or mark.node_id in report.results)
        ),
    )
    if report.failed:
        engine.call(lambda: engine.session.warm(settings))
    return _ending(report, target)


def _ending(report: RunReport, target: Target) -> Ending:
    passed = sum(result.outcome == "passed" for result in report.results.values())
    failed = len(report.failed)
    counts = {"failed": failed, "passed": passed, "skipped": len(report.results) - passed - failed}
    tally = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    label = target.label if target.tests else "All tests"
    message = " ".join(filter(None, [f"{label}: {tally or 'no test ran'}.", report.problem]))
    result = Tally(passed, failed, message)
    if failed:
        return Ending("failed", message, "warning", result=result)
    if not report.results or report.ending != "finished":
        return Ending("cannot_run", message, "error", result=result)
    return Ending("passed", message, result=result)
