"""How soon `verify` rejects a patch that breaks a test somewhere in a very long suite.

    python -m benchmarks.agent_regressions CHECKOUT PATCHES.jsonl --python PATH [ID ...]

CHECKOUT is a scratch clone, which is moved from commit to commit. Each row of PATCHES has an `id`,
a `commit` and a `patch`. Nothing is stored between the rows. The targets are that none is verified,
and that 90% are rejected within two minutes, in a median under 30 s.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.command import REFLEXION
from tests.support.git import git

SECONDS = 120


def judge(root, row, python):
    git(root, "checkout", "-qf", row["commit"])
    git(root, "clean", "-fdq")
    subprocess.run(["git", "apply"], cwd=root, input=row["patch"], text=True, check=True)
    command = [*REFLEXION, "verify", "--json", "--python", python, "--timeout", str(SECONDS)]
    with tempfile.TemporaryDirectory() as cache:
        started = time.monotonic()
        done = subprocess.run(
            command, cwd=root, env=os.environ | {"XDG_CACHE_HOME": cache}, capture_output=True
        )
        return json.loads(done.stdout), time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("patches", type=Path)
    parser.add_argument("ids", nargs="*")
    parser.add_argument("--python", required=True)
    options = parser.parse_intermixed_args()
    rows = [json.loads(line) for line in options.patches.read_text().splitlines()]
    times, rejected = [], 0
    for row in (row for row in rows if not options.ids or row["id"] in options.ids):
        outcome, seconds = judge(options.checkout, row, options.python)
        print(
            f"{row['id']}  {outcome['status']}  {seconds:.0f} s  {outcome['reason'][:150]}",
            flush=True,
        )
        times.append(seconds)
        rejected += outcome["status"] == "rejected"
    print(f"{rejected} of {len(times)} rejected, in a median of {statistics.median(times):.0f} s")


if __name__ == "__main__":
    main()
