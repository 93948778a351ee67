"""Reproduction, localisation and several failures, with real pytest in a real sandbox."""

import socket
import subprocess

import pytest

from reflexion_engine.records import Proposal
from tests.support.programs import missing
from tests.support.samples import RIGHT, STATS, TEST_MEAN, WRONG, edit

GIVE_UP = ["GIVE UP: no."]
TWO_SLIPS = """
--- shapes.py
def area(radius):
    return math.pi * radius**2


def perimeter(width, height):
    return 2 * (widht + height)
--- test_shapes.py
from shapes import area, perimeter

def test_area():
    assert round(area(2), 2) == 12.57

def test_perimeter():
    assert perimeter(2, 3) == 10
"""


@pytest.mark.slow
def test_failures_with_different_causes_are_fixed_into_one_patch(run):
    outcome = run(TWO_SLIPS).outcome
    assert (outcome.status, len(outcome.tests), outcome.remaining) == ("fixed", 2, ())
    (change,) = outcome.patch.changes
    assert "import math" in change.after
    assert "(width + height)" in change.after
    assert outcome.verification.already_failing == ()
    assert outcome.reflections[-1].line == 6, "a line of the user's text, not of the first fix's"


@pytest.mark.extra
@pytest.mark.slow
def test_what_cannot_be_fixed_remains(run):
    hopeless = "def test_a_poem():\n    assert str(perimeter) == 'roses are red'\n\ndef test_area"
    outcome = run(TWO_SLIPS.replace("def test_area", hopeless), search_seconds=6).outcome
    assert (outcome.status, outcome.remaining) == ("partial", ("test_shapes.py::test_a_poem",))
    assert "--model" in outcome.reason


@pytest.mark.slow
def test_failures_with_one_cause_cost_one_call(run):
    text = STATS + "\n\ndef test_mean_of_one():\n    assert mean([3]) == 3\n"
    done = run(text, replies=[RIGHT])
    assert (done.outcome.status, done.outcome.usage.calls) == ("fixed", 1)
    assert "test_mean_of_one" in done.prompts[0]


@pytest.mark.slow
def test_a_hopeless_failure_leaves_trials_for_its_neighbour(run):
    hopeless = "def test_hopeless():\n    assert mean([1]) == 7\n\n\ndef test_mean"
    outcome = run(STATS.replace("def test_mean", hopeless), replies=[RIGHT]).outcome
    assert (outcome.status, outcome.remaining) == ("partial", ("test_stats.py::test_hopeless",))


@pytest.mark.slow
def test_a_later_patch_may_not_undo_an_earlier_fix(run):
    text = """
    --- rates.py
    def rate(kind):
        return len(kind) * 0
    --- test_rates.py
    from rates import rate

    def test_single():
        assert rate("abc") == 3

    def test_double():
        assert rate("abcd") == 8
    """
    replies = [
        edit("rates.py", "    return len(kind) * 0", "    return len(kind)"),
        edit("rates.py", "    return len(kind)", "    return len(kind) + len(kind)"),
        *GIVE_UP,
    ]
    outcome = run(text, replies=replies).outcome
    assert (outcome.status, outcome.remaining) == ("partial", ("test_rates.py::test_double",))
    assert outcome.attempts[-1].verdict.fault == "regression"


@pytest.mark.slow
def test_a_model_that_gives_up_is_not_asked_again_about_the_same_cause(run):
    text = """
    --- till.py
    def take(prices):
        return sum(prices)

    def change(paid, prices):
        return paid + take(prices)
    --- test_till.py
    from till import change, take

    def test_change():
        assert change(10, ["3"]) == 7

    def test_take():
        assert take(["3", "4"]) == 7
    """
    outcome = run(text, replies=GIVE_UP).outcome
    assert (outcome.status, outcome.usage.calls, len(outcome.remaining)) == ("gave_up", 1, 2)


@pytest.mark.slow
def test_notes_on_giving_up_go_if_the_test_is_fixed_after_all(run):
    text = """
    --- stack.py
    class Stack:
        def __init__(self):
            self.itms = []

        def push(self, item):
            self.items.append(item)
            return self

        def pop(self):
            return self.items.pop(0)
    --- test_stack.py
    from stack import Stack

    def test_pop():
        assert Stack().push(1).push(2).pop() == 2

    def test_push():
        assert Stack().push(1).push(2).items == [1, 2]
    """
    replies = [
        "Hm.",
        "Hm.",
        edit("stack.py", "        self.itms = []", "        self.items = []"),
        edit("stack.py", "        return self.items.pop(0)", "        return self.items.pop()"),
    ]
    outcome = run(text, replies=replies, reflect=False).outcome
    assert (outcome.status, {note.kind for note in outcome.reflections}) == ("fixed", {"fix"})


