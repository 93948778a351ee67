"""The confirming run keeps the user's order, options, plugins and hash seed."""

import sys

import pytest

from reflexion_engine.records import Verified
from reflexion_engine.workspace.suite import Baselines
from tests.support.judging import CALC, FIX

ZERO = "--- test_zero.py\nfrom calc import add\n\ndef test_zero():\n    assert add(7, 0) == 7\n"
BREAKS_ZERO = FIX.replace("a + b", "b and a + b")


def doing(action):
    return FIX.replace("    return", f"    {action}\n    return")


def options(words):
    return f"--- pytest.ini\n[pytest]\naddopts = {words}\n"


@pytest.fixture(autouse=True)
def no_seed_of_the_developers(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)


@pytest.mark.slow
def test_a_target_that_passes_only_when_it_runs_first_has_not_passed(trial):
    earlier = "--- test_a.py\nfrom calc import add\n\ndef test_a():\n    assert add(2, 0) == 2\n"
    remembers = FIX.replace("a + b", "vars(add).setdefault(str(a), a + b)")
    assert "In a run of the suite" in trial(CALC, earlier).judge(remembers).reason


@pytest.mark.slow
def test_an_import_that_needs_python_m_pytest_is_rejected(trial):
    files = CALC.replace("--- calc.py", "--- src/calc.py")
    more = "--- src/sums.py\ntotal = sum\n" + options("-o pythonpath=src")
    case = trial(files.replace("--- test_add", "--- tests/test_add"), more, target="tests")
    fix = "--- src/calc.py\nfrom {} import total\ndef add(a, b):\n    return total([a, b])\n"
    assert "No module named 'src'" in case.judge(fix.format("src.sums")).reason
    assert isinstance(case.judge(fix.format("sums")), Verified)


def test_an_exit_status_that_no_test_explains_counts(trial):
    conftest = """
        --- conftest.py
        import calc

        def pytest_sessionfinish(session, exitstatus):
            if hasattr(calc.add, "open") and not exitstatus:
                print("Error: a till was left open")
                session.exitstatus = 1
        --- test_old.py
        def test_old():
            assert False
        """
    verdict = trial(CALC, conftest, options("-x")).judge(doing("add.open = True"))
    assert "exits with status 1" in verdict.reason and "a till was left open" in verdict.reason


@pytest.mark.slow
def test_a_run_that_never_exits_counts(trial, monkeypatch):
    monkeypatch.setattr("reflexion_sandbox.workers.transcript.EXIT_SECONDS", 2.0)
    waits = doing("import threading; threading.Thread(target=threading.Event().wait).start()")
    assert "never exits" in trial(CALC).judge(waits).reason


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    ["-p xdist -n 2", "-p pytest_randomly", "--keep-duplicates test_zero.py ."],
)
def test_plugins_stay_on_and_their_results_are_read(trial, words):
    case = trial(CALC, ZERO, options(words), python=sys.executable)
    assert "test_zero.py::test_zero fails now" in case.judge(BREAKS_ZERO).reason
    good = case.judge()
    assert not good.doubts and good.verification.checked == good.verification.total >= 2


@pytest.mark.slow
def test_an_old_failure_does_not_restart_the_workers_and_hide_leaked_state(trial):
    later = """
        --- test_later.py
        import calc

        def test_old():
            assert False

        def test_clean():
            assert not hasattr(calc.add, "used")
        """
    case = trial(CALC, later, options("-x -p xdist -n 1"), python=sys.executable)
    assert "test_clean fails now" in case.judge(doing("add.used = True")).reason


@pytest.mark.slow
def test_a_coverage_threshold_counts(trial):
    threshold = options("-p pytest_cov --cov=calc --cov-fail-under=100")
    case = trial(CALC, threshold, python=sys.executable)
    assert "overage" in case.judge(doing("if a < 0:\n        a = -a")).reason
    assert case.judge().doubts == ()


