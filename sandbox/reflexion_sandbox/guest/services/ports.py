"""What Linux says of the TCP sockets in this process's network. No connection is made."""

from __future__ import annotations

from typing import NamedTuple

from ..watching.logs import read_lines


class Connection(NamedTuple):
    local_port: int
    remote_port: int
    """The port at the other end, or 0 for a socket that listens."""
    inode: int


def connections() -> list[Connection]:
    """The TCP sockets of this network, including those closed within the last minute."""
    rows = (row.split() for name in ("tcp", "tcp6") for row in read_lines(f"/proc/net/{name}")[1:])
    return [Connection(int(row[1][-4:], 16), int(row[2][-4:], 16), int(row[9])) for row in rows]


def listening_ports() -> set[int]:
    return {it.local_port for it in connections() if not it.remote_port}
