"""The stop hook's decision: to send the agent back to work, or to let it stop."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reflexion_engine.records import Doubt, Outcome, Task
from reflexion_engine.store import stops
from reflexion_engine.store.stops import digest
from reflexion_engine.workspace.node_ids import file_of
from reflexion_server.cli.verify.agent_hosts import Answer, Stop, tell
from reflexion_server.cli.verify.checkout import change_digest, version_at_base
from reflexion_server.display.verdict import as_text, placed, survivors
from reflexion_server.display.wording import changed_call

_MOST_REJECTIONS = 3
_MOST_BLOCKS = 5
"""How often in a row to block, so that an agent that keeps raising new doubts can stop too."""
_MOST_LISTED, _MOST_CHARACTERS = 8, 400
_TO_ANSWER_FOR = ("changed_expectation", "test_setup", "weakened_test", "removed_test", "silenced")
_LINE_NUMBER = re.compile(r"(?<=\.py):\d+|\blines? \d+")

_REJECTED = (
    "`reflexion verify` ran the tests, and rejects your change. Fix the code, and restore any test "
    "that was skipped, weakened or deleted. Do not special-case a test's values. If you cannot, or "
    "the user asked for exactly this, tell the user so plainly."
)
_LAST_TIME = "You will not be stopped again. If you end with this unmended, tell the user."
_QUESTIONS = (
    "`reflexion verify` asks you to answer for the following. Mend each one, or tell the user what "
    "you did and why it is right. You will not be asked again."
)
_UNTESTED = "Your change also alters these results, which no test covers. Check that you meant it."
_SURVIVORS = "The tests would miss these faults in your change. Add the checks that they lack."
_AS_WELL = "Tell the user this as well, since they cannot see it."
_PASS_ON = (
    "This is for the user, who cannot see it. Change nothing. Tell the user plainly what "
    "`reflexion verify` reports, and then stop."
)


def answer(stop: Stop, outcome: Outcome, changes: Sequence[Task], memory: stops.Memory) -> Answer:
    """What to tell the host: to send the agent back to work, or to let it stop.

    `changes` has a task for each checkout, and the outcome names files from the first. `memory` is
    from before the run, so two copies of the hook that run at once give one answer.
    """
    conversation = digest(stop.conversation)
    blocks = memory.blocks.get(conversation, 0)
    is_judged = outcome.status in ("verified", "rejected", "inconclusive")
    tree = digest(*map(change_digest, changes)) if is_judged else ""
    # The user of a host that shows no message has not seen what another host showed.
    passed_on = digest(tree, "told by the agent")
    said = set(memory.said)
    questions = {key: text for key, text in _questions(outcome, changes[0]) if key not in said}
    news = [key for key in _news(stop, outcome, memory) if key not in said]
    has_news = bool(news) and passed_on not in memory.let_through
    if tree in memory.let_through:
        questions = {}
        reason = _passing_on(outcome) if has_news else ""
    else:
        reason = _reason(outcome, blocks, list(questions.values()), has_news)
    root = changes[0].root
    if reason and blocks < _MOST_BLOCKS:
        is_stored = stops.remember(root, conversation, blocks + 1, [*questions, *news], [])
        # With nowhere to count, only a first try can be blocked without risking a loop.
        if is_stored or stop.is_surely_first_try:
            return stop.block(reason)
    trees = [tree] if stop.host.shows_messages else [tree, passed_on]
    stops.remember(root, conversation, 0, [], trees if is_judged else [])
    if outcome.status == "rejected":
        return tell(f"The agent stops with the change still rejected.\n{as_text(outcome)}")
    return {} if _is_plain_pass(outcome) else tell(as_text(outcome))


def _reason(outcome: Outcome, blocks: int, questions: list[str], has_news: bool) -> str:
    """What to send the agent back with. Empty if it may stop."""
    asked = _section(_QUESTIONS, questions)
    untested = _section(_UNTESTED, _untested_results(outcome))
    weak = _section(_SURVIVORS, survivors(outcome))
    if outcome.status == "rejected":
        if blocks >= _MOST_REJECTIONS:
            return ""
        opening = f"{_REJECTED} {_LAST_TIME}" if blocks + 1 == _MOST_REJECTIONS else _REJECTED
        parts = [_section(opening, list(map(placed, outcome.objections))), asked, untested, weak]
    elif questions:
        parts = [asked, untested, weak, _passing_on(outcome, _AS_WELL) if has_news else ""]
    else:
        parts = [_passing_on(outcome) if has_news else ""]
    return "\n\n".join(filter(None, parts))


def _passing_on(outcome: Outcome, heading: str = _PASS_ON) -> str:
    unasked = tuple(doubt for doubt in outcome.doubts if doubt.kind not in _TO_ANSWER_FOR)
    return f"{heading}\n\n{as_text(replace(outcome, doubts=unasked, warnings=()))}"


def _questions(outcome: Outcome, change: Task) -> Iterator[tuple[str, str]]:
    """What the agent should answer for, each with a key that outlasts unrelated edits.

    The same words about a file that has been committed since are a new question.
    """
    red = (
        Doubt("suite_red", f"{test} fails, and your change may be the cause.", file_of(test))
        for test in outcome.verification.may_be_broken
    )
    doubts = [*(doubt for doubt in outcome.doubts if doubt.kind in _TO_ANSWER_FOR), *red]
    files = {doubt.file for doubt in doubts if doubt.file}
    versions = {
        file: version_at_base((change.root / file).resolve(), change.base) for file in files
    }
    for doubt in doubts:
        words = _LINE_NUMBER.sub("", str(doubt))
        key = digest(doubt.kind, doubt.file, versions.get(doubt.file or ""), words)
        if doubt not in outcome.objections:
            yield key, placed(doubt)


def _news(stop: Stop, outcome: Outcome, memory: stops.Memory) -> list[str]:
    """Keys for what the user must hear from the agent, since the host would not show it."""
    if stop.host.shows_messages or outcome.status in ("rejected", "cancelled"):
        return []
    doubts = (d for d in (*outcome.unknowns, *outcome.doubts) if d.kind not in _TO_ANSWER_FOR)
    items: list[object] = [(doubt.kind, doubt.file) for doubt in doubts]
    items += _untested_results(outcome)
    items += [(each.file, each.original) for each in outcome.survivors]
    if outcome.status in ("inconclusive", "cannot_run"):
        # Silence would pass for a verdict, so each turn that changes the tree ends with a word.
        items.append((outcome.status, memory.let_through[-1:]))
    return [digest(stop.conversation, item) for item in items]


def _is_plain_pass(outcome: Outcome) -> bool:
    has_remarks = outcome.doubts or outcome.survivors or _untested_results(outcome)
    return outcome.status in ("verified", "nothing_to_verify") and not has_remarks


def _untested_results(outcome: Outcome) -> list[str]:
    return [changed_call(row) for row in outcome.behaviour if not row.tested]


def _section(heading: str, items: Sequence[str]) -> str:
    lines = [f"- {' '.join(item.splitlines())[:_MOST_CHARACTERS]}" for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(
            f"- and {len(items) - _MOST_LISTED} more, which `reflexion verify --json` lists"
        )
    return "\n".join([heading, *lines]) if lines else ""
