"""Runs some tests, notes what they change, and undoes the changes to see which one decides."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from collections import deque
from contextlib import closing, suppress
from functools import lru_cache, partial
from types import FunctionType, ModuleType
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from .places import COPY, GUEST_PACKAGE, project_path
from .reporting.values import describe
from .runners import HeldTest, current
from .runners.selection import absolute
from .serving.forking import CAN_FORK, Fork
from .watching import audit
from .wire import Link
from .wire.leaks import FindLeaks, FindPair, Leak, Leaks, Pair, Question

_MOST_WATCHED = 30_000
_DEEPEST = 5
_MOST_SHOWN = 3
_RUNNERS = ("_pytest", "pytest", "pluggy", "unittest", "importlib", GUEST_PACKAGE)
_PLAIN = (str, bytes, int, float, bool, type(None))
_CACHE = type(lru_cache()(len))
_ABSENT = object()


class Change(NamedTuple):
    leak: Leak
    undo: Callable[[], object]
    is_own: bool
    """Whether it is the project's state or the process's, and not a library's."""


def main(link: Link) -> None:
    job = link.receive(Question)
    if isinstance(job, FindPair):
        current().hold([*job.others, job.test], lambda held: link.send(Pair(_pair(job, held))))
    elif isinstance(job, FindLeaks):
        tests = [name for name in job.earlier if "::" in name]
        current().hold([*tests, job.test], lambda held: link.send(Leaks(_find(job, held))))


def _pair(job: FindPair, held: dict[str, HeldTest]) -> str | None:
    """Runs each pair in a fork, which spares collecting the tests again."""
    for name in job.others if CAN_FORK and job.test in held else ():
        steps = [partial(held[name].run, held[job.test])] if name in held else []
        if _passes_after(steps, held[job.test]) != job.passes_alone:
            return name
    return None


