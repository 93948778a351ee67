"""The commands that give a patch: `fix`, `update-tests` and `add-tests`."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from reflexion_engine.diagnose.tracebacks import MOST_CHARACTERS
from reflexion_engine.errors import CannotRun
from reflexion_engine.events import WarningRaised
from reflexion_engine.records import Outcome, Status, Task
from reflexion_engine.run import add_tests, fix, update_tests
from reflexion_engine.source import decode_text
from reflexion_engine.store import lessons
from reflexion_server.applying.proof import Proof
from reflexion_server.applying.state import ProjectState
from reflexion_server.cli.apply import apply_proved
from reflexion_server.cli.targets import command_settings, node_id, project_root
from reflexion_server.cli.terminal import Terminal, cancel_on_signals
from reflexion_server.outcome_json import outcome_json

EXIT_STATUS: dict[Status, int] = {
    "fixed": 0,
    "updated": 0,
    "explained": 0,
    "added": 0,
    "gave_up": 1,
    "cannot_run": 2,
    "nothing_to_fix": 3,
    "nothing_to_add": 3,
    "partial": 4,
    "cancelled": 130,
}


def fix_command(options: Namespace) -> int:
    return _patch_command(options, fix)


def update_command(options: Namespace) -> int:
    return _patch_command(options, update_tests)


def add_command(options: Namespace) -> int:
    return _patch_command(options, add_tests)


def _patch_command(options: Namespace, job: Callable[..., Outcome]) -> int:
    try:
        traceback = None if options.traceback is None else _read_traceback(options.traceback)
        root = project_root(options.root, options.tests)
        tests = tuple(node_id(test, root) for test in options.tests)
        loaded = command_settings(options, root)
    except CannotRun as error:
        return refuse(str(error), options.json)

    task = Task(
        root,
        () if tests == (".",) else tests,
        hint=options.hint,
        fresh=options.retry,
        traceback=traceback,
        with_tests=options.with_tests,
        base=getattr(options, "base", None),
    )
    settings = loaded.settings
    with Terminal() as terminal, cancel_on_signals() as cancel:

        def prove(second: Task, changed: list[str]) -> Outcome:
            terminal.show_second_proof(changed)
            return job(second, settings, emit=terminal.show_progress, cancel=cancel)

        for warning in loaded.warnings:
            terminal.show(WarningRaised(warning))
        state = ProjectState.read(task, settings) if options.apply else None
        outcome = job(task, settings, emit=terminal.show, cancel=cancel)
        outcome = replace(outcome, warnings=loaded.warnings + outcome.warnings)
        if state and outcome.patch:
            outcome = apply_proved(Proof(outcome, state), task, settings, prove)
    applied = options.apply and outcome.status in ("fixed", "updated", "added", "partial")
    if applied and settings.cache and job is fix:
        lessons.remember(root, outcome)
    return finish(outcome, terminal, options.json, applied)


def _read_traceback(name: str) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            # Enough, in any encoding, for the engine to see that it is too long.
            return decode_text(file.read(4 * MOST_CHARACTERS + 4))
    except OSError as error:
        raise CannotRun(
            f"Cannot read {name}: {error.strerror}. Give a file that holds the traceback, or - "
            "for standard input."
        ) from None


def refuse(reason: str, as_json: bool) -> int:
    return finish(Outcome("cannot_run", reason), Terminal(), as_json, applied=False)


def finish(outcome: Outcome, terminal: Terminal, as_json: bool, applied: bool) -> int:
    if as_json:
        print(json.dumps(outcome_json(outcome) | {"applied": applied}, indent=2))
    else:
        terminal.print_diff(outcome.patch)
    terminal.summarise(outcome, applied)
    return EXIT_STATUS[outcome.status]
