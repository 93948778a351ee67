"""What to try next. Candidates are made only when the search gets near their cost."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, groupby

from reflexion_engine.mutation.candidate import Candidate, apply_edits
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.mutation.templates import FLOORS, candidates_at
from reflexion_engine.repair.search.sites import Sites

# All on the scale of `costs`.
_HORIZON = 7.5  # past this, no number of checks that tests have in practice would earn trust
_REPEATABLE = 2.4  # rarer slips are not made twice
_REPETITION = 1.2  # the same slip again costs less than a second one
_PAIR_DELAYS = {
    "blind": 3.5,  # the first edit changed nothing that the checks show
    "progress": 1.8,  # it made more checks hold
    "full gain": -1.5,  # on top, in proportion to the checks that it gained
    "discount": 0.5,  # progress vouches for the first edit, so its cost and its rivals count half
}
_SEEDS_ALIKE = 2
HALF_WAY = 0.5
"""The gain of an edit that mends one failure and leaves another."""


@dataclass(frozen=True)
class Entry:
    priority: float
    candidate: Candidate
    patience: float = 1.0
    """A factor on the time limit, for a candidate that ran out of time before."""


class Agenda:
    """The candidates that are yet to be tried, the cheapest first. It is not thread-safe."""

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
        """The least cost of any candidate that is left."""
        return self._heap[0][0] if self._heap and self._heap[0][0] < _HORIZON else math.inf

    def add(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self._push(candidate.cost, candidate)

    def exclude(self, candidate: Candidate) -> bool:
        """Marks a candidate as seen. False if it changes nothing, or was seen before."""
        changed = []
        # Only the lines concerned are built, so a large file costs no more than a small one.
        for path, group in groupby(candidate.edits, lambda edit: edit.path):
            module, edits = self._modules[path], list(group)
            start = module.line_start(module.line_at(edits[0].start))
            stop = module.line_start(module.line_at(edits[-1].stop) + 1)
            if (text := apply_edits(module.text, edits, start, stop)) != module.text[start:stop]:
                changed.append((path, start, stop, text))
        is_new = (key := hash(tuple(changed))) not in self._seen
        self._seen.add(key)
        return is_new and bool(changed)

    def retry(self, entry: Entry, delay: float, patience: float) -> None:
        later = replace(entry, priority=entry.priority + delay, patience=patience)
        self._push(later.priority, later)

    def pair_with(self, seed: Candidate, gain: float, behaviour: object = None) -> None:
        """Try every other edit on top of one that got `gain` of the way, from 0 to 1."""
        self._seeds[behaviour] += 1
        if gain <= 0:
            self._schedule_pair(seed, _PAIR_DELAYS["blind"] + seed.cost, 0)
        elif self._seeds[behaviour] <= _SEEDS_ALIKE:
            crowding = math.log(len(self._seeds)) + self._seeds[behaviour]
            delay = _PAIR_DELAYS["progress"] + _PAIR_DELAYS["full gain"] * gain
            self._schedule_pair(seed, delay + _PAIR_DELAYS["discount"] * (seed.cost + crowding), 0)

    def take(self, limit: float) -> Entry | None:
        while self.frontier < limit:
            priority, _, item = heapq.heappop(self._heap)
            if isinstance(item, Entry):
                return item
            if not isinstance(item, Candidate):
                item()
                continue
            if self.exclude(item) and self._hazards.allow(item) and self._is_encodable(item):
                if item.parts == 1:
                    self._singles.append(item)
                return Entry(priority, item)
        return None

    def _is_encodable(self, candidate: Candidate) -> bool:
        try:
            for edit in candidate.edits:
                replace(self._modules.project.source(edit.path), text=edit.text).encode()
        except UnicodeError:
            return False
        return True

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
        """Schedules the same edit in several places of one function, since slips are repeated."""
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
