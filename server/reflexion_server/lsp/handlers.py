"""Wires each LSP method to the part that handles it. All state belongs to the event loop."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from typing import Any

from lsprotocol import types

from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_server.lsp.commands import Commands
from reflexion_server.lsp.editor.connection import Connection
from reflexion_server.lsp.editor.documents import Document
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.editor.workspace import SECTION
from reflexion_server.lsp.notes.hover import hover
from reflexion_server.lsp.services import Services
from reflexion_server.lsp.targets.actions import code_actions, code_lenses
from reflexion_server.lsp.workflows.resuming import Resuming
from reflexion_server.lsp.workflows.setup import use_key
from reflexion_server.lsp.workflows.testing import file_saved


class Handlers:
    def __init__(self, connection: Connection, params: types.InitializeParams) -> None:
        self._editor = editor = Editor(connection, params)
        self._services = services = Services(editor)
        self._board = board = services.board
        self._jobs = services.jobs
        self._commands = Commands(services)
        self._resuming = Resuming(services, self._commands.delivery)
        self._background_tasks: set[asyncio.Task[Any]] = set()

        handle = connection.take_over
        handle(types.INITIALIZED, self._initialized)
        handle(types.TEXT_DOCUMENT_DID_OPEN, self._opened)
        handle(types.TEXT_DOCUMENT_DID_CHANGE, self._changed)
        handle(types.TEXT_DOCUMENT_DID_SAVE, self._saved)
        handle(types.TEXT_DOCUMENT_DID_CLOSE, self._closed)
        handle(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._settings_changed)
        handle(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._folders_changed)
        handle(types.WINDOW_WORK_DONE_PROGRESS_CANCEL, self._progress_cancelled)
        handle(types.TEXT_DOCUMENT_HOVER, lambda params: hover(params, board))
        handle(types.TEXT_DOCUMENT_CODE_LENS, self._code_lenses)
        handle(types.TEXT_DOCUMENT_CODE_ACTION, lambda params: code_actions(params, editor, board))
        handle("reflexion/key", lambda params: use_key(getattr(params, "key", None)))
        handle("reflexion/deleted", self._deleted)
        # pygls' own dispatch leaves a command running when its request is cancelled.
        handle(types.WORKSPACE_EXECUTE_COMMAND, self._execute)

    async def wind_down(self) -> None:
        self._resuming.leave()
        await self._jobs.close(ANSWER_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._services.engine.close(), ANSWER_SECONDS)

    def _initialized(self, params: object) -> None:
        if self._editor.client.can.configuration_registration:
            method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
            wanted = types.Registration(method, method, register_options={"section": SECTION})
            self._tell(types.CLIENT_REGISTER_CAPABILITY, types.RegistrationParams([wanted]))
        self._in_background(self._resuming.keep_looking())

    async def _execute(self, params: types.ExecuteCommandParams) -> object:
        await self._resuming.look()
        return await self._commands.execute(params)

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        self._put(Document(item.uri, item.text, item.version))
        if path := path_of(item.uri):  # Neovim may open a patched file only after it has saved it.
            self._commands.delivery.applied.follow_save(path)

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if params.content_changes:
            item, text = params.text_document, params.content_changes[-1].text
            self._put(Document(item.uri, text, item.version, typed_at=time.monotonic()))
            if path := path_of(item.uri):
                self._commands.delivery.applied.follow(path)

    def _put(self, document: Document) -> None:
        if path := path_of(document.uri):
            self._editor.documents.put(path, document)
            self._board.follow(path)

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self._editor.workspace.forget_settings()
        if path := path_of(params.text_document.uri):
            self._editor.documents.look_at_disk(path)
            self._commands.delivery.applied.follow_save(path)
            self._in_background(file_saved(self._services, path))

    def _deleted(self, params: object) -> None:
        if path := path_of(str(getattr(params, "uri", ""))):
            self._editor.documents.note_deleted(path, getattr(params, "unsaved", None) is True)

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            self._editor.documents.close(path, params.text_document.uri)
            self._board.follow(path)

    async def _code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        return await code_lenses(params, self._editor)

    def _settings_changed(self, params: types.DidChangeConfigurationParams) -> None:
        self._editor.workspace.settings_pushed(params.settings)
        if self._editor.client.can.lens_refresh:
            self._tell(types.WORKSPACE_CODE_LENS_REFRESH, None)

    def _folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        workspace = self._editor.workspace
        for folder in params.event.added:
            workspace.add_folder(folder.uri)
        if params.event.added:
            self._in_background(self._resuming.keep_looking())
        gone = [path for folder in params.event.removed if (path := path_of(folder.uri))]
        self._jobs.stop(lambda job: workspace.folder_of(job.target.root) in gone)
        self._commands.reviews.supersede(lambda target: workspace.folder_of(target.root) in gone)
        self._board.update(remove=lambda mark: workspace.folder_of(mark.pin.path) in gone)
        for path in gone:
            workspace.remove_folder(path)

    def _progress_cancelled(self, params: types.WorkDoneProgressCancelParams) -> None:
        self._jobs.stop(lambda job: job.progress.token == params.token)

    def _tell(self, method: str, params: object) -> None:
        """Send a request whose answer does not matter."""
        self._in_background(self._editor.client.ask(method, params, ANSWER_SECONDS))

    def _in_background(self, work: Coroutine[Any, Any, object]) -> None:
        # pygls never forgets the task of an async notification handler.
        task = asyncio.create_task(work)
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)
