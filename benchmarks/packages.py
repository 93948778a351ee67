"""One planted bug in each of eight real packages, with the true fix scripted.

    python -m benchmarks.packages FOLDER [NAME ...]

Each must end `fixed`, with the project's own command red before and green after. The sources are
downloaded into FOLDER once. `networkx` runs only when named: its first prompt should be out within
15 s, and its verdict within `suite_seconds` plus 30 s. One package needs PostgreSQL's `initdb` and
`pg_ctl` on PATH, and one a C compiler. A scripted model proves the wiring, not any model's skill.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tests.support.command import fix_json
from tests.support.scripted_server import ScriptedServer


@dataclass(frozen=True)
class Package:
    requirement: str
    command: str
    """The project's own, after `python`."""
    place: str
    right: str
    wrong: str
    needs: str = ""
    target: str = ""
    builds: bool = False
    uses_postgres: bool = False

    @property
    def name(self):
        return self.requirement.partition("==")[0]


UNITTEST, PYTEST = "-m unittest", "-m pytest -q"
PACKAGES = (
    Package("pyflakes==3.2.0", UNITTEST, "pyflakes/checker.py:175", "+ 1", "- 1"),
    Package("pyasn1==0.6.1", UNITTEST, "pyasn1/compat/integer.py:11", "+= 1", "-= 1"),
    Package("pycparser==2.22", UNITTEST, "pycparser/c_generator.py:50", "+=", "="),
    Package(
        "django-filter==24.3", "runtests.py", "django_filters/filters.py:434", "lte", "gte",
        needs="django==5.0.* djangorestframework==3.15.* pytz",
    ),
    Package("simplejson==3.19.3", UNITTEST, "simplejson/errors.py:9", "+ 1", "- 1", builds=True),
    Package(
        "async-lru==2.0.4", PYTEST, "async_lru/__init__.py:160", "+= 1", "+= 2",
        needs="pytest==7.4.* pytest-asyncio==0.21.* pytest-cov pytest-timeout",
    ),
    Package(
        "psycopg2-pool==1.2", UNITTEST, "psycopg2_pool/__init__.py:113", ">=", ">",
        needs="psycopg2-binary", uses_postgres=True,
    ),
    Package("toolz==1.0.0", PYTEST, "toolz/itertoolz.py:342", "-n:", "n:", needs="pytest==8.*"),
)  # fmt: skip
NETWORKX = Package(
    "networkx==3.4.2", f"{PYTEST} networkx/algorithms/tests/test_dag.py",
    "networkx/algorithms/dag.py:436", "-= 1", "-= 2", needs="pytest==8.*",
    target="networkx/algorithms/tests/test_dag.py::TestDAG::test_lexicographical_topological_sort",
)  # fmt: skip


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def fetch(package, folder):
    """The source with its own environment."""
    root, uv = folder / package.name, (sys.executable, "-m", "uv", "-q")
    if (folder / f"{package.name}.ready").exists():
        return root
    archives = f"{package.name.replace('-', '?')}-*.tar.gz"
    if not any(folder.glob(archives)):
        pip = (sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder)
        run(*pip, "--no-binary", package.name, package.requirement)
    shutil.rmtree(root, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        shutil.unpack_archive(next(folder.glob(archives)), unpacked, filter="data")
        next(Path(unpacked).iterdir()).rename(root)
    run(*uv, "venv", "-p", sys.executable, root / ".venv")
    if wanted := [*package.needs.split(), *(["-e", root] * package.builds)]:
        run(*uv, "pip", "install", "--compile-bytecode", "-p", root / ".venv", *wanted)
    (folder / f"{package.name}.ready").touch()
    return root


@contextmanager
def postgres():
    """A server of our own on loopback. Gives the variables that lead to it."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        who = {"cwd": folder}
        if os.getuid() == 0:  # It refuses to run as root.
            who["user"] = "postgres"
            shutil.chown(folder, "postgres")
        run("initdb", "-D", "data", "-U", "tester", "--auth=trust", "--no-sync", **who)
        options = f"-p {port} -h 127.0.0.1 -k ''"
        run("pg_ctl", "-D", "data", "-o", options, "-l", "log", "-w", "start", **who)
        try:
            yield {
                "PGHOST": "127.0.0.1",
                "PGPORT": str(port),
                "PGUSER": "tester",
                "PGDATABASE": "postgres",
                "REFLEXION_ALLOW_NETWORK": "true",
            }
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop", **who)


def measure(package, root, variables):
    path, _, number = package.place.partition(":")
    original = (root / path).read_bytes()
    lines = original.decode().split("\n")
    right = lines[int(number) - 1]
    wrong = lines[int(number) - 1] = right.replace(package.right, package.wrong, 1)
    above = lines[int(number) - 2]
    reply = f"```diff\n--- a/{path}\n+++ b/{path}\n@@\n {above}\n-{wrong}\n+{right}\n```\n"
    asked = []

    def answer(prompt):
        asked.append(time.monotonic())
        return reply

    def is_green():
        command = [root / ".venv/bin/python", "-B", *package.command.split()]
        return not subprocess.run(command, cwd=root, env=variables, capture_output=True).returncode

    (root / path).write_bytes("\n".join(lines).encode())
    try:
        was_green, started = is_green(), time.monotonic()
        with ScriptedServer([answer]) as model:
            flags = (*model.flags, "--no-search", "--no-cache", "--max-trials", "1", "--apply")
            result = fix_json(root, *package.target.split(), *flags, env=variables, timeout=900)
        seconds = time.monotonic() - started
        is_restored = (root / path).read_bytes() == original
        agrees = result["status"] == "fixed" and is_restored and not was_green and is_green()
    finally:
        (root / path).write_bytes(original)
    counts = result["verification"] or {}
    print(
        f"{package.name:14} {result['status']:10} {'agrees' if agrees else 'DISAGREES':9} "
        f"{counts.get('checked', 0):5}/{counts.get('total', 0):<5} {seconds:5.1f} s; first prompt "
        + (f"after {asked[0] - started:.1f} s" if asked else "never")
        + (", with the faulty line" if asked and wrong.strip() in model.prompts[0] else ""),
        *(f"\n    {text}" for text in (result["reason"], *result["warnings"]) if text),
        flush=True,
    )
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    chosen = [p for p in (*PACKAGES, NETWORKX) if p.name in options.names] or PACKAGES
    agreed = 0
    for package in chosen:
        root = fetch(package, folder)
        with (
            tempfile.TemporaryDirectory() as private,
            postgres() if package.uses_postgres else nullcontext({}) as service,
        ):
            homes = {f"XDG_{kind}_HOME": private for kind in ("CONFIG", "DATA", "CACHE", "STATE")}
            key = {"OPENAI_API_KEY": "scripted"}
            agreed += measure(package, root, os.environ | homes | key | service)
    print(f"{agreed} of {len(chosen)} fixed, in agreement with the project's own command")
    return agreed < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
