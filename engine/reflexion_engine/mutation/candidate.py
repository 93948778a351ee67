"""A candidate repair: a few replacements of characters, and how unlikely they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from reflexion_engine.code.project import Project
from reflexion_engine.patch import Patch, line_hunks
from reflexion_engine.source import split_lines

Nature = Literal["rule", "import", "rename", "tweak", "constant", "guard", "removal", "undo"]
"""The kind of a repair, as far as it bears on how much support the repair needs."""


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
    natures: tuple[Nature, ...]
    oddness: float
    """How rare the slip is, on the scale of `costs`."""
    distance: float = 0.0
    """How little the place is suspected, on the same scale."""
    parts: int = 1
    """The number of unrelated slips that it repairs."""
    seed: "Candidate | None" = None
    """For a pair, the edit that made progress alone."""

    @property
    def cost(self) -> float:
        return self.oddness + self.distance

    @property
    def size(self) -> int:
        return sum(edit.stop - edit.start + len(edit.text) for edit in self.edits)

    @property
    def is_by_rule(self) -> bool:
        return {*self.natures} <= {"rule", "import", "rename"}

    def joined(self, other: "Candidate") -> "Candidate | None":
        """Both candidates as one, or None if they touch the same text."""
        edits = tuple(sorted(self.edits + other.edits))
        for first, second in pairwise(edits):
            if first.path == second.path and (
                first.stop > second.start or first.start == second.start
            ):
                return None
        natures = self.natures + other.natures
        oddness, distance = self.oddness + other.oddness, max(self.distance, other.distance)
        return Candidate(edits, natures, oddness, distance, self.parts + other.parts)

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
