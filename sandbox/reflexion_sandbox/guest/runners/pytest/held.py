"""Hands collected tests to code that runs them itself."""

from __future__ import annotations

import inspect
from functools import cached_property
from typing import Any, Callable, Iterator, Sequence

import pytest

from ...places import project_path
from .. import HeldTest
from ..selection import NUMBERED_FUNCTIONS, selectors
from .selection import node_id

_PLAIN_MARKS = ("parametrize", "timeout")


class Holder:
    """The pytest plugin that hands the collected tests over instead of running them."""

    def __init__(self, tests: Sequence[str], use: Callable[[dict[str, HeldTest]], None]) -> None:
        self.has_failed = False
        self.kept: Any = None
        """The node whose fixtures no test tears down."""
        self._use = use
        self._cases = {test.partition("[")[2][:-1] for test in tests}
        self._whole = {test for test in tests if "[" not in test} | NUMBERED_FUNCTIONS

    @pytest.hookimpl(hookwrapper=True)
    def pytest_generate_tests(self, metafunc: Any) -> Iterator[None]:
        """Keep only the wanted cases, since making thousands takes longer than a whole search."""
        yield
        is_whole = not self._whole.isdisjoint(selectors(node_id(metafunc.definition)))
        if len(metafunc._calls) > len(self._cases) and not is_whole:
            wanted = [call for call in metafunc._calls if call.id in self._cases]
            metafunc._calls = wanted or metafunc._calls[:1]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self._use({node_id(item): _Item(item, self) for item in session.items})
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.has_failed |= report.outcome != "passed"


class _Item:
    def __init__(self, item: Any, holder: Holder) -> None:
        self.item = item
        self._holder = holder
        item.repr_failure = item._repr_failure_py = lambda *args, **options: "failed"

    @cached_property
    def plain(self) -> tuple[Callable[..., object], dict[str, Any]] | None:
        item = self.item
        return (item.obj, _parameters(item)) if _is_plain(item.config, item) else None

    def run(self, following: Any = None) -> bool:
        self._holder.has_failed = False
        next_item = following.item.parent if following else self._holder.kept
        self.item.ihook.pytest_runtest_protocol(item=self.item, nextitem=next_item)
        return not self._holder.has_failed

    def keep_setup(self) -> None:
        options = self.item.config.option
        self._holder.kept, options.setuponly = self.item.session, True
        self.run()
        options.setuponly = False


def _is_plain(config: Any, item: Any) -> bool:
    if type(item) is not pytest.Function or item.cls or inspect.iscoroutinefunction(item.obj):
        return False
    if config.getini("filterwarnings") or config.getoption("pythonwarnings", None):
        return False
    if any(mark.name not in _PLAIN_MARKS for mark in item.iter_markers()):
        return False
    for hook in ("runtest_setup", "runtest_call", "runtest_protocol", "pyfunc_call"):
        for implementation in getattr(config.hook, f"pytest_{hook}").get_hookimpls():
            if project_path(implementation.function.__code__.co_filename):
                return False
    for name, definitions in item._fixtureinfo.name2fixturedefs.items():
        fixture = definitions[-1]
        is_parameter = fixture.func.__name__ == "get_direct_param_fixture_func"
        is_a_plugins = not fixture.baseid and not project_path(fixture.func.__code__.co_filename)
        if not is_parameter and (name in item._fixtureinfo.argnames or not is_a_plugins):
            return False
    return set(item._fixtureinfo.argnames) == set(_parameters(item))


def _parameters(item: Any) -> dict[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}
