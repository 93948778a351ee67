"""Remedies in the editor's terms: its names for settings, and the buttons that cure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import assert_never

from reflexion_engine.findings import (
    PURPOSES,
    AddService,
    CheckSetting,
    EnterKey,
    Finding,
    InTerminal,
    NameModel,
    RaiseLimit,
    Remedy,
    RunJob,
    SetSetting,
    WithTests,
    advice,
)
from reflexion_engine.records import Attempt, Doubt, Outcome, Rejected
from reflexion_engine.settings import Settings
from reflexion_sandbox.project_setup import Service
from reflexion_sandbox.secrets import clip
from reflexion_server.display.wording import some
from reflexion_server.lsp.editor.client import Abilities
from reflexion_server.lsp.editor.messages import Button

_LONGEST_MODEL_ERROR = 240
"""How much of a model's error to show. Editors cut a long message, and the remedy comes last."""
_MODEL_SETTINGS = ("model", "api_base", "model_command")
_GRANTS = {
    "allow_network": "use the network and local services",
    "include_dotenv": "read its .env files",
    "pass_env": "see the variable {}",
    "expose_paths": "read {}",
    "known_failures": "have known failures: {}",
}
_COMMANDS = {
    "model": ("Choose Model", ":Reflexion model", ""),
    "fix": ("Fix Failing Tests", ":Reflexion fix", "the command reflexion.fix"),
    "update-tests": (
        "Update Test at Cursor",
        ":Reflexion update",
        "the command reflexion.updateTests",
    ),
    "verify": ("Verify My Changes", ":Reflexion verify", "the command reflexion.verify"),
    "port": ("Fix and Port Tests", ":Reflexion port", "the command reflexion.portTests"),
    "doctor": ("", ":checkhealth reflexion", ""),
}


@dataclass(frozen=True)
class Grant:
    """One thing that the user may let a project's tests do."""

    setting: str
    entries: tuple[str, ...] = ()
    """What to add, for a setting that is a list."""

    def __str__(self) -> str:
        return _GRANTS[self.setting].format(some(self.entries))


def worded(text: str, can: Abilities) -> str:
    """A finding, without the flags and variables that a user in an editor has no way to give."""
    finding = Finding.of(text)
    cause = finding.cause
    if any(map(_is_about_the_model, finding.remedies)):
        cause = clip(cause, _LONGEST_MODEL_ERROR)
    sentences = dict.fromkeys(_sentence(remedy, can) for remedy in finding.remedies)
    return " ".join(filter(None, [cause, *sentences]))


def reworded(outcome: Outcome, can: Abilities) -> Outcome:
    """The outcome with every finding in the editor's terms."""

    def doubts(found: tuple[Doubt, ...]) -> tuple[Doubt, ...]:
        return tuple(replace(doubt, text=worded(doubt, can)) for doubt in found)

    def attempt(it: Attempt) -> Attempt:
        if not isinstance(it.verdict, Rejected):
            return it
        return replace(it, verdict=replace(it.verdict, reason=worded(it.verdict.reason, can)))

    return replace(
        outcome,
        reason=worded(outcome.reason or "", can),
        objections=doubts(outcome.objections),
        unknowns=doubts(outcome.unknowns),
        doubts=doubts(outcome.doubts),
        warnings=tuple(worded(text, can) for text in outcome.warnings),
        leads=tuple(replace(lead, doubts=doubts(lead.doubts)) for lead in outcome.leads),
        reflections=tuple(replace(it, text=worded(it.text, can)) for it in outcome.reflections),
        attempts=tuple(map(attempt, outcome.attempts)),
        causes=tuple(replace(it, text=worded(it.text, can), command=None) for it in outcome.causes),
    )


def cures(outcome: Outcome, settings: Settings, can: Abilities) -> Iterator[Button]:
    if WithTests() in _remedies(outcome):
        yield "portTests"
    if not can.dialogs:
        return
    if services(outcome, settings) or grants(outcome, settings):
        yield "allow"
    elif wants_model(outcome):
        yield "chooseModel"


def wants_model(outcome: Outcome) -> bool:
    return any(map(_is_about_the_model, Finding.of(outcome.reason or "").remedies))


def setting_to_open(text: str) -> str | None:
    for remedy in Finding.of(text).remedies:
        if isinstance(remedy, RaiseLimit | CheckSetting | SetSetting):
            return remedy.setting
    return None


def grants(outcome: Outcome, settings: Settings) -> list[Grant]:
    """What the tests lack and have not been granted. The user must confirm each one."""
    found: list[Grant] = []
    for remedy in _remedies(outcome):
        if isinstance(remedy, SetSetting) and remedy.setting in _GRANTS:
            given = getattr(settings, remedy.setting)
            if isinstance(remedy.value, tuple):
                new = tuple(entry for entry in remedy.value if entry not in given)
                # A known failure gives the tests nothing, so one answer serves for several.
                groups = [new] if remedy.setting == "known_failures" else [(it,) for it in new]
                found += [Grant(remedy.setting, group) for group in groups if group]
            elif not given:
                found.append(Grant(remedy.setting))
    return list(dict.fromkeys(found))


def services(outcome: Outcome, settings: Settings) -> list[Service]:
    """The throwaway servers that the tests lack, one for each port."""
    given = {service.port for service in settings.services}
    asked = (remedy.service for remedy in _remedies(outcome) if isinstance(remedy, AddService))
    return list({it.port: it for it in asked if it.port not in given}.values())


def _remedies(outcome: Outcome) -> tuple[Remedy, ...]:
    said = (outcome.reason or "", *outcome.unknowns, *outcome.doubts, *outcome.warnings)
    said += tuple(cause.text for cause in outcome.causes)
    return Finding.joined(*said).remedies


def _sentence(remedy: Remedy, can: Abilities) -> str:
    choose = _command("model", can)
    match remedy:
        case SetSetting(setting=setting) if setting in _GRANTS and can.dialogs:
            return "You can allow it for this project."
        case AddService(service) if can.dialogs:
            return f"Its tests can have a throwaway {service.kind}."
        case EnterKey() if can.dialogs:
            return f"Enter a key with {choose}."
        case SetSetting() | AddService() | EnterKey():
            return advice([remedy])
        case RunJob(job):
            return f"{PURPOSES[job]}, use {way}." if (way := _command(job, can)) else ""
        case WithTests():
            return f"To let the patch port the tests too, use {_command('port', can)}."
        case InTerminal():
            return ""
        case RaiseLimit(setting):
            return f"Raise `{_name(setting, can)}` to allow more."
        case CheckSetting(setting):
            return f"Check the `{_name(setting, can)}` setting."
        case NameModel(another):
            way = choose if can.dialogs else f"the `{_name('model', can)}` setting"
            return f"Name {'another' if another else 'a'} model with {way}."
    assert_never(remedy)


def _command(name: str, can: Abilities) -> str:
    """How the user starts a command: from VS Code's palette, in Neovim, or in any other client."""
    palette, neovim, other = _COMMANDS[name]
    if can.settings:
        return palette and f"Reflexion: {palette}"
    return neovim if can.dialogs else other


def _name(setting: str, can: Abilities) -> str:
    first, *others = setting.split("_")
    return f"reflexion.{first}{''.join(map(str.title, others))}" if can.settings else setting


def _is_about_the_model(remedy: Remedy) -> bool:
    if isinstance(remedy, CheckSetting):
        return remedy.setting in _MODEL_SETTINGS
    return isinstance(remedy, NameModel | EnterKey)
