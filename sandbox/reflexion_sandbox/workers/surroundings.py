"""Compares what tests asked for with what the user has, to tell what the sandbox withheld."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from reflexion_sandbox.guest.wire.services import USUAL_PORTS, Service
from reflexion_sandbox.guest.wire.tests import AccessKind, Observed
from reflexion_sandbox.isolation.base import system_paths
from reflexion_sandbox.paths import is_within, relative_to
from reflexion_sandbox.report import Failure, Obstacle, ObstacleKind, Reading, TestResult
from reflexion_sandbox.variables import visible_variables
from reflexion_sandbox.workers.worker_spec import WorkerSpec
from reflexion_sandbox.workspace.mirror import Mirror

_Found = Iterator[tuple[ObstacleKind, str]]

_LOOPBACK = re.compile(r"localhost|127\..*|::1?|0\.0\.0\.0|")
_NOWHERE = re.compile(r"(.*\.)?invalid\.?|192\.0\.2\.\d+|198\.51\.100\.\d+|203\.0\.113\.\d+")
# Tests pick the lowest ports, or let the kernel pick a high one, in order to be refused.
_SERVICE_PORTS = range(20, 32768)
_ASSIGNED = re.compile(r"(?m)^[\s\ufeff]*(?:export )?(\w+) *=")
_USUAL_SERVICES = (
    Service(USUAL_PORTS["postgres"], "postgres", "postgres", "postgres"),
    Service(USUAL_PORTS["redis"], "redis"),
)
# Libraries look at these for their own housekeeping, and do as well without.
_HOUSEKEEPING = re.compile(
    r"(XDG|SSH|GPG|DBUS|VSCODE|COV_CORE|COVERAGE|PYTEST|REFLEXION)_.*|PYTHON.*|(WAYLAND_)?DISPLAY"
    r"|.*/(__pycache__|\.\w+_cache|\.netrc|pytest-of-[^/]*)(/.*)?|/(proc|sys|dev)/.*"
)


class Surroundings:
    def __init__(self, spec: WorkerSpec, private_home: str, mirror: Mirror) -> None:
        self._spec = spec
        self._home = private_home
        self._mirror = mirror

    def met(
        self, observed: Observed, result: TestResult | None = None
    ) -> tuple[tuple[Obstacle, ...], tuple[Reading, ...]]:
        failure = result.failure if result else None
        said = f"{failure.exception} {failure.message}" if failure else ""
        obstacles, readings = [], []
        for access in observed.accesses:
            kind, name = access.kind, access.name
            if kind == "read" and (path := self._in_project(name)):
                readings.append(Reading(path, access.by, access.through == "template"))
            elif (kind == "variable" and not access.through) or not self._is_housekeeping(name):
                lacked = self._lacked(kind, name, said)
                obstacles += [Obstacle(*found, access.importing) for found in lacked]
        # A driver written in C raises no audit event, but the kernel counts for our network alone.
        is_explained = any(access.kind == "address" for access in observed.accesses)
        if observed.failed_to_connect and result and self._has_own_network and not is_explained:
            obstacles.append(Obstacle("network", ""))
        if failure and (service := self._undeclared_service(failure, observed)):
            blocked = [it.importing for it in obstacles if it.kind == "network"]
            is_usual = service.port in USUAL_PORTS.values() and "Operational" in failure.exception
            if blocked or is_usual or _would_answer("localhost", service.port, said):
                place = blocked[0] if blocked else None
                obstacles.insert(0, Obstacle("network", f"port {service.port}", place, service))
        obstacles = [it for it in obstacles if not self._is_replaced(it, said)]
        return tuple(dict.fromkeys(obstacles)), tuple(dict.fromkeys(readings))

    def _undeclared_service(self, failure: Failure, observed: Observed) -> Service | None:
        """The database that a test failed to reach, by its driver's word or by its port."""
        spec = self._spec
        if not spec.backend.contained or spec.allows_network:
            return None
        called = {it.name.rpartition(" ")[2] for it in observed.accesses if it.kind == "address"}
        is_refused = failure.exception == "ConnectionRefusedError"
        usual = (it for it in _USUAL_SERVICES if is_refused and str(it.port) in called)
        service = failure.service or next(usual, None)
        declared = {it.port for it in spec.setup.services}
        return service if service and service.port not in declared else None

    def _is_replaced(self, obstacle: Obstacle, said: str) -> bool:
        """Whether `test_env` stands in for this env file, as far as the failure shows."""
        given = self._spec.setup.test_env
        if obstacle.kind != "dotenv" or not given:
            return False
        with suppress(OSError):
            text = Path(self._spec.root, obstacle.name).read_text(errors="replace")
            lacking = {*_ASSIGNED.findall(text)} - dict(given).keys()
            return lacking.isdisjoint(re.findall(r"\w+", said.upper()))
        return False

    def _is_housekeeping(self, name: str) -> bool:
        tail = name.removeprefix(self._spec.guest_copy).removeprefix(self._home)
        return bool(_HOUSEKEEPING.fullmatch(tail))

    def _lacked(self, kind: AccessKind, name: str, said: str) -> _Found:
        """What the sandbox withheld from this access. `said` is the test's failure."""
        spec = self._spec
        is_cut_off = spec.backend.contained and not spec.allows_network
        if kind == "variable" and name == "*":
            # It took a copy of them all, and then failed for want of one.
            named = self._withheld.intersection(re.findall(r"\w+", said.upper()))
            yield from (("variable", variable) for variable in sorted(named))
        elif kind == "variable" and name in self._withheld:
            yield "variable", name
        elif kind == "missing":
            yield from self._lacked_path(name)
        elif kind == "program" and (program := shutil.which(name)):
            yield from self._lacked_path(os.path.realpath(program))
        elif kind == "write" and spec.backend.contained and os.access(Path(name).parent, os.W_OK):
            yield "write", name
        elif kind == "socket_file" and spec.backend.contained and Path(name).is_socket():
            if is_cut_off:
                yield "network", name
            yield from self._lacked_path(name)
        elif kind == "socket" and is_cut_off and not self._has_own_network:
            yield "network", ""
        elif kind == "address" and is_cut_off:
            host, _, port = name.rpartition(" ")
            number = int(port) if port.isdigit() else 0
            served_ports = {service.port for service in spec.setup.services}
            is_served = _LOOPBACK.fullmatch(host) and number in served_ports
            if not is_served and _would_answer(host, number, said):
                yield "network", host if port == "0" else f"{host}:{port}"
        elif kind == "terminal" and spec.backend.contained:
            yield "terminal", ""
        elif kind == "refused":
            yield "refused", name

    def _lacked_path(self, asked: str) -> _Found:
        spec = self._spec
        if (path := self._in_project(asked)) is not None:
            real = os.path.join(spec.root, path)
            if os.path.basename(path) == ".git":  # Git looks upwards.
                above = (folder / ".git" for folder in Path(real).parents)
                real = str(next(filter(os.path.exists, above), real))
            if not os.path.exists(real) or self._is_shown(real):
                return
            if self._mirror.holds(path):
                target = os.path.realpath(real)  # It may lie behind a link.
                if spec.backend.contained and not is_within(target, spec.root):
                    yield "path", target
            elif os.path.basename(path).startswith(".env"):
                yield "dotenv", path
            elif spec.options.exclude and not re.search(r"(^|/)(\.git|node_modules)\b", path):
                yield "excluded", path
            else:
                yield "path", real
            return
        is_home = is_within(asked, self._home)
        real = os.path.expanduser("~") + asked[len(self._home) :] if is_home else asked
        may_be_hidden = is_home or spec.backend.contained
        if may_be_hidden and os.path.exists(real) and not self._is_shown(real):
            yield "path", real

    def _is_shown(self, real: str) -> bool:
        path = os.path.realpath(real)
        return any(is_within(path, folder) for folder in self._readable)

    def _in_project(self, path: str) -> str | None:
        copy = self._spec.guest_copy
        return relative_to(path, copy) if is_within(path, copy) else None

    @cached_property
    def _readable(self) -> list[str]:
        return [*map(os.path.realpath, system_paths()), *self._spec.view.readable]

    @cached_property
    def _withheld(self) -> set[str]:
        variables = dict(self._spec.variables)
        visible = visible_variables(variables, self._spec.options.pass_env)
        return variables.keys() - visible.keys() - self._spec.setup.variables.keys()

    @property
    def _has_own_network(self) -> bool:
        return self._spec.backend.mounts and not self._spec.allows_network


def _would_answer(host: str, port: int, said: str) -> bool:
    """Whether the user could reach it, or it is a service that is down. No connection is made."""
    if not _LOOPBACK.fullmatch(host):
        return not _NOWHERE.fullmatch(host)
    is_down = port in _SERVICE_PORTS and re.search(r"(?i)connection ?refused", said)
    return bool(is_down) or port in _listening_ports()


def _listening_ports() -> set[int]:
    ports = set()
    for table, state in (("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")):
        with suppress(OSError):
            rows = map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
            ports |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == state}
    return ports
