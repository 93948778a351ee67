"""The two sides of a failed comparison as exact source text."""

from __future__ import annotations

import enum
import math
import operator
import re
from typing import Any, Callable, Tuple

Same = Callable[[Any, Any], Any]
Sides = Tuple[Tuple[str, str], ...]
_LONGEST = 1_000_000
_MOST_DIGITS = 17


def sides(left: Any, right: Any, same: Same) -> Sides:
    """For each side: what it is, and what it would have to be if it were the expected one."""
    found = []
    for old, other in ((left, right), (right, left)):
        texts = (_spelt(old), _spelt(_mended(old, other, same)))
        found.append(texts if sum(map(len, texts)) < _LONGEST else ("", ""))
    return tuple(found)


def _is_approximate(value: Any) -> bool:
    return type(value).__name__.startswith("Approx") and hasattr(value, "expected")


def _mended(old: Any, new: Any, same: Same) -> Any:
    """The value to expect: `new`, with the parts of `old` that hold and no needless digits."""
    if _is_approximate(old):
        from pytest import approx

        limits = {"rel": old.rel, "abs": old.abs, "nan_ok": old.nan_ok}
        return _mended(old.expected, new, lambda a, b: approx(a, **limits) == b)
    if isinstance(old, (list, tuple)) and type(new) in (list, tuple) and len(old) == len(new):
        return type(new)(_part(a, b, same) for a, b in zip(old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _part(old[key], it, same) if key in old else it for key, it in new.items()}
    if isinstance(old, (int, float)) and isinstance(new, float) and math.isfinite(new):
        least = len(re.sub(r"e.*|\D", "", repr(old)).lstrip("0")) or 1
        shorter = (float(f"{new:.{digits}g}") for digits in range(least, _MOST_DIGITS))
        return next((number for number in shorter if same(number, new)), float(new))
    return new


def _part(old: Any, new: Any, same: Same) -> Any:
    same = same if isinstance(old, (int, float)) else operator.eq
    return old if same(old, new) else _mended(old, new, same)


def _spelt(value: Any) -> str:
    if _is_approximate(value):
        return _spelt(value.expected)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    for kind in (bool, int, float, str, bytes):
        if isinstance(value, kind):
            return kind.__repr__(value)  # type: ignore[arg-type, unused-ignore]
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelt(k)}: {_spelt(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_spelt, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, (set, frozenset)) and value:
        return "{" + ", ".join(sorted(map(_spelt, value))) + "}"
    return repr(value)
