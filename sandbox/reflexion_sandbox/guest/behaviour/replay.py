"""Evaluates lines of source with no test runner, and says what each call gave and changed."""

from __future__ import annotations

import ast
import gc
import importlib
import inspect
import io
import os
import signal
import sys
import time
import warnings
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from time import monotonic, process_time
from traceback import walk_tb
from types import CodeType, FrameType, ModuleType
from typing import Any, Dict, Mapping, cast

from .. import services
from ..places import is_within, project_path
from ..screening.swaps import LiveCode
from ..serving.forking import Fork
from ..watching import audit
from ..watching.tracer import make_tracer
from ..wire import Link
from ..wire.behaviour import WALL_PER_CPU, Done, Evaluate, Evaluated, Result, Setting, Spans, Trial
from .observing import observing, parameter_names, state_of
from .shapes import (
    SCALARS,
    digest,
    is_object,
    parts_of,
    raised,
    seed_chance,
    text_of,
)
from .used_files import UsedFiles

_BATCH = 8
"""How many results to send at once. A call that is stuck in C loses those that are unsent."""
_MOST_YIELDED = 50
_WALL_SECONDS = 0.5
_TEMPORARY = os.environ.get("TMPDIR", "\0")
# The sandbox is what keeps the outside safe. These keep one call from changing what the next sees.
_FORBIDDEN = (*audit.SIDE_EFFECT_EVENTS, "os.chdir", "socket.gethostname")


class _Overrun(BaseException):
    """A call has used up its CPU time."""


class _Unknown(BaseException):
    """The call cannot be made here, which says nothing about the code."""


def temporary_file(name: str, text: str) -> Path:
    """Make a file in place of one that a test made. Users see this function's name in calls."""
    path = Path(_TEMPORARY, os.path.basename(name))
    path.write_bytes(text.encode())
    return path


def replay(setting: Setting, spans: Spans, link: Link) -> None:
    warnings.simplefilter("ignore")
    time.sleep = lambda seconds: None
    used = UsedFiles()
    _set_up(setting)
    evaluator = _Evaluator(spans)
    code: LiveCode
    modules = 0

    def answer(request: Evaluate) -> None:
        results = _in_time(evaluator, request)
        while batch := tuple(islice(results, _BATCH)):
            link.send(Evaluated(request.number, batch, used.take()))

    def answer_swapped(request: Evaluate, unused: Link) -> None:
        with code.swapped(request.swaps or ()):
            answer(request)

    while True:
        request = link.receive(Evaluate)
        evaluator.load(request.names, {trial.call.home for trial in request.trials})
        services.mark()  # Imports may have made tables.
        link.send(Evaluated(request.number, (), used.take()))
        if request.swaps is None:
            answer(request)
        else:
            if len(sys.modules) != modules:
                gc.unfreeze()  # Or the functions of earlier modules would not be found.
                code, modules = LiveCode(), len(sys.modules)
            child = Fork(partial(answer_swapped, request))
            child.lines.next_line()  # It sends nothing this way, so this waits for its end.
            child.kill()
            child.close()
        link.send(Done())


def _in_time(evaluator: _Evaluator, request: Evaluate) -> Iterator[Result | None]:
    """Each trial's result, until the CPU time is spent.

    A busy machine then gives the same table.
    """
    deadline = process_time() + request.seconds
    last_moment = monotonic() + WALL_PER_CPU * request.seconds
    for trial in request.trials:
        if (started := process_time()) > deadline or monotonic() > last_moment:
            return
        result = evaluator.result(trial)
        seconds = process_time() - started
        if not services.restore():
            return  # Later calls would see what this one wrote.
        yield replace(result, seconds=seconds) if result else None


def _set_up(setting: Setting) -> None:
    sys.path[:] = setting.path
    os.environ.update(setting.variables)
    for module in setting.conftests:
        with suppress(BaseException):
            importlib.import_module(module)
    if setting.uses_django:
        with suppress(BaseException):
            importlib.import_module("django").setup()


