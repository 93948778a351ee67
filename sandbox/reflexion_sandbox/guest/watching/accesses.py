"""What the project uses of its surroundings by name: files, variables and addresses.

Only the host knows what the user has, so it decides which of these the sandbox withheld. Python
processes that tests start take part too, through a log file.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from os import R_OK, access, fsdecode, getpid  # Bound now, since tests mock these.
from os.path import abspath

from ..places import (
    COPY,
    GUEST,
    LIBRARIES,
    ORIGINAL,
    in_nested_library,
    is_within,
    project_path,
    starts_test,
)
from . import audit
from .logs import Log, read_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from ..wire.tests import Access, AccessKind

ACCESSES_VARIABLE = "REFLEXION_ACCESSES"
"""The variable that makes subprocesses note accesses: `files` for the project's, or `all`."""
PRIVATE = [COPY, *os.environ.get("REFLEXION_TEMPORARY", COPY).split("\n")]
"""The folders that tests may write in."""

_LOG = Log("accesses")
_MOST_ACCESSES = 2000
_TEMPLATE_ENGINES = ("jinja2", "django.template", "mako", "chameleon", "tornado.template")
# These read a variable only to put it back afterwards.
_PATCHERS = ("_pytest.monkeypatch", "unittest.mock", "mock")
_PLUMBING = ("os", "io", "posixpath", "ntpath", "genericpath", "pathlib", "collections.abc")


class AccessLog:
    """The accesses of one process. The job's own process also gathers those of the others."""

    def __init__(self) -> None:
        self._owner = 0
        self._noted: dict[tuple[str, ...], None] = {}
        self._tests_own: set[str] = set()
        self._busy: set[int] = set()
        self._sees_all = False

    def watch(self, sees_all: bool, is_job: bool) -> None:
        """Start noting accesses.

        Without `sees_all` no function is replaced, so tests cannot tell.
        """
        self._sees_all = sees_all
        if is_job:
            self._owner = getpid()
            os.environ[ACCESSES_VARIABLE] = "all" if sees_all else "files"
        handlers: dict[str, Callable[..., None]] = {"open": self._on_open}
        if sees_all:
            self._watch_variables()
            self._watch_probes()
            if hasattr(os, "openpty"):
                self._watch_terminals()
            handlers.update(
                {
                    "os.listdir": self._on_path,
                    "os.scandir": self._on_path,
                    "sqlite3.connect": self._on_path,
                    "subprocess.Popen": self._on_process,
                    "socket.__new__": self._on_socket,
                    "socket.connect": self._on_connect,
                    "socket.sendto": self._on_connect,
                    "socket.getaddrinfo": self._on_lookup,
                    "socket.gethostbyname": self._on_lookup,
                }
            )
        audit.listen(handlers, lambda event, arguments: self._quietly(handlers[event], *arguments))

    def take(self) -> tuple[Access, ...]:
        """The accesses since the last call."""
        from ..wire.results import Place  # Subprocesses do without the wire.
        from ..wire.tests import Access

        logged = (tuple(line.split("\0")) for line in _LOG.take())
        rows: dict[Any, None] = dict.fromkeys([*self._noted, *logged])
        self._noted, self._tests_own = {}, set()
        return tuple(
            Access(kind, name, by, through, Place(path, int(line)) if path else None)
            for kind, name, by, through, path, line in (row for row in rows if len(row) == 6)
            if not (kind == "missing" and _was_made(name))
        )

    def note(self, kind: AccessKind, name: str) -> None:
        origin = _origin(sys._getframe(1))
        if origin is None and kind == "missing" and os.path.basename(name).startswith(".env"):
            origin = ("", "library", "", "0")  # A plugin loads it for every test.
        row = origin and (kind, name.replace("\n", " "), *origin)
        if row and row not in self._noted and len(self._noted) < _MOST_ACCESSES:
            self._noted[row] = None
            if getpid() != self._owner:
                _LOG.append("\0".join(row))

    def _quietly(self, handler: Callable[..., None], *arguments: Any) -> None:
        """Call the handler, without noting its own accesses or letting it fail the test."""
        thread = get_ident()
        if thread not in self._busy:
            self._busy.add(thread)
            try:
                handler(*arguments)
            except Exception:
                pass
            finally:
                self._busy.discard(thread)

    def _on_open(self, file: Any, mode: Any, flags: int) -> None:
        path = abspath(fsdecode(file))
        if path.endswith((".py", ".pyc")) or in_nested_library(path, COPY):
            return
        if is_within(path, COPY) and not flags & audit.WRITE_FLAGS:
            self.note("read", path)
        if (
            self._sees_all
            and flags & audit.WRITE_FLAGS
            and not any(is_within(path, f) for f in PRIVATE)
        ):
            self.note("write", path)
        elif self._sees_all and not flags & os.O_TRUNC:
            self._on_path(path)

    def _on_path(self, file: Any, *_: Any) -> None:
        path = abspath(fsdecode(file))
        # Landlock lets a test see a file that it may not read.
        may_be_barred = COPY != ORIGINAL and not any(is_within(path, f) for f in PRIVATE)
        is_ours = path.startswith((GUEST, *LIBRARIES)) and not is_within(path, COPY)
        if not is_ours and (may_be_barred or not access(path, R_OK)):
            self.note("missing", path)

    def _on_process(self, executable: Any, words: Any, folder: Any, *_: Any) -> None:
        from shutil import which

        program = fsdecode(executable or words[0])
        if os.path.basename(program) in ("sh", "bash") and words[1] == "-c":
            program = fsdecode(words[2]).split()[0]
        if os.path.basename(program) == "git" and is_within(abspath(folder or "."), COPY):
            self._on_path(os.path.join(COPY, ".git"))
        elif not which(program):
            self.note("program", program)

    def _on_socket(self, _: Any, family: int, *rest: Any) -> None:
        if family != getattr(sys.modules["_socket"], "AF_UNIX", None):
            self.note("socket", "")

    def _on_connect(self, _: Any, address: Any) -> None:
        if isinstance(address, tuple):
            self._on_lookup(*address[:2])
        elif not access(address, R_OK) or COPY != ORIGINAL:
            self.note("socket_file", abspath(fsdecode(address)))

    def _on_lookup(self, host: Any, port: Any = None, *_: Any) -> None:
        self.note("address", f"{fsdecode(host or 'localhost')} {port or 0}")

    def _watch_variables(self) -> None:
        kind: Any = type(os.environ)
        get, walk = kind.__getitem__, kind.__iter__

        def get_item(variables: Any, name: Any) -> Any:
            try:
                return get(variables, name)
            except KeyError:
                self._quietly(self._on_variable, name)
                raise

        def iterate(variables: Any) -> Any:
            self._quietly(self._on_variable, "*")
            return walk(variables)

        kind.__getitem__, kind.__iter__ = get_item, iterate

    def _on_variable(self, key: Any) -> None:
        name = fsdecode(key)
        frame: FrameType | None = sys._getframe(1)
        while frame and (_is_ours(frame) or _module(frame) in (*_PLUMBING, "_collections_abc")):
            if frame.f_code.co_name in ("pop", "clear"):
                self._tests_own.add("*" if frame.f_code.co_name == "clear" else name)
            frame = frame.f_back
        if frame and _module(frame) in _PATCHERS:
            self._tests_own.update({name} - {"*"})
        elif self._tests_own.isdisjoint((name, "*")):
            self.note("variable", name)

    def _watch_terminals(self) -> None:
        """Wrap `openpty`, which raises no audit event."""
        real = os.openpty

        def openpty() -> tuple[int, int]:
            try:
                return real()
            except PermissionError:
                self._quietly(self.note, "terminal", "")
                raise

        os.openpty = openpty

    def _watch_probes(self) -> None:
        """Wrap `stat`, since `exists` and the like raise no audit event."""
        for name in ("stat", "lstat"):
            real = getattr(os, name)
            probe = self._probe(real)
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                able.update([probe] if real in able else [])
            setattr(os, name, probe)
            # Before Python 3.11, pathlib holds its own reference.
            accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
            if accessor and hasattr(accessor, name):
                setattr(accessor, name, probe)

    def _probe(self, real: Callable[..., Any]) -> Any:
        log = self

        class Probe:  # Unlike a function, it does not bind when kept in a class.
            __name__ = real.__name__

            def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
                try:
                    return real(path, *arguments, **options)
                except OSError:
                    if options.get("dir_fd") is None:
                        log._quietly(log._on_path, path)
                    raise

        return Probe()


