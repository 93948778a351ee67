"""Replies of runs that ended fixed, so that the same run again is free.

A run that ended otherwise stores nothing and forgets what it replayed: trying again is a new try.
"""

import contextlib
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from reflexion_engine.models.base import ModelFacts, Reply
from reflexion_engine.store import files

_VERSION = 1
_MOST_ENTRIES = 200
_MOST_BYTES = 8 * 2**20
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")


@dataclass(frozen=True)
class _Entry:
    reply: Reply | None = None
    facts: ModelFacts | None = None
    """The model's limits, which size the prompt, so that a replay need not wait for litellm."""


class ReplyCache:
    """One run's view of a project's cache."""

    def __init__(self, root: Path, *, enabled: bool, fresh: bool) -> None:
        self._root = root
        self._enabled = enabled
        self._fresh = fresh
        self._asked: Counter[str] = Counter()
        self._looked_up: set[str] = set()
        self._new: dict[str, _Entry] = {}

    def key(self, *question: object) -> str:
        """The cache key of a question. A question that is repeated in one run gets a new key."""
        digest = _digest(*question)
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def reply(self, key: str) -> Reply | None:
        self._looked_up.add(key)
        return self._read(key).reply

    def facts(self, model: str) -> ModelFacts | None:
        return self._read(_digest(model)).facts

    def add(self, key: str, reply: Reply, model: str, facts: ModelFacts) -> None:
        self._new[key] = _Entry(reply=reply)
        self._new[_digest(model)] = _Entry(facts=facts)

    def settle(self, fixed: bool) -> None:
        if not self._enabled:
            return
        with contextlib.suppress(OSError):
            if not fixed:
                for key in self._looked_up:
                    if not files.is_newer(self._path(key), _VERSION):
                        self._path(key).unlink(missing_ok=True)
            elif self._new:
                for key, entry in self._new.items():
                    files.write_record(self._path(key), entry, _VERSION)
                folder = files.project_folder("cache", "replies", self._root)
                files.prune(folder, _VERSION, _MOST_ENTRIES, _MOST_BYTES)
                files.prune_projects(folder.parent, _VERSION)
        self._new.clear()
        self._looked_up.clear()

    def _read(self, key: str) -> _Entry:
        if self._fresh or not self._enabled:
            return _Entry()
        return files.read_record(self._path(key), _Entry, _VERSION) or _Entry()

    def _path(self, key: str) -> Path:
        return files.project_folder("cache", "replies", self._root) / f"{key}.json"


def _digest(*parts: object) -> str:
    """A digest that ignores the addresses in reprs, which differ from run to run."""
    return hashlib.sha256(_ADDRESS.sub("0x", json.dumps(parts)).encode()).hexdigest()[:32]
