"""The requests that tests make of a web application, each as a call with its response."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from types import FrameType
from typing import Any

from ..wire.behaviour import Result
from .shapes import digest, text_of

_SENDERS = {
    ("httpx._client", "send"),  # Under the test clients of Starlette and FastAPI.
    ("httpx2._client", "send"),
    ("django.test.client", "request"),
    ("werkzeug.test", "open"),
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_MEMBERS = 20


def sends_a_request(frame: FrameType) -> bool:
    return (frame.f_globals.get("__name__"), frame.f_code.co_name) in _SENDERS


def exchange(response: Any) -> tuple[str, Result]:
    """The request line, and the status and body. Raises for anything but a whole response."""
    request = getattr(response, "wsgi_request", None) or response.request
    if hasattr(request, "get_full_path"):
        target, data = request.get_full_path(), response.content
    elif hasattr(request, "full_path"):
        target = request.full_path.rstrip("?")
        data = b"".join(response.response) if response.is_sequence else b""
    else:
        target, data = request.url.raw_path.decode(), response.content
    status, body = response.status_code, _steady(data.decode(errors="replace"))
    body = _steady(response.headers.get("Location", "")) or " ".join(body.split())
    parts = {"": f"{status} {body}".strip(), ".status_code": str(status)}
    with suppress(ValueError, AttributeError):
        members = list(json.loads(body).items())[:_MOST_MEMBERS]
        parts.update((f".json()[{key!r}]", text_of(value)) for key, value in members)
    result = Result({label: (digest(text), text[:20_000]) for label, text in parts.items()})
    return f"{request.method} {_steady(target)}", result


def _steady(text: str) -> str:
    """The text without UUIDs, which are new in every run."""
    return _UUID.sub("{id}", text)
