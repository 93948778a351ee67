"""Exceptions and stacks as plain data."""

from __future__ import annotations

import linecache
import re
import sys
from dataclasses import replace
from itertools import takewhile
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, Iterable

from ..places import GUEST, project_path, starts_test
from ..wire.results import Comparison, Failure, Frame, Phase
from .values import clip, describe, describe_names, stable
from .wanted import wanted_service

_RUNNER_PACKAGES = frozenset({"_pytest", "pluggy", "pytest", "pytest_asyncio", "doctest", "runpy"})
_OUTER_FRAMES, _INNER_FRAMES = 8, 16
_MESSAGE_LIMIT = 4000
_PRINTED = re.compile(r'File "(.+)", line (\d+), in (.+)')
_UNITTEST_OPERATORS = {
    "assertEqual": ("==", "first", "second"),
    "assertNotEqual": ("!=", "first", "second"),
    "assertAlmostEqual": ("==", "first", "second"),
    "assertIs": ("is", "expr1", "expr2"),
    "assertIn": ("in", "member", "container"),
    "assertNotIn": ("not in", "member", "container"),
    "assertLess": ("<", "a", "b"),
    "assertLessEqual": ("<=", "a", "b"),
    "assertGreater": (">", "a", "b"),
    "assertGreaterEqual": (">=", "a", "b"),
}


def from_exception(
    error: BaseException, phase: Phase, compared: Comparison | None = None
) -> Failure:
    error = _unwrapped(error)
    if hasattr(error, "example") and hasattr(error, "test"):
        return _from_doctest(error, phase)
    stack = list(walk_tb(error.__traceback__))
    frames = _frames(stack)
    message = _message(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(_frame(str(error.filename), int(error.lineno or 1), "<module>", {}))
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if type(cause).__name__.endswith("RemoteTraceback"):  # It was raised in a worker process.
        remote = [_frame(f, int(line), name, {}) for f, line, name in _PRINTED.findall(str(cause))]
        frames += [frame for frame in remote if frame.in_project][-_INNER_FRAMES:]
    elif cause is not None and _frames(walk_tb(cause.__traceback__), values=False):
        message += f"\nRaised from {type(cause).__name__}: {clip(_message(cause), 500)}"
    if not isinstance(error, AssertionError):
        compared = None
    elif compared is None or f" {compared.operator} " not in message:
        compared = _unittest_comparison(stack)
    found = failure(type(error).__name__, message, phase, frames, compared)
    return replace(found, service=wanted_service(error))


def from_stack(frame: FrameType | None, exception: str, message: str, phase: Phase) -> Failure:
    """The failure of a test that is interrupted where it stands."""
    frames = walk_stack(frame) if frame else ()
    stack = reversed(list(takewhile(lambda entry: not starts_test(entry[0]), frames)))
    return failure(exception, message, phase, _frames(stack, passive=True))


def failure(
    exception: str,
    message: str,
    phase: Phase,
    frames: Iterable[Frame] = (),
    compared: Comparison | None = None,
) -> Failure:
    return Failure(exception, stable(clip(message, _MESSAGE_LIMIT)), phase, tuple(frames), compared)


def comparison(operator: str, left: Any, right: Any) -> Comparison:
    return Comparison(operator, describe(left, 1000), describe(right, 1000))


def _unwrapped(error: BaseException) -> BaseException:
    """The exception that the project raised, without what pytest wraps around it."""
    name = type(error).__name__
    if name in ("CollectError", "ConftestImportFailure") and error.__cause__:
        return _unwrapped(error.__cause__)
    if name == "MultipleDoctestFailures":
        return _unwrapped(vars(error)["failures"][0])
    members = getattr(error, "exceptions", None) if name.endswith("ExceptionGroup") else None
    return _unwrapped(members[0]) if members else error


def _message(error: BaseException) -> str:
    try:
        if type(error).__name__ == "FixtureLookupError":
            lookup: Any = error
            return str(lookup.msg or f"fixture {lookup.argname!r} not found")
        return str(error)
    except Exception:
        return "<unprintable>"


def _from_doctest(error: Any, phase: Phase) -> Failure:
    test, example = error.test, error.example
    line = (test.lineno or 0) + example.lineno + 1
    here = _frame(test.filename or "<doctest>", line, test.name, {})
    if hasattr(error, "exc_info"):
        raised = from_exception(error.exc_info[1], phase)
        inner = [frame for frame in raised.frames if not frame.path.startswith("<doctest")]
        return replace(raised, frames=(here, *inner))
    got, wanted = error.got.rstrip("\n"), example.want.rstrip("\n")
    message = f">>> {example.source}Expected:\n{wanted}\nGot:\n{got}"
    compared = Comparison("==", clip(got, 1000), clip(wanted, 1000))
    return failure("DocTestFailure", message, phase, [here], compared)


def _unittest_comparison(stack: list[tuple[FrameType, int]]) -> Comparison | None:
    for frame, _ in stack:
        known = _UNITTEST_OPERATORS.get(frame.f_code.co_name)
        if known and "__unittest" in frame.f_globals:
            operator, left, right = known
            return comparison(operator, frame.f_locals.get(left), frame.f_locals.get(right))
    return None


def _frames(
    stack: Iterable[tuple[FrameType, int]], passive: bool = False, values: bool = True
) -> list[Frame]:
    kept = [(frame, line) for frame, line in stack if not _is_runner(frame)]
    ours = [i for i, (frame, _) in enumerate(kept) if project_path(frame.f_code.co_filename)]
    if ours:
        kept = kept[ours[0] :]
    if len(kept) > _OUTER_FRAMES + _INNER_FRAMES:
        # The project's last frame stays, however deep a library went below it.
        last = ours[-1] - ours[0] if ours else 0
        inner = len(kept) - _INNER_FRAMES
        kept = [
            entry for i, entry in enumerate(kept) if i < _OUTER_FRAMES or i >= inner or i == last
        ]
    frames = []
    for frame, line in kept:
        code = frame.f_code
        shown = values and project_path(code.co_filename)
        names = describe_names(frame.f_locals, passive) if shown else {}
        frames.append(_frame(code.co_filename, line or code.co_firstlineno, code.co_name, names))
    return frames


def _is_runner(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    if project_path(filename):
        return False
    module = str(frame.f_globals.get("__name__", ""))
    return (
        module.partition(".")[0] in _RUNNER_PACKAGES
        or module.startswith("importlib")
        or "__unittest" in frame.f_globals
        or filename.startswith(GUEST)
        or frame.f_globals is vars(sys.modules["__main__"])
    )


def _frame(filename: str, line: int, function: str, values: dict[str, str]) -> Frame:
    path = project_path(filename)
    source = clip(linecache.getline(filename, line).strip(), 300)
    return Frame(path or filename, line, function, path is not None, source, values)
