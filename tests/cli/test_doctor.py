import pytest

from reflexion_server import __version__
from tests.support.command import reflexion
from tests.support.samples import STATS
from tests.support.scripted_server import HttpError, ScriptedServer


@pytest.mark.slow
def test_a_sound_set_up_is_described_with_each_settings_source(project, monkeypatch):
    root = project(f"{STATS}--- pyproject.toml\n[tool.reflexion]\nmax-trials = 2\n")
    monkeypatch.setenv("REFLEXION_LANGUAGE", "Chinese")
    with ScriptedServer(["OK"]) as server:
        done = reflexion("doctor", *server.flags, cwd=root)
    assert done.returncode == 0, done.stdout
    assert "collects 2 tests" in done.stdout
    assert f"{server.model} answers" in done.stdout
    assert f"max_trials = 2  ({root / 'pyproject.toml'})" in done.stdout
    assert 'language = "Chinese"  (REFLEXION_LANGUAGE)' in done.stdout
    assert "mean" not in server.prompts[0]


@pytest.mark.slow
def test_every_fault_is_listed_with_its_remedy(project):
    with ScriptedServer([HttpError(401)]) as server:
        done = reflexion("doctor", "--python", "nonesuch", *server.flags, cwd=project(STATS))
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == 2
    assert "`python` setting" in failures[0]
    assert "API_KEY" in failures[1]


def test_version_and_help(tmp_path):
    assert reflexion("--version", cwd=tmp_path).stdout == f"reflexion {__version__}\n"
    assert "examples:" in reflexion("fix", "--help", cwd=tmp_path).stdout


@pytest.mark.slow
def test_tests_that_the_sandbox_hinders_are_listed_with_the_cure(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "secret")
    test = b"import os\ndef test_pay(): os.environ['SHOP_TOKEN']\ndef test_bug(): assert 0\n"
    report = reflexion("doctor", cwd=project({"test_shop.py": test})).stdout
    (line,) = (line for line in report.splitlines() if "Sandbox" in line)
    assert "test_pay needs" in line and 'pass_env = ["SHOP_TOKEN"]' in line
    assert "test_bug" not in line


@pytest.mark.slow
def test_it_fails_if_no_test_file_loads_although_doctests_do(project):
    root = project(
        {
            "pytest.ini": b"[pytest]\naddopts = --doctest-modules\n",
            "shop.py": b'""">>> 1\n1\n"""\n',
            "test_broken.py": b"oops\n",
        }
    )
    assert reflexion("doctor", cwd=root).returncode == 2
    (root / "test_sound.py").write_text("def test_it(): pass\n")
    done = reflexion("doctor", cwd=root)
    assert done.returncode == 0 and "test_broken.py does not load" in done.stdout
