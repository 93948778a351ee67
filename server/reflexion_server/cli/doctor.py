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
from reflexion_engine.diagnose.surroundings import environment_fault
from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import user_config_file
from reflexion_engine.models.metered import try_model
from reflexion_engine.phrase import count
from reflexion_engine.prompts.failure import headline
from reflexion_engine.records import Role, Task
from reflexion_engine.session import Session, sandbox_options
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.interpreter import find_interpreter
from reflexion_sandbox.isolation.choice import choose_backend, probe_all
from reflexion_sandbox.request import RunRequest
from reflexion_server import __version__
from reflexion_server.cli.targets import command_settings, project_root
from reflexion_server.cli.text import say
from reflexion_server.config import LoadedSettings
from reflexion_server.display.wording import some
from reflexion_server.setting_values import FIELDS

_SUITE_SECONDS = 10.0
_ALWAYS_SHOWN = ("model", "python", "isolation")


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "warn", "FAIL"]
    topic: str
    text: str


def doctor_command(options: Namespace) -> int:
    root = project_root(options.root)
    say(f"reflexion {__version__}, in {root}\n", sys.stdout)
    try:
        loaded = command_settings(options, root)
        findings = [Finding("warn", "Settings", warning) for warning in loaded.warnings]
    except CannotRun as error:
        loaded, findings = (
            LoadedSettings(Settings(), {}, ()),
            [Finding("FAIL", "Settings", str(error))],
        )
    failed = False
    with closing(Session()) as session:
        session.warm(loaded.settings)
        for group in (
            findings,
            _isolation(loaded.settings),
            _tests(root, loaded.settings, session),
            _models(loaded.settings, session),
        ):
            for finding in group:
                say(f"{finding.level:<5}{finding.topic:<12}{finding.text}", sys.stdout)
                failed |= finding.level == "FAIL"
    _show_settings(loaded)
    return 2 if failed else 0


def _isolation(settings: Settings) -> Iterator[Finding]:
    try:
        backend, warnings = choose_backend(settings.isolation)
    except SandboxError as error:
        yield Finding("FAIL", "Isolation", str(error))
        return
    what = "" if backend.contained else ": a copy and limits, but no containment"
    yield Finding("ok" if backend.contained else "warn", "Isolation", backend.name + what)
    yield from (Finding("warn", "Isolation", warning) for warning in warnings)
    for probe in probe_all():
        if not probe.works:
            text = f"{probe.name} does not work: {probe.problem}. {probe.remedy}"
            yield Finding("note", "Isolation", text)


def _tests(root: Path, settings: Settings, session: Session) -> Iterator[Finding]:
    task, cancel = Task(root), threading.Event()
    try:
        found = find_interpreter(root, sandbox_options(task, settings))
    except SandboxError as error:
        yield Finding("FAIL", "Interpreter", str(error))
        return
    version = ".".join(map(str, found.version))
    runner, command = found.runner.name, found.runner.command
    yield Finding("ok", "Interpreter", f"{found.path}, Python {version}, from {found.source}")
    try:
        with session.sandbox(task, settings, cancel) as sandbox:
            environment = Environment(sandbox, settings, cancel)
            report = environment.run(RunRequest(collect_only=True))
            faults = [(r, environment_fault(environment, r)) for r in report.failed]
            affected = list(_affected_tests(environment)) if report.collected else []
    except SandboxError as error:
        yield Finding("FAIL", runner, str(error))
        return
    name = f"pytest {found.pytest_version}" if runner == "pytest" else command
    if report.ending in ("usage_error", "aborted"):
        yield Finding("FAIL", runner, f"{report.problem}. Check that plain {command} works here.")
    elif report.collected or faults:
        tests = count(len(report.collected), "test")
        yield Finding("ok", runner, f"{name} collects {tests} in the sandbox")
    else:
        yield Finding("warn", runner, f"{name} finds no tests. Run this in a project.")
    for result, fault in faults[:5]:
        broken = f"{result.node_id} does not load ({headline(result)}). Try `reflexion fix`."
        yield Finding("FAIL" if fault else "warn", runner, fault or broken)
    yield from affected


def _affected_tests(environment: Environment) -> Iterator[Finding]:
    """Runs the suite briefly, for the tests that the sandbox keeps from running as usual."""
    request = RunRequest(observe=True, budget_seconds=_SUITE_SECONDS, test_seconds=_SUITE_SECONDS)
    report = environment.run(request)
    unwell = [
        result for result in report.results.values() if result.outcome in ("failed", "skipped")
    ]
    by_need: dict[str, list[str]] = {}
    for result in with_obstacles(environment, report, unwell, request):
        if result.obstacles:
            by_need.setdefault(needs(environment, result.obstacles), []).append(result.node_id)
    for need, tests in by_need.items():
        yield Finding(
            "warn", "Sandbox", f"{some(tests, 5)} {'need' if tests[1:] else 'needs'} {need}"
        )
    if not by_need:
        yield Finding(
            "ok", "Sandbox", f"it hindered none of the {count(len(report.results), 'test')} run"
        )


def _models(settings: Settings, session: Session) -> Iterator[Finding]:
    if not settings.uses_model:
        text = "none, so only rules and search run. To name one, set `model` or REFLEXION_MODEL."
        yield Finding("ok", "Model", text)
        return
    roles: dict[str, Role] = {settings.model_for(role): role for role in get_args(Role)}
    for name, role in roles.items():
        try:
            try_model(session.client(), settings, threading.Event(), role)
            yield Finding("ok", "Model", f"{name} answers")
        except CannotRun as error:
            yield Finding("FAIL", "Model", str(error))


def _show_settings(loaded: LoadedSettings) -> None:
    path = user_config_file()
    absent = "" if os.path.exists(path) else ", which does not exist yet"
    say(f"\nSettings. Yours go in {path}{absent}.", sys.stdout)
    for name in FIELDS:
        if name in loaded.sources or name in _ALWAYS_SHOWN:
            value = getattr(loaded.settings, name)
            if name == "model_command" and len(value) > 1:
                value = [value[0], "..."]  # Its arguments may hold a key.
            shown = re.sub(
                r"//[^/@]*@",
                "//...@",
                "unset" if value is None else json.dumps(value, ensure_ascii=False),
            )
            say(f"  {name} = {shown}  ({loaded.sources.get(name, 'default')})", sys.stdout)
    say("  The others are at their defaults.", sys.stdout)
