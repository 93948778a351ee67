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
from reflexion_engine.records import Attempt, Outcome, Reflection, Rejected, Usage
from reflexion_engine.source import clip
from reflexion_sandbox.report import TestResult

_TITLES = {
    "fixed": "Fixed",
    "partial": "Partly fixed",
    "gave_up": "Gave up",
    "cannot_run": "Cannot run",
    "nothing_to_fix": "Nothing to fix",
    "cancelled": "Cancelled",
}
_ORIGINS = {"rule": "a rule", "search": "search", "model": "the model"}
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
# A code span, which is inert as it is, or else a character that could start some markup.
_MARKUP = re.compile(r"(?<!`)(`[^`]+`)(?!`)|[\\`*<~]|\](?=[(\[:])|&(?=#?\w+;)|(?<!\w)_+|_+(?!\w)")


def render_report(outcome: Outcome, events: Sequence[Event] = (), prompts: bool = False) -> str:
    """`events` add the model's actions, and stand in for what an interrupted run never returned."""
    attempts = outcome.attempts or [e.attempt for e in events if isinstance(e, AttemptJudged)]
    notes = outcome.reflections or [
        event.reflection for event in events if isinstance(event, ReflectionWritten)
    ]
    failures = outcome.failures or [
        result for e in events if isinstance(e, FailureReproduced) for result in e.failures
    ]
    calls = [event for event in events if isinstance(event, ModelReplied)]
    numbers = {attempt.number for attempt in attempts}
    closing = [n for n in notes if n.kind in ("fix", "diagnosis") or n.attempt not in numbers]
    on_attempts = [note for note in notes if note not in closing]
    blocks = [
        f"# Reflexion fix: {_TITLES[outcome.status]}",
        _prose(outcome.reason or ""),
        _summary(outcome, calls),
        *_section("Warnings", _bullets(map(_prose, outcome.warnings))),
        *_section("Patch", _fenced(outcome.patch.diff(), "diff")),
        *_section("Notes", _bullets(map(_note, closing))),
        *_section("Failure", *map(_failure, failures[:_MOST_LISTED])),
        *_section("Suspects", _suspects(outcome)),
        *_section("Attempts", *_attempts(attempts, on_attempts, events, outcome)),
        *_section("Model calls", *(_calls(calls) if prompts else ())),
    ]
    text = "\n\n".join(filter(None, blocks)).replace("\r\n", "\n")
    return _UNPRINTABLE.sub("\ufffd", text) + "\n"


def _summary(outcome: Outcome, calls: Sequence[ModelReplied]) -> str:
    proof = outcome.verification
    checked = f"{proof.checked:,} of {proof.total:,} tests run, none newly failing"
    usage = outcome.usage if outcome.usage.calls else sum((c.usage for c in calls), Usage())
    cached = sum(call.cached for call in calls)
    spent = [_usage(usage), f"{cached} from the cache" if cached else ""]
    facts = {
        "Tests": _names(outcome.tests),
        "Still failing": _names(outcome.remaining),
        "Found by": _ORIGINS[outcome.origin] if outcome.origin else "",
        "Proof": checked if outcome.patch else "",
        "Failing already": _names(proof.already_failing),
        "Flaky": _names(proof.flaky),
        "Marked xfail, now passing": _names(proof.newly_passing),
        "Isolation": _prose(outcome.isolation or ""),
        "Model": _names(list(dict.fromkeys(call.model for call in calls))),
        "Usage": "; ".join(filter(None, spent)),
        "Run": _names([outcome.run_id] if outcome.run_id else []),
    }
    return _bullets(f"{name}: {value}" for name, value in facts.items() if value)


def _failure(result: TestResult) -> str:
    if result.failure is None:
        return _code(result.node_id)
    failure = result.failure
    frames = [frame for frame in failure.frames if frame.in_project][-_MOST_LISTED:]
    lines = [f"{frame.path}:{frame.line} in {frame.function}" for frame in frames]
    lines.append(f"{failure.exception}: {clip(failure.message, 1500)}")
    return _code(result.node_id) + "\n\n" + _fenced("\n".join(lines))


def _suspects(outcome: Outcome) -> str:
    return "\n".join(
        f"{rank}. {_code(f'{suspect.file}:{suspect.line}')} in {_code(suspect.function)}"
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
        yield f"### Attempt {attempt.number}, by {_ORIGINS[attempt.origin]}: {result}"
        yield _usage(attempt.usage)
        yield _bullets(actions.get(attempt.number, ()))
        if attempt.patch != outcome.patch:
            yield _fenced(clip(attempt.patch.diff(), 8000), "diff")
        if isinstance(verdict, Rejected):
            yield _fenced(verdict.reason) if "\n" in verdict.reason else _prose(verdict.reason)
        yield _bullets(_note(note) for note in notes if note.attempt == attempt.number)


def _actions_by_attempt(events: Sequence[Event]) -> dict[int, list[str]]:
    actions: dict[int, list[str]] = {}
    pending: list[str] = []
    for event in events:
        if isinstance(event, ActionTaken):
            pending.append(f"{_prose(event.action)} {_code(clip(event.argument, 200))}".strip())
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
    lines = [f"{_code(f'{note.file}:{note.line}')}{kind}: {_prose(note.text)}"]
    lines += [f"  - {name}: {_prose(x)}" for name, x in parts.items() if x and x not in note.text]
    return "\n".join(lines)


def _calls(calls: Sequence[ModelReplied]) -> Iterator[str]:
    for number, call in enumerate(calls, 1):
        yield f"### Call {number}: {call.role}, {_code(call.model)}"
        yield "From the cache" if call.cached else _usage(call.usage)
        yield from ("Prompt:", _fenced(call.prompt), "Reply:", _fenced(call.reply) or "(empty)")


def _usage(usage: Usage) -> str:
    if not usage.calls:
        return ""
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return (
        f"{usage.calls} model call{'s' * (usage.calls != 1)}, {usage.prompt_tokens:,} prompt "
        f"and {usage.completion_tokens:,} reply tokens, {cost}"
    )


def _section(title: str, *blocks: str) -> tuple[str, ...]:
    return (f"## {title}", *blocks) if any(blocks) else ()


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(_code, names[:_MOST_LISTED])) + more


def _prose(text: str) -> str:
    line = _MARKUP.sub(
        lambda found: found[1] or "".join(f"\\{c}" for c in found[0]), " ".join(text.split())
    )
    return re.sub(r"^(?=[-+#>|])|^\d+(?=[.)]( |$))", r"\g<0>\\", line)


def _code(text: str) -> str:
    line = " ".join(text.splitlines())
    ticks, pad = _more_ticks(line, 1), " " * ("`" in line)
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def _fenced(text: str, language: str = "text") -> str:
    fence, body = _more_ticks(text, 3), text.rstrip("\r\n")
    return f"{fence}{language}\n{body}\n{fence}" if body else ""


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
