"""A patch as a workspace edit that replaces whole lines, and only those that change."""

import re
from pathlib import Path

from lsprotocol import types

from reflexion_engine.patch import Patch, line_hunks
from reflexion_engine.source import split_lines
from reflexion_server.lsp.editor.client import Client
from reflexion_server.lsp.editor.file_text import FileText
from reflexion_server.lsp.editor.messages import Expected
from reflexion_server.lsp.editor.state import Editor

_LINE_TO_LF = re.compile(r"[^\n]*\n|[^\n]+")


def workspace_edit(
    patch: Patch, root: Path, editor: Editor
) -> tuple[types.WorkspaceEdit, list[Expected]]:
    """Each file must hold the text that the patch was made from."""
    steps: list[types.TextDocumentEdit | types.CreateFile] = []
    by_uri: dict[str, list[types.TextEdit]] = {}
    expected = []
    for change in patch.changes:
        path = (root / change.path).resolve()
        uri, text = editor.workspace.uri_of(path), text_to_edit(path, editor)
        if text:
            encoding = "iso8859-1" if text.misread == "as_latin_1" else text.encoding
            file = Expected(uri, text.shown, text.show(change.after), encoding.removesuffix("-sig"))
        else:
            file = Expected(uri, None, change.after, change.encoding)
            # Without this option Neovim empties a file that has appeared meanwhile.
            options = types.CreateFileOptions(ignore_if_exists=True)
            steps.append(types.CreateFile(uri=uri, options=options))
        expected.append(file)
        by_uri[uri] = text_edits(file.text or "", file.after, editor.client)
        document = editor.documents.get(path)
        name = types.OptionalVersionedTextDocumentIdentifier(
            uri=uri, version=document.version if document else None
        )
        steps.append(types.TextDocumentEdit(text_document=name, edits=by_uri[uri]))

    creates_files = len(steps) > len(by_uri)
    if editor.client.can.document_changes or creates_files:
        return types.WorkspaceEdit(document_changes=steps), expected
    return types.WorkspaceEdit(changes=by_uri), expected


def text_to_edit(path: Path, editor: Editor) -> FileText | None:
    text = editor.documents.read(path)
    return text.reloaded() if text and editor.client.can.review else text


def text_edits(before: str, after: str, client: Client) -> list[types.TextEdit]:
    split = split_lines if client.can.breaks_at_lone_cr else _LINE_TO_LF.findall
    old = split(before)

    def start_of(line: int) -> types.Position:
        if line == len(old) > 0 and not old[-1].endswith(("\n", "\r")):
            return types.Position(line=line - 1, character=client.width(old[-1]))
        return types.Position(line=line, character=0)

    return [
        types.TextEdit(
            range=types.Range(start=start_of(hunk.start), end=start_of(hunk.stop)),
            new_text="".join(hunk.lines),
        )
        for hunk in line_hunks(old, split(after))
    ]
