"""Reads what litellm leaves out of a server's response: its own status, error and wait."""

import contextlib
import json
import re
import time
from email.utils import parsedate_to_datetime

from reflexion_engine.models.base import CallFailure

# Gemini names its quotas, and how long to wait, in an error's details alone.
_QUOTA = re.compile(r'"quotaId":\s*"([\w-]+)"')
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


def failure_in(body: str, status: int, retry_after: str, error_name: str) -> CallFailure | None:
    """The failure that a response reports, which a gateway may do under status 200."""
    match _error_in(body):
        case {"message": message, "code": int(code)} if status == 200:
            text, status = str(message), code
        case {"message": message, "code": str(code)}:
            text = f"{message} [{code}]"
        case {"message": message} | str(message):
            text = str(message)
        case _ if status == 200:
            return None
        case _:
            text = body[:2000]
    if quotas := _QUOTA.findall(body):
        text += f" [{' '.join(quotas)}]"
    delay = _RETRY_DELAY.search(body)
    return CallFailure(error_name, text, status, _seconds(delay[1] if delay else retry_after))


def _error_in(body: str) -> object:
    with contextlib.suppress(ValueError):
        match json.loads(body):
            case {"error": error} | {"choices": [{"error": error}]}:
                return error or None
    return None


def _seconds(retry_after: str) -> float | None:
    """The wait that a Retry-After header asks for, in seconds or as a date."""
    with contextlib.suppress(ValueError):
        return float(retry_after) if float(retry_after) >= 0 else None
    with contextlib.suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    return None
