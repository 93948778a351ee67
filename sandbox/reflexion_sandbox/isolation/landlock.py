"""The kernel's own sandbox, for Linux without bubblewrap or user namespaces."""

import os
import sys
from collections.abc import Sequence

from reflexion_sandbox.isolation.base import Backend, Confined, View, system_paths

_LAUNCHER = os.path.join(os.path.dirname(__file__), "landlock_launcher.py")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SIGNAL_SCOPE_VERSION = 6

SHORTCOMING = (
    "Tests run under Landlock here, which lets them open neither a port of their own, even on "
    "loopback, nor a pseudo-terminal. Install bubblewrap, which allows both; on Ubuntu 24.04 it "
    "also needs an AppArmor profile."
)
"""What Landlock refuses needlessly: it cannot tell a test's port or terminal from the user's."""


class Landlock(Backend):
    name = "landlock"
    platform = "linux"
    remedy = "Use Linux 6.2 or later with Landlock enabled, on x86-64 or ARM64"

    def confine(self, command: Sequence[str], view: View, home: str, temporary: str) -> Confined:
        rules = [
            *(f"read:{path}" for path in (*system_paths(), "/proc", *view.readable)),
            *(f"device:{path}" for path in _DEVICES),
            *(f"write:{path}" for path in (view.copy, home, temporary)),
            "semaphores:/dev/shm",
        ]
        network = "network" if view.allow_network else "no-network"
        launcher = (sys.executable, "-I", "-S", _LAUNCHER, network, *rules, "--")
        return Confined((*launcher, *command), home, temporary)

    def warnings(self) -> tuple[str, ...]:
        from reflexion_sandbox.isolation.landlock_launcher import landlock_version

        if landlock_version() >= _SIGNAL_SCOPE_VERSION:
            return ()
        return (
            "Before Linux 6.12, landlock cannot stop a test from signalling your other "
            "processes. Install bubblewrap to close that gap.",
        )
