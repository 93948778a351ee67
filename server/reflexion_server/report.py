"""A run as Markdown, for the editor and for `reflexion show`.

Text from tests and models stays text: it can make no link, image, HTML or terminal escape.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from reflexion_engine.events import (
    ActionTaken,
    AttemptJudged,
    Event,
    FailureReproduced,
    ModelReplied,
    ReflectionWritten,
)
from reflexion_engine.phrase import count
from reflexion_engine.records import (
    Attempt,
    Cause,
    Doubt,
    Expectation,
    Lead,
    Outcome,
    Reflection,
    Rejected,
    Usage,
)
from reflexion_sandbox.report import TestResult
from reflexion_sandbox.secrets import clip
from reflexion_server.display.markdown import calls_table, code, fenced, prose, table
from reflexion_server.display.verdict import survivors
from reflexion_server.display.wording import (
    LEAD_WARNING,
    ORIGINS,
    lead_title,
    price,
    remarks,
    some,
)

_TITLES = {
    "fixed": "Fixed",
    "updated": "Updated",
    "added": "Added",
    "explained": "Explained",
    "partial": "Partly fixed",
    "gave_up": "Gave up",
    "cannot_run": "Cannot run",
    "nothing_to_fix": "Nothing to fix",
    "nothing_to_add": "Nothing to add",
    "cancelled": "Cancelled",
}
_FAULTS = {
    "no_edit": "no edit",
    "bad_edit": "the edit did not apply",
    "syntax": "syntax error",
    "refused": "refused",
    "repeated": "a repeat",
    "still_failing": "still failing",
    "regression": "broke other tests",
    "review": "failed review",
}
_MOST_LISTED = 10
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render_report(outcome: Outcome, events: Sequence[Event] = (), prompts: bool = False) -> str:
    """The report of a run. `events` add the model's actions, and fill in for an interrupted run."""
    judged = [event.attempt for event in events if isinstance(event, AttemptJudged)]
    written = [event.reflection for event in events if isinstance(event, ReflectionWritten)]
    seen = [it for event in events if isinstance(event, FailureReproduced) for it in event.failures]
    attempts = outcome.attempts or judged
    notes = outcome.reflections or written
    failures = outcome.failures or seen
    calls = [event for event in events if isinstance(event, ModelReplied)]
    numbers = {attempt.number for attempt in attempts}
    closing = [n for n in notes if n.kind in ("fix", "diagnosis") or n.attempt not in numbers]
    on_attempts = [note for note in notes if note not in closing]
    gaps = filter(None, [*survivors(outcome), outcome.survivors_note])
    blocks = [
        f"# Reflexion {_job(outcome)}: {_TITLES[outcome.status]}",
        prose(outcome.reason or ""),
        _summary(outcome, calls),
        *_section("Causes", *map(_cause, outcome.causes)),
        *_section("Doubts", _doubts(outcome.doubts)),
        *_section("Warnings", _bullets(map(prose, remarks(outcome)))),
        *_section("Patch", fenced(outcome.patch.diff(), "diff")),
        *_section("Expectations", _expectations(outcome.expectations)),
        *_section("What changes", calls_table(outcome.behaviour), prose(outcome.behaviour_note)),
        *_section("Survivors", _bullets(map(prose, gaps))),
        *_section("Unproved leads", *_leads(outcome.leads)),
        *_section("Notes", _bullets(map(_note, closing))),
        *_section("Failure", *map(_failure, failures[:_MOST_LISTED])),
        *_section("Suspects", _suspects(outcome)),
        *_section("Attempts", *_attempts(attempts, on_attempts, events, outcome)),
        *_section("Model calls", *(_calls(calls) if prompts else ())),
    ]
    text = "\n\n".join(filter(None, blocks)).replace("\r\n", "\n")
    return _UNPRINTABLE.sub("\ufffd", text) + "\n"


def _cause(cause: Cause) -> str:
    blocks = (
        prose(cause.text),
        fenced(cause.diff or "", "diff"),
        fenced(cause.command or "", "sh"),
    )
    return "\n\n".join(filter(None, blocks))


def _job(outcome: Outcome) -> str:
    if outcome.status == "explained":
        return "why"
    if outcome.status in ("added", "nothing_to_add") or (outcome.survivors and not outcome.patch):
        return "add-tests"
    return "update-tests" if outcome.status == "updated" or outcome.expectations else "fix"


def _summary(outcome: Outcome, calls: Sequence[ModelReplied]) -> str:
    proof = outcome.verification
    checked = f"{proof.checked:,} of {proof.total:,} tests run, none newly failing"
    usage = outcome.usage if outcome.usage.calls else sum((c.usage for c in calls), Usage())
    cached = sum(call.cached for call in calls)
    spent = [_usage(usage), f"{cached} from the cache" if cached else ""]
    facts = {
        "Tests": _names(outcome.tests),
        "Still failing": _names(outcome.remaining),
        "Found by": ORIGINS[outcome.origin] if outcome.origin else "",
        "Proof": checked if outcome.patch else "",
        "Not checked": _names(proof.unchecked),
        "Regressions": _names(proof.regressions),
        "Failing already": _names(proof.already_failing),
        "Flaky": _names(proof.flaky),
        "Marked xfail, now passing": _names(proof.newly_passing),
        "Isolation": prose(outcome.isolation or ""),
        "Model": _names(list(dict.fromkeys(call.model for call in calls))),
        "Usage": "; ".join(filter(None, spent)),
        "Run": _names([outcome.run_id] if outcome.run_id else []),
    }
    return _bullets(f"{name}: {value}" for name, value in facts.items() if value)


