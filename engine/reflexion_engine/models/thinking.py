"""Removes the reasoning that some models write before their answer."""

import re

_NAME = r"(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(rf"^[ \t]*(?:<{_NAME}>|\[THINK\]|◁think▷)", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile(rf"</{_NAME}>|\[/THINK\]|◁/think▷", re.IGNORECASE)
_INLINE = re.compile(rf"(?<![\"'`])<{_NAME}>", re.IGNORECASE)


def strip_thinking(text: str) -> str:
    """The reply without its thinking, whose opening or closing tag may be missing."""
    kept, position = [], 0
    for closing in _CLOSING.finditer(text):
        if _is_quoted(text, closing):
            continue
        limit = closing.start()
        opening = _INLINE.search(text, position, limit) or _OPENING.search(text, position, limit)
        if opening:
            kept.append(text[position : opening.start()])
        else:
            kept.clear()
        position = closing.end()
    rest = text[position:]
    if unclosed := _OPENING.search(rest):
        rest = rest[: unclosed.start()]
    answer = "".join(kept) + rest
    return answer if answer == text else answer.strip("\r\n")


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    """Whether the tag is in a string literal, as in code that handles such tags."""
    before = text[max(tag.start() - 200, 0) : tag.start()].rpartition("\n")[2]
    after = text[tag.end() : tag.end() + 200].partition("\n")[0]
    if "```" in before or "```" in after:
        return False
    if before.endswith("'") and after.startswith("'"):
        return True
    inside = any(before.count(quote) % 2 and after.count(quote) % 2 for quote in '"`')
    return inside or bool(re.search(r"[(=, ]r?'[^']*$", before) and re.match(r"[^']*'\W", after))
