"""The editor's own language models, lent to the engine for `model = "editor"`."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import NameModel
from reflexion_engine.models.base import CallFailure
from reflexion_engine.time_limits import ANSWER_SECONDS, POLL_SECONDS
from reflexion_sandbox.secrets import clip
from reflexion_server.lsp.editor.client import Client

T = TypeVar("T")
_MOST_CHARACTERS_PER_TOKEN = 5
"""A generous size for a token. Editors take no limit on a reply, so the client cuts it off."""
_ANOTHER = NameModel(another=True)
_FAILURES = {
    "consent": "The editor's model may not be used until you allow it. Try again, and allow it.",
    "quota": "The editor's model is out of quota. It may be back later.",
    "missing": "The editor's model is not available. Its provider may want you to sign in.",
}


@dataclass(frozen=True)
class LentModel:
    id: str
    name: str
    vendor: str
    window: int | None
    chosen: bool


class EditorModels:
    """The language models that the editor lends.

    `window` and `reply` are for the engine's threads, and the rest for the event loop.
    """

    def __init__(self, client: Client) -> None:
        self.on_trial: str | None = None
        """The id of a model that is being tried, in place of the chosen one."""
        self._client = client
        self._loop = asyncio.get_running_loop()

    async def available(self) -> list[LentModel]:
        if not self._client.can.models:
            return []
        answer = await self._client.ask("reflexion/models", {}, ANSWER_SECONDS)
        return [
            LentModel(
                item["id"],
                str(item.get("name") or item["id"]),
                str(item.get("vendor") or "the editor"),
                item["window"] if type(item.get("window")) is int and item["window"] > 0 else None,
                item.get("chosen") is True,
            )
            for item in (answer if isinstance(answer, list) else ())
            if isinstance(item, dict) and isinstance(item.get("id"), str)
        ]

    def window(self, check: Callable[[], None]) -> int | None:
        return self._from_thread(self._current(), check).window

    def reply(
        self, messages: list[dict[str, str]], max_tokens: int, check: Callable[[], None]
    ) -> str | CallFailure:
        return self._from_thread(self._complete(messages, max_tokens), check)

    async def _current(self) -> LentModel:
        if not self._client.can.models:
            raise CannotRun("This editor lends no language models.", _ANOTHER)
        models = await self.available()
        for model in models:
            if model.id == self.on_trial if self.on_trial else model.chosen:
                return model
        # Code goes to no vendor that the user has not picked, unless there is nothing to pick.
        if len(models) == 1 and not self.on_trial:
            return models[0]
        raise CannotRun(
            "The editor's model is not chosen." if models else _FAILURES["missing"], _ANOTHER
        )

    async def _complete(self, messages: list[dict[str, str]], max_tokens: int) -> str | CallFailure:
        params = {
            "id": (await self._current()).id,
            "messages": messages,
            "max_characters": max_tokens * _MOST_CHARACTERS_PER_TOKEN,
        }
        answer = await self._client.ask("reflexion/complete", params, None)
        answer = answer if isinstance(answer, dict) else {}
        if isinstance(text := answer.get("text"), str):
            return text
        said = clip(str(answer.get("message") or "no answer came"), 160).rstrip(".")
        if answer.get("failure") == "busy":
            return CallFailure("Busy", said, HTTPStatus.TOO_MANY_REQUESTS.value)
        other = f"The editor's model failed ({said}). Try again, or choose another."
        raise CannotRun(_FAILURES.get(str(answer.get("failure")), other), _ANOTHER)

    def _from_thread(self, asking: Coroutine[Any, Any, T], check: Callable[[], None]) -> T:
        """Waits for the event loop's answer. `check` raises to stop, which cancels the request."""
        future = asyncio.run_coroutine_threadsafe(asking, self._loop)
        try:
            while not wait([future], POLL_SECONDS).done:
                check()
            return future.result()
        finally:
            future.cancel()
