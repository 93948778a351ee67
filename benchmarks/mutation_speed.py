"""Mutants a second, and the time to a first survivor, beside mutmut and pytest-gremlins.

    python -m benchmarks.mutation_speed PYTHON [--functions N ...] [--rounds N]

PYTHON has pytest, mutmut and pytest-gremlins. The change is a new module, in which one function
has a test that misses a boundary. The tools take turns on fresh copies, each with its own mutants
and its default settings. Times are medians for the whole command, which for `verify` includes
all its other checks. Of the three, only mutmut shows a survivor before it ends.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.support.checkouts import checkout, write
from tests.support.command import REFLEXION

SETTINGS = """\
[tool.pytest.ini_options]
pythonpath = ["src"]
testpaths = ["tests"]

[tool.mutmut]
source_paths = ["src/"]
"""
FUNCTION = """
def fee_{n}(grams, express):
    if grams < 1:
        raise ValueError("no weight")
    fee = {n} + 3 * grams
    if express and grams > 10:
        fee += 20
    return min(fee, 500)
"""
TESTS = """
def test_fee_{n}():
    assert fees.fee_{n}(1, True) == {n} + 3
    assert fees.fee_{n}(11, False) == {n} + 33
    assert fees.fee_{n}(11, True) == {n} + 53
    assert fees.fee_{n}(900, False) == 500

def test_no_weight_{n}():
    with pytest.raises(ValueError, match="^no weight$"):
        fees.fee_{n}(0, False)
"""
BOUNDARY = """
def test_boundary_{n}():
    assert fees.fee_{n}(10, True) == {n} + 30
"""


def make_change(root, functions):
    numbers = range(2, functions + 2)
    weak = numbers[functions // 2]
    tests = (TESTS.format(n=n) + (BOUNDARY.format(n=n) if n != weak else "") for n in numbers)
    checkout(root, {"pyproject.toml": SETTINGS, "tests/test_base.py": "def test_base(): pass\n"})
    files = {
        "src/fees.py": "".join(FUNCTION.format(n=n) for n in numbers),
        "tests/test_fees.py": "import pytest\nimport fees\n" + "".join(tests),
    }
    return write(root, files)


def tools_for(python):
    """Each tool's command, and the patterns for its number of mutants and for a survivor."""
    verify = [*REFLEXION, "verify", "--python", python]
    gremlins = [python, "-m", "pytest", "--gremlins", "--gremlin-targets=src"]
    return {
        "reflexion": (verify, r"of (\d+) mutants", r"Survivor"),
        "mutmut": ([python, "-m", "mutmut", "run"], r"(\d+)/\d+ +🎉", r"🙁 [1-9]"),
        "pytest-gremlins": (gremlins, r"Gremlin (\d+)/", r"Survived: [1-9]"),
    }


def measure(root, command, mutants, survivor):
    """The number of mutants, the time to the first survivor, and the time in all."""
    private = {f"XDG_{kind}_HOME": f"{root}-{kind}" for kind in ("CONFIG", "DATA", "STATE")}
    variables = os.environ | private | {"PYTHONUNBUFFERED": "1"}
    started, first, output = time.monotonic(), None, b""
    with subprocess.Popen(
        command, cwd=root, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        while chunk := process.stdout.read1():
            output += chunk
            if first is None and re.search(survivor.encode(), output):
                first = time.monotonic() - started
    counts = [int(found) for found in re.findall(mutants.encode(), output)]
    assert counts and first, output.decode(errors="replace")[-2000:]
    return counts[-1], first, time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--functions", type=int, nargs="+", default=[1, 20])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'functions':<11}{'tool':<17}mutants  first survivor  in all  mutants a second")
    for functions in options.functions:
        runs = defaultdict(list)
        for _ in range(options.rounds):
            for name, tool in tools_for(options.python).items():
                with tempfile.TemporaryDirectory() as folder:
                    runs[name].append(measure(make_change(Path(folder, "shop"), functions), *tool))
        for name, found in runs.items():
            mutants, first, seconds = map(median, zip(*found, strict=True))
            figures = f"{mutants:7.0f}{first:14.1f} s{seconds:6.1f} s{mutants / seconds:18.1f}"
            print(f"{functions:<11}{name:<17}{figures}", flush=True)


if __name__ == "__main__":
    main()
