"""What a run offers the user, and its form as a review."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reflexion_engine.patch import Patch
from reflexion_engine.records import ChangedCall, Doubt, Outcome
from reflexion_server.applying.proof import Proof
from reflexion_server.display.wording import LEAD_WARNING, expectation, lead_title, remarks
from reflexion_server.lsp.editor import messages
from reflexion_server.lsp.editor.client import one_line, printable
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.runs import remedies, wording
from reflexion_server.lsp.runs.history import FixRun

_TITLES = {
    "proved": "{noun} for {label}",
    "checking": "Still being checked: patch for {label}",
    "leads": "Unproved leads for {label}",
}
_NOTES = {
    "checking": "The failing test passes with this patch. The other checks are still running.",
    "leads": LEAD_WARNING,
}


@dataclass(eq=False)
class Offer:
    """A run's patch or leads, waiting for the user to decide."""

    run: FixRun
    proof: Proof
    """The latest proof. It is replaced when the patch is proved again."""
    state: messages.ReviewState = "proved"
    applying: bool = False
    closed: bool = False

    @property
    def outcome(self) -> Outcome:
        return self.proof.outcome


class Row(NamedTuple):
    call: ChangedCall
    patch: Patch


def rows_of(offer: Offer) -> list[Row]:
    """The rows of the behaviour tables, in the order of their numbers in the review."""
    tables = offer.outcome.leads if offer.state == "leads" else (offer.outcome,)
    return [Row(call, table.patch) for table in tables for call in table.behaviour]


def title(offer: Offer) -> str:
    target = offer.run.target
    return one_line(_TITLES[offer.state].format(noun=target.noun.capitalize(), label=target.name))


def folder_name(offer: Offer, editor: Editor) -> str:
    root = offer.run.target.root
    top = editor.workspace.folder_of(root) or root
    return one_line(offer.run.target.tests_folder.relative_to(top.parent).as_posix())


def describe(offer: Offer, editor: Editor) -> messages.Review:
    outcome, root, can = offer.outcome, offer.run.target.root, editor.client.can
    numbers = itertools.count(1)

    def uri(file: str) -> str:
        return editor.workspace.uri_of((root / file).resolve())

    def files(patch: Patch, prefix: str = "") -> Iterator[messages.ReviewFile]:
        for change in patch.changes:
            path = prefix + change.path
            yield messages.ReviewFile(uri(change.path), path, change.before, change.after)

    def doubts(found: Sequence[Doubt]) -> list[messages.ReviewDoubt]:
        return [
            messages.ReviewDoubt(
                doubt.kind,
                one_line(remedies.worded(doubt, can)),
                uri(doubt.file) if doubt.file else None,
                doubt.line - 1 if doubt.line else None,
            )
            for doubt in found
        ]

    def table(calls: Sequence[ChangedCall]) -> list[messages.ReviewRow]:
        return [
            messages.ReviewRow(
                next(numbers), _exact(c.call), _exact(c.before), _exact(c.after), c.tested
            )
            for c in calls
        ]

    leads = list(enumerate(outcome.leads if offer.state == "leads" else (), 1))
    summary = {
        "proved": wording.summary(outcome),
        "checking": [wording.origin(outcome)],
        "leads": [remedies.worded(outcome.reason or "", can), wording.isolation(outcome)],
    }[offer.state]
    note = " ".join(each.text for each in outcome.reflections if each.kind == "fix")
    return messages.Review(
        id=offer.run.id,
        title=title(offer),
        summary=[one_line(line) for line in (*summary, *offer.run.feedback) if line],
        note=one_line(_NOTES.get(offer.state, note)),
        warnings=[one_line(remedies.worded(warning, can)) for warning in outcome.warnings],
        diff=printable(outcome.patch.diff()),
        files=[
            *files(outcome.patch),
            *(file for number, lead in leads for file in files(lead.patch, f"Lead {number}/")),
        ],
        state=offer.state,
        folder=folder_name(offer, editor),
        doubts=doubts(outcome.doubts if outcome.patch else ()),
        remarks=[one_line(remedies.worded(remark, can)) for remark in remarks(outcome)],
        behaviour=table(outcome.behaviour if outcome.patch else ()),
        behaviour_note=one_line(outcome.behaviour_note),
        leads=[
            messages.ReviewLead(
                lead_title(number, lead.origin),
                printable(lead.patch.diff()),
                doubts(lead.doubts),
                table(lead.behaviour),
            )
            for number, lead in leads
        ],
        expectations=[_exact(expectation(each)) for each in outcome.expectations],
        actions=list(remedies.cures(outcome, offer.run.settings, can)),
    )


def _exact(code: str) -> str:
    """Code on one line, with its spaces, which may be all that differs between two values."""
    return printable(" ".join(code.splitlines()))
