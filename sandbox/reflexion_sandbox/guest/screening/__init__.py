"""Collects tests once, then runs them on candidate after candidate by swapping code in memory.

Each candidate runs in a fork. One fork serves several for as long as the project's state is
seen to be unchanged. With no fork, this process stands in for one and ends when it is spent.
"""

from __future__ import annotations

import gc
import json
import os
import select
import signal
from contextlib import suppress
from typing import Callable, Iterator

from ..runners import HeldTest, current
from ..wire import LineReader, Link, Message, encode, write_line
from .examples import try_examples
from .runs import Runner
from .swaps import LiveCode, Unswappable, import_file


def main(link: Link) -> None:
    setup = link.receive()
    if setup is None:
        return
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
    current().hold(setup["tests"], _Screen(link, setup).serve)


class _Screen:
    def __init__(self, link: Link, setup: Message) -> None:
        self._link = link
        self._setup = setup

    def serve(self, tests: dict[str, HeldTest]) -> None:
        for path in self._setup["suspects"]:
            import_file(path)
        if self._setup.get("keeps_setup") and tests:
            next(iter(tests.values())).keep_setup()
        self._code = LiveCode()
        self._runner = Runner(tests, self._code, self._setup["helpers"])
        gc.freeze()
        self._link.send({"collected": list(tests)})
        can_fork = hasattr(os, "fork") and hasattr(signal, "setitimer")
        for request in iter(self._link.receive, None):
            jobs = request["jobs"]
            results = list(self._in_forks(jobs) if can_fork else self._serve(jobs))
            spent = not can_fork and results[-1]["spent"]
            self._link.send({"results": results, "spent": spent})
            if spent:
                break
        os._exit(0)

    def _in_forks(self, jobs: list[Message]) -> Iterator[Message]:
        done = 0
        while done < len(jobs):
            reads, writes = os.pipe()
            child = os.fork()
            if child == 0:
                try:
                    os.setpgid(0, 0)
                    for result in self._serve(jobs[done:]):
                        write_line(writes, encode(result))
                finally:
                    os._exit(0)
            os.close(writes)
            for result in _results(LineReader(reads), jobs[done:]):
                done += 1
                yield result
            for kill in (os.killpg, os.kill):
                with suppress(OSError):
                    kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            os.close(reads)

    def _serve(self, jobs: list[Message]) -> Iterator[Message]:
        """Stops after the job that leaves this process unfit for another."""
        tasks: dict[str, Callable[[Runner, Message], Message]] = {
            "tests": Runner.run,
            "examples": try_examples,
        }
        for job in jobs:
            try:
                with self._code.swapped(job["swaps"]):
                    result = tasks[job["task"]](self._runner, job)
                result["spent"] = job["task"] != "tests" or not self._runner.is_unchanged()
            except (SyntaxError, ValueError):
                result = {"problem": "invalid", "spent": False}
            except Unswappable:
                result = {"problem": "unswappable", "spent": False}
            yield result
            if result["spent"]:
                return


def _results(reader: LineReader, jobs: list[Message]) -> Iterator[Message]:
    """One for each job that the fork gets through, and one for the job that it dies in."""
    lines: list[bytes] = []
    for job in jobs:
        while not lines and not reader.closed:
            if not select.select([reader.descriptor], [], [], job["seconds"])[0]:
                break
            lines = reader.read()
        try:
            result = json.loads(lines.pop(0))
        except (IndexError, ValueError):
            result = {"problem": "timeout", "spent": True}
        yield result
        if result["spent"]:
            return
