"""Whether a check can fail, and which test a test became."""

import textwrap

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.judge.reading.function import read_test
from reflexion_engine.judge.reading.function import tests_in as ids_in
from reflexion_engine.judge.reading.lineage import Lineage
from reflexion_engine.judge.suite.known import is_known
from reflexion_sandbox.report import RunReport


@pytest.mark.parametrize(
    ("body", "checks"),
    [
        ("assert f(1) == 2\nself.assertIn(1, f(2))", 2),
        ("with pytest.raises(KeyError):\n    f(1)", 1),
        ("try:\n    f(1)\nexcept Exception:\n    pytest.fail()", 1),
        ("assert Point(1) == Point(1)", 1),
        ("assert not f(1)\nself.assertFalse(f(2))", 2),
        ("assert f(1) == 2 or True", 0),
        ("assert (f(1) == 2, 'why')", 0),
        ("x = f(1)\nassert x == x", 0),
        ("self.assertEqual(f(1), mock.ANY)", 0),
        ("self.assertTrue(True)", 0),
    ],
)
def test_only_claims_that_depend_on_something_are_checks(body, checks):
    project = Project({"t.py": f"def test():\n{textwrap.indent(body, '    ')}\n".encode()})
    assert len(read_test(project, "t.py::test", None).checks) == checks


def test_renamed_moved_and_edited_tests_are_followed_but_strangers_are_not():
    def side(path, **bodies):
        text = "".join(f"def test_{name}():\n    assert {body}\n" for name, body in bodies.items())
        project = Project({path: text.encode()})
        return project, RunReport("stopped", collected=tuple(ids_in(project, path)))

    old, before = side("a.py", one="f(1) == 2", two="f(2) == 3", three="g(1, 2) == 3", four="h(1)")
    new, after = side("b.py", first="f(1) == 2", two="k()", third="g(1, 2) == 4", fourth="j(1)")
    lineage = Lineage((old, new), (before, after))
    assert {name: test.name for name, test in lineage.successors.items()} == {
        "a.py::test_one": "b.py::test_first",
        "a.py::test_two": "b.py::test_two",
        "a.py::test_three": "b.py::test_third",
    }
    assert [test.name for test in lineage.added] == ["b.py::test_fourth"]


@pytest.mark.parametrize(
    ("name", "named", "other"),
    [
        ("t/a.py::test_x", "t/a.py::test_x[1]", "t/a.py::test_xy"),
        ("t/a.py::test_x[1-a]", "t/a.py::test_x[1-a]", "t/a.py::test_x1"),
        ("t/a.py::*", "t/a.py", "t/ab.py::test_x"),
        ("t/a.py::test_x[*-gpu]", "t/a.py::test_x[3-gpu]", "t/a.py::test_x[3-cpu]"),
        ("./t/", "t/a.py::test_x", "tt/a.py::test_x"),
        ("t\\a.py::test_x", "t/a.py::test_x", "t/b.py::test_x"),
    ],
)
def test_what_a_known_failure_names(name, named, other):
    assert is_known(named, [name])
    assert not is_known(other, [name])
