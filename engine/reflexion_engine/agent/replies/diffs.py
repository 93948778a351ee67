"""Unified diffs as models write them: recounted from their bodies, then read by unidiff."""

import re
from collections import deque
from collections.abc import Sequence

from reflexion_engine.agent.replies.edits import BadReply, Replacement

_START = re.compile(r"@@\s*-(\d{1,9})")
_GIT_HEADER = re.compile(r"diff --git |index \w+\.\.|(?:new file|old|new) mode |similarity index ")
_REMOVAL = re.compile(r"deleted file mode |rename (?:from|to) |\+\+\+ /dev/null")


def starts_diff(lines: Sequence[str]) -> bool:
    return lines[0].startswith(("diff --git ", "@@")) or _starts_file(lines)


def take_diff(lines: deque[str]) -> list[str]:
    """Removes and returns the lines of a diff with no fence, up to where prose resumes."""
    diff = [lines.popleft()]
    while lines:
        line = lines[0]
        is_header = _GIT_HEADER.match(line) or _REMOVAL.match(line)
        starts_list = not diff[-1] and re.match(r"- \S|-{3,}$", line)
        if starts_list or (line and line[0] not in " +-@\\" and not is_header):
            break
        diff.append(lines.popleft())
    if lines and diff[-1] and len(lines) > 1 and re.match(r"[-+]\S|[-+]? {2}", lines[1]):
        raise BadReply(f"The diff has a line with no ` `, `+` or `-` before it: {lines[0][:80]}")
    return diff


def read_diff(diff: list[str], path: str | None) -> list[Replacement]:
    """The hunks that change something. `path` serves for those before any file header."""
    hunks: list[tuple[str | None, bool, str, list[str]]] = []
    body: list[str] | None = None
    creates = False
    if any(map(_REMOVAL.match, diff)):
        raise BadReply("A patch cannot delete or rename a file. Edit its text instead.", "refused")
    lines = deque(diff)
    while lines:
        if _starts_file(lines):
            old, new = (lines.popleft()[4:].partition("\t")[0].strip() for _ in range(2))
            path = new if old.startswith("b/") else new.removeprefix("b/")
            creates, body = old == "/dev/null", None
        elif (line := lines.popleft()).startswith("@@"):
            hunks.append((path, creates, line, body := []))
        elif _GIT_HEADER.match(line):
            body = None
        elif body is not None:
            body.append(line)
        elif line.strip():
            hunks.append((path, creates, "@@", body := [line]))
    parsed = (_read_hunk(*hunk) for hunk in hunks if any(hunk[-1]))
    return [hunk for hunk in parsed if hunk.old != hunk.new or hunk.final_newline is not None]


def _starts_file(lines: Sequence[str]) -> bool:
    return len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")


def _read_hunk(path: str | None, creates: bool, header: str, body: list[str]) -> Replacement:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    while not body[-1]:
        body.pop()
    body = [line if line.startswith((" ", "+", "-", "\\")) else f" {line}" for line in body]
    unended = {body[n - 1][0] for n, line in enumerate(body) if n and line[0] == "\\"}
    body = [line for line in body if line[0] != "\\"]
    old_count = sum(line[0] != "+" for line in body)
    new_count = sum(line[0] != "-" for line in body)
    # unidiff trusts counts and mangles names, so it gets true counts and a plain name.
    text = ["--- a/file", "+++ b/file", f"@@ -1,{old_count} +1,{new_count} @@", *body]
    try:
        [[hunk]] = PatchSet([f"{line}\n" for line in text])
    except (UnidiffParseError, ValueError) as error:
        raise BadReply(f"The diff cannot be read: {error}") from None
    old = tuple(line.value.removesuffix("\n") for line in hunk.source_lines())
    new = tuple(line.value.removesuffix("\n") for line in hunk.target_lines())
    line = None
    if start := _START.match(header):
        line = int(start[1]) if old else int(start[1]) + 1  # An insertion names the line above.
    final_newline = False if unended == {"+"} else True if unended == {"-"} else None
    return Replacement(path, old, new, line, True, creates, final_newline)
