"""What throwaway services add to a warm run, beside the same project without them.

    python -m benchmarks.services [--rounds N]

It needs PostgreSQL, Redis and bubblewrap. The projects take turns, so that all meet the same load.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from threading import Event

from reflexion_sandbox.request import RunRequest, SandboxOptions
from reflexion_sandbox.sandbox import Sandbox
from tests.support.projects import write_project

NEVER = Event()
PREPARE = 'prepare = [["python", "migrate.py"]]\n'
SETTINGS = {
    "no services": "",
    "Redis": 'services = [{ kind = "redis" }]',
    "PostgreSQL": PREPARE + 'services = [{ kind = "postgres" }]',
    "both": PREPARE + 'services = [{ kind = "postgres" }, { kind = "redis" }]',
}
FILES = {
    "migrate.py": b"""
import psycopg
with psycopg.connect(user="postgres") as db:
    for number in range(50):
        db.execute(f"create table t{number} (id serial primary key, name text unique)")
""",
    "test_nothing.py": b"def test_nothing():\n    assert True\n",
}


def seconds_of_a_run(sandbox):
    report = sandbox.run(RunRequest(as_user=True), NEVER)
    assert report.passed("test_nothing.py::test_nothing"), report.problem
    return report.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        sandboxes = {}
        for name, lines in SETTINGS.items():
            files = FILES | {"pyproject.toml": f"[tool.reflexion]\n{lines}\n".encode()}
            root = write_project(Path(folder, name), files)
            sandbox = Sandbox(root, SandboxOptions(python=Path(sys.executable)))
            sandboxes[name] = stack.enter_context(closing(sandbox))
            sandbox.sync({}, NEVER)
        first = {name: seconds_of_a_run(sandbox) for name, sandbox in sandboxes.items()}
        turns = [{n: seconds_of_a_run(s) for n, s in sandboxes.items()} for _ in range(rounds)]
    warm = {name: median(turn[name] for turn in turns) for name in SETTINGS}
    plain = warm["no services"]
    print("| Services | First run | Warm run | Added | Ratio |\n|---|---|---|---|---|")
    for name, seconds in warm.items():
        figures = f"{first[name]:.2f} s | {seconds:.2f} s | {seconds - plain:.2f} s"
        print(f"| {name} | {figures} | {seconds / plain:.2f} |")


if __name__ == "__main__":
    main()
