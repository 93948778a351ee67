"""Where settings come from. Later sources win: the project, the user's file, its table for this
project, the environment, then flags or the editor."""

import ntpath
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import user_config_file
from reflexion_engine.records import Task
from reflexion_engine.settings import JUDGING, Settings, setting_name
from reflexion_engine.source import decode_text, line_ending
from reflexion_engine.store.files import create_private
from reflexion_engine.workspace.difference import base_text, new_text, read_difference
from reflexion_engine.workspace.own_settings import (
    PROJECT_FILE,
    changes_settings_alone,
    judging_settings,
    project_file_of,
)
from reflexion_sandbox.project_setup import PARSERS, table_of
from reflexion_sandbox.worktrees import in_main_checkout
from reflexion_server.setting_values import FIELDS, setting_value, unknown_key

CONFIG_VERSION = 1
_PREFIX = "REFLEXION_"
_EDITOR = "the editor's settings"
_PROJECTS = "projects"
# People paste the section from a pyproject.toml or an editor's settings, heading included.
_HEADINGS = (("tool", "reflexion"), ("reflexion",))
_ADDING_UP = ("pass_env", "expose_paths", "known_failures", "services")
"""Lists to which the user's table for one project adds."""


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    sources: Mapping[str, str]
    """For each setting that is not at its default, where it came from."""
    warnings: tuple[str, ...]


def load_settings(
    root: Path,
    overrides: Mapping[str, object] | None = None,
    source: str = _EDITOR,
    change: Task | None = None,
) -> LoadedSettings:
    """The settings from every source.

    `change` is the task of a `verify`, which must not choose its own judge.
    """
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    warnings: list[str] = []

    project_file = root / PROJECT_FILE
    if change and change.staged:
        text = decode_text(new_text(change, project_file_of(change.project)) or b"")
    else:
        text = _read(project_file)
    project_table = _project_table(text, project_file)
    if change:
        project_table = _as_at_the_base(project_table, change)
    if project_table.pop(_PROJECTS, None) is not None:
        warnings.append(
            f"Ignored `projects` in pyproject.toml: it belongs in {user_config_file()}."
        )
    for name, value in _checked(project_table, str(project_file)):
        if refusal := _beyond_a_project(name, value):
            warnings.append(
                f"Ignored `{name}` in pyproject.toml: a project cannot {refusal} it. "
                f"Set it in {user_config_file()} if you want it."
            )
        elif name not in PARSERS:  # The sandbox reads those from the tree of each run.
            values[name], sources[name] = value, str(project_file)

    own_origin = f"this project's table in {user_config_file()}"
    granted: dict[str, Any] = {}
    # A linked worktree is the same project as its main checkout.
    for folder in filter(None, (in_main_checkout(root), root)):
        general, own = _user_tables(folder)
        granted |= {name: _added(name, granted, value) for name, value in _checked(own, own_origin)}
    layers: list[tuple[Mapping[str, object], str]] = [(general, str(user_config_file()))]
    layers.append((granted, own_origin))
    for name in FIELDS:
        variable = _PREFIX + name.upper()
        layers.append(({name: os.environ.get(variable)}, variable))
    overrides = overrides or {}
    judging = [key for key, value in overrides.items() if value and setting_name(key) in JUDGING]
    if change and judging and source == _EDITOR and (path := _changed_editor_file(change)):
        warnings.append(f"The change edits {path}, so the editor's settings do not judge it.")
        overrides = {key: value for key, value in overrides.items() if key not in judging}
    layers.append((overrides, source))
    for table, origin in layers:
        for name, value in _checked(table, origin):
            if name == "known_failures" or (name in granted and name in _ADDING_UP):
                value = _added(name, values, value)
            elif name in granted and origin == _EDITOR:
                continue  # An editor's settings are for all projects, so the narrower choice holds.
            values[name], sources[name] = value, origin
    return LoadedSettings(Settings(**values), sources, tuple(warnings))


def _as_at_the_base(table: dict[str, Any], task: Task) -> dict[str, Any]:
    """The project's table, with the base's values for the settings that narrow or excuse."""
    file = project_file_of(task.project)
    at_base = judging_settings(base_text(task, file))
    own = {setting_name(key): value for key, value in table.items()}
    if at_base == {name: value for name, value in own.items() if name in JUDGING}:
        return table
    # Check it now, or a mistake would show only once it is the base.
    dict(_checked(table, str(task.root / file)))
    difference = read_difference(task, Settings(), {}, Event())
    if difference.is_first or changes_settings_alone(difference.change, task.project):
        return own | judging_settings(difference.change.data(file)[1])
    return {name: value for name, value in own.items() if name not in JUDGING} | at_base


def _changed_editor_file(task: Task) -> str | None:
    """A changed file that may hold an editor's settings for us, as .vscode/settings.json does."""
    for path, file in read_difference(task, Settings(), {}, Event()).change.after.items():
        is_an_editors = path.startswith(".") or path.endswith(".code-workspace")
        if is_an_editors and file and b"reflexion" in file.data:
            return path
    return None


