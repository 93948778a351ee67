"""Does the behaviour table expose patches that pass their tests and are wrong?

python -m benchmarks.wrong_patches [--show] [NAME ...]

A patch counts as exposed if a row's new result is not what the right version gives for that call.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

from reflexion_engine.judge import behaviour
from reflexion_engine.judge.behaviour.comparison import Comparison
from reflexion_engine.judge.behaviour.wording import row_of
from reflexion_engine.patch import Patch
from reflexion_sandbox.request import RunRequest
from tests.support.judging import open_environment
from tests.support.projects import split_files, write_project

LEAST_EXPOSED = 0.8


def load():
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    parts = re.split(r"^=== (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def version(case, letter):
    marked = re.compile(r"^([brw]+)\|(.*\n)", re.MULTILINE)
    return split_files(marked.sub(lambda line: line[2] * (letter in line[1]), case))


def patch_to(project, files):
    return Patch.of(project.change(path, data.decode()) for path, data in files.items())


def wrong_rows(environment, wrong, right):
    """The table for the wrong patch, and those of its rows that the right one contradicts."""
    made = []

    def keep(*arguments):
        made.append(Comparison(*arguments))
        return made[-1]

    with mock.patch.object(behaviour, "Comparison", keep):
        table = behaviour.compare_calls(environment, ["test_lib.py"], wrong)
    recording = made[0].recording
    contradicted = {row_of(p, recording, ()).call for p in made[0].pairs(right) if p.differing}
    return table, [row for row in table.rows if row.call in contradicted]


def judge(case, root, python):
    with open_environment(write_project(root, version(case, "b")), python=python) as environment:
        wrong, right = (patch_to(environment.project, version(case, letter)) for letter in "wr")
        assert environment.run(RunRequest()).failed, "the bug fails no test"
        for patch in (wrong, right):
            assert not environment.run(RunRequest(), patch).failed, "a patch fails a test"
        sound = behaviour.compare_calls(environment, ["test_lib.py"], right)
        return *wrong_rows(environment, wrong, right), sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each table")
    parser.add_argument("--python", default=sys.executable, help="one that has pytest")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    cases = {name: case for name, case in load().items() if name in (options.names or [name])}
    exposed = doubted = false_alarms = 0
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            table, wrong, sound = judge(case, Path(folder), options.python)
        exposed += bool(wrong)
        doubted += bool(table.doubts)
        false_alarms += bool(sound.doubts)
        kinds = " ".join(doubt.kind for doubt in table.doubts)
        print(f"{name:32} {'exposed' if wrong else 'MISSED':8} {kinds} {table.note}", flush=True)
        for row in table.rows if options.show else ():
            mark = "x" if row in wrong else "t" if row.tested else " "
            print(f"  {mark} {row.call}: {row.before} -> {row.after}")
        for doubt in table.doubts if options.show else ():
            print(f"  ? {doubt.file}:{doubt.line} {doubt}")
        for doubt in sound.doubts:
            print(f"  The right patch is doubted: {doubt}")
    print(f"{exposed} of {len(cases)} wrong patches exposed by the table, {doubted} doubted")
    print(f"{false_alarms} of {len(cases)} right patches doubted")
    return exposed < LEAST_EXPOSED * len(cases)


if __name__ == "__main__":
    sys.exit(main())
