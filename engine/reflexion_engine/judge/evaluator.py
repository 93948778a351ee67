"""Puts a proposer's patch before the judge, without the parts that it does not need."""

from collections.abc import Callable
from dataclasses import replace

from reflexion_engine.change import Change
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.checks import FIXING
from reflexion_engine.judge.checks.suite import check_harm
from reflexion_engine.judge.compiling import check_encodings
from reflexion_engine.judge.minimise import leanest, minimise
from reflexion_engine.judge.targets import listed, uncovered_failures, unmet_targets
from reflexion_engine.judge.trial import Context, Policy, judge
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected, Verdict, Verified
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.suite import Baselines


class Evaluator:
    def __init__(
        self,
        environment: Environment,
        evidence: Evidence,
        seconds_left: Callable[[], float],
        policy: Policy = FIXING,
        on_targets_passed: Callable[[Patch], None] = lambda patch: None,
    ) -> None:
        self._context = Context(environment, evidence, seconds_left, on_targets_passed)
        self._policy = policy

    def start_baseline(self) -> None:
        """Let the unpatched suite run while a patch is being looked for."""
        environment = self._context.environment
        Baselines.of(environment.sandbox).start(environment, self._context.evidence.baseline)

    def judge(self, patch: Patch, blind: bool = False) -> Verdict:
        """The verdict on a patch.

        `blind` says that nobody has read the patch, so it must meet nothing real. Raises GaveUp for
        a flaky target, CannotRun if the sandbox stands in the way, and LimitReached if time runs
        out before the answer is known.
        """
        if not patch:
            return Rejected("no_edit", "The patch changes nothing.")
        allowed, dropped = self._policy.edits.trim(patch)
        if not allowed:
            return Rejected("refused", f"{dropped}. Change the code instead.")
        verdict = check_encodings(allowed) or self._prove_the_least(allowed, blind)
        notes = [f"{dropped}, so the changes to them were dropped."] if allowed != patch else []
        if isinstance(verdict, Rejected):
            return replace(verdict, reason="\n".join([verdict.reason, *notes]))
        if cut := [it.path for it in allowed.changes if it != verdict.patch.get(it.path)]:
            notes.append(
                f"The patch to {listed(cut)} was cut down: no test needs its new prints, log "
                "lines, or changes to layout, comments or docstrings."
            )
        return replace(verdict, remarks=(*verdict.remarks, *notes))

    def judge_harm(self, patch: Patch) -> Verdict:
        """The verdict on a patch that need not make the targets pass."""
        allowed, dropped = self._policy.edits.trim(patch)
        if allowed != patch:
            return Rejected("refused", f"{dropped}.")
        return self._verdict(patch, replace(self._policy, running=(check_harm,)), blind=False)

    def _prove_the_least(self, patch: Patch, blind: bool) -> Verdict:
        """The verdict on the patch, less the reformatting and prints that no test needs."""
        evidence, lean = self._context.evidence, leanest(patch) or patch
        if lean == patch:
            return self._verdict(patch, self._policy, blind)
        read = self._verdict(patch, replace(self._policy, running=()), blind)
        verdict = self._verdict(lean, self._policy, blind) if isinstance(read, Verified) else read
        if isinstance(verdict, Verified) or isinstance(read, Rejected):
            return verdict
        request = replace(evidence.target_request(), blind=blind)
        needing = tuple(failure.node_id for failure in verdict.failures)
        request = replace(request, tests=tuple(dict.fromkeys(request.tests + needing)))

        def passes(smaller: Patch) -> bool:
            report = self._context.runs.run(request, smaller)
            return not report.failed and not unmet_targets(evidence, report)

        report = self._context.runs.run(request, patch)
        if rejection := unmet_targets(evidence, report):
            return rejection
        if report.failed:
            return verdict
        return self._verdict(minimise(patch, passes), self._policy, blind)

    def _verdict(self, patch: Patch, policy: Policy, blind: bool) -> Verdict:
        trial = judge(Change.of(patch), policy, self._context, blind)
        evidence = self._context.evidence
        failing = trial.verification.already_failing
        return trial.refusal or Verified(
            patch,
            trial.verification,
            tuple(trial.doubts),
            tuple(trial.remarks),
            failing_siblings=tuple(test for test in evidence.siblings if test in failing),
            uncovered=uncovered_failures(evidence, trial.suite.after) if trial.both_sides else (),
            behaviour=trial.behaviour.rows,
            behaviour_note=trial.behaviour.note,
        )
