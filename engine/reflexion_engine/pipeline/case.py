"""The work on one failing test function."""

from dataclasses import dataclass, field
from functools import cached_property

from reflexion_engine.budget import Budget
from reflexion_engine.environment import Environment
from reflexion_engine.evaluator import Evaluator
from reflexion_engine.evidence import Evidence
from reflexion_engine.pipeline.journal import Journal
from reflexion_engine.pipeline.solution import BestSolution, Solution
from reflexion_engine.records import Proposal, Rejected


@dataclass(frozen=True)
class Case:
    environment: Environment
    evidence: Evidence
    journal: Journal
    budget: Budget
    best: BestSolution = field(default_factory=BestSolution)

    def prove(self, proposal: Proposal) -> Solution | Rejected:
        """Rules, search and the model all come through here."""
        self.journal.stage("evaluate")
        verdict = self._evaluator.judge(proposal.patch)
        if isinstance(verdict, Rejected):
            return verdict
        return Solution.of(proposal, verdict, self.journal.next_attempt)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.environment, self.evidence, self.budget.seconds_left)
