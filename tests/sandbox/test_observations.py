"""What a run reports, on the oldest and the newest Python and pytest that we support."""

import sys

import pytest

from reflexion_sandbox.report import Call, Comparison, Place
from reflexion_sandbox.request import Watch
from tests.sandbox.driver import endings
from tests.support.programs import TOOLS, missing

PROJECT = r'''
    --- pyproject.toml
    [tool.pytest.ini_options]
    testpaths = ["tests"]
    addopts = "-m 'not slow'"
    markers = ["slow"]
    --- shop.py
    class Basket:
        def __init__(self):
            self.prices = [3, 4]

    def total(basket):
        """
        >>> total(Basket())
        7
        """
        amount = 0
        for price in basket.prices:
            amount -= price
        return amount

    def spin(n):
        while n:
            try:
                n += 1
            except BaseException:
                pass

    def descend(n):
        return descend(n + 1)
    --- tests/conftest.py
    import pytest
    from shop import Basket

    @pytest.fixture
    def basket():
        return Basket()
    --- tests/test_shop.py
    from shop import total

    def test_total(basket):
        print("start", "x" * 5_000_000, "end")
        assert total(basket) == 7

    def test_prices(basket):
        assert basket.prices
    --- tests/test_ids.py
    import pytest

    IDS = ["a b", "a#b", "a::b", "a]b", "a[b", "é汉", "a", "a/b"]

    @pytest.mark.parametrize("text", IDS)
    def test_id(text):
        pass

    @pytest.mark.slow
    def test_slow():
        pass
    --- odd/test_kinds.py
    import asyncio, unittest, pytest

    @pytest.fixture
    def broken():
        raise KeyError("set-up")

    @pytest.fixture
    def untidy():
        yield
        raise OSError("tear-down")

    def test_setup(broken): pass
    def test_teardown(untidy): pass
    def test_unknown_fixture(nothing): pass
    def test_skip(): pytest.skip()
    def test_exit(): raise SystemExit(0)

    @pytest.mark.xfail
    def test_xfail(): assert False

    @pytest.mark.xfail(strict=True)
    def test_xpass(): pass

    class Case(unittest.TestCase):
        def test_equal(self):
            self.assertEqual([1], [2])

        def test_subtests(self):
            for n in range(3):
                with self.subTest(n=n):
                    self.assertNotEqual(n, 1)

        def test_good_subtests(self):
            for n in range(3):
                with self.subTest(n=n):
                    pass

    class Awaited(unittest.IsolatedAsyncioTestCase):
        async def test_async(self):
            await asyncio.sleep(0)
            raise ValueError
    --- odd/test_endless.py
    import ctypes, os, time, pytest
    from shop import descend, spin

    def test_spin(): spin(1)
    def test_descend(): descend(0)
    def test_crash(): ctypes.string_at(0)
    def test_stuck_in_c(): sum(range(10**13))
    def test_after(): pass

    @pytest.mark.parametrize("seconds", [300, 0.4])
    def test_sleep(seconds):
        print("waiting")
        time.sleep(seconds)
    --- broken/test_syntax.py
    import half_written
    --- half_written.py
    value = 1
    def f(:
    --- broken/test_import.py
    import not_installed
    --- broken/test_exits.py
    raise SystemExit(0)
    --- broken/test_skipped.py
    import pytest
    pytest.importorskip("not_installed")
    --- broken/test_fine.py
    def test_fine(): pass
    --- broken/inner/conftest.py
    import not_installed
    --- broken/inner/test_inner.py
    def test_inner(): pass
    --- stuck/test_on_import.py
    import shop
    shop.spin(1)
    --- stuck/test_other.py
    def test_other(): pass
    --- tests/check_unusual.py
    def test_unusual(): pass
    --- guide.md
    >>> 1 + 1
    3
'''
TOTAL, PRICES = "tests/test_shop.py::test_total", "tests/test_shop.py::test_prices"


OTHER_PYTHONS = [pytest.param(f"python-{v}", marks=pytest.mark.slow) for v in ("3.8", "3.13")]


@pytest.fixture(scope="module", params=["own", *OTHER_PYTHONS])
def shop(request, start_shared, bare_python):
    python = bare_python if request.param == "own" else TOOLS / request.param / "bin" / "python"
    if not python.exists():
        missing(f"{request.param} is not installed")
    driver = start_shared(PROJECT, python=python)
    versions = {"python-3.8": (3, 8), "python-3.13": (3, 13)}
    assert driver.sandbox.python_version == versions.get(request.param, sys.version_info[:2])
    return driver


def short(report):
    return {node_id.rpartition("::")[2]: ending for node_id, ending in endings(report).items()}


