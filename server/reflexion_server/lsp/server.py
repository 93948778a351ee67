"""A server's life: what it offers at `initialize`, and how it ends."""

from typing import TYPE_CHECKING

from lsprotocol import types

from reflexion_server.lsp.editor.connection import Connection

if TYPE_CHECKING:
    from reflexion_server.lsp.handlers import Handlers

_FEATURES = {
    types.TEXT_DOCUMENT_DID_OPEN: None,
    types.TEXT_DOCUMENT_DID_SAVE: None,
    types.TEXT_DOCUMENT_HOVER: None,
    types.TEXT_DOCUMENT_CODE_LENS: None,
    types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions(
        code_action_kinds=[types.CodeActionKind.QuickFix]
    ),
}
_VERBS = (
    "fix updateTests verify run cancel apply discard undo retry review chooseModel allow "
    "notes dismiss clear report why addTests portTests wrong marks clearMarks"
)


class Server:
    def __init__(self) -> None:
        self._connection = connection = Connection(on_initialized=self._start)
        self._handlers: Handlers | None = None
        self._shut_down = False
        connection.offer(_FEATURES, [f"reflexion.{verb}" for verb in _VERBS.split()])
        connection.before(types.SHUTDOWN, self._shutdown)
        connection.take_over(types.EXIT, lambda _: connection.stop(0 if self._shut_down else 1))

    async def serve(self, incoming: int, outgoing: int) -> int:
        try:
            return await self._connection.listen(incoming, outgoing)
        finally:
            await self._wind_down()

    def _start(self, params: types.InitializeParams) -> None:
        # Imported once `initialize` has been answered, while the client gets ready.
        from reflexion_server.lsp.handlers import Handlers

        self._handlers = self._handlers or Handlers(self._connection, params)

    async def _shutdown(self, params: object) -> None:
        self._shut_down = True
        await self._wind_down()

    async def _wind_down(self) -> None:
        if self._handlers:
            await self._handlers.wind_down()
