"""The one way to ask a model: cache, limits, retries and usage, for one run."""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from threading import Event

from reflexion_engine.errors import CannotRun, LimitReached
from reflexion_engine.events import Emit, ModelReplied, WarningRaised
from reflexion_engine.findings import CheckSetting, InTerminal, RaiseLimit
from reflexion_engine.models.base import (
    CallFailure,
    Completion,
    Endpoint,
    ModelClient,
    Prompt,
    Reply,
    Request,
    estimate_tokens,
)
from reflexion_engine.models.budget import Budget
from reflexion_engine.models.cache import ReplyCache
from reflexion_engine.models.failures import ANOTHER_MODEL, Cause, cause_of, explain, quotable
from reflexion_engine.models.fitting import Fitting
from reflexion_engine.models.providers import check_access, endpoint_for
from reflexion_engine.models.thinking import strip_thinking
from reflexion_engine.records import Usage
from reflexion_engine.settings import Role, Settings
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.secrets import without_keys

Build = Callable[[int], Prompt]
"""Makes a prompt of at most so many characters."""

_RETRY_PAUSES: dict[Cause, tuple[float, ...]] = {
    "faulty": (0.5, 1, 2),
    "overloaded": (0.5, 1, 2, 4, 8, 16, 32),  # Limits on rate are counted by the minute.
}
_JITTER = 1.25
_UNNOTICED_PAUSE = 3.0
_LONGEST_PAUSE = 120.0
_MOST_ADAPTATIONS = 6
_EMPTY = CallFailure("EmptyReply", "its replies are empty")
_ALL_REASONING = CallFailure("AllReasoning", "")
_CONNECTION_TEST_SECONDS = 60.0


class _NoRoomToAnswer(LimitReached):
    """The model's reasoning took the whole reply."""


