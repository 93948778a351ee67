"""The calls that it takes to mend a rename that breaks 500 tests in 20 files.

    python -m benchmarks.rename

The scripted model edits the uses that its prompt shows, and no others. So this measures what the
prompt shows and how the run goes on from there, not a model's skill.
"""

import re
import tempfile
import threading
import time
from pathlib import Path

from reflexion_engine.records import Task
from reflexion_engine.run import fix
from reflexion_engine.settings import Settings
from tests.support.projects import write_project
from tests.support.renamed import NEW, OLD, renamed_project
from tests.support.samples import edit
from tests.support.scripted_server import ScriptedServer


def edit_what_is_shown(prompt):
    if "VERDICT:" in prompt:
        return "VERDICT: CAUSE\nREASON: It follows the rename."
    uses = re.findall(rf"(?m)^(\S+\.py):\d+: (.*\b{OLD}\b.*)$", prompt)
    return "".join(edit(path, f"    {x}", f"    {x.replace(OLD, NEW)}") for path, x in uses) or "?"


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedServer([edit_what_is_shown]) as server:
        root = write_project(Path(folder), renamed_project(files=20, tests_each=25))
        settings = Settings(**server.settings, cache=False, context_window=200_000)
        started = time.monotonic()
        outcome = fix(Task(root), settings, emit=lambda event: None, cancel=threading.Event())
    print(f"{outcome.status}: {len(outcome.tests)} tests, {len(outcome.patch.changes)} files")
    print(f"calls: {outcome.usage.calls}, tokens: {outcome.usage.tokens:,}")
    print(f"{time.monotonic() - started:.1f} s", *outcome.warnings, outcome.reason or "", sep="\n")


if __name__ == "__main__":
    main()
