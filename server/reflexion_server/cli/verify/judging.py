"""Verifies a change in each project that it affects. The engine is imported only for a run."""

import posixpath
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

from reflexion_engine.errors import CannotRun, finding_of
from reflexion_engine.findings import Finding, SetSetting
from reflexion_engine.pipeline.recalling import Question
from reflexion_engine.records import Doubt, Outcome, Task
from reflexion_engine.settings import Settings
from reflexion_engine.time_limits import LONG_SUITE_SECONDS
from reflexion_sandbox.errors import SandboxError
from reflexion_server.cli.targets import command_settings
from reflexion_server.cli.verify.checkout import top_of
from reflexion_server.cli.verify.combining import combined
from reflexion_server.cli.verify.reach import Project, find_projects

_SHARE_OF_A_HOSTS_LIMIT = 0.8


def verify_projects(
    options: Namespace, changes: Sequence[Task], host_seconds: float | None = None
) -> Outcome:
    """One outcome for the changes, which hold a task for each checkout.

    `host_seconds` is how long a hook's host waits.
    """
    started = time.monotonic()
    outcomes: dict[Project, Outcome] = {}
    passed_over: list[Project] = []

    def verify_one(change: Task, project: Project) -> Outcome:
        return _verify_project(options, change, project, host_seconds, time.monotonic() - started)

    for change in changes:
        whole = Project(change.root, change.root)
        try:
            projects = _projects(options, change)
        except (CannotRun, SandboxError, OSError) as error:
            outcomes[whole] = Outcome("cannot_run", finding_of(error))
            continue
        passed_over += (project for project in projects if not project.is_affected)
        for project in (project for project in projects if project.is_affected):
            outcome = verify_one(change, project)
            if outcome.status == "cancelled":
                return outcome
            is_only_inner_project = projects == [project] and project != whole
            if is_only_inner_project and _ran_no_test(outcome):
                # `doctor` and `fix` run from the top. If they would ask for `run_from`, say so too.
                from_above = verify_one(change, whole)
                if _needs_another_start(from_above):
                    project, outcome = whole, from_above
            outcomes[project] = outcome
    if not outcomes:
        return Outcome("nothing_to_verify", "Nothing that the tests use has changed.")
    return combined(outcomes, changes[0].root, passed_over)


def _ran_no_test(outcome: Outcome) -> bool:
    return outcome.status in ("cannot_run", "inconclusive") and not outcome.verification.total


def _needs_another_start(outcome: Outcome) -> bool:
    cures = (it for it in Finding.of(outcome.reason or "").remedies if isinstance(it, SetSetting))
    return _ran_no_test(outcome) and any(cure.setting == "run_from" for cure in cures)


def _projects(options: Namespace, change: Task) -> list[Project]:
    """The projects to judge. Naming a root, tests, a diff or `run_from` chooses a single one."""
    alone = [Project(change.root, change.root)]
    top = top_of(change.root)
    if top is None or options.root or change.tests or change.diff is not None:
        return alone
    found = find_projects(top, change.root, change)
    is_below = all(p.root != change.root for p in found if p.is_affected)
    if is_below and command_settings(options, change.root, change).settings.run_from:
        return alone
    return found


def _verify_project(
    options: Namespace, change: Task, project: Project, host_seconds: float | None, spent: float
) -> Outcome:
    task = replace(change, root=project.copy_root, project=project.folder)
    try:
        loaded = command_settings(options, project.root, task)
    except (CannotRun, SandboxError) as error:
        return Outcome("cannot_run", finding_of(error))
    if project.is_removed:
        return _removal(project, loaded.settings)
    settings = _for_the_copy(loaded.settings, project)
    if host_seconds is not None:
        # The host's limit is for all projects together, and so is one that the user gives.
        limit = settings.with_default_limit(host_seconds * _SHARE_OF_A_HOSTS_LIMIT).timeout
        settings = replace(settings, timeout=max(1, limit - spent))
        settings = settings.with_default_limit(LONG_SUITE_SECONDS)
    outcome = None
    with suppress(CannotRun, SandboxError, OSError):  # The run meets the same error, and explains.
        outcome = Question.of(task, settings, Event()).known_answer()
    outcome = outcome or _run(task, settings, is_quiet=host_seconds is not None)
    return replace(outcome, warnings=loaded.warnings + outcome.warnings)


def _removal(project: Project, settings: Settings) -> Outcome:
    text = "The project is gone, with its tests. If it has moved, they now count as new tests."
    gone = (Doubt("removed_test", text, project.folder),)
    # A move would hide any kind of doubt about the tests.
    if settings.strict or settings.reject_on:
        return Outcome("rejected", text, doubts=gone, objections=gone)
    return Outcome("verified", "No test is left to run.", warnings=(text,), doubts=gone)


def _for_the_copy(settings: Settings, project: Project) -> Settings:
    """A project's settings, with their paths starting at the top of the copy."""
    left_out = (f"--ignore={folder}" for folder in project.inner)
    settings = replace(settings, pytest_args=(*settings.pytest_args, *left_out))
    if project.copy_root == project.root:
        return settings
    folder = project.folder

    def globs(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{folder}/{g.lstrip('/')}" if "/" in g.rstrip("/") else g for g in given)

    python = settings.python
    if python and (project.root / python).exists():
        python = _from(project.root, python)
    return replace(
        settings,
        run_from=posixpath.normpath(posixpath.join(folder, settings.run_from or "")),
        known_failures=tuple(f"{folder}/{test}" for test in settings.known_failures),
        exclude=globs(settings.exclude),
        read_only=globs(settings.read_only),
        expose_paths=tuple(_from(project.root, path) for path in settings.expose_paths),
        python=python,
    )


def _from(root: Path, path: str) -> str:
    return str(root / Path(path).expanduser())


def _run(task: Task, settings: Settings, is_quiet: bool) -> Outcome:
    from reflexion_engine.run import verify
    from reflexion_server.cli.terminal import Terminal, cancel_on_signals

    with nullcontext() if is_quiet else Terminal() as terminal, cancel_on_signals() as cancel:
        emit = terminal.show_progress if terminal else lambda event: None
        return verify(task, settings, emit=emit, cancel=cancel)