def _doubts(doubts: Sequence[Doubt]) -> str:
    def describe(doubt: Doubt) -> str:
        place = f"{doubt.file}:{doubt.line}" if doubt.line else doubt.file
        where = f" at {code(place)}" if doubt.file and place else ""
        return f"{code(doubt.kind)}{where}: {prose(doubt.text)}"

    return _bullets(describe(Doubt.of(doubt)) for doubt in doubts)


def _expectations(changed: Sequence[Expectation]) -> str:
    rows = ((code(f"{each.file}:{each.line}"), code(each.old), code(each.new)) for each in changed)
    return table(("Place", "Old", "New"), rows)


def _leads(leads: Sequence[Lead]) -> Iterator[str]:
    if leads:
        yield LEAD_WARNING
    for number, lead in enumerate(leads, 1):
        yield f"### {lead_title(number, lead.origin)}"
        yield from (fenced(lead.patch.diff(), "diff"), _doubts(lead.doubts))
        yield calls_table(lead.behaviour)


def _failure(result: TestResult) -> str:
    if result.failure is None:
        return code(result.node_id)
    failure = result.failure
    frames = [frame for frame in failure.frames if frame.in_project][-_MOST_LISTED:]
    lines = [f"{frame.path}:{frame.line} in {frame.function}" for frame in frames]
    lines.append(f"{failure.exception}: {clip(failure.message, 1500)}")
    return code(result.node_id) + "\n\n" + fenced("\n".join(lines))


def _suspects(outcome: Outcome) -> str:
    return "\n".join(
        f"{rank}. {code(f'{suspect.file}:{suspect.line}')} in {code(suspect.function)}"
        for rank, suspect in enumerate(outcome.suspects[:5], 1)
    )


def _attempts(
    attempts: Sequence[Attempt],
    notes: Sequence[Reflection],
    events: Sequence[Event],
    outcome: Outcome,
) -> Iterator[str]:
    actions = _actions_by_attempt(events)
    for attempt in attempts:
        verdict = attempt.verdict
        result = _FAULTS[verdict.fault] if isinstance(verdict, Rejected) else "verified"
        yield f"### Attempt {attempt.number}, by {ORIGINS[attempt.origin]}: {result}"
        yield _usage(attempt.usage)
        yield _bullets(actions.get(attempt.number, ()))
        if attempt.patch != outcome.patch:
            yield fenced(clip(attempt.patch.diff(), 8000), "diff")
        if isinstance(verdict, Rejected):
            yield fenced(verdict.reason) if "\n" in verdict.reason else prose(verdict.reason)
        yield _bullets(_note(note) for note in notes if note.attempt == attempt.number)


def _actions_by_attempt(events: Sequence[Event]) -> dict[int, list[str]]:
    actions: dict[int, list[str]] = {}
    pending: list[str] = []
    for event in events:
        if isinstance(event, ActionTaken):
            pending.append(f"{prose(event.action)} {code(clip(event.argument, 200))}".strip())
        elif isinstance(event, AttemptJudged):
            actions[event.attempt.number], pending = pending, []
    return actions


def _note(note: Reflection) -> str:
    parts = {
        "Direct cause": note.direct_cause,
        "Root cause": note.root_cause,
        "Lesson": note.lesson,
        "Next step": note.next_step,
    }
    kind = " (strategy)" if note.kind == "strategic" else ""
    lines = [f"{code(f'{note.file}:{note.line}')}{kind}: {prose(note.text)}"]
    lines += [f"  - {name}: {prose(x)}" for name, x in parts.items() if x and x not in note.text]
    return "\n".join(lines)


def _calls(calls: Sequence[ModelReplied]) -> Iterator[str]:
    for number, call in enumerate(calls, 1):
        yield f"### Call {number}: {call.role}, {code(call.model)}"
        yield "From the cache" if call.cached else _usage(call.usage)
        yield from ("Prompt:", fenced(call.prompt), "Reply:", fenced(call.reply) or "(empty)")


def _usage(usage: Usage) -> str:
    if not usage.calls:
        return ""
    return (
        f"{count(usage.calls, 'model call')}, {usage.prompt_tokens:,} prompt "
        f"and {usage.completion_tokens:,} reply tokens, {price(usage)}"
    )


def _section(title: str, *blocks: str) -> tuple[str, ...]:
    return (f"## {title}", *blocks) if any(blocks) else ()


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _names(names: Sequence[str]) -> str:
    return some([code(name) for name in names], _MOST_LISTED)
