"""How large a prompt and a reply one model takes, corrected by what its server says."""

from dataclasses import dataclass

from reflexion_engine.models.base import (
    CHARACTERS_PER_TOKEN,
    Completion,
    Endpoint,
    ModelFacts,
    Price,
    Prompt,
    Request,
)
from reflexion_engine.models.failures import Cause
from reflexion_engine.models.providers import is_ollama, provider_of
from reflexion_engine.records import Usage
from reflexion_engine.settings import Settings

# Ollama's own default of 4,096 is less than a first prompt, and it truncates without a word.
_OLLAMA_WINDOW = 8192
_UNLISTED_WINDOW = 32_768
_USUAL_REPLY = 8192
"""A reply's usual limit in tokens. Only reasoning needs more, and some servers refuse more."""
_COMPLETION_PRICE_RATIO = 5
_SHORTEST_PROMPT = 1000
_SHORTEST_REPLY = 512
_MOST_CHARACTERS_PER_TOKEN = 6


@dataclass
class Fitting:
    """One model's sizes and options, kept for a run so that each refusal is met once."""

    facts: ModelFacts
    window: int
    characters: int
    reply_tokens: int
    longest_reply: int
    """What `reply_tokens` may grow to, if the model turns out to reason."""
    price: Price | None
    """The listed price, or else one worked out from the costs that the server reports."""
    takes_temperature: bool = True
    new_limit_name: bool = False

    @classmethod
    def of(cls, model: str, facts: ModelFacts, settings: Settings) -> "Fitting":
        usual = _OLLAMA_WINDOW if is_ollama(model) else facts.window or _UNLISTED_WINDOW
        window = settings.context_window or usual
        longest = min(settings.max_reply_tokens, facts.longest_reply or window)
        is_chosen = settings.max_reply_tokens != Settings.max_reply_tokens
        reply = longest if facts.reasons or is_chosen else min(longest, _USUAL_REPLY)
        # OpenRouter reports every cost, so the limit will hold from the second call.
        price = facts.price or (Price(0, 0) if provider_of(model) == "openrouter" else None)
        return cls(facts, window, _prompt_characters(window, reply), reply, longest, price)

    def room_for_reply(self, prompt: Prompt) -> int:
        return min(self.reply_tokens, max(self.window - prompt.tokens, self.window // 4, 1))

    def request(
        self, endpoint: Endpoint, prompt: Prompt, reply_tokens: int, temperature: float | None
    ) -> Request:
        return Request(
            endpoint,
            prompt,
            reply_tokens,
            temperature if self.takes_temperature else None,
            # Never corrected, because Ollama reloads the model when it changes.
            self.window if is_ollama(endpoint.model) else None,
            self.new_limit_name,
        )

    def adapt(self, cause: Cause, refused: Request) -> bool:
        """Whether something is left to change that may get the request accepted."""
        # Some servers count the reply's limit against the window, so an overflow lowers both.
        shorter_reply = min(max(refused.reply_tokens // 2, _SHORTEST_REPLY), self.reply_tokens)
        size = min(len(refused.prompt.text), self.characters)
        if cause == "overflow" and size > _SHORTEST_PROMPT:
            self.characters = size * 6 // 10
            self.reply_tokens = self.longest_reply = shorter_reply
        elif cause == "limit_size" and shorter_reply < refused.reply_tokens:
            self.reply_tokens = self.longest_reply = shorter_reply
        elif cause == "temperature" and refused.temperature is not None:
            self.takes_temperature = False
        elif cause == "limit_name" and not refused.new_limit_name:
            self.new_limit_name = True
        else:
            return False
        return True

    def adapt_to_reasoning(self, request: Request) -> bool:
        """Whether a reply that was all reasoning can be given more room."""
        if not request.reply_tokens == self.reply_tokens < self.longest_reply:
            return False
        self.reply_tokens = self.longest_reply
        return True

    def adapt_to_cost(self, usage: Usage) -> None:
        if self.facts.price is None and usage.cost is not None:
            unit = usage.cost / (
                usage.prompt_tokens + _COMPLETION_PRICE_RATIO * usage.completion_tokens
            )
            self.price = Price(unit, unit * _COMPLETION_PRICE_RATIO)

    def adapt_to_truncation(self, request: Request, completion: Completion) -> bool:
        """Whether Ollama read only part of the prompt, which shows in its token count alone."""
        read, prompt = completion.prompt_tokens, request.prompt
        if request.ollama_window is None or read < 128:
            return False
        # Ollama lowers the window to the model's own, which is a multiple of 1,024.
        filled_a_window = read >= self.window - 1 or (-read % 1024 <= 1 and read < prompt.tokens)
        if not filled_a_window and read * _MOST_CHARACTERS_PER_TOKEN >= len(prompt.text):
            return False
        fits = min(_prompt_characters(read, self.reply_tokens), len(prompt.text) * 3 // 4)
        self.characters = min(self.characters, max(fits, 2 * _SHORTEST_PROMPT))
        return True


def _prompt_characters(window: int, reply_tokens: int) -> int:
    return (window - min(reply_tokens, window // 4)) * CHARACTERS_PER_TOKEN
