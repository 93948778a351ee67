"""The Reflexion loop (Shinn et al., 2023): act, observe, evaluate, reflect, remember."""

from dataclasses import replace

from reflexion_engine.agent import reviewer
from reflexion_engine.agent.actor import Actor, Surrender
from reflexion_engine.agent.counsel import Counsel
from reflexion_engine.agent.reflector import Reflector
from reflexion_engine.errors import GaveUp, LimitReached, Stuck
from reflexion_engine.patch import Patch
from reflexion_engine.pipeline.case import Case
from reflexion_engine.pipeline.solution import Solution
from reflexion_engine.records import Proposal, Reflection, Rejected, Verdict


def reflexion_loop(case: Case, counsel: Counsel, last_trial: int) -> None:
    """Returns once `case.best` holds a patch worth stopping for. Else raises GaveUp."""
    journal, memory = case.journal, counsel.memory
    actor = Actor(counsel, case.environment, case.evidence, journal)
    reflector = Reflector(counsel, case.environment, case.evidence, journal)

    def remember(note: Reflection | None) -> None:
        if note:
            memory.add_note(note)
            journal.note(note)

    while not memory.is_stuck:
        if last_trial <= case.budget.trials < case.environment.settings.max_trials:
            raise GaveUp("This failure has had its share of max_trials (--max-trials).")
        case.budget.start_trial()

        move = actor.act()
        if isinstance(move, Surrender):
            journal.note(move.note)
            raise GaveUp(move.note.text)

        if isinstance(move, Rejected):
            attempt = journal.judged("model", Patch(), move)
        else:
            verdict = memory.recognise(move.patch) or _evaluate(case, counsel, move)
            attempt = journal.judged("model", move.patch, verdict)
        if not isinstance(attempt.verdict, Rejected):
            return

        memory.add_attempt(attempt)
        if case.environment.settings.reflect:
            remember(reflector.on_attempt(attempt, attempt.verdict))
            if case.budget.trials < last_trial and memory.take_strategy_turn():
                remember(reflector.on_course(attempt))
    raise Stuck("The model only repeats itself. Give it a hint, or try a stronger model.")


def _evaluate(case: Case, counsel: Counsel, proposal: Proposal) -> Verdict:
    """A patch that passes with a flaw is kept as a fallback, and sends the loop on."""
    solution = case.prove(proposal)
    if not isinstance(solution, Solution):
        return solution
    if solution.doubts:
        case.journal.stage("review")
        try:
            objection = reviewer.objection(counsel, solution.verdict.patch, solution.doubts)
        except LimitReached:
            objection = None
        solution = replace(solution, objection=objection)
    case.best.offer(solution)
    if solution.objection:
        return Rejected("review", solution.objection)
    if siblings := solution.verdict.failing_siblings:
        reason = f"The named case passes, but these still fail: {', '.join(siblings[:5])}"
        return Rejected("still_failing", reason)
    return solution.verdict
