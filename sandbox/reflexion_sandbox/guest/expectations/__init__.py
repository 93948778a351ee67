"""Runs tests whose comparisons carry probes. A probe reports a mismatch and lets the test go on."""

from __future__ import annotations

import builtins
import doctest
import opcode
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from typing import Any, Callable, Iterable, Iterator

from ..places import COPY, project_path
from ..runners import HeldTest, current, extra_arguments
from ..wire import Link, Message
from .values import sides

_UPDATE_FLAGS = {"syrupy": "--snapshot-update", "inline_snapshot": "--inline-snapshot=fix"}
_MOST_MISMATCHES = 500
_RAISE = opcode.opmap["RAISE_VARARGS"]


def main(link: Link) -> None:
    job = link.receive()
    if job is None:
        return
    probe = Probe(link)
    setattr(builtins, job["probe"], probe)
    sys.addaudithook(probe.audit)
    if not job["flags"]:
        probe.watch_doctests()
        # In CI, inline-snapshot is off by default, and its snapshots then look like plain values.
        os.environ["INLINE_SNAPSHOT_DEFAULT_FLAGS"] = "short-report"
    os.environ["REFLEXION_RUNNER_ARGS"] = "\n".join([*extra_arguments(), *job["flags"]])
    current().hold(job["tests"], probe.run)
    link.send({"written": _written(job["tests"]) if job["flags"] else {}})


class Probe:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._found: list[Message] = []
        self._flags: set[str] = set()
        self._loops: dict[str, int] = {}
        self._read: list[str] = []
        self._passed = True

    def side(self, site: int, value: object) -> _Side:
        return _Side(lambda other: self._compare(site, value, other, lambda a, b: a == b))

    def flag(self, site: int, value: object) -> _Side:
        """For `is`, which only another of `True`, `False` and `None` can follow."""
        if value is None or isinstance(value, bool):
            return self.side(site, value)
        return _Side(lambda other: False)

    def method(self, site: int, check: Callable[..., object]) -> Callable[..., object]:
        """For `assertEqual` and its kin."""

        def call(first: object, second: object, *more: Any, **options: Any) -> None:
            def same(a: object, b: object) -> bool:
                try:
                    check(a, b, *more, **options)
                except AssertionError:
                    return False
                return True

            self._compare(site, first, second, same)

        return call

    def raises(self, site: int, expect: Callable[..., Any]) -> Callable[..., Any]:
        """For `pytest.raises` with `match`, and `assertRaisesRegex`."""

        @contextmanager
        def block(kind: Any, pattern: Any, manager: Any, stack: list[Any]) -> Iterator[Any]:
            with manager as caught:
                try:
                    yield caught
                except kind as error:
                    if not re.search(pattern, str(error)):
                        self._passed &= _is_deliberate(error)
                        said = {"old": repr(pattern), "new": repr(str(error))}
                        self._note(site=site, sides=[said], stack=stack)
                    raise

        def call(kind: Any, *more: Any, **options: Any) -> Any:
            pattern, *function = more or [options.pop("match")]
            manager = expect(kind, "") if more else expect(kind, **options)
            if not function:
                return block(kind, pattern, manager, _stack())
            with block(kind, pattern, manager, _stack()):
                return function[0](*function[1:], **options)

        return call

    def loop(self, site: int, rows: Iterable[object]) -> Iterator[object]:
        for self._loops[str(site)], row in enumerate(rows):
            yield row

    def watch_doctests(self) -> None:
        def report(out: object, test: Any, example: Any, got: str) -> None:
            self._passed &= example.exc_msg is None
            place = [project_path(test.filename or ""), (test.lineno or 0) + example.lineno + 1]
            said = {"old": example.want, "new": got}
            self._note(example=example.source, sides=[said], stack=[place])

        def run(runner: Any, *more: Any, plain: Any = doctest.DocTestRunner.run, **k: Any) -> Any:
            runner.report_failure = report
            return plain(runner, *more, **k)

        doctest.DocTestRunner.run = run  # type: ignore[method-assign, assignment]

    def audit(self, event: str, arguments: Any) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            name = os.path.abspath(arguments[0])
            is_data = not (arguments[2] & os.O_WRONLY or name.endswith((".py", ".pyc")))
            if is_data and (path := project_path(name)):
                self._read.append(path)

    def run(self, held: dict[str, HeldTest]) -> None:
        for (name, test), following in zip(held.items(), [*list(held.values())[1:], None]):
            self._found, self._flags, self._passed = [], set(), True
            start = len(self._read)
            passed = test.run(following)
            self._link.send(
                {
                    "test": name,
                    "passed": passed and self._passed,
                    "mismatches": self._found,
                    "rows": _rows(getattr(test, "item", None)),
                    "flags": sorted(self._flags),
                    "read": self._read[start:],
                    "read_earlier": sorted(set(self._read[:start])),
                }
            )

    def _compare(self, site: int, left: Any, right: Any, same: Callable[[Any, Any], Any]) -> None:
        packages = {type(value).__module__.partition(".")[0] for value in (left, right)}
        if flags := {_UPDATE_FLAGS[name] for name in packages if name in _UPDATE_FLAGS}:
            self._flags |= flags  # The tool itself would fail the test at its end.
        elif not same(left, right):
            self._note(site=site, sides=sides(left, right, same), stack=_stack())

    def _note(self, **mismatch: Any) -> None:
        assert len(self._found) < _MOST_MISMATCHES
        self._found.append({**mismatch, "loops": dict(self._loops)})


class _Side:
    def __init__(self, compare: Callable[[object], object]) -> None:
        self._compare = compare

    def __eq__(self, other: object) -> bool:
        self._compare(other)
        return True


def _stack() -> list[Any]:
    """The project's frames, the innermost first."""
    places = ([project_path(f.f_code.co_filename), n] for f, n in walk_stack(sys._getframe()))
    return [place for place in places if place[0]]


def _is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement made it. Any other exception is a crash."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return bool(trace and trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE)


def _rows(item: Any) -> dict[str, int]:
    """For each parameter, its row in `parametrize`. pytest's own indices are renumbered."""
    given, found = getattr(getattr(item, "callspec", None), "params", {}), {}
    for mark in item.iter_markers("parametrize") if given else ():
        options = {**dict(zip(("argnames", "argvalues"), mark.args)), **mark.kwargs}
        names, rows = options["argnames"], options["argvalues"]
        is_bare = isinstance(names, str) and len(re.findall(r"\w+", names)) == 1
        names = re.findall(r"\w+", names) if isinstance(names, str) else names
        for index, row in enumerate(rows):
            is_param = type(row).__name__ == "ParameterSet"
            cells = row.values if is_param else [row] if is_bare else row
            if all(given.get(name) is cell for name, cell in zip(names, cells)):
                found.update(dict.fromkeys(names, index))
                break
    return found


def _written(tests: Iterable[str]) -> dict[str, str]:
    """The test files and their snapshots as they are now, each byte as one character."""
    files = {Path(COPY, test.partition("::")[0]) for test in tests}
    for test in list(files):
        folder = test.parent / "__snapshots__"
        files |= {*folder.glob(f"{test.stem}.*"), *(folder / test.stem).glob("*")}
    return {it.relative_to(COPY).as_posix(): it.read_bytes().decode("latin-1") for it in files}
