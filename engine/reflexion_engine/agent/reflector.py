"""The reflector: turns failed attempts into short notes."""

import re
from collections.abc import Iterator, Sequence

from reflexion_engine.agent import rule_notes
from reflexion_engine.agent.notes import NoteChecker
from reflexion_engine.agent.prompter import Prompter
from reflexion_engine.agent.replies.scanning import prose
from reflexion_engine.diagnose.dependencies import how_to_add
from reflexion_engine.errors import LimitReached
from reflexion_engine.findings import Finding, InTerminal
from reflexion_engine.judge.problem import Problem
from reflexion_engine.prompts.failure import headline
from reflexion_engine.records import Attempt, Reflection, Rejected, Suspect

_SHORT_FENCE = re.compile(r"\s*```\w*\n([^`]{1,400}?)\s*```")


class Reflector:
    """The role that writes notes on the failed attempts at one failure."""

    def __init__(self, prompter: Prompter, problem: Problem) -> None:
        self._prompter = prompter
        self._memory = prompter.memory
        self._environment = problem.environment
        self._evidence = prompter.briefing.evidence
        self._log = problem.log
        self._ports_tests = problem.goal.ports_tests

    def reflect(self, findings: str, has_next_trial: bool) -> Iterator[Reflection]:
        """Notes on the latest attempt. The caller remembers each before it takes the next."""
        attempt = self._memory.attempts[-1]
        assert isinstance(attempt.verdict, Rejected)
        self._name_missing_package(attempt, attempt.verdict)
        if not self._environment.settings.reflect:
            return
        yield self._on_attempt(attempt, attempt.verdict, findings)
        is_due = has_next_trial and self._memory.take_strategy_turn()
        if is_due and (note := self._strategy(attempt, findings)):
            yield note

    def _name_missing_package(self, attempt: Attempt, verdict: Rejected) -> None:
        environment = self._environment
        if module := rule_notes.missing_package(verdict, attempt.patch, environment.project):
            remedy = how_to_add(environment.project, environment.sandbox.python, module)
            lack = f"A patch of the model's needs `{module}`, which is not installed."
            advice = InTerminal(f"To allow it, check that name and add it: `{remedy}`")
            self._log.warn(Finding.of(lack, advice))

    def _on_attempt(self, attempt: Attempt, verdict: Rejected, findings: str) -> Reflection:
        """The model's note, or a rule's where the cause is plain or the model's is of no use."""
        language = self._environment.settings.language
        by_rule = rule_notes.on_failure(attempt, verdict, self._evidence, language)
        if rule_notes.cause_is_plain(verdict, attempt.patch):
            return by_rule
        blank = Reflection(by_rule.file, by_rule.line, "", "tactical", attempt.number)
        return self._ask(blank, attempt, findings) or by_rule

    def _strategy(self, attempt: Attempt, findings: str) -> Reflection | None:
        untried = self._untried()
        file, line = rule_notes.place_of(attempt.patch, self._evidence)
        if untried:
            file, line = untried[0].file, untried[0].line
        blank = Reflection(file, line, "", "strategic", attempt.number)
        names = ", ".join(f"{suspect.function} in {suspect.file}" for suspect in untried[:3])
        return self._ask(blank, attempt, findings, untried=names)

    def _ask(
        self, blank: Reflection, attempt: Attempt, findings: str, untried: str = ""
    ) -> Reflection | None:
        self._log.stage("reflect")
        try:
            reply = self._prompter.ask(
                "reflector",
                findings=findings,
                strategic=blank.kind == "strategic",
                untried=untried,
                ports_tests=self._ports_tests,
            )
        except LimitReached:
            # The next attempt meets the same limit, and ends the run with this one's note kept.
            return None
        failures = attempt.verdict.failures if isinstance(attempt.verdict, Rejected) else ()
        results = (*failures, *self._evidence.targets[:1])
        error = " ".join(f"{result.node_id} {headline(result, 400)}" for result in results)
        seen = "\n".join((attempt.patch.diff(), error, findings))
        checker = NoteChecker(self._environment.project, seen, error, self._memory.notes)
        # A line of code is often the best of the advice.
        return checker.read(prose(_SHORT_FENCE.sub(r" `\1`", reply.text)), blank)

    def _untried(self) -> Sequence[Suspect]:
        project = self._environment.project
        touched = {
            (change.path, function.name)
            for attempt in self._memory.attempts
            for change in attempt.patch.changes
            for hunk in change.hunks
            if (function := project.function_at(change.path, max(hunk.stop, 1)))
        }
        return [s for s in self._evidence.suspects if (s.file, s.function) not in touched]
