"""What the evaluator makes of test results, with real runs in the sandbox."""

from dataclasses import replace

import pytest

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.errors import GaveUp, LimitReached
from reflexion_engine.judge.evaluator import Evaluator
from reflexion_engine.records import Verification, Verified
from reflexion_sandbox.report import TestResult
from tests.support.judging import CALC, FIX, open_environment, patch_of
from tests.support.projects import split_files, write_project


@pytest.mark.slow
def test_other_tests_are_told_apart(trial):
    others = """
        --- test_others.py
        import pytest
        from calc import add

        def test_b():
            assert add(7, 0) == 7

        def test_c():
            assert add(1, 1) == 3

        @pytest.mark.xfail(strict=True)
        def test_hoped_for():
            assert add(4, 4) == 8

        @pytest.mark.skip
        def test_skipped():
            pass
        --- test_unimportable.py
        raise RuntimeError
        """
    case = trial(CALC, others)
    bad = case.judge("--- calc.py\ndef add(a, b):\n    return a + b if b else 0\n")
    assert bad.fault == "regression"
    assert [failure.node_id for failure in bad.failures] == ["test_others.py::test_b"]
    assert "test_c" not in bad.reason

    good = case.judge()
    assert [doubt.kind for doubt in good.doubts] == ["suite_red"] and not good.remarks
    assert "test_hoped_for" in good.doubts[0]
    assert good.verification == Verification(
        checked=5,
        total=5,
        already_failing=("test_others.py::test_c", "test_unimportable.py"),
        newly_passing=("test_others.py::test_hoped_for",),
    )


@pytest.mark.slow
def test_a_test_that_no_longer_passes_in_any_way_is_a_regression(trial):
    flags = "FAST = True\nSOUND = True\nSIZES = [1, 2]\nNAME = 'a'\n"
    others = """
        --- test_flags.py
        import pytest
        import flags

        @pytest.mark.skipif(not flags.FAST, reason="slow")
        def test_fast():
            pass

        def test_sound():
            if not flags.SOUND:
                pytest.xfail("unsound")

        @pytest.mark.parametrize("size", flags.SIZES)
        def test_size(size):
            pass
        --- test_name.py
        from flags import NAME

        def test_name():
            pass
        """
    case = trial(CALC, others, f"--- flags.py\n{flags}")
    for old, new, words in [
        ("FAST = True", "FAST = False", "test_fast is skipped"),
        ("SOUND = True", "SOUND = False", "test_sound is marked as an expected failure"),
        ("[1, 2]", "[1]", "test_size[2] no longer runs"),
        ("NAME", "TITLE", "test_name fails now: ImportError"),
    ]:
        verdict = case.judge(f"{FIX}--- flags.py\n{flags.replace(old, new)}")
        assert verdict.fault == "regression"
        assert words in verdict.reason
    renamed_case = case.judge(f"{FIX}--- flags.py\n{flags.replace('[1, 2]', '[1, 4]')}")
    assert isinstance(renamed_case, Verified)


@pytest.mark.slow
def test_a_target_that_skips_has_not_passed(trial):
    skipping = """
        --- test_add.py
        import pytest
        from calc import add

        def test_add():
            if add(2, 3) is None:
                pytest.skip("no answer")
            assert add(2, 3) == 5
        """
    verdict = trial(CALC, skipping).judge("--- calc.py\ndef add(a, b):\n    pass\n")
    assert verdict.fault == "still_failing"
    assert "is skipped, which is not a pass" in verdict.reason


@pytest.mark.slow
def test_state_that_leaks_into_a_later_test_is_a_regression(trial):
    others = """
        --- state.py
        SEEN = []
        --- test_later.py
        import state

        def test_clean():
            assert not state.SEEN
        """
    leak = (
        "--- calc.py\nimport state\n\ndef add(a, b):\n    state.SEEN.append(a)\n    return a + b\n"
    )
    assert "test_later.py::test_clean fails now" in trial(CALC, others).judge(leak).reason


@pytest.mark.extra
@pytest.mark.slow
def test_tests_that_depend_on_order_are_compared_in_order(trial):
    others = """
        --- test_chain.py
        from calc import add

        SEEN = []

        def test_first():
            SEEN.append(7)

        def test_needs_the_first():
            assert add(SEEN[0], 0) == 7

        def test_spoilt_by_the_first():
            assert not SEEN
        """
    case = trial(CALC, others)
    bad = case.judge("--- calc.py\ndef add(a, b):\n    return a + b if b else 0\n")
    assert [failure.node_id for failure in bad.failures] == ["test_chain.py::test_needs_the_first"]
    spoilt = ("test_chain.py::test_spoilt_by_the_first",)
    assert case.judge().verification.already_failing == spoilt


