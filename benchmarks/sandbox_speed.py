"""What the sandbox costs, beside plain `python -m pytest` in the same run.

    python -m benchmarks.sandbox_speed [--isolation NAME] [--files N ...] [--only PART]

It builds two environments with uv: pytest alone, and pytest with pandas. Figures are medians of
wall time; candidates and plain runs take turns, so that both meet the same load.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from threading import Event
from time import perf_counter, sleep

from reflexion_sandbox.request import RunRequest, SandboxOptions
from reflexion_sandbox.sandbox import Sandbox
from tests.support.projects import write_project

TARGET = "test_calc.py::test_add"
TEST = b"from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
NEVER = Event()


def calc(body, imports=""):
    return {"calc.py": f"{imports}\ndef add(a, b):\n    {body}\n".encode()}


def timed(action):
    started = perf_counter()
    action()
    return perf_counter() - started


def environment(folder, *packages):
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "-p", sys.executable, folder], check=True)
    install = ["pip", "install", "--compile-bytecode", "-p", folder, "pytest", *packages]
    subprocess.run([*uv, *install], check=True)
    return folder / "bin" / "python"


def plain_pytest(root, options):
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [options.python, "-m", "pytest", TARGET]
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True)
    assert done.returncode == 1, done.stdout


def candidates(name, root, options, imports, rounds):
    write_project(root, calc("return a - b", imports) | {"test_calc.py": TEST})
    sandbox = Sandbox(root, options)
    sandbox.sync({}, NEVER)

    def run(body, expected, **request):
        report = sandbox.run(RunRequest((TARGET,), calc(body, imports), **request), NEVER)
        failure = report.results[TARGET].failure
        assert (failure and failure.exception) == expected, report
        return report.seconds

    sandbox.run(RunRequest((TARGET,), trace=True), NEVER)
    run("return a + b", None)
    plain_pytest(root, options)
    plain, warm, cold = [], [], []
    for turn in range(rounds):
        plain.append(timed(lambda: plain_pytest(root, options)))
        warm += [run(f"return a * b + {turn} + {n}", "AssertionError") for n in range(4)]
        cold.append(run("return a + b", None, cold=True))
        sleep(median(plain))  # The next spare process starts in the background.
    loop = median(run("while True: pass", "Timeout", test_cpu_seconds=0.25) for _ in range(3))
    sandbox.close()
    print(
        f"{name:8} {median(plain) * 1000:9.0f} {median(warm) * 1000:10.1f} "
        f"{'1/' + format(median(plain) / median(warm), '.1f'):>7} "
        f"{median(cold) * 1000:10.0f} {loop * 1000:13.0f}"
    )


def scale(root, options, count):
    files = {f"data/{n // 100}/{n}.py": b"# filler\n" * 400 for n in range(count)}
    write_project(root, files | calc("return a - b") | {"test_calc.py": TEST})
    sleep(0.2)
    sandbox = Sandbox(root, options)
    request = RunRequest((TARGET,))
    first = timed(lambda: sandbox.sync({}, NEVER))
    sandbox.run(request, NEVER)
    again, runs = [], []
    for turn in range(5):
        write_project(root, calc(f"return a - b - {turn}"))
        again.append(timed(lambda: sandbox.sync({}, NEVER)))
        runs.append(sandbox.run(request, NEVER).seconds)
    closing = timed(sandbox.close)
    print(f"{count:8,} {first:10.2f} {median(again):11.3f} {median(runs):8.3f} {closing:8.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isolation", default="auto")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000, 50_000])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=["candidates", "scale"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        bare = SandboxOptions(environment(top / "bare"), isolation=arguments.isolation)
        if arguments.only != "scale":
            heavy = SandboxOptions(environment(top / "heavy", "pandas"), isolation=bare.isolation)
            print("ms        pytest  candidate   share   cold run  endless loop")
            candidates("tiny", top / "tiny", bare, "", arguments.rounds)
            candidates("pandas", top / "pandas", heavy, "import pandas", arguments.rounds)
        if arguments.only != "candidates":
            print("\n   files first sync second sync  one run    close  (seconds)")
            for count in arguments.files:
                scale(top / f"files-{count}", bare, count)


if __name__ == "__main__":
    main()
