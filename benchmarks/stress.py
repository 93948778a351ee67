"""Rough treatment of the language server, bounded and on loopback. Linux only.

    python -m benchmarks.stress [--fixes 200] [--seed 1] [--only WORD]

Every scenario fails on a hang, a process left over, a damaged store or a changed workspace.
"""

import argparse
import signal
import tempfile
import time
from pathlib import Path

from tests.support.stress import STAGES, full_disk, kills, random_fixes, two_servers

SCRATCH_KILOBYTES = (4, 64, 256, 1024, 2048, 4096)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="a word in the name of a scenario")
    options = parser.parse_args()
    scenarios = {
        "random fixes": lambda home: random_fixes(home, options.fixes, options.seed),
        "two servers": lambda home: two_servers(home, max(options.fixes // 20, 1)),
        "SIGKILL at each stage": lambda home: kills(home, STAGES, signal.SIGKILL),
        "SIGTERM at each stage": lambda home: kills(home, STAGES, signal.SIGTERM),
        "full scratch disk": lambda home: full_disk(home, SCRATCH_KILOBYTES),
    }
    for name, scenario in scenarios.items():
        if options.only not in name:
            continue
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as home:
            tally = scenario(Path(home))
        counts = ", ".join(f"{number} {what}" for what, number in tally.most_common())
        print(f"{name:<24}{time.monotonic() - started:>5.0f} s  {counts}", flush=True)


if __name__ == "__main__":
    main()
