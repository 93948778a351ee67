import textwrap
import threading
import venv
from pathlib import Path

import pytest

from reflexion_engine.events import StageStarted
from tests.engine.repair.harness import added, program, repair
from tests.support.projects import read_tree

CLAMP = "def clamp(x, low, high):\n    return max(low, max(x, high))\n"
CLAMPED = ("clamp(5, 0, 3) == 3", "clamp(-1, 0, 3) == 0", "clamp(2, 0, 3) == 2")


def test_a_plain_slip_is_fixed_with_a_note_and_no_warning(project):
    root = project(program(CLAMP, *CLAMPED))
    before = read_tree(root)
    outcome = repair(root)
    assert added(outcome) == ["return max(low, min(x, high))"]
    assert (outcome.origin, outcome.warnings) == ("search", ())
    assert read_tree(root) == before
    [note] = outcome.reflections
    assert (note.file, note.line) == ("subject.py", 2)
    assert note.text == "`clamp(5, 0, 3)` returned 5, but test_it expects 3."


@pytest.mark.extra
@pytest.mark.slow
def test_an_endless_loop_is_repaired(project):
    code = """
        def digits(n):
            count = 1
            while n >= 10:
                count += 1
                n *= 10
            return count
    """
    checks = ("digits(7) == 1", "digits(42) == 2", "digits(12345) == 5", "digits(100) == 3")
    checks += ("digits(99) == 2", "digits(10) == 2")
    assert added(repair(project(program(code, *checks)), test_timeout=1.0)) == ["n /= 10"]


@pytest.mark.slow
def test_endless_recursion_is_repaired_under_parametrised_tests(project):
    root = project("""
        --- src/maths.py
        def triangle(n):
            return 0 if n == 0 else n + triangle(n + 1)
        --- pytest.ini
        [pytest]
        pythonpath = src
        --- tests/test_maths.py
        import pytest

        @pytest.mark.parametrize("n, total", [(0, 0), (1, 1), (3, 6), (10, 55)])
        def test_triangle(n, total):
            from maths import triangle
            assert triangle(n) == total
    """)
    assert added(repair(root)) == ["return 0 if n == 0 else n + triangle(n - 1)"]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("RATE = 3\ndef f(a):\n    return a * RATE\n", "RATE = 4"),
        ("def f(a, rate=40):\n    return a * rate\n", "def f(a, rate=4):"),
        ("def times(n):\n    return lambda a: a + n\nf = times(4)\n", "return lambda a: a * n"),
        (
            "import functools\n@functools.lru_cache\ndef f(a):\n    return a * 3\nf(1), f(2)\n",
            "return a * 4",
        ),
        (
            "class A:\n    def f(self, a):\n        return a * 2\n"
            "class B(A):\n    __k = 2\n"
            "    def f(self, a):\n        return super().f(a) + self.__k\n"
            "f = B().f\n",
            "return super().f(a) * self.__k",
        ),
    ],
    ids=["constant", "default", "closure", "cache", "super"],
)
@pytest.mark.slow
def test_code_that_a_plain_swap_would_miss_is_repaired(project, code, line):
    outcome = repair(project(program(code, "f(25) == 100", "f(2) == 8", "f(5) == 20")))
    assert added(outcome) == [line]


@pytest.mark.slow
def test_one_candidates_changes_to_shared_data_do_not_reach_the_next(project):
    root = project("""
        --- stack.py
        def take(items):
            top = items.pop()
            return top * 2 + len(items)
        --- test_stack.py
        from stack import take

        CASES = [([1, 5], 9), ([2, 3, 4], 6), ([7], 14)]

        def test_take():
            for items, expected in CASES:
                assert take(items) == expected
    """)
    assert added(repair(root)) == ["return top * 2 - len(items)"]


@pytest.mark.slow
def test_unittest_classes_and_fixtures_are_screened(project):
    root = project("""
        --- ages.py
        def is_adult(age):
            return age > 18
        --- test_ages.py
        import unittest
        from ages import is_adult

        class Ages(unittest.TestCase):
            def test_boundary(self):
                for age, adult in ((17, False), (18, True)):
                    with self.subTest(age):
                        self.assertEqual(is_adult(age), adult)

        def test_older(tmp_path):
            assert is_adult(40) and tmp_path.exists()
    """)
    outcome = repair(root)
    assert (added(outcome), len(outcome.attempts)) == (["return age >= 18"], 1)


