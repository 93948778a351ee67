"""What a failed call means, and how to tell the user.

litellm's exception classes vary by provider, so the server's status and wording decide.
"""

import re
from typing import Literal

from reflexion_engine.models.base import CallFailure, Endpoint
from reflexion_engine.models.providers import PLACEHOLDER_KEY, is_ollama, key_variable
from reflexion_sandbox.secrets import clip, find_secrets, without_keys

Cause = Literal[
    "no_key",
    "no_package",
    "bad_key",
    "denied",
    "no_quota",
    "unknown_provider",
    "unknown_model",
    "certificate",
    "unreachable",
    "overflow",
    "temperature",
    "limit_name",
    "limit_size",
    "overloaded",
    "faulty",
    "refused",
]

_NO_QUOTA = re.compile(r"insufficient_quota|credit balance", re.I)
# Gemini words every limit as a quota. The names of the quotas tell which will pass in a minute.
_LONG_QUOTA = re.compile(r"\[[^\]]*PerDay|\blimit: 0\b")
_SHORT_QUOTA = re.compile(r"\[[^\]]*Per(Minute|Second)")
_OVERFLOW = (
    r"context[ _-]?(length|window|size|limit)|too many (input )?tokens|reduce the length"
    r"|(prompt|input|request|messages?)\b.{0,40}\b(too (long|large|big)|exceeds?)"
)
_BAD_REQUESTS: tuple[tuple[Cause, str], ...] = (
    ("overflow", _OVERFLOW),
    ("bad_key", "api key not valid|api_key_invalid"),
    ("temperature", "temperature"),
    ("limit_name", r"(unsupported|not supported).*max_completion_tokens"),
    ("limit_size", r"max_(completion_|output_|new_)?tokens"),
    ("unknown_model", r"model.{0,80}(not found|not exist)|(invalid|unknown|valid) model"),
)
_CLIENT_PREFIXES = re.compile(r"^((litellm\.)?\w+(Error|Exception)\s*[:-]\s*)+")


def cause_of(failure: CallFailure) -> Cause:
    status, message = failure.status, failure.message
    if failure.missing_variables:
        return "no_key"
    if failure.error == "UnknownProvider":
        return "unknown_provider"
    if failure.error == "ImportError":
        return "no_package"
    if failure.error == "UntrustedCertificate":
        return "certificate"
    if failure.error == "NoConnection":
        return "unreachable"
    will_pass = failure.retry_after is not None or _SHORT_QUOTA.search(message)
    is_spent = status == 402 or "exceeded your current quota" in message.lower()
    if (is_spent and not will_pass) or _NO_QUOTA.search(message) or _LONG_QUOTA.search(message):
        return "no_quota"
    if status == 403:
        return "denied"
    if status == 401 or failure.error == "AuthenticationError":
        return "bad_key"
    if status == 404:
        return "unknown_model"
    if status == 413 or failure.error == "ContextWindowExceededError":
        return "overflow"
    if status == 429 and "request too large" in message.lower():
        return "overflow"  # Larger than a minute's allowance, so no wait will do.
    if status in (402, 429, 503, 529):
        return "overloaded"
    if status in (408, 409) or (status or 0) > 500:
        return "faulty"
    for cause, pattern in _BAD_REQUESTS:
        if re.search(pattern, message, re.I):
            return cause
    rejected = 400 <= status < 500 if status else failure.error == "BadRequestError"
    return "refused" if rejected else "faulty"


def is_overflow(message: str) -> bool:
    """For a client that has only an error's words, where a quota can be exceeded too."""
    return bool(re.search(_OVERFLOW, message, re.I)) and not re.search(r"(?i)quota|\brate", message)


def explain(failure: CallFailure, endpoint: Endpoint) -> str:
    """One line with the remedy, for a failure that trying again did not or would not cure."""
    model, said = endpoint.model, _server_words(failure, endpoint)
    place = f" at {endpoint.api_base.partition('?')[0]}" if endpoint.api_base else ""
    match cause_of(failure):
        case "no_key":
            return f"No API key for {model}. Set {' and '.join(failure.missing_variables)}."
        case "no_package":
            extra = "'reflexion-lsp[google]'" if "google" in failure.message.lower() else "it"
            return f"{model} needs a package that is missing ({said}). Install {extra}."
        case "bad_key" | "denied" if endpoint.key == PLACEHOLDER_KEY:
            return f"{model}{place} needs an API key ({said}). Set {key_variable(endpoint)}."
        case "bad_key":
            return f"The API key for {model} was refused ({said}). Check {key_variable(endpoint)}."
        case "denied":
            return (
                f"Access to {model} was denied ({said}). "
                "Check that your account and region may use it, or choose another model."
            )
        case "no_quota" if _LONG_QUOTA.search(failure.message):
            return f"The day's quota for {model} is used up ({said}). Wait, or check its billing."
        case "no_quota":
            return f"The account for {model} is out of credit ({said}). Check its billing."
        case "unknown_provider":
            return (
                f"The provider of the model {model} is unknown. Name it as provider/model: "
                "anthropic/NAME, ollama_chat/NAME, or openai/NAME for any compatible server."
            )
        case "unknown_model" if is_ollama(model):
            name = model.partition("/")[2]
            return f"The model {model} was not found{place} ({said}). Run `ollama pull {name}`."
        case "unknown_model":
            return f"The model {model} was not found{place} ({said}). Check model and api_base."
        case "certificate":
            return (
                f"The certificate of {model}{place} is not trusted ({said}). If a proxy or your "
                "own authority signed it, set SSL_CERT_FILE to that authority's PEM file."
            )
        case "unreachable":
            start = "Start Ollama with `ollama serve`" if is_ollama(model) else "Start the server"
            remedy = f"{start}, or check api_base" if place or is_ollama(model) else ""
            return f"Cannot connect to {model}{place} ({said}). {remedy or 'Check the network'}."
        case "overflow":
            return (
                f"Even a short prompt overflows the context window of {model} ({said}). "
                "Give the model a larger window, or choose another."
            )
        case "overloaded" | "faulty":
            wait = f"in {failure.retry_after:.0f} s" if failure.retry_after else "later"
            return f"{model}{place} keeps failing ({said}). Try again {wait}, or check api_base."
        case _:
            return f"{model}{place} refused the request ({said}). Check the model's settings."


def quotable(said: str, limit: int = 160) -> str:
    """Another program's words as one short, printable line, with no secret and no full stop."""
    text = without_keys(said)
    for secret in [text[start:end] for _, start, end in find_secrets(text)]:
        text = text.replace(secret, "[redacted]")
    text = "".join(c if c.isprintable() else " " for c in text)
    return clip(_CLIENT_PREFIXES.sub("", " ".join(text.split())), limit).rstrip(".")


def _server_words(failure: CallFailure, endpoint: Endpoint) -> str:
    text = failure.message
    if endpoint.key and len(endpoint.key) > 3:
        text = text.replace(endpoint.key, "[redacted]")
    text = quotable(text) or failure.error
    return f"HTTP {failure.status}: {text}" if failure.status else text
