import threading
from contextlib import closing

import pytest

from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.sandbox import Sandbox
from reflexion_sandbox.screening import Example, Screen, ScreenSetup, Swap, Trial
from tests.support.projects import write_project

TEST = "test_it.py::test_it"
PROJECT = """
    --- subject.py
    def double(a):
        return a + 2
    --- test_it.py
    from subject import double

    def test_it():
        assert double(1) == 2
        assert double(2) == 4
        assert double(3) == 6
"""


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    root, cancel = write_project(tmp_path_factory.mktemp("screen"), PROJECT), threading.Event()
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        with closing(Sandbox(root, SandboxOptions())) as sandbox:
            sandbox.sync({}, cancel)
            setup = ScreenSetup({}, (TEST,), ("subject.py",))
            with closing(Screen(sandbox, setup, cancel, lambda: False)) as screen:
                yield screen


def trial(body, seconds=30.0):
    source = "def double(a):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    return Trial((Swap("subject.py", 1, 2, source),), (TEST,), 0.1, seconds)


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "while True:\n try:\n  while True: pass\n except BaseException: pass",
        "return sum(range(10**14))",
        "import time; time.sleep(600)",
        "import os; os._exit(0)",
        "raise SystemExit(0)",
        "import pytest; pytest.skip()",
        "return (",
    ],
)
def test_a_misbehaving_candidate_fails_alone(screen, body):
    bad, good = screen.run([trial(body, seconds=1.0), trial("return a * 2")])
    assert (bad.passed, good.passed) == (set(), {TEST})


def test_a_global_set_by_one_candidate_is_gone_for_the_next(screen):
    results = screen.run([trial("global k\nk = 2\nreturn 0"), trial("return a * k")])
    assert not results[1].passed


def test_examples_may_not_write_files(screen):
    examples = [
        Example("subject.py", "open('made.txt', 'w').write('x')", "1"),
        Example("subject.py", "__import__('os').path.exists('made.txt')", "False"),
        Example("subject.py", "double(4)", "9"),
        Example("subject.py", "double(4)", "'twice four'"),
    ]
    assert screen.try_examples(trial("return a * 2"), examples) == [None, True, False, None]
