"""File names as models write them, and the files that they mean."""

import re

from reflexion_engine.guards.scope import leaves_workspace
from reflexion_engine.project import Project
from reflexion_engine.replies.edits import BadReply

_SUFFIX = r"(?:pyi?|pyx|toml|ini|cfg|json|ya?ml|txt|md|rst|csv|html?|xml|sql|j2|jinja2?|pth|sh)"
_PATH = rf"(?:[A-Za-z]:)?[\w./\\~@+-]*\w\.{_SUFFIX}"
_MENTION = re.compile(rf"(?<![\w./\\~@+-])({_PATH})(?![\w(]|\.\w)")
_LABEL = r"(?:(?:new |updated? |fixed )?(?:file(?: ?name| ?path)?|path)\W{0,3}[:=][\s*`\"']*)?"
_TITLE = re.compile(
    rf"(?:\d+\. )?[\s#*`\"'<\[=>-]*{_LABEL}"
    rf"((?:[^\s`*\"'<>]*/[^`*\"'<>:,]*?)?[^\s`*\"'<>:,(]*\.{_SUFFIX}|[\w.~-]*(?:/[\w.-]+)+)"
    r"(?::[\d-]+)?[\s*`\"'>\]:=-]*(?:\([^()]*\)[\s*:]*)?",
    re.IGNORECASE,
)
_LONGEST_TITLE = 240


def title_in(line: str) -> str | None:
    """The path, if the line is only a file's name with decoration."""
    line = " ".join(line.split())
    match = _TITLE.fullmatch(line) if len(line) <= _LONGEST_TITLE else None
    return match[1] if match else None


def mention_in(line: str) -> str | None:
    """The path, if the line names exactly one."""
    found = set(_MENTION.findall(line[-2 * _LONGEST_TITLE :]))
    return found.pop() if len(found) == 1 else None


def normalise(name: str) -> str:
    path = re.sub(r"^(?:\./)+", "", name.strip().replace("\\", "/"))
    if leaves_workspace(path):
        raise BadReply(
            f"The path {name!r} is not inside the workspace. Give it relative to the root.",
            "refused",
        )
    return path


def existing_files(project: Project, name: str) -> list[str]:
    """The files that a name may mean: itself, else those whose paths share its whole ending."""
    path = normalise(name)
    for exact in (path, re.sub(r"^[ab]/|^path/to/", "", path)):
        if exact in project.files:
            return [exact]
    if longer := sorted(file for file in project.files if file.endswith(f"/{path}")):
        return longer
    shorter = [file for file in project.files if path.endswith(f"/{file}")]
    return [max(shorter, key=len)] if shorter else []


def namesakes(project: Project, name: str) -> list[str]:
    base = normalise(name).rpartition("/")[2]
    return sorted(file for file in project.files if file.rpartition("/")[2] == base)


def new_file(project: Project, name: str) -> str:
    """Where a new file goes: `pkg/new.py` joins `src/pkg` if that is the only `pkg`."""
    path = normalise(name)
    folder, _, base = path.rpartition("/")
    if folder and not any(file.startswith(f"{folder}/") for file in project.files):
        folders = {file.rpartition("/")[0] for file in project.python_files}
        homes = [home for home in folders if home == f"src/{folder}"]
        path = f"{homes[0]}/{base}" if homes else path
    parts = path.split("/")
    in_a_file = any("/".join(parts[:n]) in project.files for n in range(1, len(parts)))
    too_long = any(len(part.encode(errors="replace")) > 255 for part in parts)
    if in_a_file or too_long or any(file.startswith(f"{path}/") for file in project.files):
        raise BadReply(f"No file can be created at {path}.")
    return path
