"""Watches the HTTP responses under a litellm call, inside the worker.

litellm reads a response to its end, however long, and reports a status of its own making.
"""

import contextlib
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any


@dataclass
class Exchange:
    most_bytes: int
    status: int | None = None
    retry_after: float | None = None
    body: bytearray = field(default_factory=bytearray)

    @property
    def overran(self) -> bool:
        return len(self.body) > self.most_bytes


_current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


def install() -> None:
    """Call once litellm is imported. It uses httpx, and its OpenAI client a fork of that."""
    for library in filter(None, map(sys.modules.get, ("httpx", "httpx2"))):
        library.Response.aiter_bytes = _watched(library.Response.aiter_bytes)


@contextlib.contextmanager
def watch(most_bytes: int) -> Iterator[Exchange]:
    exchange = Exchange(most_bytes)
    token = _current.set(exchange)
    try:
        yield exchange
    finally:
        _current.reset(token)


def _watched(read: Callable[..., AsyncIterator[bytes]]) -> Callable[..., AsyncIterator[bytes]]:
    async def aiter_bytes(response: Any, *arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        exchange = _current.get() or Exchange(sys.maxsize)
        exchange.status, exchange.body = response.status_code, bytearray()
        exchange.retry_after = _seconds(response.headers.get("retry-after", ""))
        async for part in read(response, *arguments, **options):
            exchange.body += part
            if exchange.overran:
                raise OverflowError("the response has no end")
            yield part

    return aiter_bytes


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with contextlib.suppress(ValueError):
        return float(retry_after) if float(retry_after) >= 0 else None
    with contextlib.suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    return None
