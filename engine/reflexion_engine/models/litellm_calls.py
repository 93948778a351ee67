"""The calls to litellm, through its documented interface. Only the worker imports this."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from math import inf
from typing import Any

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

from reflexion_engine.models.base import (
    CallFailure,
    Completion,
    Endpoint,
    ModelFacts,
    Price,
    Prompt,
    Request,
)
from reflexion_engine.models.providers import is_ollama, provider_of
from reflexion_engine.models.responses import failure_in
from reflexion_engine.time_limits import POLL_SECONDS

_NO_TIMEOUT = 86_400  # The run's own time limit cancels the call.
_RESPONSE_BYTES = 2**16
_RESPONSE_BYTES_PER_TOKEN = 256
# litellm reports each of these endings as `stop`.
_CUT_OFF = ("length", "model_length", "model_context_window_exceeded")
_INTERRUPTED = ("insufficient_system_resource", "error", "network_error", "abort")
_OLLAMA_CUT_OFF = re.compile(r'"done_reason":\s*"length"')
_CONNECTION_ERRORS = ("ConnectError", "ConnectTimeout", "ClientConnectorError", "ProxyError")
_TAKE_A_CLIENT = ("anthropic", "gemini", "ollama", "openrouter")
"""Providers that take an HTTP client with each call. OpenAI's takes `aclient_session`."""

_responses: ContextVar[list[httpx.Response]] = ContextVar("responses")
"""The HTTP responses of the current call."""


class Litellm:
    def __init__(self) -> None:
        logging.disable()
        litellm.suppress_debug_info = True
        litellm.disable_hf_tokenizer_download = True
        litellm.disable_token_counter = True
        litellm.drop_params = True
        self._http = AsyncHTTPHandler(_NO_TIMEOUT, event_hooks={"response": [_note_response]})
        litellm.aclient_session = self._http.client

    async def describe(self, endpoint: Endpoint) -> ModelFacts | CallFailure:
        if is_ollama(endpoint.model):
            return ModelFacts(price=Price(0.0, 0.0))
        try:
            name, provider, found_key, _ = litellm.get_llm_provider(
                endpoint.model, api_base=endpoint.api_base, api_key=endpoint.key
            )
        except litellm.BadRequestError:
            return CallFailure("UnknownProvider", "")
        if not (endpoint.key or endpoint.api_base or found_key):
            # Other missing variables, as of the cloud platforms, have stand-ins in files or roles.
            missing = litellm.validate_environment(endpoint.model)["missing_keys"]
            if missing and all(v.endswith(("_API_KEY", "_API_TOKEN")) for v in missing):
                return CallFailure("NoKey", "", missing_variables=tuple(missing))
        entry = _listed(f"{provider}/{name}", endpoint.model, name)
        prices = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
        return ModelFacts(
            _whole(entry.get("max_input_tokens")),
            _whole(entry.get("max_output_tokens")),
            None if prices[0] is None or prices[1] is None else Price(prices[0], prices[1]),
            reasons=bool(entry.get("supports_reasoning")),
            retires=entry.get("deprecation_date"),
        )

    async def complete(self, request: Request) -> Completion | CallFailure:
        most_bytes = _RESPONSE_BYTES + _RESPONSE_BYTES_PER_TOKEN * request.reply_tokens
        responses: list[httpx.Response] = []
        _responses.set(responses)
        call = asyncio.create_task(litellm.acompletion(**self._arguments(request)))
        try:
            while not call.done():
                # litellm would read a response to its end, however long.
                if any(response.num_bytes_downloaded > most_bytes for response in responses):
                    return Completion(cut_off=True, completion_tokens=request.reply_tokens)
                await asyncio.wait([call], timeout=POLL_SECONDS)
        finally:
            call.cancel()
        response = responses[-1] if responses else None
        if error := call.exception():
            return _failure(error, response)
        return _completion(call.result(), response)

    def _arguments(self, request: Request) -> dict[str, Any]:
        """The arguments for litellm, without unset ones: a server may receive all of them."""
        endpoint = request.endpoint
        if is_ollama(endpoint.model):
            # For a listed model litellm makes no /api/show call, which ignores api_base at times.
            entry = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "mode": "chat"}
            provider = endpoint.model.partition("/")[0]
            litellm.model_cost.setdefault(endpoint.model, entry | {"litellm_provider": provider})
        limit_name = "max_completion_tokens" if request.new_limit_name else "max_tokens"
        arguments = {
            "model": endpoint.model,
            "messages": _messages(request.prompt, _cache_mark(endpoint.model)),
            "api_base": endpoint.api_base,
            "api_key": endpoint.key,
            limit_name: request.reply_tokens,
            "temperature": request.temperature,
            "num_ctx": request.ollama_window,
            "max_retries": 0,
            "timeout": _NO_TIMEOUT,
            "client": self._http if provider_of(endpoint.model) in _TAKE_A_CLIENT else None,
        }
        return {name: value for name, value in arguments.items() if value is not None}


