"""Comparing a run without a patch and a run with it."""

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.judge.suite.comparison import compare
from reflexion_sandbox.report import Failure, Frame, Place, RunReport, TestResult


def run(*results, ending="finished", waiting=()):
    """Each result is `id outcome`, or a TestResult."""
    results = [TestResult(*r.split()) if isinstance(r, str) else r for r in results]
    ids = tuple(result.node_id for result in results if "::" in result.node_id)
    return RunReport(ending, {result.node_id: result for result in results}, ids + waiting)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("passed", "failed", "broken"),
        ("passed", "skipped", "broken"),
        ("passed", "xfailed", "broken"),
        ("skipped", "failed", "broken"),
        ("xfailed", "failed", "broken"),
        ("failed", "failed", "already_failing"),
        ("xfailed", "xpassed", "newly_passing"),
        ("failed", "skipped", "newly_skipped"),
        ("failed", "passed", None),
        ("skipped", "skipped", None),
        ("xpassed", "xpassed", None),
    ],
)
def test_each_change_of_outcome(before, after, kind):
    changes = compare(run(f"t.py::a {before}"), run(f"t.py::a {after}"))
    found = [name for name, tests in vars(changes).items() if tests]
    assert found == ([kind] if kind else [])


def test_a_skip_for_another_reason_is_noticed():
    def skipped(reason):
        return run(TestResult("t.py::a", "skipped", reason=reason))

    assert compare(skipped("no GPU"), skipped("cannot import shop")).newly_skipped == ["t.py::a"]
    assert not compare(skipped("port 5012 is busy"), skipped("port 871 is busy")).newly_skipped


def test_an_old_failure_does_not_hide_a_subtest_that_breaks():
    def failing(*outcomes):
        return run(TestResult("t.py::a", "failed", subtests=dict(zip("xy", outcomes, strict=True))))

    assert compare(failing("failed", "passed"), failing("failed", "failed")).broken
    assert compare(failing("failed", "passed"), failing("passed", "failed")).broken
    assert not compare(failing("failed", "failed"), failing("passed", "failed")).broken


def test_cases_with_new_ids_are_matched_within_their_function():
    before = run("t.py::a[1] passed", "t.py::a[2] failed")
    assert not compare(before, run("t.py::a[3] failed", "t.py::a[4] passed")).broken
    assert list(compare(before, run("t.py::a[3] failed", "t.py::a[4] failed")).broken) == [
        "t.py::a[4]"
    ]
    assert compare(before, run("t.py::a[3] failed")).broken == {"t.py::a[1]": None}


def test_a_file_that_stops_or_starts_collecting():
    error = TestResult("t.py", "failed", failure=Failure("ImportError", "", "collect"))
    assert compare(run("t.py::a passed"), run(error)).broken == {"t.py::a": error}
    assert compare(run("t.py::a skipped"), run(error)).broken == {"t.py": error}
    assert compare(run(error), run("t.py::a failed")).already_failing == ["t.py::a"]


def test_a_test_that_one_run_did_not_reach_proves_nothing():
    cut = run("t.py::a passed", ending="stopped", waiting=("t.py::b",))
    changes = compare(cut, run("t.py::a passed", "t.py::b failed"))
    assert (changes.without_baseline, changes.already_failing) == (["t.py::b"], [])
    assert not compare(run("t.py::a passed", "t.py::b passed"), cut).broken


WALK = b"""\
def test_walk():
    assert step(1)
    assert step(
        2
    )
    for n in (3, 4):
        assert step(n)
        assert step(-n)
"""


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [
        ("AssertionError 3", "AssertionError 2", True),
        ("AssertionError 2", "AssertionError 3", False),
        ("AssertionError 3", "KeyError 4", True),
        ("AssertionError 2", "KeyError 3", False),
        ("KeyError 3", "AssertionError 3", False),
        ("AssertionError 8", "AssertionError 7", False),
        ("AssertionError 2", "Timeout 7", True),
        ("KeyError 2", "Crash 2", True),
        ("Timeout 3", "AssertionError 2", False),
    ],
)
def test_a_failure_that_gets_worse_is_a_regression(before, after, is_worse):
    def failing(text):
        exception, line = text.split()
        failure = Failure(exception, "", frames=(Frame("t.py", int(line), "test_walk", True),))
        return run(TestResult("t.py::test_walk", "failed", failure=failure, place=Place("t.py", 1)))

    project = Project({"t.py": WALK})
    assert bool(compare(failing(before), failing(after), (project, project)).broken) == is_worse
