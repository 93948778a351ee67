"""Values near a given one, of the same type. The most telling come first."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

Item = TypeVar("Item")
Number = int | float

_SEPARATORS = ("\n", ", ", ",", " ", "/", ".", "-")
_DIGITS = re.compile(r"\d{1,15}")
_TOKEN = re.compile(r"\w+|\s+|\W")
_DECIMAL = re.compile(r"-?\d{1,15}\.\d{1,15}")
_MOST_PLACES = 6


def interleaved(*groups: Sequence[Item] | Iterator[Item]) -> Iterator[Item]:
    """The first of each group, then the second of each, and so on."""
    rounds = zip_longest(*(([item] for item in group) for group in groups), fillvalue=[])
    return chain.from_iterable(chain.from_iterable(rounds))


def numbers(value: Number, peers: Sequence[Number], bounds: Sequence[Number]) -> Iterator[Number]:
    """Numbers near the value, its `peers` in other calls, and the `bounds` in the code."""
    near: list[Number] = [value + 1, value - 1, value * 2, value // 2, value + 2, value * 10]
    if isinstance(value, float):
        fractions = [value + 0.25, value * 1.07, value / 3, value + 0.004, value - 0.5]
        near = list(interleaved(fractions, near))
    edges = [bound + step for bound in bounds for step in (0, 1, -1)]
    strides = [x for b in bounds if b > 2 for x in (value + b, value - b, 2 * b, value - value % b)]
    between = [(a + b) // 2 for a, b in zip(sorted(bounds), sorted(bounds)[1:], strict=False)]
    for found in interleaved(near, edges, [1, 0, 2, -value, 3, 5, 10], peers, strides, between):
        if isinstance(value, float) and abs(found) < 1e300:
            yield float(f"{found:.6g}")
        elif isinstance(found, int) or found in peers:
            yield found


def completing(value: Number, others: Sequence[Number], bound: Number) -> Iterator[Number]:
    """Numbers in the value's place that make the bound together with the call's other numbers."""
    near = others[-3:]
    quotients = [bound / other for other in near if other]
    sums = [bound - sum(others), *(x for other in near for x in (other + bound, other - bound))]
    for found in interleaved(quotients, sums, [bound * other for other in near]):
        if 0 < found < 1e15 and (isinstance(value, float) or found == int(found)):
            yield type(value)(found)


def texts(
    value: str, peers: Sequence[str], constants: Sequence[str], bounds: Sequence[Number]
) -> Iterator[str]:
    if _DECIMAL.fullmatch(value):
        decimals = len(value.partition(".")[2])
        near = numbers(float(value), [], bounds)
        steps = [float(value) + step * 10**-decimals for step in (-4, 1, -1, 5)]
        yield from (f"{number:.{decimals}f}" for number in interleaved(steps, near))
        return
    separator = next((s for s in _SEPARATORS if s in value.strip()), " ")
    parts = value.split(separator)
    others = [part for peer in peers for part in peer.split(separator) if part not in parts]
    middle = len(value) // 2
    tokens = _TOKEN.findall(value)
    yield from interleaved(
        [separator.join(found) for found in sequences(parts, [*others[:2], "x", "2"])],
        [*peers, *constants],
        [separator.join([*parts[:-1], c]) for c in constants] if parts[1:] else [],
        [x for c in constants for x in (value + c, value[:middle] + c + value[middle:], c + value)],
        [value[:-1], value + value[-1:], value[1:], value[:middle], value[:1], ""],
        [value.upper(), value.lower(), f" {value} ", value.title()],
        _with_other_numbers(value, bounds),
        ["".join(found) for found in sequences(tokens, [])] if len(tokens) > len(parts) else [],
        [
            (value * 40)[: int(bound) + step]
            for bound in bounds
            for step in (0, 1, -1)
            if 2 < bound <= 40
        ],
    )


def sequences(items: Sequence[Item], others: Sequence[Item]) -> Iterator[list[Item]]:
    """The sequence with items left out, added, repeated or moved."""
    items = list(items)
    stride = max(len(items) // _MOST_PLACES, 1)
    places = range(len(items) - 1, -1, -stride)
    half = len(items) // 2
    yield from interleaved(
        [items[:1], items[:half], items[half:], items[-1:], []],
        [items[:at] + items[at + 1 :] for at in places],
        [x for other in others for x in ([*items, other], [other, *items])],
        [items[::-1], items[-1:] + items[:-1], items[-2:] + items[:-2], items + items[:1]],
        [items[: at + 1] + items[at:] for at in places],
    )


def _with_other_numbers(value: str, bounds: Sequence[Number]) -> Iterator[str]:
    def varied(found: re.Match[str]) -> Iterator[str]:
        near = (n for n in numbers(int(found[0]), [], bounds[:2]) if n >= 0)
        for text in chain.from_iterable([[str(next(near)), f"{found[0]}.5"], map(str, near)]):
            yield value[: found.start()] + text + value[found.end() :]

    return interleaved(*map(varied, list(_DIGITS.finditer(value))[-_MOST_PLACES:]))
