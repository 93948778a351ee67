"""A one-operator bug in a huge module, and under a test with very many cases.

    python -m benchmarks.search_scale [--lines 50000] [--cases 20000]

Each should take at most 5 plain pytest runs plus 10 s.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command import fix_json
from tests.support.projects import write_project

FAULTY = "def total(price, fee):\n    return price - fee\n"


def huge_module(lines):
    filler = [
        f"def step_{n}(a, b):\n    c = a * {n}\n    return c + b\n" for n in range(lines // 5)
    ]
    filler.insert(len(filler) // 2, FAULTY)
    test = "def test_total():\n    assert total(200, 15) == 215\n    assert total(80, 25) == 105\n"
    return {"app.py": "\n\n".join(filler), "test_app.py": f"from app import total\n\n\n{test}"}


def many_cases(cases):
    """Every hundredth case has a fee, and fails."""
    test = (
        "import pytest\n\nfrom app import total\n\n\n"
        f"@pytest.mark.parametrize('price', range({cases}))\n"
        "def test_total(price):\n"
        "    fee = 0 if price % 100 else 15\n"
        "    assert total(price, fee) == price + fee\n"
    )
    return {"app.py": FAULTY, "test_app.py": test}


def measure(root, files):
    write_project(root, {path: text.encode() for path, text in files.items()})
    started = time.monotonic()
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    subprocess.run(command, cwd=root, capture_output=True, check=False)
    plain = time.monotonic() - started
    status = fix_json(root, "--no-cache", "--model", "none")["status"]
    seconds = time.monotonic() - started - plain
    print(
        f"{root.name}: {status} in {seconds:.1f} s; "
        f"pytest {plain:.1f} s; limit {5 * plain + 10:.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=50_000, help="0 skips this one")
    parser.add_argument("--cases", type=int, default=20_000, help="0 skips this one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        for make, size in ((huge_module, options.lines), (many_cases, options.cases)):
            if size:
                measure(Path(folder) / make.__name__, make(size))


if __name__ == "__main__":
    main()
