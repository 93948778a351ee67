"""The real bugs that crash, with their test removed and only the traceback given.

    python -m benchmarks.crashes build BUGS FOLDER [NAME ...]
    python -m benchmarks.crashes run FOLDER [FLAGS OF fix]
    python -m benchmarks.crashes score BUGS FOLDER

`run` saves each result as FOLDER/NAME.json. A written test counts if it fails on the bug and passes
with the maintainers' fix. The tracebacks have no frame of the removed test.
"""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.realbugs import load
from benchmarks.stale_tests import GIT, TESTS, borrow_environment

FRAME = re.compile(r'(?m)^  File "(.*)", line \d+.*\n(?:    .*\n)*')


def pytest(root, *arguments):
    command = [root / ".venv/bin/python", "-B", "-m", "pytest", "-q", "-o", "addopts="]
    command += ["-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120)


def traceback_of(bug):
    """Of the first failure that is an exception from the source."""
    output = pytest(bug.root, "--tb=native", "--show-capture=no", *bug.failing_tests[:8]).stdout
    for report in re.split(r"(?m)^_+ .* _+$", output.partition("short test summary")[0])[1:]:
        report = report.rpartition("Traceback (most recent call last):\n")[2]
        frames = list(FRAME.finditer(report))
        of_test = [
            i for i, it in enumerate(frames) if TESTS.search(it[1].replace(str(bug.root), ""))
        ]
        inner = frames[of_test[-1] + 1 :] if of_test else []
        if any(it[1].startswith(str(bug.root)) and ".venv" not in it[1] for it in inner):
            text = "".join(it[0] for it in inner) + report[inner[-1].end() :].partition("\n")[0]
            return f"Traceback (most recent call last):\n{text}\n".replace(
                str(bug.root), "/srv/app"
            )
    return None


def remove_tests(root, tests):
    for path, *names in {tuple(test.partition("[")[0].split("::")) for test in tests}:
        lines = (root / path).read_bytes().splitlines(keepends=True)
        owner = tree = ast.parse(b"".join(lines))
        if len(names) > 1:
            owner = next(it for it in tree.body if getattr(it, "name", "") == names[0])
        for node in (it for it in ast.walk(owner) if getattr(it, "name", "") == names[-1]):
            first = min(it.lineno for it in (node, *node.decorator_list))
            is_only = owner is not tree and len(owner.body) == 1
            lines[first - 1 : node.end_lineno] = [b"    pass\n"] * is_only
            break
        (root / path).write_bytes(b"".join(lines))


def build(bugs, folder, names):
    for bug in load(bugs):
        if (not names or bug.id.startswith(names)) and (text := traceback_of(bug)):
            root = folder / bug.id
            shutil.copytree(bug.root, root, ignore=shutil.ignore_patterns(".venv", ".git", "*.pyc"))
            borrow_environment(bug.root, root)
            remove_tests(root, bug.failing_tests)
            for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
                subprocess.run([*GIT, *step], cwd=root, check=True)
            (folder / f"{bug.id}.log").write_text(text)
            print(bug.id, text.splitlines()[-1][:80], flush=True)


def run(folder, flags):
    for log in sorted(folder.glob("*.log")):
        command = [Path(sys.executable).with_name("reflexion"), "fix", "--json", *flags]
        with log.with_suffix(".json").open("wb") as result:
            subprocess.run([*command, "--traceback", log], cwd=folder / log.stem, stdout=result)


def is_a_true_test(bug, root, result):
    diff = result["diff"] or next((lead["diff"] for lead in result["leads"]), "")
    parts = re.split(r"(?m)^(?=--- (?:a/|/dev/null))", diff)
    test = "".join(part for part in parts if re.search(r"(?m)^\+\+\+ b/.*test_", part))
    if not test:
        return False
    try:
        subprocess.run(["git", "apply"], input=test.encode(), cwd=root, check=True)
        before = pytest(root, *result["tests"]).returncode
        subprocess.run(["git", "apply"], input=bug.diff.encode(), cwd=root, check=True)
        return (before, pytest(root, *result["tests"]).returncode) == (1, 0)
    finally:
        for step in (["checkout", "-q", "."], ["clean", "-qf"]):
            subprocess.run([*GIT, *step], cwd=root, check=True)


def score(bugs, folder):
    marks = []
    for bug in (bug for bug in load(bugs) if (folder / f"{bug.id}.json").exists()):
        result = json.loads((folder / f"{bug.id}.json").read_text())
        marks.append(is_a_true_test(bug, folder / bug.id, result))
        print(bug.id, result["status"], "true test" if marks[-1] else "no true test", flush=True)
    print(f"{sum(marks)} of {len(marks)} tests fail before, and pass with the maintainers' fix.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", bugs, folder, *names]:
            build(bugs, Path(folder).resolve(), tuple(names))
        case ["run", folder, *flags]:
            run(Path(folder).resolve(), flags)
        case ["score", bugs, folder]:
            score(bugs, Path(folder).resolve())
        case _:
            sys.exit(__doc__)
