"""Repair without a model: rules first, then search."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain

from reflexion_engine import languages
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.alternatives import alternatives
from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.pointless import pointless_code_added
from reflexion_engine.records import Doubt, Origin, Proposal, Reflection
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.history import UndoableHistory
from reflexion_engine.repair.notes import Tally, fix_note, giving_up_note, place_of
from reflexion_engine.repair.rules.follower import RuleFollower
from reflexion_engine.repair.search.agenda import by_cost, worth_trying
from reflexion_engine.repair.search.explorer import Explorer
from reflexion_engine.repair.search.sites import Sites
from reflexion_engine.repair.trust import Assessment, Assessor, can_be_pinned, ranked
from reflexion_engine.workspace.environment import Environment

_FILES_WITH_HISTORY = 30


class QuickRepair:
    def __init__(
        self,
        environment: Environment,
        evidence: Evidence,
        tally: Tally,
        time_is_up: Callable[[], bool],
    ) -> None:
        self._environment = environment
        self._evidence = evidence
        self._tally = tally
        self._language = environment.settings.language
        self._modules = Modules(environment.project)
        self._plan = TestPlan(environment, evidence, time_is_up)
        self._rules = RuleFollower(environment, self._plan, tally, time_is_up)
        self._explorer = Explorer(environment, self._modules, self._plan, tally, time_is_up)
        self._assessor = Assessor(environment, self._plan)

    def proposals(self) -> Iterator[Proposal]:
        """The proposals, best first. Each has passed the targets and nearby tests in a blind run.

        A caller who asks again after a fix has rejected it, so that it is no rival to the next.
        Leads come last: once a patch is in doubt, no other can be a fix.
        """
        findings = ranked(self._rules.findings(self._modules))
        while findings:
            first, *_ = self._assessor.assess(findings[0], findings[1:])
            if first.doubts:
                break
            yield self._proposal(first)
            del findings[0]

        with closing(self._explorer):
            findings = ranked([*findings, *filter(_is_sensible, self._passing(self._candidates()))])
            in_place = self._rivals_in_place(findings)
        while findings:
            best, *findings = findings
            is_complete = not self._explorer.was_cut_short
            assessments = self._assessor.assess(best, findings, in_place, is_complete)
            yield from map(self._proposal, assessments)
            if assessments[0].doubts:
                return
            with closing(self._explorer):
                in_place = self._rivals_in_place(findings)

    def diagnosis(self) -> list[Reflection]:
        """Notes on the top suspect and what was ruled out, for when no proposal was accepted."""
        has_model = self._environment.settings.uses_model
        return [giving_up_note(self._evidence, self._tally, self._language, has_model)]

    def _candidates(self) -> Iterator[Candidate]:
        changed = [self._modules[path] for path in self._history.hunks]
        return chain(
            *map(self._history.undoings, changed),
            self._rules.untried,
            by_cost(Sites(self._modules, self._evidence)),
            *map(self._history.reverts, changed),
        )

    def _rivals_in_place(self, findings: list[Finding]) -> list[Finding]:
        """The passing alternatives to the first finding, unless it is a lead in any case."""
        if not findings or not can_be_pinned(findings[0]):
            return []
        best = findings[0].candidate
        return self._passing(alternatives(self._modules[best.edits[0].path], best))

    def _passing(self, candidates: Iterable[Candidate]) -> list[Finding]:
        return self._explorer.passing(worth_trying(self._modules, candidates))

    @cached_property
    def _history(self) -> UndoableHistory:
        paths = list(dict.fromkeys(path for path, _ in self._evidence.line_scores))
        environment = self._environment
        return UndoableHistory.read(
            environment.sandbox.root, environment.project, paths[:_FILES_WITH_HISTORY]
        )

    def _proposal(self, assessment: Assessment) -> Proposal:
        candidate, patch = assessment.finding.candidate, assessment.finding.patch
        doubts = assessment.doubts
        if not candidate.is_by_rule and self._history.is_undone_by(candidate, patch):
            text = languages.UNDOES.say(self._language)
            doubts += (Doubt("undoes_edit", text, *place_of(patch)),)
        origin: Origin = "rule" if candidate.is_by_rule else "search"
        note = fix_note(self._evidence, patch, self._language)
        return Proposal(patch, origin, note, doubts, is_guess=bool(assessment.doubts))


def _is_sensible(finding: Finding) -> bool:
    """Whether a person could have meant it. Any other patch is not even a lead."""
    is_written = finding.candidate.is_by_rule or finding.candidate.kind in ("undo", "revert")
    return is_written or pointless_code_added(finding.patch) <= 0