@pytest.mark.slow
def test_a_rule_that_crashes_is_reported_and_the_model_still_gets_its_turn(run, monkeypatch):
    monkeypatch.setattr("reflexion_engine.repair.rules.follower.rule_candidates", lambda _: [][0])
    outcome = run(STATS, replies=[RIGHT], search=True).outcome
    assert (outcome.status, outcome.origin) == ("fixed", "model")
    assert any("IndexError" in warning for warning in outcome.warnings)


@pytest.mark.slow
def test_a_name_error_in_a_text_files_doctest_is_given_up_on(run):
    text = """
    --- pytest.ini
    [pytest]
    addopts = --doctest-glob=*.rst
    --- usage.rst
    >>> math.floor(1.5)
    1
    """
    assert run(text, search_seconds=2).outcome.status == "gave_up"


def test_a_syntax_error_in_the_test_is_named_before_any_call(run):
    done = run(STATS.replace("test_mean():", "test_mean()"), replies=[RIGHT])
    assert (done.outcome.status, done.prompts) == ("cannot_run", [])
    assert done.outcome.reason.startswith("test_stats.py:4 has a syntax error")


BROKEN_IMPORT = """
--- shop.py
def total(prices)
    return sum(prices)

def label(name):
    return name.titel()

def motto():
    return "x"
--- test_shop.py
import shop

def test_total():
    assert shop.total([1, 2]) == 3

def test_label():
    assert shop.label("tea") == "Tea"

def test_motto():
    assert shop.motto().split() == ["fresh", "every", "single", "day"]
"""
THROUGH_CONFTEST = pytest.mark.parametrize(
    "more", ["", "--- conftest.py\nimport shop\n"], ids=["file", "conftest"]
)


@THROUGH_CONFTEST
@pytest.mark.slow
def test_a_named_test_is_fixed_although_others_in_its_uncollected_file_fail(run, more):
    outcome = run(BROKEN_IMPORT + more, "test_shop.py::test_total").outcome
    assert (outcome.status, outcome.remaining) == ("fixed", ())
    assert "titel" in outcome.patch.changes[0].after
    assert "test_shop.py::test_motto" in outcome.verification.already_failing


@THROUGH_CONFTEST
@pytest.mark.slow
def test_making_a_file_collect_is_no_fix_for_a_named_test_that_then_fails(run, more):
    outcome = run(BROKEN_IMPORT + more, "test_shop.py::test_motto", search_seconds=3).outcome
    assert (outcome.status, bool(outcome.patch)) == ("gave_up", False)


@THROUGH_CONFTEST
@pytest.mark.slow
def test_failures_that_a_syntax_error_hid_get_their_own_turn(run, more):
    outcome = run(BROKEN_IMPORT + more, search_seconds=6).outcome
    assert (outcome.status, outcome.remaining) == ("partial", ("test_shop.py::test_motto",))
    assert "name.title()" in outcome.patch.changes[0].after


@pytest.mark.slow
def test_a_broken_module_without_doctests_does_not_remain(run):
    text = STATS.replace("(len(values) + 1)", "len(values)").replace("(values):", "(values)", 1)
    outcome = run(text + "--- pytest.ini\n[pytest]\naddopts = --doctest-modules\n").outcome
    assert (outcome.status, len(outcome.tests), len(outcome.attempts)) == ("fixed", 2, 1)


@pytest.mark.slow
def test_a_model_that_repeats_itself_is_not_asked_about_every_failure(run):
    more = "".join(f"def test_{n}():\n    assert mean([{n}]) == {n}\n" for n in range(1, 7))
    done = run(STATS + more, replies=[WRONG], max_trials=50, max_calls=100)
    assert done.outcome.status == "gave_up"
    assert len(done.prompts) <= 12


@pytest.mark.slow
def test_a_flaky_test_is_reported_and_no_patch_is_credited(run):
    text = """
    --- dice.py
    import os

    def roll():
        return os.urandom(1)[0] % 2
    --- test_dice.py
    from dice import roll

    def test_roll():
        assert roll() < 1
    """
    outcome = run(text, "test_dice.py::test_roll").outcome
    assert (outcome.status, bool(outcome.patch)) == ("gave_up", False)
    assert "flaky" in outcome.reason


