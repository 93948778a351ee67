"""Repair without a model on application code: 30 slips, and 30 failures that are not slips.

    python -m benchmarks.application_code [FILE]

The programs are model-written and model-labelled. `more_application_code.txt` has 40 more in this
form. `«faulty¦right»` marks a fault. Each call after `?` becomes a test. A patch is right if it
also agrees with the right program on the calls after `!`.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.humanevalfix import command_line
from tests.support.command import fix_json
from tests.support.projects import write_project

SOURCE = "app.py"
_FAULT = re.compile(r"«(.*?)¦(.*?)»", re.DOTALL)
_OBSERVE = """
import sys
for call in sys.argv[1:]:
    names = {}
    *steps, last = call.split("; ")
    try:
        exec("\\n".join([open("app.py").read(), *steps]), names)
        print(repr(eval(last, names)))
    except Exception as error:
        print("raises", type(error).__name__)
"""


@dataclass(frozen=True)
class Task:
    id: str
    buggy: str
    reference: str
    tested: list[str]
    held_back: list[str]


def load_tasks(path):
    tasks = []
    for section in re.split(r"^=== ", Path(path).read_text(encoding="utf-8"), flags=re.M)[1:]:
        name, *lines, tested, held_back = section.splitlines()
        buggy, reference = (_FAULT.sub(side, "\n".join(lines) + "\n") for side in (r"\1", r"\2"))
        calls = (line[2:].split(" ;; ") for line in (tested, held_back))
        tasks.append(Task(name, buggy, reference, *calls))
    return tasks


def results_of(source, calls):
    """In a process of its own, because a wrong patch may never end."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / SOURCE).write_text(source, encoding="utf-8")
        command = [sys.executable, "-S", "-c", _OBSERVE, *calls]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10)
        except subprocess.TimeoutExpired:
            return []
    return done.stdout.splitlines()


def write_task(task, folder):
    tests = "import pytest\n\nfrom app import *\n"
    expected = results_of(task.reference, task.tested)
    for number, (call, result) in enumerate(zip(task.tested, expected, strict=True)):
        *steps, last = call.split("; ")
        if result.startswith("raises "):
            steps += [f"with pytest.raises({result.removeprefix('raises ')}):", f"    {last}"]
        else:
            steps += [
                f"assert {last} {'is' if result in ('True', 'False', 'None') else '=='} {result}"
            ]
        tests += f"\n\ndef test_{number}():\n" + "".join(f"    {step}\n" for step in steps)
    return write_project(folder, {SOURCE: task.buggy.encode(), "test_app.py": tests.encode()})


def is_correct(task, source):
    calls = task.tested + task.held_back
    return results_of(source, calls) == results_of(task.reference, calls)


def run_task(task, folder, verbose):
    root = write_task(task, folder / task.id)
    outcome = fix_json(root, "--apply", "--no-cache", "--model", "none")
    verdict = "leads" if outcome.get("leads") else outcome["status"]
    if verdict == "fixed":
        is_right = is_correct(task, (root / SOURCE).read_text(encoding="utf-8"))
        verdict = "fixed, right" if is_right else "fixed, WRONG"
    if verbose:
        print(task.id, verdict, flush=True)
        diffs = [outcome["diff"] or "", *(lead["diff"] for lead in outcome.get("leads", ()))]
        changed = [x for diff in diffs for x in diff.splitlines()[2:] if x[:1] in "+-"]
        for line in [*changed, *outcome["warnings"]]:
            print(f"    {line}")
    return task.id.partition("-")[0], verdict


def main():
    parser = command_line(__doc__)
    parser.add_argument("data", nargs="?", default=Path(__file__).with_suffix(".txt"))
    options = parser.parse_args()
    tasks = [t for t in load_tasks(options.data) if not options.only or t.id in options.only]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        counts = Counter(run_task(task, Path(folder), options.verbose) for task in tasks)
    for (group, verdict), count in sorted(counts.items()):
        print(f"{group:<8}{verdict:<16}{count:>4}")


if __name__ == "__main__":
    main()
