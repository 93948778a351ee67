"""What to try next. Candidates are made only when the search gets near their cost."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count

from reflexion_engine.patch import Patch
from reflexion_engine.repair.candidate import Candidate
from reflexion_engine.repair.code.module import Modules
from reflexion_engine.repair.code.site import Site
from reflexion_engine.repair.hazards import Hazards
from reflexion_engine.repair.search.sites import Sites
from reflexion_engine.repair.templates import FLOORS, candidates_at

_HORIZON = 10.0
_REPEATABLE = 2.4
_REPETITION = 1.2
_SEEDS_ALIKE = 2


@dataclass(frozen=True)
class Entry:
    priority: float
    candidate: Candidate
    patch: Patch
    patience: float = 1.0
    """A factor on the time limit, for a candidate that ran out of time before."""


class Agenda:
    """Not thread-safe."""

    def __init__(self, modules: Modules, sites: Sites, hazards: Hazards) -> None:
        self._modules = modules
        self._sites = sites
        self._hazards = hazards
        self._heap: list[tuple[float, int, Entry | Candidate | Callable[[], None]]] = []
        self._order = count()
        self._seen: set[int] = set()
        self._singles: list[Candidate] = []
        self._alike: dict[object, Candidate] = {}
        self._seeds: Counter[object] = Counter()
        for distance, path in sites.files:
            self._push(distance, partial(self._open_file, path))

    @property
    def frontier(self) -> float:
        """Nothing that is left costs less."""
        return self._heap[0][0] if self._heap and self._heap[0][0] < _HORIZON else math.inf

    def add(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self._push(candidate.cost, candidate)

    def exclude(self, patch: Patch) -> bool:
        """Never offer this patch. False if it has been offered or excluded before."""
        key = hash(tuple((change.path, change.after) for change in patch.changes))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def retry(self, entry: Entry, delay: float, patience: float) -> None:
        later = replace(entry, priority=entry.priority + delay, patience=patience)
        self._push(later.priority, later)

    def pair_with(self, seed: Candidate, gain: float, behaviour: object = None) -> None:
        """Try every other edit on top of one that got `gain` of the way, from 0 to 1."""
        self._seeds[behaviour] += 1
        if gain <= 0:
            self._schedule_pair(seed, 3.5 + seed.cost, 0)
        elif self._seeds[behaviour] <= _SEEDS_ALIKE:
            crowding = 0.5 * math.log(len(self._seeds)) + 0.5 * self._seeds[behaviour]
            self._schedule_pair(seed, 1.8 + 0.5 * seed.cost + crowding - 1.5 * gain, 0)

    def take(self, limit: float) -> Entry | None:
        while self.frontier < limit:
            priority, _, item = heapq.heappop(self._heap)
            if isinstance(item, Entry):
                return item
            if not isinstance(item, Candidate):
                item()
                continue
            patch = item.patch(self._modules.project)
            if patch and self.exclude(patch) and self._hazards.allow(item) and _is_encodable(patch):
                if item.parts == 1:
                    self._singles.append(item)
                return Entry(priority, item, patch)
        return None

    def _push(self, priority: float, item: Entry | Candidate | Callable[[], None]) -> None:
        heapq.heappush(self._heap, (priority, next(self._order), item))

    def _open_file(self, path: str) -> None:
        for distance, statement in self._sites.statements(path):
            site = cache(partial(self._sites.site, path, statement))
            for floor in FLOORS:
                self._push(distance + floor, partial(self._open_site, site, floor, distance))

    def _open_site(self, make_site: Callable[[], Site], floor: float, distance: float) -> None:
        site = make_site()
        for candidate in candidates_at(site, floor, distance):
            self._push(candidate.cost, candidate)
            if candidate.oddness <= _REPEATABLE and len(candidate.edits) == 1:
                self._repeat(site, candidate)

    def _repeat(self, site: Site, candidate: Candidate) -> None:
        """A slip is often made the same way in several places of one function."""
        [edit] = candidate.edits
        key = (site.scope.root, site.module.text[edit.start : edit.stop], edit.text)
        earlier = self._alike.setdefault(key, candidate)
        if edit.start < edit.stop and (both := earlier.joined(candidate)):
            both = replace(both, oddness=candidate.oddness + _REPETITION, parts=1)
            self._alike[key] = both
            self._push(both.cost, both)

    def _schedule_pair(self, seed: Candidate, delay: float, index: int) -> None:
        known = index < len(self._singles)
        cost = self._singles[index].cost if known else self.frontier
        self._push(delay + cost, partial(self._open_pair, seed, delay, index))

    def _open_pair(self, seed: Candidate, delay: float, index: int) -> None:
        if index < len(self._singles):
            second = self._singles[index]
            if pair := seed.joined(second):
                self._push(delay + second.cost, replace(pair, seed=seed))
            index += 1
        self._schedule_pair(seed, delay, index)


def _is_encodable(patch: Patch) -> bool:
    try:
        patch.files()
    except UnicodeError:
        return False
    return True
