"""The contract once more without privileges, when the suite itself runs as root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.programs import TOOLS, missing

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
TESTS = (
    "tests/sandbox/test_contract.py",
    "tests/sandbox/test_services.py::test_each_run_starts_from_the_prepared_state",
)
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def python_for_nobody():
    for python in (sys.executable, TOOLS / "python-3.13" / "bin" / "python"):
        try:
            if subprocess.run([python, "-c", "import pytest"], cwd="/", **NOBODY).returncode == 0:
                return python
        except OSError:
            continue
    return missing("no Python with pytest is readable by an ordinary user")


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="already an ordinary user")
def test_the_contract_holds_for_an_ordinary_user():
    python = python_for_nobody()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("sandbox", "tests/sandbox", "tests/support"):
            shutil.copytree(REPOSITORY / part, folder / part)
        for path in (folder, *folder.rglob("*")):
            os.chown(path, NOBODY["user"], NOBODY["group"])
        shutil.copy(REPOSITORY / "tests" / "conftest.py", folder / "tests")
        variables = {
            k: v for k, v in os.environ.items() if k.startswith(("PATH", "REFLEXION_TEST"))
        }
        variables |= {"HOME": name, "PYTHONPATH": f"{folder}:{folder / 'sandbox'}"}
        arguments = ["-q", "--import-mode=importlib", "-p", "no:randomly", f"--basetemp={name}/t"]
        done = subprocess.run(
            [python, "-m", "pytest", *arguments, *TESTS],
            cwd=folder,
            env=variables,
            capture_output=True,
            text=True,
            **NOBODY,
        )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
