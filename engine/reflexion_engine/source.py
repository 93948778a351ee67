"""Source text that survives a round trip: the file's own encoding, BOM and line endings."""

import codecs
import json
import re
import tokenize
from dataclasses import dataclass

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_OTHER_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"


@dataclass(frozen=True)
class SourceText:
    """A file's text, with its own line endings. A BOM shows only as the encoding `utf-8-sig`."""

    text: str
    encoding: str = "utf-8"

    @classmethod
    def decode(cls, data: bytes) -> "SourceText":
        encoding = detect_encoding(data)
        try:
            text = data.decode(encoding, "surrogateescape")
            if text.encode(encoding, "surrogateescape") == data:
                return cls(text, encoding)
        except (UnicodeError, LookupError):
            pass
        return cls(data.decode("utf-8", "surrogateescape"))

    def encode(self) -> bytes:
        """The bytes to save. Raises UnicodeEncodeError if the encoding lacks a character."""
        return self.text.encode(self.encoding, "surrogateescape")


def decode_text(data: bytes, errors: str = "replace") -> str:
    """The text of a file that is not Python: UTF-8, or the UTF-16 that PowerShell writes."""
    return data.decode(json.detect_encoding(data), errors)


def detect_encoding(data: bytes) -> str:
    """The encoding that Python would read the file in."""
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    # The standard reader insists on UTF-8 in the very lines that name another encoding.
    lines = data[:1024].decode("ascii", "replace").encode().splitlines(keepends=True)
    try:
        return codecs.lookup(tokenize.detect_encoding(iter(lines).__next__)[0]).name
    except SyntaxError:
        return "utf-8"


def split_lines(text: str) -> list[str]:
    """Lines with their endings, broken where Python and LSP break them.

    `str.splitlines` also breaks at form feeds and Unicode separators, which shifts line numbers.
    """
    if any(mark in text for mark in _OTHER_BREAKS):
        return _LINE.findall(text)
    return text.splitlines(keepends=True)


def bare_lines(text: str) -> list[str]:
    """Lines without their endings."""
    if "\r" not in text:  # Many times faster, and an editor asks on each keystroke.
        return text.removesuffix("\n").split("\n") if text else []
    return [line.rstrip("\r\n") for line in split_lines(text)]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def line_ending(text: str) -> str:
    """The ending that most lines of the text have."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)
