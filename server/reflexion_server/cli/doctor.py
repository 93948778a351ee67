"""`reflexion doctor`: really tries each part of the set-up, and gives each fault's remedy."""

import json
import os
import re
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from reflexion_engine.diagnose.obstacles import needs, with_obstacles
from reflexion_engine.diagnose.set_up import does_not_load, lacks, why_no_test_ran
from reflexion_engine.errors import CannotRun, finding_of
from reflexion_engine.findings import Finding, user_config_file
from reflexion_engine.hiding.records import hidden
from reflexion_engine.models.metered import try_model
from reflexion_engine.phrase import count
from reflexion_engine.records import Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_engine.session import Session, sandbox_options
from reflexion_engine.settings import Role, Settings
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_test_file
from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.interpreter import find_interpreter
from reflexion_sandbox.isolation.choice import choose_backend, probe_all
from reflexion_sandbox.project_setup import ProjectSetup, table_of
from reflexion_sandbox.request import RunRequest
from reflexion_server import __version__
from reflexion_server.cli.targets import command_settings, project_root
from reflexion_server.cli.text import say
from reflexion_server.config import LoadedSettings
from reflexion_server.display.wording import some
from reflexion_server.setting_values import FIELDS

_SUITE_SECONDS = 10.0
_MOST_FILES = 5
_ALWAYS_SHOWN = ("model", "python", "isolation")


@dataclass(frozen=True)
class Line:
    """One line of the report."""

    level: Literal["ok", "note", "warn", "FAIL"]
    topic: str
    text: str


def doctor_command(options: Namespace) -> int:
    root = project_root(options.root)
    say(f"reflexion {__version__}, in {root}\n", sys.stdout)
    try:
        loaded = command_settings(options, root)
        lines = [Line("warn", "Settings", warning) for warning in loaded.warnings]
    except CannotRun as error:
        loaded = LoadedSettings(Settings(), {}, ())
        lines = [Line("FAIL", "Settings", str(error))]
    failed, redactor = False, redactor_for(Task(root), loaded.settings.test_env)
    with closing(Session()) as session:
        session.warm(loaded.settings)
        for group in (
            lines,
            _isolation(loaded.settings),
            _tests(root, loaded.settings, session),
            _models(loaded.settings, session),
        ):
            for line in group:
                say(f"{line.level:<5}{line.topic:<12}{hidden(line.text, redactor)}", sys.stdout)
                failed |= line.level == "FAIL"
    for text in _settings(loaded):
        say(redactor.hide(text), sys.stdout)
    return 2 if failed else 0


def _isolation(settings: Settings) -> Iterator[Line]:
    try:
        backend, warnings = choose_backend(settings.isolation)
    except SandboxError as error:
        yield Line("FAIL", "Isolation", finding_of(error))
        return
    what = "" if backend.contained else ": a copy and limits, but no containment"
    yield Line("ok" if backend.contained else "warn", "Isolation", backend.name + what)
    yield from (Line("warn", "Isolation", warning) for warning in warnings)
    for probe in probe_all():
        if not probe.works:
            text = f"{probe.name} does not work: {probe.problem}. {probe.remedy}"
            yield Line("note", "Isolation", text)


def _tests(root: Path, settings: Settings, session: Session) -> Iterator[Line]:
    task, cancel = Task(root), threading.Event()
    try:
        found = find_interpreter(root, sandbox_options(task, settings))
    except SandboxError as error:
        yield Line("FAIL", "Interpreter", finding_of(error))
        return
    version = ".".join(map(str, found.version))
    runner, command = found.runner.name, found.runner.command
    yield Line("ok", "Interpreter", f"{found.path}, Python {version}, from {found.source}")
    name = f"pytest {found.pytest_version}" if runner == "pytest" else command
    try:
        with session.sandbox(task, settings, cancel) as sandbox:
            yield from _collection(Environment(sandbox, settings, cancel), name)
    except SandboxError as error:
        yield Line("FAIL", runner, finding_of(error))


