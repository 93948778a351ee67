"""How long `reflexion verify` takes, against a plain run of the suite.

    python -m benchmarks.verify_speed [--python PATH] [--tests N]

The suite is made up, and computes all the time in the file that is changed, which is the worst
case for recording lines. The limits are 0.5 s with nothing to run, 1.3 runs plus 3 s with a stored
baseline, and 2.3 runs plus 3 s without.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.agent_changes import make, write
from tests.support.git import git

SOURCE = """\
def step(number):
    return number * 2 if number % 3 else number


def total(limit):
    return sum(step(number) for number in range(limit))
"""
TESTS = """\
import pytest
from work import total

@pytest.mark.parametrize("case", range({}))
def test_total(case):
    assert total(200_000 + case) > case
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--tests", type=int, default=300)
    options = parser.parse_args()
    verify = [Path(sys.executable).with_name("reflexion"), "verify", "--python", options.python]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        variables = os.environ | {"XDG_CACHE_HOME": folder, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

        def seconds(command, status):
            started = time.monotonic()
            done = subprocess.run(command, cwd=root, env=variables, capture_output=True)
            assert done.returncode == status, done
            return time.monotonic() - started

        write(root, {"work.py": SOURCE, "test_work.py": TESTS.format(options.tests)})
        for command in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
            git(root, *command)
        plain = seconds([options.python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"], 0)
        print(f"plain pytest      {plain:6.2f} s")
        for name, edit, status, limit in (
            ("no change", None, 3, 0.5),
            ("no baseline", ("* 2", "* 3"), 0, 2.3 * plain + 3),
            ("already judged", None, 0, 0.5),
            ("stored baseline", ("* 3", "* 4"), 0, 1.3 * plain + 3),
        ):
            make(root, [("work.py", *edit)] if edit else [])
            taken = seconds(verify, status)
            print(f"{name:18}{taken:6.2f} s, {taken / plain:.2f} runs, limit {limit:.1f} s")


if __name__ == "__main__":
    main()
