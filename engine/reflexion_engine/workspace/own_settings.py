"""What a change does to the project's own settings for its judge."""

import tomllib
from pathlib import PurePosixPath
from typing import Any

from reflexion_engine.change import Change
from reflexion_engine.settings import JUDGING, setting_name
from reflexion_engine.source import decode_text

PROJECT_FILE = "pyproject.toml"


def judging_settings(project_file: bytes | None) -> dict[str, Any]:
    """The judging settings of a pyproject.toml, unchecked. A file that cannot be read has none."""
    tools = project_tables(project_file).get("tool")
    table = tools.get("reflexion") if isinstance(tools, dict) else None
    given = table.items() if isinstance(table, dict) else ()
    return {setting_name(key): value for key, value in given if setting_name(key) in JUDGING}


def project_file_of(project: str) -> str:
    """The path of the pyproject.toml in a folder of the root."""
    return PurePosixPath(project, PROJECT_FILE).as_posix()


def changed_settings(change: Change, project: str = ".") -> list[str]:
    """The names of the judging settings whose values the change alters."""
    old, new = map(judging_settings, change.data(project_file_of(project)))
    return [name for name in JUDGING if old.get(name) != new.get(name)]


def changes_settings_alone(change: Change, project: str) -> bool:
    old, new = map(project_tables, change.data(project_file_of(project)))
    for tables in (old, new):
        if isinstance(tools := tables.setdefault("tool", {}), dict):
            tools.pop("reflexion", None)
    return list(change.after) == [project_file_of(project)] and old == new


def project_tables(project_file: bytes | None) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(project_file or b"").replace("\r\n", "\n"))
    except tomllib.TOMLDecodeError:
        return {}
