"""Applies a reply's edits to a draft of the project, all or nothing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from reflexion_engine.agent.replies import paths, placing
from reflexion_engine.agent.replies.edits import BadReply, Listing, Replacement
from reflexion_engine.agent.replies.listings import Code, is_whole_file, merge
from reflexion_engine.agent.replies.placeholders import find_placeholder, is_placeholder
from reflexion_engine.agent.replies.scanning import Scan
from reflexion_engine.code.fingerprint import effect
from reflexion_engine.code.project import Project
from reflexion_engine.judge.compiling import check_compiles
from reflexion_engine.patch import FileChange, Patch, moved
from reflexion_engine.records import Rejected
from reflexion_engine.source import bare_lines, line_ending
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.secrets import clip

ALREADY_KEPT = Rejected(
    "repeated", "That edit is in the code already. Send only what mends the failure shown above."
)
_NOTHING = Patch()
_NO_EDIT = "The reply holds no edit. Send a SEARCH/REPLACE block under the file's name."
_NO_CHANGE = "The edit changes nothing: the code in the reply is the code that fails."
_PYTHON = ("python", "py", "python3")


def read_edits(
    text: str,
    project: Project,
    preferred: Sequence[str],
    python_version: tuple[int, int] | None = None,
    kept: Patch = _NOTHING,
    on_left_out: Callable[[str], None] = lambda sentence: None,
) -> Patch | Rejected:
    """The reply's patch. `preferred` lists the likeliest files first, for edits that name none.

    If the project's `python_version` is newer than ours, compiling is left to the evaluator.
    `kept` holds the earlier edits that `project` has already, which a model may send again.
    """
    scan = Scan(text)
    draft = _Draft(project, preferred, scan.mentioned, kept)
    replacements = list(dict.fromkeys(scan.replacements))
    try:
        if scan.problem:
            raise scan.problem
        for number, replacement in enumerate(replacements, 1):
            kind = "Hunk" if replacement.from_diff else "Block"
            draft.replace(replacement, f"{kind} {number} of {len(replacements)}")
        edited = set(draft.texts)
        for listing in scan.listings:
            # Beside explicit edits, a fence is an illustration unless it is given as another file.
            if not replacements or (listing.path and draft.file_named(listing.path) not in edited):
                draft.merge(listing)
    except BadReply as problem:
        return Rejected(problem.fault, str(problem))
    patch = draft.patch()
    if not patch and any(map(kept.get, draft.texts)):
        return ALREADY_KEPT
    if not patch:
        return Rejected("no_edit", _NO_CHANGE if draft.texts else _NO_EDIT)
    for listing in filter(draft.lacks, scan.listings):
        start = clip(listing.lines[0].strip(), 60)
        on_left_out(f"The reply's code that starts with `{start}` was not taken for an edit.")
    for change in patch.changes:
        if remark := find_placeholder(change):
            return Rejected(
                "refused",
                f"The edit to {change.path} has `{clip(remark, 80)}` in place of code. "
                "Write every line out, or send a SEARCH/REPLACE block.",
            )
    return check_compiles(patch, python_version) or patch


class _Draft:
    """The project's files, with the edits so far."""

    def __init__(
        self, project: Project, preferred: Sequence[str], mentioned: list[str], kept: Patch
    ) -> None:
        self._project = project
        self._kept = kept
        self._merged: set[Listing] = set()
        self._preferred = list(preferred)
        self._mentioned = mentioned
        self.texts: dict[str, str] = {}

    def patch(self) -> Patch:
        return Patch.of(self._project.change(path, text) for path, text in self.texts.items())

    def file_named(self, name: str) -> str:
        """The one file that a name means, or else the place for a new one."""
        files = paths.files_named(name, [*self._project.files, *self.texts])
        files = files or paths.files_named(name, self._preferred)
        return _only(files, name) if files else paths.new_file(self._project, name)

    def lacks(self, listing: Listing) -> bool:
        """Whether a fence that was passed over may have been meant as an edit: it names a file or
        defines something, and quotes neither the old code nor the new."""
        is_python = listing.language in ("", *_PYTHON)
        defines = is_python and Code.from_fence(listing.lines).members()
        if listing in self._merged or not (listing.path or defines):
            return False
        known = [*self.texts.values(), *(self._project.source(path).text for path in self.texts)]
        return not all(any(line.strip() in text for text in known) for line in listing.lines)

    def replace(self, edit: Replacement, name: str) -> None:
        if any(self._place_over_kept(edit, change) for change in self._kept.changes):
            return
        if any(line.strip() for line in edit.old):
            path, matches = self._find(edit, name)
            match = placing.choose(matches, self._line_now(path, edit), f"{name} for {path}")
            self._splice(path, match.start, match.stop, match.lines)
        else:
            path = self._insert(edit, name)
        self.texts[path] = _with_final_newline(self._text(path), edit.final_newline)

    def merge(self, listing: Listing) -> None:
        if listing.path and not listing.path.endswith((".py", ".pyi")):
            if listing.language not in _PYTHON:
                self._write(self.file_named(listing.path), listing.lines)
                self._merged.add(listing)
                return
            listing = replace(listing, path=None)
        if listing.language and listing.language not in _PYTHON:
            return
        code = Code.from_fence(listing.lines)
        path = self.file_named(listing.path) if listing.path else self._file_for(code)
        if path is None:
            return
        self._merged.add(listing)
        file, original = Code(self._text(path)), Code(self._project.source(path).text)
        has_gaps = any(is_placeholder(line) or line.strip() == "..." for line in code.lines)
        is_whole = not has_gaps and is_whole_file(code, file, bool(listing.path))
        if is_whole or not file.text.strip():
            alone, text = code.text, file.with_lines(0, len(file.lines), code.lines).text
        else:
            alone, text = merge(code, original).text, merge(code, file).text
        # A quotation of the old code must not undo the new.
        self.texts[path] = text if effect(self._project.change(path, alone)) else file.text

    def _place_over_kept(self, edit: Replacement, kept: FileChange) -> bool:
        """Applies an edit that was written for the text from before a kept change, if it is one."""
        if edit.path and not paths.files_named(edit.path, [kept.path]):
            return False
        before, text = kept.before or "", self._text(kept.path)

        def places(lines: tuple[str, ...], within: str) -> list[placing.Match]:
            return placing.find(within, replace(edit, old=lines)) if "".join(lines).strip() else []

        was, now = places(edit.old, before), places(edit.old, text)
        is_for_before = len(was) == 1 or not "".join(edit.old).strip()
        is_made = len(places(edit.new, text)) > len(places(edit.new, before))
        # An edit that only adds lines leaves its own search text in place.
        if is_for_before and is_made and (not now or places(edit.old, "\n".join(edit.new))):
            self.texts[kept.path] = text
            return True
        if now or len(was) != 1:
            return False
        hunks, ends = replace(kept, after=text).hunks, (was[0].start, was[0].stop)
        if any(hunk.start < end < hunk.stop for hunk in hunks for end in ends):
            return False
        self._splice(kept.path, moved(hunks, ends[0]), moved(hunks, ends[1]), was[0].lines)
        return True

    def _text(self, path: str) -> str:
        return self.texts.get(path, self._project.source(path).text)

    def _splice(self, path: str, start: int, stop: int, lines: Sequence[str]) -> None:
        self.texts[path] = placing.splice(self._text(path), start, stop, lines)

    def _write(self, path: str, lines: Sequence[str]) -> None:
        self._splice(path, 0, len(bare_lines(self._text(path))), lines)

    def _line_now(self, path: str, edit: Replacement) -> int | None:
        """The index of a hunk's first line after the edits so far, if its header gives one."""
        if edit.line is None:
            return None
        return moved(self._project.change(path, self._text(path)).hunks, max(edit.line - 1, 0))

    def _insert(self, edit: Replacement, name: str) -> str:
        """Creates a file, or adds to one, for an edit with no search text. Returns its path."""
        missing = (path for path in self._preferred if path not in self._project.files)
        if not (named := edit.path or next(missing, None)):
            raise BadReply(f"{name} has no text to search for and names no file.")
        path = paths.new_file(self._project, named) if edit.creates else self.file_named(named)
        text = self._text(path)
        lines = bare_lines(text)
        if edit.creates or not text.strip():
            self._write(path, edit.new)
        elif edit.from_diff:
            start = self._line_now(path, edit)
            stop = (start or 0) + len(edit.old)
            if start is None or stop > len(lines) or "".join(lines[start:stop]).strip():
                raise BadReply(f"{name} for {path} has no context lines to place it by.")
            self._splice(path, start, stop, edit.new)
        elif {b.name for b in Code.from_fence(edit.new).members()} & Code(text).names:
            self.merge(Listing(path, edit.new))
        else:
            self._splice(path, len(lines), len(lines), _set_apart(text, edit.new))
        return path

    def _find(self, edit: Replacement, name: str) -> tuple[str, list[placing.Match]]:
        if not edit.path:
            groups = self._likely_files(re.escape(max(map(str.strip, edit.old), key=len)))
        elif named := paths.files_named(edit.path, [*self._project.files, *self.texts]):
            groups = [named]
        else:
            raise BadReply(
                f"{name} is for {edit.path}, which does not exist. "
                "To create a file, leave the SEARCH part empty."
            )
        for group in groups:
            found = {path: placing.find(self._text(path), edit) for path in group}
            if matching := [path for path in found if found[path]]:
                path = _only(matching, edit.path or name)
                return path, found[path]
        path = next((path for group in groups for path in group), "the project")
        sought = clip("\n".join(edit.old), 600)
        raise BadReply(
            f"{name} matches nothing in {path}, so no edit was applied.\nIt looks for:\n{sought}"
            + placing.describe_nearest(self._text(path), edit.old)
        )

    def _likely_files(self, pattern: str) -> list[list[str]]:
        """Where an edit that names no file may go, in groups, the likeliest first."""
        project, search = self._project, re.compile(pattern.encode(errors="replace")).search
        holding = [path for path in project.python_files if search(project.files[path])][:20]
        writable = [path for path in holding if not is_read_only(project, path)]
        endings = tuple(f"/{name.removeprefix('./')}" for name in self._mentioned)
        spoken_of = [path for path in writable if f"/{path}".endswith(endings)]
        # After the fix, small models like to write out a test for it.
        tests = [] if self.patch() else holding
        return [spoken_of, [*self.texts], self._preferred, writable, tests]

    def _file_for(self, code: Code) -> str | None:
        """The file for a fence that names none: the one that has most of what it defines."""
        names = {block.name for block in code.members()} or code.names
        for group in self._likely_files(rf"(?:def|class) +(?:{'|'.join(sorted(names))})\b"):
            shared = {path: len(names & Code(self._text(path)).names) for path in group}
            if most := max(shared.values(), default=0):
                return _only([path for path in shared if shared[path] == most], "The fenced code")
        if code.file.error or all(block.is_test for block in code.members()):
            return None
        if self._mentioned or not self._preferred:
            raise BadReply("Put the file's name on a line of its own, above the fence of new code.")
        return self._preferred[0]


def _only(files: list[str], name: str) -> str:
    if len(files) > 1:
        raise BadReply(f"{name} could mean {' or '.join(files[:5])}. Give the file's whole path.")
    return files[0]


def _set_apart(text: str, lines: Sequence[str]) -> Sequence[str]:
    """The lines to add at the end of a text, with the usual blank lines above a definition."""
    added = "\n".join(lines).lstrip("\n")
    if not (start := re.match(r"([ \t]*)(?:@\w|(?:async )?def \w|class \w)", added)):
        return lines
    present = len(bare_lines(text)) - len(bare_lines(text.rstrip()))
    return [""] * ((1 if start[1] else 2) - present) + added.split("\n")


def _with_final_newline(text: str, wanted: bool | None) -> str:
    if wanted is None or wanted == text.endswith(("\n", "\r")):
        return text
    return text + line_ending(text) if wanted else text.removesuffix("\n").removesuffix("\r")
