"""`reflexion why`."""

from argparse import Namespace
from dataclasses import replace

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.run import why
from reflexion_server.cli.fix import finish, refuse
from reflexion_server.cli.targets import command_settings, node_id, project_root
from reflexion_server.cli.terminal import Terminal, cancel_on_signals


def why_command(options: Namespace) -> int:
    try:
        root = project_root(options.root, options.tests)
        tests = tuple(node_id(test, root) for test in options.tests)
        loaded = command_settings(options, root)
    except CannotRun as error:
        return refuse(str(error), options.json)
    task = Task(root, () if tests == (".",) else tests)
    with Terminal() as terminal, cancel_on_signals() as cancel:
        outcome = why(task, loaded.settings, emit=terminal.show, cancel=cancel)
    outcome = replace(outcome, warnings=loaded.warnings + outcome.warnings)
    return finish(outcome, terminal, options.json, applied=False)
