"""Keeps secrets out of prompts, and puts them back in the edits that return."""

import os
import re

_SECRET_NAME = r"(?:secret|passw(?:or)?d|passphrase|pwd|credentials?)"
_KEY_NAME = r"(?:token|api_?key|access_?key|private_?key|auth|_key|dsn)"
_ASSIGNED = r"""\w{0,30}["'\]]{0,2}(?:\s*:\s*\w+)?\s*(?:==|[=:])\s*"""
_RANDOM = r"(?=[^\s'\"]{0,200}\d)(?=[^\s'\"]{0,200}[A-Za-z])"
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|\Z)",
        r"\b((?:sk|pk|rk)[-_](?=[\w-]*[\dA-Z])[\w-]{16,})",
        r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|npm_|pypi-|AIza)[\w-]{16,})",
        r"\b((?:AKIA|ASIA)[0-9A-Z]{16})\b",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
        r"://[^\s/:@'\"]*:([^\s/@'\"{}]{4,})@",
        rf"\b(?:Bearer|Basic) ({_RANDOM}[\w.+/=~-]{{12,}})",
        rf"""(?i){_SECRET_NAME}{_ASSIGNED}[bru]?["']([^\s"'{{}}][^"'{{}}\n]{{5,200}})["']""",
        rf"""(?i){_KEY_NAME}{_ASSIGNED}[bru]?["']({_RANDOM}[^\s"'{{}}]{{10,}})["']""",
        rf"(?i)(?:{_SECRET_NAME}|{_KEY_NAME})\w{{0,30}}[=:] ?"
        rf"({_RANDOM}[\w+/=-]{{10,}})(?![\w.(\[])",
    )
]
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\[secret-(\d+)\]")
_SHORTEST_VALUE = 8


class Redactor:
    """A secret keeps its number for the whole run, so that equal values still look equal."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._from_environment = [
            value
            for name, value in sorted(os.environ.items())
            if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_VALUE and value[0] != "/"
        ]

    def hide(self, text: str) -> str:
        found = [value for value in self._from_environment if value in text]
        found += [match[1] for pattern in _PATTERNS for match in pattern.finditer(text)]
        for secret in found:
            if secret not in self._secrets and not _PLACEHOLDER.search(secret):
                self._secrets.append(secret)
        for secret in sorted(self._secrets, key=len, reverse=True):
            placeholder = f"[secret-{self._secrets.index(secret) + 1}]"
            # A password that is a plain word, such as "password", is hidden as a value only.
            quoted = rf"(?<=[\"':]){re.escape(secret)}(?=[\"'@])"
            plain = secret.replace("_", "").isalpha() and len(secret) < 16
            text = re.sub(quoted, placeholder, text) if plain else text.replace(secret, placeholder)
        return text

    def restore(self, text: str) -> str:
        def secret(match: re.Match[str]) -> str:
            number = int(match[1])
            return self._secrets[number - 1] if 0 < number <= len(self._secrets) else match[0]

        return _PLACEHOLDER.sub(secret, text)
