"""What the user reads about a run."""

from collections.abc import Sequence
from dataclasses import replace

from reflexion_engine.phrase import count
from reflexion_engine.records import Outcome, Usage, Verification
from reflexion_engine.settings import Settings
from reflexion_server.display.wording import ORIGINS, changed_call, price, some
from reflexion_server.lsp.editor.client import Abilities
from reflexion_server.lsp.editor.messages import Button, Level
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.target import Target

_MOST_BUTTONS = 3
"""VS Code cuts the titles of more."""


def origin(outcome: Outcome) -> str:
    if outcome.origin in ("rule", "search"):
        return f"Found by {ORIGINS[outcome.origin]}, with no model."
    return "Written by the model."


def summary(outcome: Outcome) -> list[str]:
    verification = outcome.verification
    lines = [origin(outcome), f"{confirmation(verification)}."]
    if verification.unchecked:
        lines.append(f"Not checked: {_some(verification.unchecked)}.")
    if outcome.remaining:
        lines.append(f"Still failing: {_some(outcome.remaining)}.")
    unrelated = tuple(it for it in verification.already_failing if it not in outcome.remaining)
    if unrelated:
        lines.append(f"Failed before too: {_some(unrelated)}.")
    lines += [survivor.text for survivor in outcome.survivors]
    return [*lines, isolation(outcome), f"Cost: {_cost(outcome.usage)}."]


def confirmation(verification: Verification) -> str:
    return f"Checked against {verification.checked} of {count(verification.total, 'test')}"


def isolation(outcome: Outcome) -> str:
    if outcome.isolation == "process":
        return "Isolation: process (tests ran in a copy, but were not contained)."
    return f"Isolation: {outcome.isolation}."


def cannot_run(reason: str, can: Abilities) -> Ending:
    message = remedies.worded(reason, can)
    return Ending("cannot_run", message, "error", setting=remedies.setting_to_open(reason))


def without_patch(outcome: Outcome, target: Target, settings: Settings, can: Abilities) -> Ending:
    reason = outcome.reason or ""
    if outcome.status == "cancelled":
        return CANCELLED
    if outcome.status in ("nothing_to_fix", "nothing_to_add"):
        message = remedies.worded(reason or "Nothing to fix: no test fails.", can)
        return Ending(outcome.status, target.placed(message))
    cures = tuple(remedies.cures(outcome, settings, can))
    if outcome.status == "explained":
        causes = " ".join(remedies.worded(cause.text, can) for cause in outcome.causes)
        return Ending(outcome.status, f"{target.label}: {causes}", "info", (*cures, "report"))
    setting = None if cures else remedies.setting_to_open(reason)
    if outcome.status == "cannot_run":
        message = target.placed(remedies.worded(reason, can))
        return Ending(outcome.status, message, "error", cures, setting=setting)
    parts = [f"No {target.noun} for {target.label}.", sentence(remedies.worded(reason, can))]
    actions: tuple[Button, ...] = (*cures, "retry", "report")
    if target.job == "why":
        actions = (*cures, "report")
    if outcome.leads and can.previews:
        # The review holds the long explanation.
        parts[1:] = ["There are unproved leads to compare."]
        parts += ["No model is set."] if "chooseModel" in cures else []
        actions = ("review", *cures)
    elif outcome.leads:
        parts.append("The report shows unproved leads.")
    if outcome.isolation:
        parts.append(isolation(outcome))
    return Ending(
        outcome.status, " ".join(parts), "warning", actions[:_MOST_BUTTONS], setting=setting
    )


def with_feedback(ending: Ending, feedback: Sequence[str]) -> Ending:
    """The ending of a run that gave up, with the marks and hints that may have caused that."""
    message = " ".join([ending.message, *feedback[-1:]])
    return replace(ending, message=message, actions=(*ending.actions[: _MOST_BUTTONS - 1], "marks"))


def applied(outcome: Outcome, target: Target, reviewed: bool, can: Abilities) -> Ending:
    message = f"Applied the {target.noun} for {target.label}."
    if reviewed:
        return Ending(outcome.status, message, "info", ("report",))
    message = " ".join([message, *_details(outcome, can)])
    return Ending(outcome.status, message, _level(outcome), ("report",))


def kept(obstacle: str) -> Ending:
    message = f"{obstacle} The fix is kept: apply it once that is settled."
    return Ending("declined", message, "warning")


def not_applied(outcome: Outcome, cause: str, can: Abilities) -> Ending:
    parts = ["The editor did not apply the fix.", sentence(cause)]
    if can.review:
        return Ending("declined", " ".join([*parts, "It is still in review."]), "warning")
    message = " ".join([*parts, *_details(outcome, can)])
    return Ending("declined", message, _level(outcome), ("retry", "report"))


def _details(outcome: Outcome, can: Abilities) -> list[str]:
    """The sentences about a patch. Warnings come first, since editors cut a long message short."""
    warnings = [f"Warning: {sentence(remedies.worded(it, can))}" for it in outcome.warnings]
    rows = [f"Changes {changed_call(row)}." for row in outcome.behaviour[:1]]
    return [*warnings, *summary(outcome), *rows]


def _level(outcome: Outcome) -> Level:
    return "warning" if outcome.warnings or outcome.remaining else "info"


def _cost(usage: Usage) -> str:
    if not usage.calls:
        return "nothing"
    calls, tokens = count(usage.calls, "model call"), count(usage.tokens, "token")
    return f"{calls}, {tokens}, {price(usage, 'price unknown')}"


def _some(node_ids: tuple[str, ...]) -> str:
    return some([node_id.partition("::")[2] or node_id for node_id in node_ids])


def sentence(text: str) -> str:
    return text if not text or text.endswith((".", "!", "?", "。")) else f"{text}."
