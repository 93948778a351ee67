"""The Reflexion loop (Shinn et al., 2023): act, evaluate, reflect, remember."""

from collections.abc import Callable
from dataclasses import replace

from reflexion_engine.agent.actor import Actor, Surrender
from reflexion_engine.agent.prompter import Prompter
from reflexion_engine.agent.reflector import Reflector
from reflexion_engine.agent.reviewer import review_own
from reflexion_engine.errors import GaveUp, Stuck
from reflexion_engine.findings import NameModel, RaiseLimit
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.progress import Progress
from reflexion_engine.patch import Patch
from reflexion_engine.records import Attempt, Proposal, Rejected, Verdict


class ReflexionLoop:
    """The trials on one problem. The model sees the code with the progress that it has made, and
    the judge sees that progress and each new step as one patch."""

    def __init__(
        self, problem: Problem, first: Prompter, prompter_for: Callable[[Problem], Prompter]
    ) -> None:
        self._problem = problem
        self._first = first
        self._prompter_for = prompter_for
        self._progress = Progress(problem)

    def run(self, last_trial: int) -> None:
        """Runs trials until `problem.best` holds a patch worth stopping for, or raises GaveUp."""
        prompter = self._first
        try:
            while not self._get_past_error(prompter, last_trial):
                prompter = self._prompter_for(self._progress.rest)
        finally:
            if self._progress.lead and not self._problem.best.value:
                self._problem.log.hold_back([self._progress.lead])

    def _get_past_error(self, prompter: Prompter, last_trial: int) -> bool:
        """Runs trials until one mends the error at hand. Returns whether it was the last."""
        progress, problem, memory = self._progress, self._progress.rest, prompter.memory
        budget = problem.budget
        actor, reflector = Actor(prompter, problem), Reflector(prompter, problem)

        while not memory.is_stuck:
            if last_trial <= budget.trials < problem.environment.settings.max_trials:
                cause = "This failure has had its share of max_trials."
                raise GaveUp(cause, RaiseLimit("max_trials"))
            budget.start_trial()

            move = actor.act()
            if isinstance(move, Surrender):
                problem.log.note(progress.placed(move.note))
                raise GaveUp(move.reason)

            attempt = self._evaluate(prompter, move, actor.left_out)
            has_passed = not isinstance(attempt.verdict, Rejected)
            if has_passed or progress.rest is not problem:
                budget.refund_trial()
                return has_passed

            memory.add_attempt(attempt)
            has_next_trial = budget.trials < last_trial
            for note in reflector.reflect(actor.findings, has_next_trial):
                memory.notes.append(note)
                problem.log.note(progress.placed(note))
        raise Stuck("The model only repeats itself. Give it a hint.", NameModel(another=True))

    def _evaluate(
        self, prompter: Prompter, move: Proposal | Rejected, left_out: list[str]
    ) -> Attempt:
        """The attempt as the model knows it, which is without the progress before it."""
        log, memory = self._problem.log, prompter.memory
        if isinstance(move, Rejected):
            return log.judged("model", Patch(), move)
        step, whole = move.patch, self._progress.patch.then(move.patch)
        note = move.note and self._progress.placed(move.note)
        verdict = (
            memory.recognise(step)
            or memory.recognise(whole)
            or self._judge(replace(move, patch=whole, note=note), step)
        )
        if isinstance(verdict, Rejected):
            verdict = replace(verdict, reason="\n".join([verdict.reason, *left_out]))
        else:
            log.warn(*left_out)
        return replace(log.judged("model", whole, verdict), patch=step)

    def _judge(self, proposal: Proposal, step: Patch) -> Verdict:
        """The verdict on a patch. One that passes with a flaw is rejected, but stays a fallback."""
        problem, progress = self._problem, self._progress
        if not proposal.patch:
            return progress.undo()
        result = problem.prove(proposal)
        if isinstance(result, Rejected) and result.fault == "still_failing":
            if elsewhere := problem.prove_elsewhere(proposal):
                result = elsewhere
            elif not problem.goal.edits_tests and progress.leads_further(step, result):
                return progress.keep(step, result)
        if isinstance(result, Rejected):
            may_be_a_port = result.fault == "refused" and problem.goal.ports_tests
            return problem.keep_as_lead(proposal, result) if may_be_a_port else result
        solution = review_own(problem, self._first, result)
        if solution.objection:
            return Rejected("review", solution.objection.text)
        if siblings := solution.verdict.failing_siblings:
            reason = f"The named case passes, but these still fail: {', '.join(siblings[:5])}"
            return Rejected("still_failing", reason)
        return solution.verdict
