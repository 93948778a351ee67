"""Finds the Python that runs a project's tests. Nothing is ever installed into it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.runners import RUNNERS, Kind
from reflexion_sandbox.installation import Installation, inspect_installation
from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.runner_signs import choose_runner, read_signs
from reflexion_sandbox.worktrees import in_main_checkout

_USUAL_NAMES = (".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default")
_HOOK_MARKS = (".install_state_v1", ".install_state_v2", ".prek-hook.json")
_MANAGERS = (
    ("Poetry", "poetry.lock", ("poetry", "env", "info", "--path")),
    ("Poetry", "poetry.toml", ("poetry", "env", "info", "--path")),
    ("Pipenv", "Pipfile", ("pipenv", "--venv")),
)


@dataclass(frozen=True)
class Interpreter:
    path: Path
    source: str
    """How it was chosen, such as "the project's environment"."""
    installation: Installation
    runner: Kind = RUNNERS[-1]
    """The test runner that the project uses with this Python."""
    django_script: str | None = None
    has_runner: bool = True

    @property
    def version(self) -> tuple[int, int]:
        return self.installation.version

    @property
    def pytest_version(self) -> str | None:
        return self.installation.pytest_version


def find_interpreter(root: Path, options: SandboxOptions) -> Interpreter:
    """The Python that can run the project's tests. Raises `SandboxError` with the remedy."""
    root = root.resolve()
    if options.python is not None:
        return _checked(_configured(root, options.python, options))
    lacking: Interpreter | None = None
    for path, source in _project_candidates(root, options):
        found = _inspect(path, source, root, options)
        if found and found.has_runner:
            return _checked(found)
        lacking = lacking or found
    if lacking is not None:
        # The project's dependencies are in there, so another Python would fail for other reasons.
        return _checked(lacking)
    for path, source in _general_candidates():
        found = _inspect(path, source, root, options)
        if found and _objection(found) is None and not is_pre_commits(found.path.parent.parent):
            return found
    raise SandboxError(
        "No Python that can run the tests was found. Activate the project's environment.", "python"
    )


def is_pre_commits(environment: Path) -> bool:
    """Whether pre-commit or prek made this environment, which lacks what the tests need."""
    return any(os.path.exists(environment / name) for name in _HOOK_MARKS)


def _configured(root: Path, given: Path, options: SandboxOptions) -> Interpreter:
    places = [top / given.expanduser() for top in (root, in_main_checkout(root)) if top]
    path = Path(os.path.abspath(next(filter(os.path.exists, places), places[0])))
    if path.is_dir():
        path = _executable(path) or path
    elif not path.exists() and len(given.parts) == 1:
        path = Path(shutil.which(str(given)) or path)
    found = _inspect(path, "the `python` setting", root, options)
    if found is None:
        raise SandboxError(f"{given} is not a Python interpreter.", "python")
    return found


def _project_candidates(root: Path, options: SandboxOptions) -> Iterator[tuple[Path, str]]:
    start = (root / options.near).resolve() if options.near else root
    inside = [f.relative_to(root) for f in (start, *start.parents) if f.is_relative_to(root)]
    inside = inside or [Path()]
    checkouts = {root: "the project's environment"}
    if main := in_main_checkout(root):
        checkouts[main] = "the main checkout's environment"
    for top, source in checkouts.items():
        folders = [top / folder for folder in inside]
        for folder in (*folders, *_workspace_above(top)):
            yield from ((python, source) for python in _environments_in(folder, folder in folders))
    if active := _active("VIRTUAL_ENV"):
        yield active, "the active virtualenv"
    if os.environ.get("CONDA_DEFAULT_ENV") != "base" and (active := _active("CONDA_PREFIX")):
        yield active, "the active conda environment"
    for top, source in checkouts.items():
        for folder in inside:
            yield from _managed_environments(top / folder)
        if start == root:
            below = (p for folder in _members(top) for p in _environments_in(folder, False))
            found = (_inspect(python, source, root, options) for python in below)
            yield from ((each.path, source) for each in found if each and each.has_runner)


