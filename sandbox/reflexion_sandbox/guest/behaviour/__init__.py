"""Records the calls that tests make, or evaluates calls, with whatever code is in the copy."""

from __future__ import annotations

import os

from ..runners import current
from ..serving.jobs import silence_output
from ..wire import Link
from ..wire.behaviour import Done, RecordCalls, Start


def main(link: Link) -> None:
    start = link.receive(Start)
    silence_output()
    os.environ.update(start.variables)
    if isinstance(start.task, RecordCalls):
        from .recording import CallRecorder

        current().hold(start.task.tests, CallRecorder(start.task, start.spans, link).watch_all)
        link.send(Done())
    else:
        from .replay import replay

        replay(start.task, start.spans, link)
