"""What a worker can be asked to do: run tests, run a script, or launch a guest module."""

from __future__ import annotations

import atexit
import importlib
import linecache
import os
import sys
import threading
import traceback
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from .. import runners
from ..loading import modules
from ..loading.bytecode import BytecodeCache
from ..loading.imports import PATCHED_VARIABLE, note_patched_files
from ..places import COPY, GUEST_PACKAGE
from ..reporting.recorder import Recorder
from ..watching.asks import Asks
from ..watching.opened import OPENED_VARIABLE, note_opened_files, take_opened_files
from ..wire import Link, Message
from .limits import Alarm, cap_resources


def perform(job: Message, link: Link, alarm: Alarm, bytecode: BytecodeCache) -> NoReturn:
    """Ends the process. Only a run as the user's waits for threads that were left running."""
    code = 1
    try:
        cap_resources(job["memory_bytes"])
        os.chdir(os.path.join(COPY, job["folder"]))
        os.environ["PWD"] = os.getcwd()
        modules.add_root(job["root_order"])
        if os.getcwd() != COPY:
            sys.path.insert(len(sys.path) if job["root_order"] == "last" else 0, os.getcwd())
        _spawn_if_sockets_are_closed()
        sys.path[:0] = [entry for entry in job["import_path"] if entry not in sys.path]
        modules.forget_project_listings()
        os.environ[PATCHED_VARIABLE] = "\n".join([modules.LOADED_LOG, *job["patched"]])
        note_patched_files()
        bytecode.begin_job(link.send if job["offer_bytecode"] else None)
        asks = Asks(f"{modules.LOADED_LOG}-asks")
        if job["fenced"]:
            from ..watching.fence import raise_fence

            raise_fence(lambda what: asks.note("refused", what))
        if job["task"] == "tests":
            code = _run_tests(job, link, alarm, asks)
        elif job["task"] == "script":
            code = _run_script(job["code"])
        else:
            importlib.import_module(f".{job['module']}", GUEST_PACKAGE).main(link)
            code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(code)


def _spawn_if_sockets_are_closed() -> None:
    """From 3.14 multiprocessing uses a fork server, whose socket older Landlock must refuse."""
    if sys.version_info >= (3, 14) and sys.platform == "linux":
        import _socket

        try:
            _socket.socket(_socket.AF_UNIX).close()
        except PermissionError:
            context: Any = importlib.import_module("multiprocessing.context")
            context._default_context._default_context = context._concrete_contexts["spawn"]


def _run_tests(job: Message, link: Link, alarm: Alarm, asks: Asks) -> int:
    recorder = Recorder(link, job, alarm, asks)
    before = set(sys.modules)
    if job["observe"] or job["as_user"]:
        asks.watch(sees_all=job["observe"], is_job=True)
    if job["as_user"]:
        os.environ[OPENED_VARIABLE] = f"{modules.LOADED_LOG}-opened"
        note_opened_files()
    try:
        code = runners.current().run_tests(recorder)
    except (Exception, SystemExit):  # As a warning that is an error is raised at the very end.
        traceback.print_exc()
        code, recorder.status_without_failures = 1, None
    link.send(
        {
            "kind": "end",
            "exit_code": recorder.gave_up,
            "opened": take_opened_files(),
            "stopped": recorder.stopped,
            "covered": recorder.covered(),
            **modules.reached(job["root_order"]),
            **modules.survey(before),
        }
    )
    if job["as_user"]:
        threading._shutdown()  # type: ignore[attr-defined, unused-ignore]
    atexit._run_exitfuncs()  # They stop pools and servers that would count as left behind.
    status = recorder.status_without_failures
    link.send({"kind": "exiting", "status": status, "opened": take_opened_files()})
    return code if job["as_user"] else 0


def _run_script(code: str) -> int:
    name = "<script>"
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    sys.argv = [name]
    sys.modules["__main__"] = main = ModuleType("__main__")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        exec(compile(code, name, "exec", dont_inherit=True), vars(main))
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        inner = error.__traceback__.tb_next if error.__traceback__ else None
        traceback.print_exception(type(error), error, inner)
        return 1
    return 0
