"""The real-bug set, built once and loaded by the benchmarks.

    python -m benchmarks.realbugs PATH/TO/realbugs.py FOLDER

The set's own script writes each case as a project with its environment. The answers lie beside
the projects, out of the product's reach.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FaultyFunction:
    file: str
    qualname: str
    lines: list[int]


@dataclass(frozen=True)
class Bug:
    id: str
    root: Path
    failing_tests: tuple[str, ...]
    already_failing: tuple[str, ...]
    functions: tuple[FaultyFunction, ...]
    diff: str

    @property
    def python(self):
        return self.root / ".venv" / "bin" / "python"


def load(folder):
    folder = Path(folder).resolve()
    bugs = []
    for path in sorted((folder / "answers").glob("*.json")):
        case = json.loads(path.read_text())
        bugs.append(
            Bug(
                case["id"],
                folder / "projects" / case["id"],
                tuple(case["failing_tests"]),
                tuple(case["already_failing"]),
                tuple(FaultyFunction(**function) for function in case["functions"]),
                path.with_suffix(".diff").read_text(encoding="utf-8"),
            )
        )
    if not bugs:
        sys.exit(f"{folder} holds no bugs. Build them with `python -m benchmarks.realbugs`.")
    return bugs


def build(script, folder):
    def run(*arguments):
        return subprocess.check_output([sys.executable, script, *arguments], text=True)

    (folder / "answers").mkdir(parents=True, exist_ok=True)
    for line in run("list").splitlines():
        case = line.split()[0]
        answer = folder / "answers" / f"{case}.json"
        if not answer.exists():
            project = folder / "projects" / case
            answer.write_text(run("make", case, project, "--answer", answer.with_suffix(".diff")))
            print(case)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    build(options.script, options.folder)
