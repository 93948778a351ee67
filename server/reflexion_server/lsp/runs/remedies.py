"""The engine's remedies in the editor's terms: its names for settings, and buttons that cure.

Remedies name their settings, and those names never change, so they are what is looked for.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from reflexion_engine.records import Outcome
from reflexion_engine.settings import Settings, setting_name
from reflexion_server.lsp.editor.client import Abilities
from reflexion_server.lsp.editor.messages import Button
from reflexion_server.setting_values import FIELDS

_LONGEST_MESSAGE = 240
_GRANTS = {
    "allow_network": "use the network and local services",
    "include_dotenv": "read its .env files",
    "pass_env": "see the variable {}",
    "expose_paths": "read {}",
}
_KEY = r"\b[A-Z][A-Z_]*_API_KEY\b"
_ABOUT_THE_MODEL = re.compile(
    rf"API key|{_KEY}|api_base|--model\b|\bmodel_command\b|\b[Tt]he (editor's )?model\b"
)
_GRANT_ADVICE = re.compile(r"To allow it for this project, put (.+?) under `.+?` in .+?\.toml\.")
_OTHER_WAYS = re.compile(r" \((?:or )?(?:REFLEXION_\w+(?:=\S+)?|--[\w-]+)\)")
_WAYS_TO_NAME_A_MODEL = re.compile(
    r"(?: with|:) `?--model(?: NAME)?`?(?:,? (?:or )?(?:REFLEXION_MODEL|the `model` setting))*"
)
_KEY_ADVICE = re.compile(rf"(?:Set|Check|Put the key in) [^.]*{_KEY}[^.]*\.")
_SERVER_WORDS = re.compile(r" \((HTTP \d+)?.{60,}\)(?=\.)")
_FLAG = re.compile(r"(?<![\w-])`?--([a-z-]+)(?: (\w+)`|`?)")
_SETTING = re.compile(
    r"`(\w+)(?= = |`)|(?<![\w./`])([a-z]+(?:_[a-z]+)+|(?<=Raise )timeout)\b(?![(/]|\.\w)"
)


@dataclass(frozen=True)
class Grant:
    setting: str
    value: str = ""
    """The entry to add, for a setting that is a list."""

    def __str__(self) -> str:
        return _GRANTS[self.setting].format(self.value)


def reworded(text: str, can: Abilities) -> str:
    """Without flags and variables, which a user in an editor has no way to give."""
    text = _OTHER_WAYS.sub("", text)
    choose = "Reflexion: Choose Model" if can.settings else ":Reflexion model"
    text = _WAYS_TO_NAME_A_MODEL.sub(
        f" with {choose if can.dialogs else 'the `model` setting'}", text
    )
    if can.dialogs:
        text = _GRANT_ADVICE.sub(_shorter_advice, text)
        text = _KEY_ADVICE.sub(f"Enter a key with {choose}.", text)
    if len(text) > _LONGEST_MESSAGE and _ABOUT_THE_MODEL.search(text):
        text = _SERVER_WORDS.sub(lambda found: f" ({found[1] or 'details in the log'})", text)

    def as_setting(flag: re.Match[str]) -> str:
        name = setting_name(flag[1])
        return f"`{name}{f' = {flag[2]}' if flag[2] else ''}`" if name in FIELDS else flag[0]

    def spelt(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return found[0].replace(name, editor_name(name)) if name in FIELDS else found[0]

    text = _FLAG.sub(as_setting, text)
    return _SETTING.sub(spelt, text) if can.settings else text


def _shorter_advice(advice: re.Match[str]) -> str:
    has_button = any(f"`{name} = " in advice[1] for name in _GRANTS)
    return "You can allow it for this project." if has_button else f"To allow it, set {advice[1]}."


def editor_name(setting: str) -> str:
    return "reflexion." + re.sub(r"_(.)", lambda letter: letter[1].upper(), setting)


def cures(outcome: Outcome, settings: Settings, can: Abilities) -> Iterator[Button]:
    if not can.dialogs:
        return
    if grants(outcome, settings):
        yield "allow"
    elif wants_model(outcome, settings):
        yield "chooseModel"


def wants_model(outcome: Outcome, settings: Settings) -> bool:
    reason = outcome.reason or ""
    if outcome.status == "cannot_run" and not outcome.needs_consent:
        named = settings.uses_model and settings.model_for("actor") in reason
        return named or bool(_ABOUT_THE_MODEL.search(reason))
    return (
        outcome.status in ("gave_up", "partial") and not settings.uses_model and "model" in reason
    )


def named_setting(text: str) -> str | None:
    """The last that the text names, as the remedy comes after the cause."""
    names = [found[1] or found[2] for found in _SETTING.finditer(_FLAG.sub(r"`\1`", text))]
    return next((name for name in reversed(names) if name in FIELDS), None)


def grants(outcome: Outcome, settings: Settings) -> list[Grant]:
    """What the run says that the tests lack. A test can fake such words, so always confirm."""
    found: list[Grant] = []
    for text in (outcome.reason or "", *outcome.warnings):
        for name, value in re.findall(r"`(\w+) = (true|\[.*?\])`", text):
            given = getattr(settings, name) if name in _GRANTS else True
            with suppress(ValueError):
                entries = [""] if value == "true" else map(str, json.loads(value))
                found += [
                    Grant(name, x) for x in entries if given is not True and x not in (given or ())
                ]
    return list(dict.fromkeys(found))