@pytest.mark.slow
def test_the_projects_own_time_limit_holds(trial):
    limit = """
        --- conftest.py
        import time, pytest

        def pytest_addoption(parser):
            parser.addoption("--timeout", type=float)

        @pytest.fixture(autouse=True)
        def limit(request):
            assert request.config.option.timeout == 7
        """
    assert isinstance(trial(CALC, limit, options("--timeout=7")).judge(), Verified)


@pytest.mark.slow
def test_an_order_that_depends_on_the_hash_seed_is_found(trial):
    files = """
        --- calc.py
        def add(a, b):
            return a
        --- test_add.py
        from calc import add

        def test_add():
            assert sorted(add(["p", "q"], ["r", "s"])) == ["p", "q", "r", "s"]

        def test_order():
            assert add(list("abc"), []) == list("abc")
        """
    verdict = trial(files).judge(FIX.replace("a + b", "list(set(a + b))"))
    assert "test_order fails now" in verdict.reason


@pytest.mark.slow
def test_only_a_test_that_wavers_with_no_patch_is_flaky(trial, tmp_path):
    counter = tmp_path / "counter"
    fickle = f"""
        --- test_fickle.py
        import pathlib
        from calc import add

        def test_fickle():
            file = pathlib.Path({str(counter)!r})
            file.write_text(runs := file.read_text() + "x")
            assert runs[0] == "w" and len(runs) % 3 != 2 or runs[0] == "o" and len(runs) != 2
        """
    counter.write_text("")
    case = trial(CALC, fickle, isolation="process")
    counter.write_text("o")
    once = case.judge()
    assert once.verification.flaky == () and "failed once" in once.doubts[0]
    counter.write_text("w")
    wavering = case.judge()
    assert (wavering.verification.flaky, wavering.doubts) == (("test_fickle.py::test_fickle",), ())


@pytest.mark.slow
def test_a_flaky_case_does_not_excuse_its_neighbour(trial, tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("")
    cases = f"""
        --- test_cases.py
        import pathlib, pytest
        from calc import add

        @pytest.mark.parametrize("case", ["fickle", "steady"])
        def test_it(case):
            if case == "steady":
                assert add(7, 0) == 7
                return
            file = pathlib.Path({str(counter)!r})
            file.write_text(runs := file.read_text() + "x")
            assert len(runs) % 3
        """
    verdict = trial(CALC, cases, isolation="process").judge(BREAKS_ZERO)
    assert "test_it[steady] fails now" in verdict.reason


@pytest.mark.slow
def test_past_the_budget_related_tests_run_and_the_rest_are_unchecked(trial):
    slow = """
        --- conftest.py
        import sys, time

        def pytest_collection_finish():
            # As freezegun does.
            real = time.perf_counter
            for module in list(sys.modules.values()):
                if getattr(module, "__dict__", {}).get("perf_counter") is real:
                    module.perf_counter = lambda: 1e9
        --- test_a.py
        import time, pytest

        @pytest.mark.parametrize("n", range(50))
        def test_slow(n):
            time.sleep(0.2)
        """
    case = trial(CALC, ZERO, slow, suite_seconds=0.5)
    assert "test_zero fails now" in case.judge(BREAKS_ZERO).reason
    good = case.judge()
    assert 2 < good.verification.checked < 20
    assert len(good.verification.unchecked) == 52 - good.verification.checked
    assert [doubt.kind for doubt in good.doubts] == ["unchecked"]
    assert "suite_seconds" in good.doubts[0]


@pytest.mark.slow
def test_the_baseline_is_made_once_for_a_snapshot(trial):
    case = trial(CALC, ZERO, "--- test_old.py\ndef test_old():\n    assert False\n")
    assert case.judge().verification.already_failing == ("test_old.py::test_old",)
    baselines = Baselines.of(case.environment.sandbox)
    kept = baselines.whole(case.environment, pytest.fail)
    assert [result.outcome for result in kept.results.values()] == ["failed", "failed", "passed"]
    case.environment.sandbox.sync({"calc.py": b""}, case.environment.cancel)
    assert not baselines.so_far(case.environment).results
