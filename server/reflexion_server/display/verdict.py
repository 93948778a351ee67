"""The report of `verify`, for a terminal, an agent or a page. It fits on a screen."""

from collections.abc import Iterator, Sequence

from reflexion_engine.phrase import count
from reflexion_engine.records import Doubt, Outcome
from reflexion_server.display import markdown
from reflexion_server.display.wording import changed_call, remarks, some

_MOST_SHOWN = 8
_LABEL_WIDTH = 10
_TITLES = {
    "verified": "Verified",
    "rejected": "Rejected",
    "inconclusive": "Inconclusive",
    "cannot_run": "Not verified",
    "nothing_to_verify": "Nothing to verify",
    "cancelled": "Not verified",
}


def headline(outcome: Outcome) -> str:
    title = _TITLES[outcome.status]
    if outcome.objections:
        return f"{title}, for {count(len(outcome.objections), 'reason')}."
    if outcome.unknowns:
        return f"{title}, for {count(len(outcome.unknowns), 'reason')}. The change is not verified."
    doubts = f", with {count(len(outcome.doubts), 'doubt')}" if outcome.doubts else ""
    return f"{title}{doubts}. {outcome.reason}"


def as_text(outcome: Outcome) -> str:
    calls = (("Behaviour", changed_call(row)) for row in outcome.behaviour)
    rows = [*_rows(outcome, _MOST_SHOWN), *calls]
    lines = [headline(outcome)]
    for index, (label, text) in enumerate(rows):
        shown = "" if index and rows[index - 1][0] == label == "Behaviour" else label
        lines.append(f"  {shown:{_LABEL_WIDTH}}{' '.join(text.splitlines())}")
    return "\n".join(lines)


def as_markdown(outcome: Outcome, most: int = _MOST_SHOWN) -> str:
    """The report as a page, with at most `most` findings of each sort."""
    items = (f"- **{label}** {markdown.prose(text)}" for label, text in _rows(outcome, most))
    table = markdown.calls_table(outcome.behaviour)
    parts = ("### reflexion verify", markdown.prose(headline(outcome)), "\n".join(items), table)
    return "\n\n".join(filter(None, parts)) + "\n"


def placed(doubt: Doubt) -> str:
    place = f"{doubt.file}:{doubt.line}" if doubt.line else doubt.file
    return f"{doubt} ({place})" if place and f"({place})" not in doubt else str(doubt)


def survivors(outcome: Outcome) -> list[str]:
    """Each survivor with its place, unless it is already a reason to reject."""
    reasons = {(each.file, each.line) for each in outcome.objections if each.kind == "survivor"}
    others = (each for each in outcome.survivors if (each.file, each.line) not in reasons)
    return [f"{each.text} ({each.file}:{each.line})" for each in others]


def _rows(outcome: Outcome, most: int) -> Iterator[tuple[str, str]]:
    found = outcome.verification
    yield from _listed("Reason", outcome.objections, most)
    yield from _listed("Unknown", outcome.unknowns, most)
    doubts = [each for each in outcome.doubts if each not in outcome.objections]
    yield from _listed("Doubt", doubts, most)
    if found.total:
        new = f", {len(found.new_tests):,} new" if found.new_tests else ""
        yield "Tests", f"{found.checked:,} of {found.total:,} checked{new}"
    yield from (("Survivor", text) for text in survivors(outcome))
    if outcome.survivors_note:
        yield "Mutants", outcome.survivors_note
    for label, tests, note in (
        ("Pass now", found.newly_passing, ""),
        ("Failing", found.already_failing, ", also on the old code"),
        ("Failing", found.may_be_broken, ", perhaps because of the change"),
        ("Flaky", found.flaky, ", also on the old code"),
    ):
        if tests:
            yield label, some(tests) + note
    yield from (("Warning", text) for text in remarks(outcome))


def _listed(label: str, doubts: Sequence[Doubt], most: int) -> Iterator[tuple[str, str]]:
    yield from ((label, placed(doubt)) for doubt in doubts[:most])
    if len(doubts) > most:
        yield label, f"and {len(doubts) - most} more, which --json lists"
