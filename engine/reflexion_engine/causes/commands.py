"""The shell command with which the user can see a cause."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence

from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.installation import distributions
from reflexion_sandbox.paths import PYTEST_CONFIGURATION

_KEEP_THE_ORDER = {
    r"--randomly": "--randomly-dont-reorganize",
    r"--random-order": "--random-order-bucket=none",
    r"(?<![\w-])-n\W*(\d|auto|logical)|--numprocesses": "-n0",
}
"""For a plugin's option that the project uses, the one that runs tests in the given order."""


def command_for(
    environment: Environment, test: str, earlier: Sequence[str] = (), seed: int | None = None
) -> str:
    """A command, typed in the root, that runs the test after `earlier`, whose files only load."""
    sandbox = environment.sandbox
    folder = sandbox.start_folder
    files = [entry for entry in earlier if "::" not in entry]
    if sandbox.runner.name == "pytest":
        words = ["-m", "pytest", *sandbox.options.pytest_args]
        words += _options_for_order(environment) if earlier else []
        words += [_path_from(folder, entry) for entry in (*earlier, test)]
        words += [f"--deselect={file}" for file in files]
    else:
        words = ["-m", "unittest"]
        if script := sandbox.django_script:
            name = posixpath.basename(script)
            words = [name, "test"] if name == "manage.py" else [name]
        # Every module loads before any test runs, so a file can stand last.
        order = (*(entry for entry in earlier if entry not in files), test, *files)
        words += [_dotted(_path_from(folder, entry)) for entry in order]
    move = "" if folder == "." else f"cd {shlex.quote(_path_from('.', folder))} && "
    variable = "" if seed is None else f"PYTHONHASHSEED={seed} "
    return move + variable + shlex.join([str(sandbox.python), *words])


def _options_for_order(environment: Environment) -> list[str]:
    project, sandbox = environment.project, environment.sandbox
    paths = (path for path in project.files if posixpath.basename(path) in PYTEST_CONFIGURATION)
    texts = [project.source(path).text for path in paths]
    used = " ".join([*texts, *sandbox.options.pytest_args, os.environ.get("PYTEST_ADDOPTS", "")])
    options = [option for sign, option in _KEEP_THE_ORDER.items() if re.search(sign, used)]
    # This plugin shuffles unasked. Turning it off is an error only where its options are used.
    shuffles = any(it.name == "pytest_randomly" for it in distributions(sandbox.package_folders))
    return options + (["-p", "no:randomly"] if shuffles and "--randomly" not in used else [])


def _path_from(folder: str, node_id: str) -> str:
    path = posixpath.relpath(f"/{file_of(node_id)}", f"/{folder}")
    node_id = re.sub(r"\[#\d+\]$", "", node_id)  # A case that we have numbered.
    looks_like_an_option = path.startswith(("-", "@"))
    return ("./" if looks_like_an_option else "") + path + node_id.removeprefix(file_of(node_id))


def _dotted(node_id: str) -> str:
    path, *names = node_id.split("::")
    return ".".join([*path.removesuffix(".py").split("/"), *names])