class MeteredModel:
    """One run's access to its models."""

    def __init__(
        self,
        client: ModelClient,
        settings: Settings,
        budget: Budget,
        emit: Emit,
        cancel: Event,
        *,
        root: Path,
        fresh: bool,
    ) -> None:
        self._client = client
        self._settings = settings
        self._budget = budget
        self._emit = emit
        self._cancel = cancel
        self._cache = ReplyCache(root, enabled=settings.cache, fresh=fresh)
        self._fittings: dict[str, Fitting] = {}
        self._warned: set[str] = set()

    def ask(self, role: Role, build: Build) -> Reply:
        """The role's reply, or CannotRun, LimitReached or Cancelled. `build` may run often."""
        self._check()
        settings, endpoint = self._settings, endpoint_for(self._settings, role)
        model = endpoint.model
        # The key is the prompt at its first size, so that a replay need not repeat an overflow.
        prompt = build(self._first_room(endpoint))
        place = endpoint.command or endpoint.api_base
        key = self._cache.key(role, model, place, settings.temperature_for(role), prompt.text)
        if reply := self._cache.reply(key):
            shown = without_keys(prompt.text)
            self._emit(ModelReplied(role, model, shown, reply.text, Usage(), cached=True))
            return reply
        reply = self._ask_until_answered(role, endpoint, build)
        self._cache.add(key, reply, model, self._fitting(endpoint).facts)
        return reply

    def room(self, role: Role) -> int:
        """The characters that a prompt may have now. An overflow lowers it."""
        endpoint = endpoint_for(self._settings, role)
        known = self._fittings.get(endpoint.model)
        return known.characters if known else self._first_room(endpoint)

    def settle(self, fixed: bool) -> None:
        """Caches the run's replies if it ended fixed, and otherwise forgets them."""
        self._cache.settle(fixed)

    def _first_room(self, endpoint: Endpoint) -> int:
        cached = None if endpoint.model in self._fittings else self._cache.facts(endpoint.model)
        facts = cached or self._fitting(endpoint).facts
        return Fitting.of(endpoint.model, facts, self._settings).characters

    def _fitting(self, endpoint: Endpoint) -> Fitting:
        if endpoint.model not in self._fittings:
            check_access(endpoint)
            facts = self._client.describe(endpoint, self._check)
            if isinstance(facts, CallFailure):
                raise CannotRun(explain(facts, endpoint))
            if facts.retires and facts.retires <= date.today().isoformat():
                self._warn(
                    f"{endpoint.model} was due to be retired on {facts.retires}. "
                    "If it fails, choose a current model."
                )
            self._fittings[endpoint.model] = Fitting.of(endpoint.model, facts, self._settings)
        return self._fittings[endpoint.model]

    def _ask_until_answered(self, role: Role, endpoint: Endpoint, build: Build) -> Reply:
        fitting = self._fitting(endpoint)
        pauses = {cause: iter(seconds) for cause, seconds in _RETRY_PAUSES.items()}
        adaptations = 0
        while True:
            request = self._request(role, endpoint, build(fitting.characters))
            answer = self._call(role, request)
            if isinstance(answer, Reply):
                return answer
            cause = cause_of(answer)
            if answer is _ALL_REASONING:
                if not fitting.adapt_to_reasoning(request):
                    raise self._no_room(request)
            elif cause in pauses and (pause := next(pauses[cause], None)):
                self._wait(pause * random.uniform(1, _JITTER), answer, endpoint)
            elif adaptations < _MOST_ADAPTATIONS and fitting.adapt(cause, request):
                adaptations += 1
                if cause == "temperature":
                    self._warn(f"{endpoint.model} takes no temperature, so none is sent.")
            else:
                raise CannotRun(explain(answer, endpoint))

    def _request(self, role: Role, endpoint: Endpoint, prompt: Prompt) -> Request:
        fitting = self._fitting(endpoint)
        prompt = prompt.changed(_sendable)
        room = fitting.room_for_reply(prompt)
        reply_tokens = self._budget.allow_call(prompt.tokens, room, fitting.price)
        return fitting.request(endpoint, prompt, reply_tokens, self._settings.temperature_for(role))

    def _call(self, role: Role, request: Request) -> Reply | CallFailure:
        model = request.endpoint.model
        try:
            answer = self._client.complete(request, self._check)
        except (Cancelled, LimitReached):
            # The provider has the prompt by now, and may well bill for it.
            self._record(role, request, Completion())
            raise
        if isinstance(answer, CallFailure):
            return answer
        reply = self._record(role, request, answer)
        if answer.interruption:
            return answer.interruption
        if answer.refusal:
            raise CannotRun(
                f"{model} declined to answer ({quotable(answer.refusal)}).",
                InTerminal("See what was sent with `reflexion show --prompts`."),
                ANOTHER_MODEL,
            )
        if answer.cut_off and not reply.text.strip() and (answer.thought or answer.text.strip()):
            return _ALL_REASONING
        if self._fitting(request.endpoint).adapt_to_truncation(request, answer):
            self._warn(
                f"Ollama truncated the prompt to fit the context window of {model}. "
                "Later prompts are shorter. Set context_window to what the model supports."
            )
        return reply if answer.text.strip() or answer.cut_off or answer.thought else _EMPTY

    def _record(self, role: Role, request: Request, completion: Completion) -> Reply:
        prompt_tokens = completion.prompt_tokens or request.prompt.tokens
        reply_tokens = completion.completion_tokens or estimate_tokens(completion.text)
        fitting, cost = self._fitting(request.endpoint), completion.cost
        if cost is None and fitting.facts.price:
            cost = fitting.facts.price.of(prompt_tokens, reply_tokens)
        usage = Usage(1, prompt_tokens, reply_tokens, cost)
        fitting.adapt_to_cost(usage)
        reply = Reply(strip_thinking(without_keys(completion.text)), completion.cut_off)
        model, prompt = request.endpoint.model, request.prompt.text
        self._emit(ModelReplied(role, model, prompt, reply.text, usage))
        self._budget.spend(usage)
        return reply

    def _no_room(self, request: Request) -> _NoRoomToAnswer:
        given, fitting = request.reply_tokens, self._fitting(request.endpoint)
        spent = f"{request.endpoint.model} spent all {given:,} tokens of its reply on reasoning."
        if given < fitting.room_for_reply(request.prompt):
            left = f"{spent} That was all that max_tokens and max_cost left."
            return _NoRoomToAnswer(left, RaiseLimit("max_tokens"), RaiseLimit("max_cost"))
        if given < self._settings.max_reply_tokens:
            return _NoRoomToAnswer(spent, CheckSetting("context_window"), ANOTHER_MODEL)
        return _NoRoomToAnswer(spent, RaiseLimit("max_reply_tokens"))

    def _wait(self, pause: float, failure: CallFailure, endpoint: Endpoint) -> None:
        asked = failure.retry_after or 0
        seconds = max(pause, asked)
        if seconds > min(_LONGEST_PAUSE, self._budget.seconds_left()):
            raise CannotRun(explain(failure, endpoint))
        if asked > _UNNOTICED_PAUSE:
            self._warn(f"{endpoint.model} is busy. Waiting {asked:.0f} s, as its server asks.")
        elif pause > _UNNOTICED_PAUSE:
            self._warn(f"{endpoint.model} is overloaded. Trying again for about a minute.")
        self._cancel.wait(seconds)
        self._check()

    def _check(self) -> None:
        if self._cancel.is_set():
            raise Cancelled
        self._budget.check_time()

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(WarningRaised(text))


def try_model(client: ModelClient, settings: Settings, cancel: Event, role: Role = "actor") -> None:
    """Ask the role's model one tiny question. Raises CannotRun with the remedy, or Cancelled."""
    brief = replace(settings, cache=False, max_reply_tokens=16, timeout=_CONNECTION_TEST_SECONDS)
    budget = Budget(brief, lambda event: None)
    model = MeteredModel(client, brief, budget, lambda event: None, cancel, root=Path(), fresh=True)
    try:
        with suppress(_NoRoomToAnswer):  # It did answer, in its way.
            model.ask(role, lambda room: Prompt("This is a connection test.", "Say OK."))
    except LimitReached as error:
        if budget.seconds_left():
            raise CannotRun(error.finding) from None
        silent = f"{settings.model_for(role)} did not answer in {_CONNECTION_TEST_SECONDS:g} s."
        raise CannotRun(silent, CheckSetting("model")) from None


def _sendable(text: str) -> str:
    """The text without keys, and without the lone surrogates that stand for undecodable bytes."""
    return without_keys(text).encode("utf-8", "replace").decode()
