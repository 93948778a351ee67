"""Doubts that follow from what the old and the new code did. Each rests on calls that it names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from reflexion_engine.judge.behaviour.pairs import TIMEOUT, Pair
from reflexion_engine.patch import Patch, moved
from reflexion_engine.records import DoubtKind
from reflexion_engine.source import split_lines
from reflexion_sandbox.behaviour import Call, Line
from reflexion_sandbox.secrets import clip

_ENOUGH_CALLS = 20
"""The fewest calls from which we conclude that something never happens."""
_ENOUGH_EXAMPLES = 3
_WIDE_SHARE = 0.5
_SOUND_SHARE = 0.25


@dataclass(frozen=True)
class Suspicion:
    """A possible doubt. It is raised if one of its examples proves to be repeatable."""

    kind: DoubtKind
    text: str
    """A format with `call`, `before` and `after`, which an example fills."""
    examples: Sequence[Pair]
    line: Line | None = None
    """The doubt's line in the patched text."""


@dataclass(frozen=True)
class Observations:
    """What a comparison found."""

    patch: Patch
    pairs: Sequence[Pair]
    tested_lines: Collection[Line]
    """The lines of the changed functions that the tests ran with the patch."""
    no_longer_read: Sequence[str]

    @property
    def fair(self) -> list[Pair]:
        """The calls that could really be made, since a helper may trust its callers."""
        return [pair for pair in self.pairs if not pair.call.is_inner and not pair.variation.is_odd]


def suspicions(observed: Observations) -> list[Suspicion]:
    """The first suspicion of each kind."""
    found: dict[DoubtKind, Suspicion] = {}
    for rule in (_new_exception, _constant_result, _ignored_input, _dead_branch, _wide_change):
        if suspicion := next(rule(observed), None):
            found.setdefault(suspicion.kind, suspicion)
    return list(found.values())


def _new_exception(observed: Observations) -> Iterator[Suspicion]:
    expected = {pair.after.raised for pair in observed.pairs if pair.tested} | {TIMEOUT}
    broken = [p for p in observed.fair if p.newly_raises and p.after.raised not in expected]
    # Where the old code was wrong for nearly every input, it cannot be said to have worked.
    accepted = [p for p in observed.fair if not p.before.raised and not p.after.raised]
    if broken and sum(not p.differing for p in accepted) >= _SOUND_SHARE * len(accepted):
        text = "`{call}` gave {before}, and now raises {after}. No test expects that."
        yield Suspicion("new_exception", text, broken)


def _constant_result(observed: Observations) -> Iterator[Suspicion]:
    groups = defaultdict(list)
    for pair in observed.fair:
        if not pair.before.raised and not pair.after.raised:
            groups[pair.call.callee].append(pair)
    for pairs in groups.values():
        results = {tuple(pair.after.parts.values()) for pair in pairs}
        earlier = {tuple(pair.before.parts.values()) for pair in pairs}
        changed = [pair for pair in pairs if pair.differing]
        is_enough = len(pairs) >= _ENOUGH_CALLS and len(changed) >= _ENOUGH_EXAMPLES
        if is_enough and len(results) == 1 and len(earlier) > 1:
            text = (
                f"The result no longer depends on the input: all {len(pairs)} calls that were "
                "tried give {after}. `{call}` gave {before}."
            )
            yield Suspicion("constant_result", text, [p for p in changed if not p.tested])


def _ignored_input(observed: Observations) -> Iterator[Suspicion]:
    """An input that the code no longer reads, and that no longer changes the result."""
    groups: defaultdict[str, defaultdict[Call, list[Pair]]] = defaultdict(lambda: defaultdict(list))
    origins = {pair.call: pair for pair in observed.fair if pair.call == pair.origin}
    for pair in observed.fair if observed.no_longer_read else ():
        if pair.origin in origins and pair.variation.place:
            groups[pair.variation.place][pair.origin].append(pair)
    for by_origin in groups.values():
        alike = [[origins[origin], *pairs] for origin, pairs in by_origin.items()]
        alike = [[p for p in pairs if not p.before.raised] for pairs in alike]
        is_ignored = all(len({p.after.parts[""] for p in pairs}) <= 1 for pairs in alike)
        for pairs in alike if is_ignored else ():
            if len({pair.before.parts[""] for pair in pairs}) >= _ENOUGH_EXAMPLES:
                text = (
                    f"The result no longer depends on `{observed.no_longer_read[0]}`. "
                    "`{call}` gave {before}, and now gives {after}."
                )
                yield Suspicion("constant_result", text, [p for p in pairs if not p.tested])


def _dead_branch(observed: Observations) -> Iterator[Suspicion]:
    """A line that the patch keeps, that calls used to reach, and that none reaches now."""
    if sum(bool(pair.after.lines) for pair in observed.pairs) < _ENOUGH_CALLS:
        return
    reached = {line for pair in observed.pairs for line in pair.after.lines}
    reached.update(observed.tested_lines)
    # A line that only led to the failure may well be out of reach now.
    working = [pair for pair in observed.fair if pair.differing and not pair.before.raised]
    counts = Counter(line for pair in working if not pair.tested for line in pair.before.lines)
    for (path, line), count in sorted(counts.items()):
        change = observed.patch.get(path)
        if not change or line in change.removed_lines:
            continue
        now = (path, moved(change.hunks, line - 1) + 1)
        if count >= _ENOUGH_EXAMPLES and now not in reached:
            code = clip(split_lines(change.after)[now[1] - 1].strip(), 60)
            text = (
                f"No call that was tried reaches `{code.replace('{', '{{').replace('}', '}}')}` "
                "any more. `{call}` did, and gave {before}; it now gives {after}."
            )
            examples = [pair for pair in working if (path, line) in pair.before.lines]
            yield Suspicion("dead_branch", text, examples, now)


def _wide_change(observed: Observations) -> Iterator[Suspicion]:
    """The failure was an exception, yet the patch changes results where there was none."""
    tested = [pair for pair in observed.fair if pair.tested]
    mended = [pair for pair in tested if pair.differing]
    if not mended or not all(pair.before.raised for pair in mended):
        return
    sound = {pair.call for pair in tested if not pair.differing}
    working = [
        p for p in observed.fair if p.origin in sound and not p.before.raised and not p.tested
    ]
    changed = [pair for pair in working if pair.differing and not pair.after.raised]
    if len(changed) >= max(_WIDE_SHARE * len(working), _ENOUGH_EXAMPLES):
        text = (
            f"The failure was an exception, but the patch also changes {len(changed)} of "
            f"{len(working)} calls that raised none. "
            "`{call}` gave {before}, and now gives {after}."
        )
        yield Suspicion("wide_change", text, changed)
