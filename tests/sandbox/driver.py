"""A terser face on `Sandbox`, and a few observations that several test files make."""

import os
import textwrap
import time
from pathlib import Path
from threading import Event

from reflexion_sandbox.request import RunRequest
from tests.support.projects import split_files

CALC = """
    --- calc.py
    def add(a, b):
        return a - b
    --- test_calc.py
    from calc import add

    def test_add():
        assert add(2, 3) == 5
"""
ADD = "test_calc.py::test_add"


class Driver:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.root = sandbox.root
        self.cancel = Event()

    def sync(self, buffers=None):
        self.sandbox.sync(buffers or {}, self.cancel)

    def run(self, *tests, patch=None, **request):
        return self.sandbox.run(RunRequest(tests, as_files(patch), **request), self.cancel)

    def script(self, code, patch=None, seconds=60):
        return self.sandbox.script(textwrap.dedent(code), as_files(patch), seconds, self.cancel)

    def output(self, code, patch=None):
        return self.script(code, patch).output.strip()


def as_files(patch):
    return split_files(patch) if isinstance(patch, str) else patch or {}


def add_that(body):
    """A patch for `CALC` whose `add` does something before it returns the right answer."""
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    imports = "import os, signal, subprocess, sys, time, pytest"
    return {"calc.py": f"{imports}\ndef add(a, b):\n{body}\n    return a + b\n".encode()}


def endings(report):
    """Each test's outcome, or the name of the exception that failed it."""
    return {
        node_id: result.failure.exception if result.failure else result.outcome
        for node_id, result in report.results.items()
    }


def site_packages(python):
    return next(Path(python).parent.parent.glob("lib/python*/site-packages"))


def processes_naming(word):
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            if word.encode() in Path("/proc", name, "cmdline").read_bytes():
                found.append(int(name))
        except OSError:
            continue
    return found


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
