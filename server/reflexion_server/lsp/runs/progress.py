"""Standard `$/progress` for one job."""

import uuid

from lsprotocol import types

from reflexion_engine.time_limits import GLANCE_SECONDS
from reflexion_server.lsp.editor.client import Client


class Progress:
    def __init__(self, client: Client, token: types.ProgressToken | None) -> None:
        self.token = f"reflexion-{uuid.uuid4()}" if token is None else token
        self._client = client
        self._created = token is not None
        self._begun = False

    async def begin(self, title: str) -> None:
        if not self._created:
            if not self._client.can.progress:
                return
            params = types.WorkDoneProgressCreateParams(token=self.token)
            await self._client.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params, GLANCE_SECONDS)
        self._begun = True
        self._send(types.WorkDoneProgressBegin(title=title, cancellable=True))

    def report(self, message: str) -> None:
        self._send(types.WorkDoneProgressReport(message=message, cancellable=True))

    def end(self, message: str) -> None:
        self._send(types.WorkDoneProgressEnd(message=message))

    def _send(self, value: object) -> None:
        if self._begun:
            self._client.notify(types.PROGRESS, types.ProgressParams(token=self.token, value=value))
