"""Gives each failure its turn. A patch that is kept is the base for the next."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from reflexion_engine import languages
from reflexion_engine.agent.rule_notes import place_of
from reflexion_engine.causes.experiments import Unpatchable
from reflexion_engine.diagnose.causes import cause_of, exception_of, group_by_cause
from reflexion_engine.diagnose.reproduce import Reproduction, rerun
from reflexion_engine.diagnose.surroundings import environment_hint
from reflexion_engine.errors import GaveUp, HeldBack, Stuck
from reflexion_engine.events import Progressed, ReflectionWritten
from reflexion_engine.findings import Finding, WithTests
from reflexion_engine.judge.checks.ported import is_port, misuses_a_library
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.solution import Solution
from reflexion_engine.patch import Patch
from reflexion_engine.pipeline import stages
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.prompts.failure import headline
from reflexion_engine.records import Reflection, Rejected, Verification
from reflexion_engine.repair.notes import describe_failure
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import Baselines
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import TestResult

_TURNS_FOR_A_CAUSE = 2
"""How many tests of one cause are tried by the search, or by a model that repeats itself."""


def solve_in_turn(
    job: Job,
    environment: Environment,
    found: Reproduction,
    set_aside: Mapping[str, str],
    proposers: Sequence[Proposer],
) -> str | None:
    """Solves the failures, and returns why any remains. Those in `set_aside` get no turn."""
    turns = _Turns(job, environment, found, set_aside, proposers)
    try:
        while targets := turns.next_targets():
            if not turns.take(targets) and all(proposer.is_spent for proposer in proposers):
                break
        return turns.reason()
    finally:
        turns.leave_diagnoses()
        for proposer in proposers:
            proposer.finish(fixed=not job.log.so_far.remaining)


class _Turns:
    """The failures of one run: which wait, which are set aside, and the fixes so far."""

    def __init__(
        self,
        job: Job,
        environment: Environment,
        found: Reproduction,
        set_aside: Mapping[str, str],
        proposers: Sequence[Proposer],
    ) -> None:
        self._job = job
        self._environment = environment
        self._found = found
        self._set_aside = dict(set_aside)
        self._proposers = proposers
        self._postponed: set[str] = set()
        self._failed_turns: Counter[Hashable] = Counter()
        self._diagnoses: dict[str, list[Reflection]] = {}
        """The notes on giving up, held to the end since another failure's patch may yet help."""

    def next_targets(self) -> list[TestResult]:
        """The failing cases of one test function, from the cause that breaks the most tests."""
        project, waiting = self._environment.project, self._waiting()
        size = {r.node_id: len(group) for group in group_by_cause(project, waiting) for r in group}

        def lateness(result: TestResult) -> tuple[bool, bool, int]:
            # A source file may be collected for its doctests. Real tests prove a patch better.
            is_source = result.uncollected and not is_read_only(project, file_of(result.node_id))
            return result.node_id in self._postponed, is_source, -size[result.node_id]

        function = function_of(min(waiting, key=lateness).node_id) if waiting else None
        return [result for result in waiting if function_of(result.node_id) == function]

    def take(self, targets: list[TestResult]) -> bool:
        """Whether the turn ended with a patch."""
        problem = None
        try:
            problem = stages.localise(self._job, self._environment, self._found, targets)
            problem = replace(problem, waiting=self._other_causes(problem))
            solution = solve(problem, self._proposers)
        except Cancelled:
            if problem and not self._job.budget.seconds_left():
                self._diagnose(problem)
            raise
        except GaveUp as error:
            if isinstance(error, Unpatchable):
                self._job.log.explain(error.cause)
            tests = {target.node_id for target in targets} | self._given_up_with(targets[0], error)
            if problem:
                self._diagnose(problem)
                self._postponed |= {other.node_id for other in problem.evidence.companions}
                tests |= self._mended_by_lead(problem) if isinstance(error, HeldBack) else set()
            reason = Finding.joined(error.finding, self._need_to_port(problem) if problem else "")
            self._set_aside |= dict.fromkeys(tests, reason)
            return False
        self._keep(problem, solution)
        return True

    def reason(self) -> str | None:
        reasons = (self._set_aside.get(result.node_id) for result in self._found.failures)
        return next(filter(None, reasons), None)

    def leave_diagnoses(self) -> None:
        for test in self._job.log.so_far.remaining:
            for note in self._diagnoses.get(test, ()):
                self._job.log.emit(ReflectionWritten(note))

    def _waiting(self) -> list[TestResult]:
        return [r for r in self._found.failures if r.node_id not in self._set_aside]

    def _other_causes(self, problem: Problem) -> int:
        evidence = problem.evidence
        related = {result.node_id for result in (*evidence.targets, *evidence.companions)}
        others = (result for result in self._waiting() if result.node_id not in related)
        return len({cause_of(self._environment.project, result) for result in others})

    def _keep(self, problem: Problem, solution: Solution) -> None:
        log = self._job.log
        before = stages.accept(problem, solution)
        is_unreviewed = any(doubt.kind == "unreviewed" for doubt in solution.doubts)
        self._environment = self._after(
            solution, is_unreviewed or not self._job.settings.uses_model
        )
        self._found = _still_failing(self._environment, before, solution.verdict.verification)
        left, total = self._found.failures, len(log.so_far.tests)
        log.still_failing(result.node_id for result in left)
        if left:
            mended = len(self._found.fixed)
            log.emit(Progressed("failures", mended, max(total, mended + len(left))))
        # A test that the patch has taken past one fault and to the next deserves a new turn.
        known = {(result.node_id, headline(result)) for result in before.failures}
        for result in left:
            if (result.node_id, headline(result)) not in known:
                self._set_aside.pop(result.node_id, None)
                self._diagnoses.pop(result.node_id, None)

    def _after(self, solution: Solution, is_unread: bool) -> Environment:
        """The environment with the patch. An unread blind edit must meet no service there."""
        verdict, environment = solution.verdict, self._environment
        is_risky = is_unread and solution.origin != "model" and environment.sandbox.reaches_services
        return environment.after(verdict.patch, verdict.verification.unchecked if is_risky else ())

    def _given_up_with(self, failure: TestResult, error: GaveUp) -> set[str]:
        """After a failed turn, all the failures of this cause if it has had enough of them."""
        project = self._environment.project
        cause = cause_of(project, failure)
        alike = {r.node_id for r in self._found.failures if cause_of(project, r) == cause}
        self._postponed |= alike
        self._failed_turns[cause] += 1
        has_answered = self._job.settings.uses_model and not isinstance(error, Stuck)
        turns = 1 if has_answered else _TURNS_FOR_A_CAUSE
        return alike if self._failed_turns[cause] >= turns else set()

    def _need_to_port(self, problem: Problem) -> str:
        """Why the failure needs a patch that may edit tests too, if it does and this may not."""
        if problem.goal.ports_tests:
            return ""
        project, attempts = self._environment.project, self._job.log.so_far.attempts
        rejected = [(it.patch, it.verdict) for it in attempts if isinstance(it.verdict, Rejected)]
        later = (r for _, it in rejected if it.fault == "still_failing" for r in it.failures)
        if any(misuses_a_library(project, it) for it in (*problem.evidence.targets, *later)):
            return Finding.of("The tests themselves use a name that is gone.", WithTests())
        if any(cause.kind == "polluted" for cause in problem.evidence.causes):
            return Finding.of("A fixture could reset the state that leaks.", WithTests())
        if any(it.fault == "refused" and is_port(project, patch) for patch, it in rejected):
            return Finding.of("The model's patch edits tests, which are read-only.", WithTests())
        return ""

    def _mended_by_lead(self, problem: Problem) -> set[str]:
        """The failures that the lead mends too, whose own turns would only find it again."""
        lead = problem.best.value
        if lead is None or len(self._waiting()) == len(problem.evidence.targets):
            return set()
        return set(rerun(self._after(lead, is_unread=True), self._found).fixed)

    def _diagnose(self, problem: Problem) -> None:
        log, evidence = self._job.log, problem.evidence
        said = (note for note in log.so_far.reflections if note.kind != "fix")
        notes = problem.diagnosis
        if not notes and not any(note.kind == "diagnosis" or note.root_cause for note in said):
            language = self._job.settings.language
            text = describe_failure(evidence.targets[0], language)
            for top in evidence.suspects[:1]:
                text += f" {languages.TOP_SUSPECT.say(language, function=top.function)}"
            notes = [Reflection(*place_of(Patch(), evidence), text, "diagnosis")]
        self._diagnoses[evidence.target_ids[0]] = [log.placed(note) for note in notes]
        if hint := environment_hint(self._environment, evidence.targets[0]):
            log.warn(hint)


def _still_failing(
    environment: Environment, before: Reproduction, proof: Verification
) -> Reproduction:
    """What a kept patch has left. Its proof ran the suite as the user does, so that run decides
    wherever the failures, run by themselves, would end otherwise."""
    proved = Baselines.of(environment.sandbox).so_far(environment)
    passed = [result for result in before.failures if proved.passed(result.node_id)]
    left = before.after(passed, [proved.results[result.node_id] for result in passed])
    again = rerun(environment, left)
    # A proof that its budget cut short keeps no results, but still names the tests that failed.
    only_alone = set(proof.already_failing).intersection(again.fixed)
    red = {r.node_id: r for r in left.failures if r.node_id in only_alone}
    for test in (result.node_id for result in left.failures):
        raised = exception_of(proved.results.get(test))
        if raised and raised != exception_of(again.results.get(test)):
            red[test] = proved.results[test]
    fixed = tuple(test for test in again.fixed if test not in red)
    return replace(again.after([*red.values()], [*red.values()]), fixed=fixed)
