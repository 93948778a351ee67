"""Decides which of the candidates that pass is a fix, which are leads, and which are neither."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reflexion_engine import languages
from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.judge.behaviour import Contrast, tell_apart
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.costs import CLEARLY
from reflexion_engine.records import Doubt, DoubtKind
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.history import UndoableHistory
from reflexion_engine.repair.notes import describe_change, place_of
from reflexion_engine.repair.ranking import CLOSE_SECOND, RIVAL_MARGIN, score, unfixed_nearby
from reflexion_engine.repair.support import (
    Checks,
    moves_a_boundary,
    rewrites_the_answer,
    surplus,
    wanted_by,
)
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of

_MOST_LEADS = 3
_MOST_RIVALS = 6
_ENOUGH_COMPARED = 8
"""Calls on which two patches must agree to count as one."""
_SURE_RULE = 1.6
"""Up to this cost for each slip, the exception itself is the evidence for a rule's repair."""
_SHORTFALL_OF_A_LEAD = 1.5
"""A patch that lacks more support than this is most likely luck, and is not worth reading."""


@dataclass(frozen=True)
class Assessment:
    finding: Finding
    doubts: tuple[Doubt, ...]
    is_guess: bool


@dataclass(frozen=True)
class Assessor:
    environment: Environment
    modules: Modules
    plan: TestPlan
    history: UndoableHistory

    def assess(self, findings: Sequence[Finding], cut_short: bool = False) -> Iterator[Assessment]:
        """Assesses the passing candidates, which come best first.

        It yields the best as a fix, and the next if the caller asks again. From the first that is
        no fix, it yields leads, and then ends.
        """
        for index, best in enumerate(findings[:_MOST_LEADS]):
            rivals = self._rivals(best, findings[index + 1 :])
            against = [self._rivalry(best, *rival) for rival in rivals[:1]]
            against += self._weaknesses(best)
            if cut_short and not against and not self._restores(best):
                against.append(self._doubt("rivals", languages.CUT_SHORT, best))
            if not against:
                yield Assessment(best, self._undoing(best), is_guess=False)
                continue
            leads = {0: (best, against)}
            for rival, contrast in rivals:
                doubts = [self._rivalry(rival, best, contrast, True), *self._weaknesses(rival)]
                # Rivals that depart from the best in the same way are most likely one patch.
                leads.setdefault(hash(contrast.rows or rival.candidate), (rival, doubts))
            for lead, doubts in list(leads.values())[:_MOST_LEADS]:
                if self._surplus(lead) >= -_SHORTFALL_OF_A_LEAD:
                    yield Assessment(lead, (*doubts, *self._undoing(lead)), is_guess=True)
            return

    def _rivals(self, best: Finding, others: Sequence[Finding]) -> list[tuple[Finding, Contrast]]:
        """The candidates that are nearly as likely as the best, and not seen to behave like it."""
        if self._restores(best):
            return []
        gaps = [self._unlikeliness(other) - self._unlikeliness(best) for other in others]
        near = [
            (other, gap)
            for other, gap in zip(others, gaps, strict=True)
            if gap < RIVAL_MARGIN and len(other.unfixed) <= len(best.unfixed)
        ]
        near = [x for x in near if fingerprint(x[0].patch) != fingerprint(best.patch)][
            :_MOST_RIVALS
        ]
        if not near:
            return []
        patches = [other.patch for other, _ in near]
        contrasts = tell_apart(self.environment, self.plan.evidence, best.patch, patches)
        # Many rivals are one patch spelt twice, so with no calls to go by only a close one counts.
        rivals = [
            (other, contrast)
            for (other, gap), contrast in zip(near, contrasts, strict=True)
            if contrast.rows or (contrast.compared < _ENOUGH_COMPARED and gap < CLOSE_SECOND)
        ]
        return sorted(rivals, key=lambda rival: not rival[1].rows)

    def _unlikeliness(self, finding: Finding) -> float:
        """The score, with a penalty for a literal result, which can fit nearly any test."""
        is_answer = rewrites_the_answer(self.modules, finding.candidate)
        return score(finding, self.plan) + (CLEARLY if is_answer else 0.0)

    def _rivalry(
        self, finding: Finding, rival: Finding, contrast: Contrast, turned: bool = False
    ) -> Doubt:
        other = describe_change(rival.patch, self.environment.settings.language)
        if not contrast.rows:
            return self._doubt("rivals", languages.RIVALLED, finding, other=other)
        row = contrast.rows[0]
        ours, theirs = (row.after, row.before) if turned else (row.before, row.after)
        values = {"other": other, "call": row.call, "ours": ours, "theirs": theirs}
        return self._doubt("rivals", languages.DISAGREES, finding, **values)

    def _weaknesses(self, finding: Finding) -> Iterator[Doubt]:
        if self._is_self_evident(finding):
            return
        checks = self._checks(finding)
        if finding.examples_broken:
            yield self._doubt(
                "fits_the_test", languages.CONTRADICTS, finding, example=finding.examples_broken[0]
            )
        for test in [test for test in finding.unfixed if test in self.plan.evidence.siblings][:1]:
            yield self._doubt("fits_the_test", languages.LEAVES, finding, test=test)
        if checks.is_one_sided and not moves_a_boundary(self.modules, finding.candidate):
            yield self._doubt("fits_the_test", languages.ONE_SIDED, finding)
        elif checks.is_bypassable:
            yield self._doubt("fits_the_test", languages.BYPASSES, finding)
        elif self._surplus(finding) < 0:
            yield self._doubt(
                "fits_the_test", languages.THIN, finding, mended=checks.mended, kept=checks.kept
            )

    def _surplus(self, finding: Finding) -> float:
        if self._is_self_evident(finding):
            return 0.0
        plan = self.plan
        failed = (*plan.evidence.targets, *plan.evidence.companions)
        wanted = (
            wanted_by(test.failure, test.place.path if test.place else file_of(test.node_id))
            for test in failed
            if test.node_id not in finding.unfixed
        )
        checks = self._checks(finding)
        if plan.is_well_tested and not plan.fails_to_collect:
            # The checks of one new test are written for one missing rule, and say no more than one.
            mended = {function_of(t.node_id) for t in failed if t.node_id not in finding.unfixed}
            checks = replace(checks, mended=min(checks.mended, len(mended)))
        return surplus(
            self.modules,
            finding.candidate,
            checks,
            max(wanted, key=len, default=""),
            plan.is_well_tested,
            bool(unfixed_nearby(finding, plan)),
        )

    def _checks(self, finding: Finding) -> Checks:
        """The checks that bear on a candidate: as screened, or else from the tests' traces."""
        if finding.measured:
            return finding.measured
        plan = self.plan
        failed = {*plan.targets, *plan.also_failing}
        tests = finding.checks if plan.fails_to_collect else failed & finding.checks.keys()
        mended = finding.mended or len(tests)
        bearing = (t for t in finding.checks if t in failed or plan.reaches(t, finding.patch))
        kept = max(sum(finding.checks[test] for test in bearing) - mended, 0)
        return Checks(max(mended, 1), kept, finding.examples_held)

    def _is_self_evident(self, finding: Finding) -> bool:
        candidate = finding.candidate
        is_sure = candidate.is_by_rule and candidate.oddness < _SURE_RULE * candidate.parts
        return is_sure or self._restores(finding)

    def _restores(self, finding: Finding) -> bool:
        """Whether it brings back committed code, which a person has written and meant."""
        candidate = finding.candidate
        return (
            candidate.parts == 1
            and "removal" not in candidate.natures
            and bool(self._undoing(finding))
        )

    def _undoing(self, finding: Finding) -> tuple[Doubt, ...]:
        candidate = finding.candidate
        if candidate.is_by_rule or not self.history.is_undone_by(candidate, finding.patch):
            return ()
        return (self._doubt("undoes_edit", languages.UNDOES, finding),)

    def _doubt(
        self, kind: DoubtKind, phrase: languages.Phrase, finding: Finding, **values: object
    ) -> Doubt:
        text = phrase.say(self.environment.settings.language, **values)
        return Doubt(kind, text, *place_of(finding.patch))
