"""How events, proved patches and leads add up to a run's outcome."""

from collections.abc import Iterable
from dataclasses import replace

from reflexion_engine import events
from reflexion_engine.patch import Patch
from reflexion_engine.records import (
    ChangedCall,
    Doubt,
    Lead,
    Origin,
    Outcome,
    Status,
    Suspect,
    Verified,
)

MOST_SUSPECTS = 20
MOST_LEADS = 3
_MOST_CHANGED_CALLS = 5
# A patch from several sources is named after the one that most needs reading.
_ORIGINS: tuple[Origin, ...] = ("model", "search", "rule")
_WITHOUT_PATCH = ("gave_up", "cannot_run", "nothing_to_fix", "nothing_to_add", "cancelled")


def with_event(known: Outcome, event: events.Event) -> Outcome:
    match event:
        case events.SandboxReady(isolation):
            return replace(known, isolation=isolation)
        case events.FailureReproduced(failures):
            tests = tuple(failure.node_id for failure in failures)
            return replace(known, failures=failures, tests=tests, remaining=tests)
        case events.CauseFound(cause):
            return replace(known, causes=(*known.causes, cause))
        case events.SuspectsRanked(suspects):
            unique: dict[tuple[str, str], Suspect] = {}
            for suspect in (*known.suspects, *suspects):
                unique.setdefault((suspect.file, suspect.function), suspect)
            return replace(known, suspects=tuple(unique.values())[:MOST_SUSPECTS])
        case events.ModelReplied(usage=usage):
            return replace(known, usage=known.usage + usage)
        case events.AttemptJudged(attempt):
            return replace(known, attempts=(*known.attempts, attempt))
        case events.ReflectionWritten(reflection):
            return replace(known, reflections=(*known.reflections, reflection))
        case events.WarningRaised(text):
            return replace(known, warnings=(*known.warnings, text))
    return known


def with_patch(
    known: Outcome, origin: Origin, verdict: Verified, doubts: tuple[Doubt, ...]
) -> Outcome:
    """The outcome with one more proved patch.

    The patch's account of unchecked tests replaces an earlier one. If it has none, the earlier one
    stands, since a proof takes the patches before it for granted.
    """
    outdated = {doubt.kind for doubt in doubts} & {"unchecked"}
    earlier = (doubt for doubt in known.doubts if doubt.kind not in outdated)
    before, now = known.verification, verdict.verification
    return replace(
        known,
        patch=known.patch.then(verdict.patch),
        origin=next((o for o in _ORIGINS if o in (origin, known.origin)), origin),
        verification=replace(
            now,
            unchecked=now.unchecked or before.unchecked,
            data_files=tuple(dict.fromkeys(before.data_files + now.data_files)),
        ),
        doubts=tuple(dict.fromkeys((*earlier, *doubts))),
        behaviour=_combined(known.behaviour, verdict.behaviour),
        behaviour_note=verdict.behaviour_note or known.behaviour_note,
    )


def with_leads(known: Outcome, leads: Iterable[Lead]) -> Outcome:
    unique = {lead.patch: lead for lead in (*known.leads, *leads)}
    return replace(known, leads=tuple(unique.values())[:MOST_LEADS])


def ended(known: Outcome, status: Status, reason: str | None, needs_consent: bool) -> Outcome:
    outcome = replace(known, status=status, reason=reason, needs_consent=needs_consent)
    if status in _WITHOUT_PATCH:
        outcome = replace(outcome, patch=Patch(), origin=None, remaining=outcome.tests)
        outcome = replace(outcome, doubts=(), behaviour=(), behaviour_note="", expectations=())
    return replace(outcome, leads=()) if outcome.patch and not outcome.remaining else outcome


def _combined(
    earlier: tuple[ChangedCall, ...], later: tuple[ChangedCall, ...]
) -> tuple[ChangedCall, ...]:
    """One behaviour table for two patches, from the user's code to the later patch."""
    if not earlier or not later:
        return earlier or later
    rows = {row.call: row for row in earlier}
    for row in later:
        first = rows.get(row.call, row)
        rows[row.call] = replace(row, before=first.before, tested=row.tested or first.tested)
    changed = (row for row in rows.values() if row.before != row.after)
    return tuple(sorted(changed, key=lambda row: (row.tested, len(row.call))))[:_MOST_CHANGED_CALLS]
