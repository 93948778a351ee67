"""The work on one failing test function."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from reflexion_engine.diagnose.collect import collect_evidence
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.reproduce import Reproduction, baseline_request
from reflexion_engine.judge.checks import REWRITING_INPUTS
from reflexion_engine.judge.evaluator import Evaluator
from reflexion_engine.judge.goal import FIX, Goal
from reflexion_engine.judge.solution import BestSolution, Solution
from reflexion_engine.models.budget import Budget
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Origin, Proposal, Reflection, Rejected, Verdict
from reflexion_engine.reporting.run_log import RunLog
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import function_of, narrowed, results_for
from reflexion_sandbox.report import TestResult

_PROGRESS_SECONDS = 30.0


@dataclass(frozen=True)
class Problem:
    """One failure to solve, with its evidence and the best patch so far."""

    environment: Environment
    evidence: Evidence
    log: RunLog
    budget: Budget
    found: Reproduction = field(default_factory=lambda: Reproduction((), {}))
    """Every failure that is left in the run, the targets among them."""
    goal: Goal = FIX
    waiting: int = 0
    """How many unrelated causes also need their turn."""
    best: BestSolution = field(default_factory=BestSolution)
    diagnosis: list[Reflection] = field(default_factory=list)
    """Notes to show if the failure is never mended."""
    _origins: list[Origin] = field(default_factory=list, init=False)

    def start_baseline(self) -> None:
        self._evaluator.start_baseline()

    def prove(self, proposal: Proposal) -> Solution | Rejected:
        """Puts a proposal before the judge. Every proposer's patches come through here."""
        self.log.stage("evaluate")
        self._origins.append(proposal.origin)
        is_blind = proposal.origin != "model" and not self.goal.edits_tests
        verdict = self._evaluator.judge(proposal.patch, blind=is_blind)
        if isinstance(verdict, Rejected):
            return verdict
        return Solution.of(proposal, verdict, self.log.next_attempt)

    def submit(self, proposal: Proposal) -> Verdict:
        """Proves a patch that gets no review here, logs the attempt, and keeps what passes."""
        result = self.prove(proposal)
        if isinstance(result, Solution):
            self.best.offer(result)
        verdict = result.verdict if isinstance(result, Solution) else result
        return self.log.judged(proposal.origin, proposal.patch, verdict).verdict

    def prove_harmless(self, patch: Patch) -> Verdict:
        """Proves only that a patch is allowed and breaks nothing, whatever the targets do."""
        return self._evaluator.judge_harm(patch)

    def keep_as_lead(self, proposal: Proposal, refusal: Rejected) -> Rejected:
        """Keeps a refused port for the user to judge, if it passes by rewriting inputs alone."""
        result = replace(self, goal=replace(self.goal, policy=REWRITING_INPUTS)).prove(proposal)
        if isinstance(result, Rejected):
            return refusal
        advice = "No run can show that the tests' new inputs mean the same, so read them."
        doubt = Doubt("test_setup", f"{refusal.reason} {advice}")
        lead = replace(result, doubts=(doubt, *result.doubts), is_guess=True)
        self.best.offer(lead)
        self.log.hold_back([lead.as_lead()])  # It outlasts a smaller patch that is accepted.
        kept = "It is kept as a lead. Send any edits that mend tests without that one, or GIVE UP."
        return replace(refusal, reason=f"{refusal.reason}\n{kept}")

    def prove_elsewhere(self, proposal: Proposal) -> Solution | Rejected | None:
        """Proves a patch that misses the targets on another failure that it fixes, if any."""
        mended = self._mended_by(proposal.patch)
        if not mended:
            return None
        function = function_of(mended[0].node_id)
        targets = [result for result in mended if function_of(result.node_id) == function]
        evidence = collect_evidence(self.environment, self.found, targets)
        result = replace(self, evidence=replace(evidence, siblings=())).prove(proposal)
        if isinstance(result, Rejected):
            return result
        # A note that gives no cause says what the targets showed, which this patch leaves as it is.
        note = result.note if result.note and result.note.root_cause else None
        return replace(result, note=note, mends_instead=evidence)

    def _mended_by(self, patch: Patch) -> list[TestResult]:
        failures, asked = self.found.failures, self.found.asked
        if len(failures) < 2 or self.evidence.prelude or self.goal.edits_tests:
            return []
        tests = narrowed((failure.node_id for failure in failures), asked)
        request = baseline_request(self.environment.settings, tests)
        report = self.environment.run(replace(request, budget_seconds=_PROGRESS_SECONDS), patch)
        return [
            failure
            for failure in failures
            if any(r.outcome == "passed" for r in results_for(failure.node_id, asked, report))
        ]

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(
            self.environment,
            self.evidence,
            self.budget.seconds_left,
            self.goal.policy,
            lambda patch: self.log.preview(self._origins[-1], patch),
        )
