"""`model = "editor"`: the editor's own language model, which a front end lends to the session."""

import re
from typing import Protocol

from reflexion_engine.errors import CannotRun
from reflexion_engine.models.base import (
    CallFailure,
    CancelCheck,
    Completion,
    Endpoint,
    ModelFacts,
    Request,
)
from reflexion_engine.models.failures import ANOTHER_MODEL, is_overflow


class EditorModel(Protocol):
    """An editor's model, called from a run's thread. Either method may raise CannotRun."""

    def window(self, check: CancelCheck) -> int | None:
        """The most tokens that the model takes in, if the editor knows."""

    def reply(
        self, messages: list[dict[str, str]], max_tokens: int, check: CancelCheck
    ) -> str | CallFailure:
        """Each message has a `role` (system, user or assistant) and a `content`.

        A failure that may pass is returned, and the call is then tried again.
        """


class EditorClient:
    def __init__(self, model: EditorModel | None) -> None:
        self._model = model

    def describe(self, endpoint: Endpoint, check: CancelCheck) -> ModelFacts:
        return ModelFacts(window=self._lent().window(check))

    def complete(self, request: Request, check: CancelCheck) -> Completion | CallFailure:
        messages = [{"role": m.role, "content": m.text} for m in request.prompt.messages]
        try:
            text = self._lent().reply(messages, request.reply_tokens, check)
        except CannotRun as error:
            if is_overflow(str(error)):
                return CallFailure("Overflow", str(error))
            raise
        if isinstance(text, CallFailure):
            return text
        return Completion(text, cut_off=_breaks_off(text))

    def _lent(self) -> EditorModel:
        if self._model is None:
            raise CannotRun(
                'model = "editor" works only inside an editor that lends its language models, '
                "such as VS Code.",
                ANOTHER_MODEL,
            )
        return self._model


def _breaks_off(text: str) -> bool:
    """Whether the reply leaves a block open, since an editor does not say why a reply ended."""
    opened, closed = (len(re.findall(rf"(?m)^{sign}{{5,9}} ?[A-Z]", text)) for sign in "<>")
    return opened > closed if opened else len(re.findall(r"(?m)^```", text)) % 2 == 1
