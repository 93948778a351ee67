"""Scenarios that treat the language server roughly. Linux only."""

import contextlib
import json
import os
import random
import shutil
import time
from collections import Counter

from tests.lsp.samples import CALC, RIGHT, WRONG
from tests.support.command import REFLEXION, reflexion
from tests.support.family import Family
from tests.support.lsp_client import PATIENCE, REVIEWING, LspClient, ResponseError
from tests.support.projects import read_tree, write_project
from tests.support.scripted_server import (
    Answer,
    Endless,
    HangUp,
    HttpError,
    NoChoices,
    RawBody,
    ScriptedServer,
    Silence,
)

REPLIES = (
    *[RIGHT] * 12,
    *[WRONG] * 3,
    "I have no idea.",
    Answer(RIGHT[:40], cut_off=True),
    Answer(None),
    HttpError(401),
    HttpError(429, retry_after=0),
    HttpError(500),
    RawBody("<html>"),
    NoChoices(),
    HangUp(),
    Silence(),
    Endless(),
)
EDITS = (
    ("calc.py", "", "# above\n"),
    ("calc.py", "def double", "# below\ndef double"),
    ("calc.py", "a - b", "a - b  # on the line"),
    ("calc.py", "def add(a, b):", "def add(a, b"),
    ("test_calc.py", "", "# in the test\n"),
    ("test_calc.py", "== 5", "== 50"),
)
STAGES = (
    "Copying the project",
    "Reproducing the failure",
    "Locating the fault",
    "Trying rules and search",
    "asking the model",
    "testing the patch",
    "Reflecting on the failure",
    "is ready for review",
)


def random_fixes(home, count, seed):
    """One server, with edits, cancels and model faults at random moments."""
    chance, tally = random.Random(seed), Counter()
    replies = [chance.choice(REPLIES) for _ in range(count * 10)]
    with (
        checked(home) as (root, env),
        ScriptedServer([*replies, RIGHT]) as model,
        LspClient(root, capabilities=REVIEWING, env=env) as editor,
    ):
        for _ in range(count):
            tally[one_random_fix(editor, model, chance)] += 1
        start_afresh(editor)
        assert_fixes(editor)
    return tally


def one_random_fix(editor, model, chance):
    settings = {"search": chance.random() < 0.2, "cache": chance.random() < 0.2}
    settings |= {"auto_apply": chance.random() < 0.3, "max_trials": 2, "timeout": 15}
    editor.configuration = lambda _: model.settings | settings
    start_afresh(editor)
    fix = editor.start_fix("test_calc.py")
    for _ in range(chance.choice((0, 0, 1, 2))):
        time.sleep(chance.random() * 0.5)
        meddle(editor, fix, chance)
    try:
        status = fix.result(PATIENCE)["status"]
    except ResponseError as error:
        assert error.code == -32800, error
        status = "cancelled"
    if editor.all("reflexion/review"):
        verb = chance.choice(("apply", "apply", "apply", "discard"))
        if chance.random() < 0.3:
            meddle(editor, fix, chance)
        editor.command(verb)
    editor.command("cancel")
    # A request that is cancelled before the server reads it starts no run.
    if editor.all("reflexion/status"):
        editor.wait_for("reflexion/status", lambda status: not status["active"])
    for request in editor.all("workspace/applyEdit"):
        (file,) = request["expected"]
        assert (
            file["after"] == file["text"].replace("a - b", "a + b") or "on the line" in file["text"]
        ), file
    assert not any("Internal error" in s["message"] for s in editor.all("reflexion/status"))
    return "applied" if editor.all("reflexion/applied") else status


def meddle(editor, fix, chance):
    match chance.choice(("type", "type", "type", "type", "cancel", "cancel request", "settings")):
        case "type":
            path, old, new = chance.choice(EDITS)
            with contextlib.suppress(LookupError):
                editor.type(path, old, new)
        case "cancel":
            editor.command("cancel")
        case "cancel request":
            editor.notify("$/cancelRequest", {"id": fix.id})
        case "settings":
            editor.notify("workspace/didChangeConfiguration", {"settings": None})


