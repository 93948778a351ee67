"""A patch that gets a target past its error to a later one is kept."""

import pytest

from reflexion_engine.agent.replies.reading import ALREADY_KEPT, read_edits
from reflexion_engine.code.project import Project
from reflexion_engine.patch import FileChange, Patch
from tests.support.samples import edit

LAYERS = """
--- app.py
from collections import Mapping, Sequence
import one

def size(value):
    return one.length(value) if isinstance(value, (Mapping, Sequence)) else 0
--- one.py
import math
SCALE = 1

def length(value):
    count = math.size(value)
    return count * SCALE
--- test_app.py
from app import size

def test_size():
    assert size([7, 8]) == 2
--- test_one.py
import one

def test_scale():
    assert one.SCALE == 1
"""
BOTH = "from collections import Mapping, Sequence"
HALF = "from collections.abc import Mapping\nfrom collections import Sequence"
FIRST = edit("app.py", BOTH, HALF)
SECOND = edit("app.py", "from collections import Sequence", "from collections.abc import Sequence")
THIRD = edit("one.py", "math.size(value)", "len(value)")


@pytest.mark.slow
def test_each_step_is_kept_for_free_even_if_it_is_sent_again(run):
    done = run(LAYERS, replies=[FIRST, FIRST, FIRST + SECOND, THIRD], max_trials=1)
    assert done.outcome.status == "fixed"
    assert [change.path for change in done.outcome.patch.changes] == ["app.py", "one.py"]
    assert done.outcome.patch.get("app.py").before.startswith(BOTH)
    assert not done.outcome.leads
    assert "from collections.abc import Mapping" in done.prompts[1]
    assert ALREADY_KEPT.reason in done.prompts[2]
    assert "has no attribute 'size'" in done.prompts[3]


@pytest.mark.slow
def test_a_circle_a_trade_or_harm_costs_a_trial_and_what_was_kept_is_a_lead(run):
    replies = [
        FIRST,
        edit("app.py", HALF, BOTH),
        FIRST,
        edit("app.py", HALF, "from collections import Mapping\nfrom typing import Sequence"),
        edit("app.py", "from collections import Sequence", "from math import Series as Sequence"),
        SECOND + edit("one.py", "SCALE = 1", "SCALE = 2"),
        edit("app.py", HALF, BOTH),
    ]
    outcome = run(LAYERS, replies=replies, max_trials=4, reflect=False).outcome
    assert (outcome.status, outcome.usage.calls) == ("gave_up", 7)
    assert "test_scale fails now" in outcome.attempts[5].verdict.reason
    assert "only undoes" in outcome.attempts[6].verdict.reason
    (lead,) = outcome.leads
    assert [change.after.startswith(HALF) for change in lead.patch.changes] == [True]
    assert "gets past an error" in lead.doubts[0]
    assert "Sequence" in lead.doubts[0]


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("a = 1", "a = 10", ALREADY_KEPT),
        ("c = 3", "c = 3\nd = 4", ALREADY_KEPT),
        ("a = 1", "a = 11", "a = 11\nb = 2\nc = 3\nd = 4\n"),
        ("a = 1\nb = 2", "a = 10\nb = 20", "a = 10\nb = 20\nc = 3\nd = 4\n"),
        ("a = 10", "a = 1", "a = 1\nb = 2\nc = 3\nd = 4\n"),
    ],
)
def test_an_edit_may_be_written_for_the_code_from_before_what_was_kept(old, new, result):
    kept = Patch((FileChange("m.py", "a = 1\nb = 2\nc = 3\n", "a = 10\nb = 2\nc = 3\nd = 4\n"),))
    read = read_edits(edit("m.py", old, new), Project(kept.files()), ["m.py"], kept=kept)
    assert (read.changes[0].after if isinstance(read, Patch) else read) == result


@pytest.mark.slow
def test_what_is_left_out_of_a_patch_is_said(run):
    text = """
    --- lib.py
    def double(total):
        '''
        >>> double(0)
        0
        '''
        return total * 3
    --- test_lib.py
    from lib import double

    def test_double():
        assert double(total=2) == 4
    """
    reply = edit("lib.py", "    return total * 3", "    print(total)\n    return total * 2")
    reply += edit("lib.py", "    >>> double(0)", "    >>> double(0 + 0)")
    reply += "\nRENAME gone new\n```python\ndef triple(n):\n    return 3 * n\n```\n"
    outcome = run(text, replies=[reply]).outcome
    assert outcome.status == "fixed"
    said = " ".join(outcome.warnings)
    for part in ("doctest examples", "new prints", "no `gone`", "`def triple(n):`"):
        assert part in said
