"""Takes text out of what a log wraps it in: colours, escapes, JSON, and a prefix on each line."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_LONGEST_LINE = 2000
_LONGEST_PREFIX = 200
_MOST_PREFIXES = 50
_UNPRINTABLE = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|#033|␛)\[[0-9;?]*[A-Za-z]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]"
)
_ESCAPES = {r"\\": "\\", r"\n": "\n", r"\"": '"', r"\'": "'", r"\r": "", "#012": "\n"}
_JSON_OBJECT = re.compile(r'\{\s*+"[^"\n]{1,100}"\s*+:')
_MESSAGE_KEYS = ("log", "message", "msg", "MESSAGE", "textPayload")
_FRAME_START = re.compile(
    r"""(?<!\S)(?:File ["“']|(?<!File )(?:File )?\S+\.py(?::\d+(?::|,? in )|, line \d)"""
    r"""|"(?:frames|stackTrace)": \[$)"""
)
"""Where a frame begins, in any known form. What stands before it may be a prefix."""


def plain_lines(log: str) -> list[str]:
    """The lines as the program printed them. An exception in JSON is written out as a traceback."""
    lines = _lines(html.unescape(log) if "File &quot;" in log else log)
    # JSON that spans lines can be decoded only once their prefixes are gone.
    return _lines("\n".join(_without_prefixes(lines)))


def _lines(text: str) -> list[str]:
    lines: list[str] = []
    for line in re.split(r"\r*\n|\r", _without_json(text).replace("\xa0", " ")):
        # A repr, a line of syslog or logfmt, or JSON that was cut.
        if re.search(r"(\\n|#012) +File ", line):
            line = re.sub(r"\\.|#012", lambda match: _ESCAPES.get(match[0], match[0]), line)
            line = re.sub(r"\"(?:, ?\"\w+\": ?.*|\s*\}\s*| [\w.]+=.*)$", "", line)
        lines += line.split("\n")
    return [_UNPRINTABLE.sub("", line[:_LONGEST_LINE]).rstrip() for line in lines]


def _without_prefixes(lines: list[str]) -> list[str]:
    """A prefix stands before a frame and opens other lines too. Its numbers may differ."""
    before_frame = {line: _pattern_before_frame(line) for line in lines}
    candidates = [*filter(None, dict.fromkeys(before_frame.values()))][-_MOST_PREFIXES:]
    prefixes = [
        prefix
        for prefix in map(re.compile, candidates)
        if any(own != prefix.pattern and prefix.match(line) for line, own in before_frame.items())
    ]
    matches = ([found for prefix in prefixes if (found := prefix.match(line))] for line in lines)
    ends = (max((match.end() for match in found), default=0) for found in matches)
    return [line[end:] for line, end in zip(lines, ends, strict=True)]


def _pattern_before_frame(line: str) -> str:
    start = max((frame.start() for frame in _FRAME_START.finditer(line)), default=0)
    words = " ".join(line[:start].rstrip(" \t|│+>")[:_LONGEST_PREFIX].split())
    shape = re.escape(re.sub(r"[0-9a-f]*\d[0-9a-f]*", "0", words))
    pattern = shape.replace("0", "[0-9a-f]++").replace("\\ ", r"\s++")
    return pattern and rf"\s*+{pattern}(?!\w)(?:\s*\|)? ?"


def _without_json(text: str) -> str:
    """The text, with what each JSON object says in its place."""
    parts, position = [], 0
    for start in (match.start() for match in _JSON_OBJECT.finditer(text)):
        with suppress(ValueError, RecursionError):
            if start >= position:
                value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
                if said := "\n".join(_said_in(value)):
                    parts += [text[position:start], "\n" * ("\n" in said), said]
                    position = end
    return "".join(parts) + text[position:]


def _said_in(value: object, key: str = "") -> Iterator[str]:
    """The messages, texts of several lines and exceptions in a JSON value."""
    if isinstance(value, str) and (key in _MESSAGE_KEYS or "\n" in value):
        yield _without_json(value.rstrip("\r\n"))
    elif isinstance(value, list) and any(map(_FRAME_START.search, _texts(value))):
        yield "\n".join(line.rstrip("\n") for line in _texts(value))
    elif isinstance(value, list):
        is_newest_first = any(isinstance(item, dict) and "exc_type" in item for item in value)
        for number, item in enumerate(reversed(value) if is_newest_first else value):
            if number and _traceback_of(item):
                yield "During handling of the above exception, another exception occurred:"
            yield from _said_in(item)
    elif isinstance(value, dict):
        if traceback := _traceback_of(value):
            yield traceback
            if members := _field(value, list, "exceptions"):
                yield "+---- 1 ----"
                yield from _said_in(members)
        else:
            yield from (text for name, item in value.items() for text in _said_in(item, name))


def _texts(items: list[object]) -> list[str]:
    return [item for item in items if isinstance(item, str)]


def _traceback_of(record: object) -> str:
    """An exception as text, from the fields of structlog, Sentry, Lambda, Powertools or ECS."""
    if not isinstance(record, dict):
        return ""
    name = _field(record, str, "exc_type", "errorType", "type")
    frames = _field(_field(record, dict, "stacktrace") or record, list, "frames", "stackTrace")
    frames = frames or _field(record, str, "stack_trace").splitlines()
    if not (name and frames):
        return ""
    message = _field(record, str, "exc_value", "errorMessage", "value", "message")
    lines = [_frame_of(frame) if isinstance(frame, dict) else str(frame) for frame in frames]
    ending = [f"Exception Type: {name}", f"Exception Value: {message}"]
    return "\n".join(["Traceback (most recent call last):", *lines, *ending])


def _frame_of(frame: Mapping[str, object]) -> str:
    path = _field(frame, str, "abs_path", "absPath", "filename", "file")
    line = _field(frame, int, "lineno", "lineNo", "line")
    function = _field(frame, str, "function", "name")
    source = _field(frame, str, "context_line", "statement", "line")
    return f'  File "{path}", line {line}, in {function}\n    {source}'


def _field(record: Mapping[str, object], kind: type, *names: str) -> Any:
    """The first of the fields that is of this kind, or else the kind's empty value."""
    return next((record[name] for name in names if isinstance(record.get(name), kind)), kind())
