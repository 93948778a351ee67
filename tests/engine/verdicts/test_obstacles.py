"""Tests that meet the sandbox prove nothing, and blind edits meet nothing real."""

import socket
import subprocess

import pytest

from reflexion_engine.diagnose.blind import why_no_search
from reflexion_engine.diagnose.reproduce import reproduce
from reflexion_engine.diagnose.surroundings import environment_fault
from reflexion_engine.errors import CannotRun
from reflexion_sandbox.isolation.choice import probe_all
from reflexion_sandbox.request import RunRequest
from tests.support.judging import CALC, FIX, open_environment
from tests.support.programs import missing

ASKING = """
    --- .env
    FEE=5
    --- config.py
    import functools, os
    TOKEN = os.environ.get("TILL_TOKEN")
    FEE = 4

    @functools.cache
    def has_dotenv():
        return os.path.exists(".env")
    --- test_asks.py
    import ctypes, os, pathlib, socket, struct, subprocess, sys, pytest
    from unittest import mock
    import config

    needs_token = pytest.mark.skipif("TILL_TOKEN" not in os.environ, reason="no till")

    @needs_token
    def test_skipped():
        pass

    def test_green_but_asks():
        assert config.has_dotenv() in (True, False) and dict(os.environ)

    def test_dotenv():
        assert config.has_dotenv()

    def test_variable():
        assert os.getenv("TILL_TOKEN")

    def test_variable_at_import():
        assert config.TOKEN

    def test_variable_in_a_copy():
        assert dict(os.environ)["TILL_TOKEN"]

    def test_variable_in_a_child():
        subprocess.run([sys.executable, "-c", "import config; assert config.TOKEN"], check=True)

    def test_home():
        assert pathlib.Path.home().joinpath(".tillrc").is_file()

    def test_git():
        subprocess.run(["git", "rev-parse"], check=True)

    def test_service():
        socket.create_connection(("127.0.0.1", PORT))

    def test_service_from_c():
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!HI8x", PORT, 0x7F000001)
        c = ctypes.CDLL(None)
        assert c.connect(c.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address, 16) == 0

    def test_plain_bug():
        assert config.FEE == 5

    def test_plain_missing_for_everyone():
        assert os.getenv("NOBODYS_TOKEN") or os.path.exists("nothing.txt")

    def test_plain_own_variable(monkeypatch):
        monkeypatch.delenv("TILL_TOKEN", raising=False)
        assert os.getenv("TILL_TOKEN")

    def test_plain_mocked_refusal():
        mock.Mock(side_effect=ConnectionRefusedError(111, "Connection refused"))()

    def test_plain_port_closed_on_purpose():
        with socket.create_server(("127.0.0.1", 0)) as closed:
            address = closed.getsockname()
        socket.create_connection(address)
    """


@pytest.fixture
def service():
    """Its port, and a function that says how many connections it has had."""
    with socket.create_server(("127.0.0.1", 0), backlog=200) as listener:
        listener.setblocking(False)

        def connections():
            count = 0
            while True:
                try:
                    listener.accept()[0].close()
                except BlockingIOError:
                    return count
                count += 1

        yield listener.getsockname()[1], connections


def need(isolation):
    if isolation not in [probe.name for probe in probe_all() if probe.works]:
        missing(f"{isolation} does not work here")
    return isolation


def test_each_obstacle_is_named_with_its_cure(project, tmp_path, service, monkeypatch):
    root = project(ASKING.replace("PORT", str(service[0])))
    subprocess.run(["git", "init", "-q", root.parent], check=True)  # Its own would be shown.
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.tillrc").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TILL_TOKEN", "x")
    monkeypatch.setattr("reflexion_engine.diagnose.obstacles.INQUIRY_SECONDS", 60)
    with open_environment(root, isolation=need("bubblewrap")) as environment:
        failures = reproduce(environment, ()).failures
        faults = {r.node_id[19:]: environment_fault(environment, r) or "" for r in failures}
        with pytest.raises(CannotRun, match=r"test_skipped is skipped.*pass_env"):
            reproduce(environment, ["test_asks.py::test_skipped"])
    cures = {
        "dotenv": "include_dotenv = true",
        "variable": 'pass_env = ["TILL_TOKEN"]',
        "home": f'expose_paths = ["{tmp_path}/home/.tillrc"]',
        "git": f'expose_paths = ["{root.parent}/.git"]',
        "service": "allow_network = true",
    }
    assert len(faults) == 14
    for name, fault in faults.items():
        kind = name.partition("_")[0]
        assert not fault if kind == "plain" else cures[kind] in fault, name


