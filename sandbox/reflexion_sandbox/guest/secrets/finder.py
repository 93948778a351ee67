"""The one detector of secrets in text, and the one way to shorten text that may hold some.

It lives here because values are first shortened in the project's Python. Patterns are compiled at
their first use, and most texts need none.
"""

from __future__ import annotations

import re
from itertools import islice
from typing import Iterator, NamedTuple

from .signs import LIKELY, STEMS, SURE, WEAK, is_secret_value, looks_random, strength


class Found(NamedTuple):
    """`text[start:end]` is a secret, within one line. What marks it as one begins at `sign`."""

    sign: int
    start: int
    end: int


_CUT = " ... "
_REACH = 4096
"""How far a secret may lie from its sign. A private key of 4,096 bits has 3,300 characters."""
_MOST_TOKENS = 300
_CLOSERS = 4
"""Quotes and brackets after a secret that are needed to recognise it."""

_QUOTED = r"""[bru]?\\?["']([^"'\\\n]{1,200})\\?["']"""
_ARGUMENT = r"""(?:\w+=)?(?:[bru]?["'][^"'\n]{0,200}["']|[\w.]{1,60})"""
# Forms that need no name: words of which the text must hold one, the pattern, and how sure it is.
_FORMS = (
    ("sk- sk_ pk- pk_ rk_", r"\b([spr]k[-_](?=[\w-]{0,200}[\dA-Z])[\w-]{16,})", LIKELY),
    (
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox xapp- hf_ npm_ pypi- aiza gsk_ xai- whsec_"
        " shpat_ dop_v1_ ya29. hvs. gocspx- lin_api_ sq0 dckr_pat_ age-secret-key-",
        r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|pypi-|AIza|gsk_|xai-|whsec_"
        r"|shpat_|dop_v1_|ya29\.|hvs\.|GOCSPX-|lin_api_|sq0[a-z]{3}-|dckr_pat_|AGE-SECRET-KEY-)"
        r"[\w-]{16,})",
        WEAK,
    ),
    ("sk- ghp_ aiza", r"\b((?:sk-|ghp_|AIza)[A-Za-z\d]{20,})\b", SURE),
    ("akia asia", r"\b((?:AKIA|ASIA)[0-9A-Z]{16})\b", SURE),
    ("sg.", r"\b(SG\.[\w-]{16,}\.[\w-]{16,})", WEAK),
    (":aa", r"(?<!\d)(\d{8,10}:AA[\w-]{30,})", WEAK),
    ("eyj", r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)", SURE),
    ("://", r"""://[^\s/:@'"]{0,100}:([^\s/'"]{1,200})@[\w\[{$%]""", SURE),
    ("://", r"""://\w{1,100}:(?!\d*/)([\w+=-]{0,99}/[\w+/=-]{1,99})@\w""", SURE),
    ("://", r"""://([^\s/:@'"]{16,200}):?@""", WEAK),
    ("hooks. webhook", r"(?:hooks\.slack\.com/\w+|/webhook\w{0,2})/([\w/@-]{16,})", WEAK),
    ("bearer basic token key", r"\b(?i:Bearer|Basic|Token|Api-?Key) ([\w.+/=~-]{8,})", WEAK),
    ("bearer", r"""["':] ?Bearer ([\w.+/=~-]{4,})(?=["'\\\r\n]|$)""", LIKELY),
    ("authorization", r"""(?i)authorization["'\]:=, ]{1,8}[a-z]{3,10} ([\w.+/=~-]{8,})""", LIKELY),
    (
        "auth cred login",
        r"""(?i)(?:auth|credentials?|creds|login)["'\]]{0,2}(?::[\w\[\], ]{1,40})?[ =:]{0,3}"""
        rf"[(\[]\s*{_ARGUMENT},\s*{_QUOTED},?\s*[)\]]",
        SURE,
    ),
    ("identified", rf"(?i)identified (?:with \w+ )?by {_QUOTED}", SURE),
    ("curl", r"""\bcurl\b.{0,200}? (?:-u|--user)[ =]?["']?[\w.@-]{1,60}:([^\s"']+)""", SURE),
    ("mysql sshpass", r"""\b(?:mysql\w{0,8}\b.{0,200}? -p|sshpass -p ?)["']?([^\s"']+)""", SURE),
    ("machine", r"\bmachine\s+\S+\s+login\s+\S+\s+password\s+(\S+)", SURE),
)

