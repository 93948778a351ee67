"""`RENAME old new [file ...]`: one line for an edit that would take a block at every use."""

import re
from collections.abc import Callable

from reflexion_engine.code.project import Project
from reflexion_engine.judge.targets import listed
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected

_RENAME = re.compile(
    r"(?m)^[ \t>*`-]*RENAME:? +`?([^\W\d][\w.]*)`? +(?:(?:->|to) +)?`?([^\W\d][\w.]*)`?([^\n]*)$"
)


def with_renames(
    edits: Patch | Rejected,
    words: str,
    project: Project,
    may_edit: Callable[[str], bool],
    on_left_out: Callable[[str], None],
) -> Patch | Rejected:
    """The reply's edits, and then its renames of whole words in the Python files."""
    renames = _RENAME.findall(words)
    if not renames or (isinstance(edits, Rejected) and edits.fault not in ("no_edit", "repeated")):
        return edits
    texts = {c.path: c.after for c in edits.changes} if isinstance(edits, Patch) else {}
    for old, new, rest in renames:
        named = tuple(re.findall(r"[\w./-]*(?:\.py\b|/)", rest))
        word, count = re.compile(rf"\b{re.escape(old)}\b"), 0
        passed_over = []
        for path in project.python_files:
            text = texts.get(path) or project.source(path).text
            is_meant = old in text and (not named or path.startswith(named))
            if is_meant and may_edit(path):
                texts[path], here = word.subn(new, text)
                count += here
            elif is_meant and word.search(text):
                passed_over.append(path)
        if not count and not isinstance(edits, Patch):
            return Rejected("bad_edit", f"RENAME found no `{old}` in the source.")
        if passed_over:
            on_left_out(f"`{old}` was not renamed in what is read-only: {listed(passed_over)}.")
        elif not count:
            on_left_out(f"RENAME found no `{old}` in the source.")
    return Patch.of(project.change(path, text) for path, text in texts.items()) or edits
