"""Turns what a guest sent into records, checking each value against its field's annotation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from reflexion_sandbox.guest.wire import TAG, Record, Shown, tag_of
from reflexion_sandbox.secrets import clip

_Record = TypeVar("_Record", bound=Record)
_LONGEST_TEXT = 8000
_MOST_ITEMS = 100


class Malformed(Exception):
    """The guest sent something other than the expected record."""


@dataclass(frozen=True)
class Decoder:
    stable_names: Mapping[str, str]
    """Scratch paths, which differ from run to run, each with what to call it instead."""

    def decode(self, kind: type[_Record], data: object) -> _Record:
        """The data as a record of this class, or of a direct subclass. Raises Malformed."""
        try:
            return cast(_Record, self._value(kind, data, is_shown=False))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise Malformed from error

    def stable(self, text: str) -> str:
        for path, name in self.stable_names.items():
            text = text.replace(path, name)
        return text

    def text(self, text: str) -> str:
        """The text made fit to show and store: no scratch path, no lone surrogate, and short."""
        return clip(self.stable(text), _LONGEST_TEXT).encode(errors="backslashreplace").decode()

    def _value(self, kind: Any, data: Any, is_shown: bool) -> Any:
        if type(data) is kind and kind is not float:
            return self.text(data) if is_shown and kind is str else data
        if kind is float and type(data) in (int, float) and math.isfinite(data):
            return float(data)
        origin, parts = get_origin(kind), get_args(kind)
        most = _MOST_ITEMS if is_shown else None
        if origin in (Union, UnionType) and parts[1:] == (NoneType,):
            return None if data is None else self._value(parts[0], data, is_shown)
        if origin is Literal and data in parts:
            return data
        if origin is tuple and parts[-1] is not Ellipsis and type(data) is list:
            return tuple(self._value(*pair, is_shown) for pair in zip(parts, data, strict=True))
        if origin in (tuple, frozenset, list) and type(data) is list:
            return origin(self._value(parts[0], item, is_shown) for item in data[:most])
        if origin is Mapping and type(data) is dict:
            key_kind, item_kind = parts  # JSON makes every key a string.
            return {
                self._value(key_kind, key_kind(key), is_shown): self._value(item_kind, it, is_shown)
                for key, it in islice(data.items(), most)
            }
        if origin is None and issubclass(kind, Record):
            make, fields = _records(kind)[data[TAG]]
            is_shown = issubclass(make, Shown)
            return make(
                **{name: self._value(it, data[name], is_shown) for name, it in fields.items()}
            )
        raise TypeError(kind)


@cache
def _records(kind: type) -> dict[str, tuple[type, dict[str, Any]]]:
    """By tag, the classes that may stand for this one, each with the types of its fields."""
    return {tag_of(it): (it, get_type_hints(it)) for it in kind.__subclasses__() or [kind]}
