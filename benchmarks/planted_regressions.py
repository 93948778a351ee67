"""With a record of an earlier run, how soon is a regression found in a long suite?

    python -m benchmarks.planted_regressions [--python PATH]

The project is generated, and its tests sleep. Each regression reaches its test in another way, and
no test names the code that it runs. If that Python has pytest-testmon, it gets the same changes.
The target is a tenth of the suite's time.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.agent_changes import make, write
from tests.support.command import REFLEXION
from tests.support.git import git

PARTS, CASES, SECONDS_A_CASE = 40, 10, 0.3
LOADER = """\
import importlib, json, pathlib, subprocess, sys

def price(number):
    return importlib.import_module(f"app.part_{number}").Till().price()

def rate(number):
    return json.loads(pathlib.Path(f"app/rate_{number}.json").read_text())

def printed(number):
    return int(subprocess.check_output([sys.executable, "-m", f"app.tool_{number}"]))
"""
PART = "class Till:\n    FEE = 1\n\n    def price(self):\n        return 10 + self.FEE\n"
TESTS = """\
import time, pytest
from app import loader

NUMBER = {number}

@pytest.mark.parametrize("case", range({cases}))
def test_slow(case):
    time.sleep({seconds})

def test_part():
    assert loader.price(NUMBER) == 11
    assert loader.rate(NUMBER) == 5
    assert loader.printed(NUMBER) == 7
"""
REGRESSIONS = {
    "a function": ("app/part_37.py", "10 +", "20 +"),
    "a class constant": ("app/part_36.py", "FEE = 1", "FEE = 2"),
    "a data file": ("app/rate_35.json", "5", "6"),
    "a subprocess": ("app/tool_34.py", "return 7", "return 8"),
}


def generate(root):
    files = {"app/__init__.py": "", "app/loader.py": LOADER, ".gitignore": ".testmondata*\n"}
    for number in range(PARTS):
        files[f"app/part_{number}.py"] = PART
        files[f"app/rate_{number}.json"] = "5"
        files[f"app/tool_{number}.py"] = "def main():\n    return 7\n\nprint(main())\n"
        files[f"test_{chr(97 + number // 10)}{number % 10}.py"] = TESTS.format(
            number=number, cases=CASES, seconds=SECONDS_A_CASE
        )
    write(root, files)
    for command in ("init -q", "add -A", "commit -qm start"):
        git(root, *command.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    python = parser.parse_args().python
    has_testmon = not subprocess.run(
        [python, "-c", "import testmon"], capture_output=True
    ).returncode
    verify = [*REFLEXION, "verify", "--python", python]
    testmon = [python, "-B", "-m", "pytest", "-p", "no:cacheprovider", "--testmon"]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")

        def timed(command):
            started, variables = time.monotonic(), os.environ | {"XDG_CACHE_HOME": folder}
            done = subprocess.run(command, cwd=root, env=variables, capture_output=True)
            return done.returncode, time.monotonic() - started

        generate(root)
        _, suite = timed(testmon if has_testmon else testmon[:-1])
        for file in root.glob(".testmondata*"):
            shutil.copy(file, folder)
        make(root, [("README.md", "", "Words\n")])
        status, seconds = timed(verify)
        print(f"the suite takes {suite:.0f} s, and verify {seconds:.0f} s (exit {status})")
        for name, edit in REGRESSIONS.items():
            git(root, "checkout", "-q", ".")
            make(root, [edit])
            for file in Path(folder).glob(".testmondata*"):
                shutil.copy(file, root)
            for tool, command in [("verify", verify), *[("testmon", testmon)] * has_testmon]:
                status, seconds = timed(command)
                said = "found" if status == 1 else "MISSED"
                print(
                    f"{name:18}{tool:9}{said:7}{seconds:6.1f} s, {seconds / suite:.2f} suites",
                    flush=True,
                )


if __name__ == "__main__":
    main()
