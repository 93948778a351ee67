"""What does the behaviour table cost on the maintainers' own fixes, and what does it show?

python -m benchmarks.behaviour_on_real_bugs FOLDER [--show] [ID ...]
"""

import argparse
import statistics
import sys
import time

from benchmarks.realbugs import load
from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.judge.behaviour import compare_behaviour
from tests.support.judging import evidence_for, open_environment

MOST_DOUBTED = 2
MEDIAN_SECONDS = 1.0
WORST_SECONDS = 5.0


def compare(bug):
    with open_environment(bug.root, python=str(bug.python)) as environment:
        evidence = evidence_for(environment, *bug.failing_tests)
        patch = read_edits(bug.diff, environment.project, [])
        environment.run(evidence.target_request(), patch)  # As the checks before it do.
        started = time.monotonic()
        return compare_behaviour(environment, evidence, patch), time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--show", action="store_true", help="print each table")
    parser.add_argument("ids", nargs="*")
    options = parser.parse_intermixed_args()
    bugs = [bug for bug in load(options.folder) if not options.ids or bug.id in options.ids]
    tables, times = [], []
    for bug in bugs:
        table, seconds = compare(bug)
        tables.append(table)
        times.append(seconds)
        print(f"{bug.id:38} {len(table.rows)} rows {seconds:5.2f} s  {table.note}", flush=True)
        for row in table.rows if options.show else ():
            print(f"  {'t' if row.tested else ' '} {row.call}: {row.before} -> {row.after}")
        for doubt in table.doubts:
            print(f"  ? {doubt.kind} at {doubt.file}:{doubt.line}: {doubt}")
    doubted, median = sum(bool(table.doubts) for table in tables), statistics.median(times)
    untested = sum(any(not row.tested for row in table.rows) for table in tables)
    print(
        f"{sum(bool(table.rows) for table in tables)} of {len(bugs)} have a table, {untested} with "
        f"an untested call, {doubted} a doubt. Median {median:.2f} s, worst {max(times):.2f} s."
    )
    return doubted > MOST_DOUBTED or median > MEDIAN_SECONDS or max(times) > WORST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
