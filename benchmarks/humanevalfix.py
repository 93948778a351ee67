"""Repair without a model on HumanEvalFix, through the real command.

    python -m benchmarks.humanevalfix PATH/TO/humanevalfix.jsonl

A patch is correct if it gives the reference's syntax tree, or agrees with the reference on
generated inputs that the product never saw.
"""

import argparse
import ast
import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.agreement import agrees
from tests.support.command import fix_json
from tests.support.projects import write_project

SOURCE = "solution.py"
TEST = "test_solution.py::test_solution"


@dataclass(frozen=True)
class Task:
    id: str
    entry_point: str
    buggy: str
    reference: str
    check: str
    """Defines `check(function)`, without calling it."""


@dataclass(frozen=True)
class Result:
    task: Task
    fixed: bool
    correct: bool
    warned: bool
    seconds: float


def load_tasks(path):
    tasks = []
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        prompt, name = row["prompt"], row["entry_point"]
        check = row["test"].rstrip().removesuffix(f"check({name})").strip() + "\n"
        buggy, reference = prompt + row["buggy_solution"], prompt + row["canonical_solution"]
        tasks.append(Task(row["task_id"], name, buggy, reference, check))
    return tasks


def write_task(task, folder):
    """Write the faulty program as `SOURCE`, with the failing test `TEST`. Returns the folder."""
    test = (
        f"from solution import *\n\n\n{task.check}\n\n"
        f"def test_solution():\n    check({task.entry_point})\n"
    )
    files = {SOURCE: task.buggy.encode(), TEST.partition("::")[0]: test.encode()}
    return write_project(Path(folder), files)


def is_correct(task, source):
    if ast.dump(ast.parse(source)) == ast.dump(ast.parse(task.reference)):
        return True
    return agrees(task.reference, source, task.entry_point, task.check)


def run_task(task, folder, verbose):
    root = write_task(task, folder / task.id.replace("/", "-"))
    started = time.monotonic()
    outcome = fix_json(root, TEST, "--apply", "--no-cache", "--model", "none")
    seconds = time.monotonic() - started
    fixed = outcome["status"] == "fixed"
    correct = fixed and is_correct(task, (root / SOURCE).read_text(encoding="utf-8"))
    if verbose:
        verdict = "correct" if correct else "WRONG" if fixed else outcome["status"]
        changed = [x for x in outcome["diff"].splitlines()[2:] if x[:1] in "+-"] if fixed else []
        print(task.id, verdict, f"{seconds:.1f} s", flush=True)
        for line in [*changed, *outcome["warnings"]]:
            print(f"    {line}")
    return Result(task, fixed, correct, bool(outcome["warnings"]), seconds)


def print_table(results):
    fixed = [result for result in results if result.fixed]
    unwarned = [result for result in fixed if not result.warned]
    for name, part, whole in (
        ("passing patch", fixed, results),
        ("correct patch", [result for result in fixed if result.correct], results),
        ("offered with no warning", unwarned, fixed),
        ("correct among those", [result for result in unwarned if result.correct], unwarned),
    ):
        print(f"{name:<26}{len(part):>4} of {len(whole):<4}{len(part) / max(len(whole), 1):>6.0%}")
    if fixed:
        print(f"{'median time to a fix':<26}{statistics.median(r.seconds for r in fixed):>6.1f} s")
    if given_up := [result.seconds for result in results if not result.fixed]:
        print(f"{'longest time to give up':<26}{max(given_up):>6.1f} s")


def command_line(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", metavar="TASK", help="run these tasks alone")
    parser.add_argument("--verbose", action="store_true", help="print each patch")
    return parser


def benchmark(tasks, options):
    tasks = [t for t in tasks if not options.only or t.id.rpartition("/")[2] in options.only]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        print_table([run_task(task, Path(folder), options.verbose) for task in tasks])


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    benchmark(load_tasks(options.data), options)
