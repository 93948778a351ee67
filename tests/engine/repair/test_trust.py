import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.pointless import adds_pointless_code
from reflexion_engine.patch import Patch
from reflexion_engine.repair.examples import read_examples
from reflexion_engine.repair.notes import describe_failure
from reflexion_engine.repair.support import Checks, surplus, wanted_by
from reflexion_sandbox.report import Call, Comparison, Failure, Frame, TestResult
from tests.engine.repair.harness import added, candidates, program, repair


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
    assert list(leads) == ["return a - b", "return a * b"]
    assert all("[rivals] `combine(" in doubts for doubts in leads.values())


@pytest.mark.slow
def test_rivals_that_behave_alike_are_one_fix(project):
    code = "def pick(a, b):\n    return a if a < b else b\n"
    outcome = repair(project(program(code, "pick(200, 300) == 300", "pick(500, 100) == 500")))
    assert (added(outcome), outcome.doubts) == (["return a if a > b else b"], ())


@pytest.mark.slow
def test_a_docstring_example_outranks_a_likelier_edit(project):
    code = '''
        def combine(a, b):
            """For example, combine(3, 5) returns 15."""
            return a - b
    '''
    outcome = repair(project(program(code, "combine(2, 2) == 4", "combine(0, 0) == 0")))
    assert (added(outcome), outcome.warnings) == (["return a * b"], ())


@pytest.mark.slow
def test_a_patch_against_the_docstring_is_a_lead(project):
    code = 'def combine(a, b):\n    """combine(1, 1) == 9"""\n    return a - b\n'
    leads = leads_for(project(program(code, "combine(2, 3) == 5", "combine(7, 1) == 8")))
    assert "`combine(1, 1) == 9`" in leads["return a + b"]


@pytest.mark.slow
def test_a_condition_that_the_tests_see_from_one_side_is_a_lead(project):
    code = "def fee(tier):\n    return 250 if tier == 'gold' else 900\n"
    leads = leads_for(project(program(code, "fee('silver') == 250", "fee('jade') == 250")))
    assert "were a constant" in leads["return 250 if tier != 'gold' else 900"]


@pytest.mark.slow
def test_an_edit_that_only_cancels_its_branch_is_a_lead(project):
    code = "def f(a, base):\n    if a < 0:\n        return base - (base + a)\n    return a\n"
    leads = leads_for(project(program(code, "f(-170, 9) == -170", "f(-25, 4) == -25")))
    assert "never ran" in leads["return base - (base - a)"]


@pytest.mark.slow
def test_checks_that_do_not_run_the_edit_give_it_no_support(project):
    code = "def days(month):\n    if month == 2:\n        return month + 26\n    return 31\n"
    others = [f"days({month}) == 31" for month in (1, 3, 5, 7, 8)]
    leads = leads_for(project(program(code, "days(2) == 29", *others)))
    assert "1 that failed, and 0 that passed" in leads["return month + 27"]


@pytest.mark.parametrize(
    ("before", "after", "checks", "wanted", "is_borne_out"),
    [
        ("return a - b", "return a + b", Checks(1, 0), "27", True),
        ("return a - b", "return a + b", Checks(1, 0), "", False),
        ("return a > b", "return a >= b", Checks(1, 0), "", True),
        ("return a > b", "return a < b", Checks(1, 0), "", False),
        ("return a * 28", "return a * 29", Checks(1, 0), "290", False),
        ("return a * 28", "return a * 29", Checks(2, 0), "290", True),
        ("return 28", "return 29", Checks(2, 0), "290", False),
        ("return a", "return abs(a)", Checks(1, 1), "7", False),
        ("return a", "return abs(a)", Checks(3, 3), "7", True),
    ],
)
def test_a_rarer_edit_needs_more_checks(before, after, checks, wanted, is_borne_out):
    text, patched = (f"def f(a, b):\n    {line}\n" for line in (before, after))
    modules = Modules(Project({"sample.py": text.encode()}))
    assert (surplus(modules, candidates(text)[patched], checks, wanted) >= 0) == is_borne_out


def test_in_well_tested_code_one_test_bears_out_only_an_everyday_slip():
    def is_borne_out(before, after):
        text, patched = (f"def f(a, b):\n    return {line}\n" for line in (before, after))
        modules = Modules(Project({"sample.py": text.encode()}))
        return surplus(modules, candidates(text)[patched], Checks(1, 6), "27", True) >= 0

    assert is_borne_out("a - b", "a + b")
    assert not is_borne_out("a - b", "a - b + 1")
    assert not is_borne_out("a.get(b, 0) + 1", "a.get(b, 0) - 1")


@pytest.mark.parametrize(
    ("failure", "wanted"),
    [
        (Failure("AssertionError", "", comparison=Comparison("==", "3", "170")), "170"),
        (Failure("AssertionError", "", comparison=Comparison("==", "3", "None")), ""),
        (Failure("AssertionError", "", comparison=Comparison("<", "300", "170")), ""),
        (Failure("AssertionError", "", comparison=Comparison("<", "0.5", "1e-06")), "1e-06"),
        (Failure("AssertionError", "3 != 'a-b'"), "'a-b'"),
        (Failure("KeyError", "1", frames=(Frame("t.py", 1, "t", True, "assert f() == 12"),)), "12"),
    ],
)
def test_the_expected_value_counts_only_if_luck_would_miss_it(failure, wanted):
    assert wanted_by(failure, "t.py") == wanted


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
    ],
)
def test_pointless_code_is_noticed_only_if_the_patch_adds_it(before, after, is_pointless):
    project = Project({"a.py": f"def f(a, b):\n    {before}\n".encode()})
    patch = Patch.of([project.change("a.py", f"def f(a, b):\n    {after}\n")])
    assert adds_pointless_code(patch) == is_pointless


@pytest.mark.slow
def test_a_needless_term_is_dropped_rather_than_cancelled(project):
    code = "def f(a):\n    return a % 7 + 1\n"
    outcome = repair(project(program(code, "f(3) == 3", "f(13) == 6", "f(7) == 0")))
    assert (added(outcome), outcome.warnings) == (["return a % 7"], ())
