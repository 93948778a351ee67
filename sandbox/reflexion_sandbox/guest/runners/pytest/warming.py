"""Work that every pytest run repeats, done once before the fork.

This leans on pytest's private parts, so each step may fail, and then only speed is lost. Cold
runs use none of it.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import lru_cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import _pytest.config
import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook
from _pytest.fixtures import FixtureManager

from ...loading.modules import is_library
from ...places import GUEST_PACKAGE
from .. import extra_arguments


@lru_cache(maxsize=None)
def warm_pytest() -> None:
    # A plugin that was imported early draws a warning, fatal under `filterwarnings = error`.
    setattr(AssertionRewritingHook, "_warn_already_imported", lambda *arguments: None)  # noqa: B010
    for step in (
        _list_only_hooks_and_fixtures,
        _skip_plugin_objects,
        _remember_entry_points,
        _prepare_configuration,
    ):
        with suppress(Exception):
            step()


def _list_only_hooks_and_fixtures() -> None:
    """Shorten `dir` for pytest's own plugins, since it inspects each of two thousand names."""
    for plugin in _pytest.config.default_plugins:
        module = sys.modules[f"_pytest.{plugin}"]
        names = [
            name
            for name, value in vars(module).items()
            if name.startswith("pytest_") or _is_fixture(value)
        ]
        vars(module)["__dir__"] = names.copy


def _skip_plugin_objects() -> None:
    """Spare pytest's plugin objects, and ours, the search for fixtures if they define none."""
    search: Any = FixtureManager.parsefactories

    def parsefactories(manager: Any, *arguments: Any, **options: Any) -> None:
        holder = arguments[0] if arguments else options.get("holder")
        is_ours = type(holder).__module__.startswith(("_pytest.", GUEST_PACKAGE))
        is_node = isinstance(holder, pytest.Collector) and holder.parent is not None
        if not is_ours or is_node or any(map(_is_fixture, vars(type(holder)).values())):
            search(manager, *arguments, **options)

    setattr(FixtureManager, "parsefactories", parsefactories)  # noqa: B010


def _is_fixture(value: object) -> bool:
    function = getattr(value, "__func__", value)
    is_marked = getattr(function, "_pytestfixturefunction", None) is not None
    return is_marked or type(function).__name__ == "FixtureFunctionDefinition"


def _remember_entry_points() -> None:
    """Read the metadata of installed packages once. pytest reads it twice in each run."""
    kind: Any = metadata.PathDistribution
    found: list[Any] = list(metadata.distributions(path=list(filter(is_library, sys.path))))
    plugins = [d for d in found if any(point.group == "pytest11" for point in d.entry_points)]
    for name, distributions in (("entry_points", found), ("files", plugins)):
        known = {str(d._path): getattr(d, name) for d in distributions}
        setattr(kind, name, property(partial(_recall, known, getattr(kind, name).fget)))


def _recall(known: dict[str, Any], read: Any, distribution: Any) -> Any:
    path = str(distribution._path)
    return known[path] if path in known else read(distribution)


def _prepare_configuration() -> None:
    """Register the built-in plugins now. Each fork uses its own copy of the result, once."""
    get_config: Any = _pytest.config.get_config
    config = get_config(extra_arguments())
    parameters = type(config.invocation_params)

    def prepared(args: Any = None, plugins: Any = None, **options: Any) -> Any:
        setattr(_pytest.config, "get_config", get_config)  # noqa: B010
        config.invocation_params = parameters(args=args or (), plugins=plugins, dir=Path.cwd())
        return config

    setattr(_pytest.config, "get_config", prepared)  # noqa: B010
