"""pre-commit runs a hook in an environment of its own, which hides the user's."""

import os
from pathlib import Path


def leave_its_environment() -> None:
    """Puts `PATH` and `VIRTUAL_ENV` back as they were in the user's shell."""
    active = os.environ.get("VIRTUAL_ENV")
    if not active or "PRE_COMMIT" not in os.environ:
        return
    from reflexion_sandbox.interpreter import is_pre_commits

    if not is_pre_commits(Path(active)):
        return
    folders = [folder for folder in os.get_exec_path() if Path(folder).parent != Path(active)]
    os.environ["PATH"] = os.pathsep.join(folders)
    del os.environ["VIRTUAL_ENV"]
    # pre-commit overwrote the variable, but an activated environment still has the first Python.
    first = next((Path(folder).parent for folder in folders if _has_python(Path(folder))), None)
    if first and (first / "pyvenv.cfg").exists():
        os.environ["VIRTUAL_ENV"] = str(first)


def _has_python(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in ("python", "python.exe"))
