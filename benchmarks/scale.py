"""How the sandbox, the diagnosis and the verdict grow, with the true fix scripted.

    python -m benchmarks.scale [--lines 50000] [--cases 20000] [--tests 50000]

Each should take at most 5 plain pytest runs plus 10 s, and ten times the size should cost at most
twelve times the time and the memory. The command's own process should stay under 300 MB.
`search_scale` measures the same projects with no model.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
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


def many_tests(count):
    """A hundred test functions to a file, and one that fails."""
    test = "def test_{0}():\n    assert total({0}, 0) == {0}\n"
    files = {
        f"test_{first}.py": "from app import total\n"
        + "".join(map(test.format, range(first, first + 100)))
        for first in range(0, count, 100)
    }
    return files | many_cases(2)


def cost(command, root):
    """The exit status, the seconds, and the peak megabytes of the command's own process."""
    started, kilobytes = time.monotonic(), 0
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=root, **quiet) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            kilobytes = max([kilobytes, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
    return process.returncode, time.monotonic() - started, kilobytes / 1024


def measure(root, files):
    """The seconds and the megabytes of `fix`, and of `verify` on that fix."""
    write_project(root, {path: text.encode() for path, text in files.items()})
    git = ["git", "-c", "user.name=scale", "-c", "user.email=scale@localhost"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *step], cwd=root, check=True)
    _, plain, _ = cost([sys.executable, "-B", "-m", "pytest", "-qp", "no:cacheprovider"], root)
    print(f"{root.name}: pytest {plain:.1f} s; limit {5 * plain + 10:.0f} s", flush=True)
    figures = {}
    with ScriptedServer([REPLY]) as model:
        fix = ["fix", "test_app.py", "--apply", "--no-search", *model.flags]
        for command in (fix, ["verify"]):
            code, seconds, memory = cost([*REFLEXION, *command, "--no-cache"], root)
            print(f"  {command[0]} exits {code} in {seconds:.1f} s, {memory:.0f} MB", flush=True)
            figures[command[0]] = seconds, memory
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=50_000, help="0 skips this one")
    parser.add_argument("--cases", type=int, default=20_000, help="0 skips this one")
    parser.add_argument("--tests", type=int, default=50_000, help="0 skips this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OPENAI_API_KEY"] = "scripted"
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        sizes = {huge_module: options.lines, many_cases: options.cases, many_tests: options.tests}
        for make, size in sizes.items():
            if size:
                small, large = (
                    measure(Path(folder, f"{make.__name__}_{n}"), make(n))
                    for n in (size // 10, size)
                )
                for name, (seconds, memory) in large.items():
                    growth = seconds / small[name][0], memory / small[name][1]
                    print(f"{name}: time x{growth[0]:.1f}, memory x{growth[1]:.1f}")


if __name__ == "__main__":
    main()
