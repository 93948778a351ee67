"""The database server that a failed test was trying to reach, read from its driver's frames."""

from __future__ import annotations

import re
from contextlib import suppress
from traceback import walk_tb
from typing import Any, Literal, Mapping
from urllib.parse import unquote, urlsplit

from ..wire.services import USUAL_PORTS, Service

_DRIVERS: dict[str, Literal["postgres", "redis"]] = {
    **dict.fromkeys(("psycopg", "psycopg2", "psycopg2cffi", "asyncpg", "pg8000"), "postgres"),
    **dict.fromkeys(("redis", "valkey"), "redis"),
}


def wanted_service(error: BaseException | None) -> Service | None:
    """The server that this error, or one that led to it, tried to reach. No password is read."""
    for _ in range(5):
        for frame, _line in walk_tb(error.__traceback__ if error else None):
            kind = _DRIVERS.get(str(frame.f_globals.get("__name__")).partition(".")[0])
            if kind and frame.f_code.co_name.startswith(("connect", "_connect")):
                with suppress(Exception):
                    return _service(kind, frame.f_locals)
        error = error and (error.__cause__ or error.__context__)
    return None


def _service(kind: Literal["postgres", "redis"], names: Mapping[str, Any]) -> Service:
    given: dict[str, Any] = {}
    address = str(names.get("conninfo") or names.get("dsn") or "")
    if "://" in address:
        url = urlsplit(address)
        user, database = unquote(url.username or ""), unquote(url.path[1:])
        given = {"port": url.port, "user": user, "database": database}
    else:
        given = dict(re.findall(r"\b(port|user|dbname)\s*=\s*'?([^\s']+)", address))
    for more in (names.get("kwargs") or {}, vars(names["self"]) if "self" in names else {}, names):
        given.update((key, value) for key, value in more.items() if isinstance(value, (str, int)))
    port = int(given.get("port") or USUAL_PORTS[kind])
    if kind == "redis":
        return Service(port, kind, given.get("username", ""))
    user = given.get("user") or "postgres"
    return Service(port, kind, user, given.get("dbname") or given.get("database") or user)
