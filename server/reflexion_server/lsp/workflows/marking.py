"""Marking a changed call as wrong, and showing and clearing the marks and hints."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import ChangedCall, RightResult
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.client import Client
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.services import Services

_TITLE = "Reflexion: wrong result"
_EXCEPTION = re.compile(r"(?:raises? +([A-Z]\w*)|([A-Z]\w*(?:Error|Exception)))(?:\(.*\))?")
_QUOTED = re.compile(r"""[bruBRU]?['"]|(?:None|True|False)$""")
_OTHER_LITERAL = re.compile(r"[\[({]|[-+]?\.?\d|set\(\)$|(?i:true|false|none|null)$")


@dataclass(frozen=True)
class Correction:
    """What the user says of a wrong result."""

    right: RightResult | None = None
    keeps_test: bool = False


def right_result(typed: str, row: ChangedCall) -> RightResult | None:
    """What the user typed, which is never run. Raises CannotRun.

    It is text unless it starts as a literal does. For a call that gives text, so is `42`.
    """
    if not (typed := typed.strip()):
        return None
    usual = row.before if row.replay and row.replay.raised else row.after
    gives_text = usual.startswith(("'", '"'))
    if named := _EXCEPTION.fullmatch(typed):
        right = RightResult("exception", named[1] or named[2])
    elif _QUOTED.match(typed) or (_OTHER_LITERAL.match(typed) and not gives_text):
        right = RightResult("literal", _literal(typed))
    else:
        right = RightResult("text", typed)
    if row.after in (right.text, right.literal) or row.after.startswith(f"{right.text}("):
        raise CannotRun(f"`{clip(typed, 60)}` is the result that you marked as wrong.")
    return right


def _literal(typed: str) -> str:
    try:
        # With no brackets, `1,000` would be a pair.
        if not isinstance(ast.literal_eval(typed), tuple) or typed.startswith("("):
            return ast.unparse(ast.parse(typed))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        pass
    raise CannotRun(
        f"`{clip(typed, 60)}` is not a Python value such as 12.5, True or [1, 2]. "
        "Correct it, or put it in quotes if it is text."
    )


async def ask_for_correction(client: Client, row: ChangedCall) -> Correction | None:
    """The user's correction, or None if they back out."""
    subject = "it give" if row.replay is None or row.replay.is_whole_result else "that value be"
    question = f"What should {subject}? You may leave this empty."
    prompt, typed = f"{clip(row.call, 60)} gives {clip(row.after, 40)}. {question}", ""
    while (answer := await client.input(_TITLE, prompt, typed)) is not None:
        try:
            right = right_result(typed := answer, row)
        except CannotRun as error:
            prompt = str(error)
            continue
        if right is None or not can_be_a_test(row):
            return Correction(right)
        choices = [("Keep it as a test", "The test is added now"), ("Only mark it", "")]
        choice = await client.pick(f"Reflexion: {clip(row.call, 60)} -> {right.text}", choices)
        return None if choice is None else Correction(right, keeps_test=choice == 0)
    return None


async def mark_row(services: Services, run: FixRun, row: ChangedCall, said: Correction) -> None:
    failing = run.outcome.tests if run.outcome else ()
    services.feedback.add_mark(run.target, row, said.right, failing)


def can_be_a_test(row: ChangedCall) -> bool:
    """Whether the call can be written out by itself, and its result is what the row shows."""
    replay = row.replay
    if replay is None or replay.needs_its_test or replay.values or replay.home:
        return False
    return bool(replay.source) and replay.is_whole_result


async def show_marks(services: Services, root: Path) -> list[str]:
    """The project's marks and hints, less those that the user removes from a list of them."""
    client, feedback = services.editor.client, services.feedback
    while client.can.dialogs and (said := list(feedback.of(root))):
        items = [(str(it), ", ".join(it.tests[:3])) for it in said]
        title = f"Reflexion: marks and hints in {root.name}. Choose one to remove it."
        index = await client.pick(title, [*items, ("Remove all", "")])
        if index is None:
            break
        feedback.remove(root, said[index : index + 1] or said)
    left = [str(it) for it in feedback.of(root)]
    if not (left and client.can.dialogs):
        client.say("info", " ".join(left) or f"There are no marks or hints in {root.name}.")
    return left
