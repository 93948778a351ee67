"""A job's throwaway services, as the job sees them. `keeper.py` is the process that runs them."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress

from ..watching.accesses import network_counts
from ..wire import Link, Record
from ..wire.services import Mark, Restore, Service, Stage, Staged

_keeper: Link | None = None
_services: tuple[Service, ...] = ()
_segments_sent = 0


def start(keeper: Link, stage: Stage) -> Staged:
    global _keeper, _services
    _keeper, _services = keeper, stage.services
    return _ask(stage)


def exist() -> bool:
    return bool(_services)


def were_used() -> bool:
    """Whether anything has crossed this job's network since the services started."""
    return exist() and network_counts().get("OutSegs") != _segments_sent


def mark() -> bool:
    """Make the services' present state the one to restore. False if `restore` would not work."""
    return _restart(Mark())


def restore() -> bool:
    """Undo all that was written. False if that would cut a connection that the project holds."""
    return _restart(Restore())


def _restart(request: Record) -> bool:
    if not were_used():
        return True
    _empty_pools()
    if _holds_a_connection():
        return False
    if problem := _ask(request).problem:
        raise RuntimeError(f"A service {problem}.")
    return True


def _ask(request: Record) -> Staged:
    global _segments_sent
    assert _keeper
    _keeper.send(request)
    answer = _keeper.receive(Staged)
    _segments_sent = network_counts().get("OutSegs", -1)
    return answer


def _empty_pools() -> None:
    """Close the idle connections of libraries that open another when they need one."""
    with suppress(Exception):
        for connection in sys.modules["django.db"].connections.all():
            if not connection.in_atomic_block:
                connection.close()
    for module, name, close in (
        ("sqlalchemy.orm.session", "Session", "rollback"),
        ("sqlalchemy.pool", "QueuePool", "dispose"),
        ("redis.connection", "ConnectionPool", "disconnect"),
    ):
        if kind := getattr(sys.modules.get(module), name, None):
            for pool in [it for it in gc.get_objects() if issubclass(type(it), kind)]:
                with suppress(Exception):
                    getattr(pool, close)()


def _holds_a_connection() -> bool:
    from .ports import connections

    own = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            own.add(os.stat(f"/proc/self/fd/{descriptor}").st_ino)
    ports = {service.port for service in _services}
    return any(it.inode in own for it in connections() if it.remote_port in ports)
