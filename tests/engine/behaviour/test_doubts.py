"""Doubts from what the code did, rivals, and failures of the comparison itself."""

import pytest

from reflexion_engine.judge.behaviour import compare_behaviour, tell_apart
from reflexion_sandbox.errors import Cancelled, SandboxError
from tests.support.judging import evidence_for

FILES = """
    --- names.py
    def initials(name):
        return "".join(word[0] for word in name.split(" "))
    --- test_names.py
    from names import initials

    def test_plain():
        assert initials("ada lovelace") == "al"

    def test_two_spaces():
        assert initials("ada  lovelace") == "al"
    --- grades.py
    def grade(score):
        if score > 90:
            return "A"
        if score > 80:
            return "B"
        return "C"
    --- test_grades.py
    from grades import grade

    def test_boundary():
        assert grade(90) == "A"
    --- share.py
    def share(total, people):
        return total - people
    --- test_share.py
    from share import share

    def test_share():
        assert share(12, 4) == 3
    --- orders.py
    def revenue(orders):
        return sum(order["total"] for order in orders)
    --- test_orders.py
    from orders import revenue

    def test_revenue():
        assert revenue([{"total": 7, "paid": True}, {"total": 2, "paid": False}]) == 7
    --- ages.py
    def check(age):
        return age
    --- test_ages.py
    import pytest
    from ages import check

    def test_check():
        assert check(30) == 30
        with pytest.raises(ValueError):
            check(200)
    """
JOINED = '"".join(word[0] for word in name.split(" "))'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "kind", "line", "words"),
    [
        (("names.py", JOINED, "name[0] + name.split()[1][0]"), "new_exception", 2, "IndexError"),
        (("share.py", "total - people", "3"), "constant_result", 2, "give 3"),
        (("share.py", "total - people", "total // 4"), "constant_result", 2, "on `people`"),
        (("grades.py", "> 90", "> 70"), "dead_branch", 5, '`return "B"`'),
        (("names.py", JOINED, "name[:1] + 'l'"), "wide_change", 2, "that raised none"),
    ],
    ids=["exception", "constant", "ignored-input", "dead-branch", "wide"],
)
def test_a_doubt_names_its_place_and_a_call(shared, edit, kind, line, words):
    [doubt] = [doubt for doubt in shared.compare(edit).doubts if doubt.kind == kind]
    assert (doubt.file, doubt.line) == (edit[0], line)
    assert words in doubt.text and "` " in doubt.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        ("names.py", 'split(" ")', "split()"),
        ("grades.py", "> 90", ">= 90"),
        ("ages.py", "    return", "    if age > 150:\n        raise ValueError(age)\n    return"),
        ("share.py", "total - people", "total // people"),
        ("orders.py", "in orders", 'in orders if order["paid"]'),
    ],
    ids=["mended-crash", "boundary", "expected-exception", "plain-slip", "new-key"],
)
def test_a_sound_patch_raises_none(shared, edit):
    table = shared.compare(edit)
    assert table.rows and table.doubts == ()


@pytest.mark.slow
def test_evidence_adds_the_passing_tests_and_tells_rivals_apart(shared):
    environment = shared.environment
    evidence = evidence_for(environment, "test_names.py::test_two_spaces")
    right, same, narrow = (
        shared.patch(("names.py", JOINED, new))
        for new in (
            '"".join(word[0] for word in name.split())',
            '"".join([word[:1] for word in name.split()])',
            "name[:1] + 'l'",
        )
    )
    doubts = compare_behaviour(environment, evidence, narrow).doubts
    assert "wide_change" in [doubt.kind for doubt in doubts]
    alike, unlike = tell_apart(environment, evidence, right, [same, narrow])
    assert alike.compared > 20 and not alike.rows
    row = unlike.rows[0]
    assert (
        row.after == repr(eval(row.call, {"initials": lambda name: name[:1] + "l"})) != row.before
    )


def test_its_own_failure_is_a_note_but_cancelling_is_not(shared, monkeypatch):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(shared.environment.sandbox, "launch", fail)
    edit = ("share.py", "-", "//")
    error = SandboxError("The disk is full.")
    table = shared.compare(edit)
    assert (table.rows, table.doubts) == ((), ()) and "The disk is full" in table.note
    error = Cancelled()
    with pytest.raises(Cancelled):
        shared.compare(edit)
