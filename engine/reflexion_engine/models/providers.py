"""Where a model's calls go and which key they carry, worked out without loading litellm."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import CheckSetting, EnterKey
from reflexion_engine.models.base import Endpoint
from reflexion_engine.settings import COMMAND_MODEL, EDITOR_MODEL, NO_MODEL, Role, Settings

OWN_KEY_VARIABLE = "REFLEXION_API_KEY"
PLACEHOLDER_KEY = "no-key-needed"
"""The key for a server of the user's own, since clients refuse to call without one."""
SUGGESTED = {
    "anthropic": "anthropic/claude-sonnet-5-5",
    "openai": "openai/gpt-6.2-sol",
    "gemini": "gemini/gemini-pro-latest",
    "deepseek": "deepseek/deepseek-v4-pro",
    "openrouter": "openrouter/deepseek/deepseek-v4-pro",
}
"""A model to offer for each provider. litellm's table lists each, with no day of retirement."""


@dataclass(frozen=True)
class _Provider:
    keys: tuple[str, ...]
    bases: tuple[str, ...] = ()
    bare_names: str = ""
    """Matches the names that litellm takes for this provider's without a prefix."""
    other_credentials: tuple[str, ...] = ()


# Any other provider works too. litellm then names the missing key, some seconds later.
_PROVIDERS = {
    "openai": _Provider(
        ("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE"), r"gpt-|chatgpt-|o\d\b"
    ),
    "anthropic": _Provider(
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
        "claude-",
        ("ANTHROPIC_AUTH_TOKEN",),
    ),
    "gemini": _Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GEMINI_API_BASE",)),
    "deepseek": _Provider(("DEEPSEEK_API_KEY",), ("DEEPSEEK_API_BASE",)),
    "groq": _Provider(("GROQ_API_KEY",), ("GROQ_API_BASE",)),
    "mistral": _Provider(("MISTRAL_API_KEY",), ("MISTRAL_API_BASE",)),
    "openrouter": _Provider(("OPENROUTER_API_KEY", "OR_API_KEY"), ("OPENROUTER_API_BASE",)),
    "xai": _Provider(("XAI_API_KEY",), ("XAI_API_BASE",)),
    "ollama": _Provider((), ("OLLAMA_API_BASE",)),
}
_UNLISTED = _Provider(())
_WITHOUT_PROVIDER = (NO_MODEL, COMMAND_MODEL, EDITOR_MODEL)


def endpoint_for(settings: Settings, role: Role) -> Endpoint:
    """A role's endpoint. `api_base` and REFLEXION_API_KEY go only to the main model's provider."""
    model = settings.model_for(role)
    if model in _WITHOUT_PROVIDER:
        return Endpoint(model, command=settings.model_command if model == COMMAND_MODEL else ())
    named = (settings.model, settings.model_for("actor"), model)
    main = next(name for name in named if name not in _WITHOUT_PROVIDER)
    name = provider_of(model)
    provider = _PROVIDERS.get(name, _UNLISTED)
    is_main = name in ("", provider_of(main))
    api_base = (settings.api_base if is_main else None) or _first_set(provider.bases)
    key = _first_set(((OWN_KEY_VARIABLE,) if is_main else ()) + provider.keys)
    if not key and api_base and provider.keys and not _first_set(provider.other_credentials):
        key = PLACEHOLDER_KEY
    return Endpoint(model, api_base, key)


def check_access(endpoint: Endpoint) -> None:
    """Raises CannotRun for what is sure to fail. It connects to nothing."""
    provider = _PROVIDERS.get(provider_of(endpoint.model), _UNLISTED)
    if provider.keys and not endpoint.key and not _first_set(provider.other_credentials):
        raise CannotRun(f"No API key for {endpoint.model}.", EnterKey(provider.keys[0]))
    if endpoint.key and not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise CannotRun(
            "The API key has characters that no key has.", EnterKey(key_variable(endpoint))
        )
    if endpoint.api_base and not _is_web_address(endpoint.api_base):
        raise CannotRun(
            "api_base is not an http or https URL, like http://localhost:8000/v1.",
            CheckSetting("api_base"),
        )
    if "@" in urlsplit(endpoint.api_base or "").netloc:
        raise CannotRun("api_base cannot hold a password.", EnterKey(OWN_KEY_VARIABLE))


def provider_of(model: str) -> str:
    """The provider's name, or nothing if the model's name does not tell."""
    prefix, slash, _ = model.partition("/")
    if slash:
        return "ollama" if prefix == "ollama_chat" else prefix
    known = (n for n, p in _PROVIDERS.items() if p.bare_names and re.match(p.bare_names, model))
    return next(known, "")


def is_ollama(model: str) -> bool:
    return provider_of(model) == "ollama"


def key_variable(endpoint: Endpoint) -> str:
    """The variable that the key came from, or should come from."""
    usual = _PROVIDERS.get(provider_of(endpoint.model), _UNLISTED).keys
    names = (OWN_KEY_VARIABLE, *usual)
    used = (name for name in names if endpoint.key and _first_set((name,)) == endpoint.key)
    return next(used, usual[0] if usual else OWN_KEY_VARIABLE)


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
