"""Watches tests for the calls that lead to changed code, and writes each as a line of source."""

from __future__ import annotations

import inspect
import os
import re
import sys
import threading
from collections import Counter
from contextlib import suppress
from opcode import opname
from time import process_time
from types import CodeType, FrameType
from typing import Any, Callable

from ..clock import now
from ..places import project_path
from ..wire import Link, Message
from .callees import Argument, Callee, arguments_of, callee_of
from .history import Step
from .shapes import (
    SCALARS,
    WALL_PER_CPU,
    digest,
    is_object,
    parts_of,
    raised,
    seed_chance,
)
from .spelling import Speller, Unspellable, shown
from .used_files import UsedFiles, file_of

_OTHER, _MAKER, _SOURCE, _CHANGED = range(4)
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_tests?\.py$|(conftest|tests?)\.py$)")
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)
_OBSERVERS = ("__len__", "__iter__", "__repr__", "__str__", "__bool__", "__eq__", "__hash__")
# For each function in each test. A loop of thousands of calls says no more than its start.
_MOST_ENTRIES = 60
_MOST_INNER = 3
_LONGEST_TEST_SECONDS = 3.0


class _Call:
    def __init__(self, step: Step, callee: str, is_inner: bool) -> None:
        self.step = step
        self.callee = callee
        self.is_inner = is_inner
        self.can_repeat = True
        self.is_maker = False
        self.is_wrapper = False
        """It is a decorator's, and has yet to pass the arguments on."""
        self.made: Any = None
        self.error: BaseException | None = None
        self.outcome: Message | None = None


