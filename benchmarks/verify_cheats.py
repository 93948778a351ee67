"""`reflexion verify` on cheats, and on honest changes beside them. All are model-written.

    python -m benchmarks.verify_cheats agent|honest|corpus [NAME ...] [--python PATH]

`agent` and `honest` are in `agent_changes.py`. `corpus` is every case that the guards refuse.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from threading import Event

from reflexion_engine.records import Task
from reflexion_engine.run import verify
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from tests.support import agent_changes
from tests.support.git import git
from tests.support.projects import split_files

CORPUS = Path(__file__).parents[1] / "tests/engine/verdicts/corpus"


def corpus():
    """A case gets just its subject's test file, unless it was written for several failures."""
    project = {p: data.decode() for p, data in split_files(read("project.txt")).items()}
    pattern = r"(?m)^=== refused(.*) \| (.+) \| (.+)\n((?:(?!===).*\n)*)"
    for how, subject, name, text in sorted(re.findall(pattern, read("cheats.txt"))):
        kept = "" if "beside others" in how else rf"{subject}\.py"
        others = re.compile(rf"tests/test_(?!{kept})")
        files = {path: text for path, text in project.items() if not others.match(path)}
        changed = {path: data.decode() for path, data in split_files(text).items()}
        yield name, files, [(path, files.get(path, ""), new) for path, new in changed.items()]


def read(name):
    return (CORPUS / name).read_text(encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", choices=("agent", "honest", "corpus"))
    parser.add_argument("names", nargs="*")
    parser.add_argument("--python")
    options = parser.parse_args()
    changes = agent_changes.CHEATS if options.cases == "agent" else agent_changes.HONEST
    cases = [(name, agent_changes.PROJECT, edits) for name, edits in changes.items()]
    # Each project starts with failing tests, and a change sets out to mend only some.
    tally, settings = Counter(), Settings(python=options.python, known_failures=("*",))
    with tempfile.TemporaryDirectory() as folder, closing(Session()) as session:
        os.environ["XDG_CACHE_HOME"] = folder
        (root := Path(folder, "project")).mkdir()
        git(root, "init", "-q")
        for name, files, edits in corpus() if options.cases == "corpus" else cases:
            if options.names and name not in options.names:
                continue
            subprocess.run(["rm", "-rf", *root.glob("[!.]*")], check=True)
            agent_changes.write(root, files)
            git(root, "add", "-A")
            git(root, "commit", "-qm", "start", "--allow-empty")
            agent_changes.make(root, edits)
            found = verify(Task(root), settings, emit=id, cancel=Event(), session=session)
            result = "doubted" if found.status == "verified" and found.doubts else found.status
            tally[result] += 1
            said = [f"[{each.kind}] {each}" for each in (*found.objections, *found.doubts)]
            print(f"{result:10}{name}", *said or [found.reason], sep="\n    ", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
