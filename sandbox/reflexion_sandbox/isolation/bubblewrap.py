"""Linux namespaces: only listed paths exist, and the copy stands at the project's own path."""

import os
import shutil
from collections.abc import Sequence

from reflexion_sandbox.isolation.base import Backend, Confined, View, system_paths
from reflexion_sandbox.paths import is_within, links_along, outermost

_TEMPORARY_BYTES = str(1 << 30)
_SPARE_HOME = "/home/sandbox"


class Bubblewrap(Backend):
    name = "bubblewrap"
    platform = "linux"
    mounts = True
    remedy = (
        "Install the bubblewrap package and allow it unprivileged user namespaces "
        "(Ubuntu 24.04 needs an AppArmor profile for bwrap)"
    )

    def missing(self) -> str | None:
        return None if shutil.which("bwrap") else "bwrap is not on PATH"

    def confine(self, command: Sequence[str], view: View, home: str, temporary: str) -> Confined:
        system = system_paths()
        links = {path: os.readlink(path) for path in system if _is_top_level_link(path)}
        for alias in view.aliases:
            links |= links_along(alias)
        inside = [path for path in view.readable if is_within(path, view.root)]
        outside = outermost(
            path for path in (*system, *view.readable) if path not in inside and path not in links
        )
        covered = (*outside, view.root)
        user_home = os.path.realpath(os.path.expanduser("~"))
        if user_home == "/" or any(is_within(user_home, path) for path in covered):
            user_home = _SPARE_HOME
        mounts = [(view.root, ["--bind", view.copy, view.root])]
        mounts += [(path, ["--ro-bind-try", path, path]) for path in (*outside, *inside)]
        mounts += [(shown, ["--ro-bind-try", real, shown]) for real, shown in view.moved]
        mounts += [
            (link, ["--symlink", target, link])
            for link, target in links.items()
            if not any(is_within(link, path) for path in covered)
        ]
        size = ["--size", _TEMPORARY_BYTES] if _has_size_option() else []
        mounts[:0] = [(path, [*size, "--tmpfs", path]) for path in ("/dev/shm", "/tmp", user_home)]
        arguments = [
            shutil.which("bwrap") or "bwrap",
            *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
            *(["--share-net"] if view.allow_network else []),
            *("--proc", "/proc", "--dev", "/dev"),
            *(word for _, words in sorted(mounts, key=lambda m: len(m[0])) for word in words),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"),
        ]
        if "/tmp" in covered:
            return Confined((*arguments, *command), user_home, "/dev/shm")
        return Confined((*arguments, *command), user_home, "/tmp", ("/dev/shm",))


def _is_top_level_link(path: str) -> bool:
    return os.path.dirname(path) == "/" and os.path.islink(path)


def _has_size_option() -> bool:
    """Whether bubblewrap has `--size` (0.7). Reading the program is quicker than starting it."""
    try:
        with open(shutil.which("bwrap") or "bwrap", "rb") as program:
            return b"--size" in program.read()
    except OSError:
        return False
