"""Keeps secrets out of prompts, and puts them back in the edits that return."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

from reflexion_engine.source import decode_text
from reflexion_sandbox.report import TestResult
from reflexion_sandbox.secrets import environment_secrets, find_secrets, looks_random

_PLACEHOLDER = re.compile(r"\[secret-\d+\]")
_ELLIPSIS = re.compile(r"(?<![\w+/=~-])([\w+/=~-]*) ?\.\.\. ?(?=([\w+/=~-]*))")
_WORD = re.compile(r"[\w+/=~-]{8,}")
_SHORTEST_ALONE = 6
"""A shorter secret is hidden only beside its name: elsewhere it is more likely something else."""
_SHORTEST_PIECE = 4
_CONFIG_FILE = re.compile(
    r"(^|/)\.(env[^/]*|netrc|pypirc)$|\.(env|ini|cfg|conf|toml|ya?ml|json|properties|pem|key)$"
)
_MOST_CONFIG_FILES = 100
_LONGEST_CONFIG_FILE = 20_000

_Span = tuple[int, int]


class Redactor:
    """A secret keeps its number for the whole run, so that equal values still look equal.

    Once met, it is also hidden where nothing marks it as one, and so are pieces of it.
    """

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._placeholders: dict[str, str] = {}
        self._secrets: dict[str, str] = {}
        self._remember(environment_secrets())

    def learn(self, text: str, path: str | None = None) -> None:
        """Note the secrets of a text, of which only a part may be sent."""
        self._find(text, path)

    def learn_from_config(self, files: Mapping[str, bytes]) -> None:
        """Note the secrets in a project's config files, which tests may load and print unnamed."""
        paths = sorted(filter(_CONFIG_FILE.search, files), key=lambda path: (path.count("/"), path))
        for path in paths[:_MOST_CONFIG_FILES]:
            if len(data := files[path]) <= _LONGEST_CONFIG_FILE:
                self.learn(decode_text(data), path)

    def learn_from(self, result: TestResult) -> None:
        """Note the secrets in a test's values, which its message may hold unnamed or cut."""
        texts, named = [result.output], [call.arguments for call in result.calls]
        named += [{call.function: call.result} for call in result.calls if call.result]
        if failure := result.failure:
            texts += [failure.message, *(frame.source for frame in failure.frames)]
            named += [frame.values for frame in failure.frames]
            if sides := failure.comparison:
                texts += [sides.left, sides.right]
        texts += [f"{name} = {value}" for values in named for name, value in values.items()]
        for text in texts:
            self.learn(text)

    def hide(self, text: str, path: str | None = None) -> str:
        """Lines keep their numbers. Give `path` if the text is that file's."""
        spans = [*self._find(text, path), *self._repeats(text), *self._pieces(text)]
        taken = [match.span() for match in _PLACEHOLDER.finditer(text)]
        spans = [(a, b) for a, b in spans if not any(a < end and start < b for start, end in taken)]
        parts, position = [], 0
        for start, end in _merged(spans):
            parts += [text[position:start], self._placeholder(text[start:end])]
            position = end
        return "".join(parts) + text[position:]

    def hide_value(self, name: str, value: str) -> str:
        """The `repr` of a variable, whose name may be all that marks it."""
        self.learn(f"{name} = {value}")
        return self.hide(f"{name} = {value}").partition(" = ")[2]

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._secrets.get(match[0], match[0]), text)

    def _find(self, text: str, path: str | None) -> list[_Span]:
        for written in _PLACEHOLDER.findall(text):  # The project's own text may look like one.
            self._secrets.setdefault(written, written)
        is_python = None if path is None else path.endswith((".py", ".pyi", ".pyw"))
        spans = [(start, end) for _, start, end in find_secrets(text, is_python=is_python)]
        self._remember(text[start:end] for start, end in spans)
        return spans

    def _remember(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            for line in secret.splitlines():
                spellings = (line, unquote(line), repr(line)[1:-1], line.replace("\\\\", "\\"))
                self._known.update(s for s in spellings if len(s) >= _SHORTEST_ALONE)

    def _repeats(self, text: str) -> Iterator[_Span]:
        for secret in (secret for secret in self._known if secret in text):
            pattern = re.escape(secret)
            if looks_random(secret):
                pass
            elif re.fullmatch(r"[A-Za-z]{1,13}|[A-Za-z]*_[A-Za-z_]*|\d+", secret):
                # It could be a word of the code, so it is hidden as a value only.
                pattern = rf"(?<=[\"']){pattern}(?=\\?[\"'])|(?<=:){pattern}(?=@)"
            else:
                pattern = rf"(?:(?<!\w)|(?<=\\[nt])){pattern}(?!\w)"
            yield from (match.span() for match in re.finditer(pattern, text))

    def _pieces(self, text: str) -> Iterator[_Span]:
        """What pytest and other programs leave of a secret when they shorten a value."""
        if not self._known:
            return
        known = "\n" + "\n".join(self._known) + "\n"
        for word in _WORD.finditer(text):
            if word[0] in known and looks_random(word[0]):
                yield word.span()
        for cut in _ELLIPSIS.finditer(text) if "..." in text else ():
            (first, end), (start, last) = cut.span(1), cut.span(2)
            heads = range(max(first, end - 200), end - _SHORTEST_PIECE + 1)
            tails = range(start + _SHORTEST_PIECE, min(last, start + 200) + 1)
            yield from ((at, end) for at in heads if f"\n{text[at:end]}" in known)
            yield from ((start, at) for at in tails if f"{text[start:at]}\n" in known)

    def _placeholder(self, secret: str) -> str:
        number = len(self._placeholders)
        while secret not in self._placeholders:
            number += 1
            if (placeholder := f"[secret-{number}]") not in self._secrets:
                self._placeholders[secret], self._secrets[placeholder] = placeholder, secret
        return self._placeholders[secret]


def _merged(spans: Iterable[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged
