"""Whole fixes beside plain pytest and aider, as ratios from one run.

    python -m benchmarks.speed [--aider PATH] [--realbugs FOLDER] [--only PART ...]

aider belongs in an environment of its own. The model is a script that answers at once and
rightly, so this measures overhead and says nothing of repair quality.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.realbugs import load
from tests.support.command import REFLEXION
from tests.support.lsp_client import REVIEWING, LspClient
from tests.support.projects import write_project
from tests.support.samples import edit
from tests.support.scripted_server import ScriptedServer

TINY = """
--- calc.py
def add(a, b):
    return a - b
--- test_calc.py
from calc import add

def test_add():
    assert add(2, 3) == 5
    assert add(-1, 4) == 3
"""
FIX = edit("calc.py", "    return a - b", "    return a + b")
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
ROUNDS = 7


def timed(command, root, expect=None, **environment):
    """Seconds, and the peak memory in MB of the command's largest process."""
    started = time.perf_counter()
    quiet = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    process = subprocess.Popen(command, cwd=root, env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if expect is not None and process.returncode != expect:
        sys.exit(f"{shlex.join(map(str, command))} exited with {process.returncode} in {root}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def medians(*jobs, rounds=ROUNDS):
    """Interleaved, after one round that warms the caches."""
    times = [[job() for job in jobs] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def row(name, ours, theirs, unit, target):
    print(
        f"{name:<44}{ours:6.2f} s  {ours / theirs:5.2f} x {unit} ({theirs:.2f} s)  target {target}"
    )


def padded(root, files):
    for number in range(files):
        path = root / "library" / f"part{number // 100}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" + "# padding\n" * 200)
    return root


def no_model(work, python, _options):
    for name, files, target in (("tiny project", 0, 3.5), ("5,000 more files", 5000, 12)):
        root = padded(write_project(work / f"plain{files}", TINY), files)
        command = [*REFLEXION, "fix", "test_calc.py::test_add", "--python", python]
        ours, plain = medians(
            lambda root=root, command=command: timed(command, root, 0)[0],
            lambda root=root: timed([python, *PYTEST, "test_calc.py::test_add"], root, 1)[0],
        )
        row(f"no model, {name}", ours, plain, "pytest", target)


def beside_aider(work, python, options):
    if not options.aider:
        return print("beside aider: skipped, since --aider was not given")
    root, other = write_project(work / "ours", TINY), write_project(work / "theirs", TINY)
    metadata = work / "metadata.json"
    metadata.write_text(
        '{"openai/scripted": {"max_input_tokens": 32000, "max_tokens": 4096, "mode": "chat",'
        ' "litellm_provider": "openai", "input_cost_per_token": 0, "output_cost_per_token": 0}}'
    )
    with ScriptedServer([FIX]) as server:
        settings = server.settings | {"search": False, "cache": False, "python": python}
        cold = [*REFLEXION, "fix", "--no-search", "--no-cache", "--python", python, *server.flags]
        aider = [options.aider, "--model", server.model, "--openai-api-base", server.url]
        aider += shlex.split(
            "--openai-api-key none --no-check-update --no-analytics --no-show-model-warnings "
            "--no-show-release-notes --no-git --edit-format diff --yes-always --auto-test"
        )
        aider += ["--model-metadata-file", metadata, "--test-cmd", shlex.join([python, *PYTEST])]
        aider += ["--message", "/test", "calc.py"]

        def theirs():
            write_project(other, TINY)
            offline = {"HOME": str(work), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
            seconds, _ = timed(aider, other, 0, PYTHONDONTWRITEBYTECODE="1", **offline)
            assert "a + b" in (other / "calc.py").read_text(), "aider did not apply the fix"
            return seconds

        with LspClient(root, settings, REVIEWING) as editor:
            ours, warm, peer = medians(
                lambda: timed(cold, root, 0)[0],
                lambda: server_fix(editor, root, ["test_calc.py::test_add"]),
                theirs,
                rounds=5,
            )
    row("scripted model, cold command", ours, peer, "aider", 1)
    return row("scripted model, running server", warm, peer, "aider", 0.25)


def server_fix(editor, root, tests):
    started = time.perf_counter()
    outcome = editor.command("fix", uri=root.as_uri(), tests=list(tests))
    seconds = time.perf_counter() - started
    assert outcome["status"] == "fixed", outcome["reason"]
    return seconds


def real_bugs(_work, _python, options):
    if not options.realbugs:
        return print("real bugs: skipped, since --realbugs was not given")
    bugs, beyond = load(options.realbugs), []
    with (
        ScriptedServer([lambda _prompt: f"```diff\n{bug.diff}```"]) as server,
        LspClient(bugs[0].root.parent, server.settings | {"cache": False}, REVIEWING) as editor,
    ):
        bug = bugs[0]
        server_fix(editor, bug.root, bug.failing_tests)
        for bug in bugs:
            # As in an editor, the developer sees the test fail before asking for a fix.
            editor.command("run", uri=bug.root.as_uri(), tests=list(bug.failing_tests))
            ours = server_fix(editor, bug.root, bug.failing_tests)
            plain, _ = timed([bug.python, *PYTEST], bug.root, 1)
            beyond.append(ours - plain)
            print(f"  {bug.id:<40}{ours:6.2f} s, beside the suite's {plain:.2f} s", flush=True)
    median = statistics.median(beyond)
    return print(f"real bugs, beyond one run of the suite: median {median:.2f} s  target 3")


def scaling(work, python, _options):
    def with_tests(count):
        cases = "".join(f"def test_{n}():\n    assert add({n}, 0) == {n}\n" for n in range(count))
        return TINY + f"--- test_many.py\nfrom calc import add\n{cases}"

    def with_output(megabytes):
        return TINY.replace("test_add():", f"test_add():\n    print('x' * {megabytes} * 2**20)")

    for name, usual, make in (
        ("files", 1000, lambda root, n: padded(write_project(root, TINY), n)),
        ("tests", 300, lambda root, n: write_project(root, with_tests(n))),
        ("MB of output", 2, lambda root, n: write_project(root, with_output(n))),
    ):
        figures = []
        for size in (usual, 10 * usual):
            root = make(work / f"{name[:2]}{size}", size)
            command = [*REFLEXION, "fix", "test_calc.py::test_add", "--python", python]
            figures.append(min(timed(command, root, 0) for _ in range(3)))
        (seconds, memory), (more_seconds, more_memory) = figures
        print(
            f"{usual:,} to {10 * usual:,} {name}: time x {more_seconds / seconds:.1f}, "
            f"memory x {more_memory / memory:.1f}  target 10"
        )


PARTS = {part.__name__: part for part in (no_model, beside_aider, real_bugs, scaling)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aider", help="the aider command")
    parser.add_argument("--realbugs", help="the folder of the real-bug set")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        # An environment with pytest alone, since plugins would flatter the ratios.
        uv, python = [sys.executable, "-m", "uv", "--quiet"], str(work / "venv/bin/python")
        subprocess.run([*uv, "venv", "--python", sys.executable, work / "venv"], check=True)
        install = ["pip", "install", "--compile-bytecode", "--python", python, "pytest"]
        subprocess.run([*uv, *install], check=True)
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = str(work / kind.lower())
        for part in options.only:
            PARTS[part](work, python, options)


if __name__ == "__main__":
    main()