def _find(job: FindLeaks, held: dict[str, HeldTest]) -> tuple[Leak, ...]:
    if job.test not in held:
        return ()
    watched, folder, files = list(_watch()), os.getcwd(), _watch_files()
    for name in job.earlier:
        if "::" not in name:
            with suppress(Exception):
                runpy.run_path(absolute(name))
    tests = list(held.values())
    for test, following in zip(tests, tests[1:]):
        test.run(following)
    changes = [change for compare in watched for change in compare()]
    with suppress(OSError):
        if os.getcwd() != folder:
            changes.insert(0, Change(Leak("the working folder"), partial(os.chdir, folder), True))
    seen = [
        Leak(f"the file {name}") for name, stamp in list(files.items()) if _stamp(name) != stamp
    ]
    seen += [change.leak for change in changes if change.is_own]

    def decides(undone: Sequence[Change]) -> bool:
        return _passes_after([change.undo for change in undone], held[job.test]) == job.passes_alone

    while CAN_FORK and changes:
        halves = (changes[: (len(changes) + 1) // 2], changes[(len(changes) + 1) // 2 :])
        changes = next((half for half in halves if half and decides(half)), [])
        # Asked last, since the test may itself have cleared away a file that was the leak.
        if len(changes) == 1:
            leak = changes[0].leak
            if not decides([]):
                return (Leak(leak.name, leak.before, leak.after, is_proved=True),)
            break
    return tuple(seen[:_MOST_SHOWN])


def _passes_after(steps: Sequence[Callable[[], object]], test: HeldTest) -> bool:
    def work(link: Link) -> None:
        for step in steps:
            with suppress(Exception):
                step()
        os._exit(0 if test.run() else 1)

    with closing(Fork(work)) as child:
        return os.waitpid(child.pid, 0)[1] == 0


def _watch() -> Iterator[Callable[[], Iterator[Change]]]:
    """For all that the project's modules reach, the nearest first, a function that compares it."""
    yield partial(_changed_variables, dict(os.environ))
    own = [(name, it) for name, it in list(sys.modules.items()) if _is_own(it)]
    own.sort(key=lambda pair: "test" in pair[0])  # State is named after where it is defined.
    waiting: deque[tuple[str, Any, int, bool]] = deque((name, it, 0, True) for name, it in own)
    waiting += [("sys.path", sys.path, 1, True), ("builtins", builtins, _DEEPEST, False)]
    seen = {id(it) for it in (os.environ, sys.modules)}
    while waiting and len(seen) < _MOST_WATCHED:
        name, value, depth, is_own = waiting.popleft()
        if id(value) in seen or _home(value).startswith(_RUNNERS):
            continue
        seen.add(id(value))
        if issubclass(type(value), (ModuleType, type)):
            is_own = _is_own(sys.modules.get(_home(value)))
            name = _home(value) + (f".{value.__qualname__}" if isinstance(value, type) else "")
        with suppress(Exception):
            yield partial(_changes, name, value, parts := _parts(value), is_own)
            inner = {**parts, **_hidden_parts(value)} if depth < _DEEPEST else {}
            waiting += (
                (_name_of(name, value, key), part, depth + 1, is_own)
                for key, part in inner.items()
                if type(part) not in _PLAIN
            )
    yield partial(_changes, "sys.modules", sys.modules, dict(sys.modules), False)


def _parts(value: Any) -> dict[Any, Any]:
    """What a value holds now. None of the project's code runs to find out."""
    kind = type(value)
    if issubclass(kind, dict):
        return dict(dict.items(value))
    for sequence in (list, tuple, set, deque):
        if issubclass(kind, sequence):
            return dict(enumerate(sequence.__iter__(value)))
    if kind is _CACHE:
        return {"currsize": value.cache_info().currsize}
    names = vars(value) if issubclass(kind, type) else object.__getattribute__(value, "__dict__")
    return {name: part for name, part in names.items() if not name.startswith("__")}


def _hidden_parts(value: Any) -> dict[str, Any]:
    """The default arguments and closed-over variables of one of the project's functions."""
    if type(value) is not FunctionType or not project_path(value.__code__.co_filename):
        return {}
    code, defaults = value.__code__, value.__defaults__ or ()
    parts = dict(zip(reversed(code.co_varnames[: code.co_argcount]), reversed(defaults)))
    cells = zip(code.co_freevars, value.__closure__ or ())
    return {**parts, **(value.__kwdefaults__ or {}), **{n: it.cell_contents for n, it in cells}}


def _changes(name: str, value: Any, old: dict[Any, Any], is_own: bool) -> Iterator[Change]:
    new, kind = _parts(value), type(value)
    keys = [k for k in {**old, **new} if _differs(old.get(k, _ABSENT), new.get(k, _ABSENT))]
    if keys and kind is _CACHE:
        yield Change(Leak(f"the cache of {name}"), value.cache_clear, is_own)
    elif keys and issubclass(kind, (list, set, deque)):
        shape = set if issubclass(kind, set) else list
        leak = Leak(name, _text(shape(old.values())), _text(shape(new.values())))
        yield Change(leak, partial(_refill, value, list(old.values())), is_own)
    else:
        for key in keys:
            before, after = old.get(key, _ABSENT), new.get(key, _ABSENT)
            leak = Leak(_name_of(name, value, key), _text(before), _text(after))
            is_import = before is _ABSENT and type(after) is ModuleType
            yield Change(leak, partial(_put, value, key, before), is_own and not is_import)


def _changed_variables(old: dict[str, str]) -> Iterator[Change]:
    for name in sorted({*old, *os.environ} - {"PYTEST_CURRENT_TEST"}):
        if old.get(name) != os.environ.get(name):
            undo = partial(_put, os.environ, name, old.get(name, _ABSENT))
            yield Change(Leak(f"the environment variable {name}"), undo, True)


def _watch_files() -> dict[str, object]:
    """From now on, each file that is written to, with its stamp before that."""
    stamps: dict[str, object] = {}

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        written = (0,) if audit.opens_to_write(event, arguments) else ()
        for path in (arguments[at] for at in audit.FILE_CHANGE_EVENTS.get(event, written)):
            if isinstance(path, (str, os.PathLike)) and "pytest-of-" not in str(path):
                name = os.path.abspath(path).replace(COPY + os.sep, "", 1)
                stamps.setdefault(name, _stamp(name))

    audit.listen(["open", *audit.FILE_CHANGE_EVENTS], note)
    return stamps


def _stamp(name: str) -> object:
    with suppress(OSError):
        status = os.stat(os.path.join(COPY, name))
        return status.st_size, status.st_mtime_ns
    return None


def _put(holder: Any, key: Any, value: Any) -> None:
    if holder is not os.environ and not isinstance(holder, dict):
        delattr(holder, key) if value is _ABSENT else setattr(holder, key, value)
    elif value is _ABSENT:
        del holder[key]
    else:
        holder[key] = value


def _refill(holder: Any, items: list[Any]) -> None:
    holder.clear()
    (holder.update if isinstance(holder, set) else holder.extend)(items)


def _differs(old: Any, new: Any) -> bool:
    return old is not new and not (type(old) is type(new) and type(old) in _PLAIN and old == new)


def _name_of(name: str, holder: Any, key: Any) -> str:
    if type(holder) is FunctionType:
        return f"{name}.<{key}>"
    is_indexed = issubclass(type(holder), (dict, list, tuple, set, deque))
    return f"{name}[{_text(key)}]" if is_indexed else f"{name}.{key}"


def _text(value: Any) -> str:
    return "" if value is _ABSENT else describe(value, 80, passive=True)


def _home(value: Any) -> str:
    """The name of a module, or of the one that defines a class or an object's class."""
    if issubclass(type(value), ModuleType):
        return str(object.__getattribute__(value, "__dict__").get("__name__"))
    return str((value if issubclass(type(value), type) else type(value)).__module__)


def _is_own(module: Any) -> bool:
    if not issubclass(type(module), ModuleType):
        return False
    return bool(project_path(object.__getattribute__(module, "__dict__").get("__file__") or ""))
