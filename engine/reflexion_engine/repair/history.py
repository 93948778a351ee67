"""What has changed since the last commit, and ways to undo part of it.

Only `git cat-file` is run. It writes nothing and, unlike `status` and `diff`, starts no filter,
hook or monitor that the repository configures.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate
from pathlib import Path

from reflexion_engine.patch import Hunk, Patch, line_hunks
from reflexion_engine.phrase import Phrase
from reflexion_engine.project import Project
from reflexion_engine.repair.candidate import Candidate, Edit, Slip
from reflexion_engine.repair.code.module import Module
from reflexion_engine.source import SourceText, split_lines

_CAUSE = Phrase("a change made since the last commit", "上次提交之后的改动")
_UNDO, _UNDO_ADDITION = Slip(_CAUSE, "undo"), Slip(_CAUSE, "removal")
_TOKEN = re.compile(r"\w+|[<>=!/*+-]+|\s+|.", re.DOTALL)
_GIT_SECONDS = 5
_MOST_LINES_UNDONE = 40


def changed_lines(root: Path, project: Project, paths: Iterable[str]) -> dict[str, frozenset[int]]:
    """The lines that differ from the last commit, with those on both sides of a deletion."""
    history = History.read(root, project, paths)
    return {path: history.lines(path) for path in history.hunks}


class History:
    def __init__(self, project: Project, committed: Mapping[str, str]) -> None:
        self._project = project
        self.hunks: dict[str, list[Hunk]] = {}
        """For each changed file, the hunks that lead back to the commit, without line endings."""
        for path, old in committed.items():
            if hunks := list(line_hunks(_bare_lines(project.source(path).text), _bare_lines(old))):
                self.hunks[path] = hunks

    @classmethod
    def read(cls, root: Path, project: Project, paths: Iterable[str]) -> "History":
        """Empty outside a repository, without git, and for files that were never committed."""
        blobs = _committed_blobs(root, sorted(path for path in set(paths) if path.isprintable()))
        return cls(project, {path: SourceText.decode(data).text for path, data in blobs.items()})

    def lines(self, path: str) -> frozenset[int]:
        spans = (
            range(hunk.start + (hunk.stop > hunk.start), max(hunk.stop, hunk.start + 1) + 1)
            for hunk in self.hunks.get(path, ())
        )
        last = len(self._project.lines(path))
        return frozenset(line for span in spans for line in span if 1 <= line <= last)

    def undoings(self, module: Module) -> Iterator[Candidate]:
        """Each changed word, line and hunk put back alone, then all of a function's hunks."""
        hunks = [h for h in self.hunks.get(module.path, ()) if _size(h) <= _MOST_LINES_UNDONE]
        by_function: dict[object, list[Hunk]] = {}
        for hunk in hunks:
            function = self._project.function_at(module.path, max(hunk.start, 1))
            function = self._project.function_at(module.path, hunk.start + 1) or function
            by_function.setdefault(function and function.start, []).append(hunk)
            for number, old in _counterparts(module, hunk):
                edits = list(_word_edits(module, number, old))
                for edit in edits:
                    yield Candidate((edit,), (_UNDO,), 0.9 if edit.text else 1.2)
                if len(edits) > 1:
                    yield Candidate(tuple(edits), (_UNDO,), 1.3)
            oddness = 1.5 + 0.1 * _size(hunk) + 1.5 * (not hunk.lines)
            slip = _UNDO if hunk.lines else _UNDO_ADDITION
            yield Candidate((_hunk_edit(module, hunk),), (slip,), oddness)
        for group in [*by_function.values(), hunks]:
            if len(group) > 1:
                edits = [_hunk_edit(module, hunk) for hunk in group]
                yield Candidate(tuple(edits), (_UNDO,), 3.0 + (group is hunks))

    def is_undone_by(self, candidate: Candidate, patch: Patch) -> bool:
        """Also if a template happens to bring back a committed line."""
        for change in patch.changes:
            lost = {line.strip() for hunk in self.hunks.get(change.path, ()) for line in hunk.lines}
            if any(line.strip() in lost - {""} for hunk in change.hunks for line in hunk.lines):
                return True
        return any(slip.cause is _CAUSE for slip in candidate.slips)


def _committed_blobs(root: Path, paths: list[str]) -> dict[str, bytes]:
    in_repository = any((folder / ".git").exists() for folder in (root, *root.parents))
    git = shutil.which("git") if paths and in_repository else None
    if git is None:
        return {}
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
    # A partial clone would otherwise fetch a missing blob, with a command from its own config.
    environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
    try:
        output = subprocess.run(
            [git, "-C", str(root), "-c", "core.fsmonitor=false", "cat-file", "--batch"],
            input=os.fsencode("".join(f"HEAD:./{path}\n" for path in paths)),
            env=environment,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return {}
    blobs, position = {}, 0
    for path in paths:
        end = output.index(b"\n", position) + 1
        header = re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n", output[position:end])
        position = end + (int(header[2]) + 1 if header else 0)
        if header and header[1] == b"blob":
            blobs[path] = output[end : position - 1]
    return blobs


def _bare_lines(text: str) -> list[str]:
    """Git may have converted the line endings on checkout."""
    return [line.rstrip("\r\n") for line in split_lines(text)]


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
            for old in get_close_matches(module.lines[index], hunk.lines, n=1, cutoff=0.7):
                yield index + 1, old


def _word_edits(module: Module, line: int, old_text: str) -> Iterator[Edit]:
    new, old = _TOKEN.findall(module.lines[line - 1].rstrip("\r\n")), _TOKEN.findall(old_text)
    starts = list(accumulate(map(len, new), initial=module.line_start(line)))
    for tag, start, stop, old_start, old_stop in SequenceMatcher(None, new, old).get_opcodes():
        if tag != "equal":
            yield module.edit(starts[start], starts[stop], "".join(old[old_start:old_stop]))
