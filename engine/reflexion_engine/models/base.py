"""What is asked of a model, and what comes back."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Protocol

CancelCheck = Callable[[], None]
"""A function that is called often during a wait, and raises to abandon the call."""

CHARACTERS_PER_TOKEN = 3
"""A low figure, since code runs at 3 to 4 and too many tokens is the safe error."""
_FRAMING_TOKENS = 16
_SPEAKERS = {"assistant": "=== You replied ===", "user": "=== The user answered ==="}


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Prompt:
    """A conversation. It only grows at its end, so that a provider can cache its start."""

    system: str
    user: str
    _: KW_ONLY
    later: tuple[Message, ...] = ()
    stable: int | None = None
    """How many characters of `user` other conversations of this run start with. None is all."""

    def then(self, reply: str, answer: str) -> "Prompt":
        """This conversation, the model's reply to it, and our answer to that."""
        # Providers refuse an empty message.
        turn = Message("assistant", reply.strip() or "(no reply)"), Message("user", answer)
        return replace(self, later=self.later + turn)

    def changed(self, change: Callable[[str], str]) -> "Prompt":
        """The conversation with `change` applied to every message."""
        user = change(self.user)
        later = tuple(Message(message.role, change(message.text)) for message in self.later)
        stable = self.stable and len(change(self.user[: self.stable]))
        return Prompt(change(self.system), user, later=later, stable=stable)

    @property
    def messages(self) -> tuple[Message, ...]:
        first = Message("system", self.system), Message("user", self.user)
        return tuple(message for message in first + self.later if message.text)

    @property
    def text(self) -> str:
        """The whole conversation, for the record and for a model that takes a single text."""
        first = f"{self.system}\n\n{self.user}" if self.system else self.user
        return first + "".join(f"\n\n{_SPEAKERS[m.role]}\n{m.text}" for m in self.later)

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + _FRAMING_TOKENS


@dataclass(frozen=True)
class Reply:
    text: str
    """The reply without the model's thinking."""
    cut_off: bool = False


@dataclass(frozen=True)
class Price:
    """USD for one token."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return self.prompt * prompt_tokens + self.completion * completion_tokens


@dataclass(frozen=True)
class ModelFacts:
    """What a client knows of a model. None where it does not."""

    window: int | None = None
    longest_reply: int | None = None
    price: Price | None = None
    reasons: bool = False
    retires: str | None = None
    """The day on which its provider withdraws it, as 2026-11-30."""


@dataclass(frozen=True)
class Endpoint:
    model: str
    api_base: str | None = None
    key: str | None = None
    command: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Endpoint({self.model!r})"


@dataclass(frozen=True)
class Request:
    endpoint: Endpoint
    prompt: Prompt
    reply_tokens: int
    temperature: float | None = None
    ollama_window: int | None = None
    new_limit_name: bool = False
    """Send the reply's limit as `max_completion_tokens`, which some servers insist on."""


@dataclass(frozen=True)
class CallFailure:
    error: str
    """The name of the exception's class, or our own name for the fault."""
    message: str
    status: int | None = None
    """The server's own HTTP status, or None if it did not answer."""
    retry_after: float | None = None
    missing_variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Completion:
    """A model's answer to one request. Token counts are 0 if the server gave none."""

    text: str = ""
    cut_off: bool = False
    thought: bool = False
    """The model reasoned in a field of its own, so an empty text is its real answer."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    refusal: str | None = None
    """Why the model or its provider's filter declined to answer."""
    interruption: CallFailure | None = None
    """The fault that ended the reply midway. The tokens so far are still billed."""


class ModelClient(Protocol):
    """Turns messages into a reply. `MeteredModel` adds limits, retries, the cache and the record.

    A `CallFailure` may be retried or adapted to. For any other fault, raise CannotRun.
    """

    def describe(self, endpoint: Endpoint, check: CancelCheck) -> ModelFacts | CallFailure:
        """What is known of the model without asking it."""

    def complete(self, request: Request, check: CancelCheck) -> Completion | CallFailure:
        """Makes exactly one request to the model."""


def estimate_tokens(text: str) -> int:
    """A text's size in tokens. A tokenizer would cost 40 MB and suit one provider only.

    A digit or a character outside ASCII is often a token by itself.
    """
    plain = len(text.encode("ascii", "ignore").translate(None, b"0123456789"))
    return -(-plain // CHARACTERS_PER_TOKEN) + len(text) - plain