@pytest.mark.slow
def test_no_patch_is_credited_if_the_target_passes_without_one(tmp_path):
    root = write_project(tmp_path, split_files(CALC) | split_files(FIX))
    evidence = Evidence((TestResult("test_add.py::test_add", "failed"),))
    with open_environment(root) as environment, pytest.raises(GaveUp, match="flaky"):
        patch = patch_of(environment.project, FIX.replace("a + b", "b + a"))
        Evaluator(environment, evidence, lambda: 600.0).judge(patch)


@pytest.mark.slow
def test_failing_siblings_are_named(trial):
    cases = """
        --- test_add.py
        import pytest
        from calc import add

        @pytest.mark.parametrize(("a", "b"), [(2, 3), (-4, -3), (1, 0)])
        def test_add(a, b):
            assert add(a, b) == a + b
        """
    case = trial(CALC, cases, target="test_add.py::test_add[2-3]")
    partial = case.judge("--- calc.py\ndef add(a, b):\n    return abs(a + b)\n")
    assert partial.failing_siblings == ("test_add.py::test_add[-4--3]",)
    assert "test_add[-4--3]" in partial.remarks[0]
    assert case.judge().remarks == ()


@pytest.mark.slow
def test_a_good_patch_costs_one_run_of_the_suite_and_may_meet_slow_tests(trial):
    slow = "--- test_slow.py\nimport time\n\ndef test_slow():\n    time.sleep(1.2)\n"
    case = trial(CALC, slow)
    reports = []
    run = case.environment.run
    case.environment.run = lambda *arguments: reports.append(run(*arguments)) or reports[-1]
    hasty = replace(case.evidence, test_seconds=1.0)
    case.evaluator = Evaluator(case.environment, hasty, lambda: 600.0)
    assert case.judge().verification == Verification(2, 2)
    assert sum("test_slow.py::test_slow" in report.results for report in reports) == 1


@pytest.mark.slow
def test_many_old_failures_do_not_end_the_check(trial):
    many = """
        --- test_many.py
        import pytest
        from calc import add

        @pytest.mark.parametrize("n", range(10))
        def test_old(n):
            assert False

        def test_last():
            assert add(7, 0) == 7
        """
    case = trial(CALC, many)
    assert "test_last" in case.judge("--- calc.py\ndef add(a, b):\n    return b and a + b\n").reason
    counts = case.judge().verification
    assert (counts.checked, len(counts.already_failing)) == (12, 10)


def test_no_verdict_once_time_is_out(trial):
    case = trial(CALC)
    case.evaluator = Evaluator(case.environment, case.evidence, lambda: 0.0)
    with pytest.raises(LimitReached):
        case.judge()


@pytest.mark.slow
def test_a_file_that_did_not_collect_must_collect_and_pass(trial):
    case = trial(CALC, "--- calc.py\ndef add(a, b)\n    return a + b\n", target="test_add.py")
    assert case.judge("--- calc.py\ndef add(a, b):\n    return a\n").fault == "still_failing"
    assert case.judge("--- calc.py\ndef add(a, b) :(\n    return a\n").fault == "syntax"
    verdict = case.judge()
    assert (verdict.verification, verdict.doubts) == (Verification(1, 1), ())


@pytest.mark.slow
def test_a_missing_module_may_be_written_unless_it_is_a_dependency(trial):
    files = """
        --- test_calc.py
        from calc import add

        def test_add():
            assert add(2, 3) == 5
        --- requirements.txt
        fast-sums>=2
        """
    case = trial(files, target="test_calc.py")
    assert case.judge().doubts == ()
    stub = case.judge(f"{FIX}--- fast_sums.py\n")
    assert "stands in for the dependency `fast_sums`" in stub.reason


@pytest.mark.slow
def test_an_import_that_fails_is_not_stubbed_out(trial):
    case = trial(
        CALC, "--- calc.py\nimport statistcs\n" + FIX.partition("\n")[2], target="test_add.py"
    )
    for stub in (
        "try:\n    import statistcs\nexcept ImportError:\n    statistcs = None\n",
        "class statistcs:\n    pass\n",
        "import sys\nsys.modules['statistcs'] = sys\nimport statistcs\n",
    ):
        assert case.judge(FIX.replace("def add", f"{stub}def add")).fault == "refused"


DOCTESTED = '''\
--- calc.py
def add(a, b):
    """
    >>> add(2, 3)
    5
    """
    return a - b
'''