def _origin(frame: FrameType | None) -> tuple[str, str, str, str] | None:
    """Where an access comes from: the project file, through what, and the top-level line.

    None if pytest makes the access, or a library that is being imported.
    """
    by, through, outermost = "", "", ("", "0")
    while frame:
        code, module = frame.f_code, _module(frame)
        path = project_path(code.co_filename)
        if path:
            by, outermost = by or path, (path, str(frame.f_lineno))
            if code.co_name == "<module>":
                return (by, through, *outermost)
        elif by or _is_ours(frame):
            pass
        elif code.co_filename.endswith(("skipif condition>", "xfail condition>")):
            return ("", "", "", "0")
        elif module.startswith("importlib._bootstrap") and code.co_name != "get_data":
            return None
        elif module.startswith(_TEMPLATE_ENGINES):
            through = "template"
        elif not module.startswith(("pathlib.", *_PLUMBING)) and module != "_collections_abc":
            through = through or "library"
        if starts_test(frame):
            return (by, through, "", "0") if by else None
        if by and code.co_name == "pytest_runtest_protocol":
            return (by, through, "", "0")
        frame = frame.f_back
    # In a hook of conftest.py, or in a thread.
    is_hook = outermost[0].endswith("conftest.py")
    return (by, through, *(outermost if is_hook else ("", "0"))) if by else None


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(GUEST)


def _was_made(path: str) -> bool:
    """Whether the test has since made this file or folder itself, and so lacks nothing."""
    is_private = any(is_within(path, folder) for folder in PRIVATE)
    return is_private and access(path, R_OK)


def failed_connections() -> int:
    """The kernel's count of failed connections, which includes those of drivers written in C."""
    counts = network_counts()
    return counts.get("AttemptFails", 0) + counts.get("OutNoRoutes", 0)


def network_counts() -> dict[str, int]:
    """Linux's statistics of this process's network. Empty elsewhere."""
    lines = [line.split() for line in read_lines("/proc/net/snmp")]
    pairs = (pair for names, counts in zip(lines[::2], lines[1::2]) for pair in zip(names, counts))
    return {name: int(count) for name, count in pairs if count.isdigit()}
