"""Chooses a back end by trying it."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.isolation.base import Backend, View
from reflexion_sandbox.isolation.bubblewrap import Bubblewrap
from reflexion_sandbox.isolation.landlock import Landlock
from reflexion_sandbox.isolation.process import Process
from reflexion_sandbox.isolation.seatbelt import Seatbelt

BACKENDS: tuple[Backend, ...] = (Bubblewrap(), Landlock(), Seatbelt(), Process())
"""The back ends, the strongest first."""
_PLATFORM_NAMES = {"linux": "Linux", "darwin": "macOS"}
_PROBE = 'echo in > "$1/inside" || exit 1; (echo out > "$2") 2> /dev/null; exit 0'


@dataclass(frozen=True)
class Probe:
    name: str
    problem: str | None = None
    remedy: str = ""

    @property
    def works(self) -> bool:
        return self.problem is None


def choose_backend(name: str) -> tuple[Backend, tuple[str, ...]]:
    """The back end, and the warnings that go with it. `name` may be "auto"."""
    candidates = [b for b in BACKENDS if b.name == name or (name == "auto" and _is_native(b))]
    if not candidates:
        names = ", ".join(backend.name for backend in BACKENDS)
        raise SandboxError(f"There is no isolation named {name!r}. Use auto, {names}.")
    failed: list[Probe] = []
    for backend in candidates:
        result = probe(backend)
        if not result.works:
            failed.append(result)
        elif backend.contained or name != "auto":
            return backend, backend.warnings()
        else:
            return backend, (_fallback_warning(failed),)
    raise SandboxError(
        f"The {name} isolation does not work here: {result.problem}. {result.remedy}"
    )


def probe_all() -> list[Probe]:
    """The back ends of this platform, the strongest first."""
    return [probe(backend) for backend in BACKENDS if _is_native(backend)]


def probe(backend: Backend) -> Probe:
    if not _is_native(backend):
        platform = _PLATFORM_NAMES[str(backend.platform)]
        return Probe(backend.name, f"it needs {platform}", "Set `isolation` to auto.")
    problem = backend.missing() or (_try(backend) if backend.contained else None)
    remedy = f"{backend.remedy}, or set `isolation` to auto." if problem else ""
    return Probe(backend.name, problem, remedy)


def _is_native(backend: Backend) -> bool:
    return backend.platform in (None, sys.platform)


def _try(backend: Backend) -> str | None:
    """What is wrong with a back end, if anything.

    A shell that it confines must be able to write in the copy, and nowhere beside it.
    """
    with tempfile.TemporaryDirectory(prefix="reflexion-probe-") as top:
        folders = [os.path.join(os.path.realpath(top), n) for n in ("root", "copy", "home", "tmp")]
        for folder in folders:
            os.mkdir(folder)
        root, copy, home, temporary = folders
        canary = os.path.join(root, "canary")
        shell = ("/bin/sh", "-c", _PROBE, "probe", root if backend.mounts else copy, canary)
        command = backend.confine(shell, View(root, copy), home, temporary).command
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, cwd=temporary, timeout=30
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"it did not start ({type(error).__name__})"
        if done.returncode or not os.path.exists(os.path.join(copy, "inside")):
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            return lines[-1].rstrip(".") if lines else f"it exited with code {done.returncode}"
        return "it let a write through" if os.path.exists(canary) else None


def _fallback_warning(failed: list[Probe]) -> str:
    reasons = "; ".join(f"{result.name}: {result.problem}" for result in failed)
    remedy = next((b.remedy for b in BACKENDS if failed and b.name == failed[0].name), "Use WSL 2")
    return (
        "Tests run in a copy but without isolation, so they can reach your files and the network "
        f"({reasons or 'this platform has no back end'}). {remedy}."
    )
