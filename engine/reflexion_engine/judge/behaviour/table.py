"""Chooses the few differences to show: small ones, each of another kind than those before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby, islice

from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.wording import LONGEST_CALL

# What it costs a difference to share something with one that is already shown. A row of another
# kind is worth more than a shorter one, so these outweigh the length of a call.
_SAME_RESULTS = 4.0
_SAME_PATH = 2.0
_SAME_ARGUMENT = 1.0
_SAME_LOOK = 0.5
_SAME_ORIGIN = 0.5
# What it costs to be unlikely to matter.
_ODD = 2.5
_PAIRED = 1.5
_RAISED_BEFORE = 1.0
"""That which used to work is where a patch does harm."""
_CHARACTERS_A_POINT = 25
_SHORT = 50
_UNREADABLE = re.compile(r"_value_|<\w+[ >]")


def choose(pairs: Iterable[Pair], most: int) -> list[Pair]:
    """The functions take turns. Calls that no test makes come first, the smallest at the top."""
    by_callee = defaultdict(list)
    for pair in _clearest({pair.call.source: pair for pair in pairs if pair.differing}.values()):
        by_callee[pair.call.callee].append(pair)
    groups = sorted(by_callee.values(), key=lambda group: min(map(_cost, group)))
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
    waiting = [(_cost(p), _traits(p), p) for p in sorted(pairs, key=lambda pair: pair.size)]
    shown: Counter[Hashable] = Counter()
    chosen: list[Pair] = []
    while waiting and len(chosen) < most:
        costs = [
            cost + sum(weight * shown[trait] for trait, weight in traits.items())
            for cost, traits, _ in waiting
        ]
        _, traits, pair = waiting.pop(costs.index(min(costs)))
        shown.update(traits.keys())
        chosen.append(pair)
        # Short calls with the same results show where a boundary lies. Long ones are a chore.
        results = next(iter(traits))
        waiting = [w for w in waiting if results not in w[1] or len(w[2].call.source) <= _SHORT]
    return chosen


def _cost(pair: Pair) -> float:
    return (
        len(pair.call.source) / _CHARACTERS_A_POINT
        + _ODD * pair.variation.is_odd
        + _PAIRED * pair.variation.is_paired
        + _RAISED_BEFORE * bool(pair.before.raised)
    )


def _obscurity(pair: Pair) -> int:
    """How hard the row is to judge for somebody who has not read the code."""
    name = pair.call.callee.rpartition(".")[2]
    is_private = name.startswith("_") and not name.endswith("__")
    is_deep = pair.call.is_inner and (is_private or bool(_UNREADABLE.search(pair.call.source)))
    shared = pair.before.parts.keys() & pair.after.parts.keys()
    new_members = {x for x in pair.differing if x.startswith((".", "[")) and x not in shared}
    if new_members.issuperset(pair.differing) or len(pair.call.source) > LONGEST_CALL:
        return 2
    return is_deep or all("._" in label for label in pair.differing)


def _traits(pair: Pair) -> dict[Hashable, float]:
    before, after = pair.before, pair.after
    results = tuple((before.parts.get(label), after.parts.get(label)) for label in pair.differing)
    return {
        ("results", results): _SAME_RESULTS,
        (before.lines, after.lines, before.raised, after.raised): _SAME_PATH,
        ("argument", pair.variation.place): _SAME_ARGUMENT,
        ("look", pair.variation.place, pair.variation.look): _SAME_LOOK,
        ("origin", pair.origin): _SAME_ORIGIN,
    }
