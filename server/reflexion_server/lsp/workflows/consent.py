"""The user's consent to testing a model's patches where nothing can contain them."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from reflexion_engine.store import files
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_server.lsp.editor.client import Client

log = logging.getLogger(__name__)
_VERSION = 1
_ANSWERS = {"Allow": True, "Don't allow": False}
_QUESTION = (
    "No sandbox works on this machine, so a model's patches would be tested in a copy of the "
    "project with your own rights, like any code you run. Allow that? Your answer is remembered."
)


class Consent:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.in_force = False
        """Whether consent was needed and given in this server, which later runs can assume."""

    async def obtain(self) -> bool:
        """Whether the user consents. It asks until an answer is stored."""
        answer = None
        with suppress(OSError):
            stored = files.read_record(_file(), _Stored, _VERSION)
            answer = stored.process_isolation if stored else None
        if answer is None and (answer := await self._ask()) is not None:
            try:
                files.write_record(_file(), _Stored(answer), _VERSION)
            except OSError as error:
                log.warning("The answer was not stored: %s", error)
        self.in_force = bool(answer)
        return self.in_force

    async def _ask(self) -> bool | None:
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Warning,
            message=_QUESTION,
            actions=[types.MessageActionItem(title=title) for title in _ANSWERS],
        )
        patience = None if self._client.can.questions else ANSWER_SECONDS
        choice = await self._client.ask(types.WINDOW_SHOW_MESSAGE_REQUEST, params, patience)
        return _ANSWERS.get(str(choice.get("title"))) if isinstance(choice, dict) else None


@dataclass(frozen=True)
class _Stored:
    process_isolation: bool


def _file() -> Path:
    return files.user_folder("state") / "consent.json"
