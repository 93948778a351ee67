"""What the old side of a change shares with the new one, and the test runner that it had."""

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.installation import inspect_installation
from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_sandbox.runner_signs import choose_runner, read_signs
from reflexion_sandbox.workspace.git import GitError, git


def built_since(old: Environment, base: str | None, read: Collection[str]) -> list[str]:
    """The files that git ignores, that tests could use, and that are no older than the base.

    Code and binary files count even if they are not among those `read`, as a database is not.
    """
    root, files = old.sandbox.root, old.project.files
    with suppress(GitError, OSError, ValueError):
        paths = b"".join(os.fsencode(path) + b"\0" for path in files)
        ignored = git(root, "check-ignore", "-z", "--stdin", given=paths).split(b"\0")[:-1]
        since = 0 if base else int(git(root, "log", "-1", "--format=%ct"))
        return [
            path
            for path in map(os.fsdecode, ignored)
            if (root / path).stat().st_mtime >= since
            if path in read
            or ("/." not in f"/{path}" and (path.endswith(".py") or b"\0" in files[path][:8000]))
        ]
    return []


def runner_of(old: Environment) -> str:
    """The name of the runner that would be chosen for this version of the project."""
    sandbox, files = old.sandbox, old.project.files
    installation = inspect_installation(str(sandbox.python), str(sandbox.root))
    if installation is None:
        return sandbox.runner.name
    with tempfile.TemporaryDirectory(prefix="reflexion-base-") as folder:
        top = Path(folder).resolve()
        for path in filter(may_show_the_runner, files):
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(files[path])
        near = sandbox.options.near and top / os.path.relpath(sandbox.options.near, sandbox.root)
        return choose_runner("auto", read_signs(top, near, installation)).name


def may_show_the_runner(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (*PYTEST_CONFIGURATION, "manage.py") or (name.endswith(".py") and "test" in path)
