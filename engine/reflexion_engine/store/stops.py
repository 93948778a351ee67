"""What a stop hook remembers of a checkout. It holds digests and counts, and no text."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reflexion_engine.store import files

VERSION = 1
_MOST_KEPT = 5000


@dataclass(frozen=True)
class Memory:
    blocks: Mapping[str, int] = field(default_factory=dict)
    """For each conversation that is being blocked, how many times in a row."""
    said: tuple[str, ...] = ()
    """The findings that were put to an agent, the oldest first."""
    let_through: tuple[str, ...] = ()
    """The changes with which an agent was allowed to stop."""


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def recall(checkout: Path) -> Memory:
    try:
        return files.read_record(_path(checkout), Memory, VERSION) or Memory()
    except OSError:
        return Memory()


def remember(
    checkout: Path, conversation: str, blocks: int, said: list[str], trees: list[str]
) -> bool:
    """Records a stop, and the `trees` that were let through. False if it could not be stored.

    It adds to what is stored now, which another conversation may have written meanwhile.
    """
    known = recall(checkout)
    counts = {key: count for key, count in known.blocks.items() if key != conversation}
    memory = Memory(
        counts | {conversation: blocks} if blocks else counts,
        _newest(*known.said, *said),
        _newest(*known.let_through, *trees),
    )
    if memory == known and not blocks:
        return True
    try:
        files.write_record(path := _path(checkout), memory, VERSION)
        files.prune_projects(path.parent.parent, VERSION)
    except OSError:
        return False
    return True


def _newest(*digests: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(digests))[-_MOST_KEPT:]


def _path(checkout: Path) -> Path:
    return files.project_folder("state", "stops", checkout) / "stops.json"