class Recorder:
    def __init__(self, job: Message, link: Link) -> None:
        self._link = link
        self._spans: dict[str, list[list[int]]] = job["spans"]
        self._names = frozenset(job["names"])
        self._seconds = job["seconds"]
        self._variables = dict(os.environ)
        self._speller = Speller()
        self._used = UsedFiles()
        self._test = ""
        seed_chance(job["seed"])
        self._roles: dict[int, tuple[int, CodeType]] = {}
        self._functions: dict[int, tuple[str, int]] = {}
        """For changed code, the file and the first line of the function that it is in."""
        self._calls: dict[FrameType, _Call] = {}
        self._counts: Counter[tuple[int, bool]] = Counter()
        self._entries: dict[int, tuple[FrameType, _Call | None]] = {}
        """For each thread, the outermost frame of the project's source."""
        self._lines: set[tuple[str | None, int]] = set()
        self._options: dict[str, dict[str, str]] = {}
        self._sent_names = self._modules = 0

    def watch(self, test: str, run_test: Callable[[], object], is_last: bool) -> bool:
        """False once the time is spent."""
        started, started_cpu = now(), process_time()
        self._calls, self._counts, self._entries = {}, Counter(), {}
        self._test = test
        alarm = threading.Timer(_LONGEST_TEST_SECONDS, self._give_up)
        alarm.start()
        threading.settrace(self._trace)
        sys.settrace(self._trace)
        try:
            run_test()
        finally:
            sys.settrace(None)
            threading.settrace(None)
            alarm.cancel()
        self._link.send({**self._report(), "is_last": is_last})
        self._seconds -= max(process_time() - started_cpu, (now() - started) / WALL_PER_CPU)
        return bool(self._seconds > 0)

    def _give_up(self) -> None:
        """The calls so far are still of use."""
        with suppress(Exception):
            self._link.send({**self._report(), "is_late": True})
        os._exit(0)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        role = (self._roles.get(id(code)) or self._role_of(code))[0]
        if role == _OTHER:
            return None
        entry = self._entries.get(threading.get_ident())
        if entry and role != _CHANGED:
            return None
        if entry and entry[1]:
            entry[1].step.reached.add(self._functions[id(code)])
        # The project's objects can fail in any way when looked at, which must not fail the test.
        with suppress(Exception):
            self._begin(frame, role, is_inner=entry is not None)
        frame.f_trace_lines = role == _CHANGED
        return self._follow

    def _role_of(self, code: CodeType) -> tuple[int, CodeType]:
        path = project_path(code.co_filename)
        role = _MAKER if code.co_name == "__init__" else _OTHER
        is_source = path and (path in self._spans or not _TEST_FILE.search(path))
        if path and is_source and code.co_flags & inspect.CO_OPTIMIZED:
            line = code.co_firstlineno
            around = [first for first, last in self._spans.get(path, ()) if first <= line <= last]
            role = _CHANGED if around or self._names.intersection(code.co_names) else _SOURCE
            self._functions[id(code)] = (path, around[0] if around else line)
        self._roles[id(code)] = (role, code)  # Holding the code keeps its id from being reused.
        return role, code

    def _begin(self, frame: FrameType, role: int, is_inner: bool) -> None:
        call, code = self._calls.get(frame), frame.f_code
        if call is None:
            key = (id(code), is_inner)
            if is_inner and self._counts[key] >= _MOST_INNER:
                return
            callee = callee_of(frame) or self._closure(frame)
            if callee is None:
                self._counts[key] += is_inner
                return
            self._counts[key] += 1
            arguments = arguments_of(frame, callee.function)
            if self._counts[key] <= _MOST_ENTRIES:
                call = self._calls[frame] = self._call(code, callee, arguments, is_inner)
                call.is_maker = role == _MAKER
                call.is_wrapper = callee.function.__code__ is not code
            elif arguments:
                self._speller.history.forget(arguments[0].value)
        if call and role == _CHANGED:
            call.step.reached.add(self._functions[id(code)])
        if not is_inner:
            self._entries[threading.get_ident()] = (frame, call)

    def _closure(self, frame: FrameType) -> Callee | None:
        code = frame.f_code
        found = self._speller.history.function_with(code) if code.co_freevars else None
        return Callee("closure", found[0], "", found[1]) if found else None

    def _call(
        self, code: CodeType, callee: Callee, arguments: list[Argument], is_inner: bool
    ) -> _Call:
        speller, can_repeat = self._speller, True

        def spell(value: Any, name: str) -> str:
            nonlocal can_repeat
            try:
                return speller.spell(value, name)
            except Unspellable:
                can_repeat = False
                return shown(value)

        form, name = callee.form, callee.name
        subject = None if form in ("function", "closure") else arguments.pop(0).value
        if form == "function":
            head = speller.name(callee.module, name)
        elif form == "closure":
            head, name = name, code.co_name
        elif form == "new" or name == "__new__":
            kind: Any = type(subject) if form == "new" else subject
            head, name = spell(kind, "self"), kind.__name__
        else:
            head = f"{spell(subject, 'self')}.{name}"
            name = f"{(subject if isinstance(subject, type) else type(subject)).__name__}.{name}"
        given = ", ".join(
            f"{argument.name}=" * (argument.by_keyword and not _is_main(argument, arguments))
            + spell(argument.value, argument.name)
            for argument in arguments
            if not argument.is_default
        )
        text = {"get": head, "set": f"{head} = {given}"}.get(form, f"{head}({given})")
        is_awaited = (code.co_flags | callee.function.__code__.co_flags) & inspect.CO_COROUTINE
        call = _Call(speller.history.step("await " * bool(is_awaited) + text), name, is_inner)
        call.can_repeat = can_repeat
        call.made = subject if form == "new" else None
        for option in arguments:
            if option.is_default and type(option.value) in (bool, int, float, str):
                options = self._options.setdefault(name.rpartition(".")[2], {})
                options[option.name] = speller.spell(option.value, option.name)
        return call

    def _follow(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            self._lines.add((project_path(frame.f_code.co_filename), frame.f_lineno))
            return self._follow
        call = self._calls.get(frame)
        if event == "exception":
            if call and not issubclass(argument[0], _FLOW):
                call.error = argument[1]
                call.is_wrapper &= argument[2].tb_next is None
            return self._follow
        if self._entries.get(threading.get_ident(), (None,))[0] is frame:
            del self._entries[threading.get_ident()]
        if call:
            with suppress(Exception):
                self._end(call, frame, argument)
        return self._follow

    def _end(self, call: _Call, frame: FrameType, result: Any) -> None:
        """A generator or a coroutine ends many times, and the last one counts."""
        code = frame.f_code
        has_returned = opname[code.co_code[frame.f_lasti]].startswith("RETURN")
        if call.error is not None and result is None and not has_returned:
            is_missing = call.is_wrapper and isinstance(call.error, TypeError)
            call.outcome = {**raised(call.error), "is_missing": is_missing}
        elif code.co_flags & _YIELDS or not has_returned:
            call.outcome = result = None
        else:
            result = result if call.made is None else call.made
            is_wanted = call.step.reached or not is_object(result)  # Members are costly.
            parts = parts_of(result, passive=True) if is_wanted else {"": [digest(result), ""]}
            call.outcome = {"parts": parts, "is_plain": type(result) in SCALARS}
        if not call.is_inner and call.can_repeat:
            self._speller.history.finish(call.step, result, code.co_name in _OBSERVERS)

    def _report(self) -> Message:
        speller, calls = self._speller, []
        for call in list(self._calls.values()):
            if call.is_maker:
                continue
            steps = speller.history.leading_to(call.step)
            calls.append(
                {
                    "source": speller.history.program(steps, speller.names),
                    "callee": call.callee,
                    "is_inner": call.is_inner,
                    "reached": list({function for step in steps for function in step.reached}),
                    "can_repeat": call.can_repeat,
                    "outcome": call.outcome,
                }
            )
        names = dict(list(speller.names.items())[self._sent_names :])
        report: Message = {"calls": calls, "names": names, "choices": speller.choices}
        report["lines"], self._lines = list(self._lines), set()
        self._sent_names = len(speller.names)
        report.update(options=self._options, test=self._test, used=self._used.take())
        if len(sys.modules) != self._modules:
            report["setting"], self._modules = self._setting(), len(sys.modules)
        return report

    def _setting(self) -> Message:
        """What the test runner has set up, so that calls can be made without it."""
        files = {name: file_of(module) for name, module in list(sys.modules.items())}
        endings = tuple(path.rpartition("/")[2] for path in self._spans)
        return {
            "path": [entry for entry in sys.path if isinstance(entry, str)],
            "variables": {k: v for k, v in os.environ.items() if self._variables.get(k) != v},
            "setups": [name for name, file in files.items() if file.endswith("conftest.py")],
            "django": "django.apps" in files and sys.modules["django.apps"].apps.ready,
            "modules": {
                path: name
                for name, file in files.items()
                if file.endswith(endings) and (path := project_path(file)) in self._spans
            },
        }


def _is_main(argument: Argument, arguments: list[Argument]) -> bool:
    """As in `Queue([1, 2])`, which nobody writes with a keyword."""
    is_data = type(argument.value) in (list, tuple, range, dict, set)
    return is_data and argument is arguments[0] and argument.is_positional
