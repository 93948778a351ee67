"""Fixes that were applied. One that is taken back loses its notes and its lesson."""

import asyncio
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.store import lessons
from reflexion_server.applying.rebase import rebase, same_lines
from reflexion_server.lsp.notes.marks import Note
from reflexion_server.lsp.patches import edits
from reflexion_server.lsp.patches.offer import Offer
from reflexion_server.lsp.runs.ending import Ending
from reflexion_server.lsp.services import Services

_MOST_FIXES = 20


@dataclass(eq=False)
class _AppliedFix:
    offer: Offer
    changes: dict[Path, FileChange]
    landed: set[Path] = field(default_factory=set)
    """The files seen with the patch in them. Until then their old text is no sign of an undo."""
    undone: bool = False


class AppliedFixes:
    def __init__(self, services: Services) -> None:
        self._editor, self._engine, self._board = services.editor, services.engine, services.board
        self._fixes: deque[_AppliedFix] = deque(maxlen=_MOST_FIXES)

    async def add(self, offer: Offer) -> None:
        patch, root = offer.outcome.patch, offer.run.target.root
        fix = _AppliedFix(offer, dict(zip(edits.paths_of(patch, root), patch.changes, strict=True)))
        fix.landed = {path for path in fix.changes if not self._is_unpatched(fix, path)}
        self._fixes.append(fix)
        if offer.run.settings.cache and offer.run.target.job == "fix":
            await self._engine.call(lambda: lessons.remember(root, offer.outcome))

    def take_back(self, offer: Offer) -> asyncio.Future[None]:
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
        """Notice the editor's own undo and redo."""
        for fix in (fix for fix in self._fixes if path in fix.changes):
            if fix.undone:
                text = self._editor.documents.read(path)
                fix.undone = not same_lines(text.source if text else None, fix.changes[path].after)
            elif not self._is_unpatched(fix, path):
                fix.landed.add(path)
            elif path in fix.landed:
                fix.undone = not self._stands(fix)
                self.take_back(fix.offer)

    async def undo(self, run_id: str | None) -> Ending:
        """Take the last fix out of every file that still holds it, or out of none."""
        standing = (fix for fix in reversed(self._fixes) if self._stands(fix))
        fix = next((fix for fix in standing if run_id in (None, fix.offer.run.id)), None)
        if fix is None:
            advice = " If you undid it in the editor, save the file." if self._fixes else ""
            return Ending("declined", f"There is no applied fix to undo.{advice}")
        target, reverse, created = fix.offer.run.target, [], set()
        for path, change in fix.changes.items():
            text = self._editor.documents.read(path)
            back = replace(change, before=change.after, after=change.before or "")
            if self._is_unpatched(fix, path) and not (change.before is None and text):
                continue
            source = text.source if text else None
            # Editors end a file with a newline, or not, as they please.
            is_unedited = same_lines(source, change.after)
            moved = replace(back, before=source) if is_unedited else rebase(back, source)
            if moved is None:
                message = f"The fix's lines in {change.path} were edited, so nothing is undone."
                return Ending("declined", message, "warning")
            reverse.append(moved)
            if change.before is None and not moved.after:
                created.add(path)

        patch = Patch(tuple(reverse))
        paths = [path for path in edits.paths_of(patch, target.root) if path not in created]
        unsaved = self._editor.documents.unsaved(paths)
        label = f"Undo Reflexion fix: {target.label}"
        cause = await edits.send_edit(patch, target.root, self._editor, label, created)
        if cause is not None:
            return Ending("declined", f"The editor did not undo the fix. {cause}", "warning")
        fix.undone = True
        await self.take_back(fix.offer)
        ending = Ending("undone", f"Undid the {target.noun} for {target.label}.")
        return edits.ask_to_save(self._editor, fix.offer.run.id, ending, paths, unsaved)

    def _stands(self, fix: _AppliedFix) -> bool:
        return not (fix.undone or all(self._is_unpatched(fix, path) for path in fix.changes))

    def _is_unpatched(self, fix: _AppliedFix, path: Path) -> bool:
        text = self._editor.documents.read(path)
        return same_lines(text.source if text else None, fix.changes[path].before)
