"""The Reflexion loop (Shinn et al., 2023): act, evaluate, reflect, remember."""

from reflexion_engine.agent.actor import Actor, Surrender
from reflexion_engine.agent.prompter import Prompter
from reflexion_engine.agent.reflector import Reflector
from reflexion_engine.agent.reviewer import review_own
from reflexion_engine.errors import GaveUp, Stuck
from reflexion_engine.findings import NameModel, RaiseLimit
from reflexion_engine.judge.problem import Problem
from reflexion_engine.patch import Patch
from reflexion_engine.records import Attempt, Proposal, Rejected, Verdict


def reflexion_loop(problem: Problem, prompter: Prompter, last_trial: int) -> None:
    """Runs trials until `problem.best` holds a patch worth stopping for, or raises GaveUp."""
    budget, memory = problem.budget, prompter.memory
    actor, reflector = Actor(prompter, problem), Reflector(prompter, problem)

    while not memory.is_stuck:
        if last_trial <= budget.trials < problem.environment.settings.max_trials:
            raise GaveUp("This failure has had its share of max_trials.", RaiseLimit("max_trials"))
        budget.start_trial()

        move = actor.act()
        if isinstance(move, Surrender):
            problem.log.note(move.note)
            raise GaveUp(move.reason)

        attempt = _evaluate(problem, prompter, move)
        if not isinstance(attempt.verdict, Rejected):
            budget.refund_trial()
            return

        memory.add_attempt(attempt)
        for note in reflector.reflect(actor.findings, has_next_trial=budget.trials < last_trial):
            memory.notes.append(note)
            problem.log.note(note)
    raise Stuck("The model only repeats itself. Give it a hint.", NameModel(another=True))


def _evaluate(problem: Problem, prompter: Prompter, move: Proposal | Rejected) -> Attempt:
    if isinstance(move, Rejected):
        return problem.log.judged("model", Patch(), move)
    verdict = prompter.memory.recognise(move.patch) or _judge(problem, prompter, move)
    return problem.log.judged("model", move.patch, verdict)


def _judge(problem: Problem, prompter: Prompter, proposal: Proposal) -> Verdict:
    """The verdict on a patch. One that passes with a flaw is rejected, but kept as a fallback."""
    result = problem.prove(proposal)
    if isinstance(result, Rejected) and result.fault == "still_failing":
        result = problem.prove_progress(proposal) or result
    if isinstance(result, Rejected):
        return result
    solution = review_own(problem, prompter, result)
    if solution.objection:
        return Rejected("review", solution.objection.text)
    if siblings := solution.verdict.failing_siblings:
        reason = f"The named case passes, but these still fail: {', '.join(siblings[:5])}"
        return Rejected("still_failing", reason)
    return solution.verdict
