"""Which Python is chosen, and which isolation."""

import os
import sys
from pathlib import Path

import pytest

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.interpreter import find_interpreter
from reflexion_sandbox.isolation.choice import choose_backend
from reflexion_sandbox.request import SandboxOptions
from tests.sandbox.driver import CALC, site_packages


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Puts a shell script on an otherwise empty PATH."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(name, raising=False)

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


def chosen(root, **options):
    return find_interpreter(root, SandboxOptions(**options)).path


def test_each_source_outranks_those_before_it(
    project, programs, make_environment, tmp_path, monkeypatch
):
    root = project(CALC)
    assert chosen(root) == Path(sys.executable)
    behind_shim = make_environment(tmp_path / "pyenv")
    programs("python", f'exec {behind_shim} "$@"')
    assert chosen(root) == behind_shim
    for tool, marker in (("pipenv", "Pipfile"), ("poetry", "poetry.lock")):
        python = make_environment(tmp_path / tool)
        programs(tool, f"echo {python.parent.parent}")
        (root / marker).touch()
        assert chosen(root) == python
    for variable in ("CONDA_PREFIX", "VIRTUAL_ENV"):
        python = make_environment(tmp_path / variable)
        monkeypatch.setenv(variable, str(python.parent.parent))
        assert chosen(root) == python
    for name in ("unusual-name", ".venv"):
        python = make_environment(root / name)
        assert chosen(root) == python
    assert chosen(root, python=behind_shim) == behind_shim
    assert chosen(root, python=Path("unusual-name")) == root / "unusual-name" / "bin" / "python"


def test_in_a_monorepo_the_nearest_environment_with_pytest_wins(
    project, programs, make_environment
):
    root = project({"apps/a/tests/x": b"", "apps/b/x": b"", ".git/HEAD": b""})
    make_environment(root / ".venv", with_pytest=False)
    first = make_environment(root / "apps" / "a" / ".venv")
    assert chosen(root) == first
    second = make_environment(root / "apps" / "b" / ".venv")
    assert chosen(root, near=root / "apps" / "a" / "tests") == first
    assert chosen(root, near=Path("apps/b")) == second


def test_a_member_uses_its_workspaces_environment(project, programs, make_environment):
    top = project({"packages/a/pyproject.toml": b"", "uv.lock": b""})
    python = make_environment(top / ".venv")
    assert chosen(top / "packages" / "a") == python


def test_a_project_environment_without_pytest_is_an_error(project, programs, make_environment):
    root = project(CALC)
    python = make_environment(root / ".venv", with_pytest=False)
    with pytest.raises(SandboxError, match=f"pytest is not installed for {python}"):
        chosen(root)
    (site_packages(python) / "pytest-6.2.5.dist-info").mkdir()
    with pytest.raises(SandboxError, match=r"has pytest 6\.2\.5\. Upgrade"):
        chosen(root)


@pytest.mark.parametrize("name", ["absent", "calc.py"])
def test_a_setting_that_names_no_python_is_an_error(project, name):
    with pytest.raises(SandboxError, match="is not a Python interpreter"):
        chosen(project(CALC), python=Path(name))


def test_a_projects_own_executable_runs_only_in_the_sandbox(
    start, project, make_environment, tmp_path, working_backends
):
    if working_backends == ["process"]:
        pytest.skip("no isolation works here")
    root, canary = project(CALC), tmp_path / "canary"
    python = make_environment(root / ".venv")
    python.unlink()
    python.write_text(f"#!/bin/sh\ntouch {canary}\necho broken >&2\nexit 1\n")
    python.chmod(0o755)
    with pytest.raises(SandboxError, match=r"could not start pytest under \w+: broken\."):
        start(root, python=None).run()
    assert not canary.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_bubblewrap_that_fails_or_contains_nothing_is_passed_over(programs, working_backends):
    programs("bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1")
    with pytest.raises(SandboxError, match=r"uid map: Permission denied\. Install"):
        choose_backend("bubblewrap")
    programs("bwrap", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    assert choose_backend("auto")[0].name == next(n for n in working_backends if n != "bubblewrap")


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_auto_falls_back_to_process_with_a_warning(programs, monkeypatch):
    monkeypatch.setattr(sys, "executable", os.devnull)  # Landlock's launcher cannot start.
    backend, (warning,) = choose_backend("auto")
    assert (backend.name, backend.contained) == ("process", False)
    assert "without isolation" in warning and "bwrap is not on PATH" in warning
    assert choose_backend("process")[1] == ()


def test_a_back_end_that_is_asked_for_and_missing_is_an_error():
    with pytest.raises(SandboxError, match="it needs"):
        choose_backend("landlock" if sys.platform == "darwin" else "seatbelt")
    with pytest.raises(SandboxError, match="no isolation named 'docker'"):
        choose_backend("docker")