# Calls that take a secret by its position.
_TAKER = r"(?:connect|jwt\.(?:en|de)code|hmac\.\w+|fernet|aes\.new|client|signer|serializer)(?=\()"
_GENERATED = r"""["']((?=[^"']*[a-z])(?=[^"']*[A-Z])(?=[^"']*\d)[\w+/=.~-]{12,200})["']"""

_KEY_HEADER = r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Between a key's lines: quotes, escapes, headers, and the margins of diffs, listings and pytest.
_KEY_GAP = r"""(?:\n(?:[-+]|E | *\d+[> ]?[|:])|[A-Z][\w-]+: [^\n\\]*|\\+[rn]|b?["']|\+ |[\s,#\\])"""
_KEY_GAPS = rf"(?=({_KEY_GAP}{{0,200}}))\1"  # Atomic, so that it never backtracks.

_ASSIGNS = (
    r"""\\?["']?[\])]?(?:,?\s{1,40}["']?value\\?["']?)?"""  # As in `name: PASSWORD`, `value: x`.
    r"""(?:: ?[A-Za-z][\w.|]*(?: \| \w+|\[[^\n=]{1,80}\]){0,4}(?= = |=b?["']\w))?"""
    r"[ \t]*(?P<sign>:=|=>|[=!]=|=|:)[ \t]*"
)
# In XML, in SQL, and on a command line or in a log.
_NEXT_WORD = r""">([^<\s]+)</|(?: is:?)? \\?["']([^"'\\\n]+)\\?["']|(?: is:?)? ([^\s"']+)"""
_TOKEN = (
    r"""(?s)(?P<prefix>[bBrRuUfF]{0,2})(?P<quote>\"\"\"|'''|\\?["'])"""
    r"(?P<body>(?:\\.|[^\\]){0,4000}?)(?P=quote)|#[^\n]*|\w+| +|."
)
_GETTER = r"(?i:get|env|config|default|pop|set|option|header|\bstr)\w{0,12}"
# What stands before a literal that is the value itself, and no key or option on the way to it.
_BEFORE_THE_VALUE = (
    r"(?:^[\s(\[\\]*|\b(?:or|else)\s+|\b(?:default|fallback)\s*=\s*|\bSecret\w*\(\s*"
    rf"""|{_GETTER}\(\s*["'][\w.-]+["'],\s*)$"""
)
_ENDING_WORDS = ("if", "and", "for", ":")
_TYPES = r"str|bytes|int|bool|float|dict|list|tuple|object|string|number|[A-Z][A-Za-z]*|.*\..*"


def find_secrets(text: str, *, is_python: bool | None = None) -> list[Found]:
    """The secrets in a text, in order.

    They may overlap. `is_python` settles whether `password = word` gives a value or names a
    variable.
    """
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    found = {*_private_keys(text), *_named(text, lowered, is_python)}
    for call in re.finditer(_TAKER, lowered) if "(" in text else ():
        found |= {Found(call.start(), *span) for span in _literals(text, call.end(), "", WEAK)}
    for words, pattern, level in _FORMS:
        if any(word in lowered for word in words.split()):
            matches = re.finditer(pattern, text)
            found |= {Found(m.start(), *m.span(1)) for m in matches if is_secret_value(m[1], level)}
    return sorted(found, key=lambda secret: (secret.start, -secret.end, secret.sign))


def clip(text: str, limit: int) -> str:
    """The text in at most `limit` characters, cut in the middle because both ends tend to matter.

    A cut never splits a secret from itself or from its name, so that it can still be hidden later.
    """
    if len(text) <= limit:
        return text
    kept = max(limit - len(_CUT), 0)
    head, tail = kept - kept // 3, len(text) - kept // 3
    for secret in sorted(_near(text, head), reverse=True):
        if secret.sign < head < secret.end + _CLOSERS:
            head = secret.sign
    for secret in sorted(_near(text, tail)):
        if secret.sign < tail < secret.end:
            tail = secret.end
    return text[:head] + _CUT + text[tail:]


def _near(text: str, place: int) -> list[Found]:
    first = max(place - _REACH, 0)
    found = find_secrets(text[first : place + _REACH])
    return [Found(sign + first, start + first, end + first) for sign, start, end in found]


