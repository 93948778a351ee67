"""Watches tests for the calls that lead to changed code, and writes each as a line of source."""

from __future__ import annotations

import inspect
import os
import re
import sys
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from time import process_time
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from ..clock import now
from ..loading.modules import imported_files
from ..places import project_path
from ..runners import HeldTest
from ..watching.tracer import CallListener, make_tracer
from ..wire import Link
from ..wire.behaviour import (
    WALL_PER_CPU,
    Call,
    RecordCalls,
    Recorded,
    Result,
    SeenCall,
    Setting,
    Spans,
)
from .callees import Argument, Callee, arguments_of, callee_of
from .history import Step
from .requests import exchange, sends_a_request
from .shapes import SCALARS, digest, is_object, parts_of, raised, seed_chance
from .spelling import Speller, Unspellable, shown
from .used_files import UsedFiles

if TYPE_CHECKING:
    from ..watching.tracer import Interest, Leaving

_OTHER, _MAKER, _SOURCE, _CHANGED = range(4)
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_tests?\.py$|(conftest|tests?)\.py$)")
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)
_OBSERVERS = ("__len__", "__iter__", "__repr__", "__str__", "__bool__", "__eq__", "__hash__")
# The limit is for each function in each test. A long loop of calls shows no more than its start.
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
        """Whether the frame is a decorator's."""
        self.serves_a_request = False
        self.made: Any = None
        self.result: Result | None = None