@pytest.mark.slow
def test_a_failure_has_values_frames_places_and_bounded_output(shop):
    result = shop.run(TOTAL).results[TOTAL]
    (frame,) = result.failure.frames
    assert result.failure.comparison == Comparison("==", "-7", "7")
    assert (frame.path, frame.line, frame.in_project) == ("tests/test_shop.py", 5, True)
    assert frame.source == "assert total(basket) == 7"
    assert frame.values == {"basket": "<Basket prices=[3, 4]>"}
    assert result.place == Place("tests/test_shop.py", 3)
    assert result.fixtures == (Place("tests/conftest.py", 4),)
    assert result.output.startswith("start") and result.output.endswith("end")
    assert len(result.output) <= 4000 and not result.lines


@pytest.mark.slow
def test_identical_runs_say_the_same(shop):
    first, second = (shop.run(TOTAL, cold=cold, trace=True) for cold in (False, True))
    for field in ("failure", "output", "calls", "lines"):
        assert getattr(first.results[TOTAL], field) == getattr(second.results[TOTAL], field)
    assert first.output == second.output


def test_a_trace_has_each_tests_own_lines_and_last_calls(shop):
    report = shop.run("tests/test_shop.py", trace=True)
    assert report.results[TOTAL].lines["shop.py"] == {3, 10, 11, 12, 13}
    assert report.results[PRICES].lines["shop.py"] == {3}
    assert report.import_lines["shop.py"] >= {1, 5, 15, 22}
    called = Call("shop.py", 5, "total", {"basket": "<Basket prices=[3, 4]>"}, "-7")
    assert report.results[TOTAL].calls[-1] == called
    assert not report.results[PRICES].calls


def test_a_watch_records_values_before_the_line_runs(shop):
    watched = shop.run(TOTAL, watch=Watch("shop.py", 12, ("amount", "nope"))).watched
    assert [values["amount"] for values in watched] == ["0", "-3"]
    assert "NameError" in watched[0]["nope"]
    assert shop.run(TOTAL, watch=Watch("shop.py", 13)).watched[0]["price"] == "4"


def test_every_parameter_id_selects_exactly_its_case(shop):
    listing = shop.run("tests/test_ids.py", collect_only=True)
    assert len(listing.collected) == 8 and not listing.results
    for chosen in (listing.collected[::2], listing.collected[1::2]):
        assert endings(shop.run(*chosen)) == dict.fromkeys(chosen, "passed")


def test_an_entry_that_selects_nothing_spares_the_others(shop):
    unknown = ("tests/test_shop.py::test_nope", "tests/nope.py")
    report = shop.run(*unknown, PRICES, "tests/test_ids.py::test_slow")
    assert short(report) == {"test_prices": "passed", "test_slow": "passed"}
    assert report.unmatched == unknown
    assert shop.run("tests/nope.py").unmatched == ("tests/nope.py",)


def test_first_orders_the_suite_and_adds_to_it(shop):
    first = (PRICES, "tests/check_unusual.py", "odd/test_endless.py::test_after")
    collected = shop.run(first=first, collect_only=True).collected
    assert collected[:3] == (PRICES, "tests/check_unusual.py::test_unusual", first[2])
    assert len(collected) == 12


@pytest.mark.slow
def test_a_budget_or_a_failure_limit_stops_the_run(shop):
    for limit in ({"budget_seconds": 0}, {"max_failures": 1}):
        report = shop.run(first=(TOTAL,), **limit)
        assert (report.ending, list(report.results)) == ("stopped", [TOTAL])
        assert len(report.collected) == 10


def test_each_kind_of_test_has_its_outcome(shop):
    report = shop.run("odd/test_kinds.py")
    assert short(report) == {
        "test_setup": "KeyError",
        "test_teardown": "OSError",
        "test_unknown_fixture": "FixtureLookupError",
        "test_skip": "skipped",
        "test_exit": "SystemExit",
        "test_xfail": "xfailed",
        "test_xpass": "xpassed",
        "test_equal": "AssertionError",
        "test_subtests": "AssertionError",
        "test_good_subtests": "passed",
        "test_async": "ValueError",
    }
    failures = {result.node_id.rpartition("::")[2]: result.failure for result in report.failed}
    assert [failures[name].phase for name in ("test_setup", "test_teardown")] == [
        "setup",
        "teardown",
    ]
    assert failures["test_equal"].comparison == Comparison("==", "[1]", "[2]")
    assert "'nothing' not found" in failures["test_unknown_fixture"].message


def test_doctests_need_no_option(shop):
    report = shop.run("shop.py::shop.total", "guide.md::guide.md", trace=True)
    assert set(endings(report).values()) == {"DocTestFailure"} and len(report.results) == 2
    result = report.results["shop.py::shop.total"]
    assert result.failure.comparison == Comparison("==", "-7", "7")
    assert (result.failure.frames[0].path, result.failure.frames[0].line) == ("shop.py", 7)
    assert 12 in result.lines["shop.py"]
    fixed = {"shop.py": shop.sandbox.snapshot["shop.py"].replace(b"-=", b"+=")}
    assert shop.run("shop.py::shop.total", patch=fixed).passed("shop.py::shop.total")


