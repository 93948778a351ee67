"""Marking a changed call as wrong, and showing and clearing the marks and hints."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from reflexion_engine.code.project import Project
from reflexion_engine.errors import CannotRun
from reflexion_engine.patch import Patch
from reflexion_engine.records import ChangedCall, RightResult
from reflexion_engine.test_writing.placing import patch_for_call
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.patches import edits
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.services import Services

_TITLE = "Reflexion: wrong result"
_EXCEPTION = re.compile(
    r"(?:raises? +(?:\w+\.)*([A-Z]\w*)|(?:\w+\.)*([A-Z]\w*(?:Error|Exception)))(?:\(.*\))?"
)
_FRACTIONAL = re.compile(r"-?\d+\.\d+")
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
    if named := _EXCEPTION.fullmatch(typed):
        right = RightResult("exception", named[1] or named[2])
    elif _QUOTED.match(typed) or (_OTHER_LITERAL.match(typed) and not _gives_text(row)):
        right = RightResult("literal", _literal(typed))
    else:
        right = RightResult("text", typed)
    raises_it = right.kind == "exception" and row.after.startswith(f"{right.text}(")
    if raises_it or row.after in (right.text, right.literal):
        raise CannotRun(f"`{clip(typed, 60)}` is the result that you marked as wrong.")
    return right


def _gives_text(row: ChangedCall) -> bool:
    usual = row.before if row.replay and row.replay.raised else row.after
    return usual.startswith(("'", '"'))


def _literal(typed: str) -> str:
    try:
        # With no brackets, `1,000` would be a pair.
        if not isinstance(ast.literal_eval(typed), tuple) or typed.startswith("("):
            return ast.unparse(ast.parse(typed, mode="eval"))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        pass
    raise CannotRun(
        f"`{clip(typed, 60)}` is not a Python value such as 12.5, True or [1, 2]. "
        "Correct it, or put it in quotes if it is text."
    )


async def ask_for_correction(editor: Editor, root: Path, row: ChangedCall) -> Correction | None:
    """The user's correction, or None if they back out."""
    subject = "it give" if row.replay is None or row.replay.is_whole_result else "that value be"
    question = f"What should {subject}? You may leave this empty."
    prompt, typed = f"{clip(row.call, 60)} gives {clip(row.after, 40)}. {question}", ""
    while (answer := await editor.client.input(_TITLE, prompt, typed)) is not None:
        try:
            right = right_result(typed := answer, row)
        except CannotRun as error:
            prompt = str(error)
            continue
        if not (right and (test := _test_for(editor, root, row, right))):
            return Correction(right)
        choices = [
            ("Keep it as a test", f"Adds it to {test.changes[0].path}"),
            ("Only mark it", ""),
        ]
        title = f"Reflexion: {clip(row.call, 60)} -> {clip(right.text, 40)}"
        choice = await editor.client.pick(title, choices)
        return None if choice is None else Correction(right, keeps_test=choice == 0)
    return None


async def mark_row(services: Services, run: FixRun, row: ChangedCall, said: Correction) -> None:
    """Stores the mark, and adds its test if that is wanted. Raises CannotRun."""
    editor, root = services.editor, run.target.root
    if said.keeps_test:
        if said.right is None:
            raise CannotRun("To keep a test, give the right result too.")
        if not (test := _test_for(editor, root, row, said.right)):
            raise CannotRun(f"`{row.call}` and its result cannot be written as a test.")
        paths = edits.paths_of(test, root)
        unsaved = editor.documents.unsaved(paths)
        if (cause := await edits.send_edit(test, root, editor, "Reflexion: new test")) is not None:
            raise CannotRun(f"The editor did not add the test. {cause}".strip())
        added = Ending("added", f"Added a test to {test.changes[0].path}.")
        ending = edits.ask_to_save(editor, "", added, paths, unsaved)
        editor.client.say(ending.level, ending.message)
    services.feedback.add_mark(
        run.target, row, said.right, run.outcome.tests if run.outcome else ()
    )


def _test_for(editor: Editor, root: Path, row: ChangedCall, right: RightResult) -> Patch | None:
    """A test beside the one that made the call, if the call and its result can be written out."""
    replay = row.replay
    if not (replay and replay.source and replay.tests and replay.is_whole_result):
        return None
    # Other text may stand for a value's repr, which equals no string.
    if replay.needs_its_test or (right.kind == "text" and not _gives_text(row)):
        return None
    near = replay.tests[-1]
    text = editor.documents.read((root / file_of(near)).resolve())
    if text and text.misread:
        return None
    files = {file_of(near): text.source.encode(text.encoding, "surrogateescape")} if text else {}
    expected = right.literal
    if row.after.startswith("Decimal(") and _FRACTIONAL.fullmatch(expected):
        expected = f"Decimal('{expected}')"  # Few floats equal their Decimal.
    return patch_for_call(Project(files), replay.source, replay.imports, expected, near)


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
