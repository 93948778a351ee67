"""Records to JSON values and back, guided by their type hints.

Unknown keys are ignored and missing ones take their default, so adding a field needs no new
version of a format. A record names its class under `_type`, which tells a union's members apart.
"""

import contextlib
import dataclasses
import types
from collections.abc import Mapping
from typing import Any, TypeVar, Union, get_args, get_origin

import cattrs

from reflexion_engine.findings import Finding
from reflexion_engine.records import Doubt

_Record = TypeVar("_Record")
_TAG = "_type"
_converter = cattrs.Converter(detailed_validation=False)


def encode(value: object) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {_TAG: type(value).__name__} | fields
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return _converter.unstructure(value)


def decode(kind: type[_Record] | types.UnionType, value: object) -> _Record:
    """The record that a JSON value holds. Raises ValueError if it has another shape."""
    try:
        return _converter.structure(value, kind)  # type: ignore[arg-type]
    except Exception as error:  # cattrs lets through whatever a wrong shape happens to raise.
        raise ValueError(f"not a {kind}: {error!r}") from error


def _is_union(hint: Any) -> bool:
    return get_origin(hint) in (Union, types.UnionType)


def _member(value: Any, union: Any) -> Any:
    tag = value.get(_TAG) if isinstance(value, dict) else None
    for member in get_args(union):
        if tag in (None, member.__name__) or member is str:
            with contextlib.suppress(ValueError):
                return decode(member, value)
    raise ValueError(f"expected {union}")


def _plain(value: Any, kind: type) -> Any:
    """A scalar, checked where cattrs would coerce it. A finding or a doubt counts as a string."""
    if kind is str and isinstance(value, dict):
        return _member(value, Finding | Doubt)
    if type(value) is not kind:
        raise ValueError(f"expected {kind}, found {type(value)}")
    return value


def _doubt(value: Any, _: type) -> Doubt:
    """A stored doubt. Early saved runs hold only its text."""
    if isinstance(value, str):
        return Doubt.of(value)
    return _converter.structure_attrs_fromdict(value, Doubt)


_converter.register_structure_hook(Doubt, _doubt)
_converter.register_structure_hook(Finding, _converter.structure_attrs_fromdict)
for _kind in (str, int, bool, types.NoneType):
    _converter.register_structure_hook(_kind, _plain)
_converter.register_structure_hook_func(_is_union, _member)
