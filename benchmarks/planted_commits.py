"""Does `why` name the commit in which a regression was planted in a real history?

    python -m benchmarks.planted_commits [--each N] [--seed N] CHECKOUT ...

Each checkout has its own `.venv`, and is not changed. In a copy, one comparison or constant that
has lasted until today is changed in an earlier commit, and the later ones are rebuilt on that. A
plant counts if, by plain pytest, one of today's tests passes just before it and fails from it on.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
import venv
from pathlib import Path

from tests.support.command import reflexion

SLIPS = {" == ": " != ", " is not ": " is ", " and ": " or ", "return True": "return False"}
SLIPS |= {" + 1": " + 2", "if not ": "if "}
FARTHEST = 60


def git(root, *arguments, given=None, **variables):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    done = subprocess.run(
        ["git", *who, *arguments],
        cwd=root,
        input=given,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    return done.stdout


def copy_of(checkout, root):
    """A copy whose environment borrows the checkout's packages."""
    shutil.copytree(checkout, root, symlinks=True, ignore=shutil.ignore_patterns(".venv"))
    venv.create(root / ".venv", symlinks=True)
    (root / ".venv/.gitignore").write_text("*\n")
    borrowed = next(checkout.glob(".venv/lib/*/site-packages"))
    own = root / "src" if (root / "src").is_dir() else root
    next(root.glob(".venv/lib/*/site-packages")).joinpath("b.pth").write_text(
        f"{own}\n{borrowed}\n"
    )


def failing(root, *tests):
    """The tests that fail, or None if the run neither passes nor fails."""
    command = [root / ".venv/bin/python", "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider"]
    try:
        done = subprocess.run(
            [*command, *tests], cwd=root, capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return None
    found = re.findall(r"(?m)^FAILED (\S+::[\w:]+)", re.sub(r"\x1b\[\d*m", "", done.stdout))
    return found if found or not done.returncode else None


def plant(root, commits, path, old, new):
    """Rebuilds the commits, the oldest first, with the new line. Returns their new ids."""
    rebuilt, index = [], {"GIT_INDEX_FILE": str(root / ".git/planting")}
    for commit in commits:
        text = git(root, "show", f"{commit}:{path}").replace(old, new)
        blob = git(root, "hash-object", "-w", "--stdin", given=text).strip()
        git(root, "read-tree", commit, **index)
        git(root, "update-index", "--cacheinfo", f"100644,{blob},{path}", **index)
        first, *others = git(root, "log", "-1", "--format=%P", commit).split()
        parents = [f"-p{parent}" for parent in (rebuilt[-1] if rebuilt else first, *others)]
        tree, message = (
            git(root, "write-tree", **index),
            git(root, "log", "-1", "--format=%B", commit),
        )
        rebuilt.append(git(root, "commit-tree", tree.strip(), *parents, given=message).strip())
    return rebuilt


def try_a_plant(root, head, rng, options):
    """A planted commit, its test, its place and how far back it is. None if it does not count."""
    git(root, "reset", "-q", "--hard", head)
    sources = [
        p for p in git(root, "ls-files", "*.py").split() if not re.search("test|doc|exam", p)
    ]
    texts = {path: (root / path).read_text() for path in sources}
    path, old, slip = rng.choice(
        [
            (path, f"\n{line}\n", slip)
            for path, text in texts.items()
            for line in text.split("\n")
            for slip in SLIPS
            if slip in line and re.match(r" +(if|elif|return|while) ", line)
        ]
    )
    history = git(root, "rev-list", "--first-parent", f"-{rng.randint(2, FARTHEST)}", head).split()
    if any(git(root, "show", f"{commit}:{path}").count(old) != 1 for commit in history):
        return None
    new = old.replace(slip, SLIPS[slip], 1)
    (root / path).write_text(texts[path].replace(old, new))
    if not (tests := failing(root, *options)):
        return None
    rebuilt = plant(root, history[::-1], path, old, new)
    for revision, expected in ((f"{rebuilt[0]}^", []), (rebuilt[0], tests), (head, [])):
        git(root, "reset", "-q", "--hard", head)
        git(root, "restore", "--source", revision, "--", ".", ":!tests", ":!*.toml", ":!*.cfg")
        if failing(root, tests[0]) != expected:
            return None
    git(root, "reset", "-q", "--hard", rebuilt[-1])
    line = texts[path][: texts[path].index(old)].count("\n") + 2
    return rebuilt[0], tests[0], (path, line), len(history)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pytest", action="append", default=[], help="an argument for the suite")
    options = parser.parse_args()
    rows = []
    for checkout in options.checkouts:
        rng = random.Random(options.seed)
        with tempfile.TemporaryDirectory() as folder:
            copy_of(checkout.resolve(), root := Path(folder, checkout.name))
            head = git(root, "rev-parse", "HEAD").strip()
            plants = (
                try_a_plant(root, head, rng, options.pytest) for _ in range(30 * options.each)
            )
            for _, planted in zip(range(options.each), filter(None, plants), strict=False):
                commit, test, place, back = planted
                started = time.monotonic()
                outcome = json.loads(reflexion("why", "--json", test, cwd=root).stdout)
                seconds = time.monotonic() - started
                named = [cause for cause in outcome["causes"] if cause["kind"] == "commit"]
                is_right = [cause["commit"] for cause in named] == [commit]
                rows.append((is_right, is_right and (named[0]["file"], named[0]["line"]) == place))
                said = "" if all(rows[-1]) else f"{place} {outcome['causes'] or outcome['reason']}"
                print(checkout.name, f"{back} back, {seconds:.1f} s", *rows[-1], said, flush=True)
    commits, lines = (sum(column) for column in zip(*rows, strict=True))
    print(f"of {len(rows)}: {commits} commits and {lines} lines are right")


if __name__ == "__main__":
    main()