@pytest.mark.slow
@pytest.mark.parametrize("tests", [(), ("test_bag.py::test_second",)])
def test_an_order_dependent_failure_is_reproduced_in_that_order(run, tests):
    text = """
    --- bag.py
    def add(item, bag=[]):
        bag.append(item)
        return bag
    --- test_bag.py
    from bag import add

    def test_first():
        assert add(1) == [1]

    def test_bystander():
        assert add(1, []) == [1]

    def test_second():
        assert add(2) == [2]
    """
    reply = edit("bag.py", "    bag.append(item)\n    return bag", "    return [*bag, item]")
    outcome = run(text, *tests, replies=[reply]).outcome
    assert outcome.status == "fixed"
    (cause,) = outcome.causes
    assert cause.tests == ("test_bag.py::test_first",) and "bag.add.<bag> = [1]" in cause.text


@pytest.mark.slow
@pytest.mark.parametrize("line", ["import frobnicator", "def f():\n    import frobnicator\nf()"])
def test_a_missing_dependency_is_named_before_any_call(run, line):
    done = run(STATS.replace("def mean(", f"{line}\ndef mean(", 1), TEST_MEAN, replies=[RIGHT])
    assert (done.outcome.status, done.prompts) == ("cannot_run", [])
    assert "`frobnicator`, which is not installed" in done.outcome.reason


@pytest.mark.slow
def test_a_module_that_is_yet_to_be_written_can_be_created(run):
    text = """
    --- test_slug.py
    from slug import slug

    def test_slug():
        assert slug("A b") == "a-b"
    """
    reply = "slug.py\n```python\ndef slug(text):\n    return '-'.join(text.lower().split())\n```"
    outcome = run(text, replies=[reply]).outcome
    assert outcome.status == "fixed"
    assert outcome.patch.changes[0].before is None


@pytest.mark.slow
def test_a_test_that_needs_a_local_service_names_the_setting(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        text = f"""
        --- test_db.py
        import socket

        def test_db():
            socket.create_connection({address}).close()
        """
        outcome = run(text).outcome
        if outcome.isolation == "process":
            missing("no isolation works here")
        assert outcome.status == "cannot_run"
        assert "allow_network" in outcome.reason
        assert run(text, allow_network=True).outcome.status == "nothing_to_fix"


@pytest.mark.parametrize(
    "body",
    ["    while n > 0:\n        n += 0\n    return n", "    return down(n + 1) if n else 0"],
    ids=["hangs", "recurses"],
)
@pytest.mark.slow
def test_a_target_that_never_ends_is_localised_and_repairable(run, body):
    text = (
        f"--- count.py\ndef down(n):\n{body}\n"
        "--- test_count.py\nfrom count import down\ndef test_down():\n    assert down(3) == 0\n"
    )
    reply = "```python\ndef down(n):\n    return down(n - 1) if n else 0\n```"
    outcome = run(text, replies=[reply], test_timeout=1.0).outcome
    assert (outcome.status, outcome.suspects[0].function) == ("fixed", "down")


@pytest.mark.slow
def test_the_bug_may_exist_only_in_a_buffer(run, project):
    root = project(STATS.replace("(len(values) + 1)", "len(values)"))
    buffer = (root / "stats.py").read_text().replace("len(values)", "(len(values) + 1)")
    outcome = run(root, TEST_MEAN, replies=[RIGHT], task={"buffers": {"stats.py": buffer}}).outcome
    assert outcome.patch.changes[0].before == buffer


@pytest.mark.slow
def test_a_given_patch_is_verified_and_nothing_else_is_tried(run, project):
    root = project(STATS)
    proposal = {"proposal": Proposal(run(root, replies=[RIGHT]).outcome.patch, "model")}
    assert run(root, TEST_MEAN, task=proposal).outcome.status == "fixed"
    (root / "test_stats.py").write_text((root / "test_stats.py").read_text().replace("4\n", "3\n"))
    assert run(root, TEST_MEAN, task=proposal).outcome.status == "gave_up"


PIPELINE = """
--- steps.py
def clean(text):
    text = text.strip()
    return text

def shout(text):
    if text.endswith("?"):
        return text.lower()
    return text.upper()

def render(text):
    return shout(clean(text))
--- test_steps.py
from steps import render

def test_plain():
    assert render(" a ") == "A"

def test_question():
    assert render("a?") == "A?"
"""


@pytest.mark.slow
def test_the_line_that_only_the_failing_test_runs_is_the_first_suspect(run):
    first = run(PIPELINE, replies=GIVE_UP).outcome.suspects[0]
    assert (first.file, first.function, first.line) == ("steps.py", "shout", 7)


@pytest.mark.slow
def test_a_line_changed_since_the_last_commit_is_the_first_suspect(run, project):
    root = project(PIPELINE)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *command], cwd=root, check=True)
    steps = root / "steps.py"
    steps.write_text(steps.read_text().replace("strip()", "strip(' ')"))
    first = run(root, replies=GIVE_UP).outcome.suspects[0]
    assert (first.function, first.line) == ("clean", 2)
