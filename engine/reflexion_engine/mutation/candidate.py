"""A candidate: a small change to the code, as a few replacements of characters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from reflexion_engine.code.project import Project
from reflexion_engine.patch import Patch, line_hunks
from reflexion_engine.source import split_lines

Kind = Literal["rule", "import", "slip", "undo", "removal", "fitted", "revert"]
"""What a candidate does.

- `rule`, `import`: repairs what the exception names.
- `slip`: undoes a mistake of the kind that people make in passing.
- `undo`: puts back one word that the user has changed since the last commit.
- `removal`: drops a check, a statement or the last use of a name.
- `fitted`: makes up a value, a result or an offset.
- `revert`: takes back more of the user's work than one word.
"""


@dataclass(frozen=True, order=True)
class Edit:
    """Replace the characters `[start, stop)` of a file, so that all others stay as they are."""

    path: str
    start: int
    stop: int
    text: str


Guess = tuple[float, *tuple[Edit, ...]]
"""What a rule or template yields: a cost, then the edits."""


@dataclass(frozen=True)
class Candidate:
    edits: tuple[Edit, ...]
    """Sorted, and not overlapping."""
    kind: Kind = "slip"
    cost: float = 0.0
    """Its place in the order of trying, on the scale of `costs`."""

    @property
    def is_by_rule(self) -> bool:
        return self.kind in ("rule", "import")

    def patch(self, project: Project) -> Patch:
        changes = []
        for path in {edit.path for edit in self.edits}:
            edits = (edit for edit in self.edits if edit.path == path)
            changes.append(project.change(path, apply_edits(project.source(path).text, edits)))
        return Patch.of(changes)


def apply_edits(text: str, edits: Iterable[Edit], start: int = 0, stop: int | None = None) -> str:
    """`text[start:stop]` after the sorted edits, which lie within it."""
    parts = []
    for edit in edits:
        parts += [text[start : edit.start], edit.text]
        start = edit.stop
    return "".join(parts) + text[start:stop]


def difference(path: str, before: str, after: str) -> Iterator[Edit]:
    """The edits that turn one text into the other, one for each run of changed lines."""
    lines = split_lines(before)
    starts = [0, *accumulate(map(len, lines))]
    for hunk in line_hunks(lines, split_lines(after)):
        old, new = "".join(lines[hunk.start : hunk.stop]), "".join(hunk.lines)
        head, tail = common_ends(old, new)
        start, stop = starts[hunk.start] + head, starts[hunk.stop] - tail
        yield Edit(path, start, stop, new[head : len(new) - tail])


def common_ends(first: str, second: str) -> tuple[int, int]:
    """How many characters two texts share at the start, and how many more at the end."""
    most = min(len(first), len(second))
    head = next((index for index in range(most) if first[index] != second[index]), most)
    tail = next((n for n in range(most - head) if first[-1 - n] != second[-1 - n]), most - head)
    return head, tail
