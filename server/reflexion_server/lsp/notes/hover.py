"""The whole of a note, as Markdown in which text from tests and models stays text."""

import re

from lsprotocol import types

from reflexion_engine.records import Attempt, Verified
from reflexion_engine.source import clip
from reflexion_server.lsp.editor.client import printable
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.notes.marker import heading
from reflexion_server.lsp.notes.marks import Note
from reflexion_server.lsp.runs.wording import confirmation

_MOST_DIFF_LINES = 60
_CODE_SPAN = re.compile(r"(`[^`]+`)")
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|:(?=//)")


def hover(params: types.HoverParams, board: Board) -> types.Hover | None:
    path = path_of(params.text_document.uri)
    notes = board.notes_at(path, params.position.line) if path else []
    if not notes:
        return None
    text = printable("\n\n---\n\n".join(_describe(note) for note in reversed(notes)))
    contents = types.MarkupContent(kind=types.MarkupKind.Markdown, value=text)
    return types.Hover(contents=contents, range=board.range_of(notes[0].pin))


def _describe(note: Note) -> str:
    reflection = note.reflection
    parts = {
        "Direct cause": reflection.direct_cause,
        "Root cause": reflection.root_cause,
        "Lesson": reflection.lesson,
        "Next": reflection.next_step,
    }
    blocks = [f"**Reflexion · {heading(reflection)}**", _text(reflection.text)]
    blocks += [f"**{label}:** {_text(part)}" for label, part in parts.items() if part]
    if attempt := note.run.attempt_of(reflection):
        if attempt.patch:
            blocks.append(_diff(attempt.patch.diff()))
        blocks.append(f"**Result:** {_text(_result(attempt))}")
    return "\n\n".join(blocks)


def _result(attempt: Attempt) -> str:
    verdict = attempt.verdict
    if isinstance(verdict, Verified):
        return " ".join([f"{confirmation(verdict.verification)}.", *verdict.doubts])
    return clip(verdict.reason, 800)


def _text(text: str) -> str:
    """Code spans stay, since nothing is live inside one. All other markup is escaped."""
    pieces = _CODE_SPAN.split(re.sub("`+", "`", " ".join(text.split())))
    return "".join(
        piece if index % 2 else _MARKUP.sub(r"\\\g<0>", piece) for index, piece in enumerate(pieces)
    )


def _diff(diff: str) -> str:
    lines = diff.replace("\r", "").removesuffix("\n").split("\n")
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"... and {more} more lines"]
    body = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}diff\n{body}\n{fence}"
