"""The shipped hook under real pre-commit.

Installing all our dependencies takes minutes, so the hook's repository is a stand-in whose package
borrows this environment. pre-commit makes and activates the hook's own environment as usual.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.checkouts import (
    BROKEN_SHOP,
    SHOP,
    TEST,
    checkout,
    environment,
    git,
    shop_in,
    write,
)
from tests.support.programs import missing

pytestmark = pytest.mark.slow

BORROWING = {
    "borrowed.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n",
    "hook-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: hook\nVersion: 1\n",
    "hook-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "hook-1.dist-info/RECORD": "",
    "hook-1.dist-info/entry_points.txt": "[console_scripts]\nreflexion=reflexion_server.cli:main\n",
}
BUILDING = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend="ready"\nbackend-path=["."]',
    "ready.py": "import os, shutil\ndef build_wheel(folder, *_, **__):\n"
    "    return os.path.basename(shutil.copy('hook-1-py3-none-any.whl', folder))\n",
}


@pytest.fixture(scope="module")
def hook_repository(tmp_path_factory):
    if not importlib.util.find_spec("pre_commit"):
        missing("pre-commit is not installed")
    folder = tmp_path_factory.mktemp("hook")
    shutil.copy(Path(__file__).parents[2] / ".pre-commit-hooks.yaml", folder)
    with zipfile.ZipFile(folder / "hook-1-py3-none-any.whl", "w") as wheel:
        for name, text in BORROWING.items():
            wheel.writestr(name, text)
    return checkout(folder, BUILDING)


@pytest.fixture
def guarded(hook_repository, tmp_path, tmp_path_factory, monkeypatch):
    """Makes a checkout with the hook installed, whose test needs the user's environment."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.getbasetemp() / "pre-commit"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(shutil.which("git")).parent), os.defpath]))
    monkeypatch.delenv("VIRTUAL_ENV")

    def make(folder):
        revision = git(hook_repository, "rev-parse", "HEAD").stdout.strip()
        hooks = [
            {"repo": str(hook_repository), "rev": revision, "hooks": [{"id": "reflexion-verify"}]}
        ]
        files = shop_in(folder) | {f"{folder}/test_shop.py": "import only_here\n" + TEST}
        top = checkout(tmp_path / "top", files | {".pre-commit-config.yaml": str({"repos": hooks})})
        subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=top, check=True)
        return top

    return make


def commit(top, *arguments):
    done = git(top, "commit", "-m", "next", *arguments, check=False)
    return done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("folder", "place"), [(".", "top/.venv"), (".", "outside"), ("backend", "top/backend/.venv")]
)
def test_tests_run_in_the_users_environment(guarded, tmp_path, monkeypatch, folder, place):
    top = guarded(folder)
    write(environment(tmp_path / place), {"only_here.py": ""})
    if place == "outside":
        monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / place))
        monkeypatch.setenv("PATH", str(tmp_path / place / "bin"), prepend=os.pathsep)
    write(top / folder, {"shop.py": BROKEN_SHOP})
    is_made, said = commit(top, "-a")
    assert not is_made and "Rejected" in said and "test_sale" in said, said
    write(top / folder, {"shop.py": SHOP + "# Harmless.\n", "test_unfinished.py": "assert False\n"})
    is_made, said = commit(top, "-a")
    assert is_made and "Verified" in said, said


def test_the_hooks_own_environment_is_never_the_fallback(guarded, tmp_path, monkeypatch):
    top = guarded(".")
    for name in ("python", "python3", "pytest"):
        write(tmp_path, {f"broken/{name}": "#!/bin/sh\nexit 1\n"})
        (tmp_path / "broken" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "broken"), prepend=os.pathsep)
    write(top, {"shop.py": BROKEN_SHOP})
    is_made, said = commit(top, "-a")
    assert not is_made and "No Python that can run the tests" in said, said
