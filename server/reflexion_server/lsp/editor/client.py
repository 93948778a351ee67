"""What the client can do, and how to tell or ask it something."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lsprotocol import types
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol

from reflexion_server.lsp.editor.messages import Level, Notification

_MESSAGE_TYPES = {
    "info": types.MessageType.Info,
    "warning": types.MessageType.Warning,
    "error": types.MessageType.Error,
}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LINK = re.compile(r"\]\((?=[a-z][\w+.-]*:)", re.IGNORECASE)


@dataclass(frozen=True)
class Abilities:
    """What the client declared that it can do."""

    review: bool
    previews: bool
    dialogs: bool
    models: bool
    settings: bool
    keys: bool
    status: bool
    progress: bool
    apply_edit: bool
    document_changes: bool
    create_files: bool
    delete_files: bool
    configuration: bool
    configuration_registration: bool
    lens_refresh: bool
    questions: bool
    show_document: bool
    breaks_at_lone_cr: bool

    @classmethod
    def of(cls, params: types.InitializeParams) -> "Abilities":
        def has(name: str) -> bool:
            return bool(get_capability(params.capabilities, name))

        experimental = params.capabilities.experimental
        ours = experimental.get("reflexion") if isinstance(experimental, dict) else None
        flags = ours if isinstance(ours, dict) else {}
        review = flags.get("review") is True
        edits = "workspace.workspace_edit.resource_operations"
        operations = get_capability(params.capabilities, edits) or ()
        return cls(
            review=review,
            previews=review and flags.get("previews") is True,
            dialogs=flags.get("dialogs") is True,
            models=flags.get("models") is True,
            settings=flags.get("settings") is True,
            keys=flags.get("keys") is True,
            status=flags.get("status") is True,
            progress=has("window.work_done_progress") and flags.get("progress") is not False,
            apply_edit=review or has("workspace.apply_edit"),
            document_changes=review or has("workspace.workspace_edit.document_changes"),
            create_files=review or "create" in operations,
            delete_files=review or "delete" in operations,
            configuration=has("workspace.configuration"),
            configuration_registration=has(
                "workspace.did_change_configuration.dynamic_registration"
            ),
            lens_refresh=has("workspace.code_lens.refresh_support"),
            questions=has("window.show_message"),
            show_document=has("window.show_document.support"),
            breaks_at_lone_cr=not (params.client_info and params.client_info.name == "Neovim"),
        )


class Client:
    def __init__(self, protocol: LanguageServerProtocol, can: Abilities, encoding: str) -> None:
        self.can = can
        self._encoding = encoding
        self._protocol = protocol

    def say(self, level: Level, text: str) -> None:
        if level != "quiet":
            params = types.ShowMessageParams(type=_MESSAGE_TYPES[level], message=one_line(text))
            self.notify(types.WINDOW_SHOW_MESSAGE, params)

    def log(self, text: str) -> None:
        params = types.LogMessageParams(type=types.MessageType.Info, message=printable(text))
        self.notify(types.WINDOW_LOG_MESSAGE, params)

    def send(self, notification: Notification) -> None:
        self.notify(notification.method, notification)

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, params)

    async def ask(self, method: str, params: object, seconds: float | None) -> Any:
        """The client's answer as JSON, or None if it is an error or comes too late."""
        request = str(uuid.uuid4())
        try:
            asking = self._protocol.send_request_async(method, params, request)
            return await asyncio.wait_for(asking, seconds)
        except (JsonRpcException, TimeoutError):
            return None
        except asyncio.CancelledError:
            self.notify(types.CANCEL_REQUEST, types.CancelParams(id=request))
            raise

    async def pick(self, title: str, items: Sequence[tuple[str, str]]) -> int | None:
        """The index of the chosen label and detail, or None if the user backed out."""
        rows = [{"label": one_line(label), "detail": one_line(detail)} for label, detail in items]
        answer = await self.ask("reflexion/pick", {"title": one_line(title), "items": rows}, None)
        return answer if type(answer) is int and 0 <= answer < len(items) else None

    async def input(
        self, title: str, prompt: str, value: str = "", secret: bool = False
    ) -> str | None:
        params = {"title": title, "prompt": one_line(prompt), "value": value, "secret": secret}
        answer = await self.ask("reflexion/input", params, None)
        return answer.strip() if isinstance(answer, str) else None

    def width(self, text: str) -> int:
        """The text's length in the client's columns."""
        if self._encoding == types.PositionEncodingKind.Utf8:
            return len(text.encode("utf-8", "replace"))
        if self._encoding == types.PositionEncodingKind.Utf16:
            return len(text.encode("utf-16-le", "surrogatepass")) // 2
        return len(text)


def printable(text: str) -> str:
    """The text without control characters, or lone surrogates, which some JSON readers reject."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """The text for a notification, with no `[a](command:b)`, which VS Code makes a live link."""
    return _LINK.sub("] (", printable(" ".join(text.split())))
