"""Runs the project's own `manage.py test`, with its test runner and its test database."""

from __future__ import annotations

import os
import runpy
import sys
from functools import partial
from importlib import import_module
from typing import Any

from ..loading.bytecode import BytecodeCache
from ..loading.modules import preload
from ..places import COPY
from . import extra_arguments, unittest

# These would end a run early, wait for a person, or run tests out of our sight.
_TO_THE_END = {"failfast": False, "interactive": False, "pdb": False, "parallel": 0}
_STEADY = {**_TO_THE_END, "shuffle": False}


class Runner(unittest.Runner):
    def load(self, bytecode: BytecodeCache) -> None:
        preload(["django.test.runner"])

    def command(self, session: unittest.Session) -> None:
        def create(kind: Any, *arguments: Any, **options: Any) -> Any:
            runner = object.__new__(kind)
            if not created:  # Only the first runner is the command's. Tests may make later ones.
                created.append(runner)
                runner.build_suite = partial(_build_suite, session, runner, runner.build_suite)
                for step in ("setup_databases", "run_checks"):
                    setattr(runner, step, partial(_set_up, session, getattr(runner, step)))
            return runner

        created: list[Any] = []
        import_module("django.test.runner").DiscoverRunner.__new__ = staticmethod(create)
        script = os.environ.get("REFLEXION_DJANGO_SCRIPT")
        if not script:
            sys.argv = ["django", "test", *extra_arguments()]
            runpy.run_module("django", run_name="__main__", alter_sys=True)
            return
        path = os.path.normpath(os.path.join(COPY, script))
        if COPY in sys.path:
            # `python manage.py` has only the script's folder on the path, not the root.
            sys.path.remove(COPY)
        sys.path.insert(0, os.path.dirname(path))
        sys.argv = [path, *(["test"] if script.endswith("manage.py") else []), *extra_arguments()]
        runpy.run_path(path, run_name="__main__")


def _build_suite(session: unittest.Session, runner: Any, build: Any, *a: Any, **k: Any) -> Any:
    """Build the suite and choose its tests, before databases are made for the others."""
    vars(runner).update(_TO_THE_END if session.recorder.job.as_user else _STEADY)
    if getattr(runner, "shuffle", False) is None:  # Random, but the same with and without a patch.
        runner.shuffle = int(os.environ["REFLEXION_SEED"])
    suite = build(*a, **k)
    session.plan(suite)
    return suite


def _set_up(session: unittest.Session, step: Any, *arguments: Any, **options: Any) -> Any:
    with session.recorder.shared_setup():
        return step(*arguments, **options)
