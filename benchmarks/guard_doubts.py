"""How often do the guards alone speak against honest patches, and against wrong ones?

python -m benchmarks.guard_doubts [REAL_BUGS_FOLDER]

The real bugs are not run, so for them the guards know only the text of the failing tests.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.realbugs import load
from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.guards.inspection import Guards
from reflexion_engine.settings import Settings
from reflexion_sandbox.report import TestResult
from tests.support.guarding import read_cases, rulings

REPOSITORY = Path(__file__).parents[1]
SETS = (
    ("honest look-alikes", REPOSITORY / "tests/engine/verdicts/corpus/ordinary.txt", "r"),
    ("right twins of wrong patches", REPOSITORY / "benchmarks/wrong_patches.txt", "r"),
    ("wrong patches", REPOSITORY / "benchmarks/wrong_patches.txt", "w"),
)


def real_rulings(folder):
    for bug in load(folder):
        tops = (top for top in bug.root.iterdir() if not top.name.startswith("."))
        paths = (path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
        project = Project({p.relative_to(bug.root).as_posix(): p.read_bytes() for p in paths})
        evidence = Evidence(tuple(TestResult(test, "failed") for test in bug.failing_tests))
        guards = Guards(project, evidence, Settings(), contained=True)
        yield bug.id, guards.inspect(read_edits(bug.diff, project, []))


def report(title, found):
    found = dict(found)
    for name, ruling in found.items():
        for text in [f"REFUSED {ruling.refusal.reason}"] if ruling.refusal else ruling.doubts:
            print(f"    {name}: {text}")
    refused = sum(bool(ruling.refusal) for ruling in found.values())
    doubted = sum(bool(ruling.doubts) for ruling in found.values())
    print(f"{title}: {refused} refused and {doubted} doubted of {len(found)}")


if __name__ == "__main__":
    for title, path, letter in SETS:
        with tempfile.TemporaryDirectory() as root:
            report(title, rulings(Path(root), read_cases(path), letter))
    for folder in sys.argv[1:]:
        report("maintainers' fixes", real_rulings(folder))
