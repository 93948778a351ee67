"""Repair without a model on real bugs, through the real command.

    python -m benchmarks.realbugs_no_model FOLDER

A patch counts as the maintainers' if each changed file then has the syntax tree that their fix
gives it, docstrings aside. Any other passing patch counts as different, even if it is right.
"""

import argparse
import ast
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.realbugs import load
from tests.support.command import fix_json


def patched_trees(bug, diff):
    """The syntax tree of each file that the diff changes, with the diff applied to a copy."""
    paths = [line[6:].strip() for line in diff.splitlines() if line.startswith("+++ b/")]
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            (Path(folder) / path).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / path).write_bytes((bug.root / path).read_bytes())
        subprocess.run(["git", "apply"], input=diff.encode(), cwd=folder, check=True)
        return {path: code_of((Path(folder) / path).read_bytes()) for path in paths}


def code_of(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    return ast.dump(tree)


def run_bug(bug, verbose):
    started = time.monotonic()
    outcome = fix_json(bug.root, *bug.failing_tests, "--no-cache", "--model", "none")
    seconds = time.monotonic() - started
    verdict = outcome["status"]
    if verdict == "fixed":
        is_same = patched_trees(bug, outcome["diff"]) == patched_trees(bug, bug.diff)
        verdict = "same" if is_same else "different"
    if verbose:
        print(bug.id, verdict, f"{seconds:.1f} s", flush=True)
        changed = [line for line in (outcome["diff"] or "").splitlines() if line[:1] in "+-"]
        for line in [*changed, *outcome["warnings"]]:
            print(f"    {line}")
    return verdict, bool(outcome["warnings"]), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="ID", help="run these bugs alone")
    parser.add_argument("--verbose", action="store_true", help="print each patch")
    options = parser.parse_args()
    bugs = [bug for bug in load(options.folder) if not options.only or bug.id in options.only]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        results = [run_bug(bug, options.verbose) for bug in bugs]
    verdicts = [verdict for verdict, _, _ in results]
    unwarned = [verdict for verdict, warned, _ in results if not warned]
    for name, figure in (
        ("bugs", len(bugs)),
        ("passing patch", verdicts.count("same") + verdicts.count("different")),
        ("  the maintainers' fix", verdicts.count("same")),
        ("  different", verdicts.count("different")),
        ("  different, with no warning", unwarned.count("different")),
        ("partial", verdicts.count("partial")),
        ("could not run", verdicts.count("cannot_run")),
        ("longest run, seconds", round(max(seconds for _, _, seconds in results))),
    ):
        print(f"{name:<30}{figure:>4}")


if __name__ == "__main__":
    main()
