"""A decorator that makes a function's result plainly wrong, to see whether a test notices."""

from __future__ import annotations

import inspect
from functools import wraps
from typing import Any, Callable


def skewed(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return _wrong(function(*arguments, **options))

    @wraps(function)
    async def await_call(*arguments: Any, **options: Any) -> Any:
        return _wrong(await function(*arguments, **options))

    return await_call if inspect.iscoroutinefunction(function) else call


def _wrong(value: Any) -> Any:
    """A value that differs in every part, and has the same type if that is a built-in one."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float):
        return -1_000_003 * value + (7 if value < 0 else -7)
    if kind in (str, bytes):
        return "~" if kind is str else b"~"
    if kind in (list, tuple, set, frozenset):
        return kind([*map(_wrong, value), "~"])
    if kind is dict:
        return {"~": "~", **{key: _wrong(item) for key, item in value.items()}}
    return "~"
