"""Finding secrets in text and in the environment, and shortening text without splitting one."""

import os
from collections.abc import Iterable
from functools import lru_cache

from reflexion_sandbox.guest.secrets.finder import Found, clip, find_secrets
from reflexion_sandbox.guest.secrets.signs import is_secret_value, looks_random, strength

__all__ = [
    "Found",
    "clip",
    "environment_secrets",
    "find_secrets",
    "is_secret_variable",
    "looks_random",
    "without_keys",
]

_SHORTEST_REAL_KEY = 16
"""The length from which a key counts as real. A dummy such as `test` is also an ordinary word."""


def is_secret_variable(name: str, value: str) -> bool:
    """Whether a variable may hold a secret or lead to one. It errs towards yes."""
    return bool((name != "PWD" and strength(name, described=True)) or _secrets_in(name, value))


def environment_secrets(others: Iterable[tuple[str, str]] = ()) -> list[str]:
    """The secrets in this process's variables and in the `others`, the longest first."""
    variables = (*os.environ.items(), *others)
    found = {secret for name, value in variables for secret in _secrets_in(name, value)}
    return sorted(found, key=lambda secret: (-len(secret), secret))


def without_keys(text: str) -> str:
    """The text with the secrets of the user's environment redacted, for storing or showing."""
    for secret in environment_secrets():
        if len(secret) >= _SHORTEST_REAL_KEY:
            text = text.replace(secret, "[redacted]")
    return text


@lru_cache(maxsize=1024)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    value = value.strip()
    if name not in ("PWD", "OLDPWD") and is_secret_value(value, strength(name), name):
        return (value,)
    return tuple(value[start:end] for _, start, end in find_secrets(value, is_python=False))
