"""The model's second opinion on a patch that passes: one from search, or one that is doubted."""

import re
from dataclasses import replace

from reflexion_engine import languages
from reflexion_engine.agent.memory import changed_lines
from reflexion_engine.agent.notes import inline, labelled_parts
from reflexion_engine.agent.prompter import Prompter
from reflexion_engine.agent.replies.scanning import prose
from reflexion_engine.errors import LimitReached
from reflexion_engine.findings import Finding
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.solution import Solution
from reflexion_engine.prompts.hiding import hidden_patch
from reflexion_engine.records import Doubt
from reflexion_sandbox.secrets import clip

_LONGEST_REASON = 600
_OBJECTS = re.compile(
    r"(?i)symptom|\bhides?\b|\bmasks?\b|\breject|\bbad\b|not fix|coinciden"
    rf"|{languages.CHINESE_OBJECTS}"
    r"|^\W*(no\b(?! (objection|problem|issue|doubt))|wrong|incorrect|give up)"
)
_APPROVES = re.compile(
    r"(?i)^\W*(cause\b(?! or)|(ok|okay|lgtm|yes|approved?|accept(ed)?|correct)\W*$)"
    r"|(not|rather than) (just |only |merely )?(the|a) symptom"
)


def review_own(problem: Problem, prompter: Prompter, solution: Solution) -> Solution:
    """Offers a patch that the model wrote, after a review if it is doubted."""
    problem.best.offer(solution)
    if solution.patch_doubts:
        try:
            solution = _reviewed(problem, prompter, solution)
        except LimitReached:
            return solution
        problem.best.offer(solution)
    return solution


def review_found(problem: Problem, prompter: Prompter, found: Solution) -> bool:
    """Whether a patch from rules or search is good enough to stop at."""
    unreviewed = "No model has reviewed this patch, which a blind search found."
    # Offered first, so that it stands however the call ends.
    problem.best.offer(found.doubted(Doubt("unreviewed", unreviewed)))
    solution = _reviewed(problem, prompter, found)
    if solution.is_reviewed:
        # What search found has nothing but the review to vouch for it.
        problem.best.offer(replace(solution, is_guess=solution.objection is not None))
        if not solution.objection and not solution.verdict.failing_siblings:
            return True
    lines = changed_lines(hidden_patch(found.verdict.patch, prompter.templates.redactor))
    verdict = solution.objection or "Send it if it is right, else a better one."
    prompter.memory.preface = f"## A blind search found a patch that passes\n{lines}\n{verdict}"
    return False


def _reviewed(problem: Problem, prompter: Prompter, solution: Solution) -> Solution:
    """The solution with the review's answer, or unchanged if the reply takes no side."""
    problem.log.stage("review")
    verdict, doubts = solution.verdict, solution.patch_doubts
    diff = hidden_patch(verdict.patch, prompter.templates.redactor).diff()
    reply = prompter.ask(
        "evaluator",
        diff=clip(diff, prompter.room() // 2),
        doubts=doubts,
        behaviour=verdict.behaviour,
        by_search=solution.origin != "model",
    )
    words = prose(reply.text)
    parts = labelled_parts(words)
    # A reply that explains a patch of its own is no verdict, although it starts with CAUSE.
    answer = parts.get("verdict", "" if "root_cause" in parts else words).strip()
    reason = inline(parts.get("reason") or words, _LONGEST_REASON)
    if _APPROVES.search(answer):
        remark = f"The model's review finds this unfounded: {reason}"
        answered = (
            Doubt(d.kind, Finding.joined(d, remark), d.file, d.line) if d in doubts else d
            for d in solution.doubts
        )
        return replace(solution, doubts=tuple(answered), is_reviewed=True)
    if _OBJECTS.search(answer):
        objection = Doubt("review", f"The model's review objects: {reason}")
        return replace(solution.doubted(objection), is_reviewed=True)
    return solution
