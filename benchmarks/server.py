"""The language server's start-up, latency and memory. Linux only.

    python -m benchmarks.server [--jedi PATH] [--fixes 100]

`--jedi` names a jedi-language-server that is installed in an environment of its own.
"""

import argparse
import compileall
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.lsp.samples import CALC, RIGHT
from tests.support.command import REFLEXION
from tests.support.family import Family, cpu_seconds, resident_megabytes
from tests.support.lsp_client import PATIENCE, LspClient
from tests.support.projects import split_files, write_project
from tests.support.scripted_server import ScriptedServer

STARTS = 11
BIG = "test_big.py"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jedi")
    parser.add_argument("--fixes", type=int, default=100)
    options = parser.parse_args()
    for package in ("server", "engine", "sandbox"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
            os.environ[f"XDG_{kind}_HOME"] = str(home / kind.lower())
        small = write_project(home / "small", CALC)
        big = write_project(home / "big", split_files(CALC) | {BIG: big_test_file().encode()})
        for rows in (start_up(small, options.jedi), latency(big), memory(small, options.fixes)):
            for name, figure in rows:
                print(f"{name:<52}{figure}", flush=True)


def start_up(root, jedi):
    """From spawning to the answer to `initialize`, interleaved, after one warm-up."""
    commands = {"reflexion": [*REFLEXION, "serve"]} | ({"jedi": [jedi]} if jedi else {})
    samples = {name: [] for name in commands}
    for _ in range(1 + STARTS):
        for name, command in commands.items():
            started = time.perf_counter()
            with LspClient(root, command=command) as editor:
                samples[name].append(
                    (time.perf_counter() - started, cpu_seconds(editor.process.pid))
                )
    medians = {}
    for name, pairs in samples.items():
        medians[name], cpu = map(statistics.median, zip(*pairs[1:], strict=True))
        yield f"initialize, {name}", f"{medians[name] * 1000:.0f} ms ({cpu * 1000:.0f} ms CPU)"
    if jedi:
        yield "initialize, ratio (at most 1)", f"{medians['reflexion'] / medians['jedi']:.2f}"


def latency(root):
    """The round trip of a code action on a 5,000-line test file."""
    with LspClient(root, {"search_seconds": 150}) as editor:
        editor.open(BIG)
        editor.catch_up()
        yield "code actions, the first", f"{time_action(editor, 0):.1f} ms"
        yield (
            "code actions, idle (at most 20 ms)",
            spread(time_action(editor, n) for n in range(200)),
        )

        def after_a_keystroke(number):
            editor.type(BIG, "# ", "# x")
            editor.catch_up()
            return time_action(editor, number)

        yield "code actions, after a keystroke", spread(map(after_a_keystroke, range(50)))

        fix, during = editor.start_fix(BIG, "def test_add"), []
        while not fix.done():
            during.append(time_action(editor, len(during)))
            time.sleep(0.02)
        assert fix.result()["status"] == "fixed", fix.result()
        yield "code actions, during a fix", spread(during)


def memory(root, fixes):
    """Resident memory of the server and every process below it."""
    with Family() as family, ScriptedServer([RIGHT]) as model, LspClient(root) as editor:
        editor.answers["workspace/applyEdit"] = lambda params: {"applied": True}
        editor.open("test_calc.py")
        editor.lenses("test_calc.py")
        time.sleep(5)
        yield "memory, idle (at most 80 MB)", f"{family.megabytes():.0f} MB"

        editor.configuration = lambda _: model.settings | {"search": False, "cache": False}
        sizes = []
        for _ in range(fixes):
            outcome = editor.start_fix("test_calc.py").result(PATIENCE)
            assert outcome["status"] == "fixed", outcome
            descriptors = len(os.listdir(f"/proc/{editor.process.pid}/fd"))
            own = resident_megabytes(editor.process.pid)
            sizes.append((family.megabytes(), own, len(family.members()), descriptors))
        yield "memory, with a model (at most 400 MB)", f"{max(sizes)[0]:.0f} MB"
        for number in sorted({min(10, fixes), max(fixes // 2, 1), fixes}):
            figure = "{:.1f} MB in all, {:.1f} MB the server, {} processes, {} descriptors"
            yield f"after {number} fixes", figure.format(*sizes[number - 1])


def time_action(editor, number):
    started = time.perf_counter()
    actions = editor.actions(BIG, 3 + number * 37 % 1000 * 5)
    elapsed = time.perf_counter() - started
    assert actions
    return elapsed * 1000


def spread(milliseconds):
    ordered = sorted(milliseconds)
    median, high = statistics.median(ordered), ordered[int(len(ordered) * 0.95)]
    return (
        f"median {median:.1f} ms, 95% {high:.1f} ms, worst {ordered[-1]:.1f} ms of {len(ordered)}"
    )


def big_test_file():
    test = 'def test_{0}():\n    """Doubles {0}."""\n    assert double({0}) == {1}, "twice"\n\n\n'
    tests = "".join(test.format(n, 2 * n) for n in range(1000))
    return (
        f"from calc import add, double  # \n\n\n{tests}def test_add():\n    assert add(2, 3) == 5\n"
    )


if __name__ == "__main__":
    main()