def assert_fixes(editor):
    editor.configuration = lambda _: {"search_seconds": 150}
    outcome = editor.fix("test_calc.py")
    assert outcome["status"] == "fixed", outcome["reason"]


def start_afresh(editor):
    for path in ("calc.py", "test_calc.py"):
        if editor.uri(path) in editor.buffers:
            editor.close(path)
        editor.open(path)
    editor.catch_up()
    editor.received.clear()


def two_servers(home, rounds):
    """Both fix the same workspace at once, each with its own unsaved text."""
    tally = Counter()
    with (
        checked(home) as (root, env),
        LspClient(root, env=env) as one,
        LspClient(root, env=env) as two,
    ):
        for _ in range(rounds):
            start_afresh(one)
            start_afresh(two)
            two.type("calc.py", "a - b", "a * b  # two")
            fixes = [editor.start_fix("test_calc.py") for editor in (one, two)]
            tally.update(fix.result(PATIENCE)["status"] for fix in fixes)
            assert "a + b\n" in one.text("calc.py")
            assert "a + b  # two\n" in two.text("calc.py")
    return tally


def kills(home, stages, number):
    """A signal as each stage starts. The next server must then work as if nothing had happened."""
    with checked(home) as (root, env):
        for stage in stages:
            with Family() as family, ScriptedServer([WRONG, "Not a product.", RIGHT]) as model:
                settings = model.settings | {"search": "search" in stage, "cache": False}
                with LspClient(root, settings, REVIEWING, env=env) as editor:
                    editor.start_fix("test_calc.py")
                    editor.wait_for(
                        "reflexion/status", lambda s, stage=stage: stage in s["message"]
                    )
                    editor.process.send_signal(number)
                    editor.process.wait(PATIENCE)
                assert family.survivors() == [], stage
        with LspClient(root, env=env) as editor:
            assert_fixes(editor)
    return Counter({"kills": len(stages)})


def full_disk(home, sizes):
    """The scratch and user folders are tiny file systems, which only that server can see."""
    tally = Counter()
    with checked(home, {"data.bin": bytes(200_000)}) as (root, env):
        for kilobytes in sizes:
            small = ["--size", str(kilobytes * 1024), "--tmpfs", str(home / "user")]
            command = [shutil.which("bwrap"), "--dev-bind", "/", "/", *small, *REFLEXION, "serve"]
            with LspClient(root, command=command, env=env) as editor:
                for _ in range(2):
                    start_afresh(editor)
                    outcome = editor.fix("test_calc.py")
                    reason = outcome["reason"] or ""
                    assert outcome["status"] == "fixed" or "space" in reason.lower(), reason
                    assert "\n" not in reason
                    editor.command("report")
                    tally[outcome["status"]] += 1
    return tally


@contextlib.contextmanager
def checked(home, more_files=None):
    """A project, and an environment whose user folders are private and are checked afterwards."""
    root = write_project(write_project(home / "project", CALC), more_files or {})
    user = home / "user"
    user.mkdir()
    folders = {f"XDG_{k}_HOME": str(user / k.lower()) for k in ("CONFIG", "DATA", "CACHE", "STATE")}
    env, before = os.environ | folders | {"TMPDIR": str(user)}, read_tree(root)
    with Family() as family:
        yield root, env
        assert family.survivors() == []
    assert read_tree(root) == before, "the workspace changed"
    assert not list(user.rglob("calc.py")), "a copy of the project was left behind"
    for file in user.rglob("*.json"):
        assert "version" in json.loads(file.read_bytes()), file
    shown = reflexion("show", cwd=root, env=env)
    assert "Traceback" not in shown.stderr, shown.stderr
