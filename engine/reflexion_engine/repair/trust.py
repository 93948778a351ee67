"""Tells a fix from a lead. A patch from search is a fix only if the tests pin it.

It must undo a slip. And no other edit, in its place or elsewhere, may mend as many tests unless
calls show that the two give the same results. What could not be found out counts against it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from reflexion_engine import languages
from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.judge.behaviour import Contrast, tell_apart
from reflexion_engine.mutation.candidate import Kind
from reflexion_engine.mutation.pointless import pointless_code_added
from reflexion_engine.records import Doubt, DoubtKind
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.notes import describe_change, place_of
from reflexion_engine.workspace.environment import Environment

_MOST_COMPARED = 8
"""Rivals that are compared by calls. Any further one is not known to agree."""
_ENOUGH_CALLS = 8
"""Calls on which two patches must agree to count as one."""
_TOKEN = re.compile(r"\w+|[<>=!/*+-]+|\S")
_NUMBER = re.compile(r"\(?-?\d[\d.e+-]*\)?")
_FRACTION = re.compile(r"\d\.\d")
_NO_SLIP: dict[Kind, languages.Phrase] = {
    "removal": languages.REMOVES,
    "fitted": languages.FITS,
    "revert": languages.REVERTS,
}


@dataclass(frozen=True)
class Assessment:
    finding: Finding
    doubts: tuple[Doubt, ...]
    """Why it is only a lead. A fix has none."""


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The findings in the order in which they are put forward.

    An edit that adds code comes after those that do not, since it may only cancel the slip.
    """
    return sorted(
        findings,
        key=lambda finding: (
            len(finding.unfixed),
            len(finding.examples_broken),
            finding.candidate.kind == "revert",
            _adds_code(finding),
            finding.candidate.kind in _NO_SLIP,
            finding.candidate.cost,
        ),
    )


def can_be_pinned(finding: Finding) -> bool:
    """Whether it is an edit from search that would be a fix if it had no rival."""
    return finding.candidate.kind in ("slip", "undo")


@dataclass(frozen=True)
class Assessor:
    environment: Environment
    plan: TestPlan

    def assess(
        self,
        best: Finding,
        elsewhere: Sequence[Finding],
        in_place: Sequence[Finding] = (),
        is_complete: bool = True,
    ) -> list[Assessment]:
        """The best finding as a fix. Or else as a lead, with those of its rivals that differ.

        `elsewhere` are the search's other findings, `in_place` the alternatives to the best that
        pass, and `is_complete` says whether all of both were tried.
        """
        in_place, elsewhere = _as_good(best, in_place), _as_good(best, elsewhere)
        elsewhere = [other for other in elsewhere if not _only_cancels(best, other)]
        own = self._own_doubts(best)
        drops = _drops(best, in_place, elsewhere)
        if own or drops or not is_complete:
            rivals = self._differing(best, [*drops[:1], *elsewhere[:2]])
        else:
            rivals = self._differing(best, [*elsewhere, *in_place])
        against = [self._rivalry(best, *rival) for rival in rivals[:1]]
        if drops and not (rivals and rivals[0][1].rows):
            against = [self._doubt("rivals", languages.DROPPABLE, best, other=self._say(drops[0]))]
        if not is_complete and not against:
            against = [self._doubt("rivals", languages.CUT_SHORT, best)]
        assessments = {hash(None): Assessment(best, (*against, *own))}
        for rival, contrast in rivals:
            if rival in elsewhere:
                doubts = self._rivalry(rival, best, contrast, is_turned=True)
                lead = Assessment(rival, (doubts, *self._own_doubts(rival)))
                # Rivals that depart from the best in the same way are most likely one patch.
                assessments.setdefault(hash(contrast.rows or rival.candidate), lead)
        return list(assessments.values())

    def _differing(self, best: Finding, rivals: list[Finding]) -> list[tuple[Finding, Contrast]]:
        """The rivals that are not shown to agree with the best, those with a call first."""
        distinct = {fingerprint(best.patch): best}
        for rival in rivals:
            distinct.setdefault(fingerprint(rival.patch), rival)
        _, *rivals = distinct.values()
        patches = [rival.patch for rival in rivals[:_MOST_COMPARED]]
        if not patches:
            return []
        compared = tell_apart(self.environment, self.plan.evidence, best.patch, patches)
        contrasts = chain(compared, repeat(Contrast()))
        may_agree = not _changes_a_divisor(best)
        differing = [
            (rival, contrast)
            for rival, contrast in zip(rivals, contrasts, strict=False)
            if contrast.rows or contrast.compared < _ENOUGH_CALLS or not may_agree
        ]
        return sorted(differing, key=lambda rival: not rival[1].rows)

    def _rivalry(
        self, finding: Finding, rival: Finding, contrast: Contrast, is_turned: bool = False
    ) -> Doubt:
        if not contrast.rows:
            return self._doubt("rivals", languages.RIVALLED, finding, other=self._say(rival))
        row = contrast.rows[0]
        ours, theirs = (row.after, row.before) if is_turned else (row.before, row.after)
        values = {"other": self._say(rival), "call": row.call, "ours": ours, "theirs": theirs}
        return self._doubt("rivals", languages.DISAGREES, finding, **values)

    def _own_doubts(self, finding: Finding) -> list[Doubt]:
        """What speaks against a finding, whatever its rivals. A rule has the exception for it."""
        if finding.candidate.is_by_rule:
            return []
        doubts = []
        if phrase := _NO_SLIP.get(finding.candidate.kind):
            doubts.append(self._doubt("fits_the_test", phrase, finding))
        elif self._merely_fits(finding):
            doubts.append(self._doubt("fits_the_test", languages.FITS, finding))
        elif _swaps_and_with_or(finding):
            for flag in self.plan.unread_flags()[:1]:
                doubts.append(self._doubt("fits_the_test", languages.IGNORES, finding, flag=flag))
        for example in finding.examples_broken[:1]:
            doubts.append(
                self._doubt("fits_the_test", languages.CONTRADICTS, finding, example=example)
            )
        for test in self.plan.still_failing_there(finding)[:1]:
            doubts.append(self._doubt("fits_the_test", languages.LEAVES, finding, test=test))
        return doubts

    def _merely_fits(self, finding: Finding) -> bool:
        """Whether the checks cannot see what is wrong with the edit, should it be wrong."""
        candidate, text = finding.candidate, finding.patch.changes[0].before or ""
        changes = [(text[edit.start : edit.stop], edit.text) for edit in candidate.edits]
        if candidate.kind != "slip":
            return False
        if all(_NUMBER.fullmatch(new) for _, new in changes):
            return self.plan.rests_on_one_check(finding)  # Some number fits any one check.
        if changes in ([("//", "/")], [("//=", "/=")]):
            # `30.0 == 30`, so only a test that wants a fraction shows that floats are meant.
            failures = (target.failure for target in self.plan.evidence.targets)
            compared = (f.comparison or f.message for f in failures if f)
            return not any(_FRACTION.search(str(values)) for values in compared)
        return False

    def _say(self, finding: Finding) -> str:
        return describe_change(finding.patch, self.environment.settings.language)

    def _doubt(
        self, kind: DoubtKind, phrase: languages.Phrase, finding: Finding, **values: object
    ) -> Doubt:
        text = phrase.say(self.environment.settings.language, **values)
        return Doubt(kind, text, *place_of(finding.patch))


