"""Do survivors point at a slip that weak tests miss? 30 new features, each with one.

    python -m benchmarks.planted_slips [--add-tests [--model NAME]] [--check] [FILE]

The features are model-written and model-labelled. They were written before survivors were
built, by an author who had not read the mutation code. `«faulty¦right»` marks the slip. The
`slip` part of a feature shows that it is one, and the product never sees it.

With --add-tests, plain pytest runs the added tests on each survivor that `verify` showed.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.humanevalfix import command_line
from tests.support.command import reflexion
from tests.support.projects import split_files, write_project

SOURCE = "app.py"
_FLAGS = ("--json", "--python", sys.executable)
_FAULT = re.compile(r"«(.*?)¦(.*?)»", re.DOTALL)


@dataclass(frozen=True)
class Feature:
    id: str
    files: dict[str, bytes]
    faulty_line: int
    right_source: str
    slip_check: str


def load_features(path):
    features = []
    for section in re.split(r"^=== ", Path(path).read_text(encoding="utf-8"), flags=re.M)[1:]:
        name, _, text = section.partition("\n")
        files = split_files(text)
        marked, slip_check = files[SOURCE].decode(), files.pop("slip").decode()
        files[SOURCE] = _FAULT.sub(r"\1", marked).encode()
        line = marked.count("\n", 0, marked.index("«")) + 1
        features.append(Feature(name, files, line, _FAULT.sub(r"\2", marked), slip_check))
    return features


def write_feature(feature, root):
    """A repository with one green test, and the feature in its working tree."""
    write_project(root, {"test_base.py": b"def test_base():\n    assert sum([1, 2]) == 3\n"})
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    return write_project(root, feature.files)


def passes(root, source, *arguments):
    """Whether plain pytest is green with this source in place."""
    before = (root / SOURCE).read_bytes()
    (root / SOURCE).write_text(source, encoding="utf-8")
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider", *arguments]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False
    finally:
        (root / SOURCE).write_bytes(before)


def mutated(source, survivor):
    """The source with the survivor's fault, or None if its words do not give one."""
    lines = source.splitlines(keepends=True)
    above, rest = "".join(lines[: survivor["line"] - 1]), "".join(lines[survivor["line"] - 1 :])
    original = r"\s*".join(map(re.escape, survivor["original"].split()))
    faulty, count = re.subn(original, lambda _: survivor["mutant"], rest, count=1)
    try:
        compile(above + faulty, SOURCE, "exec")
    except SyntaxError:
        return None
    return above + faulty if count else None


def check_feature(feature, root):
    faulty = feature.files[SOURCE].decode()
    body = "".join(f"    {line}\n" for line in feature.slip_check.splitlines())
    is_green = passes(root, faulty)
    (root / "test_slip.py").write_text(f"from app import *\ndef test_slip():\n{body}")
    is_slip = passes(root, feature.right_source) and not passes(root, faulty)
    return ["sound" if is_green and is_slip else "UNSOUND"]


def count_kills(feature, root, survivors, options):
    flags = (*_FLAGS, "--apply", "--model", options.model)
    done = reflexion("add-tests", *flags, cwd=root, timeout=None)
    outcome, source = json.loads(done.stdout), feature.files[SOURCE].decode()
    if options.verbose:
        print(outcome["reason"] or "", *outcome["warnings"], outcome["diff"], sep="\n")
    results = [f"add-tests: {outcome['status']}"]
    if (root / SOURCE).read_bytes() != feature.files[SOURCE] or not passes(root, source):
        return [*results, "add-tests: BROKE THE PROJECT"]
    for survivor in survivors:
        group = "with a call" if survivor["call"] else "without a call"
        mutant = mutated(source, survivor)
        if mutant is None:
            results.append(f"survivors {group}: not rebuilt")
        else:
            results.append(f"survivors {group}: {'left' if passes(root, mutant) else 'killed'}")
    return results


def run_feature(feature, root, options):
    verdict = json.loads(reflexion("verify", *_FLAGS, cwd=root).stdout)
    survivors = verdict.get("survivors") or []
    if options.verbose:
        print(f"{feature.id}: slip on line {feature.faulty_line}.", verdict.get("survivors_note"))
        for row in survivors:
            print(f"    {row['line']}: {row['original']} -> {row['mutant']}   {row['call'] or ''}")
    is_found = any((row["file"], row["line"]) == (SOURCE, feature.faulty_line) for row in survivors)
    results = [f"verify: {verdict['status']}", f"slip: {'pointed at' if is_found else 'missed'}"]
    if options.add_tests and survivors:
        results += count_kills(feature, root, survivors, options)
    return results


def main():
    parser = command_line(__doc__)
    parser.add_argument("data", nargs="?", default=Path(__file__).with_suffix(".txt"))
    parser.add_argument("--add-tests", action="store_true", help="count the survivors it kills")
    parser.add_argument("--model", default="none", help="the model for add-tests")
    parser.add_argument("--check", action="store_true", help="only check the features themselves")
    parser.add_argument("--part", default="1/1", metavar="K/N", help="every Nth, from the Kth")
    options = parser.parse_args()
    first, step = map(int, options.part.split("/"))
    features = [f for f in load_features(options.data) if not options.only or f.id in options.only]
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
        for feature in features[first - 1 :: step]:
            root = write_feature(feature, Path(folder) / feature.id)
            if options.check:
                results = check_feature(feature, root)
            else:
                results = run_feature(feature, root, options)
            print(feature.id, *results, sep=" | ", flush=True)
            counts.update(results)
    for result, count in sorted(counts.items()):
        print(f"{result:<42}{count:>4}")


if __name__ == "__main__":
    main()
