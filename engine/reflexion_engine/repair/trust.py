"""Decides which of the candidates that pass is a fix, which are leads, and which are neither."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.judge.behaviour import Contrast, tell_apart
from reflexion_engine.phrase import Phrase
from reflexion_engine.records import Doubt, DoubtKind
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.code.module import Modules
from reflexion_engine.repair.costs import CLEARLY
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

_UNDOES = Phrase(
    "This undoes part of a change made since the last commit. If that change was meant, it is "
    "the test that is out of date.",
    "此补丁撤销了上次提交之后的部分改动。如果那是有意的改动，那么过时的可能是测试。",
)
_DISAGREES = Phrase(
    "`{call}` gives {ours} with this patch, and {theirs} with another that passes too ({other}). "
    "To tell them apart, add a test for that call.",
    "`{call}` 在此补丁下得到 {ours}，在另一个同样能通过的补丁（{other}）下得到 {theirs}。"
    "请为这个调用补充测试，以区分二者。",
)
_RIVALLED = Phrase(
    "Another patch passes too ({other}), and the tests cannot tell which is right. "
    "Add a test that tells them apart.",
    "另一个补丁同样能通过（{other}），现有测试无法判断哪个正确。请补充测试，以区分二者。",
)
_CONTRADICTS = Phrase(
    "With this patch a docstring example does not hold: `{example}`.",
    "应用此补丁后，文档字符串中的示例不成立：`{example}`。",
)
_LEAVES = Phrase(
    "{test} is a case of the same test, and still fails.", "{test} 是同一测试的用例，且仍然失败。"
)
_ONE_SIDED = Phrase(
    "The tests would also pass if the changed condition were a constant, so they do not show "
    "that it is right. Cover its other outcome with a test.",
    "即使把被修改的条件换成常量，测试也能通过，因此无法说明它是对的。请为它的另一种结果补充测试。",
)
_BYPASSES = Phrase(
    "The tests would also pass if the changed branch never ran, so this may only cancel it.",
    "即使被修改的分支从不执行，测试也能通过，因此此补丁可能只是抵消了该分支。",
)
_THIN = Phrase(
    "Too few checks run this edit to rule out luck: {mended} that failed, and {kept} that passed. "
    "The code may lack a case instead.",
    "能印证此修改的检查太少，无法排除巧合：修复了 {mended} 个，保持了 {kept} 个。"
    "代码也可能是漏掉了某种情况。",
)
_CUT_SHORT = Phrase(
    "Time ran out before other patches could be ruled out.", "时间已到，未能排除其他可能的补丁。"
)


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
        """Takes all that pass, best first. Gives the best as a fix, and the next if the caller
        asks again. From the first that is no fix, it gives leads, and then ends."""
        for index, best in enumerate(findings[:_MOST_LEADS]):
            rivals = self._rivals(best, findings[index + 1 :])
            against = [self._rivalry(best, *rival) for rival in rivals[:1]]
            against += self._weaknesses(best)
            if cut_short and not against and not self._restores(best):
                against.append(self._doubt("rivals", _CUT_SHORT, best))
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
        """Those that are nearly as likely, and are not seen to behave alike."""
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
        """A literal result can be made to fit nearly any test, so it makes a poor rival."""
        is_answer = rewrites_the_answer(self.modules, finding.candidate)
        return score(finding, self.plan) + CLEARLY * is_answer

    def _rivalry(
        self, finding: Finding, rival: Finding, contrast: Contrast, turned: bool = False
    ) -> Doubt:
        other = describe_change(rival.patch, self.environment.settings.language)
        if not contrast.rows:
            return self._doubt("rivals", _RIVALLED, finding, other=other)
        row = contrast.rows[0]
        ours, theirs = (row.after, row.before) if turned else (row.before, row.after)
        values = {"other": other, "call": row.call, "ours": ours, "theirs": theirs}
        return self._doubt("rivals", _DISAGREES, finding, **values)

    def _weaknesses(self, finding: Finding) -> Iterator[Doubt]:
        if self._is_self_evident(finding):
            return
        checks = self._checks(finding)
        if finding.examples_broken:
            yield self._doubt(
                "fits_the_test", _CONTRADICTS, finding, example=finding.examples_broken[0]
            )
        for test in [test for test in finding.unfixed if test in self.plan.evidence.siblings][:1]:
            yield self._doubt("fits_the_test", _LEAVES, finding, test=test)
        if checks.is_one_sided and not moves_a_boundary(self.modules, finding.candidate):
            yield self._doubt("fits_the_test", _ONE_SIDED, finding)
        elif checks.is_bypassable:
            yield self._doubt("fits_the_test", _BYPASSES, finding)
        elif self._surplus(finding) < 0:
            yield self._doubt(
                "fits_the_test", _THIN, finding, mended=checks.mended, kept=checks.kept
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
        """As the screen measured them, or else judged from the lines that each test ran."""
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
        return (self._doubt("undoes_edit", _UNDOES, finding),)

    def _doubt(self, kind: DoubtKind, phrase: Phrase, finding: Finding, **values: object) -> Doubt:
        text = phrase.say(self.environment.settings.language, **values)
        return Doubt(kind, text, *place_of(finding.patch))
