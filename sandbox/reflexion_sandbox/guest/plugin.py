"""Runs pytest in this process, in order and to the end, whatever the project's `addopts` say."""

from __future__ import annotations

import os
from typing import Any, Iterator, Sequence

import pytest

# `-p no:xdist` is a usage error while `-n` is in addopts, so options are reset if they exist.
_NEUTRAL_OPTIONS = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "distload": False,
    "looponfail": False,
    "forked": False,
    "cov_source": [],
    "cov_fail_under": None,
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "testmon": False,
    "randomly_reorganize": False,
    "randomly_seed": 0,
    "random_order_enabled": False,
    "random_order_bucket": "none",
    "reruns": 0,
    "timeout": 0,
    "xmlpath": None,
    "htmlpath": None,
    "pastebin": None,
    "basetemp": None,
    "durations": None,
    "collectonly": False,
    "continue_on_collection_errors": True,
    "tbstyle": "no",
    "showlocals": False,
    "fulltrace": False,
    "verbose": 0,
    "color": "no",
    "no_header": True,
    "no_summary": True,
}


def run_pytest(arguments: Sequence[str], plugins: Sequence[object]) -> int:
    """Adds the user's extra arguments. Returns pytest's exit code, which proves nothing."""
    return int(pytest.main([*extra_arguments(), *arguments], plugins=[Neutraliser(), *plugins]))


def extra_arguments() -> list[str]:
    words = os.environ.get("REFLEXION_PYTEST_ARGS")
    return words.split("\n") if words else []


class Neutraliser:
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        _neutralise(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        _neutralise(config.option)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        plugins = session.config.pluginmanager
        for name in ("lfplugin", "nfplugin"):  # They only write a cache that nobody will read.
            if plugins.has_plugin(name):
                plugins.unregister(name=name)
        terminal = plugins.get_plugin("terminalreporter")
        if terminal is not None:
            terminal.summary_stats = lambda: None  # Its timing would differ from run to run.


def _neutralise(options: Any) -> None:
    for name, value in _NEUTRAL_OPTIONS.items():
        if hasattr(options, name):
            setattr(options, name, list(value) if isinstance(value, list) else value)
