"""The wheel and a git URL, installed outside the checkout with pip and with `uv tool`."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.lsp_client import LspClient
from tests.support.programs import need
from tests.support.samples import RIGHT, STATS, TEST_MEAN, edit
from tests.support.scripted_server import ScriptedServer

CHECKOUT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
# Taken before a test replaces the user's folders, so that uv keeps its download cache.
ENVIRONMENT = dict(os.environ)
CLASHING = f"""{STATS}
--- server.py
PORT = 80
--- engine.py
POWER = 9
--- sandbox.py
TOYS = 1
--- test_own.py
import engine, sandbox, server

def test_own():
    assert server.PORT + engine.POWER + sandbox.TOYS == 90
"""

CRASH = """Traceback (most recent call last):
  File "/srv/app/stats.py", line 8, in spread
    return max(values) - min(values)
ValueError: max() arg is an empty sequence
"""
CRASH_TEST = edit(
    "test_stats.py",
    "def test_spread():",
    "def test_no_values():\n    assert spread([]) == 0\n\n\ndef test_spread():",
)
SPREAD = "    return max(values) - min(values)"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("REFLEXION_TEST_STRICT"),
        reason="downloads packages; set REFLEXION_TEST_STRICT=1 to run it",
    ),
]


def run(*command, **environment):
    subprocess.run(list(map(str, command)), check=True, env=ENVIRONMENT | environment)


def commit(folder):
    git = [need("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=t@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        run(*git, *step)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, since it may hold uncommitted work."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("server", "engine", "sandbox"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    commit(folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--wheel", "--out-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_only_our_own_names(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    tops = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert tops == {"reflexion_server", "reflexion_engine", "reflexion_sandbox"}
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.mark.parametrize(
    ("installer", "source"), [pytest.param("pip", "wheel", marks=pytest.mark.extra), ("uv", "git")]
)
def test_an_installed_copy_does_every_job(installer, source, wheel, repository, project, tmp_path):
    what = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    pins, home = CHECKOUT / "constraints.txt", tmp_path / "installed"
    if installer == "pip":
        run(sys.executable, "-m", "venv", home)
        run(home / "bin/pip", "install", "--quiet", "--no-compile", "-c", pins, what)
    else:
        folders = {"UV_TOOL_DIR": str(home / "tools"), "UV_TOOL_BIN_DIR": str(home / "bin")}
        run(*UV, "tool", "install", "--python", sys.executable, "-c", pins, what, **folders)
    command, root = home / "bin/reflexion", project(CLASHING)
    # With no environment of its own and none on PATH, the project runs on the tool's pytest.
    bare = {"PATH": os.defpath} | {k: v for k, v in os.environ.items() if k.startswith("XDG_")}

    def job(*words, **options):
        done = subprocess.run(
            [command, *words, "--json"], cwd=root, env=bare, capture_output=True, **options
        )
        return json.loads(done.stdout)

    commit(root)
    with ScriptedServer(
        [RIGHT, CRASH_TEST, edit("stats.py", SPREAD, f"{SPREAD} if values else 0")]
    ) as server:
        flags = ["--apply", "--no-search", *server.flags]
        result = job("fix", TEST_MEAN, *flags)
        assert (result["status"], result["verification"]["checked"]) == ("fixed", 3)
        assert job("fix", "--traceback", "-", *flags, input=CRASH.encode())["status"] == "fixed"
    assert job("verify")["status"] == "verified"
    commit(root)
    (root / "sandbox.py").write_text("TOYS = 1\ndef is_full(toys):\n    return toys >= 9\n")
    (root / "test_full.py").write_text(
        "from sandbox import is_full\ndef test_full():\n    assert is_full(20) and not is_full(1)\n"
    )
    assert job("add-tests")["status"] == "added"
    (root / "server.py").write_text("PORT = 81\n")
    assert job("why")["causes"][0]["kind"] == "uncommitted"
    assert job("update-tests")["status"] == "updated"

    invoice = shutil.copytree(CHECKOUT / "examples/invoice", tmp_path / "invoice")
    with LspClient(invoice, command=[str(home / "bin/reflexion-lsp"), "serve"]) as editor:
        assert editor.fix("tests/test_totals.py", "def test_ten_items")["status"] == "fixed"
        assert ">= BULK_QUANTITY" in editor.text("invoice/totals.py")
