"""File names as models write them, and the files that they mean."""

import re
from collections.abc import Collection

from reflexion_engine.agent.replies.edits import BadReply
from reflexion_engine.code.project import Project
from reflexion_engine.workspace.scope import leaves_workspace

_SUFFIX = r"(?:pyi?|pyx|toml|ini|cfg|json|ya?ml|txt|md|rst|csv|html?|xml|sql|j2|jinja2?|pth|sh)"
_LABEL = r"(?:(?:new |updated? |fixed )?(?:file(?: ?name| ?path)?|path)\W{0,3}[:=][\s*`\"']*)?"
_TITLE = re.compile(
    rf"(?:\d+\. )?[\s#*`\"'<\[=>-]*{_LABEL}"
    rf"((?:[A-Za-z]:)?(?:[^\s`*\"'<>]*/[^`*\"'<>:,]*?)?[^\s`*\"'<>:,(]*\.{_SUFFIX}|[\w.~-]*(?:/[\w.-]+)+)"
    r"(?::[\d-]+)?[\s*`\"'>\]:=-]*(?:\([^()]*\)[\s*:]*)?",
    re.IGNORECASE,
)
_NEW_FILE = re.compile(r"\w[\w .-]*\.\w+")
_PRETEND_FOLDER = re.compile(r"^[ab]/|^path/to/")
_LONGEST_TITLE = 240


def title_in(line: str) -> str | None:
    """The path, if the line is only a file's name with decoration."""
    line = " ".join(line.split())
    match = _TITLE.fullmatch(line) if len(line) <= _LONGEST_TITLE else None
    return match[1] if match else None


def normalise(name: str) -> str:
    path = re.sub(r"^(?:\./)+", "", name.strip().replace("\\", "/"))
    if leaves_workspace(path):
        raise BadReply(
            f"The path {name!r} is not inside the workspace. Give it relative to the root.",
            "refused",
        )
    return path


def files_named(name: str, files: Collection[str]) -> list[str]:
    """The files that a name may mean: itself, else those whose paths end with it."""
    path = normalise(name)
    if path not in files:
        path = _PRETEND_FOLDER.sub("", path)
    return [path] if path in files else sorted({f for f in files if f.endswith(f"/{path}")})


def new_file(project: Project, name: str) -> str:
    """Where a new file goes: `pkg/new.py` joins `src/pkg` if there is no `pkg`."""
    path = normalise(name)
    folder, _, base = path.rpartition("/")
    if folder and not any(file.startswith(f"{folder}/") for file in project.files):
        in_src = any(file.startswith(f"src/{folder}/") for file in project.files)
        path = f"src/{path}" if in_src else path
    parts = path.split("/")
    in_a_file = any("/".join(parts[:n]) in project.files for n in range(1, len(parts)))
    is_sane = _NEW_FILE.fullmatch(base) and all(re.fullmatch(r"[\w .-]{1,80}", p) for p in parts)
    if in_a_file or not is_sane or any(file.startswith(f"{path}/") for file in project.files):
        raise BadReply(f"No file can be created at {path}.")
    return path
