"""Fixes that were applied. One that is taken back loses its notes and its lesson."""

import asyncio
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Outcome
from reflexion_engine.store import lessons
from reflexion_server.applying.formatting import is_reformatted
from reflexion_server.applying.rebase import rebase, same_lines
from reflexion_server.lsp.notes.marks import Note
from reflexion_server.lsp.patches import edits
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.patches.saved import SavedWork
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.services import Services

_MOST_FIXES = 20


@dataclass(eq=False)
class _AppliedFix:
    run: FixRun
    outcome: Outcome
    changes: dict[Path, FileChange]
    ways_back: dict[Path, FileChange]
    """For each file, the change that undoes the fix and the formatting that followed it."""
    saving: set[Path] = field(default_factory=set)
    """The files that the editor was asked to save, until it has."""
    landed: set[Path] = field(default_factory=set)
    """The files seen with the patch in them. Until then their old text is no sign of an undo."""
    undone: bool = False


class AppliedFixes:
    def __init__(self, services: Services, saved: SavedWork) -> None:
        self._editor, self._engine, self._board = services.editor, services.engine, services.board
        self._saved = saved
        self._fixes: deque[_AppliedFix] = deque(maxlen=_MOST_FIXES)
        self._undoing = asyncio.Lock()

    async def add(self, offer: Offer, unsaved: Collection[Path]) -> None:
        run, outcome = offer.run, offer.outcome
        fix = self._track(run, outcome, Patch(tuple(map(_reversed, outcome.patch.changes))))
        if self._editor.client.can.review:
            fix.saving = fix.changes.keys() - unsaved
        self._saved.keep(run, offer.proof)
        self._store(fix)
        if run.settings.cache and run.target.job == "fix":
            await self._engine.call(lambda: lessons.remember(run.target.root, outcome))

    def restore(self, run: FixRun, way_back: Patch) -> None:
        """Takes up a fix that an earlier server applied."""
        if run.outcome:
            self._track(run, run.outcome, way_back)

    def take_back(self, offer: Offer | _AppliedFix) -> asyncio.Future[None]:
        """Forgets the lesson of a patch that the user does not want. The future ends with that."""
        run = offer.run
        run.turned_down = True
        self._board.update(
            remove=lambda mark: (
                isinstance(mark, Note) and mark.run is run and mark.reflection.kind == "fix"
            )
        )
        return self._engine.call(lambda: lessons.forget(run.target.root, offer.outcome))

    def follow(self, path: Path) -> None:
        """Notices the editor's own undo and redo."""
        for fix in (fix for fix in self._fixes if path in fix.changes):
            if fix.undone:
                fix.undone = not same_lines(self._text(path), fix.changes[path].after)
            elif not self._is_unpatched(fix, path):
                fix.landed.add(path)
            elif path in fix.landed:
                fix.undone = not self._stands(fix)
                self.take_back(fix)

    def follow_save(self, path: Path) -> None:
        """Notices what a formatter did when the file was saved."""
        for fix in (fix for fix in self._fixes if path in fix.changes and not fix.undone):
            if self._follow_formatter(fix, path):
                self._store(fix)
            if not self._editor.documents.unsaved([path]):
                fix.saving.discard(path)

    async def undo(self, run_id: str | None) -> Ending:
        """Takes the last fix out of every file that still holds it, or out of none."""
        if self._undoing.locked():
            return Ending("declined", "A fix is being undone.", "quiet")
        standing = (fix for fix in reversed(self._fixes) if self._stands(fix))
        fix = next((fix for fix in standing if run_id in (None, fix.run.id)), None)
        if fix is None:
            advice = " If you undid it in the editor, save the file." if self._fixes else ""
            return Ending("declined", f"There is no applied fix to undo.{advice}")
        async with self._undoing:
            return await self._undo(fix)

    async def _undo(self, fix: _AppliedFix) -> Ending:
        target, reverse, created = fix.run.target, [], set()
        for path, change in fix.changes.items():
            text = self._text(path)
            if self._is_unpatched(fix, path) and not (change.before is None and text is not None):
                continue
            self._follow_formatter(fix, path)
            back = fix.ways_back[path]
            moved = _moved(back, text)
            # The layout may stay, unless the formatter pruned an import that the old code needs.
            if moved is None and is_reformatted(change.path, back.before or "", change.after):
                moved = _moved(_reversed(change), text)
            if moved is None:
                message = f"The fix's lines in {change.path} were edited, so nothing is undone."
                return Ending("declined", message, "warning")
            reverse.append(moved)
            if change.before is None and not moved.after and self._editor.client.can.delete_files:
                created.add(path)

        patch = Patch(tuple(reverse))
        paths = [path for path in edits.paths_of(patch, target.root) if path not in created]
        unsaved = self._editor.documents.unsaved(paths)
        label = f"Undo Reflexion fix: {target.label}"
        cause = await edits.send_edit(patch, target.root, self._editor, label, created)
        if cause is not None:
            return Ending("declined", f"The editor did not undo the fix. {cause}", "warning")
        fix.undone = True
        self._saved.drop(fix.run, Patch())
        await self.take_back(fix)
        ending = Ending("undone", f"Undid the {target.noun} for {target.label}.")
        return edits.ask_to_save(self._editor, fix.run.id, ending, paths, unsaved)

    def _follow_formatter(self, fix: _AppliedFix, path: Path) -> bool:
        """Makes a formatting a part of the fix, if our save caused it or it bars the way back."""
        back, text = fix.ways_back[path], self._text(path)
        if text is None or same_lines(text, back.before):
            return False
        if path not in fix.saving and _moved(back, text):
            return False
        document = self._editor.documents.get(path)
        for unformatted in (back.before, document.earlier if document else None):
            moved = _moved(back, unformatted)
            if moved and is_reformatted(back.path, unformatted or "", text):
                fix.ways_back[path] = replace(moved, before=text)
                return True
        return False

    def _track(self, run: FixRun, outcome: Outcome, way_back: Patch) -> _AppliedFix:
        def by_path(patch: Patch) -> dict[Path, FileChange]:
            return dict(zip(edits.paths_of(patch, run.target.root), patch.changes, strict=True))

        fix = _AppliedFix(run, outcome, by_path(outcome.patch), by_path(way_back))
        fix.landed = {path for path in fix.changes if not self._is_unpatched(fix, path)}
        self._fixes.append(fix)
        return fix

    def _store(self, fix: _AppliedFix) -> None:
        self._saved.drop(fix.run, Patch(tuple(fix.ways_back.values())))

    def _stands(self, fix: _AppliedFix) -> bool:
        return not (fix.undone or all(self._is_unpatched(fix, path) for path in fix.changes))

    def _is_unpatched(self, fix: _AppliedFix, path: Path) -> bool:
        return same_lines(self._text(path), fix.changes[path].before)

    def _text(self, path: Path) -> str | None:
        text = self._editor.documents.read(path)
        return text.source if text else None


def _reversed(change: FileChange) -> FileChange:
    return replace(change, before=change.after, after=change.before or "")


def _moved(change: FileChange, text: str | None) -> FileChange | None:
    # Editors end a file with a newline, or not, as they please.
    return replace(change, before=text) if same_lines(text, change.before) else rebase(change, text)
