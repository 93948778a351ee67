"""Code actions and lenses. They carry commands, so listing them runs nothing."""

from pathlib import Path

from lsprotocol import types

from reflexion_engine.workspace.node_ids import covers
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.client import one_line
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.targets.choosing import tests_in
from reflexion_server.lsp.targets.discovery import innermost_test

_MOST_FAILURES = 3


def code_actions(
    params: types.CodeActionParams, editor: Editor, board: Board
) -> list[types.CodeAction]:
    uri, line, context = params.text_document.uri, params.range.start.line, params.context
    path = path_of(uri)
    kinds = {types.CodeActionKind.QuickFix, types.CodeActionKind.Empty}
    if path is None or (context.only and not kinds.intersection(context.only)):
        return []

    fixes: dict[str, types.CodeAction] = {}
    for failure in board.failures_at(path, line)[:_MOST_FAILURES]:
        file, _, name = failure.node_id.partition("::")
        test_uri = editor.workspace.uri_of(failure.root / file)
        fixes[name] = _fix(name or file, {"uri": test_uri, "name": name})
        fixes[name].diagnostics = [board.diagnostic(failure)]
    if test := innermost_test(tests_in(path, editor), line):
        fixes.setdefault(test.name, _fix(test.name, {"uri": uri, "name": test.name}))
    others = []
    for fix in list(fixes.values())[-1:]:
        argument = fix.command.arguments[0] if fix.command and fix.command.arguments else None
        if board.failures_at(path, line) or (test and _is_failing(path, test.name, board)):
            others.append(_action("Reflexion: Why does this fail?", "reflexion.why", argument))
        others.append(_action("Reflexion: update this test", "reflexion.updateTests", argument))
    for survivor in board.survivors_at(path, line)[:1]:
        add = _action("Reflexion: Add this test", "reflexion.addTests", {"uri": uri, "line": line})
        add.diagnostics = [board.diagnostic(survivor)]
        others.append(add)
    if not (fixes or others) and context.trigger_kind == types.CodeActionTriggerKind.Invoked:
        fixes[""] = _fix("failing tests", {"uri": uri, "tests": []})
    return [*fixes.values(), *others, *_note_actions(uri, path, line, board)]


async def code_lenses(params: types.CodeLensParams, editor: Editor) -> list[types.CodeLens]:
    uri = params.text_document.uri
    path = path_of(uri)
    if path is None or not tests_in(path, editor):
        return []
    settings = await editor.workspace.editor_settings(editor.workspace.root_of(path))
    lenses = []
    for test in tests_in(path, editor) if settings.code_lens else ():
        start = types.Position(line=test.line, character=0)
        place, argument = types.Range(start=start, end=start), {"uri": uri, "name": test.name}
        run = "Run tests" if test.is_class else "Run test"
        for title, command in ((run, "reflexion.run"), ("Reflexion fix", "reflexion.fix")):
            lenses.append(types.CodeLens(range=place, command=_command(title, command, argument)))
    return lenses


def _is_failing(path: Path, name: str, board: Board) -> bool:
    failing = (f"{failure.root.as_posix()}/{failure.node_id}" for failure in board.failures)
    return any(covers(f"{path.as_posix()}::{name}", test) for test in failing)


def _note_actions(uri: str, path: Path, line: int, board: Board) -> list[types.CodeAction]:
    notes = board.notes_at(path, line)
    if not notes:
        return []
    dismiss = "dismiss this note" if len(notes) == 1 else "dismiss these notes"
    run = {"id": notes[-1].run.id}
    return [
        _action(f"Reflexion: {dismiss}", "reflexion.dismiss", {"uri": uri, "line": line}),
        _action("Reflexion: open the report", "reflexion.report", run),
        _action("Reflexion: try again", "reflexion.retry", run),
    ]


def _fix(label: str, argument: object) -> types.CodeAction:
    return _action(f"Reflexion fix: {clip(one_line(label), 80)}", "reflexion.fix", argument)


def _action(title: str, command: str, argument: object) -> types.CodeAction:
    return types.CodeAction(
        title=title, kind=types.CodeActionKind.QuickFix, command=_command(title, command, argument)
    )


def _command(title: str, command: str, argument: object) -> types.Command:
    return types.Command(title=title, command=command, arguments=[argument])
