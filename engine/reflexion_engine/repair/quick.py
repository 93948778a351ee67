"""Repair without a model: rules first, then search."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.costs import CLEARLY
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.records import Origin, Proposal, Reflection
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.history import UndoableHistory
from reflexion_engine.repair.notes import Tally, fix_note, giving_up_note
from reflexion_engine.repair.ranking import ranked
from reflexion_engine.repair.rules.follower import RuleFollower
from reflexion_engine.repair.search.agenda import HALF_WAY, Agenda
from reflexion_engine.repair.search.explorer import Explorer
from reflexion_engine.repair.search.sites import Sites
from reflexion_engine.repair.trust import Assessment, Assessor
from reflexion_engine.workspace.environment import Environment

_FILES_WITH_HISTORY = 30


class QuickRepair:
    def __init__(
        self, environment: Environment, evidence: Evidence, time_is_up: Callable[[], bool]
    ) -> None:
        self._environment = environment
        self._evidence = evidence
        self._time_is_up = time_is_up
        self._language = environment.settings.language
        self._modules = Modules(environment.project)
        self._plan = TestPlan(environment.project, evidence, time_is_up)
        self._tally = Tally()

    def proposals(self) -> Iterator[Proposal]:
        """The proposals, best first. Each has passed the targets and nearby tests in a blind run.

        Guesses come last: once a patch is in doubt, no less likely one can be a fix.
        """
        rules = RuleFollower(self._environment, self._plan, self._tally, self._time_is_up)
        by_rule = ranked(rules.findings(self._modules), self._plan)
        assessor = Assessor(self._environment, self._modules, self._plan, self._history)
        doubted: list[Finding] = []
        for assessment in assessor.assess(by_rule):
            if assessment.is_guess:
                doubted.append(assessment.finding)
            else:
                yield self._proposal(assessment)

        agenda = self._agenda(rules)
        for finding in by_rule:
            agenda.exclude(finding.candidate)
        explorer = Explorer(
            self._environment, self._modules, self._plan, agenda, self._tally, self._time_is_up
        )
        while findings := explorer.next_findings(doubted):
            doubted, fixes = [], 0
            for assessment in assessor.assess(findings, explorer.was_cut_short):
                if not assessment.is_guess:
                    fixes += 1
                yield self._proposal(assessment)
            if fixes < len(findings):
                return

    def diagnosis(self) -> list[Reflection]:
        """Notes on the top suspect and what was ruled out, for when no proposal was accepted."""
        has_model = self._environment.settings.uses_model
        return [giving_up_note(self._evidence, self._tally, self._language, has_model)]

    @cached_property
    def _history(self) -> UndoableHistory:
        paths = list(dict.fromkeys(path for path, _ in self._evidence.line_scores))
        environment = self._environment
        return UndoableHistory.read(
            environment.sandbox.root, environment.project, paths[:_FILES_WITH_HISTORY]
        )

    def _agenda(self, rules: RuleFollower) -> Agenda:
        sites = Sites(self._modules, self._evidence)
        agenda = Agenda(self._modules, sites, Hazards(self._modules))
        agenda.add(replace(candidate, distance=CLEARLY) for candidate in rules.untried)
        for candidate in rules.promising[:2]:
            agenda.pair_with(candidate, HALF_WAY, candidate)
        for path in self._history.hunks:
            for undo in self._history.undoings(self._modules[path]):
                agenda.add([replace(undo, distance=sites.distance_of(undo))])
        return agenda

    def _proposal(self, assessment: Assessment) -> Proposal:
        finding = assessment.finding
        origin: Origin = "rule" if finding.candidate.is_by_rule else "search"
        note = fix_note(self._evidence, finding.patch, self._language)
        return Proposal(finding.patch, origin, note, assessment.doubts, assessment.is_guess)
