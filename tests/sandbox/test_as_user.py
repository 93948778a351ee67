"""What a run as the user's says beyond its tests: its status, and what it dropped and read."""

import sys
from pathlib import Path

import pytest

from tests.sandbox.driver import ADD, CALC, add_that, site_packages

GREEN = add_that("pass")
HOOK = "import atexit, os\ndef pytest_sessionfinish(session, exitstatus):\n    {}\n"
UNITTEST = b"""
import unittest
class Sums(unittest.TestCase):
    def test_it(self):
        self.assertEqual(1, 2)
"""


@pytest.fixture(scope="module")
def calc(start_shared):
    return start_shared(CALC)


@pytest.mark.parametrize(
    ("patch", "hook", "own_status", "exit_code"),
    [
        ({}, "pass", 1, 0),
        (GREEN, "pass", 0, 0),
        ({}, "session.exitstatus = 0 if exitstatus == 1 else 9", 0, 0),
        ({}, "session.exitstatus = 1", 1, 1),
        ({}, "if not exitstatus: session.exitstatus = 3", 1, 3),
        ({}, "os._exit(0)", 0, None),
        ({}, "atexit.register(os._exit, 0)", 0, 0),
        (GREEN, "atexit.register(os._exit, 7)", 7, 7),
        (add_that("os._exit(0)"), "pass", 0, None),
    ],
)
def test_the_status_is_that_of_the_process(calc, patch, hook, own_status, exit_code):
    report = calc.run(patch=patch | {"conftest.py": HOOK.format(hook).encode()}, as_user=True)
    assert (report.own_status, report.exit_code) == (own_status, exit_code)


def test_a_run_that_was_cut_short_has_no_status(calc):
    hung = calc.run(patch=add_that("while True: pass"), as_user=True, test_cpu_seconds=0.1)
    assert hung.own_status is None and calc.run().own_status is None


def test_a_conftest_that_fails_never_gives_a_green_status(calc):
    patch = GREEN | {"sub/conftest.py": b"1 / 0", "sub/test_sub.py": b"def test_it(): pass"}
    assert calc.run(patch=patch, as_user=True).own_status == 1


def test_unittest_has_its_own_status_too(start):
    driver = start({"test_sums.py": UNITTEST}, runner="unittest")
    green = UNITTEST.replace(b"2", b"1")
    patches = ({}, {"test_sums.py": green}, {"test_sums.py": green, "test_bad.py": b"1 / 0"})
    reports = [driver.run(patch=patch, as_user=True) for patch in patches]
    assert [(it.own_status, it.exit_code) for it in reports] == [(1, 0), (0, 0), (1, 0)]


DROPS = {
    "test_more.py": b"def test_kept(): pass\ndef test_by_option(): pass\n",
    "conftest.py": b"def pytest_collection_modifyitems(items):\n"
    b"    items[:] = [item for item in items if item.name != 'test_add']\n",
}


@pytest.mark.parametrize("workers", ["", pytest.param("-p xdist -n 2", marks=pytest.mark.slow)])
def test_tests_that_options_or_hooks_drop_are_named(start, calc, workers):
    driver = start(CALC, python=Path(sys.executable)) if workers else calc
    options = {"pytest.ini": f"[pytest]\naddopts = -k 'not by_option' {workers}".encode()}
    report = driver.run(patch=DROPS | options, as_user=True)
    assert set(report.deselected) == {ADD, "test_more.py::test_by_option"}
    assert driver.run("test_more.py::test_kept", patch=DROPS | options).deselected == ()


def test_files_outside_the_snapshot_are_named(start, backend, make_environment, project, tmp_path):
    root, data = project(CALC), tmp_path / "data"
    site = site_packages(make_environment(root / ".venv"))
    data.mkdir()
    outside = {site / "here.py", site / "there.py", data / "rates.txt", data / "linked.txt"}
    for path in outside:
        path.write_text("")
    (root / "link.txt").symlink_to(data / "linked.txt")
    body = f"""
        import here, colorsys, tempfile
        open({str(data / "rates.txt")!r}).close()
        open("link.txt").close()
        with tempfile.NamedTemporaryFile() as file:
            open(file.name).close()
        subprocess.run([sys.executable, "-c", "import there"], check=True)
    """
    driver = start(root, python=None, isolation=backend, expose_paths=(str(data),))
    report = driver.run(patch=add_that(body), as_user=True)
    assert report.passed(ADD)
    files = set(map(Path, report.outside_files))
    assert outside <= files
    others = {path for path in files - outside if not path.is_relative_to(site)}
    assert {path for path in others if "pytest-only" not in str(path)} == set()
