"""What a project's tests need around them: the settings `services`, `prepare` and `test_env`.

Each run takes them from its own pyproject.toml, so the two sides of a change may differ.
"""

import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from reflexion_sandbox.errors import SetupFailed
from reflexion_sandbox.guest.wire.services import USUAL_PORTS, Service

__all__ = ["PARSERS", "ProjectSetup", "Service", "project_file", "read_setup", "table_of"]

_KEYS = {
    "postgres": {"kind", "port", "user", "database"},
    "redis": {"kind", "port", "user"},
    "command": {"command", "port"},
}
_MENTION = re.compile(rb"(?i)services|prepare|test.?env")
_OWN_VARIABLES = re.compile(r"REFLEXION_.*|HOME|USERPROFILE|TMPDIR|TEMP|TMP")


@dataclass(frozen=True)
class ProjectSetup:
    services: tuple[Service, ...] = ()
    prepare: tuple[tuple[str, ...], ...] = ()
    test_env: tuple[tuple[str, str], ...] = ()

    def __or__(self, own: "ProjectSetup") -> "ProjectSetup":
        """This set-up, overridden by the user's: services by port, and variables by name."""
        services = {service.port: service for service in (*self.services, *own.services)}
        variables = dict((*self.test_env, *own.test_env))
        return ProjectSetup(
            tuple(services.values()), own.prepare or self.prepare, tuple(variables.items())
        )

    @property
    def variables(self) -> dict[str, str]:
        """`test_env`, over defaults that lead PostgreSQL's clients to the throwaway server."""
        ports = [service.port for service in self.services if service.kind == "postgres"]
        defaults = {"PGHOST": "127.0.0.1", "PGPORT": str(ports[0])} if ports else {}
        return defaults | dict(self.test_env)


def project_file(project: str) -> str:
    return posixpath.normpath(f"{project}/pyproject.toml")


def read_setup(data: bytes | None) -> ProjectSetup:
    """The set-up that a pyproject.toml declares. Raises SetupFailed."""
    if not (data and b"reflexion" in data and _MENTION.search(data)):
        return ProjectSetup()
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "replace"))
        given = tomllib.loads(text).get("tool", {}).get("reflexion", {}).items()
    except (tomllib.TOMLDecodeError, AttributeError) as error:
        raise SetupFailed(f"pyproject.toml cannot be read: {error}.", "services") from None
    values: dict[str, Any] = {}
    for key, value in given:
        name = re.sub(r"^test.?env$", "test_env", key.strip().lower())
        try:
            values |= {name: PARSERS[name](value)} if name in PARSERS and value else {}
        except ValueError as wanted:
            raise SetupFailed(f"pyproject.toml: `{key}` must be {wanted}.", "services") from None
    return ProjectSetup(**values)


def table_of(service: Service) -> dict[str, Any]:
    """The service as it is written in settings."""
    keys = ("kind", "command", "port", "user", "database")
    values = {key: getattr(service, key) for key in keys if key in _KEYS[service.kind]}
    return {key: value for key, value in values.items() if value}


def _services(value: object) -> tuple[Service, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError("a list of tables, each under [[tool.reflexion.services]]")
    services = tuple(it if isinstance(it, Service) else _service(it) for it in value)
    if len({service.port for service in services}) < len(services):
        raise ValueError("services with different ports")
    return services


def _service(table: Any) -> Service:
    kind = table.get("kind", "command") if isinstance(table, dict) else None
    kind = {"postgresql": "postgres"}.get(str(kind).lower(), str(kind).lower())
    if kind not in _KEYS or (kind == "command" and "command" not in table):
        raise ValueError('tables with a `command`, or a `kind` of "postgres" or "redis"')
    if unknown := sorted(table.keys() - _KEYS[kind]):
        keys = ", ".join(sorted(_KEYS[kind]))
        raise ValueError(f"tables without `{unknown[0]}` (a {kind} service takes {keys})")
    port = str(table.get("port", USUAL_PORTS.get(kind)))
    if not (port.isdecimal() and 1024 <= int(port) <= 65535):
        raise ValueError("tables with a `port` from 1024 to 65535")
    if kind == "command":
        return Service(int(port), command=_command(table["command"]))
    user = table.get("user", "postgres" if kind == "postgres" else "")
    database = table.get("database", user if kind == "postgres" else "")
    if not all(isinstance(name, str) and name.isprintable() for name in (user, database)):
        raise ValueError("tables whose `user` and `database` are names")
    return Service(int(port), kind, user, database)  # type: ignore[arg-type]


def _commands(value: object) -> tuple[tuple[str, ...], ...]:
    if not isinstance(value, list | tuple) or any(isinstance(it, str) for it in value):
        raise ValueError('a list of commands, each a list of words, as in [["make", "schema"]]')
    return tuple(map(_command, value))


def _command(value: object) -> tuple[str, ...]:
    words = tuple(value) if isinstance(value, list | tuple) else ()
    if not (words and words[0] and all(isinstance(it, str) and "\0" not in it for it in words)):
        raise ValueError('given each command as a list of strings, as in ["python", "serve.py"]')
    return words


def _variables(value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, Mapping | tuple):
        raise ValueError('a table of variables, as in { DEBUG = "1" }')
    variables = {}
    for name, item in dict(value).items():
        if not re.fullmatch(r"[A-Za-z_][\w.]*", name) or _OWN_VARIABLES.fullmatch(name):
            raise ValueError(f"a table without `{name}`, which cannot be set for tests")
        if not isinstance(item, str | int | float) or "\0" in str(item):
            raise ValueError(f"a table in which `{name}` is text")
        variables[name] = str(item).lower() if isinstance(item, bool) else str(item)
    return tuple(variables.items())


PARSERS: dict[str, Callable[[Any], Any]] = {
    "services": _services,
    "prepare": _commands,
    "test_env": _variables,
}
"""The parser of each setting, as people write it. A ValueError says what the value must be."""
