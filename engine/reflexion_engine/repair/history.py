"""Ways to undo part of what has changed since the last commit."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from itertools import accumulate
from keyword import iskeyword

from reflexion_engine.mutation.candidate import Candidate, Edit
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.mutation.costs import LIKELY, RARE
from reflexion_engine.patch import Hunk, Patch
from reflexion_engine.workspace.history import History

_TOKEN = re.compile(r"\w+|[<>=!/*+-]+|\s+|.", re.DOTALL)
_MOST_LINES_UNDONE = 40
_ALIKE = 0.7


class UndoableHistory(History):
    def undoings(self, module: Module) -> Iterator[Candidate]:
        """Candidates that put back one changed word, or the only lines that were deleted."""
        hunks = self._small_hunks(module)
        for hunk in hunks:
            for number, old in _counterparts(module, hunk):
                for edit in _word_edits(module, number, old):
                    if self._is_stray_word(module.text[edit.start : edit.stop].strip()):
                        yield Candidate((edit,), "undo", LIKELY)
            if hunk.start == hunk.stop and len(hunks) == len(self.hunks) == 1:
                yield Candidate((_hunk_edit(module, hunk),), "undo", LIKELY)

    def reverts(self, module: Module) -> Iterator[Candidate]:
        """Candidates that put back each hunk, and all of them."""
        edits = tuple(_hunk_edit(module, hunk) for hunk in self._small_hunks(module))
        yield from (Candidate((edit,), "revert", RARE) for edit in edits)
        if len(edits) > 1:
            yield Candidate(edits, "revert", RARE)

    def is_undone_by(self, candidate: Candidate, patch: Patch) -> bool:
        """Whether the candidate undoes a change, or happens to bring back a committed line."""
        for change in patch.changes:
            lost = {line.strip() for hunk in self.hunks.get(change.path, ()) for line in hunk.lines}
            if any(line.strip() in lost - {""} for hunk in change.hunks for line in hunk.lines):
                return True
        return candidate.kind in ("undo", "revert")

    def _small_hunks(self, module: Module) -> list[Hunk]:
        hunks = self.hunks.get(module.path, ())
        return [h for h in hunks if max(h.stop - h.start, len(h.lines)) <= _MOST_LINES_UNDONE]

    def _is_stray_word(self, text: str) -> bool:
        """Whether it is at most one word, and no name that the rest of the change brings in."""
        is_name = text.isidentifier() and not iskeyword(text)
        return len(_TOKEN.findall(text)) <= 1 and not (is_name and self._new_words[text] > 1)

    @cached_property
    def _new_words(self) -> Counter[str]:
        """How much more often each word occurs than it did in the commit."""
        words: Counter[str] = Counter()
        for path, hunks in self.hunks.items():
            for hunk in hunks:
                new = self._project.lines(path)[hunk.start : hunk.stop]
                words.update(_TOKEN.findall(" ".join(new)))
                words.subtract(_TOKEN.findall(" ".join(hunk.lines)))
        return words


def _hunk_edit(module: Module, hunk: Hunk) -> Edit:
    if hunk.start == hunk.stop:
        return module.insert_lines(hunk.start + 1, "", list(hunk.lines))
    text = "".join(line + module.newline for line in hunk.lines)
    return module.edit(module.line_start(hunk.start + 1), module.line_start(hunk.stop + 1), text)


def _counterparts(module: Module, hunk: Hunk) -> Iterator[tuple[int, str]]:
    """Each changed line's number, with the committed line that it was made from."""
    for index in range(hunk.start, hunk.stop):
        if hunk.stop - hunk.start == len(hunk.lines):
            yield index + 1, hunk.lines[index - hunk.start]
        else:
            for old in get_close_matches(module.lines[index], hunk.lines, n=1, cutoff=_ALIKE):
                yield index + 1, old


def _word_edits(module: Module, line: int, old_text: str) -> Iterator[Edit]:
    new, old = _TOKEN.findall(module.lines[line - 1].rstrip("\r\n")), _TOKEN.findall(old_text)
    starts = list(accumulate(map(len, new), initial=module.line_start(line)))
    for tag, start, stop, old_start, old_stop in SequenceMatcher(None, new, old).get_opcodes():
        if tag != "equal":
            yield module.edit(starts[start], starts[stop], "".join(old[old_start:old_stop]))