def save_user_settings(values: Mapping[str, object], project: Path | None = None) -> None:
    """Write to the user's file, for one project if given, and keep its comments and layout.

    None removes a setting. Raises CannotRun.
    """
    import tomlkit

    path = user_config_file()
    checked = dict(_checked(values, "The new settings"))
    _user_tables(project)  # A faulty file is for the user to mend, not for us to rewrite.
    text = _read(path)
    _refuse_lost_characters(text, path)
    document = tomlkit.parse(_with_newlines(text))
    table: Any = next(filter(_is_table, (_under(document, *h) for h in _HEADINGS)), document)
    if project:
        holder = document if _PROJECTS in document else table
        projects = holder.setdefault(_PROJECTS, tomlkit.table(is_super_table=True))
        keys = [key for key in projects if _names_folder(key, project)]
        table = projects.setdefault(keys[-1] if keys else os.path.realpath(project), {})
    for name in map(setting_name, values):
        key = next((key for key in table if setting_name(key) == name), name)
        if name == "services" and name in checked:
            table[key] = list(map(table_of, checked[name]))
        elif name in checked:
            table[key] = checked[name]
        else:
            table.pop(key, None)
    try:
        _replace(path, document.as_string().replace("\n", line_ending(text)).encode())
    except (OSError, UnicodeError) as error:
        raise CannotRun(f"Cannot write {path} ({error}). Check it, or edit it by hand.") from None


def grant(root: Path, **settings: object) -> None:
    """Save settings for one project. A list adds to the one that the project already has."""
    held = dict(_checked(_user_tables(root)[1], str(user_config_file())))
    granted = _checked(settings, "The grant")
    save_user_settings({name: _added(name, held, value) for name, value in granted}, root)


def _added(name: str, values: Mapping[str, Any], value: Any) -> Any:
    return tuple(dict.fromkeys(values.get(name, ()) + value)) if name in _ADDING_UP else value


def _replace(path: Path, content: bytes) -> None:
    """Write a file whole or not at all. A link, as into a repository of dotfiles, stays a link."""
    real = Path(os.path.realpath(path))
    temporary = real.with_name(f"{real.name}.{os.urandom(4).hex()}.tmp")
    try:
        create_private(temporary, content, durable=True)
        if real.exists():
            if not os.access(real, os.W_OK):
                raise PermissionError("it is read-only")
            temporary.chmod(real.stat().st_mode)
        temporary.replace(real)
    finally:
        temporary.unlink(missing_ok=True)


def _checked(table: Mapping[str, object], source: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if setting_name(key) not in FIELDS:
            raise CannotRun(unknown_key(key, source))
        if value is not None and value != "":
            yield setting_name(key), setting_value(key, value, source)


def _beyond_a_project(name: str, value: Any) -> str | None:
    field = FIELDS[name]
    if value == field.default:
        return None
    if field.metadata["project"] == "never":
        return "choose"
    if field.metadata["project"] == "lower" and value > field.default:
        return "raise"
    return None


def _project_table(text: str, path: Path) -> dict[str, Any]:
    # A pyproject.toml that does not mention us is for pytest to judge, broken or not.
    if "reflexion" not in text:
        return {}
    return _settings_table(_under(_parse(text, path), "tool", "reflexion") or {}, path)


def _user_tables(root: Path | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The user's settings for all projects, and those for this one."""
    path = user_config_file()
    table = _parse(_read(path), path)
    for heading in _HEADINGS:
        if isinstance(section := _under(table, *heading), dict):
            del table[heading[0]]
            table |= section
    projects = table.pop(_PROJECTS, {})
    own: dict[str, Any] = {}
    for key, settings in projects.items() if _is_table(projects) else [("", None)]:
        folder = os.path.expanduser(key)
        # One file may serve several systems, so another system's path is no mistake.
        if not isinstance(settings, dict) or not (folder.startswith("/") or ntpath.isabs(folder)):
            raise CannotRun(
                f"{path}: each table under `projects` is named by a project's absolute path, "
                f'in quotes, not by {key!r}. Write it as [projects."/absolute/root"].'
            )
        if root and _names_folder(key, root):
            own |= settings
    return _settings_table(table, path), own


def _names_folder(key: str, root: Path) -> bool:
    """Whether the key names the root itself, by any spelling or link."""
    folder = os.path.expanduser(key)
    try:
        return os.path.isabs(folder) and os.path.samefile(folder, root)
    except (OSError, ValueError):
        return False


def _is_table(value: object) -> bool:
    return isinstance(value, dict)


def _settings_table(table: object, path: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise CannotRun(f"{path}: `tool.reflexion` must be a table. Write it as [tool.reflexion].")
    version = table.pop("version", CONFIG_VERSION)
    if version != CONFIG_VERSION:
        raise CannotRun(
            f"{path}: `version` is {version!r}, and this release reads version {CONFIG_VERSION}. "
            "Upgrade reflexion-lsp, or remove the line."
        )
    return table


def _under(table: object, *keys: str) -> object:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    return decode_text(data)


def _refuse_lost_characters(text: str, path: Path) -> None:
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise CannotRun(f"{path} holds characters that are not UTF-8. Save it as UTF-8.")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(_with_newlines(text))
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} is not valid TOML: {error}. Correct that line.") from None
    _refuse_lost_characters(str(table), path)  # In a comment they do no harm.
    return table
