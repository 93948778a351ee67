"""The values that stale tests get in a run, written over those that they expect."""

from reflexion_engine.errors import GaveUp
from reflexion_engine.findings import Finding, NameModel
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.base import Proposer
from reflexion_engine.records import Proposal, Reflection, Rejected
from reflexion_engine.repair.expectations import NewValues
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_sandbox.report import Place

_NOTE = "The test expected what the code gave before. Its new values come from a run."


class ValuesFromTheRun(Proposer):
    """Offers one patch for all the tests, since each patch costs a run of the suite."""

    def __init__(self, job: Job) -> None:
        self._has_model = job.settings.uses_model
        self._reasons: dict[str, str] = {}
        self._one_at_a_time = False

    def propose(self, problem: Problem) -> None:
        target = problem.evidence.target_ids[0]
        reason = self._reasons.get(target) or self._try(problem, target)
        if reason and not self._has_model:
            raise GaveUp(Finding.joined(f"{target} was not updated.", reason))

    def _try(self, problem: Problem, target: str) -> str:
        """Returns why there is no patch, if there is none."""
        problem.log.stage("search")
        environment, evidence = problem.environment, problem.evidence
        failures = [
            failure
            for failure in problem.found.failures
            if covers(target, failure.node_id)
            or not (self._one_at_a_time or function_of(failure.node_id) in self._reasons)
        ]
        unfit = Unfit.of(environment, evidence)
        values = NewValues(environment, failures, evidence.test_seconds, unfit)
        hopeful = {function_of(test) for test, reason in values.reasons.items() if not reason}
        reasons = {function_of(test): reason for test, reason in values.reasons.items()}
        self._reasons |= {test: why for test, why in reasons.items() if test not in hopeful}
        place = evidence.targets[0].place or Place(file_of(target), 1)
        note = Reflection(place.path, place.line, _NOTE, "fix")
        while target in hopeful:
            tests = {target} if self._one_at_a_time else hopeful
            if not (patch := values.patch(tests)):
                own = (why for test, why in values.reasons.items() if covers(target, test))
                return Finding.joined(*dict.fromkeys(own))
            verdict = problem.submit(Proposal(patch, "rule", note))
            if not isinstance(verdict, Rejected):
                return ""
            named = tests & {function_of(result.node_id) for result in verdict.failures}
            blamed = tests if len(tests) == 1 else named
            self._one_at_a_time |= not blamed
            self._reasons |= dict.fromkeys(blamed, Finding.of(verdict.reason, NameModel()))
            hopeful = hopeful - blamed
        return self._reasons[target]
