"""Replaces secrets with placeholders, and puts them back in the edits that a model returns."""

import re
from collections.abc import Callable, Iterable

from reflexion_engine.hiding.known import KnownSecrets, Span, is_a_word
from reflexion_sandbox.secrets import environment_secrets, find_secrets, looks_random

PLACEHOLDER = re.compile(r"\[secret-\d+\]")
_FILE_OR_TEST = re.compile(r"(?<![\w./-])[\w./-]+\.py\b(?:::\w+)*")


class Redactor:
    """Hides the secrets of one run.

    A secret keeps its number, so that equal values still look equal. Once met, it is also hidden
    where nothing marks it as one, and so are pieces of it.
    """

    def __init__(
        self,
        is_ordinary: Callable[[str], bool] = lambda word: False,
        look_up: Callable[[str], Iterable[str]] = lambda text: (),
    ) -> None:
        """`is_ordinary` tells a password that is also an everyday word or number, as `postgres`.
        `look_up` gives the secrets from which the values in a text may come."""
        self._is_ordinary, self._look_up = is_ordinary, look_up
        self._known = KnownSecrets()
        self._placeholders: dict[str, str] = {}
        self._secrets: dict[str, str] = {}
        self._marked: dict[tuple[str, bool | None], list[Span]] = {}
        self.remember(environment_secrets())

    def remember(self, secrets: Iterable[str]) -> None:
        for line in (line for secret in secrets for line in secret.splitlines()):
            if self._is_private(line):
                self._known.add(line)

    def learn(self, text: str, path: str | None = None) -> None:
        """Note the secrets of a text, of which only a part may be shown."""
        self._find(text, path)

    def hide(self, text: str, path: str | None = None) -> str:
        """The text with placeholders for its secrets, and with the same line numbers.

        Give `path` if the text is that file's.
        """
        spans = self._find(text, path)
        spans = spans + [(a, b) for a, b in self._known.spans(text) if self._is_private(text[a:b])]
        if not spans:
            return text
        placeholders = [match.span() for match in PLACEHOLDER.finditer(text)]
        # Front ends act on the names of files and tests, which are public anyway.
        names = [match.span() for match in _FILE_OR_TEST.finditer(text)]
        spans = [
            (start, end)
            for start, end in spans
            if not any(start < last and first < end for first, last in placeholders)
            if looks_random(text[start:end]) or not any(a <= start < end <= b for a, b in names)
        ]
        parts, position = [], 0
        for start, end in _merged(spans):
            parts += [text[position:start], self._placeholder(text[start:end])]
            position = end
        return "".join(parts) + text[position:]

    def hide_value(self, name: str, value: str) -> str:
        """A variable's `repr` with its secrets hidden. The name alone may mark it as a secret."""
        return self.hide(f"{name} = {value}").partition(" = ")[2]

    def restore(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: self._secrets.get(match[0], match[0]), text)

    def _is_private(self, value: str) -> bool:
        return not ((is_a_word(value) or value.isdecimal()) and self._is_ordinary(value))

    def _find(self, text: str, path: str | None) -> list[Span]:
        """The secrets that their name, place or shape marks."""
        is_python = None if path is None else path.endswith((".py", ".pyi", ".pyw"))
        if (text, is_python) not in self._marked:
            for written in PLACEHOLDER.findall(text):  # The project's own text may look like one.
                self._secrets.setdefault(written, written)
            spans = [(start, end) for _, start, end in find_secrets(text, is_python=is_python)]
            self.remember(text[start:end] for start, end in spans)
            self.remember(self._look_up(text) if path is None else ())
            self._marked[text, is_python] = spans
        return self._marked[text, is_python]

    def _placeholder(self, secret: str) -> str:
        number = len(self._placeholders)
        while secret not in self._placeholders:
            number += 1
            if (placeholder := f"[secret-{number}]") not in self._secrets:
                self._placeholders[secret], self._secrets[placeholder] = placeholder, secret
        return self._placeholders[secret]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
