"""A result that the user marked binds every later patch."""

import json
from dataclasses import replace

import pytest

from reflexion_engine.judge.marked import against_marks
from reflexion_engine.records import ChangedCall, MarkedResult, RightResult
from reflexion_engine.store.codec import decode, encode
from tests.support.judging import evidence_for

FILES = """
    --- shop.py
    def label(count):
        return "item " * 40 + str(count - 1)

    def sign(password, rows):
        return len(password) + len(rows) - 1

    def ask(source):
        return source() - 1

    def third(amount):
        return {"share": [[[amount - 1]]]}
    --- test_shop.py
    import shop

    def test_label():
        assert shop.label(3).endswith(" 3")

    def test_sign():
        assert shop.sign(password="hunter2-Xk93jdQ", rows=list(range(99))) == 114

    def test_ask():
        number = 5
        assert shop.ask(lambda: number) == 5

    def test_third():
        assert shop.third(3) == {"share": [[[3]]]}
"""
pytestmark = pytest.mark.slow


class Marking:
    """Marks a row of the patch that mends `slip` with `mended`, as it comes back from a store."""

    def __init__(self, shared, test, slip, mended, tested=True):
        self.shared, self.slip = shared, slip
        self.evidence = evidence_for(shared.environment, f"test_shop.py::{test}")
        rows = shared.compare(("shop.py", slip, mended)).rows
        row = next(row for row in rows if row.tested == tested)
        self.stored = json.dumps(encode(row))
        self.mark = MarkedResult(decode(ChangedCall, json.loads(self.stored)))

    def refusal(self, new, old=None, **changes):
        environment = self.shared.environment.after(self.shared.patch())
        environment.marks = (replace(self.mark, **changes),)
        patch = self.shared.patch(("shop.py", old or self.slip, new))
        refusal = against_marks(environment, self.evidence, patch)
        return refusal and refusal.reason


def test_the_whole_result_is_compared_although_its_row_is_cut_short(shared):
    marking = Marking(shared, "test_label", "count - 1", "3", tested=False)
    assert "..." in marking.mark.row.after
    assert "marked as wrong" in marking.refusal("1 + 2")
    assert marking.refusal("count") is None
    assert "could not be run" in marking.refusal("def title(", "def label(")
    assert "could not be run" in marking.refusal(
        "count", row=replace(marking.mark.row, replay=None)
    )


def test_secrets_and_values_without_source_are_found_again_and_never_stored(shared):
    marking = Marking(shared, "test_sign", "len(rows) - 1", "len(rows)")
    assert "hunter2" not in marking.stored and len(marking.mark.row.replay.values) == 2
    assert "marked as wrong" in marking.refusal("99")
    assert marking.refusal("100") is None


def test_a_call_that_needs_its_test_is_checked_there(shared):
    marking = Marking(shared, "test_ask", "source() - 1", "source()")
    assert marking.mark.row.replay.needs_its_test
    assert "marked as wrong" in marking.refusal("5")
    assert marking.refusal("6") is None
    raises = RightResult("exception", "ZeroDivisionError")
    assert marking.refusal("1 / 0", right=raises) is None
    price, number = "__import__('decimal').Decimal('1.10')", RightResult("literal", "1.1")
    assert marking.refusal(price, right=number) is None
    assert "must give" in marking.refusal(f"{price} * 2", right=number)


def test_a_right_result_rules_out_all_others_but_does_not_hold_up_other_fixes(shared):
    marking = Marking(shared, "test_third", "amount - 1", "amount")
    right = RightResult("literal", "{'share': [[[0.3]]]}")
    assert marking.refusal("0.1 * amount", right=right) is None
    assert "must give" in marking.refusal("0.4", right=right)
    assert "must give" in marking.refusal("count", "count - 1", right=right)
    elsewhere = {"right": right, "tests": ("test_other.py::test_other",)}
    assert marking.refusal("count", "count - 1", **elsewhere) is None
    assert "must give" in marking.refusal("0.4", **elsewhere)


def test_the_marked_result_is_refused_even_if_it_equals_the_right_one(shared):
    marking = Marking(shared, "test_third", "amount - 1", "amount / 1")
    whole, marked = (RightResult("literal", f"{{'share': [[[{n}]]]}}") for n in (3, 3.0))
    assert "must give" in marking.refusal("amount * 1.0", right=whole)
    assert marking.refusal("amount", right=whole) is None
    assert "must give" in marking.refusal("amount * 1.0", right=marked)
