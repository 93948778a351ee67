import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.mutation.pointless import pointless_code_added
from reflexion_engine.patch import Patch
from reflexion_engine.repair.examples import read_examples
from reflexion_engine.repair.notes import describe_failure
from reflexion_sandbox.report import Call, Comparison, Failure, Frame, TestResult
from tests.engine.repair.harness import added, program, repair


def leads_for(root):
    """The added line of each lead, with its doubts as one text."""
    outcome = repair(root)
    assert (outcome.status, bool(outcome.patch)) == ("gave_up", False)
    return {
        lead.patch.changes[0].hunks[0].lines[0].strip(): " ".join(
            f"[{doubt.kind}] {doubt}" for doubt in lead.doubts
        )
        for lead in outcome.leads
    }


def test_patches_that_disagree_are_leads_with_a_call_that_tells_them_apart(project):
    code = "def combine(a, b):\n    return a + b\n"
    leads = leads_for(project(program(code, "combine(-2, 2) == -4", "combine(0, 0) == 0")))
    assert list(leads)[:2] == ["return a - b", "return a * b"]
    assert all("[rivals] `combine(" in doubts for doubts in leads.values())


@pytest.mark.slow
def test_rivals_that_behave_alike_are_one_fix(project):
    code = "def pick(a, b):\n    return a if a < b else b\n"
    outcome = repair(project(program(code, "pick(200, 300) == 300", "pick(500, 100) == 500")))
    assert (added(outcome), outcome.doubts) == (["return a if a > b else b"], ())


@pytest.mark.slow
def test_code_that_only_makes_up_for_a_plain_slip_is_no_rival(project):
    code = "def f(items):\n    n = 0\n    for item in items:\n        n -= item\n    return n\n"
    outcome = repair(project(program(code, "f([1, 2, 3]) == 6", "f([]) == 0", "f([5, -2]) == 3")))
    assert added(outcome) == ["n += item"]


@pytest.mark.slow
def test_a_patch_against_the_docstring_is_a_lead(project):
    code = 'def combine(a, b):\n    """combine(1, 1) == 9"""\n    return a - b\n'
    leads = leads_for(project(program(code, "combine(2, 3) == 5", "combine(7, 1) == 8")))
    assert "`combine(1, 1) == 9`" in leads["return a + b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "checks", "lead", "doubt"),
    [
        (
            "def f(admin, active):\n    return admin and active\n",
            ["f(True, True)", "f(False, True)", "not f(False, False)"],
            "return admin or active",
            "`f(True, False)` gives True with this patch, and False with another",
        ),
        (
            "def f(items):\n    return 'some' if len(items) > 0 else 'none'\n",
            ["f([]) == 'some'", "f([1]) == 'some'"],
            "return 'some' if len(items) >= 0 else 'none'",
            "pass if code is dropped instead",
        ),
        (
            "def f(age):\n    return age > 18\n",
            ["f(18)", "f(40)", "not f(5)"],
            "return age >= 18",
            "`f(17)` gives False with this patch, and True with another",
        ),
        (
            "def f(month, year):\n    if month == 2:\n        return 28\n    return 31\n",
            ["f(2, 2024) == 29", "f(1, 2024) == 31"],
            "return 29",
            "makes up a value",
        ),
        (
            "def f(items):\n    n = 0\n    n -= 1\n    return n + len(items)\n",
            ["f([]) == 0", "f([5]) == 1", "f([4, 9, 4]) == 3"],
            "n = 1",
            "may only cancel that code",
        ),
        (
            "def f(days):\n    return ['day'] * days + ['rest'] * 1\n",
            ["f(0) == ['rest', 'rest']"],
            "return ['day'] * days + ['rest'] * 2",
            "makes up a value",
        ),
        (
            "def f(cents, people):\n    return [cents // people] * people\n",
            ["sum(f(10, 4)) == 10", "f(90, 3) == [30, 30, 30]"],
            "return [cents / people] * people",
            "makes up a value",
        ),
        (
            "def f(limit, used):\n    return limit - used\n",
            ["f(10, 3) == 7", "f(5, 5) == 0", "f(3, 10) >= 0"],
            "return abs(limit - used)",
            "`return max(limit - used, 0)`",
        ),
        (
            "def f(items):\n    return items[3]\n",
            ["f([1, 2, 3]) == 3", "f([7, 5, 4]) == 4"],
            "return items[2]",
            "`return items[-1]`",
        ),
        (
            "def f(user):\n    return user['active'] and user['id'] == 1\n",
            [
                "not f({'id': 2, 'active': False})",
                "f({'id': 1, 'active': True})",
                "f({'id': 2, 'active': True, 'admin': True})",
                "f({'id': 1, 'active': False, 'admin': True})",
            ],
            "return user['active'] or user['id'] == 1",
            "sets `admin`, which the code never reads",
        ),
        (
            "def f(day):\n    return int(day[5:7]) // 3 + 1\n",
            ["f('2024-01') == 1", "f('2024-03') == 1", "f('2024-04') == 2"],
            "return int(day[5:7]) // 4 + 1",
            "[rivals]",
        ),
    ],
    ids=[
        "permission",
        "always true",
        "neighbouring constant",
        "literal",
        "cancelling",
        "one check",
        "float",
        "clamp",
        "last item",
        "missing rule",
        "divisor",
    ],
)
def test_an_edit_that_the_tests_do_not_pin_is_a_lead(project, code, checks, lead, doubt):
    assert doubt in leads_for(project(program(code, *checks)))[lead]