async def _note_response(response: httpx.Response) -> None:
    _responses.get([]).append(response)


def _listed(*names: str) -> dict[str, Any]:
    """A model's entry in litellm's table. `get_model_info` would ask some providers' servers."""
    return next(filter(None, map(litellm.model_cost.get, names)), {})


def _cache_mark(model: str) -> dict[str, Any]:
    """What marks the end of a prefix to cache. Empty if the provider finds the prefix itself."""
    if provider_of(model) == "anthropic" or "claude" in model.lower():
        return {"cache_control": {"type": "ephemeral"}}
    if _listed(model.removeprefix("openai/")).get("supports_prompt_cache_breakpoint"):
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return {}


def _messages(prompt: Prompt, mark: dict[str, Any]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": m.role, "content": m.text} for m in prompt.messages]
    if not mark or not prompt.user:
        return messages
    start = prompt.user[: prompt.stable]
    rest = prompt.user[len(start) :]
    blocks = [{"type": "text", "text": start} | mark, {"type": "text", "text": rest}]
    if start.strip():
        first_question = next(message for message in messages if message["role"] == "user")
        first_question["content"] = blocks if rest.strip() else blocks[:1]
    # Writing to the cache costs extra, so the end is marked only once the conversation has grown.
    if prompt.later:
        messages[-1]["content"] = [{"type": "text", "text": messages[-1]["content"]} | mark]
    return messages


def _completion(result: Any, response: httpx.Response | None) -> Completion:
    usage = getattr(result, "usage", None)
    # A gateway's own figure first, which litellm passes on for some providers only.
    costs = (getattr(usage, "cost", None), result._hidden_params.get("response_cost") or None)
    spent = Completion(
        prompt_tokens=_whole(getattr(usage, "prompt_tokens", 0)) or 0,
        completion_tokens=_whole(getattr(usage, "completion_tokens", 0)) or 0,
        cost=next((float(c) for c in costs if isinstance(c, int | float) and 0 <= c < inf), None),
    )
    if not result.choices:
        return spent
    choice, body = result.choices[0], _body(response)
    endings = {choice.finish_reason, _field(choice, "native_finish_reason")}
    interruption = failure_in(body, 200, "", "Interrupted")
    if interruption or endings.intersection(_INTERRUPTED):
        unexplained = CallFailure("Interrupted", "it broke off its reply", status=503)
        return replace(spent, interruption=interruption or unexplained)
    refusal = _field(choice.message, "refusal")
    if not refusal and "content_filter" in endings:
        refusal = "its provider's content filter stopped the reply"
    reasoning = getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", 0)
    return replace(
        spent,
        text=choice.message.content or "",
        cut_off=bool(endings.intersection(_CUT_OFF) or _OLLAMA_CUT_OFF.search(body)),
        thought=bool(getattr(choice.message, "reasoning_content", None) or reasoning),
        refusal=refusal,
    )


def _field(part: object, name: str) -> str | None:
    """A text field of litellm's result, which it may have filed as particular to the provider."""
    particular = getattr(part, "provider_specific_fields", None) or {}
    value = getattr(part, name, None) or particular.get(name)
    return value if isinstance(value, str) else None


def _failure(error: BaseException, response: httpx.Response | None) -> CallFailure:
    name, causes = type(error).__name__, list(_causes(error))
    refusals = [cause.response for cause in causes if isinstance(cause, httpx.HTTPStatusError)]
    if response := response or next(reversed(refusals), None):
        wait = response.headers.get("retry-after", "")
        reported = failure_in(_body(response), response.status_code, wait, name)
        return reported or CallFailure("BadResponse", "its response is not a model's reply")
    if absent := [cause for cause in causes if isinstance(cause, ImportError)]:
        return CallFailure("ImportError", str(absent[-1]))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if kinds.isdisjoint(_CONNECTION_ERRORS):
        return CallFailure(name, str(error).partition("\nTraceback")[0])
    if "SSLCertVerificationError" in kinds:
        return CallFailure("UntrustedCertificate", str(causes[-1]))
    refused = "ConnectionRefusedError" in kinds
    return CallFailure("NoConnection", "connection refused" if refused else str(causes[-1]))


def _body(response: httpx.Response | None) -> str:
    try:
        return response.text if response else ""
    except httpx.ResponseNotRead:
        return ""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    met: list[BaseException] = []
    while error is not None and error not in met:
        met.append(error)
        yield error
        error = error.__cause__ or error.__context__


def _whole(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and value > 0 else None
