"""Runs the examples of docstrings. They may not write, delete, start a process or connect."""

from __future__ import annotations

import ast
import math
import os
import sys
import traceback
from contextlib import suppress
from typing import Any

from ..reporting.values import describe
from ..wire import Message
from .runs import Runner, Stop, Stopwatch

_FORBIDDEN = (
    "os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.link",
    "os.symlink", "os.truncate", "os.system", "os.exec", "os.fork", "os.kill", "os.spawn",
    "os.posix_spawn", "os.startfile", "shutil.", "subprocess.", "socket.", "sqlite3.", "ctypes.",
)  # fmt: skip


def try_examples(runner: Runner, job: Message) -> Message:
    """For each example: whether it holds, or None if it cannot be judged."""
    forbid_side_effects()
    namespaces = {path: dict(names) for path, names in runner.code.namespaces.items()}
    verdicts: list[bool | None] = []
    for path, source, expected in job["examples"]:
        verdict = None
        try:
            with Stopwatch(job["cpu_seconds"]).running():
                if expected is None:
                    exec(source, namespaces[path])
                else:
                    verdict = _holds(eval(source, namespaces[path]), ast.literal_eval(expected))
        except (NameError, SyntaxError, PermissionError, Stop):
            pass
        except BaseException as error:
            # An error in the example's own frame means that it was misread.
            depth = len(list(traceback.walk_tb(error.__traceback__)))
            verdict = False if expected is not None and depth > 2 else None
        verdicts.append(verdict)
    return {"verdicts": verdicts}


def _holds(result: Any, stated: Any) -> bool | None:
    """An example that states another type than the code gives is only an illustration."""
    if agree(result, stated):
        return True
    kinds = {float if type(value) is int else type(value) for value in (result, stated)}
    return False if len(kinds) == 1 or type(None) in kinds else None


def agree(first: Any, second: Any) -> bool:
    if isinstance(first, (int, float)) and isinstance(second, (int, float)):
        with suppress(OverflowError):
            return first == second or math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9)
    if type(first) is type(second) and type(first) in (list, tuple):
        return len(first) == len(second) and all(map(agree, first, second))
    with suppress(Exception):
        if first == second:
            return True
    return describe(first, 2000) == describe(second, 2000)


def forbid_side_effects() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and (arguments[2] or 0) & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        if writes or event.startswith(_FORBIDDEN):
            raise PermissionError(event)

    sys.addaudithook(audit)
