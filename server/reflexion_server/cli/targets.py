"""From paths as typed to the root and the node ids that the engine takes."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_server.cli.arguments import flag_settings
from reflexion_server.config import LoadedSettings, load_settings
from reflexion_server.roots import find_root


def project_root(given: str | None, tests: Sequence[str] = ()) -> Path:
    if given is None:
        first = Path(tests[0].partition("::")[0]) if tests else Path()
        return find_root(Path(os.path.abspath(first)) if os.path.exists(first) else Path.cwd())
    root = Path(os.path.abspath(os.path.expanduser(given)))
    if not root.is_dir():
        raise CannotRun(f"--root {given} is not a folder. Give the top folder of the project.")
    return root


def node_id(test: str, root: Path) -> str:
    """A typed test as a node id. Its path starts at the current folder, or else at the root."""
    file, separator, rest = test.partition("::")
    found = [path for path in (Path.cwd() / file, root / file) if os.path.exists(path)]
    if not found and (dotted := _from_dotted(test, root)):
        return dotted
    if not found:
        raise CannotRun(f"There is no file or folder {file}. Check the test's path.")
    for path in found:
        # The second form is for a root that is reached through a symlink.
        for inner, outer in ((Path(os.path.abspath(path)), root), (path.resolve(), root.resolve())):
            if inner.is_relative_to(outer):
                return inner.relative_to(outer).as_posix() + separator + rest
    raise CannotRun(f"{file} is outside the project {root}. Give --root a folder that holds it.")


def _from_dotted(name: str, root: Path) -> str | None:
    """The node id for a name such as `shop.tests.Prices.test_sale`, as unittest and Django use."""
    parts = name.split(".")
    if not all(map(str.isidentifier, parts)) or parts[-1] == "py":
        return None
    sites = (script.parent for script in sorted(root.glob("*/manage.py")))
    tops = (Path.cwd(), root, *sites, *(root / folder for folder in ("src", "tests", "test")))
    for count in range(len(parts), 0, -1):
        for top in tops:
            module, rest = top.joinpath(*parts[:count]), parts[count:]
            package = module / "__init__.py" if rest else module
            for path in (module.with_suffix(".py"), package):
                is_empty = path.name == "__init__.py" and path.exists() and not path.stat().st_size
                if path.exists() and not is_empty and path.is_relative_to(root):
                    return "::".join([path.relative_to(root).as_posix(), *rest])
    return None


def _typed_folder(root: Path, tests: Sequence[str]) -> str | None:
    """The current folder, if it holds the tests.

    Whoever types the command there runs them there.
    """
    here = Path.cwd()
    if here == root or not here.is_relative_to(root) or (here / "__init__.py").exists():
        return None
    named = [here / test.partition("::")[0] for test in tests if ".." not in test.split("/")]
    holds_tests = any(map(os.path.exists, named)) if tests else any(here.glob("test*"))
    return here.relative_to(root).as_posix() if holds_tests else None


def command_settings(options: Namespace, root: Path, change: Task | None = None) -> LoadedSettings:
    """The settings for a command.

    `change` is the task of a `verify`, whose verdict must not depend on the folder in which it was
    typed.
    """
    flags = flag_settings(options)
    python = flags.get("python")
    if isinstance(python, str) and os.path.dirname(python):
        # Not resolved: a virtual environment's python is a symlink out of it.
        typed = os.path.abspath(os.path.expanduser(python))
        flags["python"] = typed if os.path.exists(typed) else python
    loaded = load_settings(root, flags, "the command line", change)
    settings = loaded.settings
    # Paths in extra arguments start at the root.
    if change or settings.run_from or settings.pytest_args or settings.runner_args:
        return loaded
    folder = _typed_folder(root, getattr(options, "tests", ()))
    return replace(loaded, settings=replace(settings, run_from=folder))
