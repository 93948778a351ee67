"""Sends each call to the client that serves its model.

A new kind of client is a `ModelClient` in a file of its own, and an entry in `Clients.__init__`.
"""

from typing import get_args

from reflexion_engine.models.base import (
    CallFailure,
    CancelCheck,
    Completion,
    Endpoint,
    ModelClient,
    ModelFacts,
    Request,
)
from reflexion_engine.models.command import CommandClient
from reflexion_engine.models.editor import EditorClient, EditorModel
from reflexion_engine.models.hosted import HostedClient
from reflexion_engine.settings import COMMAND_MODEL, EDITOR_MODEL, Role, Settings


class Clients:
    """All the model clients, shared between runs. A model not named here is litellm's."""

    def __init__(self, editor: EditorModel | None = None) -> None:
        self._named: dict[str, ModelClient] = {
            COMMAND_MODEL: CommandClient(),
            EDITOR_MODEL: EditorClient(editor),
        }
        self._hosted = HostedClient()
        self._needs_loading = True

    def start(self, settings: Settings | None = None) -> None:
        """Begin loading litellm, without waiting for it, unless these settings never use it."""
        self._needs_loading = settings is None or any(
            settings.model_for(role) not in self._named for role in get_args(Role)
        )
        if self._needs_loading:
            self._hosted.start()

    def ready(self) -> bool:
        return not self._needs_loading or self._hosted.ready()

    def close(self) -> None:
        self._hosted.close()

    def describe(self, endpoint: Endpoint, check: CancelCheck) -> ModelFacts | CallFailure:
        return self._named.get(endpoint.model, self._hosted).describe(endpoint, check)

    def complete(self, request: Request, check: CancelCheck) -> Completion | CallFailure:
        return self._named.get(request.endpoint.model, self._hosted).complete(request, check)
