"""Chooses the few differences to show: small ones, each of another kind than those before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby

from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.wording import LONGEST_CALL

_UNREADABLE = re.compile(r"_value_|<\w+[ >]")


def choose(pairs: Iterable[Pair], most: int) -> list[Pair]:
    """The pairs to show, for which the functions take turns. Calls that no test makes come first,
    the smallest at the top."""
    differing = {pair.call.source: pair for pair in pairs if pair.differing}.values()
    by_callee = defaultdict(list)
    for pair in sorted(_clearest(differing), key=_oddness):
        by_callee[pair.call.callee].append(pair)
    ranked = interleaved(*(_varied(group, most) for group in by_callee.values()))
    return sorted(list(ranked)[:most], key=lambda pair: (pair.tested, pair.size))


def clearest_first(pairs: Iterable[Pair]) -> list[Pair]:
    """The pairs, led by those that a person can judge at a glance and where `after` works."""
    return sorted(pairs, key=lambda p: (_obscurity(p), p.variation.is_odd, p.newly_raises, p.size))


def _clearest(pairs: Iterable[Pair]) -> list[Pair]:
    """The pairs, without obscure ones where a clearer pair ran the same lines."""
    kept: list[Pair] = []
    for _, group in groupby(sorted(pairs, key=_obscurity), _obscurity):
        lines = {line for pair in kept for line in pair.after.lines}
        kept += [p for p in group if not kept or (p.after.lines and not p.after.lines & lines)]
    return kept


def _varied(pairs: list[Pair], most: int) -> list[Pair]:
    """A diverse sample of one function's pairs. Of equally new ones, the plainest comes first."""
    waiting = {pair.call: (pair, _traits(pair)) for pair in pairs if not pair.tested}
    shown: Counter[Hashable] = Counter()
    chosen: list[Pair] = []
    while waiting and len(chosen) < most:
        pair, traits = min(
            waiting.values(), key=lambda it: (it[0].variation.is_odd, [shown[t] for t in it[1]])
        )
        del waiting[pair.call]
        shown.update(traits)
        chosen.append(pair)
    # A tested call is usually the purpose of the change, so one comes second.
    tested = [pair for pair in pairs if pair.tested]
    return [*chosen[:1], *tested[:1], *chosen[1:], *tested[1:]]


def _traits(pair: Pair) -> list[Hashable]:
    """What may make two rows repetitive, the worst first: results, path and varied argument."""
    before, after = pair.before, pair.after
    results = tuple((before.parts.get(label), after.parts.get(label)) for label in pair.differing)
    return [results, (before.lines, after.lines, before.raised, after.raised), pair.variation.place]


def _oddness(pair: Pair) -> tuple[bool, bool, int, str]:
    """A key that puts plain calls first, and of those the ones that used to work."""
    return pair.variation.is_odd, bool(pair.before.raised), *pair.size[1:]


def _obscurity(pair: Pair) -> tuple[bool, bool]:
    """How hard the row is to judge for somebody who has not read the code."""
    name = pair.call.callee.rpartition(".")[2]
    is_private = name.startswith("_") and not name.endswith("__")
    is_deep = pair.call.is_inner and (is_private or bool(_UNREADABLE.search(pair.call.source)))
    shared = pair.before.parts.keys() & pair.after.parts.keys()
    new_members = {x for x in pair.differing if x.startswith((".", "[")) and x not in shared}
    says_little = new_members.issuperset(pair.differing) or len(pair.call.source) > LONGEST_CALL
    return says_little, is_deep or all("._" in label for label in pair.differing)