def _as_good(best: Finding, others: Sequence[Finding]) -> list[Finding]:
    """Those that mend as many tests as the best, and keep as many examples in docstrings."""
    return [
        other
        for other in others
        if len(other.unfixed) <= len(best.unfixed)
        and len(other.examples_broken) <= len(best.examples_broken)
    ]


def _drops(best: Finding, in_place: list[Finding], elsewhere: list[Finding]) -> list[Finding]:
    """The rivals that do without the edited code, or without code on another line.

    No agreement excuses one: an edit that has the effect of a deletion only cancels that code.
    """
    further = [other for other in elsewhere if place_of(other.patch) != place_of(best.patch)]
    rivals = [*in_place, *further] if can_be_pinned(best) else []
    return [rival for rival in rivals if rival.candidate.kind == "removal"]


def _swaps_and_with_or(finding: Finding) -> bool:
    """Whether it widens or narrows a check, which passes for many a missing exception to a rule."""
    edits = finding.candidate.edits
    return finding.candidate.kind == "slip" and all(edit.text in ("and", "or") for edit in edits)


def _only_cancels(best: Finding, other: Finding) -> bool:
    """Whether the other adds code to make up for what nobody would write, which the best mends.

    `abs(total)` is no rival to `+=`, where the total starts at 0 and only falls.
    """
    is_left = pointless_code_added(best.patch) < 0 <= pointless_code_added(other.patch)
    return is_left and _adds_code(other)


def _changes_a_divisor(finding: Finding) -> bool:
    """Whether it divides by another number. Any other edit then agrees with it only over a short
    range, which varied calls may never leave."""
    text = finding.patch.changes[0].before or ""
    return any(
        _NUMBER.fullmatch(edit.text) and text[: edit.start].rstrip().endswith(("/", "%"))
        for edit in finding.candidate.edits
    )


def _adds_code(finding: Finding) -> bool:
    """Whether an edit from a template has more words and signs than the code that it replaces."""
    candidate = finding.candidate
    if candidate.is_by_rule or candidate.kind == "undo":
        return False
    text = finding.patch.changes[0].before or ""
    old = sum(len(_TOKEN.findall(text, edit.start, edit.stop)) for edit in candidate.edits)
    return sum(len(_TOKEN.findall(edit.text)) for edit in candidate.edits) > old