def _private_keys(text: str) -> Iterator[Found]:
    """The lines of each private key. They end where the text stops looking like a key."""
    for header in re.finditer(_KEY_HEADER, text) if "PRIVATE KEY" in text else ():
        next_line = re.compile(_KEY_GAPS + r"([A-Za-z\d+/=]+)")
        footer = re.compile(_KEY_GAPS + r"(?:=\S{4}\s*)?-*-END")
        line = next_line.match(text, header.end())
        while line and (
            looks_random(line[2]) or len(line[2]) >= 40 or footer.match(text, line.end())
        ):
            yield Found(header.start(), *line.span(2))
            line = next_line.match(text, line.end())


def _named(text: str, lowered: str, is_python: bool | None) -> Iterator[Found]:
    stems = "|".join(STEMS.split())
    for stem in re.finditer(rf"(?:{stems})[\w-]{{0,60}}", lowered):
        start, end = stem.span()
        while (
            start and end - start < 100 and (text[start - 1].isalnum() or text[start - 1] in "_-")
        ):
            start -= 1
        name = text[start:end]
        level = strength(name)
        if level and not name.startswith("secret-"):
            before = text[max(start - 200, 0) : start]
            for first, last in _values(text, end, name, level, before, is_python):
                yield Found(start - _context(before), first, last)
            if level == SURE:
                yield from _beside(text, start, end, len(before.rpartition("\n")[2]))


def _beside(text: str, start: int, end: int, column: int) -> Iterator[Found]:
    """The random-looking literals on the line of a secret's name, or just below it."""
    rest = re.compile(r"[^\r\n]{0,200}(?:(?<=:)\r?\n[^\n]{0,200})?").match(text, end)
    stop = rest.end() if rest else end
    for literal in re.compile(_GENERATED).finditer(text, start - column, stop):
        if looks_random(literal[1]):
            yield Found(min(start, literal.start()), *literal.span(1))


def _context(before: str) -> int:
    """How much of what precedes a name is needed to read it the same way again."""
    found = re.search(r"""(?:\w{1,20}\(\s{0,20})?["'<?&;]$|\w{1,20}=\S{1,60} $""", before[-82:])
    return len(found[0]) if found else 0


def _values(
    text: str, at: int, name: str, level: int, before: str, is_python: bool | None
) -> Iterator[tuple[int, int]]:
    """The secrets that are given to the name that ends at `at`."""

    def follows(pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.M).match(text, at)

    earlier = re.fullmatch(r"[ \t]*(?:[\w.]+, )*(?:\w+\.)*", before.rpartition("\n")[2])
    place = earlier[0].count(",") if earlier else 0
    names = rf"(?:, [\w.]+){'*' if place else '+'}"
    if earlier and (unpacked := follows(rf"{names} = \(?(?:{_ARGUMENT}, ){{{place}}}")):
        yield from _literals(text, unpacked.end(), name, level)
    elif assigned := follows(_ASSIGNS):
        yield from _literals(text, assigned.end(), name, level)
        yield from _unquoted(text, assigned, name, level, before, is_python)
    elif default := follows(r"""["']\)? or """):
        yield from _literals(text, default.end(), name, level)
    elif argument := follows(r"""["'],\s*"""):
        is_value = name.startswith("--") or re.search(rf"""{_GETTER}\(([\w.]+,)?\s*["']$""", before)
        yield from _literals(text, argument.end(), name, level if is_value else WEAK)
    elif call := follows(r"\(\s*"):
        takes_one = re.match(r"(?i)(set|check|make|hash|verify|with)_?p|Secret(Str|Bytes)?$", name)
        yield from _literals(text, call.end(), name, level if takes_one else WEAK)
    elif word := follows(_NEXT_WORD):
        index = word.lastindex or 0
        is_sure = index == 1 or name.startswith("--") or (index == 2 and name == "PASSWORD")
        is_prose = index == 3 and re.search(r"^[A-Z_]+$|^[a-z]+\W*$|[(\[`]", word[index])
        if not is_prose and is_secret_value(word[index], level if is_sure else WEAK, name):
            yield word.span(index)


