"""The one account of a run in which no test ran, which every command gives."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from reflexion_engine.diagnose.causes import missing_name
from reflexion_engine.diagnose.obstacles import isolation_hint, with_obstacles
from reflexion_engine.diagnose.surroundings import lack_of
from reflexion_engine.findings import CheckSetting, Finding, RunJob, SetSetting
from reflexion_engine.source import decode_text
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import RunReport, TestResult
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.sandbox import Sandbox
from reflexion_sandbox.secrets import clip

_PROJECT_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "pytest.ini",
    "tox.ini",
    "manage.py",
    "requirements.txt",
)
_NAMED_LAST = re.compile(r"_tests?\.py$")
_VARIABLE = re.compile(r"(?m)^(?:export )?(\w+) ?=")


def why_no_test_ran(environment: Environment, report: RunReport) -> Finding:
    """The cause and cure of a run that collected nothing or could not start."""
    return set_up_fault(environment, report) or does_not_load(environment, report.failed[0])


def set_up_fault(environment: Environment, report: RunReport) -> Finding | None:
    """What is wrong with the set-up. None if tests were collected, or the code may be at fault."""
    runner = environment.sandbox.runner
    if report.failed_setup:
        cure = "Make it work with only the project's files, `test_env` and the declared services."
        return Finding.of(f"{report.problem} {cure}", CheckSetting(report.failed_setup))
    if report.ending == "usage_error" or (report.ending == "aborted" and not report.failed):
        problem = clip(" ".join((report.problem or "").split()), 400).rstrip(".")
        hint = isolation_hint(environment)
        if hint and report.ending == "aborted" and not environment.settings.allow_network:
            return Finding.of(
                f"{problem}. Some plugins open a port as they start. {hint}",
                SetSetting.of(environment.sandbox.root, "allow_network", True),
            )
        return Finding.of(
            f"{problem}. See whether plain {runner.command} works in this project.",
            CheckSetting("pytest_args" if runner.name == "pytest" else "runner_args"),
        )
    if report.collected:
        return None
    if not report.failed:
        return _no_tests(environment)
    return _wrong_folder(environment, report) or _lack_of_all(environment, report)


def does_not_load(environment: Environment, result: TestResult) -> Finding:
    """The account of a file whose import raises, with the project's last line on the way."""
    failure = result.failure
    if failure is None:
        return Finding(f"{result.node_id} does not load.")
    own = [frame for frame in failure.frames if frame.in_project]
    place = f" at {own[-1].path}:{own[-1].line}" if own else ""
    said = clip(failure.message.strip().partition("\n")[0], 200).rstrip(".")
    cause = f"{result.node_id} does not load{place}: {failure.exception}: {said}."
    if own and is_read_only(environment.project, own[-1].path):
        return Finding(f"{cause} Correct that line, or what it uses.")
    return Finding.of(cause, RunJob("fix"))


def lacks(environment: Environment, report: RunReport) -> dict[str, Finding | None]:
    """For each file that does not load, what it lacks from its surroundings, if anything."""
    files = tuple(result.node_id for result in report.failed if result.uncollected)
    request = RunRequest(files, collect_only=True, observe=True)
    watched = environment.run(request) if files else report
    results = [watched.results.get(file, report.results[file]) for file in files]
    return {
        result.node_id: lack_of(environment, result) or _env_file_above(environment, result)
        for result in with_obstacles(environment, watched, results, request)
    }


def _lack_of_all(environment: Environment, report: RunReport) -> Finding | None:
    found = list(lacks(environment, report).values())
    return found[0] if found and all(found) else None


def _env_file_above(environment: Environment, result: TestResult) -> Finding | None:
    """The env file above the root that sets a variable which the failure names.

    Only bubblewrap shows the copy in the root's own place, where asking for that file is seen.
    """
    if environment.sandbox.isolation == "bubblewrap" or missing_name(result):
        return None
    said = set(re.findall(r"\w+", result.failure.message.upper() if result.failure else ""))
    root = environment.sandbox.root
    for folder in _folders_above(root):
        with suppress(OSError):
            file = folder / ".env"
            names = _VARIABLE.findall(decode_text(file.read_bytes())) if file.is_file() else []
            if name := next((name for name in names if "_" in name and name.upper() in said), None):
                start = root.relative_to(folder).as_posix()
                return Finding.of(
                    f"{result.node_id} fails for want of {name}, which {file} sets. That file is "
                    f"above the root, and so not in the copy. Make {folder} the root.",
                    SetSetting.of(folder, "run_from", start),
                )
    return None


def _wrong_folder(environment: Environment, report: RunReport) -> Finding | None:
    """The folder to start in, if the tests are an inner project's and get further from there."""
    sandbox, first = environment.sandbox, report.failed[0]
    folder = _own_project(environment, first.node_id)
    if folder is None or sandbox.options.run_from or first.failure is None:
        return None
    # The editor's unsaved text may be what fails.
    ran = (frame.path for frame in first.failure.frames if frame.path in sandbox.snapshot)
    with closing(Sandbox(sandbox.root, replace(sandbox.options, run_from=folder))) as moved:
        moved.sync({path: sandbox.snapshot[path] for path in ran}, environment.cancel)
        there = Environment(
            moved, environment.settings, environment.cancel, tree=environment.files()
        )
        again = there.run(RunRequest((first.node_id,), collect_only=True))
        lack = _lack_of_all(there, again)
    loads = again.collected and not again.failed
    if not loads and (lack is None or lack == _lack_of_all(environment, report)):
        return None
    start = Finding.of(
        f"{first.node_id} does not load from the root: its tests must start in {folder}.",
        SetSetting.of(sandbox.root, "run_from", folder),
    )
    return Finding.joined(start, lack.within("There,") if lack else "")


def _own_project(environment: Environment, file: str) -> str | None:
    files = environment.project.files
    for folder in reversed(PurePosixPath(file).parents[:-1]):
        if any(f"{folder}/{name}" in files for name in _PROJECT_FILES):
            return str(folder)
    return None


def _no_tests(environment: Environment) -> Finding:
    root = environment.sandbox.root
    cause = f"{environment.sandbox.runner.command} finds no tests in {root}."
    names = (path.rpartition("/")[2] for path in environment.project.python_files)
    suffix = next(
        (f"*_{name.rpartition('_')[2]}" for name in names if _NAMED_LAST.search(name)), ""
    )
    if suffix and environment.sandbox.runner.name != "pytest":
        discover = ("discover",) if environment.sandbox.runner.name == "unittest" else ()
        cure = SetSetting.of(root, "runner_args", (*discover, "-p", suffix))
        return Finding.of(f"{cause} It looks for test*.py, and these are named {suffix}.", cure)
    for folder in _folders_above(root):
        if any(folder.glob("test*.py")) or any(folder.glob("test*/**/test*.py")):
            return Finding(f"{cause} There are some in {folder}, so make that the root.")
    cause += " Write one, or choose the folder that holds them as the root."
    return Finding.of(cause, CheckSetting("runner"))


def _folders_above(root: Path) -> Iterator[Path]:
    """The root's parents up to the top of its repository, or with no repository its parent."""
    folders = [root, *root.parents]
    top = next((at for at, folder in enumerate(folders) if (folder / ".git").exists()), 1)
    yield from folders[1 : top + 1]