def _general_candidates() -> Iterator[tuple[Path, str]]:
    if active := _active("CONDA_PREFIX"):
        yield active, "the active conda environment"
    for name in ("python", "python3", "pytest"):
        found = shutil.which(name)
        if found and name == "pytest":
            found = shutil.which("python", path=os.path.dirname(os.path.realpath(found)))
        if found:
            yield Path(os.path.abspath(found)), "PATH"
    yield Path(sys.executable), "reflexion's own environment"


def _environments_in(folder: Path, any_name: bool) -> Iterator[Path]:
    others = _subfolders(folder) if any_name else []
    for prefix in dict.fromkeys([*(folder / name for name in _USUAL_NAMES), *others, folder]):
        marked = os.path.exists(prefix / "pyvenv.cfg") or os.path.exists(prefix / "conda-meta")
        if marked and (python := _executable(prefix)):
            yield python


def _workspace_above(root: Path) -> Iterator[Path]:
    """The folders above the root in its repository, where a monorepo keeps its environment."""
    if os.path.exists(root / ".git"):
        return
    for count, folder in enumerate(root.parents, start=1):
        if folder == Path.home() or folder == folder.parent:
            return
        if any(os.path.exists(folder / name) for name in (".git", "uv.lock", "pyproject.toml")):
            yield from root.parents[:count]
            if os.path.exists(folder / ".git"):
                return


def _members(root: Path) -> Iterator[Path]:
    for folder in _subfolders(root):
        if not folder.name.startswith(".") and folder.name != "node_modules":
            yield folder
            yield from _subfolders(folder)[:50]


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry.path) for entry in entries if entry.is_dir())[:200]
    except OSError:
        return []


def _managed_environments(folder: Path) -> Iterator[tuple[Path, str]]:
    for name, marker, command in _MANAGERS:
        program = os.path.exists(folder / marker) and shutil.which(command[0])
        if not program:
            continue
        try:
            answer = subprocess.run(
                [program, *command[1:]],
                cwd=folder,
                env={**os.environ, "PIPENV_DONT_LOAD_ENV": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=20,
            ).stdout.strip()
        except (OSError, subprocess.TimeoutExpired):
            continue
        if answer and (python := _executable(Path(answer.splitlines()[-1]))):
            yield python, f"the {name} environment"


def _active(variable: str) -> Path | None:
    prefix = os.environ.get(variable)
    return _executable(Path(prefix)) if prefix and not is_pre_commits(Path(prefix)) else None


def _executable(prefix: Path) -> Path | None:
    names = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((prefix / name for name in names if os.path.isfile(prefix / name)), None)


def _inspect(path: Path, source: str, root: Path, options: SandboxOptions) -> Interpreter | None:
    installation = inspect_installation(str(path), str(root))
    if installation is None:
        return None
    signs = read_signs(root, options.near, installation)
    runner = choose_runner(options.runner, signs)
    script = signs.django_script if runner.package == "django" else None
    has_runner = runner.package is None or runner.package in signs.installed
    python = Path(installation.executable)
    return Interpreter(python, source, installation, runner, script, has_runner)


def _checked(found: Interpreter) -> Interpreter:
    if objection := _objection(found):
        raise SandboxError(objection, "python")
    return found


def _objection(found: Interpreter) -> str | None:
    name, pytest = f"{found.path} ({found.source})", found.pytest_version
    if found.version < (3, 8):
        return f"{name} is older than Python 3.8."
    if not found.has_runner:
        return (
            f"{found.runner.package} is not installed for {name}. Install it there, or name "
            "another interpreter. If the project uses another test runner, set `runner`."
        )
    major = (pytest or "").partition(".")[0]
    if found.runner.package == "pytest" and major.isdigit() and int(major) < 7:
        return f"{name} has pytest {pytest}. Upgrade it to 7 or later."
    return None
