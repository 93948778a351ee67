"""A patch as a workspace edit that replaces whole lines, and only those that change."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from lsprotocol import types

from reflexion_engine.patch import Patch, line_hunks
from reflexion_engine.source import split_lines
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_server.display.wording import some
from reflexion_server.lsp.editor.client import Client, one_line
from reflexion_server.lsp.editor.file_text import FileText
from reflexion_server.lsp.editor.messages import Applied, Expected, GuardedEdit
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.runs.ending import Ending

NO_ANSWER = "No answer came."
_LINE_TO_LF = re.compile(r"[^\n]*\n|[^\n]+")


def paths_of(patch: Patch, root: Path) -> list[Path]:
    return [(root / change.path).resolve() for change in patch.changes]


async def send_edit(
    patch: Patch, root: Path, editor: Editor, label: str, delete: Collection[Path] = ()
) -> str | None:
    """Asks the editor to apply the patch. Returns None if it did, and otherwise its cause."""
    client, label = editor.client, one_line(label)
    edit, expected = workspace_edit(patch, root, editor, delete)
    params: object = types.ApplyWorkspaceEditParams(edit=edit, label=label)
    if client.can.review:
        params = GuardedEdit(label, edit, expected)
    patience = None if client.can.apply_edit else ANSWER_SECONDS
    answer = await client.ask(types.WORKSPACE_APPLY_EDIT, params, patience)
    if not isinstance(answer, dict):
        return NO_ANSWER
    return None if answer.get("applied") else str(answer.get("failureReason") or "")


def ask_to_save(
    editor: Editor,
    run_id: str,
    ending: Ending,
    edited: Sequence[Path],
    unsaved: Sequence[Path],
    needed: Sequence[Path] = (),
) -> Ending:
    """Have the edited files saved, but not the user's own changes in `unsaved` and `needed`."""
    client, parts = editor.client, [ending.message]
    if not client.can.review:
        parts.append("Save to keep it.")
    elif unsaved:
        verb = "it is" if len(unsaved) == 1 else "they are"
        parts.append(f"{_names(unsaved)} had other unsaved changes, so {verb} not saved.")
    if needed:
        parts.append(
            f"The fix was proved with your unsaved changes to {_names(needed)}, "
            "which pytest will not see until you save."
        )
    warns = needed or (unsaved and client.can.review)
    ending = replace(ending, message=" ".join(parts), level="warning" if warns else ending.level)
    if not client.can.review:
        return ending
    save = [path for path in edited if path not in unsaved]
    uris = [list(map(editor.workspace.uri_of, paths)) for paths in (save, unsaved, needed)]
    message, undone = one_line(ending.message), ending.status == "undone"
    client.send(Applied(run_id, uris[0], uris[1], ending.level, message, uris[2], undone))
    return replace(ending, level="quiet")


def _names(paths: Sequence[Path]) -> str:
    return some([path.name for path in paths], 5)


def workspace_edit(
    patch: Patch, root: Path, editor: Editor, delete: Collection[Path] = ()
) -> tuple[types.WorkspaceEdit, list[Expected]]:
    """The patch as an LSP edit. Each file must hold the text that the patch was made from."""
    steps: list[types.TextDocumentEdit | types.CreateFile | types.DeleteFile] = []
    by_uri: dict[str, list[types.TextEdit]] = {}
    expected = []
    for change in patch.changes:
        path = (root / change.path).resolve()
        uri, text = editor.workspace.uri_of(path), text_to_edit(path, editor)
        if text:
            encoding = text.encoding.removesuffix("-sig")
            file = Expected(uri, text.shown, text.show(change.after), encoding)
        else:
            file = Expected(uri, None, change.after, change.encoding)
            # Without this option Neovim empties a file that has appeared meanwhile.
            options = types.CreateFileOptions(ignore_if_exists=True)
            steps.append(types.CreateFile(uri=uri, options=options))
        if path in delete:
            expected.append(replace(file, after=None))
            steps.append(types.DeleteFile(uri=uri))
            continue
        expected.append(file)
        by_uri[uri] = text_edits(file.text or "", file.after or "", editor.client)
        document = editor.documents.get(path)
        name = types.OptionalVersionedTextDocumentIdentifier(
            uri=uri, version=document.version if document else None
        )
        steps.append(types.TextDocumentEdit(text_document=name, edits=by_uri[uri]))

    adds_or_deletes = len(steps) > len(by_uri)
    if editor.client.can.document_changes or adds_or_deletes:
        return types.WorkspaceEdit(document_changes=steps), expected
    return types.WorkspaceEdit(changes=by_uri), expected


def text_to_edit(path: Path, editor: Editor) -> FileText | None:
    text = editor.documents.read(path)
    return text.reloaded() if text and editor.client.can.review else text


def text_edits(before: str, after: str, client: Client) -> list[types.TextEdit]:
    split = split_lines if client.can.breaks_at_lone_cr else _LINE_TO_LF.findall
    old = split(before)

    def start_of(line: int) -> types.Position:
        if old and line == len(old) and not old[-1].endswith(("\n", "\r")):
            return types.Position(line=line - 1, character=client.width(old[-1]))
        return types.Position(line=line, character=0)

    return [
        types.TextEdit(
            range=types.Range(start=start_of(hunk.start), end=start_of(hunk.stop)),
            new_text="".join(hunk.lines),
        )
        for hunk in line_hunks(old, split(after))
    ]
