"""A diff, fitted to a prompt."""

import re
from collections.abc import Sequence

from reflexion_engine.patch import Patch
from reflexion_sandbox.secrets import clip

_HUNK_START = re.compile(r"(?m)^(?=@@ )")


def fitted_diff(patch: Patch, telling: Sequence[str], room: int) -> str:
    """The patch's whole hunks that fit the room, in its order of files.

    Hunks that hold a `telling` text get room first, in the order of those texts.
    """
    hunks = [
        (change.path, clip(hunk.replace("\r\n", "\n").rstrip("\n"), room * 2 // 3))
        for change in patch.changes
        for hunk in _HUNK_START.split(Patch((change,)).diff())[1:]
    ]
    shown = set()
    room -= 100

    def rank(hunk: tuple[str, str]) -> int:
        return next((n for n, text in enumerate(telling) if text in hunk[1]), len(telling))

    for path, hunk in sorted(hunks, key=rank):
        if (cost := len(path) + len(hunk) + 6) <= room:
            shown.add((path, hunk))
            room -= cost
    lines, last = [], None
    for path, hunk in filter(shown.__contains__, hunks):
        lines += [hunk] if path == last else [f"--- {path}", hunk]
        last = path
    if left_out := dict.fromkeys(hunk[0] for hunk in hunks if hunk not in shown):
        lines.append(clip(f"Not shown: more in {', '.join(left_out)}", 100 + min(room, 300)))
    return "\n".join(lines)
