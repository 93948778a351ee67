"""Do the evaluator's verdicts agree with plain pytest, on seeded random projects?

python -m benchmarks.verdicts [--cases 1000] [--first-seed 0]
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from reflexion_engine.records import Verified
from tests.support.random_projects import cases_of

PATCHES_A_PROJECT = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    counts = Counter()
    for seed in range(options.first_seed, options.first_seed + options.cases // PATCHES_A_PROJECT):
        with tempfile.TemporaryDirectory() as folder:
            for case in cases_of(seed, Path(folder, "shop"), PATCHES_A_PROJECT):
                accepted = isinstance(case.verdict, Verified)
                said = "refused" if not accepted else "doubted" if case.verdict.doubts else "clean"
                counts[f"{'good' if case.is_good else 'bad'} and {said}"] += 1
                if case.mistake:
                    counts["mistakes"] += 1
                    print(case.mistake)
        print(f"seed {seed}: {dict(sorted(counts.items()))}", flush=True)
    return bool(counts["mistakes"])


if __name__ == "__main__":
    sys.exit(main())
