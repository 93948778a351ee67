"""Records cross the wire whole, and the host takes nothing else for one."""

import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from reflexion_sandbox.guest import wire
from reflexion_sandbox.guest.wire.jobs import Job, Ready
from reflexion_sandbox.guest.wire.tests import (
    Event,
    Finished,
    Observed,
    RunTests,
    Selection,
    Trace,
    Watch,
)
from reflexion_sandbox.report import Call, Comparison, Failure, Frame, Place, TestResult
from reflexion_sandbox.workers.decoding import Decoder, Malformed
from tests.sandbox.driver import CALC, add_that

DECODER = Decoder({"/scratch/1": "/tmp"})
FRAME = Frame("calc.py", 2, "add", True, "return a - b", {"a": "2"})
FAILURE = Failure("AssertionError", "no", "call", (FRAME,), Comparison("==", "-1", "5"))
RESULT = TestResult(
    "test_calc.py::test_add",
    "failed",
    0.5,
    FAILURE,
    place=Place("test_calc.py", 3),
    lines={"calc.py": frozenset({1, 2})},
    calls=(Call("calc.py", 1, "add", {"a": "2"}, None),),
)
FINISHED = Finished(RESULT, Observed((), (), False))


def sent(record):
    return json.loads(wire.encode(record))


def places(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def test_a_record_arrives_as_it_was_sent():
    assert DECODER.decode(Event, sent(FINISHED)) == FINISHED
    task = RunTests(Selection(("a", "b")), recording=Trace(True, Watch("calc.py", 2, ("a",))))
    job = Job(task, ".", "first", (), ("calc.py",), False, 1, False)
    assert wire.decode(wire.encode(job)) == job


def test_a_record_of_another_kind_is_refused():
    with pytest.raises(Malformed):
        DECODER.decode(Event, sent(Ready(False, True)))


@pytest.mark.parametrize(
    "change",
    [{"outcome": "splendid"}, {"seconds": float("nan")}, {"is_red": 1}, {"lines": {"a": ["1"]}}],
)
def test_a_value_of_the_wrong_type_is_refused(change):
    with pytest.raises(Malformed):
        DECODER.decode(TestResult, sent(replace(RESULT, **change)))


def test_a_damaged_record_is_refused_or_is_still_a_sound_one():
    chance, junk = random.Random(0), [None, True, -1, 10**400, 1.5, "", "x", [], [[]], {}, {"a": 1}]
    for _ in range(500):
        data = sent(FINISHED)
        holder, key = chance.choice(list(places(data)))
        holder[key] = chance.choice(junk)
        with suppress(Malformed):
            assert isinstance(DECODER.decode(Event, data), Finished)


def test_what_will_be_shown_is_short_stable_and_printable():
    failure = Failure("E", "/scratch/1/a \udc80" + "x " * 50_000, frames=(FRAME,) * 500)
    shown = DECODER.decode(Failure, sent(failure))
    assert shown.message.startswith("/tmp/a \\udc80") and len(shown.message) < 9000
    assert len(shown.frames) == 100


def test_a_test_that_writes_on_the_wire_aborts_the_run(start):
    body = """
        import gc
        [link] = [it for it in gc.get_objects() if type(it).__name__ == "Link"]
        os.write(link._descriptor, b'{"outcome": "passed"}\\n')
    """
    report = start(CALC).run(patch=add_that(body))
    assert (report.ending, report.results) == ("aborted", {})
