"""Finds the programs of the built-in services: the system's, conda's or Homebrew's."""

import os
import re
import shutil
from glob import glob
from pathlib import Path

_PROGRAMS = {"postgres": ("postgres",), "redis": ("redis-server", "valkey-server")}
_HOMEBREW = "/home/linuxbrew/.linuxbrew"
# Packages leave the server off PATH, so that several versions can be installed.
_OFF_THE_PATH = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*")
INSTALLING = {
    "postgres": "PostgreSQL's server is not installed. Install the `postgresql` package",
    "redis": "Redis is not installed. Install the `redis-server` package (`redis` in Homebrew)",
}


def program_of(kind: str, python: str) -> str | None:
    """A service's program: beside the project's Python, else on PATH, else the newest elsewhere."""
    brewed = f"{os.environ.get('HOMEBREW_PREFIX', _HOMEBREW)}/opt/postgresql*/bin"
    others = [folder for pattern in (*_OFF_THE_PATH, brewed) for folder in glob(pattern)]
    others.sort(key=lambda folder: [*map(int, re.findall(r"\d+", folder))], reverse=True)
    folders = (os.path.dirname(python), *filter(os.path.isabs, os.get_exec_path()), *others)
    for name in _PROGRAMS[kind]:
        if found := shutil.which(name, path=os.pathsep.join(folders)):
            # `initdb` lies beside the real file. Redis goes by the name that it is called by.
            return os.path.realpath(found) if kind == "postgres" else found
    return None


def folders_of(program: str) -> list[str]:
    """The folders that the program needs. Never `var`, where a server keeps its data."""
    real = Path(os.path.realpath(program))
    if real.is_relative_to("/usr"):
        return []
    cellar = next((folder for folder in real.parents if folder.name == "Cellar"), None)
    prefix, parts = real.parent.parent, ["bin", "lib", "lib64", "share/postgresql"]
    if cellar:
        prefix, parts = cellar.parent, ["Cellar", "opt", "lib", "share"]
    elif (prefix / "conda-meta").is_dir() or (prefix / "share/postgres.bki").is_file():
        parts.append("share")
    return [str(path) for path in (real, *(prefix / part for part in parts)) if path.exists()]
