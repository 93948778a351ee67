"""`reflexion verify`. The engine is imported only if a run is needed, as that takes a while."""

import json
import sys
from argparse import Namespace
from contextlib import chdir, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

from reflexion_engine.errors import CannotRun, internal_error
from reflexion_engine.pipeline.recalling import Question
from reflexion_engine.records import Outcome, Status, Task
from reflexion_engine.settings import Settings
from reflexion_engine.source import decode_text
from reflexion_sandbox.errors import SandboxError
from reflexion_server.cli import github
from reflexion_server.cli.hook import Stop, tell
from reflexion_server.cli.targets import command_settings, node_id, project_root
from reflexion_server.cli.text import say
from reflexion_server.display.verdict import as_text
from reflexion_server.outcome_json import outcome_json

EXIT_STATUS: dict[Status, int] = {
    "verified": 0,
    "rejected": 1,
    "cannot_run": 2,
    "nothing_to_verify": 3,
    "cancelled": 130,
}


def verify_command(options: Namespace) -> int:
    if options.hook:
        print(json.dumps(_answer_a_stop(options)))
        return 0
    try:
        root = project_root(options.root, options.tests)
        outcome = _verify(options, root)
    except CannotRun as error:
        root, outcome = Path(), Outcome("cannot_run", str(error))
    status = _report(outcome, root, options.json)
    return 0 if outcome.status == "nothing_to_verify" and options.allow_empty else status


def refuse(reason: str, words: list[str]) -> int:
    """For a command line that cannot be parsed."""
    if "--hook" in words:
        print(json.dumps(tell(f"Not verified. {reason}")))
        return 0
    return _report(Outcome("cannot_run", reason), Path(), "--json" in words)


def _answer_a_stop(options: Namespace) -> dict[str, object]:
    """A failure of ours never blocks the agent."""
    try:
        stop = Stop.read()
        if stop.was_interrupted:
            return {}
        with nullcontext() if options.root else chdir(stop.folder):
            root = project_root(options.root, options.tests)
            return stop.answer(_verify(options, root), root)
    except CannotRun as error:
        return tell(f"Not verified. {error}")
    except Exception as error:
        return tell(f"Not verified. {internal_error(error)}")


def _verify(options: Namespace, root: Path) -> Outcome:
    tests = tuple(_node_id(test, root) for test in options.tests)
    task = Task(root, tests, base=options.base, diff=_diff(options.patch))
    loaded = command_settings(options, root)
    outcome = None
    with suppress(SandboxError, OSError):  # The run meets the same error, and explains it.
        outcome = Question.of(task, loaded.settings, Event()).known_answer()
    outcome = outcome or _run(task, loaded.settings, is_quiet=options.hook)
    return replace(outcome, warnings=loaded.warnings + outcome.warnings)


def _run(task: Task, settings: Settings, is_quiet: bool) -> Outcome:
    from reflexion_engine.run import verify
    from reflexion_server.cli.fix import _cancel_on_signals
    from reflexion_server.cli.terminal import Terminal

    with nullcontext() if is_quiet else Terminal() as terminal, _cancel_on_signals() as cancel:
        emit = terminal.show_progress if terminal else lambda event: None
        return verify(task, settings, emit=emit, cancel=cancel)


def _node_id(test: str, root: Path) -> str:
    """The change may add the test's file, or delete it."""
    file = test.partition("::")[0]
    return node_id(test, root) if Path(file).exists() or (root / file).exists() else test


def _diff(file: str | None) -> bytes | None:
    if file is None:
        return None
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        text = decode_text(data, "surrogateescape")
    except OSError as error:
        raise CannotRun(f"Cannot read {file}: {error.strerror}. Check --patch.") from error
    except UnicodeError as error:
        raise CannotRun(f"{file} is damaged. Write it again with `git diff --output`.") from error
    # PowerShell ends every line of a command's output with CRLF, the diff's headers included.
    if text.partition("\n")[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    return text.encode("utf-8", "surrogateescape")


def _report(outcome: Outcome, root: Path, as_json: bool) -> int:
    # The runner reads commands from both streams, and JSON must have its own to itself.
    stream = sys.stderr if as_json or outcome.status == "cannot_run" else sys.stdout
    if as_json:
        print(json.dumps(outcome_json(outcome), indent=2))
    if not github.is_running():
        say(as_text(outcome), stream)
        return EXIT_STATUS[outcome.status]
    for text in (github.inert(as_text(outcome)), *github.annotations(outcome, root)):
        say(text, stream)
    try:
        github.write_summary(outcome)
    except OSError as error:
        say(f"reflexion: the step summary was not written: {error}")
    return EXIT_STATUS[outcome.status]
