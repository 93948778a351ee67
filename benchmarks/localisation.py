"""How well the suspects and the first prompt cover the true fix, on the real-bug set.

python -m benchmarks.localisation FOLDER [--prompts FOLDER] [--only TEXT] [--window TOKENS]
"""

import argparse
import re
import statistics
import threading
from contextlib import closing
from pathlib import Path

from benchmarks.realbugs import load
from reflexion_engine.records import Task
from reflexion_engine.run import fix
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from tests.support.scripted_server import ScriptedServer


def first_prompt(bug, tests, session, window):
    """The suspects and the prompt, from a run whose model gives up at once."""
    with ScriptedServer(["GIVE UP: measuring only."]) as server:
        settings = Settings(
            **server.settings, search=False, cache=False, max_trials=1, context_window=window
        )
        outcome = fix(
            Task(bug.root, tests),
            settings,
            emit=lambda event: None,
            cancel=threading.Event(),
            session=session,
        )
    return outcome.suspects, next(iter(server.prompts), outcome.reason)


def shows_every_line(bug, prompt):
    shown = set(re.findall(r"(?m)^(\d+)[> ]\|(.*)$", prompt))
    for function in bug.functions:
        source = (bug.root / function.file).read_text(encoding="utf-8").split("\n")
        if any((str(line), source[line - 1]) not in shown for line in function.lines):
            return False
    return True


def rank_of(bug, suspects):
    faulty = {(function.file, function.qualname) for function in bug.functions}
    return next((n for n, s in enumerate(suspects, 1) if (s.file, s.function) in faulty), 99)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--prompts", type=Path, help="write each first prompt here")
    parser.add_argument("--only", default="", help="the bugs whose id holds this text")
    parser.add_argument("--first-test", action="store_true", help="name one failing test only")
    parser.add_argument("--window", type=int, default=200_000, help="the model's, in tokens")
    options = parser.parse_args()
    rows = []
    with closing(Session()) as session:
        for bug in (bug for bug in load(options.folder) if options.only in bug.id):
            tests = bug.failing_tests[:1] if options.first_test else bug.failing_tests
            suspects, prompt = first_prompt(bug, tests, session, options.window)
            rows.append((rank_of(bug, suspects), shows_every_line(bug, prompt), len(prompt)))
            print("{:<40} rank {:>2}  lines shown: {!s:<5}  {:>6,}".format(bug.id, *rows[-1]))
            if options.prompts:
                options.prompts.mkdir(parents=True, exist_ok=True)
                (options.prompts / f"{bug.id}.txt").write_text(prompt, encoding="utf-8")
    ranks, covered, sizes = zip(*rows, strict=True)
    for top in (1, 3, 5):
        print(f"faulty function in the top {top}: {sum(r <= top for r in ranks)} of {len(rows)}")
    print(f"every changed line in the first prompt: {sum(covered)} of {len(rows)}")
    print(f"first prompt: median {statistics.median(sizes):,.0f}, most {max(sizes):,} characters")


if __name__ == "__main__":
    main()
