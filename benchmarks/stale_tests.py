"""Real stale tests: a release's source, with the tests of the release before.

    python -m benchmarks.stale_tests build PATH/TO/realbugs.py BUGS FOLDER
    python -m benchmarks.stale_tests run FOLDER [NAME ...] [-- FLAGS OF update-tests]
    python -m benchmarks.stale_tests score FOLDER

BUGS holds the built real bugs, whose environments are borrowed. Each project has the older release
committed, and the newer source as its uncommitted change. Tests that the maintainers deleted are
left out, since they have no update.
"""

import ast
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
TESTS = re.compile(r"(^|/)tests?/")


def functions_in(data):
    """The text of each test function, by its name in a node id."""
    found, waiting = {}, [("", ast.parse(data))]
    for prefix, scope in waiting:
        for node in scope.body:
            if isinstance(node, ast.ClassDef):
                waiting.append((f"{prefix}{node.name}::", node))
            elif getattr(node, "name", "").startswith("test"):
                found[prefix + node.name] = ast.dump(node)
    return found


def rewritten_tests(old, new):
    for path in old:
        if re.search(r"(^|/)test_\w+\.py$", path) and old[path] != new.get(path, old[path]):
            before, after = functions_in(old[path]), functions_in(new[path])
            yield from (f"{path}::{n}" for n in before if before[n] != after.get(n, before[n]))


def write(root, tree):
    for path, data in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)


def failing(root, tests):
    command = [root / ".venv/bin/python", "-B", "-m", "pytest", "-q", "--tb=no", "-rf", *tests]
    command += ["-o", "addopts=", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"(?m)^(?:SUB)?FAILED.*? (\S+\.py::[\w:]+)", output)))


def borrow_environment(donor, root):
    shutil.copytree(donor / ".venv", root / ".venv", symlinks=True, copy_function=os.link)
    for file in (root / ".venv").glob("lib/*/site-packages/**/*"):
        if file.suffix == ".pth" or file.name.startswith(("__editable__", "direct_url")):
            text = file.read_bytes().replace(bytes(donor), bytes(root))
            file.unlink()
            file.write_bytes(text)


def build(script, bugs, folder):
    source = runpy.run_path(script)
    cases = json.loads(Path(script).with_name("cases.json").read_text())
    index, stale = source["index_url"](), {}
    for package, donor in {case["package"]: case["id"] for case in cases}.items():
        own = [case for case in cases if case["package"] == package]
        versions = {case[key] for case in own for key in ("buggy_version", "fixed_version")}
        for pair in pairwise(sorted(versions, key=lambda v: [*map(int, v.split("."))])):
            old, new = (source["release"](package, version, index) for version in pair)
            if not (tests := list(rewritten_tests(old, new))):
                continue
            root = folder / f"{package}-{pair[1]}"
            write(root, old | {".gitignore": source["IGNORED"]})
            for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", pair[0]]):
                subprocess.run([*GIT, *step], cwd=root, check=True)
            code = {p: data for p, data in new.items() if p.endswith(".py") and not TESTS.search(p)}
            write(root, code)
            borrow_environment(Path(bugs).resolve() / "projects" / donor, root)
            if failures := failing(root, tests):
                stale[root.name] = failures
            else:
                shutil.rmtree(root)
            print(root.name, len(failures), flush=True)
            (folder / "stale.json").write_text(json.dumps(stale, indent=1))


def run(folder, names, flags):
    for name, tests in json.loads((folder / "stale.json").read_text()).items():
        if name in names or not names:
            command = [
                Path(sys.executable).with_name("reflexion"),
                "update-tests",
                "--json",
                *flags,
            ]
            done = subprocess.run([*command, *tests], cwd=folder / name, stdout=subprocess.PIPE)
            (folder / f"{name}.json").write_bytes(done.stdout)
    score(folder)


def score(folder):
    updated = total = 0
    for name, tests in json.loads((folder / "stale.json").read_text()).items():
        if (saved := folder / f"{name}.json").exists():
            result = json.loads(saved.read_text())
            failed, left = (
                {t.partition("[")[0] for t in result[k]} for k in ("tests", "remaining")
            )
            mended = (failed - left).intersection(tests)
            updated, total = updated + len(mended), total + len(tests)
            print(f"{name}: {len(mended)} of {len(tests)}, {result['status']}")
    print(f"{updated} of {total} stale test functions were updated. The diffs are in {folder}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", script, bugs, folder]:
            build(script, bugs, Path(folder).resolve())
        case ["run", folder, *words]:
            end = words.index("--") if "--" in words else len(words)
            run(Path(folder).resolve(), words[:end], words[end + 1 :])
        case ["score", folder]:
            score(Path(folder).resolve())
        case _:
            sys.exit(__doc__)
