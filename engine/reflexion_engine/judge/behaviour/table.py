"""Chooses the few differences to show: small ones, each of another kind than those before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby, islice

from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.wording import LONGEST_CALL

_SHORT = 50
_UNREADABLE = re.compile(r"_value_|<\w+[ >]")


def choose(pairs: Iterable[Pair], most: int) -> list[Pair]:
    """The functions take turns. Calls that no test makes come first, the smallest at the top."""
    by_callee = defaultdict(list)
    for pair in _clearest({pair.call.source: pair for pair in pairs if pair.differing}.values()):
        by_callee[pair.call.callee].append(pair)
    groups = sorted(by_callee.values(), key=lambda group: min(map(_oddness, group)))
    untested = [_varied([p for p in group if not p.tested], most) for group in groups]
    tested = [_varied([p for p in group if p.tested], most) for group in groups]
    first = [(one or other)[0] for one, other in zip(untested, tested, strict=True)]
    # A tested call is usually the purpose of the change, so one is shown if there is room.
    ranked = [
        *first,
        *islice(interleaved(*tested), 1),
        *interleaved(*untested),
        *interleaved(*tested),
    ]
    chosen = list({pair.call.source: pair for pair in ranked}.values())[:most]
    return sorted(chosen, key=lambda pair: (pair.tested, pair.size))


def _clearest(pairs: Iterable[Pair]) -> list[Pair]:
    """A row that is hard to judge gives way to a clearer one that ran the same changed lines."""
    kept: list[Pair] = []
    for _, group in groupby(sorted(pairs, key=_obscurity), _obscurity):
        lines = {line for pair in kept for line in pair.after.lines}
        kept += [p for p in group if not kept or (p.after.lines and not p.after.lines & lines)]
    return kept


def _varied(pairs: list[Pair], most: int) -> list[Pair]:
    """Each is the plainest of those that have the least in common with the ones before it."""
    waiting = {pair.call: (pair, _traits(pair)) for pair in sorted(pairs, key=_oddness)}
    shown: Counter[Hashable] = Counter()
    chosen: list[Pair] = []
    while waiting and len(chosen) < most:
        pair, traits = min(
            waiting.values(), key=lambda it: (it[0].variation.is_odd, [shown[t] for t in it[1]])
        )
        del waiting[pair.call]
        # Short calls with the same results show where a boundary lies. Long ones are a chore.
        if not shown[traits[0]] or len(pair.call.source) <= _SHORT:
            shown.update(traits)
            chosen.append(pair)
    return chosen


def _traits(pair: Pair) -> list[Hashable]:
    """What two rows may share, the most tiresome first: results, path and varied argument."""
    before, after = pair.before, pair.after
    results = tuple((before.parts.get(label), after.parts.get(label)) for label in pair.differing)
    return [results, (before.lines, after.lines, before.raised, after.raised), pair.variation.place]


def _oddness(pair: Pair) -> tuple[bool, bool, bool, int, str]:
    """A patch does its harm to plain calls that used to work."""
    variation, source = pair.variation, pair.call.source
    return variation.is_odd, bool(pair.before.raised), variation.is_paired, len(source), source


def _obscurity(pair: Pair) -> tuple[bool, bool]:
    """How hard the row is to judge for somebody who has not read the code."""
    name = pair.call.callee.rpartition(".")[2]
    is_private = name.startswith("_") and not name.endswith("__")
    is_deep = pair.call.is_inner and (is_private or bool(_UNREADABLE.search(pair.call.source)))
    shared = pair.before.parts.keys() & pair.after.parts.keys()
    new_members = {x for x in pair.differing if x.startswith((".", "[")) and x not in shared}
    says_little = new_members.issuperset(pair.differing) or len(pair.call.source) > LONGEST_CALL
    return says_little, is_deep or all("._" in label for label in pair.differing)