@pytest.mark.slow
def test_a_rival_that_cannot_be_compared_makes_a_lead(project):
    """With no isolation no call is varied, so `> 17` is not known to agree with `>= 18`."""
    files = program("def f(age):\n    return age > 18\n", "f(18)", "f(19)", "not f(17)")
    outcome = repair(project(files), isolation="process")
    assert outcome.status == "gave_up"
    assert "not known whether" in outcome.leads[0].doubts[0]


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("assert f(2) == 4", "`f(2)` returned 3, but test_it expects 4."),
        ("assert g(item) == 4", "`g(...)` returned 3, but test_it expects 4."),
        ("assert 3 == total", "test_it expected 3 but got 4."),
        ("assert one == other", "test_it needs `3 == 4`, which is false."),
    ],
)
def test_a_note_names_the_expected_side_only_if_it_is_known(source, note):
    frame = Frame("t.py", 1, "test_it", True, source)
    failure = Failure("AssertionError", "", frames=(frame,), comparison=Comparison("==", "3", "4"))
    calls = (Call("a.py", 1, "f", {"a": "2"}, "3"), Call("a.py", 5, "g", {"a": "<Item>"}, "3"))
    result = TestResult("t.py::test_it", "failed", failure=failure, calls=calls)
    assert describe_failure(result, "English") == note
    assert "3" in describe_failure(result, "zh") != note


@pytest.mark.parametrize(
    ("docstring", "examples"),
    [
        (">>> x = 2\n>>> f(x)\n[1, 2]", [("x = 2", None), ("f(x)", "[1, 2]")]),
        ("f('a)') ➞ true", [("f('a)')", "True")]),
        ("f((1, 2), 3) == -4  # why", [("f((1, 2), 3)", "-4")]),
        ("So f(1) should return 'a b'.", [("f(1)", "'a b'")]),
        ("f(1) # => 2.5 (rounded)", [("f(1)", "2.5")]),
        ("Input: a = [1], b = 2\nOutput: 3", [("f([1], 2)", "3")]),
        ("For a = 'x', the result is 1.", [("f('x')", "1")]),
        ("f(n) = f(n - 1) + 1, and off(1) == 2", []),
    ],
)
def test_examples_are_read_from_docstrings(docstring, examples):
    assert list(read_examples(docstring, "f")) == examples


@pytest.mark.parametrize(
    ("before", "after", "is_pointless"),
    [
        ("return a + 1", "return a * 1", True),
        ("return a > 8 and a < 8", "return a > 8 and a > 8", True),
        ("return a in (1, 2, 3, 5)", "return a in (1, 1, 3, 5)", True),
        ("return [x for x in a]", "return [b for x in a]", True),
        ("a.append(b)", "sorted(a).append(b)", True),
        ("a = 1; b = 2", "a = 1; a = 2", True),
        ("return a * 1 + b", "return a * 1 - b", False),
        ("return a + b < 3", "return a + b < b", True),
        ("return sorted(set(a))", "return sorted(sorted(a))", True),
        ("return a + '/'", "return a + ''", True),
        ("return a + b", "return a * a", False),
        ("a -= 1", "a -= -1", True),
        ("return 0 <= a < b", "return 0 <= a != b", True),
        ("return 0 < a < b", "return 0 <= a < b", False),
        ("return {1: a, 2: b}", "return {a: a, 2: b}", True),
        ("m = 0; n = 0; m -= a; n += b", "m = 0; n = 0; m -= a; n -= b", True),
        ("n = 0; n += a; n += b", "n = 0; n += a; n -= b", False),
    ],
)
def test_pointless_code_is_noticed_only_if_the_patch_adds_it(before, after, is_pointless):
    project = Project({"a.py": f"def f(a, b):\n    {before}\n".encode()})
    patch = Patch.of([project.change("a.py", f"def f(a, b):\n    {after}\n")])
    assert (pointless_code_added(patch) > 0) == is_pointless
