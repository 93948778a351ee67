"""What every back end is given, and what it provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from typing import ClassVar

# Not all of /etc: run as root, a test could read the password hashes and the host's keys.
_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /sys/devices/system/cpu "
    "/etc/alternatives /etc/ca-certificates /etc/crypto-policies /etc/fonts /etc/gai.conf "
    "/etc/group /etc/host.conf /etc/hosts /etc/java* /etc/ld.so.cache /etc/ld-musl-* "
    "/etc/localtime /etc/matplotlibrc /etc/mime.types /etc/nsswitch.conf /etc/os-release "
    "/etc/passwd /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/protocols "
    "/etc/python3* /etc/resolv.conf /etc/services /etc/ssl/cert.pem /etc/ssl/certs "
    "/etc/ssl/openssl.cnf /etc/timezone"
)


@dataclass(frozen=True)
class View:
    """All that a contained process may touch, apart from the system's own files."""

    root: str
    copy: str
    readable: tuple[str, ...] = ()
    """The real paths that may be read. Those inside the root are shown in the copy."""
    aliases: tuple[str, ...] = ()
    """Paths, possibly through symbolic links, that must go on leading where they do."""
    allow_network: bool = False
    moved: tuple[tuple[str, str], ...] = ()
    """For a back end that mounts: folders that the copy would cover, and where to show each."""


@dataclass(frozen=True)
class Confined:
    """A command line, and the folders as the process will see them."""

    command: tuple[str, ...]
    home: str
    temporary: str
    other_temporary: tuple[str, ...] = ()


class Backend:
    name: ClassVar[str]
    platform: ClassVar[str | None] = None
    contained: ClassVar[bool] = True
    mounts: ClassVar[bool] = False
    """Whether the copy appears at the project's own path."""
    remedy: ClassVar[str] = ""
    """What to do if the probe fails."""

    def missing(self) -> str | None:
        """Why it cannot work here, if that is plain without trying."""
        return None

    def confine(self, command: Sequence[str], view: View, home: str, temporary: str) -> Confined:
        """Wrap a command so that it runs contained.

        `home` and `temporary` are its own, and empty.
        """
        raise NotImplementedError

    def warnings(self) -> tuple[str, ...]:
        return ()


def system_paths() -> list[str]:
    return [path for pattern in _SYSTEM.split() for path in glob(pattern)]
