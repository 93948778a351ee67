"""The tests that a command's argument names."""

from dataclasses import replace
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_server.lsp.editor.arguments import Argument
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.targets.discovery import FoundTest, Naming, find_tests, innermost_test


def located(target: Target, editor: Editor) -> Target:
    """The target with its folder, unless that is the workspace's one usual place for tests."""
    workspace, place = editor.workspace, target.tests_folder
    top = workspace.folder_of(target.root) or target.root
    folder = place.relative_to(top.parent if len(workspace.folders) > 1 else top).as_posix()
    return replace(target, folder="" if folder == "." else folder)


def find_target(argument: Argument, editor: Editor, board: Board) -> Target:
    """The tests that a command's argument means. Raises CannotRun."""
    path = editor.workspace.first_folder() if argument.uri is None else path_of(argument.uri)
    if path is None:
        raise CannotRun("There is no project here. Save the file, or open a folder.")
    root = editor.workspace.root_of(path)
    file = path.relative_to(root).as_posix()
    if argument.tests is not None or path == root:
        return Target(root, argument.tests or ())
    if argument.name:
        return Target(root, (f"{file}::{argument.name}",))
    if argument.line is not None:
        failures = board.failures_at(path, argument.line)
        if len(failures) == 1:
            return Target(failures[0].root, (failures[0].node_id,))
        if test := innermost_test(tests_in(path, editor), argument.line):
            return Target(root, (f"{file}::{test.name}",))
    if path.is_dir() or Naming.of(root).is_test_file(path) or tests_in(path, editor):
        return Target(root, (file,))
    return Target(root)


def survivor_at(argument: Argument, board: Board) -> tuple[str, int] | None:
    """The argument's place as the engine counts it, if a survivor is shown there."""
    path, line = path_of(argument.uri or ""), argument.line
    if path is None or line is None or not (shown := board.survivors_at(path, line)):
        return None
    return path.relative_to(shown[0].root).as_posix(), line + 1


def tests_in(path: Path, editor: Editor) -> tuple[FoundTest, ...]:
    if path.suffix != ".py":
        return ()
    naming = Naming.of(editor.workspace.root_of(path))
    is_test_file = naming.is_test_file(path)
    if not (is_test_file or path.match("test*.py")):
        return ()
    text = editor.documents.shown(path) or ""
    # unittest takes more names than pytest does, such as `test.py`.
    return find_tests(text, naming) if is_test_file or "TestCase" in text else ()
