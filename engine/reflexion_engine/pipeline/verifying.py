"""The job `verify`: puts anybody's change before the judge, and stores what will last."""

from dataclasses import replace

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.errors import LimitReached
from reflexion_engine.events import StageStarted
from reflexion_engine.findings import Finding, RaiseLimit, SetSetting
from reflexion_engine.judge.change.green import red_tests
from reflexion_engine.judge.change.policy import Verifying
from reflexion_engine.judge.trial import Context, Trial, judge
from reflexion_engine.pipeline import opening
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.recalling import Question
from reflexion_engine.records import Doubt, Outcome
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.old_side import may_show_the_runner, runner_of
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.installation import inspect_installation
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.workspace.listing import is_env_file

_NO_TESTS = RunReport("finished", exit_code=0, outside_files=frozenset())
_OUT_OF_TIME = Doubt(
    "unchecked", Finding.of("Time ran out before every check had ended.", RaiseLimit("timeout"))
)


def verify_change(job: Job) -> Outcome:
    question = Question.of(job.task, job.settings, job.stop)
    if known := question.known_answer():
        return known
    change = question.difference.change
    staged = {**question.difference.common, **change.after}
    for tree in (change.before, {path: staged[path] for path in staged if is_env_file(path)}):
        job.log.learn_secrets({path: entry.data for path, entry in tree.items() if entry})
    try:
        return question.answer(_under_each_runner(job, question))
    except (Cancelled, LimitReached):
        if job.budget.seconds_left():
            raise
        return question.answer(
            Outcome("inconclusive", tests=job.task.tests, unknowns=(_OUT_OF_TIME,))
        )


def _under_each_runner(job: Job, question: Question) -> Outcome:
    """Judges the change under its test runner, and under the old one too if that differs."""
    difference = question.difference
    with opening.snapshot(job) as snapshot:
        old = snapshot.holding({**difference.common, **difference.change.before})
        own = was = snapshot.sandbox.runner.name
        if job.settings.runner == "auto" and any(map(may_show_the_runner, difference.change.after)):
            has_tests = any("test" in path for path in old.project.python_files)
            was = runner_of(old) if has_tests else own
        found = _judged(job, question, old, may_store=was == own)
    if was == own:
        return found
    as_before = replace(job, settings=replace(job.settings, runner=was))  # type: ignore[arg-type]
    with opening.snapshot(as_before) as snapshot:
        old = snapshot.holding({**difference.common, **difference.change.before})
        under_the_old = _judged(as_before, question, old, may_store=False)
    if under_the_old.objections or not (found.objections or found.unknowns):
        found = under_the_old
    text = f"The project's tests ran with {was}, and with the change they would run with {own}."
    cure = SetSetting.of(job.task.root, "runner", own)
    return replace(found, doubts=(Doubt("test_setup", Finding.of(text, cure)), *found.doubts))


def _judged(job: Job, question: Question, old: Environment, may_store: bool) -> Outcome:
    difference, verdicts, sandbox = question.difference, question.verdicts, old.sandbox
    verdicts.depend_on(inspect_installation(str(sandbox.python), str(sandbox.root)))
    job.log.emit(StageStarted("evaluate"))
    stored = verdicts.run_of(difference.old_tree) if may_store else None
    checks = Verifying(difference, job.task.base, _NO_TESTS if difference.is_first else stored)
    context = Context(
        old,
        Evidence((), asked=job.task.tests),
        job.budget.seconds_left,
        on_mutating=lambda: job.log.stage("mutate"),
    )
    trial = judge(difference.change, checks.policy, context)
    if trial.ran_out_of_time and not (checks.is_decided or trial.unknowns):
        trial.unknowns.append(_OUT_OF_TIME)
    # `Question.answer` gives the findings their real status.
    found = job.log.hidden(
        Outcome(
            "verified",
            tests=job.task.tests,
            warnings=(*job.log.so_far.warnings, *trial.remarks),
            isolation=sandbox.isolation,
            verification=trial.verification,
            doubts=tuple(trial.doubts),
            behaviour=trial.behaviour.rows,
            behaviour_note=trial.behaviour.note,
            survivors=trial.strength.shown,
            survivors_note=trial.strength.note,
            objections=tuple(trial.objections),
            unknowns=tuple(trial.unknowns),
        )
    )
    if may_store and _will_last(trial) and _is_unchanged(job, question):
        runs = (difference.old_tree, trial.suite.before), (difference.new_tree, trial.suite.after)
        for tree, run in runs:
            # Only the whole suite has an exit code. A stored failure would excuse nothing.
            if (
                run.ending == "finished"
                and run.exit_code is not None
                and not red_tests(run)
                and job.log.hidden(run.collected) == run.collected
            ):
                verdicts.keep_run(tree, run)
        verdicts.keep_outcome(question.key, found, trial.suite.after)
    return found


def _will_last(trial: Trial) -> bool:
    """Whether the verdict may be stored: no service, clock or chance has had a say."""
    if trial.ran_out_of_time or trial.context.environment.sandbox.reaches_services:
        return False
    if trial.unknowns and not trial.strength.is_complete:
        return False
    suite = trial.suite
    settings = trial.context.environment.settings
    # A stop hook always cuts a long suite short, and must not pay for the same tree twice.
    is_whole = (
        suite.after.ending != "stopped"
        or bool(trial.objections)
        or settings.nearest_limit == "suite_seconds"
    )
    has_hung = any(result.timed_out for result in suite.after.failed)
    return is_whole and not (has_hung or suite.reruns.flaky or suite.reruns.seen_once)


def _is_unchanged(job: Job, question: Question) -> bool:
    """Whether no file was saved meanwhile. It might be in the copy, and not in the digests."""
    return Question.of(job.task, job.settings, job.stop).key == question.key