class CallRecorder(CallListener):
    def __init__(self, task: RecordCalls, spans: Spans, link: Link) -> None:
        self._link = link
        self._task = task
        self._spans = spans
        self._names = frozenset(task.names)
        self._tracer = make_tracer(lambda path, code: self._role_of(code) == _CHANGED)
        self._variables = dict(os.environ)
        self._speller = Speller()
        self._used = UsedFiles()
        self._test = ""
        seed_chance(task.seed)
        self._roles: dict[int, tuple[int, CodeType]] = {}
        self._functions: dict[int, tuple[str, int]] = {}
        """For changed code, the file and the first line of the function that it is in."""
        self._calls: dict[FrameType, _Call] = {}
        self._counts: Counter[tuple[int, bool]] = Counter()
        self._entries: dict[int, tuple[FrameType, _Call | None]] = {}
        """For each thread, the outermost frame of the project's source."""
        self._request: tuple[FrameType, set[tuple[str, int]]] | None = None
        """The frame of a test client that sends a request, and the changed functions that ran."""
        self._exchanges: dict[str, SeenCall] = {}
        self._options: dict[str, dict[str, str]] = {}
        self._sent_names = self._modules = 0

    def watch_all(self, held: dict[str, HeldTest]) -> None:
        """Run the tests, and report on each, until the time is spent."""
        tests, seconds = list(held.values()), self._task.seconds
        if self._task.keeps_setup and tests:
            tests[0].keep_setup()
        for (self._test, test), following in zip(held.items(), [*tests[1:], None]):
            started, started_cpu = now(), process_time()
            self._calls, self._counts, self._entries = {}, Counter(), {}
            self._request, self._exchanges = None, {}
            alarm = threading.Timer(_LONGEST_TEST_SECONDS, self._give_up)
            alarm.start()
            self._tracer.start(self)
            try:
                test.run(following)
            finally:
                self._tracer.pause()
                alarm.cancel()
            self._link.send(self._report(is_last=following is None))
            seconds -= max(process_time() - started_cpu, (now() - started) / WALL_PER_CPU)
            if seconds <= 0:
                break

    def _give_up(self) -> None:
        """End a test that takes too long, with a report of its calls so far."""
        with suppress(Exception):
            self._tracer.pause()
            self._link.send(self._report(is_late=True))
        os._exit(0)

    def enter(self, frame: FrameType) -> Interest:
        code = frame.f_code
        role = self._role_of(code)
        if role == _OTHER and sends_a_request(frame):
            if self._request is None and not self._entries:
                self._request = (frame, set())
            return "follow"
        if role == _OTHER:
            return "never"
        if role == _CHANGED and self._request:
            self._request[1].add(self._functions[id(code)])
        entry = self._entries.get(threading.get_ident())
        if entry and role != _CHANGED:
            return "skip"
        if entry and entry[1]:
            entry[1].step.reached.add(self._functions[id(code)])
        # The project's objects can fail in any way when looked at, which must not fail the test.
        with suppress(Exception):
            self._begin(frame, role, is_inner=entry is not None)
        return "follow"

    def leave(self, frame: FrameType, how: Leaving, value: Any) -> None:
        if self._request and self._request[0] is frame and how in ("return", "raise"):
            reached, self._request = self._request[1], None
            with suppress(Exception):
                self._note_exchange(value, reached)
        if self._entries.get(threading.get_ident(), (None,))[0] is frame:
            del self._entries[threading.get_ident()]
        if call := self._calls.get(frame):
            with suppress(Exception):
                self._end(call, frame.f_code, how, value)

    def _note_exchange(self, response: Any, reached: set[tuple[str, int]]) -> None:
        line, result = exchange(response)
        source = f"{line} in {self._test.rpartition('::')[2]}"
        earlier = sum(known.startswith(source) for known in self._exchanges)
        source += f", call {earlier + 1}" if earlier else ""
        self._exchanges[source] = SeenCall(Call(source, line), result, frozenset(reached), False)

    def _role_of(self, code: CodeType) -> int:
        if id(code) in self._roles:
            return self._roles[id(code)][0]
        path = project_path(code.co_filename)
        role = _MAKER if code.co_name == "__init__" else _OTHER
        is_source = path and (path in self._spans or not _TEST_FILE.search(path))
        if path and is_source and code.co_flags & inspect.CO_OPTIMIZED:
            line = code.co_firstlineno
            around = [first for first, last in self._spans.get(path, ()) if first <= line <= last]
            role = _CHANGED if around or self._names.intersection(code.co_names) else _SOURCE
            self._functions[id(code)] = (path, around[0] if around else line)
        self._roles[id(code)] = (role, code)  # Holding the code keeps its id from being reused.
        return role

    def _begin(self, frame: FrameType, role: int, is_inner: bool) -> None:
        call, code = self._calls.get(frame), frame.f_code
        if call is None:
            key = (id(code), is_inner)
            if is_inner and self._counts[key] >= _MOST_INNER:
                return
            callee = callee_of(frame) or self._closure(frame)
            if callee is None:
                self._counts[key] += 1 if is_inner else 0
                return
            self._counts[key] += 1
            arguments = arguments_of(frame, callee.function)
            if self._counts[key] <= _MOST_ENTRIES:
                call = self._calls[frame] = self._call(code, callee, arguments, is_inner)
                call.is_maker = role == _MAKER
                call.serves_a_request = self._request is not None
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
            (f"{argument.name}=" if _needs_keyword(argument, arguments) else "")
            + spell(argument.value, argument.name)
            for argument in arguments
            if not argument.is_default
        )
        text = {"get": head, "set": f"{head} = {given}"}.get(form, f"{head}({given})")
        is_awaited = (code.co_flags | callee.function.__code__.co_flags) & inspect.CO_COROUTINE
        call = _Call(speller.history.step(f"await {text}" if is_awaited else text), name, is_inner)
        call.can_repeat = can_repeat
        call.made = subject if form == "new" else None
        for option in arguments:
            if option.is_default and type(option.value) in (bool, int, float, str):
                options = self._options.setdefault(name.rpartition(".")[2], {})
                options[option.name] = speller.spell(option.value, option.name)
        return call

    def _end(self, call: _Call, code: CodeType, how: Leaving, value: Any) -> None:
        """Note a call's result. A generator or a coroutine leaves many times; the last counts."""
        result = None
        if how == "raise" and not isinstance(value, _FLOW):
            was_passed_on = value.__traceback__ and value.__traceback__.tb_next
            is_missing = call.is_wrapper and isinstance(value, TypeError) and not was_passed_on
            call.result = replace(raised(value), is_missing=is_missing)
        elif how != "return" or code.co_flags & _YIELDS:
            call.result = None
        else:
            result = value if call.made is None else call.made
            is_wanted = call.step.reached or not is_object(result)  # Members are costly.
            parts = parts_of(result, passive=True) if is_wanted else {"": (digest(result), "")}
            call.result = Result(parts, is_plain=type(result) in SCALARS)
        if not call.is_inner and call.can_repeat:
            self._speller.history.finish(call.step, result, code.co_name in _OBSERVERS)

    def _report(self, is_last: bool = False, is_late: bool = False) -> Recorded:
        speller, calls = self._speller, list(self._exchanges.values())
        for call in list(self._calls.values()):
            # The HTTP request shows more than the call of a view, whose argument holds a session
            # and a user.
            if call.is_maker or (call.serves_a_request and not call.can_repeat):
                continue
            steps = speller.history.leading_to(call.step)
            said = Call(
                speller.history.program(steps, speller.names), call.callee, "", call.is_inner
            )
            reached = frozenset(function for step in steps for function in step.reached)
            calls.append(SeenCall(said, call.result, reached, call.can_repeat))
        names = dict(list(speller.names.items())[self._sent_names :])
        setting = self._setting() if len(sys.modules) != self._modules else None
        self._sent_names, self._modules = len(speller.names), len(sys.modules)
        return Recorded(
            self._test,
            tuple(calls),
            self._tracer.places(),
            self._used.take(),
            names,
            speller.choices,
            self._options,
            setting,
            is_last,
            is_late,
        )

    def _setting(self) -> Setting:
        files = dict(imported_files(list(sys.modules)))
        endings = tuple(path.rpartition("/")[2] for path in self._spans)
        return Setting(
            path=tuple(entry for entry in sys.path if isinstance(entry, str)),
            variables={k: v for k, v in os.environ.items() if self._variables.get(k) != v},
            conftests=tuple(name for name, file in files.items() if file.endswith("conftest.py")),
            uses_django="django.apps" in files and sys.modules["django.apps"].apps.ready,
            modules={
                path: name
                for name, file in files.items()
                if file.endswith(endings) and (path := project_path(file)) and path in self._spans
            },
        )


def _needs_keyword(argument: Argument, arguments: list[Argument]) -> bool:
    """Whether to pass an argument by keyword. Leading data needs none, as in `Queue([1, 2])`."""
    is_data = type(argument.value) in (list, tuple, range, dict, set)
    is_leading_data = is_data and argument is arguments[0] and argument.is_positional
    return argument.by_keyword and not is_leading_data
