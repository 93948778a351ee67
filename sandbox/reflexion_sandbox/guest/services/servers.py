"""How each kind of service is set up, started and stopped. Each has a folder for its data."""

from __future__ import annotations

import ctypes
import locale
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Sequence

from ..wire.services import Service
from .ports import listening_ports

_NEW_USER_NAMESPACE = 0x10000000
_POSTGRES_SETTINGS = """
listen_addresses = localhost
unix_socket_directories = '/tmp'
dynamic_shared_memory_type = mmap
shared_buffers = 32MB
max_wal_size = 64MB
min_wal_size = 2MB
fsync = off
full_page_writes = off
autovacuum = off
"""
_PASSWORD_ALONE = b"*2\r\n$4\r\nAUTH\r\n"
_USER_AND_PASSWORD = b"*3\r\n$4\r\nAUTH\r\n$7\r\ndefault\r\n"


def spawn(command: Sequence[str], log: str, **options: Any) -> subprocess.Popen[bytes]:
    words = [sys.executable if command[0] == "python" else command[0], *command[1:]]
    with open(log, "ab") as output:
        return subprocess.Popen(words, stdout=output, stderr=output, **options)


class Server:
    """A service that is any command. Its home and its temporary folder are its data."""

    stop_signal = signal.SIGTERM
    """The signal on which it saves its data and ends."""

    def __init__(self, service: Service, data: str) -> None:
        self.service, self.data, self.log = service, data, f"{data}.log"

    def create(self) -> bool:
        """Fill the empty folder. False if that failed."""
        return True

    def start(self) -> subprocess.Popen[bytes]:
        variables = {**os.environ, "HOME": self.data, "TMPDIR": self.data}
        return spawn(self.service.command, self.log, env=variables)

    def is_ready(self) -> bool:
        return self.service.port in listening_ports()

    def was_written(self) -> bool:
        """Whether its data may have changed since the last call."""
        return True


class Postgres(Server):
    stop_signal = signal.SIGINT
    _transaction = 0

    def create(self) -> bool:
        user, database = self.service.user, self.service.database
        options = ("--auth=trust", "--encoding=UTF8", "--no-sync", "--wal-segsize=1")
        if self._run("initdb", f"--username={user}", f"--locale={_locale()}", *options).wait():
            return False
        with open(os.path.join(self.data, "postgresql.conf"), "a") as file:
            file.write(_POSTGRES_SETTINGS)

        statements = [f"create database {_quoted(it)}" for it in {database} - {"postgres"}]
        statements += ["create role postgres superuser login"] if user != "postgres" else []
        single = self._run("postgres", "--single", "--exit_on_error=on", "postgres")
        single.communicate("".join(f"{statement}\n" for statement in statements).encode())
        return single.returncode == 0

    def start(self) -> subprocess.Popen[bytes]:
        with suppress(OSError):
            os.unlink(f"/tmp/.s.PGSQL.{self.service.port}.lock")
        return self._run("postgres", "-p", str(self.service.port))

    def is_ready(self) -> bool:
        """Whether it takes clients. Its port opens earlier, while they are still turned away."""
        with suppress(OSError):
            return b"\nready" in Path(self.data, "postmaster.pid").read_bytes()
        return False

    def was_written(self) -> bool:
        """Whether a transaction has written.

        Each that does takes the next id, as this query does.
        """
        login = b"\0\3\0\0user\0postgres\0\0"
        query = b"select 'number ' || txid_current() || '.'\0"
        last, self._transaction = self._transaction, -1
        with suppress(OSError), socket.socket(socket.AF_UNIX) as client:
            client.settimeout(1)
            client.connect(f"/tmp/.s.PGSQL.{self.service.port}")
            client.sendall(_message(b"", login) + _message(b"Q", query) + _message(b"X", b""))
            if found := re.search(rb"number (\d+)\.", client.makefile("rb").read()):
                self._transaction = int(found[1])
        return last < 0 or self._transaction != last + 1

    def _run(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        path = os.path.join(os.path.dirname(self.service.command[0]), program)
        return spawn(
            (path, *arguments),
            self.log,
            stdin=subprocess.PIPE,
            env={"PGDATA": self.data, "PATH": os.defpath, "TZ": "UTC"},
            preexec_fn=_stop_being_root if os.geteuid() == 0 else None,
        )


class Redis(Server):
    """Redis behind a relay, since it refuses a password that comes with no user's name."""

    def __init__(self, service: Service, data: str) -> None:
        super().__init__(service, data)
        self._socket = os.path.join(data, "socket")
        self._listener: socket.socket | None = None

    def start(self) -> subprocess.Popen[bytes]:
        user = self.service.user
        rights = ("--user", user, "on", "nopass", "~*", "&*", "+@all") if user else ()
        options = ("--port", "0", "--unixsocket", self._socket, "--save", "86400", "1", *rights)
        if self._listener is None:
            self._listener = socket.create_server(("127.0.0.1", self.service.port))
            threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()
        return spawn((*self.service.command, *options), self.log, cwd=self.data)

    def is_ready(self) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as client:
            client.connect(self._socket)
            client.sendall(b"PING\r\n")
            return client.recv(16).startswith(b"+PONG")
        return False

    def _accept(self, listener: socket.socket) -> None:
        while True:
            client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect_ex(self._socket)
            for ends in ((client, server), (server, client)):
                threading.Thread(target=_relay, args=ends, daemon=True).start()


SERVERS = {"command": Server, "postgres": Postgres, "redis": Redis}


def _relay(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        data = source.recv(1 << 16)
        if data.upper().startswith(_PASSWORD_ALONE):
            data = _USER_AND_PASSWORD + data[len(_PASSWORD_ALONE) :]
        while data:
            target.sendall(data)
            data = source.recv(1 << 16)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _message(kind: bytes, body: bytes) -> bytes:
    """A message in PostgreSQL's protocol."""
    return kind + (len(body) + 4).to_bytes(4, "big") + body


def _stop_being_root() -> None:
    """Become `nobody` in a user namespace with no mapping, since PostgreSQL refuses root."""
    ctypes.CDLL(None).unshare(_NEW_USER_NAMESPACE)


def _locale() -> str:
    """The locale by which text sorts: that of most servers, if it is installed."""
    for name in ("en_US.UTF-8", "C.UTF-8"):
        with suppress(locale.Error):
            return locale.setlocale(locale.LC_COLLATE, name)
    return "C"


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
