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
from typing import Any, Callable, Iterable, Iterator, Tuple

from ..places import COPY, project_path
from ..runners import HeldTest, current, extra_arguments
from ..watching import audit
from ..wire import Link
from ..wire.expectations import PROBE, Mismatch, Probed, RunProbed, Written
from .values import Sides, sides

_Stack = Tuple[Tuple[str, int], ...]
_UPDATE_FLAGS = {"syrupy": "--snapshot-update", "inline_snapshot": "--inline-snapshot=fix"}
_MOST_MISMATCHES = 500
_RAISE = opcode.opmap["RAISE_VARARGS"]


def main(link: Link) -> None:
    job = link.receive(RunProbed)
    probe = Probe(link)
    setattr(builtins, PROBE, probe)
    audit.listen(["open"], probe.on_open)
    if not job.flags:
        probe.watch_doctests()
        # In CI, inline-snapshot is off by default, and its snapshots then look like plain values.
        os.environ["INLINE_SNAPSHOT_DEFAULT_FLAGS"] = "short-report"
    os.environ["REFLEXION_RUNNER_ARGS"] = "\n".join([*extra_arguments(), *job.flags])
    current().hold(job.tests, probe.run)
    if job.flags:
        link.send(Written(_written(job.tests)))


class Probe:
    """What the rewritten comparisons of a test call instead of asserting."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._found: list[Mismatch] = []
        self._flags: set[str] = set()
        self._loops: dict[int, int] = {}
        self._read: list[str] = []
        self._passed = True

    def side(self, site: int, value: object) -> _Side:
        return _Side(lambda other: self._compare(site, value, other, lambda a, b: a == b))

    def flag(self, site: int, value: object) -> _Side:
        """One side of an `is` comparison. Only `True`, `False` and `None` can be new values."""
        if value is None or isinstance(value, bool):
            return self.side(site, value)
        return _Side(lambda other: False)

    def method(self, site: int, check: Callable[..., object]) -> Callable[..., object]:
        """Wrap `assertEqual`, or a method like it, so that it reports a mismatch."""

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
        """Wrap `pytest.raises` or `assertRaisesRegex`, so that it reports a mismatched message."""

        @contextmanager
        def block(kind: Any, pattern: Any, manager: Any, stack: _Stack) -> Iterator[Any]:
            with manager as caught:
                try:
                    yield caught
                except kind as error:
                    if not re.search(pattern, str(error)):
                        self._passed &= _is_deliberate(error)
                        self._note(((repr(pattern), repr(str(error))),), stack, site)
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
        for self._loops[site], row in enumerate(rows):
            yield row

    def watch_doctests(self) -> None:
        def report(out: object, test: Any, example: Any, got: str) -> None:
            self._passed &= example.exc_msg is None
            line = (test.lineno or 0) + example.lineno + 1
            stack = ((project_path(test.filename or "") or "", line),)
            self._note(((example.want, got),), stack, example=example.source)

        def run(runner: Any, *more: Any, plain: Any = doctest.DocTestRunner.run, **k: Any) -> Any:
            runner.report_failure = report
            return plain(runner, *more, **k)

        doctest.DocTestRunner.run = run  # type: ignore[method-assign, assignment]

    def on_open(self, event: str, arguments: Any) -> None:
        if isinstance(arguments[0], (str, os.PathLike)):
            name = os.path.abspath(arguments[0])
            is_data = not (arguments[2] & os.O_WRONLY or name.endswith((".py", ".pyc")))
            if is_data and (path := project_path(name)):
                self._read.append(path)

    def run(self, held: dict[str, HeldTest]) -> None:
        _keep_unused_snapshots()
        for (name, test), following in zip(held.items(), [*list(held.values())[1:], None]):
            self._found, self._flags, self._passed = [], set(), True
            start = len(self._read)
            passed = test.run(following)
            own = self._read[start:]
            read = (*own, *sorted(set(self._read[:start]).difference(own)))
            rows, flags = _rows(getattr(test, "item", None)), tuple(sorted(self._flags))
            found = tuple(self._found)
            self._link.send(Probed(name, passed and self._passed, found, rows, flags, read))

    def _compare(self, site: int, left: Any, right: Any, same: Callable[[Any, Any], Any]) -> None:
        packages = {type(value).__module__.partition(".")[0] for value in (left, right)}
        if flags := {_UPDATE_FLAGS[name] for name in packages if name in _UPDATE_FLAGS}:
            self._flags |= flags  # The tool itself would fail the test at its end.
        elif not same(left, right):
            self._note(sides(left, right, same), _stack(), site)

    def _note(
        self, texts: Sides, stack: _Stack, site: int | None = None, example: str = ""
    ) -> None:
        assert len(self._found) < _MOST_MISMATCHES
        self._found.append(Mismatch(texts, stack, dict(self._loops), site, example))


class _Side:
    def __init__(self, compare: Callable[[object], object]) -> None:
        self._compare = compare

    def __eq__(self, other: object) -> bool:
        self._compare(other)
        return True


def _stack() -> _Stack:
    """The project's frames, the innermost first."""
    places = ((project_path(f.f_code.co_filename), n) for f, n in walk_stack(sys._getframe()))
    return tuple((path, line or 0) for path, line in places if path)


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


def _keep_unused_snapshots() -> None:
    """Syrupy's update deletes those that this run has not used, though another mode may."""
    if "syrupy.session" in sys.modules:
        session = sys.modules["syrupy.session"].SnapshotSession
        session.remove_unused_snapshots = lambda *arguments, **options: None


def _written(tests: Iterable[str]) -> dict[str, str]:
    files = {Path(COPY, test.partition("::")[0]) for test in tests}
    for test in list(files):
        folder = test.parent / "__snapshots__"
        files |= {*folder.glob(f"{test.stem}.*"), *(folder / test.stem).glob("*")}
    return {it.relative_to(COPY).as_posix(): it.read_bytes().decode("latin-1") for it in files}