class _Names(Dict[str, Any]):
    """A call's namespace. Names are looked up on use, and a pickle is loaded anew each time."""

    meanings: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        meaning = self.meanings[name]
        if isinstance(meaning, BaseException):
            raise meaning.with_traceback(None)
        if meaning[0] == "pickle":
            try:
                return importlib.import_module("pickle").loads(a2b_base64(meaning[1]))
            except Exception as error:
                raise _Unknown from error
        return meaning[1]


class _Evaluator:
    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._tracer = make_tracer(self._is_changed)
        self._meanings: dict[str, Any] = {}
        self._homes: dict[str, Any] = {}
        self._broken_imports: list[BaseException] = []
        """The errors that a module's own code raised as it was imported."""
        self._loop: Any = None
        self._is_calling = self._is_unknown = False
        signal.signal(signal.SIGPROF, self._overrun)
        signal.signal(signal.SIGALRM, self._give_up)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        allowed = audit.NETWORK_EVENTS if services.exist() else ()
        self._forbidden = {*_FORBIDDEN} - {*allowed}
        audit.listen((*self._forbidden, "import", "open"), self._on_event)

    def load(self, names: Mapping[str, list[str]], homes: set[str]) -> None:
        self._meanings.update((k, _load(v)) for k, v in names.items() if k not in self._meanings)
        self._homes.update((home, _load(["name", home, ""])) for home in homes if home)
        errors = [*self._meanings.values(), *self._homes.values()]
        self._broken_imports += [
            error for error in errors if isinstance(error, BaseException) and not _is_shallow(error)
        ]

    def result(self, trial: Trial) -> Result | None:
        """What a trial's call gives, or None if it cannot be made here."""
        self._holders: list[tuple[str, Any, dict[str, int]]] = []
        self._last_call: tuple[Any, tuple[Any, ...], dict[str, Any]] | None = None
        self._is_unknown = False
        self._consumed, self._cpu_seconds = "", trial.cpu_seconds
        seed_chance(trial.seed)
        self._tracer.start()
        self._tracer.pause()
        sys.stdout = self._printed = io.StringIO()
        try:
            try:
                self._set_limits(self._cpu_seconds)
                result = self._evaluate(trial.call.source, trial.call.home)
                self._tracer.pause()
                self._set_limits(self._cpu_seconds)
                outcome = Result(self._parts(result), consumed=self._consumed)
            finally:
                self._tracer.pause()
                self._set_limits(0)
        except _Overrun:
            outcome = Result({"": (0, "does not finish")}, raised="Timeout")
        except (_Unknown, MemoryError):
            return None
        except BaseException as error:
            is_shallow, is_missing = _is_shallow(error), self._is_missing(error)
            outcome = replace(raised(error), is_shallow=is_shallow, is_missing=is_missing)
        return None if self._is_unknown else replace(outcome, lines=self._tracer.places())

    def _is_missing(self, error: BaseException) -> bool:
        """Whether this version lacks a name that the call uses, or does not take its arguments."""
        if isinstance(error, TypeError) and self._last_call:
            function, values, named = self._last_call
            try:
                inspect.signature(function).bind(*values, **named)  # It sees through decorators.
            except (TypeError, ValueError) as misfit:
                return isinstance(misfit, TypeError)
        is_lookup = isinstance(error, (ImportError, AttributeError, NameError, TypeError))
        return is_lookup and _is_shallow(error) and error not in self._broken_imports

    def _evaluate(self, source: str, home: str) -> Any:
        names = _Names(_observed=self._observe)
        names.meanings = self._meanings
        if home:
            names.meanings = {"": self._homes[home]}
            names.update(vars(names[""]))
            package = home.partition(".")[0]
            names.setdefault(package, sys.modules[package])
        code = compile(observing(source), "<call>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        self._tracer.resume()
        self._finish(eval(code, names))
        result = names.get("_result")
        if isinstance(result, Iterator) and not isinstance(result, io.IOBase):
            self._consumed = "list({})"
            return list(islice(result, _MOST_YIELDED))
        if type(result).__module__ == "contextlib" and hasattr(result, "__enter__"):
            self._consumed = "with {} as value: value"
            with cast(Any, result) as value:
                return value
        if inspect.isasyncgen(result):
            self._consumed = "[x async for x in {}]"
            return self._finish(_collect(result))
        return self._finish(result)

    def _finish(self, value: Any) -> Any:
        if not inspect.iscoroutine(value):
            return value
        if self._loop is None:
            self._tracer.pause()
            self._set_limits(0)
            self._loop = importlib.import_module("asyncio").new_event_loop()
            self._set_limits(self._cpu_seconds)
            self._tracer.resume()
        return self._loop.run_until_complete(value)

    def _observe(self, labels: str, function: Any, /, *values: Any, **named: Any) -> Any:
        """Makes the last call of a line, after noting the state of all that it is given."""
        self._tracer.pause()
        self._last_call = (function, values, named)
        given = [getattr(function, "__self__", None), *values, *named.values()]
        parameters = parameter_names(function)
        for index, (label, value) in enumerate(zip(labels.split(","), given)):
            if type(value) not in SCALARS and not isinstance(value, (type, ModuleType)):
                if not label or label.startswith("_value_"):
                    label = [*parameters[index - 1 :], "argument"][0] if index else "self"
                state = {part: digest(item, value) for part, item in state_of(value).items()}
                self._holders.append((label, value, state))
        self._printed.truncate(self._printed.seek(0))
        self._tracer.resume()
        return function(*values, **named)

    def _parts(self, result: Any) -> dict[str, tuple[int, str]]:
        parts = parts_of(result)
        for label, value, before in self._holders:
            # The result's members already show its state.
            is_returned = value is result and is_object(value)
            for suffix, part in () if is_returned else state_of(value).items():
                if (after := digest(part, value)) != before.get(suffix):
                    parts[label + suffix] = (after, text_of(part))
        if printed := self._printed.getvalue():
            parts["printed"] = (digest(printed), text_of(printed))
        return parts

    def _is_changed(self, path: str, code: CodeType) -> bool:
        return any(
            first <= code.co_firstlineno <= last for first, last in self._spans.get(path, ())
        )

    def _set_limits(self, seconds: float) -> None:
        self._is_calling = bool(seconds)
        # The signal repeats for code that swallows it, and the last timer ends code stuck in C.
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.005)
        signal.setitimer(signal.ITIMER_REAL, seconds and _WALL_SECONDS + 4 * seconds)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds and 0.3 + 2 * seconds)

    def _overrun(self, number: int, frame: FrameType | None) -> None:
        if self._is_calling:
            raise _Overrun

    def _give_up(self, number: int, frame: FrameType | None) -> None:
        if self._is_calling:
            raise _Unknown

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_calling:
            return
        if event == "import":
            # Allow more time, so that the import is not left half done.
            self._set_limits(self._cpu_seconds + _WALL_SECONDS)
        writes = audit.opens_to_write(event, arguments)
        if event in self._forbidden or (writes and not is_within(str(arguments[0]), _TEMPORARY)):
            self._is_unknown = True
            raise _Unknown


def _is_shallow(error: BaseException) -> bool:
    """Whether it was raised before any of the project's code ran, other than to look a name up."""
    codes = (frame.f_code for frame, _ in walk_tb(error.__traceback__))
    return not any(project_path(c.co_filename) for c in codes if c.co_name != "__getattr__")


def _load(meaning: list[str]) -> Any:
    """The value of a name, or the error to raise in each call that uses the name."""
    if meaning[0] == "pickle":
        return meaning
    if meaning[0] == "secret":
        return ["value", ast.literal_eval(meaning[1])]
    try:
        module = importlib.import_module(meaning[1])
        return ["value", reduce(getattr, filter(None, meaning[2].split(".")), module)]
    except BaseException as error:
        return error


async def _collect(values: Any) -> list[Any]:
    found = []
    async for value in values:
        found.append(value)
        if len(found) == _MOST_YIELDED:
            break
    return found
