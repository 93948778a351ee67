"""Move a change onto text that was edited after the change was made."""

from dataclasses import replace

from reflexion_engine.patch import FileChange, Hunk, line_hunks, moved
from reflexion_engine.source import bare_lines, line_ending, split_lines


def rebase(change: FileChange, current: str | None) -> FileChange | None:
    """The change as it applies to the current text, or None if an edit touches its lines."""
    if current == change.before:
        return change
    if current is None or change.before is None:
        # An empty buffer may stand where the new file is to go.
        return replace(change, before=current) if not (current or change.before) else None

    base = bare_lines(change.before)
    typed = list(line_hunks(base, bare_lines(current)))
    lines, ending = split_lines(current), line_ending(current)
    unfinished = bool(lines) and not current.endswith(("\n", "\r"))
    if unfinished:
        lines[-1] += ending
    for hunk in reversed(list(line_hunks(base, bare_lines(change.after)))):
        if any(_collide(hunk, edit) for edit in typed):
            return None
        start = moved(typed, hunk.start)
        lines[start : start + hunk.stop - hunk.start] = [line + ending for line in hunk.lines]
    after = "".join(lines).removesuffix(ending if unfinished else "")
    return replace(change, before=current, after=after)


def same_lines(one: str | None, other: str | None) -> bool:
    """Whether two texts are equal but for their line endings."""
    return bare_lines(one or "") == bare_lines(other or "")


def _collide(one: Hunk, other: Hunk) -> bool:
    both_insert_here = one.start == one.stop == other.start == other.stop
    return both_insert_here or (one.start < other.stop and other.start < one.stop)
