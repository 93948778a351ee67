"""Run tests with no fix, for the lens and on save, and mark those that fail."""

from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import RunReport
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marker import Marker
from reflexion_server.lsp.notes.marks import FailedTest
from reflexion_server.lsp.runs import wording
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.jobs import Job, Jobs
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.targets.naming import naming_of


@dataclass(frozen=True)
class Tally:
    passed: int
    failed: int
    message: str


@dataclass(frozen=True)
class Testing:
    editor: Editor
    engine: Engine
    jobs: Jobs
    board: Board

    async def run(self, target: Target, token: types.ProgressToken | None) -> Tally:
        ending = await self.jobs.start("run", target, self._work, token).wait()
        return ending.result if isinstance(ending.result, Tally) else Tally(0, 0, ending.message)

    async def file_saved(self, path: Path) -> None:
        root = self.editor.workspace.root_of(path)
        if (
            path.suffix != ".py"
            or not (await self.editor.workspace.editor_settings(root)).run_on_save
        ):
            return
        is_test = naming_of(root).is_test_file(path)
        target = Target(root, (path.relative_to(root).as_posix(),) if is_test else ())
        # One run may wait behind the one that is going. It will see this save too.
        if not any(
            (job.kind, job.target) == ("run", target) and not job.started
            for job in self.jobs.active
        ):
            self.jobs.start("run", target, self._work_quietly)

    async def _work_quietly(self, job: Job) -> Ending:
        ending = await self._work(job)
        return ending if ending.level == "error" else replace(ending, level="quiet")

    async def _work(self, job: Job) -> Ending:
        target = job.target
        try:
            settings = (await self.editor.workspace.load_settings(target.root)).settings
            documents = self.editor.documents
            buffers, baseline = documents.buffers(target.root), documents.baseline(target.root)
            job.report("Running tests")
            task = Task(target.root, target.tests, buffers)
            report = await self.engine.run_tests(task, settings, job.cancel)
        except CannotRun as error:
            return wording.cannot_run(error.finding, self.editor.client.can)
        except Cancelled:
            return CANCELLED

        self.board.update(
            add=Marker(self.board, baseline).failures(report.failed),
            remove=lambda mark: (
                isinstance(mark, FailedTest)
                and mark.root == target.root
                and (target.covers(mark.node_id) or mark.node_id in report.results)
            ),
        )
        if report.failed and settings.uses_model:
            self.engine.warm_model(settings)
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
