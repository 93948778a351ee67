"""Notices where a model wrote a remark such as "rest unchanged" in place of code."""

import re

from reflexion_engine import languages
from reflexion_engine.patch import FileChange
from reflexion_engine.source import split_lines

_CODE = r"(?:code|function|method|class|file|module|implementation|logic|body|import|line|branch)"
_AS_IT_WAS = r"(?:unchanged|the same|same|as before|as is|as above|omitted|here|not shown)"
_LINK = r"(?:(?:is|are|remains?|stays?|goes|go|continues?|left|kept) )?"
_OTHER = r"(?:rest|remainder|remaining|existing|original|previous|other|same|unchanged|more)"
_SUBJECT = rf"{_OTHER}(?: of)?(?: the| your| this)?(?: \w+)? {_CODE}(?:e?s)?"
_REMARK = re.compile(
    rf"(?:keep |the |your |all )*(?:{_SUBJECT}(?: {_LINK}{_AS_IT_WAS})?"
    rf"|(?:rest|remainder|everything else|{_CODE}s?)(?: of \w+)? {_LINK}{_AS_IT_WAS}"
    r"|unchanged|same as (?:before|above)|as before|no changes?(?: below| above| here)?"
    rf"|.*(?:for brevity|rest unchanged)|snip|{languages.CHINESE_LEAVES_OUT})"
)
_TRAILING_OFF = re.compile(rf"\b(?:{_OTHER}|{_CODE}s?|{_AS_IT_WAS}|etc)\b")


def is_placeholder(line: str) -> bool:
    code, mark, comment = line.partition("#")
    if not mark or code.strip() not in ("", "...", "pass"):
        return False
    comment = comment.strip().lower()[:200].replace("…", "...")
    words = " ".join(re.findall(r"\w+", comment))
    if comment.startswith(("...", "(...", "[...")):
        return not words or comment.endswith("...") or bool(_TRAILING_OFF.search(words))
    return bool(_REMARK.fullmatch(words))


def find_placeholder(change: FileChange) -> str | None:
    if not change.path.endswith(".py"):
        return None
    old = split_lines(change.before or "")
    known = {line.strip() for line in old}
    for hunk in change.hunks:
        removed = [line.strip() for line in old[hunk.start : hunk.stop]]
        lost_code = any(line not in ("", "pass", "...") and line[0] != "#" for line in removed)
        in_doctest = any(">>>" in line for line in hunk.lines)
        for line in map(str.strip, hunk.lines):
            if line not in known and is_placeholder(line):
                return line
            if line == "..." and lost_code and line not in removed and not in_doctest:
                return line
    return None