def _collection(environment: Environment, name: str) -> Iterator[Line]:
    runner = environment.sandbox.runner.name
    report = environment.run(RunRequest(collect_only=True))
    if failed := report.failed_setup:
        yield Line("FAIL", failed.title(), why_no_test_ran(environment, report))
        return
    yield from _working_setup(environment.sandbox.setup)
    if not report.collected or report.problem:
        has_no_tests = not report.failed and not report.problem
        yield Line("warn" if has_no_tests else "FAIL", runner, why_no_test_ran(environment, report))
        return
    collected = count(len(report.collected), "test")
    yield Line("ok", runner, f"{name} collects {collected} in the sandbox")
    # Doctests are collected even when no test file loads.
    project, loaded = environment.project, set(map(file_of, report.collected))
    has_test_file = any(is_test_file(project, file) for file in loaded)
    for file, lack in list(lacks(environment, report).items())[:_MOST_FILES]:
        text = lack or does_not_load(environment, report.results[file])
        yield Line("FAIL" if lack or not has_test_file else "warn", runner, text)
    yield from _affected_tests(environment)


def _working_setup(setup: ProjectSetup) -> Iterator[Line]:
    for service in setup.services:
        name = service.command[0] if service.command else service.kind
        yield Line("ok", "Services", f"a throwaway {name} answers on port {service.port}")
    if setup.prepare:
        yield Line("ok", "Prepare", f"{count(len(setup.prepare), 'command')} ran")


def _affected_tests(environment: Environment) -> Iterator[Line]:
    """Lines on the tests that the sandbox keeps from running as usual, from a brief run."""
    request = RunRequest(observe=True, budget_seconds=_SUITE_SECONDS, test_seconds=_SUITE_SECONDS)
    report = environment.run(request)
    not_passed = [it for it in report.results.values() if it.outcome in ("failed", "skipped")]
    by_need: dict[Finding, list[str]] = {}
    for result in with_obstacles(environment, report, not_passed, request):
        if result.obstacles:
            by_need.setdefault(needs(environment, result.obstacles), []).append(result.node_id)
    for need, tests in by_need.items():
        verb = "need" if len(tests) > 1 else "needs"
        yield Line("warn", "Sandbox", need.within(f"{some(tests, 5)} {verb}"))
    if not by_need:
        ran = count(len(report.results), "test")
        yield Line("ok", "Sandbox", f"it hindered none of the {ran} run")


def _models(settings: Settings, session: Session) -> Iterator[Line]:
    if not settings.uses_model:
        text = "none, so only rules and search run. To name one, set `model` or REFLEXION_MODEL."
        yield Line("ok", "Model", text)
        return
    roles: dict[str, Role] = {settings.model_for(role): role for role in get_args(Role)}
    for name, role in roles.items():
        try:
            try_model(session.client(), settings, threading.Event(), role)
            yield Line("ok", "Model", f"{name} answers")
        except CannotRun as error:
            yield Line("FAIL", "Model", str(error))


def _settings(loaded: LoadedSettings) -> Iterator[str]:
    path = user_config_file()
    absent = "" if os.path.exists(path) else ", which does not exist yet"
    yield f"\nSettings. Yours go in {path}{absent}."
    for name in FIELDS:
        if name in loaded.sources or name in _ALWAYS_SHOWN:
            value = getattr(loaded.settings, name)
            if name == "model_command" and len(value) > 1:
                value = [value[0], "..."]  # Its arguments may hold a key.
            elif name == "test_env":
                value = dict.fromkeys(dict(value), "...")
            elif name == "services":
                value = list(map(table_of, value))
            text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
            shown = re.sub(r"//[^/@]*@", "//...@", text)  # An address may hold a password.
            yield f"  {name} = {shown}  ({loaded.sources.get(name, 'default')})"
    yield "  The others are at their defaults."