@pytest.mark.slow
def test_other_tests_that_are_hindered_are_unchecked(trial, monkeypatch):
    monkeypatch.setenv("TILL_TOKEN", "x")
    others = """
        --- test_till.py
        import os, pytest

        @pytest.mark.skipif("TILL_TOKEN" not in os.environ, reason="no till")
        def test_skips():
            pass

        def test_fails():
            os.environ["TILL_TOKEN"]

        @pytest.mark.skip
        def test_skips_for_everyone():
            pass

        def test_fails_for_everyone():
            assert False
        """
    verdict = trial(CALC, others).judge()
    found = verdict.verification
    assert set(found.unchecked) == {"test_till.py::test_skips", "test_till.py::test_fails"}
    assert found.already_failing == ("test_till.py::test_fails_for_everyone",)
    assert [doubt.kind for doubt in verdict.doubts] == ["unchecked"]
    assert "pass_env" in verdict.doubts[0]


def test_a_target_that_meets_the_sandbox_once_its_bug_is_mended_stops_the_run(trial, monkeypatch):
    monkeypatch.setenv("TILL_TOKEN", "x")
    case = trial(CALC + "    assert __import__('os').environ['TILL_TOKEN']\n")
    with pytest.raises(CannotRun, match="pass_env"):
        case.judge()


def test_a_helper_and_data_that_the_test_uses_are_read_only(trial):
    files = """
        --- sums.json
        5
        --- aids.py
        def same(got, wanted):
            assert got == wanted
        --- test_add.py
        import pathlib
        from aids import same
        from calc import add

        def test_add():
            same(add(2, 3), int(next(pathlib.Path().glob("*.json")).read_text()))
        """
    case = trial(CALC, files)
    assert "sums.json is test data" in case.judge("--- sums.json\n-1\n").reason
    assert "only the tests use" in case.judge("--- aids.py\ndef same(got, wanted): pass\n").reason
    assert {suspect.file for suspect in case.evidence.suspects} == {"calc.py"}
    assert case.judge().verification.data_files == ("sums.json",)


@pytest.mark.slow
@pytest.mark.parametrize(
    "isolation",
    ["bubblewrap", *(pytest.param(n, marks=pytest.mark.slow) for n in ("landlock", "process"))],
)
def test_a_blind_edit_never_reaches_a_granted_service(trial, service, isolation):
    port, connections = service
    others = f"""
        --- test_store.py
        import socket
        from calc import add

        def test_stores_a_sum():
            if add(1, 0) == 1 and add(1, 1):
                socket.create_connection(("127.0.0.1", {port})).close()

        def test_needs_the_service():
            socket.create_connection(("127.0.0.1", {port})).close()
            assert False
        """
    case = trial(CALC, others, isolation=need(isolation), allow_network=True)
    environment = case.environment
    assert why_no_search(environment, case.evidence) is None
    connections()
    blind = RunRequest(("test_store.py",), blind=True)
    assert len(environment.run(blind, case.patch(FIX)).failed) == 2 and connections() == 0

    verdict = case.judge(blind=True)
    assert verdict.verification.unchecked == ("test_store.py::test_stores_a_sum",)
    assert "nobody has read" in verdict.doubts[0]
    needy = case.evidence_for("test_store.py::test_needs_the_service")
    assert "skipped" in why_no_search(environment, needy)


def test_with_no_isolation_a_blind_edit_is_fenced_in(project, tmp_path):
    outside = tmp_path / "outside.db"
    outside.write_text("kept")
    actions = {
        "write": "open(OUT, 'w')",
        "delete": "os.remove(OUT)",
        "move": "os.rename(OUT, 'here')",
        "link": "os.symlink(OUT, 'link'); open('link', 'w')",
        "database": "sqlite3.connect(OUT)",
        "process": "subprocess.run(['true'])",
        "spawn": "multiprocessing.get_context('spawn').Process().start()",
        "socket": "socket.socket().bind(('127.0.0.1', 0))",
        "c": "ctypes.CDLL(None).getpid",
        "own_files": "open('mine', 'w'); (tmp_path / 'x').mkdir(); shutil.rmtree(tmp_path)",
        "own_loop": "asyncio.run(asyncio.sleep(0)); sqlite3.connect(':memory:')",
    }
    text = "import asyncio, ctypes, multiprocessing, os, shutil, socket, sqlite3, subprocess\n"
    text += f"OUT = {str(outside)!r}\n"
    text += "".join(f"def test_{name}(tmp_path): {code}\n" for name, code in actions.items())
    with open_environment(project({"test_it.py": text.encode()}), isolation="process") as sandbox:
        results = sandbox.run(RunRequest(blind=True)).results.values()
    endings = [result.failure.exception if result.failure else "passed" for result in results]
    assert endings == ["PermissionError"] * 9 + ["passed"] * 2
    assert outside.read_text() == "kept"
