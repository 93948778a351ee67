"""Does the evaluator accept the maintainers' own fixes, and without warnings?

python -m benchmarks.true_fixes FOLDER [ID ...]
"""

import argparse
import sys
import time

from benchmarks.realbugs import load
from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.records import Rejected
from tests.support.judging import evaluator_for, open_environment

MOST_WARNED = 2


def judge(bug, suite_seconds):
    """The verdict on the bug's diff, read as a model's reply would be, and its seconds."""
    with open_environment(
        bug.root, python=str(bug.python), suite_seconds=suite_seconds
    ) as environment:
        evaluator = evaluator_for(environment, *bug.failing_tests)
        patch = read_edits(bug.diff, environment.project, [])
        started = time.monotonic()
        verdict = patch if isinstance(patch, Rejected) else evaluator.judge(patch)
        return verdict, time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("ids", nargs="*")
    parser.add_argument("--suite-seconds", type=float, default=120, help="raise on a busy machine")
    options = parser.parse_args()
    bugs = [bug for bug in load(options.folder) if not options.ids or bug.id in options.ids]
    verified = warned = 0
    for bug in bugs:
        verdict, seconds = judge(bug, options.suite_seconds)
        if isinstance(verdict, Rejected):
            print(f"{bug.id:38} REJECTED  {verdict.reason}", flush=True)
            continue
        warnings, counts = verdict.doubts + verdict.remarks, verdict.verification
        verified += 1
        warned += bool(warnings)
        print(
            f"{bug.id:38} verified  {counts.checked:5}/{counts.total:<5} {seconds:5.1f} s  "
            f"{len(counts.already_failing)} failing before, {len(counts.flaky)} flaky, "
            f"{len(verdict.behaviour)} rows",
            *(f"\n    {warning}" for warning in warnings),
            flush=True,
        )
    print(f"{verified} of {len(bugs)} verified, {warned} with a warning")
    return verified < len(bugs) or warned > MOST_WARNED


if __name__ == "__main__":
    sys.exit(main())
