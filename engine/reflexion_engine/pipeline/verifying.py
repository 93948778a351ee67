"""The job `verify`: one run of the suite on each side of a change, and the judge's verdict."""

from dataclasses import replace

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import StageStarted
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.change.verdict import ChangeJudge
from reflexion_engine.judge.confirming import exit_problem
from reflexion_engine.judge.runs import Runs
from reflexion_engine.pipeline import opening
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.recalling import Question
from reflexion_engine.records import Outcome
from reflexion_engine.source import clip
from reflexion_engine.store.verdicts import Verdicts
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.suite import Baselines, as_user
from reflexion_sandbox.installation import inspect_installation
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.sandbox import Sandbox


def verify_change(job: Job) -> Outcome:
    question = Question.of(job.task, job.settings, job.stop)
    if known := question.known_answer():
        return known
    verdicts = question.verdicts
    with opening.snapshot(job) as snapshot:
        sandbox = snapshot.sandbox
        sides = Sides(snapshot, question.difference)
        _note_environment(verdicts, sandbox)
        job.log.emit(StageStarted("evaluate"))
        before, after = _run_both_sides(job, question, sides)
        found = ChangeJudge(sides, before, after, job.budget.seconds_left).judge(job.task.tests)
        warnings = job.log.so_far.warnings + found.warnings
        found = replace(found, isolation=sandbox.isolation, warnings=warnings)
        # A failure may be a service's doing, or the clock's, and then it must not be remembered.
        trees = (question.difference.old_tree, before), (question.difference.new_tree, after)
        lasting = [(tree, run) for tree, run in trees if _is_lasting(run, sandbox)]
        if _is_unchanged(job, question):
            for tree, run in lasting:
                if job.log.hidden(run.collected) == run.collected:
                    verdicts.keep_run(tree, run)
            if len(lasting) == len(trees) or not (found.objections or found.verification.unchecked):
                verdicts.keep_outcome(question.key, job.log.hidden(found))
    return question.answer(found)


def _run_both_sides(job: Job, question: Question, sides: Sides) -> tuple[RunReport, RunReport]:
    old, request = sides.old, as_user(sides.old)
    baselines = Baselines.of(old.sandbox)
    stored = question.verdicts.run_of(question.difference.old_tree)
    runs = Runs(old, stored.results if stored else {}, job.budget.seconds_left)
    if not stored:
        baselines.start(old, {})
    cover = tuple(change.path for change in sides.code.changes)
    after = runs.run(replace(request, cover=cover), sides.patch)
    before = stored or baselines.whole(old, lambda: runs.run(request, NO_PATCH))
    if not (before.collected or after.collected):
        said = after.problem or next((r.failure.message for r in after.failed if r.failure), "")
        if not (said := said or exit_problem(after) or ""):
            raise CannotRun("pytest finds no tests, with the change or without. Check `--root`.")
        raise CannotRun(
            f"pytest cannot run, with the change or without: {clip(' '.join(said.split()), 400)} "
            "Check that plain pytest works here, and the `python` setting."
        )
    return before, after


def _note_environment(verdicts: Verdicts, sandbox: Sandbox) -> None:
    installation = inspect_installation(str(sandbox.python), str(sandbox.root))
    verdicts.depend_on((str(sandbox.python), *(installation.site_folders if installation else ())))


def _is_lasting(run: RunReport, sandbox: Sandbox) -> bool:
    is_whole = run.ending == "finished" and not any(result.timed_out for result in run.failed)
    return is_whole and not (run.failed and sandbox.reaches_services)


def _is_unchanged(job: Job, question: Question) -> bool:
    """A file that was saved while the copy was made may be in it, and not in the digests."""
    return Question.of(job.task, job.settings, job.stop).key == question.key
