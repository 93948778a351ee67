"""Keeps blind edits from anything real where there is no isolation to do it.

It stops mistakes, not an attacker. Audit hooks do not see into compiled code, so only libraries
that are known to do nothing but compute may be loaded.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from os import fsdecode
from os.path import realpath
from typing import Any, Callable

from ..loading.modules import imported_files, is_standard, preload
from ..places import GUEST_PACKAGE, is_within
from . import audit
from .accesses import PRIVATE

_ONLY_COMPUTE = frozenset(
    {"numpy", "pandas", "scipy", "sklearn", "PIL", "matplotlib", "kiwisolver", "contourpy"}
    | {"markupsafe", "yaml", "pydantic", "pydantic_core", "orjson", "ujson", "msgpack", "rpds"}
    | {"regex", "wrapt", "greenlet", "coverage", "tomli", "charset_normalizer", "multidict", "yarl"}
)
_REFUSED = (
    *(*audit.PROCESS_EVENTS, *audit.SIGNAL_AND_FORK_EVENTS, *audit.NETWORK_EVENTS),
    *("sqlite3.load_extension", "ctypes.dlsym", "webbrowser.open", "syslog.syslog"),
    *("winreg.SetValue", "winreg.CreateKey", "winreg.DeleteKey", "winreg.DeleteValue"),
)
_NOWHERE = (os.devnull, os.path.abspath(os.devnull))  # The two differ on Windows.
_CHANGES = {**audit.FILE_CHANGE_EVENTS, "sqlite3.connect": (0,)}


def raise_fence(on_refusal: Callable[[str], None]) -> None:
    def refuse(what: str) -> None:
        on_refusal(what)
        raise PermissionError(f"A blind edit may not use {what} where there is no isolation.")

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _REFUSED and not _is_trusted(sys._getframe(2)):
            refuse(event)
        elif event == "import" and arguments[1] and _is_opaque(*arguments[:2]):
            refuse(f"the compiled module {arguments[0]}")
        elif audit.opens_to_write(event, arguments):
            check(arguments[0])
        for position in _CHANGES.get(event, ()):
            check(arguments[position])

    def check(file: Any) -> None:
        if not isinstance(file, int):
            name = fsdecode(file)
            path = realpath(name[len("file:") :] if name.startswith("file:") else name)
            if name not in _NOWHERE and not any(is_within(path, realpath(f)) for f in PRIVATE):
                refuse(path)

    for name, file in imported_files(list(sys.modules)):
        if _is_opaque(name, file):
            refuse(f"the compiled module {name}")
    if os.name == "nt":
        preload(["colorama"])  # pytest imports it, and it finds the console through ctypes.
    else:
        # multiprocessing's `spawn` calls this directly, and it raises no event of its own.
        import _posixsubprocess

        setattr(_posixsubprocess, "fork_exec", lambda *_: refuse("a new process"))  # noqa: B010
    audit.listen((*_REFUSED, *_CHANGES, "import", "open"), on_event)


def _is_opaque(name: str, file: str) -> bool:
    is_compiled = file.endswith(tuple(EXTENSION_SUFFIXES))
    is_known = name.partition(".")[0] in _ONLY_COMPUTE or name.endswith("__mypyc")
    return is_compiled and not is_known and not is_standard(file)


def _is_trusted(frame: Any) -> bool:
    """Whether the frame is our own, or Python's as it imports ctypes or makes an event loop."""
    module = str(frame.f_globals.get("__name__"))
    if module == "ctypes":
        while frame and str(frame.f_globals.get("__name__")) == "ctypes":
            if frame.f_code.co_name == "<module>":
                return True
            frame = frame.f_back
        return False
    is_pair = module == "socket" and frame.f_code.co_name.endswith("socketpair")
    return is_pair or module.startswith(GUEST_PACKAGE)
