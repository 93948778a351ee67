"""Splits a reply into edits and prose. A file's name on a line of its own names the next edit."""

import re
from collections import deque

from reflexion_engine.agent.replies.diffs import read_diff, starts_diff, take_diff
from reflexion_engine.agent.replies.edits import BadReply, Listing, Replacement
from reflexion_engine.agent.replies.paths import title_in
from reflexion_engine.models.thinking import strip_thinking
from reflexion_engine.source import bare_lines, indent_of

_SEARCH = re.compile(r"\s*<{3,9} ?SEARCH\b(.*)")
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{3,9} ?REPLACE\b.*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)")
_PYTHON_FILE = re.compile(r"(?<![\w./-])[\w./-]+\.py\b")
_CUT_OFF = "The reply ends in the middle of an edit, so nothing was applied. Send it again, whole."


def prose(text: str) -> str:
    """The reply without its thinking, edits and code fences."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(Scan(text).prose)).strip()


class Scan:
    """The parts of one reply."""

    def __init__(self, text: str) -> None:
        self.replacements: list[Replacement] = []
        self.listings: list[Listing] = []
        self.prose: list[str] = []
        self.mentioned: list[str] = []
        """The names of the files that the reply speaks of, outside its edits."""
        self.problem: BadReply | None = None
        """What is wrong with the first malformed edit."""
        self._title: str | None = None
        self._lines = deque(bare_lines(strip_thinking(text).removeprefix("\ufeff")))
        while self._lines:
            try:
                self._read_next()
            except BadReply as problem:
                self.problem = self.problem or problem

    def _read_next(self) -> None:
        if starts_diff(self._lines):
            self.replacements += read_diff(take_diff(self._lines), self._take_title())
            return
        line = self._lines.popleft()
        if self._read_block(line):
            return
        if line.startswith("<<<"):
            raise BadReply("A block must start with a `<<<<<<< SEARCH` line.")
        if fence := _FENCE.fullmatch(line):
            self._read_fence(indent_of(line), fence[1], fence[2].strip())
        elif title := title_in(line):
            self._title = title
            self.mentioned.append(title)
        else:
            self.prose.append(line)
            self.mentioned += _PYTHON_FILE.findall(line)
            if line.strip():
                self._title = None

    def _take_title(self) -> str | None:
        title, self._title = self._title, None
        return title

    def _read_block(self, opening: str) -> bool:
        """Reads a SEARCH/REPLACE block, if the line opens one."""
        if _REPLACE.fullmatch(opening):
            raise BadReply("A block has a REPLACE marker and no `<<<<<<< SEARCH` line.")
        if not (search := _SEARCH.fullmatch(opening)):
            return False
        title, body = self._take_title(), []
        while self._lines and not _REPLACE.fullmatch(self._lines[0]):
            if _SEARCH.fullmatch(self._lines[0]):
                raise BadReply("Each block must end with a `>>>>>>> REPLACE` line.")
            body.append(self._lines.popleft().removeprefix(indent_of(opening)))
        if not self._lines:
            raise BadReply(f"{_CUT_OFF} A block ends with `>>>>>>> REPLACE`.")
        self._lines.popleft()
        self.replacements.append(Replacement(title_in(search[1]) or title, *_divide(body)))
        return True

    def _read_fence(self, indent: str, marks: str, info: str) -> None:
        language, _, name = info.replace(":", " ").partition(" ")
        self._title = title_in(name) or title_in(language) or self._title
        body: list[str] = []
        has_blocks = False
        while self._lines:
            line = self._lines.popleft()
            # A fence that is indented further belongs to a docstring, or is a diff's context.
            if line.strip().startswith(marks) and len(indent_of(line)) <= len(indent):
                break
            if self._read_block(line):
                body, has_blocks = [], True
            elif not body and (title := self._title_in_fence(line)):
                self._title = title
            elif body or line.strip():
                body.append(line.removeprefix(indent))
        else:
            if body and not has_blocks:
                raise BadReply(_CUT_OFF)
        if has_blocks or not body:
            return
        if starts_diff(body) or language in ("diff", "patch"):
            self.replacements += read_diff(body, self._take_title())
        else:
            language = "" if title_in(language) else language.lower()
            self.listings.append(Listing(self._take_title(), tuple(body), language))

    def _title_in_fence(self, line: str) -> str | None:
        """The name on a fence's first line, unless that line is a named file's own text."""
        is_above_block = self._lines and _SEARCH.fullmatch(self._lines[0])
        is_title = self._title is None or is_above_block or line.lstrip().startswith("#")
        return title_in(line) if is_title and not line.lstrip().startswith("--- ") else None


def _divide(body: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A block's SEARCH and REPLACE parts. A row of `=` that underlines a heading is in both."""
    rows = [n for n, line in enumerate(body) if _DIVIDER.fullmatch(line)]
    rows = [n for n in rows if body[n].rstrip() == "======="] or rows
    if len(rows) % 2 == 0:
        raise BadReply("A SEARCH/REPLACE block needs one `=======` line between its two parts.")
    middle = rows[len(rows) // 2]
    return tuple(body[:middle]), tuple(body[middle + 1 :])
