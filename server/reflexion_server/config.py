"""Where settings come from. Later sources win: the project, the user's file, the environment,
then flags or the editor."""

import codecs
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_engine.errors import CannotRun
from reflexion_engine.settings import Settings
from reflexion_server.setting_values import FIELDS, setting_name, setting_value, unknown_key

CONFIG_VERSION = 1
_PREFIX = "REFLEXION_"


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    sources: Mapping[str, str]
    """For each setting that is not at its default, where it came from."""
    warnings: tuple[str, ...]


def load_settings(
    root: Path, overrides: Mapping[str, object] | None = None, source: str = "the editor's settings"
) -> LoadedSettings:
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    warnings: list[str] = []

    project_file = root / "pyproject.toml"
    for name, value in _checked(_project_table(project_file), str(project_file)):
        if refusal := _beyond_a_project(name, value):
            warnings.append(
                f"Ignored `{name}` in pyproject.toml: a project cannot {refusal} it. "
                f"Set it in {user_config_file()} if you want it."
            )
        else:
            values[name], sources[name] = value, str(project_file)

    layers: list[tuple[Mapping[str, object], str]] = [(_user_table(), str(user_config_file()))]
    for name in FIELDS:
        variable = _PREFIX + name.upper()
        layers.append(({name: os.environ.get(variable)}, variable))
    layers.append((overrides or {}, source))
    for table, origin in layers:
        for name, value in _checked(table, origin):
            values[name], sources[name] = value, origin
    return LoadedSettings(Settings(**values), sources, tuple(warnings))


def user_config_file() -> Path:
    if folder := os.environ.get("XDG_CONFIG_HOME"):
        return Path(folder, "reflexion", "config.toml")
    from platformdirs import user_config_path

    return user_config_path("reflexion", appauthor=False) / "config.toml"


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


def _project_table(path: Path) -> Mapping[str, object]:
    text = _read(path)
    # A pyproject.toml that does not mention us is for pytest to judge, broken or not.
    if "reflexion" not in text:
        return {}
    return _settings_table(_under(_parse(text, path), "tool", "reflexion") or {}, path)


def _user_table() -> Mapping[str, object]:
    path = user_config_file()
    table = _parse(_read(path), path)
    # People paste the section from a pyproject.toml or an editor's settings, heading included.
    for heading in (("tool", "reflexion"), ("reflexion",)):
        if isinstance(section := _under(table, *heading), dict):
            del table[heading[0]]
            table |= section
    return _settings_table(table, path)


def _settings_table(table: object, path: Path) -> Mapping[str, object]:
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
    # Windows PowerShell's `>` writes UTF-16, and older Notepad the ANSI code page.
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} is not valid TOML: {error}. Correct that line.") from None
