"""The one audit hook, which hands each event to those who listen for it.

Every Python process in the sandbox imports this at start-up, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable

    Listener = Callable[[str, "tuple[Any, ...]"], None]

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
PROCESS_EVENTS = (
    *("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile"),
    "_winapi.CreateProcess",
)
SIGNAL_AND_FORK_EVENTS = ("os.kill", "os.killpg", "os.fork", "os.forkpty")
NETWORK_EVENTS = (
    *("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo"),
    *("socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"),
)
FILE_CHANGE_EVENTS = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.truncate", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"), (0,)),
    **dict.fromkeys(("os.rename", "os.link", "_winapi.CopyFile2"), (0, 1)),
    "os.symlink": (1,),
}
"""The events that change files, each with the positions of its arguments that are paths."""
SIDE_EFFECT_EVENTS = (
    *PROCESS_EVENTS,
    *SIGNAL_AND_FORK_EVENTS,
    *NETWORK_EVENTS,
    *FILE_CHANGE_EVENTS,
)
"""The events that have a side effect. For opening a file to write, see `opens_to_write`."""

_listeners: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """Call `listener` for these events from now on. What it raises aborts the operation."""
    if not _listeners:
        sys.addaudithook(_dispatch)
    for event in events:
        _listeners.setdefault(event, []).append(listener)


class ProcessWatch:
    """Notes when this process starts another."""

    def __init__(self) -> None:
        self._has_started = False
        listen((*PROCESS_EVENTS, "os.fork"), self._on_event)

    def take(self) -> bool:
        """Whether one was started since the last call."""
        has_started, self._has_started = self._has_started, False
        return has_started

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        self._has_started = True


def opens_to_write(event: str, arguments: tuple[Any, ...]) -> bool:
    return event == "open" and bool((arguments[2] or 0) & WRITE_FLAGS)


def _dispatch(
    event: str, arguments: tuple[Any, ...], listeners: dict[str, list[Listener]] = _listeners
) -> None:
    # The default outlasts this module's names, which are cleared as the interpreter shuts down.
    if event in listeners:
        for listener in listeners[event]:
            listener(event, arguments)
