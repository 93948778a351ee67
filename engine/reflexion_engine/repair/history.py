"""Ways to undo part of what has changed since the last commit."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate

from reflexion_engine.mutation.candidate import Candidate, Edit, Nature
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.patch import Hunk, Patch
from reflexion_engine.workspace.history import History

_TOKEN = re.compile(r"\w+|[<>=!/*+-]+|\s+|.", re.DOTALL)
_MOST_LINES_UNDONE = 40
_ALIKE = 0.7
_COSTS = {
    "word": 0.9,  # just below any template, so that the user's own text wins a tie
    "line": 1.3,  # the less is undone, the more of the user's work stays
    "hunk": 1.5,
    "each line of a hunk": 0.1,
    "new code": 1.5,  # on top: undoing it only deletes what the user is writing
    "function": 3.0,
    "file": 4.0,
}


class UndoableHistory(History):
    def undoings(self, module: Module) -> Iterator[Candidate]:
        """Candidates that put back each changed word, line and hunk, then a function's hunks."""
        hunks = [h for h in self.hunks.get(module.path, ()) if _size(h) <= _MOST_LINES_UNDONE]
        by_function: dict[object, list[Hunk]] = {}
        for hunk in hunks:
            function = self._project.function_at(module.path, max(hunk.start, 1))
            function = self._project.function_at(module.path, hunk.start + 1) or function
            by_function.setdefault(function and function.start, []).append(hunk)
            for number, old in _counterparts(module, hunk):
                edits = list(_word_edits(module, number, old))
                for edit in edits:
                    yield Candidate((edit,), ("undo",), _COSTS["word" if edit.text else "line"])
                if len(edits) > 1:
                    yield Candidate(tuple(edits), ("undo",), _COSTS["line"])
            oddness = _COSTS["hunk"] + _COSTS["each line of a hunk"] * _size(hunk)
            if not hunk.lines:
                oddness += _COSTS["new code"]
            natures: tuple[Nature, ...] = ("undo",) if hunk.lines else ("undo", "removal")
            yield Candidate((_hunk_edit(module, hunk),), natures, oddness)
        for group in [*by_function.values(), hunks]:
            if len(group) > 1:
                edits = [_hunk_edit(module, hunk) for hunk in group]
                yield Candidate(
                    tuple(edits), ("undo",), _COSTS["file" if group is hunks else "function"]
                )

    def is_undone_by(self, candidate: Candidate, patch: Patch) -> bool:
        """Whether the candidate undoes a change, or happens to bring back a committed line."""
        for change in patch.changes:
            lost = {line.strip() for hunk in self.hunks.get(change.path, ()) for line in hunk.lines}
            if any(line.strip() in lost - {""} for hunk in change.hunks for line in hunk.lines):
                return True
        return "undo" in candidate.natures


def _size(hunk: Hunk) -> int:
    return max(hunk.stop - hunk.start, len(hunk.lines))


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
