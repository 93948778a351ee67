"""The host's end of giving a job its services: what to ask for, and what to say if it fails."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import Literal

from reflexion_sandbox.errors import SandboxError, SetupFailed
from reflexion_sandbox.guest.services.ports import listening_ports
from reflexion_sandbox.guest.wire.jobs import Exited
from reflexion_sandbox.guest.wire.services import Service, Stage, Staged
from reflexion_sandbox.isolation.bubblewrap import Bubblewrap
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.service_programs import INSTALLING
from reflexion_sandbox.workers.decoding import Malformed
from reflexion_sandbox.workers.time_limits import SETUP_SECONDS
from reflexion_sandbox.workers.worker import Worker
from reflexion_sandbox.workers.worker_spec import WorkerSpec

_LAST_LINES = 6


def runnable_services(spec: WorkerSpec) -> tuple[Service, ...]:
    """The declared services, each with its program. Raises if the set-up cannot be run safely."""
    setup, backend = spec.setup, spec.backend
    cure = f"On Linux or in WSL 2: {Bubblewrap.remedy}, and leave `isolation` at auto."
    if setup.services and not backend.mounts:
        raise SandboxError(
            f"`services` need a private network, and the {backend.name} isolation has none, so "
            f"tests could reach your own server instead. {cure}"
        )
    if not backend.contained:
        raise SandboxError(f"With no isolation, `prepare` could change your own database. {cure}")
    for kind in {service.kind for service in setup.services} - {"command", *spec.programs}:
        raise SandboxError(f"{INSTALLING[kind]} with your system's tool, conda or Homebrew.")
    return tuple(
        replace(it, command=it.command or (spec.programs[it.kind],)) for it in setup.services
    )


def taken_ports(spec: WorkerSpec, services: Sequence[Service]) -> list[int]:
    """The services' ports at which this worker would find a server of the user's."""
    listening = listening_ports() if services and spec.allows_network else ()

    def has_socket_file(port: int) -> bool:
        name = f".s.PGSQL.{port}"
        paths = (
            path for it in spec.exposed for path in (it, f"{it}/{name}", f"{it}/postgresql/{name}")
        )
        return any(path.endswith(name) and os.path.exists(path) for path in paths)

    return [it.port for it in services if it.port in listening or has_socket_file(it.port)]


def await_stage(worker: Worker, stage: Stage, cancel: Event) -> Staged:
    """Wait for the job's first record. Raises SetupFailed if the project may be at fault."""
    received = worker.receive(SETUP_SECONDS, cancel)
    step: Literal["prepare", "services"] = "prepare" if stage.commands else "services"
    staged = Staged(f"did not end in {SETUP_SECONDS:.0f} s", step)
    if isinstance(received, Exited):
        problem = f"was killed because it {received.excess}" if received.excess else "broke off"
        staged = replace(staged, problem=problem, output=worker.take_output())
    elif received is not None:
        with suppress(Malformed):
            staged = worker.decoder.decode(Staged, received)
    if staged.is_missing:
        raise SandboxError(_lacking(staged))
    own = [service.command for service in stage.services if service.kind == "command"]
    if staged.problem and staged.step == "services" and staged.command not in own:
        raise SandboxError(f"{_account(staged)} Check that the server works on this machine.")
    if staged.problem:
        raise SetupFailed(_account(staged), staged.step)
    return staged


def _lacking(staged: Staged) -> str:
    opening = f"`{staged.step}` names the program `{staged.command[0]}`"
    if found := shutil.which(staged.command[0]):
        return f"{opening}, which the sandbox hides. Add {found} and its files to `expose_paths`."
    return f"{opening}, which is not installed. Install it, or correct the name."


def _account(staged: Staged) -> str:
    subject = "`prepare` failed" if staged.step == "prepare" else "A service did not come up"
    command = f"`{clip(shlex.join(staged.command), 200)}`" if staged.command else "it"
    lines = [line.strip() for line in staged.output.splitlines() if line.strip(" ^~\t")]
    output = clip(" | ".join(clip(line, 300) for line in lines[-_LAST_LINES:]), 1200)
    said = f"Its last output: {output.rstrip('.')}." if output else "It printed nothing."
    return f"{subject}: {command} {staged.problem}. {said}"
