"""Runs pytest in this process: to the end, and either as the user does or in a steady order."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, Iterator, Mapping, Sequence

import pytest

from ...loading.bytecode import BytecodeCache
from ...loading.modules import preload
from ...places import SUITE
from ...reporting.recorder import Recorder
from .. import HeldTest, extra_arguments
from . import in_worker
from .distributed import RemoteReporter
from .held import Holder
from .reporter import Reporter
from .selection import Selection
from .status import StatusWatcher

# `-p no:xdist` is a usage error while `-n` is in addopts, so options are reset if they exist.
# These would end a run early, wait for a person, or only write what nobody will read.
_TO_THE_END = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "collectonly": False,
    "looponfail": False,
    "usepdb": False,
    "trace": False,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "testmon": False,
    "xmlpath": None,
    "htmlpath": None,
    "pastebin": None,
    "basetemp": None,
    "durations": None,
    "tbstyle": "no",
    "showlocals": False,
    "fulltrace": False,
    "color": "no",
    "no_header": True,
}
_IN_ONE_PROCESS = {"numprocesses": 0, "dist": "no", "tx": [], "distload": False}
_STEADY = {
    **_TO_THE_END,
    **_IN_ONE_PROCESS,
    "forked": False,
    "cov_source": [],
    "cov_fail_under": None,
    "randomly_reorganize": False,
    "randomly_seed": 0,
    "random_order_enabled": False,
    "random_order_bucket": "none",
    "reruns": 0,
    "verbose": 0,
    "no_summary": True,
}
_SEEDS = ("randomly_seed", "random_order_seed")


class Runner:
    def load(self, bytecode: BytecodeCache) -> None:
        if int(pytest.__version__.partition(".")[0]) < 7:
            sys.exit(f"pytest {pytest.__version__} is too old; install pytest 7 or later")
        bytecode.serve_pytest()
        from _pytest import config

        preload(f"_pytest.{name}" for name in getattr(config, "default_plugins", ()))

    def warm(self) -> None:
        from .warming import warm_pytest

        warm_pytest()

    def run_tests(self, recorder: Recorder) -> int:
        status = self._run(recorder)
        if status == pytest.ExitCode.USAGE_ERROR:
            recorder.error = "usage"
        elif status == pytest.ExitCode.INTERNAL_ERROR:
            recorder.error = "internal"
        return status

    def _run(self, recorder: Recorder) -> int:
        wanted = recorder.selection
        selection = Selection(wanted.tests, wanted.first, wanted.only)
        if selection.is_empty:
            recorder.collected([], wanted.tests)
            return 0
        sys.argv = ["pytest", *selection.paths()]
        plugins: list[object] = [selection, Reporter(recorder, selection)]
        if not recorder.job.as_user:
            return run_pytest(selection.paths(), plugins)
        # Other processes would know nothing of our selection.
        is_whole = not (wanted.tests or wanted.first or wanted.skip or wanted.collect_only)
        is_whole = is_whole and not wanted.only and os.getcwd() == SUITE
        options = _TO_THE_END if is_whole else {**_TO_THE_END, **_IN_ONE_PROCESS}
        # The workers of pytest-xdist read the options afresh, so they hear only of arguments.
        arguments = ["--maxfail=0", "-p", in_worker.__name__, *selection.paths()]
        plugins += [RemoteReporter(recorder), StatusWatcher(recorder, selection)]
        return run_pytest(arguments, plugins, options)

    def hold(self, tests: Sequence[str], use: Callable[[dict[str, HeldTest]], None]) -> None:
        selection = Selection(tests, tests)
        if selection.is_empty:
            use({})
        else:
            run_pytest(selection.paths(), [selection, Holder(tests, use)])


def run_pytest(
    arguments: Sequence[str], plugins: Sequence[object], options: Mapping[str, Any] = _STEADY
) -> int:
    """Run pytest with the user's extra arguments and these, and return its exit status."""
    everything = [*extra_arguments(), *arguments]
    return int(pytest.main(everything, plugins=[Neutraliser(options), *plugins]))


class Neutraliser:
    def __init__(self, options: Mapping[str, Any] = _STEADY) -> None:
        self._options = options

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self._neutralise(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        self._neutralise(config.option)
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

    def _neutralise(self, options: Any) -> None:
        for name, value in self._options.items():
            if hasattr(options, name):
                setattr(options, name, list(value) if isinstance(value, list) else value)
        # A random order stays random, but is the same with and without the patch.
        for name in _SEEDS:
            if str(getattr(options, name, "")).startswith("default"):
                seed = int(os.environ["REFLEXION_SEED"])
                setattr(options, name, seed if name == "randomly_seed" else f"default:{seed}")
