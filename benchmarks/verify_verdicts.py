"""Do the verdicts of `verify` agree with plain pytest, on seeded random changes?

python -m benchmarks.verify_verdicts [--cases 1000] [--first-seed 0]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.random_changes import cases_of

CHANGES_A_PROJECT = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    counts = Counter()
    for seed in range(options.first_seed, options.first_seed + options.cases // CHANGES_A_PROJECT):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder
            for case in cases_of(seed, Path(folder, "shop"), CHANGES_A_PROJECT):
                kind = "honest" if case.is_honest else "other"
                counts[f"{kind} green" if case.is_green else "red", case.outcome.status] += 1
                if case.mistake:
                    counts["mistakes", ""] += 1
                    print(case.mistake)
        print(f"seed {seed}: {dict(sorted(counts.items()))}", flush=True)
    return bool(counts["mistakes", ""])


if __name__ == "__main__":
    sys.exit(main())
