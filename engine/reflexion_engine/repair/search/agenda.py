"""Every candidate for a failure, the cheapest first. They are made as the search reaches them."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, groupby

from reflexion_engine.mutation.candidate import Candidate, apply_edits
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.costs import EVERYDAY
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.mutation.templates import candidates_at
from reflexion_engine.repair.search.sites import Sites


def by_cost(sites: Sites) -> Iterator[Candidate]:
    waiting: list[tuple[float, int, Candidate]] = []
    order = count()
    for distance, site in sites:
        while waiting and waiting[0][0] <= distance + EVERYDAY:
            yield heapq.heappop(waiting)[2]
        for candidate in candidates_at(site, distance):
            heapq.heappush(waiting, (candidate.cost, next(order), candidate))
    yield from (candidate for _, _, candidate in sorted(waiting))


def worth_trying(modules: Modules, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """The candidates that are safe to run and can be saved, each changed text once."""
    hazards, seen = Hazards(modules), {hash(())}
    for candidate in candidates:
        if (key := hash(tuple(_changed_lines(modules, candidate)))) not in seen:
            seen.add(key)
            if hazards.allow(candidate) and _is_encodable(modules, candidate):
                yield candidate


def _changed_lines(modules: Modules, candidate: Candidate) -> Iterator[tuple[str, int, int, str]]:
    """Only the lines concerned are built, so a large file costs no more than a small one."""
    for path, group in groupby(candidate.edits, lambda edit: edit.path):
        module, edits = modules[path], list(group)
        start = module.line_start(module.line_at(edits[0].start))
        stop = module.line_start(module.line_at(edits[-1].stop) + 1)
        if (text := apply_edits(module.text, edits, start, stop)) != module.text[start:stop]:
            yield path, start, stop, text


def _is_encodable(modules: Modules, candidate: Candidate) -> bool:
    try:
        for edit in candidate.edits:
            replace(modules.project.source(edit.path), text=edit.text).encode()
    except UnicodeError:
        return False
    return True
