"""What a failed call means, and how to tell the user.

litellm's exception classes vary by provider, so the server's status and wording decide.
"""

import re
from typing import Literal

from reflexion_engine.findings import CheckSetting, EnterKey, Finding, NameModel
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

ANOTHER_MODEL = NameModel(another=True)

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
    """Whether an error with no status is about the context window, and not about a quota."""
    return bool(re.search(_OVERFLOW, message, re.I)) and not re.search(r"(?i)quota|\brate", message)


def explain(failure: CallFailure, endpoint: Endpoint) -> Finding:
    """What to tell the user of a failure that trying again did not or would not cure."""
    model, said = endpoint.model, _server_words(failure, endpoint)
    place = f" at {endpoint.api_base.partition('?')[0]}" if endpoint.api_base else ""
    key, address = EnterKey(key_variable(endpoint)), CheckSetting("api_base")
    match cause_of(failure):
        case "no_key":
            return Finding.of(f"No API key for {model}.", *map(EnterKey, failure.missing_variables))
        case "no_package":
            extra = "'reflexion-lsp[google]'" if "google" in failure.message.lower() else "it"
            return Finding(f"{model} needs a package that is missing ({said}). Install {extra}.")
        case "bad_key" | "denied" if endpoint.key == PLACEHOLDER_KEY:
            return Finding.of(f"{model}{place} needs an API key ({said}).", key)
        case "bad_key":
            return Finding.of(f"The API key for {model} was refused ({said}).", key)
        case "denied":
            check = "Check that your account and region may use it."
            return Finding.of(f"Access to {model} was denied ({said}). {check}", ANOTHER_MODEL)
        case "no_quota" if _LONG_QUOTA.search(failure.message):
            spent = f"The day's quota for {model} is used up ({said})."
            return Finding(f"{spent} Wait, or check its billing.")
        case "no_quota":
            return Finding(f"The account for {model} is out of credit ({said}). Check its billing.")
        case "unknown_provider":
            return Finding.of(
                f"The provider of the model {model} is unknown. Name it as provider/model: "
                "anthropic/NAME, ollama_chat/NAME, or openai/NAME for any compatible server.",
                CheckSetting("model"),
            )
        case "unknown_model":
            missing = f"The model {model} was not found{place} ({said})."
            if is_ollama(model):
                return Finding(f"{missing} Run `ollama pull {model.partition('/')[2]}`.")
            return Finding.of(missing, CheckSetting("model"), *([address] if place else []))
        case "certificate":
            return Finding(
                f"The certificate of {model}{place} is not trusted ({said}). If a proxy or your "
                "own authority signed it, set SSL_CERT_FILE to that authority's PEM file."
            )
        case "unreachable":
            unreachable = f"Cannot connect to {model}{place} ({said})."
            if is_ollama(model):
                return Finding.of(f"{unreachable} Start Ollama with `ollama serve`.", address)
            if place:
                return Finding.of(f"{unreachable} Start the server.", address)
            return Finding(f"{unreachable} Check the network.")
        case "overflow":
            overflow = f"Even a short prompt overflows the context window of {model} ({said})."
            return Finding.of(overflow, ANOTHER_MODEL)
        case "overloaded" | "faulty":
            wait = f"in {failure.retry_after:.0f} s" if failure.retry_after else "later"
            failing = f"{model}{place} keeps failing ({said}). Try again {wait}."
            return Finding.of(failing, *([address] if place else []))
    return Finding.of(f"{model}{place} refused the request ({said}).", CheckSetting("model"))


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
