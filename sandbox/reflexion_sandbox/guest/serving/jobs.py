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
from ..runners.selection import NUMBERED_FUNCTIONS
from ..watching.accesses import AccessLog
from ..watching.opened import OPENED_VARIABLE, note_opened_files
from ..wire import Link
from ..wire.jobs import Job, RunScript
from ..wire.tests import RunTests
from .limits import Alarm, cap_resources


def perform(job: Job, link: Link, alarm: Alarm, bytecode: BytecodeCache) -> NoReturn:
    """Do the job and end the process. Only a run as the user's waits for leftover threads."""
    code = 1
    try:
        cap_resources(job.memory_bytes)
        os.chdir(os.path.join(COPY, job.folder))
        os.environ["PWD"] = os.getcwd()
        modules.add_root(job.root_order)
        if os.getcwd() != COPY:
            sys.path.insert(len(sys.path) if job.root_order == "last" else 0, os.getcwd())
        _spawn_if_sockets_are_closed()
        sys.path[:0] = [entry for entry in job.import_path if entry not in sys.path]
        modules.forget_project_listings()
        os.environ[PATCHED_VARIABLE] = "\n".join(job.patched)
        note_patched_files()
        NUMBERED_FUNCTIONS.update(job.numbered)
        bytecode.begin_job(link.send if job.offers_bytecode else None)
        accesses = AccessLog()
        if job.is_fenced:
            from ..watching.fence import raise_fence

            raise_fence(lambda what: accesses.note("refused", what))
        if isinstance(job.task, RunTests):
            code = _run_tests(Recorder(link, job.task, job.root_order, alarm, accesses), accesses)
        elif isinstance(job.task, RunScript):
            code = _run_script(job.task.code)
        else:
            importlib.import_module(f".{job.task.module}", GUEST_PACKAGE).main(link)
            code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(code)


def _spawn_if_sockets_are_closed() -> None:
    """Make multiprocessing spawn if sockets are refused, since its fork server (3.14) needs one."""
    if sys.version_info >= (3, 14) and sys.platform == "linux":
        import _socket

        try:
            _socket.socket(_socket.AF_UNIX).close()
        except PermissionError:
            context: Any = importlib.import_module("multiprocessing.context")
            context._default_context._default_context = context._concrete_contexts["spawn"]


def _run_tests(recorder: Recorder, accesses: AccessLog) -> int:
    job = recorder.job
    if job.observe or job.as_user:
        accesses.watch(sees_all=job.observe, is_job=True)
    if job.as_user:
        os.environ[OPENED_VARIABLE] = "1"
        note_opened_files()
    try:
        code = runners.current().run_tests(recorder)
    except (Exception, SystemExit):  # As a warning that is an error is raised at the very end.
        traceback.print_exc()
        code, recorder.status_without_failures = 1, None
    recorder.end()
    if job.as_user:
        threading._shutdown()  # type: ignore[attr-defined, unused-ignore]
    atexit._run_exitfuncs()  # They stop pools and servers that would count as left behind.
    recorder.exit()
    return code if job.as_user else 0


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


def silence_output() -> None:
    """Discard all output, for a launch whose tests run many times."""
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