def test_hangs_and_crashes_are_failures_and_later_tests_still_run(shop):
    names = ("spin", "descend", "crash", "stuck_in_c", "after")
    tests = [f"odd/test_endless.py::test_{name}" for name in names]
    report = shop.run(*tests, trace=True, test_cpu_seconds=0.25)
    spin, descend, crash, stuck, _ = report.results.values()
    expected = ["Timeout", "RecursionError", "Crash", "Timeout", "passed"]
    assert (report.ending, list(endings(report).values())) == ("finished", expected)
    assert [frame.function for frame in spin.failure.frames] == ["test_spin", "spin"]
    assert {16, 18} <= spin.lines["shop.py"] and "n" in spin.failure.frames[-1].values
    assert descend.failure.frames[-1].function == "descend" and len(descend.failure.frames) < 30
    assert 23 in descend.lines["shop.py"]
    assert "SIGSEGV" in crash.failure.message and crash.failure.frames[-1].line == 6
    assert stuck.failure.frames[-1].function == "test_stuck_in_c"


@pytest.mark.slow
def test_cases_after_one_that_hung_get_the_shorter_limit(shop):
    report = shop.run(
        "odd/test_endless.py::test_sleep", test_seconds=0.8, repeat_timeout_seconds=0.05
    )
    assert list(endings(report).values()) == ["Timeout", "Timeout"]
    assert report.failed[0].output.strip() == "waiting"


def test_a_file_that_cannot_be_collected_fails_alone(shop):
    report = shop.run("broken")
    assert endings(report) == {
        "broken/inner/conftest.py": "ModuleNotFoundError",
        "broken/test_exits.py": "SystemExit",
        "broken/test_import.py": "ModuleNotFoundError",
        "broken/test_skipped.py": "skipped",
        "broken/test_syntax.py": "SyntaxError",
        "broken/test_fine.py::test_fine": "passed",
    }
    assert {result.failure.phase for result in report.failed} == {"collect"}
    place = report.results["broken/test_syntax.py"].failure.frames[-1]
    assert (place.path, place.line) == ("half_written.py", 2)


def test_a_node_id_in_such_a_file_reports_the_file(shop):
    report = shop.run(
        "broken/test_import.py::test_x", "broken/inner/test_inner.py::test_inner", PRICES
    )
    failed = {result.node_id for result in report.failed}
    assert failed == {"broken/test_import.py", "broken/inner/conftest.py"}
    assert report.passed(PRICES) and not report.unmatched
    mended = shop.run("broken/inner/conftest.py", patch={"broken/inner/conftest.py": b""})
    assert short(mended) == {"test_inner": "passed"}


@pytest.mark.slow
def test_a_hang_on_import_is_a_failure_of_that_file(shop):
    files = ("stuck/test_on_import.py", "stuck/test_other.py")
    shop.run(*files, patch={files[0]: b"def test_it(): pass"})
    report = shop.run(*files, test_cpu_seconds=0.1)
    assert short(report) == {files[0]: "Timeout", "test_other": "passed"}
    assert report.failed[0].failure.frames[-1].function == "spin"


def test_a_run_can_delete_files_and_note_the_lines_of_chosen_ones(start):
    driver = start(
        """
        --- old/gone.py
        --- calc.py
        def sign(n):
            if n < 0:
                return -1
            return 1
        --- test_calc.py
        import importlib.util
        from calc import sign

        def test_sign():
            assert sign(2) == 1 and not importlib.util.find_spec("old")
        """
    )
    report = driver.run(patch={"old/gone.py": None}, as_user=True, cover=("calc.py",))
    assert report.passed("test_calc.py::test_sign")
    assert report.covered == {"calc.py": {1, 2, 4}}
    assert driver.output("import old.gone; print('back')") == "back"


ELSEWHERE = {
    "work.py": b"""import asyncio
def in_fork():
    return 1
def in_subprocess():
    return 2
async def slow(n):
    await asyncio.sleep(0)
    return n
async def fails():
    try:
        await slow(1)
        raise KeyError
    finally:
        await asyncio.sleep(0)
def unused():
    return 3
""",
    "test_work.py": b"""import asyncio, os, subprocess, sys, work
def test_it():
    if not os.fork():
        os._exit(work.in_fork())
    os.wait()
    subprocess.run([sys.executable, "-c", "import work; work.in_subprocess()"])
    asyncio.run(work.fails())
""",
}


def test_lines_and_calls_are_followed_into_processes_and_coroutines(shop):
    bodies = {3, 5, 7, 8, 12, 14}
    [result] = shop.run("test_work.py", patch=ELSEWHERE, trace=True).failed
    assert bodies <= result.lines["work.py"] and 16 not in result.lines["work.py"]
    assert [(call.function, call.result) for call in result.calls] == [
        ("slow", "1"),
        ("fails", None),
    ]
    covered = shop.run("test_work.py", patch=ELSEWHERE, as_user=True, cover=("work.py",)).covered
    assert (
        set(covered) == {"work.py"}
        and bodies <= covered["work.py"]
        and 16 not in covered["work.py"]
    )
