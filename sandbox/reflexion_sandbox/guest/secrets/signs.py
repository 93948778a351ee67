"""What a name, and the look of a value, say about whether the value is a secret."""

from __future__ import annotations

import re
from functools import lru_cache

# How strongly a name points to a secret. The weaker it is, the more the value must look like one.
NONE, WEAK, LIKELY, SURE = range(4)

STEMS = (
    "pass pw psk secret cred key token auth cookie session sig salt pepper jwt bearer pat dsn hook"
)
"""Every name that the table below knows holds one of these."""
_NAMES = (
    (
        SURE,
        r"passw(or)?d|pass_?(phrase|code)|secret(?!ar)|credential|_(pwd?|psk|creds)_"
        r"|(api|access|private|account|master|signing|encryption|license|subscription)_?key"
        r"|(api|access|auth|refresh|bearer|bot)_?token"
        r"|(db|pg|sql|redis|smtp|mail|ftp|user|admin|root|proxy|key|store|require)_?pass_",
    ),
    (LIKELY, r"token(?!iz)|_(pass|auth|authorization|cookies?|jwt|bearer)_|webhook_(ur[il]_)?$"),
    (WEAK, r"keys?_|_(session(id)?|sig|signature|salt|pepper|dsn|pat)_"),
)
# With one of these after it, as in `password_field`, a name is about a secret and holds none.
_DESCRIBING = (
    r"_(field|name|file(name)?|path|dir|ur[il]|endpoint|label|title|text|help|hint|prompt|error"
    r"|message|msg|type|kind|mode|method|class|format|pattern|re|regex|template|len(gth)?|size"
    r"|count|env|var(iable)?|param(eter)?|arg|attr|column|prefix|suffix|id|arn|version|provider"
    r"|source|manager|backend|policy|algorithm|encoding|chars|scope|hasher|validator|reset"
    r"|age|ttl|timeout|lifetime|seconds|minutes|hours|days|iterations)s?_"
)
_PUBLIC = r"_(public|pub|primary|foreign|sort|cache|partition|idempotency|page|next)_(key|token)"
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_STAND_IN = (
    r"(?i)\[(secret-\d+|redacted)\]|\{\{|\$\{|\{[\w.\[\]'\"!:()]*\}|%\(\w+\)s|^%s$|^\$[A-Z_]+$"
    r"|^.{0,4}\.\.\.$|^#[\da-f]{6}$|^<.*>$|^(.)\2*$|^\W*$|^--?[a-z-]+$|^(none|null|true|false|utf-?8|ascii|string|required)$"
    r"|^(~|\.\.?)?/[\w.-]+(/[\w.-]+)*/?$|^\w+://"
)
_LABEL = r"(?i)\b(required|invalid|incorrect|wrong|missing|must|enter|not|too)\b"
_ALPHABET = "abcdefghijklmnopqrstuvwxyz"
_FILLERS = frozenset({"x", "my", "your", "the", "here", "api", "new", "old", "client", "access"})


@lru_cache(maxsize=4096)
def strength(name: str, *, described: bool = False) -> int:
    """How strongly a name points to a secret.

    With `described`, `TOKEN_FILE` counts like `TOKEN`.
    """
    spelled = f"_{'_'.join(_words(name))}_"
    for level, pattern in _NAMES:
        found = list(re.finditer(pattern, spelled))
        if found and described:
            return level
        if found and not re.search(_PUBLIC, spelled):
            is_about = re.search(_DESCRIBING, spelled[found[-1].end() - 1 :])
            return (WEAK if level == SURE else NONE) if is_about else level
    return NONE


def is_secret_value(value: str, level: int, name: str = "") -> bool:
    """Whether the value is a secret, under a name of that strength."""
    if len(value) < 4 or level == NONE:
        return False
    spaced = " " in value
    if re.search(_STAND_IN, value):
        # Base64 may start with a slash, and a generated password may hold braces.
        is_base64 = re.fullmatch(r"/(?!.*/[a-z]{3,}/)[A-Za-z\d+/=]+", value) and looks_random(value)
        is_generated = level == SURE and len(set(value) & set("!@#^&*")) >= 3 and not spaced
        return len(value) >= 20 and bool(is_base64 or is_generated)
    if not spaced and looks_random(value):
        return level > WEAK or len(value) >= 12
    if level == LIKELY:
        has_letters_and_digits = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\S{7,}", value)
        return bool(has_letters_and_digits) and not _is_only_a_name(value, name)
    if level == SURE and spaced:
        is_sentence = value[-1] in ".:? " or value[0] == " " or len(value.split()) > 8
        is_label = not re.search(r"\d", value) and (re.search(_LABEL, value) or strength(value))
        return not (is_sentence or is_label)
    return level == SURE and not _is_only_a_name(value, name)


def looks_random(value: str) -> bool:
    """Whether it switches between capitals, small letters and digits more often than words do."""
    if re.fullmatch(r"(?i)(?=.*\d)(?=.*[a-f])[\da-f-]{16,}", value):
        return True
    for run in re.findall(r"[A-Za-z\d+/]{8,}", value):
        words = "".join(re.findall(r"[A-Z](?=[a-z]{0,2}[aeiouy])[a-z]{3,}|/[a-z]{3,}", run))
        if len(words) > len(run) * (0.45 if len(run) < 24 else 0.6) or _ALPHABET in run.lower():
            continue
        pieces, has_digits = len(re.findall(_WORD, run)), re.search(r"\d\D", run)
        longest_mean_piece = 3.5 if has_digits or len(run) >= 20 else 2.6
        has_short_pieces = len(run) / max(pieces, 1) <= longest_mean_piece
        is_choppy = has_short_pieces and (has_digits or len(run) >= 12)
        if pieces >= 4 and (is_choppy or len(run) >= 24):
            return True
    return False


def _is_only_a_name(value: str, name: str) -> bool:
    """Whether the value is itself only a name, as in `PASSWORD = "password"` or `"DB_PASSWORD"`."""
    if re.fullmatch(r"[A-Z]+(_[A-Z]+)+|[a-z_]+(\.[A-Za-z_]+){2,}", value):
        return True
    own = _FILLERS.union(_words(name))
    plain = ("password", "passwd", "secret", "token", "key")
    is_wordlike = bool(re.fullmatch(r"[A-Za-z_.-]+\d?", value))
    return is_wordlike and own.union(plain).issuperset(_words(value))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(_WORD, name) if not word.isdigit()]