def _literals(text: str, at: int, name: str, level: int) -> Iterator[tuple[int, int]]:
    """The secrets among the string literals of the expression that starts at `at`."""
    depth, last_value = 0, None
    for token in islice(re.compile(_TOKEN).finditer(text, at, at + _REACH), _MOST_TOKENS):
        if token["quote"] is None:
            if token[0] in "([{":
                depth += 1
            elif token[0] in ")]}":
                depth -= 1
            ends = token[0] in ",;\n\"'" and text[token.start() - 1] != "\\"
            goes_on = token[0] == "if" and last_value is not None
            if depth < 0 or (not depth and (ends or token[0] in _ENDING_WORDS) and not goes_on):
                return
            continue
        if len(token["quote"]) < 3 and "\n" in token["body"]:
            return  # That quote closed a string that the name is in.
        lead = text[max(at, token.start() - 120) : token.start()]
        is_next = last_value and not text[last_value : token.start()].strip(" \t\r\n,+\\")
        is_value = is_next or re.search(_BEFORE_THE_VALUE, lead)
        last_value = token.end() if is_value else None
        if text[token.end() : token.end() + 1] == ":" and depth:
            continue  # A key of a dict.
        if lead[-1:].isalnum() or (not is_value and text[token.end() : token.end() + 1].isalnum()):
            return  # No code has a word against a quote, so this is inside a string.
        sure = level if is_value else WEAK
        for line in re.compile(r"\S(?:[^\r\n]*\S)?").finditer(text, *token.span("body")):
            if is_secret_value(line[0], sure, name) and not re.match(r"[,+)%.] |\)$", line[0]):
                yield line.span()
            elif sure >= LIKELY:  # One part of it may be, as in a header or an f-string.
                parts = re.compile(r"[\w+/~-]{12,}=*").finditer(text, *line.span())
                yield from (part.span() for part in parts if looks_random(part[0]))


def _unquoted(
    text: str, assigned: re.Match[str], name: str, level: int, before: str, is_python: bool | None
) -> Iterator[tuple[int, int]]:
    """The secret in an unquoted value of a config file, a DSN, a query or a log.

    In code, such a word is a variable.
    """
    line = before.rpartition("\n")[2]
    in_list = bool(re.search(r"(?:[?&;]|--|\w=[^\s,(]+ )$", line)) or name.startswith("--")
    in_text = bool(line.count('"') % 2 or line.count("'") % 2) and assigned[0][0] not in "\"'"
    stops = r"""\s"'\\""" + ("&;" if in_list or in_text else "")
    block = r"(?:[|>][-+]?\r?\n[ \t]+|\r?\n[ \t]+(?:- )?(?=[\w+/=-]{12,}\r?$))?"
    cookie = r"(?:\w+=(?=\w))?" if "cookie" in name.lower() else ""
    pattern = rf"{block}{cookie}([^{stops}(\[{{][^{stops}]{{2,4000}})"
    found = re.compile(pattern, re.M).match(text, assigned.end())
    is_code = is_python and not (in_text or in_list or "#" in line)
    if not found or (is_code and not looks_random(found[1])):
        return
    if found[0][0] in "\r\n":  # YAML, unless it is the body of `if password:`.
        level = WEAK
    value = found[1].rstrip(",;)]}>:`")
    is_plain = is_python is False or (assigned[0] == "=" and (in_list or in_text))
    if re.fullmatch(r"""[bruf]{1,2}""", value) or re.match(r"[\w.]+[(\[]", value):
        return
    if not is_plain and re.fullmatch(r"[-*~]?[A-Za-z_][\w.]*(?:[-+*/%,][A-Za-z_][\w.]*)*", value):
        starts_line = re.fullmatch(r"[\s\d|>+-]*(export |ENV )?", line)
        line_end = re.compile(r"[ \t\r]*(#.*)?$", re.M)
        alone = starts_line and line_end.match(text, found.start(1) + len(value))
        is_yaml = assigned["sign"] == ":" and not re.fullmatch(_TYPES, value)
        is_shell = assigned[0] == "=" and name.isupper()
        is_numbered = re.fullmatch(r"[A-Za-z]{4,}\d+", value) and not strength(value)
        if not (is_numbered or (alone and (is_yaml or is_shell))):
            level = WEAK if "." in value or not looks_random(value) else level
    if is_secret_value(value, level, name):
        yield found.start(1), found.start(1) + len(value)
