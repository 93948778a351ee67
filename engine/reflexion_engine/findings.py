"""What the user is told: a cause, and typed remedies.

Front ends act on the remedies and never on the words. This module words them for the terminal and
for JSON; the language server words them for editors.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self, assert_never

from reflexion_engine.settings import Settings
from reflexion_sandbox.project_setup import Service, table_of

SettingValue = bool | int | str | tuple[str, ...]

_SETTINGS_WITH_A_FLAG = ("timeout", "max_trials", "max_cost", "max_tokens", "max_calls", "python")
PURPOSES = {
    "fix": "To mend the code",
    "update-tests": "To update the tests",
    "verify": "To judge the change",
    "doctor": "For the details",
}
_PROJECT_RIGHTS = {field.name: field.metadata["project"] for field in fields(Settings)}


@dataclass(frozen=True)
class SetSetting:
    """Give a setting this value for one project. A grant is one that only the user may set."""

    root: str
    setting: str
    value: SettingValue

    @classmethod
    def of(cls, root: Path, setting: str, value: SettingValue) -> Self:
        return cls(os.path.realpath(root), setting, value)

    @property
    def project_may_set(self) -> bool:
        return bool(_PROJECT_RIGHTS.get(self.setting) == "set")

    @property
    def heading(self) -> str:
        """The project's table in the user's config file."""
        return f"[projects.{_toml(self.root)}]"

    @property
    def line(self) -> str:
        return f"{self.setting} = {_toml(self.value)}"


@dataclass(frozen=True)
class AddService:
    """Give the tests a throwaway server. It needs no grant, so it is offered before one."""

    service: Service

    @property
    def lines(self) -> list[str]:
        values = (f"{key} = {_toml(value)}" for key, value in table_of(self.service).items())
        return ["[[tool.reflexion.services]]", *values]


@dataclass(frozen=True)
class RaiseLimit:
    setting: str


@dataclass(frozen=True)
class CheckSetting:
    """Look at a setting whose right value only the user knows."""

    setting: str


@dataclass(frozen=True)
class NameModel:
    another: bool = False
    """A model is named already, and does not serve."""


@dataclass(frozen=True)
class EnterKey:
    variable: str


@dataclass(frozen=True)
class RunJob:
    """Run another of our jobs instead."""

    job: Literal["fix", "update-tests", "verify", "doctor"]


@dataclass(frozen=True)
class WithTests:
    """Run the same fix again, and let its patch port the tests too."""


@dataclass(frozen=True)
class InTerminal:
    """Advice that names a flag or a shell command, which an editor leaves out."""

    text: str


_Step = RaiseLimit | CheckSetting | NameModel | EnterKey | RunJob | WithTests | InTerminal
Remedy = SetSetting | AddService | _Step


@dataclass(frozen=True, eq=False, repr=False)
class Finding(str):
    """A cause and its remedies. As a string, it is the whole message as the terminal shows it.

    Formatting it into another string loses the remedies: use `within` or `joined`.
    """

    cause: str
    """Whole sentences, which name no flag, so that they suit every front end."""
    remedies: tuple[Remedy, ...] = ()

    def __new__(cls, cause: str, remedies: tuple[Remedy, ...] = ()) -> Self:
        return super().__new__(cls, " ".join(filter(None, (cause, advice(remedies)))))

    def __getnewargs__(self) -> tuple[str, tuple[Remedy, ...]]:  # type: ignore[override]
        return self.cause, self.remedies

    @classmethod
    def of(cls, text: str, *remedies: Remedy) -> "Finding":
        """A finding from plain text or another finding, with these remedies added."""
        text = getattr(text, "text", text)  # A doubt holds its finding.
        known = text if isinstance(text, Finding) else cls(str(text))
        return cls(known.cause, tuple(dict.fromkeys(known.remedies + remedies)))

    @classmethod
    def joined(cls, *texts: str) -> "Finding":
        """The causes one after another, and then all their remedies."""
        parts = [cls.of(text) for text in texts if text]
        cause = " ".join(part.cause for part in parts if part.cause)
        return cls.of(cause, *(remedy for part in parts for remedy in part.remedies))

    def within(self, opening: str) -> "Finding":
        """The finding with `opening` and a space before its cause."""
        return Finding.joined(opening, self)


def advice(remedies: Sequence[Remedy]) -> str:
    """The remedies as sentences for the terminal."""
    values = [remedy for remedy in remedies if isinstance(remedy, SetSetting)]
    services = [remedy for remedy in remedies if isinstance(remedy, AddService)]
    others = [_sentence(it) for it in remedies if not isinstance(it, SetSetting | AddService)]
    first = [_service_lines(services)] if services else []
    purpose = "To use your own server instead" if services else "To allow it for this project"
    return " ".join([*first, *([_lines_to_paste(values, purpose)] if values else []), *others])


def user_config_file() -> Path:
    if folder := os.environ.get("XDG_CONFIG_HOME"):
        return Path(folder, "reflexion", "config.toml")
    from platformdirs import user_config_path

    return user_config_path("reflexion", appauthor=False) / "config.toml"


def _sentence(remedy: _Step) -> str:
    match remedy:
        case RaiseLimit(setting):
            named = setting + _flag(setting) if _flag(setting) else f"`{setting}`"
            return f"Raise {named} to allow more."
        case CheckSetting(setting):
            return f"Check the `{setting}` setting{_flag(setting)}."
        case NameModel(another):
            return f"Name {'another' if another else 'a'} model with --model."
        case EnterKey(variable):
            return f"Put a valid key in {variable}."
        case RunJob(job):
            return f"{PURPOSES[job]}, run `reflexion {job}`."
        case WithTests():
            return "To let the patch port the tests too, pass --with-tests."
        case InTerminal(text):
            return text
    assert_never(remedy)


def _flag(setting: str) -> str:
    return f" (--{setting.replace('_', '-')})" if setting in _SETTINGS_WITH_A_FLAG else ""


def _lines_to_paste(values: Sequence[SetSetting], purpose_of_a_grant: str) -> str:
    """The settings as TOML to paste. The user's own file is first, since it applies at once."""
    lines = " and ".join(f"`{value.line}`" for value in values)
    own = f"put {lines} under `{values[0].heading}` in {user_config_file()}"
    if all(value.project_may_set for value in values):
        return f"For this project, {own}, or commit it under `[tool.reflexion]` in pyproject.toml."
    return f"{purpose_of_a_grant}, {own}."


def _service_lines(services: Sequence[AddService]) -> str:
    lines = ", ".join(f"`{line}`" for service in services for line in service.lines)
    return (
        f"For a throwaway server, which needs no grant, add these lines to pyproject.toml: {lines}."
    )


def _toml(value: SettingValue) -> str:
    """A value as TOML, which spells strings, booleans, numbers and lists as JSON does."""
    return json.dumps(value, ensure_ascii=False)
