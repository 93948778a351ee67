"""Finds secrets by their value: whole, escaped, or in the pieces that a cut or a diff leaves."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from reflexion_sandbox.secrets import looks_random

Span = tuple[int, int]

SHORTEST_SECRET = 6
"""The shortest secret that is hidden everywhere. A shorter one is hidden only beside its name."""
_SHORTEST_PHRASE = 12
_SHORTEST_PIECE = 8
_SHORTEST_PIECE_AT_A_CUT = 4
_ONE_WORD = re.compile(r"[A-Za-z]{1,13}|[A-Za-z]*_[A-Za-z_]*|\d{1,7}")
_WORDS_AND_NUMBERS = re.compile(r"[\W_]*+(?:(?:(?:[A-Z]?[a-z]++)++|[A-Z]++|\d++)(?:[\W_]++|$))*+")
_NUMBER = re.compile(r"[-+]?\d[\d_.]*(?:e[-+]?\d+)?")
_OUTSIDE_A_VALUE = r"""[\s,:=()\[\]{}'"]"""
_ELLIPSIS = re.compile(r" ?\.\.\. ?")
_DIFFED_LINE = re.compile(r"^E? *[-+] (.+)$", re.M)
"""A line of pytest's diff. It may be cut at both ends, since equal parts are left out."""


def is_a_word(secret: str) -> bool:
    """Whether the secret could as well be an ordinary word or number of the code."""
    return bool(_ONE_WORD.fullmatch(secret)) and not looks_random(secret)


class KnownSecrets:
    def __init__(self) -> None:
        self._spellings: dict[str, re.Pattern[str]] = {}
        self._by_piece: dict[str, list[tuple[str, int]]] = {}
        """For each short run of characters in lower case, the spellings and places that hold it."""
        self._by_start: dict[str, list[str]] = {}
        self._by_end: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return len(self._spellings)

    def add(self, secret: str) -> None:
        for spelling in _spellings(secret):
            if len(spelling) < SHORTEST_SECRET or spelling in self._spellings:
                continue
            self._spellings[spelling] = _pattern(spelling)
            self._by_start.setdefault(spelling[:_SHORTEST_PIECE_AT_A_CUT], []).append(spelling)
            self._by_end.setdefault(spelling[-_SHORTEST_PIECE_AT_A_CUT:], []).append(spelling)
            lowered = "" if is_a_word(spelling) else _lowered(spelling)
            for at in range(len(lowered) - _SHORTEST_PIECE + 1):
                piece = lowered[at : at + _SHORTEST_PIECE]
                self._by_piece.setdefault(piece, []).append((lowered, at))

    def spans(self, text: str) -> list[Span]:
        if not self:
            return []
        parts = (*self._pieces(text), *self._at_cuts(text))
        return [*self._whole(text), *(it for it in parts if not self._is_chance(text, *it))]

    def _is_chance(self, text: str, start: int, end: int) -> bool:
        """Whether the span lies in a plain number, and shares digits with no secret number."""
        before = re.split(_OUTSIDE_A_VALUE, text[max(start - 100, 0) : start])[-1]
        after = re.split(_OUTSIDE_A_VALUE, text[end : end + 100])[0]
        numbers = (spelling for spelling in self._spellings if spelling.isdecimal())
        is_number = _NUMBER.fullmatch(before + text[start:end] + after)
        return bool(is_number) and not any(text[start:end] in number for number in numbers)

    def _whole(self, text: str) -> Iterator[Span]:
        for spelling, pattern in list(self._spellings.items()):
            if spelling in text:
                yield from (match.span("secret") for match in pattern.finditer(text))

    def _pieces(self, text: str) -> Iterator[Span]:
        """The runs of characters that the text shares with a secret."""
        lowered, reached = _lowered(text), 0
        for start in range(len(text) - _SHORTEST_PIECE + 1) if self._by_piece else ():
            if start + _SHORTEST_PIECE <= reached:
                continue
            for secret, at in self._by_piece.get(lowered[start : start + _SHORTEST_PIECE], ()):
                length = _shared_length(secret[at:], lowered[start : start + len(secret)])
                piece = text[start : start + length]
                if _gives_away(piece, secret):
                    reached = max(reached, start + length)
                    yield start, start + length

    def _at_cuts(self, text: str) -> Iterator[Span]:
        """The start of a secret just before a cut, and its end just after one."""
        cuts = [match.span() for match in _ELLIPSIS.finditer(text)]
        cuts += [(match.end(1), match.start(1)) for match in _DIFFED_LINE.finditer(text)]
        for before, after in cuts:
            yield from self._start_before(text, before)
            yield from self._end_after(text, after)

    def _start_before(self, text: str, cut: int) -> Iterator[Span]:
        short = _SHORTEST_PIECE_AT_A_CUT
        for start in range(max(cut - 100, 0), cut - short + 1):
            secrets = self._by_start.get(text[start : start + short], ())
            if any(secret.startswith(text[start:cut]) for secret in secrets):
                yield start, cut

    def _end_after(self, text: str, cut: int) -> Iterator[Span]:
        short = _SHORTEST_PIECE_AT_A_CUT
        for end in range(cut + short, min(cut + 100, len(text)) + 1):
            secrets = self._by_end.get(text[end - short : end], ())
            if any(secret.endswith(text[cut:end]) for secret in secrets):
                yield cut, end


def _gives_away(piece: str, secret: str) -> bool:
    """Whether a piece is most of the secret, or is more than plain words like `sk-proj-`."""
    is_most = len(piece) >= _SHORTEST_PHRASE and 2 * len(piece) > len(secret)
    return is_most or looks_random(piece) or not _WORDS_AND_NUMBERS.fullmatch(piece)


def _spellings(secret: str) -> set[str]:
    """The secret as a file, URL, repr, JSON or test id would spell it, and the repr of each."""
    plain = {secret, unquote(secret), secret.replace("\\\\", "\\")}
    encoded = secret.encode(errors="replace")
    written = plain | {quote(encoded, safe=""), quote_plus(encoded), repr(encoded)[2:-1]}
    for value in plain:
        written |= {ascii(value)[1:-1], json.dumps(value)[1:-1], repr(f'{value}"')[1:-2]}
    return written | {repr(spelling)[1:-1] for spelling in written}


def _pattern(spelling: str) -> re.Pattern[str]:
    secret = f"(?P<secret>{re.escape(spelling)})"
    if looks_random(spelling):
        return re.compile(secret)
    if is_a_word(spelling):  # It is hidden only where it stands as a value.
        return re.compile(rf"""(?:["'\[=]|:(?=\w+@)|^E? *[-+] ){secret}(?=\\*["'\]@&;]|$)""", re.M)
    return re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt])){secret}(?![^\W_])")


def _lowered(text: str) -> str:
    """The text in lower case, with every character at its old offset."""
    return text.encode("ascii", "replace").decode().lower()


def _shared_length(one: str, other: str) -> int:
    unlike = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unlike, min(len(one), len(other)))
