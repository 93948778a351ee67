"""How the sandbox, the diagnosis and the verdict grow, with the true fix scripted.

    python -m benchmarks.scale [--lines 50000] [--cases 20000]

Each should take at most 5 plain pytest runs plus 10 s, and ten times the size should cost at most
twelve times the time and the memory. `search_scale` measures the same projects with no model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.search_scale import huge_module, many_cases
from tests.support.command import REFLEXION
from tests.support.projects import write_project
from tests.support.scripted_server import ScriptedServer

REPLY = """```diff
--- a/app.py
+++ b/app.py
@@
-    return price - fee
+    return price + fee
```"""


def cost(command, root):
    """The exit status, the seconds, and the megabytes of the command's own process."""
    started = time.monotonic()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=root, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), time.monotonic() - started, usage.ru_maxrss / 1024


def measure(root, files):
    write_project(root, {path: text.encode() for path, text in files.items()})
    _, plain, _ = cost([sys.executable, "-B", "-m", "pytest", "-qp", "no:cacheprovider"], root)
    with ScriptedServer([REPLY]) as model:
        command = [*REFLEXION, "fix", "--no-search", "--no-cache", *model.flags]
        code, seconds, memory = cost(command, root)
    print(
        f"{root.name}: {'NOT fixed' if code else 'fixed'} in {seconds:.1f} s with {memory:.0f} MB; "
        f"pytest {plain:.1f} s; limit {5 * plain + 10:.0f} s",
        flush=True,
    )
    return seconds, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=50_000, help="0 skips this one")
    parser.add_argument("--cases", type=int, default=20_000, help="0 skips this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPENAI_API_KEY"] = "scripted"
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        for make, size in ((huge_module, options.lines), (many_cases, options.cases)):
            if size:
                small, large = (
                    measure(Path(folder, f"{make.__name__}_{n}"), make(n))
                    for n in (size // 10, size)
                )
                print(f"time x{large[0] / small[0]:.1f}, memory x{large[1] / small[1]:.1f}")


if __name__ == "__main__":
    main()