@pytest.mark.slow
def test_a_check_made_at_import_is_repaired_by_importing(project):
    files = program(CLAMP, "True")
    files["test_it.py"] += "".join(f"assert {check}\n" for check in CLAMPED).encode()
    assert added(repair(project(files))) == ["return max(low, min(x, high))"]


@pytest.mark.slow
def test_search_works_with_no_fork_and_no_timers(project, tmp_path):
    code = """
        def f(n):
            total = 0
            while n > 0:
                total *= n
                n -= 1
            return total
    """
    files = program(code, "f(0) == 0", "f(1) == 1", "f(4) == 10")
    venv.create(tmp_path / "env")
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "like_windows.pth").write_text(
        f"{Path(pytest.__file__).parents[1]}\n"
        "import os, signal; del os.fork, os.killpg, signal.setitimer, signal.SIGPROF\n"
    )
    python = str(tmp_path / "env" / "bin" / "python")
    outcome = repair(project(files), python=python, isolation="process")
    assert added(outcome) == ["total += n"]


@pytest.mark.slow
def test_giving_up_names_the_line_what_was_ruled_out_and_the_way_on(project):
    root = project(program("def f(a):\n    return a + 1\n", "f(1) == 'one'", "f(2) == 'two'"))
    outcome = repair(root, search_seconds=8.0)
    note = outcome.reflections[0]
    assert (outcome.status, note.line, note.kind) == ("gave_up", 2, "diagnosis")
    assert "`f(1)` returned 2, but test_it expects 'one'." in note.text
    assert "None made it pass." in note.text
    assert "name a model" in note.text


@pytest.mark.slow
def test_cancelling_ends_the_search(project):
    cancel = threading.Event()

    def emit(event):
        if isinstance(event, StageStarted) and event.stage == "search":
            threading.Timer(0.5, cancel.set).start()

    code = "import time\ndef f(a):\n    time.sleep(0.05)\n    return a + 1\n"
    outcome = repair(project(program(code, "f(1) == 'one'")), cancel=cancel, emit=emit)
    assert outcome.status == "cancelled"


@pytest.mark.slow
def test_a_candidate_that_breaks_a_related_test_never_reaches_the_evaluator(project):
    root = project("""
        --- sizes.py
        def scale(a, b):
            return a + b
        --- test_sizes.py
        from sizes import scale

        def test_negative():
            assert scale(-2, 2) == -4

        def test_positive():
            assert scale(2, 2) == 4

        def test_large():
            assert scale(-5, 3) == -15
    """)
    outcome = repair(root)
    assert (added(outcome), len(outcome.attempts)) == (["return a * b"], 1)


@pytest.mark.extra
@pytest.mark.slow
def test_code_that_runs_in_a_subprocess_is_repaired(project):
    root = project("""
        --- tool.py
        import sys

        def main():
            print(int(sys.argv[1]) - int(sys.argv[2]))

        if __name__ == "__main__":
            main()
        --- test_tool.py
        import subprocess, sys

        def test_adds():
            command = [sys.executable, "tool.py", "30", "300"]
            assert subprocess.check_output(command, text=True) == "330\\n"
    """)
    assert added(repair(root)) == ["print(int(sys.argv[1]) + int(sys.argv[2]))"]


SLOW_SET_UP = {
    "pytest": """
        import time, pytest
        from subject import clamp

        @pytest.fixture(scope="session")
        def limits():
            time.sleep(1.3)
            yield 0, 3

        def test_it(limits):
            assert [clamp(x, *limits) for x in (5, -1, 2)] == [3, 0, 2]
        """,
    "unittest": """
        import time, unittest
        from subject import clamp

        class TestIt(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                time.sleep(1.3)
                cls.limits = 0, 3

            def test_it(self):
                self.assertEqual([clamp(x, *self.limits) for x in (5, -1, 2)], [3, 0, 2])
        """,
}


@pytest.mark.extra
@pytest.mark.slow
@pytest.mark.parametrize("runner", SLOW_SET_UP)
def test_slow_set_up_is_paid_once_for_all_candidates(project, runner):
    test = textwrap.dedent(SLOW_SET_UP[runner])
    root = project({"subject.py": CLAMP.encode(), "test_subject.py": test.encode()})
    outcome = repair(root, runner=runner)
    assert added(outcome) == ["return max(low, min(x, high))"]
    assert outcome.behaviour
