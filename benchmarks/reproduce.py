"""Whether every real bug reproduces under every back end, and its true fix passes.

    python -m benchmarks.reproduce FOLDER [--isolation NAME ...] [--match TEXT] [--suite]

With --suite the whole traced suite must also fail in exactly the recorded tests.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from threading import Event
from time import perf_counter

from benchmarks.realbugs import load
from reflexion_sandbox.request import RunRequest, SandboxOptions
from reflexion_sandbox.sandbox import Sandbox
from tests.support.projects import write_project

NEVER = Event()


def true_fix(bug, snapshot):
    paths = [line[6:].split("\t")[0] for line in bug.diff.splitlines() if line[:6] == "+++ b/"]
    with tempfile.TemporaryDirectory() as folder:
        root = write_project(Path(folder), {path: snapshot[path] for path in paths})
        subprocess.run(["git", "apply"], input=bug.diff.encode(), cwd=root, check=True)
        return {path: (root / path).read_bytes() for path in paths}


def objection(bug, sandbox, whole_suite):
    """None if all is as recorded."""
    sandbox.sync({}, NEVER)
    wanted = set(bug.failing_tests)
    before = sandbox.run(RunRequest(bug.failing_tests, trace=True, test_seconds=10), NEVER)
    if {result.node_id for result in before.failed} != wanted or before.bypassed:
        return f"does not reproduce: {before.problem or before.bypassed or before.unmatched}"
    fix = true_fix(bug, sandbox.snapshot)
    for cold in (False, True):
        after = sandbox.run(RunRequest(bug.failing_tests, fix, cold=cold), NEVER)
        if not all(map(after.passed, wanted)) or not after.loaded:
            return f"the true fix is not proved ({'cold' if cold else 'warm'})"
    if whole_suite:
        suite = sandbox.run(RunRequest(trace=True, test_seconds=120), NEVER)
        failed = {result.node_id for result in suite.failed} - set(bug.already_failing)
        if failed != wanted or suite.ending != "finished":
            return f"the suite differs: {suite.problem or sorted(failed ^ wanted)[:5]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--isolation", nargs="+", default=["bubblewrap", "landlock", "process"])
    parser.add_argument("--match", nargs="+", default=[""])
    parser.add_argument("--suite", action="store_true")
    arguments = parser.parse_args()
    bugs = [bug for bug in load(arguments.folder) if any(t in bug.id for t in arguments.match)]
    failures = 0
    for isolation in arguments.isolation:
        seconds, good = [], 0
        for bug in bugs:
            started = perf_counter()
            sandbox = Sandbox(bug.root, SandboxOptions(isolation=isolation))
            try:
                problem = objection(bug, sandbox, arguments.suite)
            finally:
                sandbox.close()
            seconds.append(perf_counter() - started)
            good += problem is None
            if problem:
                print(f"  {bug.id}: {problem}", flush=True)
        failures += len(bugs) - good
        print(f"{isolation:11} {good}/{len(bugs)}  median {median(seconds):.1f} s", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
