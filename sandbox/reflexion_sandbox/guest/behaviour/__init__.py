"""Records the calls that tests make, or evaluates calls, with whatever code is in the copy."""

from __future__ import annotations

import os
from functools import partial
from typing import Callable

from ..runners import HeldTest, current
from ..wire import Link


def main(link: Link) -> None:
    job = link.receive()
    if job is None:
        return
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
    os.environ.update(job["variables"])
    if job["task"] == "record":
        from .recording import Recorder

        recorder = Recorder(job, link)
        current().hold(job["tests"], partial(_watch_all, recorder.watch, job["keeps_setup"]))
        link.send({"done": True})
    else:
        from .replay import replay

        replay(job, link)


def _watch_all(
    watch: Callable[[str, Callable[[], object], bool], bool],
    keeps_setup: bool,
    held: dict[str, HeldTest],
) -> None:
    """`watch` runs a test, and says whether to go on."""
    tests = list(held.values())
    if keeps_setup and tests:
        tests[0].keep_setup()
    for (name, test), following in zip(held.items(), [*tests[1:], None]):
        if not watch(name, partial(test.run, following), following is None):
            break
