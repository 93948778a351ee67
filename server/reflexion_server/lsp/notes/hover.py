"""What a note's diagnostic leaves out, as Markdown. Text from tests and models stays text."""

from lsprotocol import types

from reflexion_engine.records import Attempt, Verified
from reflexion_sandbox.secrets import clip
from reflexion_server.display.markdown import fenced, prose
from reflexion_server.lsp.editor.client import printable
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marker import heading
from reflexion_server.lsp.notes.marks import Note
from reflexion_server.lsp.runs.wording import confirmation

_MOST_DIFF_LINES = 60


def hover(params: types.HoverParams, board: Board) -> types.Hover | None:
    path = path_of(params.text_document.uri)
    notes = board.notes_at(path, params.position.line) if path else []
    text = printable("\n\n---\n\n".join(filter(None, map(_describe, reversed(notes)))))
    if not text:
        return None
    contents = types.MarkupContent(kind=types.MarkupKind.Markdown, value=text)
    return types.Hover(contents=contents, range=board.range_of(notes[0].pin))


def _describe(note: Note) -> str:
    reflection = note.reflection
    # The root cause comes first, because editors show only the top of a long hover.
    parts = {
        "Root cause": reflection.root_cause,
        "Direct cause": reflection.direct_cause,
        "Lesson": reflection.lesson,
        "Next": reflection.next_step,
    }
    # Editors show the diagnostic in the same hover.
    unsaid = {part: label for label, part in parts.items() if part not in reflection.text}
    blocks = [f"**{label}:** {prose(part)}" for part, label in unsaid.items()]
    if attempt := note.run.attempt_of(reflection):
        if attempt.patch:
            blocks.append(_diff(attempt.patch.diff()))
        blocks.append(f"**Result:** {prose(_result(attempt))}")
    return "\n\n".join([f"**Reflexion · {heading(reflection)}**", *blocks]) if blocks else ""


def _result(attempt: Attempt) -> str:
    verdict = attempt.verdict
    if isinstance(verdict, Verified):
        return " ".join([f"{confirmation(verdict.verification)}.", *verdict.doubts])
    return clip(verdict.reason, 800)


def _diff(diff: str) -> str:
    lines = diff.replace("\r", "").removesuffix("\n").split("\n")
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"... and {more} more lines"]
    return fenced("\n".join(lines), "diff")
