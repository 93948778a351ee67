"""Does `why` name the test that pollutes another, and how soon, beside detect-test-pollution?

    python -m benchmarks.polluters CASES

Each line of CASES has a checkout, its Python, its folder or file of tests and a polluted test, with
tabs between them. That Python needs detect-test-pollution. An answer is right if, by plain pytest
in a copy, the test passes alone and fails after the tests that were named.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command import REFLEXION


def in_a_copy(checkout, *command):
    """The finished command and its seconds. Tests get a home and a project that they may spoil."""
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(checkout, Path(folder, "project"), symlinks=True)
        variables = os.environ | {"HOME": folder, "XDG_CACHE_HOME": f"{checkout}.cache"}
        started = time.monotonic()
        done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
        return done, time.monotonic() - started


def is_right(checkout, python, victim, earlier):
    def passes(*before):
        files = [f"--deselect={name}" for name in before if "::" not in name]
        done, _ = in_a_copy(checkout, python, "-m", "pytest", "-rp", *before, victim, *files)
        return f"PASSED {victim}" in done.stdout.splitlines()

    return bool(earlier) and passes() and not passes(*earlier)


def by_why(checkout, python, tests, victim):
    done, seconds = in_a_copy(checkout, *REFLEXION, "why", "--json", "--python", python, victim)
    outcome = json.loads(done.stdout)
    causes = [cause for cause in outcome["causes"] if cause["kind"] == "polluted"]
    print("   ", *(cause["text"] for cause in outcome["causes"]), outcome["reason"] or "")
    return causes[0]["tests"] if causes else [], seconds


def by_detect_test_pollution(checkout, python, tests, victim):
    program = Path(python).with_name("detect-test-pollution")
    done, seconds = in_a_copy(checkout, program, "--failing-test", victim, "--tests", tests)
    return re.findall(r"the polluting test is: (.+)", done.stdout), seconds


def main():
    cases = [line.split("\t") for line in Path(sys.argv[1]).read_text().splitlines()]
    rows = {by_why: [], by_detect_test_pollution: []}
    for checkout, python, tests, victim in cases:
        print(Path(checkout).name, victim)
        for tool, results in rows.items():
            earlier, seconds = tool(checkout, python, tests, victim)
            results.append((is_right(checkout, python, victim, earlier), seconds))
            print(f"    {tool.__name__}: {results[-1][0]}, {seconds:.1f} s", flush=True)
    for tool, results in rows.items():
        right, seconds = (sum(column) for column in zip(*results, strict=True))
        print(f"{tool.__name__}: {right} of {len(cases)} right, in {seconds:.0f} s")


if __name__ == "__main__":
    main()
