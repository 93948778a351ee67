"""What one run may spend. Each limit is checked before the spending, not after."""

import time

from reflexion_engine.errors import LimitReached
from reflexion_engine.events import Emit, WarningRaised
from reflexion_engine.findings import RaiseLimit
from reflexion_engine.models.base import Price
from reflexion_engine.phrase import count
from reflexion_engine.records import Usage
from reflexion_engine.settings import Settings

_NEAR = 0.8
_SHORTEST_USEFUL_REPLY = 64


class Budget:
    """What a run has spent in time, trials, calls, tokens and money."""

    def __init__(self, settings: Settings, emit: Emit) -> None:
        self.usage = Usage()
        self.trials = 0
        self._settings = settings
        self._emit = emit
        self._started = time.monotonic()
        # The total in `usage` is unknown once one call has no price, but the others still count.
        self._known_cost = 0.0
        self._warned: set[str] = set()

    def seconds_left(self) -> float:
        return max(self._settings.timeout - (time.monotonic() - self._started), 0.0)

    def check_time(self) -> None:
        limit, left = self._settings.timeout, self.seconds_left()
        if left <= 0:
            raise _reached(f"The time limit of {limit:g} s was reached", "timeout")
        self._warn_if_near("timeout", limit - left, limit, f"{limit - left:.0f} of {limit:g} s")

    def start_trial(self) -> None:
        self.check_time()
        limit = self._settings.max_trials
        if self.trials >= limit:
            raise _reached(f"The limit of {count(limit, 'trial')} was reached", "max_trials")
        self.trials += 1
        if self.trials == limit > 1:
            self._warn("max_trials", f"Trial {limit} of {limit} is the last (max_trials).")

    def refund_trial(self) -> None:
        """Takes back a trial that succeeded, since only failed attempts count."""
        self.trials -= 1

    def calls_left(self) -> int:
        return self._settings.max_calls - self.usage.calls

    def allow_call(self, prompt_tokens: int, reply_tokens: int, price: Price | None) -> int:
        """The longest reply, up to `reply_tokens`, that keeps this call within every limit."""
        self.check_time()
        settings = self._settings
        if self.usage.calls >= settings.max_calls:
            calls = count(settings.max_calls, "model call")
            raise _reached(f"The limit of {calls} was reached", "max_calls")
        shortest = min(reply_tokens, _SHORTEST_USEFUL_REPLY)
        reply_tokens = min(reply_tokens, settings.max_tokens - self.usage.tokens - prompt_tokens)
        if reply_tokens < shortest:
            raise _reached(
                f"The next call would pass the limit of {settings.max_tokens:,} tokens: "
                f"{self.usage.tokens:,} are spent, and it needs about {prompt_tokens + shortest:,}",
                "max_tokens",
            )
        if price is None:
            if settings.max_cost != Settings.max_cost:
                self._warn(
                    "price",
                    "The model's price is unknown, so max_cost cannot hold. "
                    "The limits on tokens and calls still do.",
                )
            return reply_tokens
        money_left = max(settings.max_cost - self._known_cost, 0.0)
        if price.of(prompt_tokens, shortest) > money_left:
            raise _reached(
                f"The next call would pass the cost limit of ${settings.max_cost:g}: "
                f"${self._known_cost:.4f} is spent",
                "max_cost",
            )
        if price.completion:
            affordable = (money_left - price.of(prompt_tokens, 0)) / price.completion
            reply_tokens = int(min(reply_tokens, affordable))
        return reply_tokens

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._known_cost += usage.cost or 0.0
        calls, tokens, cost = self.usage.calls, self.usage.tokens, self._known_cost
        most_calls, most_tokens = self._settings.max_calls, self._settings.max_tokens
        most_cost = self._settings.max_cost
        self._warn_if_near("max_calls", calls, most_calls, f"{calls} of {most_calls} model calls")
        self._warn_if_near(
            "max_tokens", tokens, most_tokens, f"{tokens:,} of {most_tokens:,} tokens"
        )
        self._warn_if_near("max_cost", cost, most_cost, f"${cost:.4f} of ${most_cost:g}")

    def _warn_if_near(self, setting: str, spent: float, limit: float, words: str) -> None:
        if _NEAR * limit <= spent < limit:
            self._warn(setting, f"Nearing a limit: {words} used ({setting}).")

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._emit(WarningRaised(text))


def _reached(what: str, setting: str) -> LimitReached:
    return LimitReached(f"{what}.", RaiseLimit(setting))