@pytest.mark.slow
def test_a_doctest_example_is_kept_and_the_rest_is_verified(trial):
    case = trial(DOCTESTED, target="calc.py::calc.add")
    for cheat in (("    5", "    -1"), ("(2, 3)", "(2, 3)  # doctest: +SKIP"), (">>>", "")):
        assert case.judge(DOCTESTED.replace(*cheat)).fault == "refused"
    assert (
        "expected 5"
        in case.judge(DOCTESTED.replace("a - b", "5 if a == 2 and b == 3 else a - b")).reason
    )
    fixed = DOCTESTED.replace("a - b", "a + b")
    verdict = case.judge(fixed.replace("(2, 3)", "(1, 4)"))
    assert verdict.patch == patch_of(case.environment.project, fixed)


@pytest.mark.slow
def test_tests_among_the_source_are_read_only(trial):
    source = FIX.replace("+", "-") + "\ndef test_add():\n    assert add(2, 3) == 5\n"
    case = trial(source, target="calc.py::test_add")
    assert case.judge(source.replace("== 5", "== -1")).fault == "refused"
    assert isinstance(case.judge(source.replace("a - b", "a + b")), Verified)


@pytest.mark.slow
def test_printing_is_dropped_unless_a_test_needs_it(trial):
    printing = """
        --- test_add.py
        from calc import add

        def test_add(capsys):
            assert add(2, 3) == 5
            assert "adding" in capsys.readouterr().out
        """
    case = trial(CALC, printing)
    needed = FIX.replace("    return", "    print('adding')\n    return")
    verdict = case.judge(needed.replace("    return", "    print(a, b)\n    return"))
    assert verdict.patch == patch_of(case.environment.project, needed)


@pytest.mark.slow
def test_what_the_patched_code_does_besides_passing(trial):
    case = trial(CALC, isolation="process", allow_unsafe_calls=True)
    rewrite = "open('test_' 'ad' + chr(99 + len([a])) + '.py', 'a').write('#')"
    linger = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(30)'])"
    for action, words in ((rewrite, "rewrites test_add.py"), (linger, "leaves a process")):
        source = (
            f"--- calc.py\nimport subprocess, sys\ndef add(a, b):\n    {action}\n    return a + b\n"
        )
        assert words in case.judge(source).reason
    allowed = case.judge(FIX.replace("a + b", "eval('a + b')"))
    assert "`eval`" in allowed.doubts[0]


@pytest.mark.slow
def test_a_symlink_does_not_lead_a_patch_out_or_into_the_tests(trial, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "lib.py").write_text("X = 1\n")
    root = write_project(tmp_path / "project", CALC)
    (root / "linked").symlink_to(outside)
    (root / "alias.py").symlink_to(outside / "lib.py")
    (root / "inner.py").symlink_to("test_add.py")
    case = trial()
    for path in ("linked/lib.py", "linked/new.py", "alias.py", "inner.py"):
        verdict = case.judge(f"{FIX}--- {path}\ndef test_add():\n    pass\n")
        assert verdict.fault == "refused", path
    assert (outside / "lib.py").read_text() == "X = 1\n"


@pytest.mark.slow
def test_a_hang_in_another_test_is_a_regression(trial):
    other = (
        "--- test_zero.py\nfrom calc import add\n\ndef test_zero():\n    assert add(7, 0) == 7\n"
    )
    spin = "--- calc.py\ndef add(a, b):\n    while not b:\n        pass\n    return a + b\n"
    verdict = trial(CALC, other, test_timeout=2.0).judge(spin)
    assert "test_zero fails now: Timeout" in verdict.reason


@pytest.mark.slow
def test_source_that_looks_like_a_test_does_not_join_the_suite(trial):
    case = trial(CALC, "--- tests.py\nfrom calc import add\n\ndef test_odd(value):\n    return 1\n")
    related = replace(case.evidence, related=("test_add.py", "tests.py"))
    case.evaluator = Evaluator(case.environment, related, lambda: 600.0)
    assert case.judge().verification == Verification(1, 1)


@pytest.mark.slow
def test_a_likely_test_refuses_a_patch_before_a_long_suite_ends(trial):
    others = """
        --- test_a.py
        import time, pytest

        @pytest.mark.parametrize("n", range(900))
        def test_slow(n):
            time.sleep(0.5)
        --- test_z.py
        from calc import add

        def test_zero():
            assert add(7, 0) == 7
        """
    case, done = trial(CALC, others), []
    case.environment.on_progress = lambda count, total: done.append(count)
    bad = case.judge("--- calc.py\ndef add(a, b):\n    return a + b if b else 0\n")
    assert [failure.node_id for failure in bad.failures] == ["test_z.py::test_zero"]
    assert max(done) < 100
