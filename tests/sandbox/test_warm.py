"""The fork server, and the jobs other than tests."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reflexion_sandbox.guest.wire.screening import Collect, Held
from tests.sandbox.driver import ADD, CALC, add_that, endings, site_packages

# A fork inherits a library that was imported by its parent; a fresh import sees its own process.
LIBRARY = "import os\nIMPORTED_IN = os.getpid()\nMODE = os.environ.get('MODE')\n"
IS_PRELOADED = "import library; assert library.IMPORTED_IN != os.getpid()"


@pytest.fixture
def with_library(start, make_environment, project):
    def open_with(conftest, library=LIBRARY):
        root = project(CALC)
        (site_packages(make_environment(root / ".venv")) / "library.py").write_text(library)
        driver = start(root, {"conftest.py": conftest.encode()}, python=None)
        assert endings(driver.run(trace=True)) == {ADD: "AssertionError"}
        return driver

    return open_with


@pytest.mark.slow
def test_libraries_are_preloaded_for_warm_runs_alone(with_library):
    driver = with_library("import library")
    assert driver.run(patch=add_that(IS_PRELOADED)).passed(ADD)
    assert not driver.run(patch=add_that(IS_PRELOADED), cold=True).passed(ADD)
    # Warm and cold have now disagreed, so every run is cold.
    assert not driver.run(patch=add_that(IS_PRELOADED)).passed(ADD)


def test_a_warm_run_has_the_fixtures_of_pytests_plugin_objects(start, project):
    conftest = b"import pytest\n@pytest.fixture(autouse=True)\ndef folder(tmpdir):\n    pass\n"
    driver = start(project(CALC), {"conftest.py": conftest})
    assert endings(driver.run(trace=True)) == {ADD: "AssertionError"}
    assert driver.run(patch=add_that("pass")).passed(ADD)


def test_a_library_that_depends_on_the_conftest_is_not_preloaded(with_library):
    driver = with_library(
        "import os; os.environ['MODE'] = 'x'; import library; assert library.MODE"
    )
    assert driver.run(patch=add_that("pass")).passed(ADD)


def test_a_library_that_imports_the_project_is_not_preloaded(with_library, tmp_path):
    library = f"import sys; sys.path.append({str(tmp_path / 'project')!r}); import calc"
    assert with_library("import library", library).run(patch=add_that("pass")).passed(ADD)


def test_a_package_installed_between_syncs_is_seen(with_library):
    driver = with_library("import library")
    assert driver.run(patch=add_that("pass")).passed(ADD)
    site = site_packages(driver.sandbox.python)
    (site / "library.py").unlink()
    (site / "library.py").write_text("NEW = 1\n")
    driver.sync()
    assert driver.output("import library; print(library.NEW)") == "1"


@pytest.mark.slow
def test_compiled_libraries_are_kept_and_never_stale(start, make_environment, project, tmp_path):
    root, cache = project(CALC), tmp_path / "cache"
    site = site_packages(make_environment(root / ".venv"))
    (site / "library.py").write_text("VALUE = 1\n")
    (root / "conftest.py").write_text("import library\n")
    first = start(root, python=None, cache=cache)
    assert not first.run().passed(ADD) and first.run(patch=add_that("pass")).passed(ADD)
    kept = b"".join(path.read_bytes() for path in cache.glob("*/*/*"))
    assert b"library.py" in kept and b"test_calc.py" not in kept
    (site / "library.py").write_text("VALUE = 2\n")
    second = start(root, python=None, cache=cache)
    assert second.output("import library; print(library.VALUE)") == "2"


def test_state_in_memory_does_not_reach_the_next_run(start):
    driver = start(CALC)
    for _ in range(3):
        assert driver.run(patch=add_that("assert not hasattr(os, 'mark'); os.mark = 1")).passed(ADD)


def test_a_script_imports_the_project_as_its_tests_do(start):
    files = CALC.replace("--- calc.py", "--- lib/calc.py")
    driver = start(files + "    --- pytest.ini\n    [pytest]\n    pythonpath = lib\n")
    fix = {"lib/calc.py": add_that("pass")["calc.py"]}
    assert driver.output("import calc; print(calc.add(2, 3))", fix) == "5"
    failed = driver.script("import calc\nprint(calc.add(2, 3))\n1 / 0")
    assert failed.exit_code == 1 and failed.output.startswith("-1\nTraceback")
    assert driver.script("raise SystemExit(3)").exit_code == 3
    assert driver.script("while True: pass", seconds=0.2).exit_code is None


@pytest.mark.slow
def test_two_launches_run_at_once_and_the_copy_is_restored(start):
    driver = start(CALC)
    setup = Collect((ADD,))
    renamed = {"test_calc.py": b"def test_add(): pass\nopen('litter', 'w').close()\n"}

    def collected(channel):
        assert channel.receive(Held, 0.01) is None
        channel.send(setup)
        return channel.receive(Held, 60).tests

    def launch():
        return driver.sandbox.launch("screening", renamed, driver.cancel)

    with launch() as first, launch() as second, ThreadPoolExecutor() as threads:
        assert list(threads.map(collected, (first, second))) == [{ADD}, {ADD}]
    assert driver.output("import os; print(os.path.exists('litter'))") == "False"
    assert endings(driver.run()) == {ADD: "AssertionError"}


def test_a_launch_that_dies_says_why(start):
    driver = start(CALC)
    launch = driver.sandbox.launch("absent", {}, driver.cancel)
    with launch as channel, pytest.raises(EOFError, match="No module named"):
        channel.receive(Held, 60)
