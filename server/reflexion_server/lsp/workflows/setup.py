"""Guided set-up: choosing a model, and granting a project what its tests lack.

The server asks and the client only draws, so every editor gets the same steps.
"""

import asyncio
import json
import os
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import user_config_file
from reflexion_engine.models.metered import try_model
from reflexion_engine.models.providers import OWN_KEY_VARIABLE, SUGGESTED, provider_of
from reflexion_engine.settings import COMMAND_MODEL, EDITOR_MODEL, NO_MODEL, Settings
from reflexion_engine.store.codec import decode
from reflexion_engine.time_limits import ANSWER_SECONDS, GLANCE_SECONDS
from reflexion_sandbox.errors import Cancelled
from reflexion_server.config import LoadedSettings, grant, save_user_settings
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job, Jobs
from reflexion_server.lsp.runs.target import Target
from reflexion_server.lsp.workflows.known_models import Choice, KnownModels
from reflexion_server.setting_values import setting_value

_MOST_EARLIER_SHOWN = 5
_TITLE = "Reflexion: Choose Model"
_OLLAMA = "http://127.0.0.1:11434"
_PROVIDERS = {
    "Anthropic": "anthropic/",
    "OpenAI, or a server like it": "openai/",
    "Google Gemini": "gemini/",
    "OpenRouter": "openrouter/",
    "Another provider": "",
}


@dataclass(frozen=True)
class _Option:
    label: str
    detail: str
    choice: Choice
    is_provider: bool = False
    """Whether the choice holds only the start of the model's name. The rest is asked for."""


def use_key(key: object) -> None:
    """Sets or clears the API key. The engine reads it at each call, so no restart is needed."""
    if isinstance(key, str) and key and "\0" not in key:
        os.environ[OWN_KEY_VARIABLE] = key
    else:
        os.environ.pop(OWN_KEY_VARIABLE, None)


@dataclass
class Setup:
    editor: Editor
    engine: Engine
    jobs: Jobs
    _failed: Choice | None = None
    """The last choice that failed. It is offered again, or a retry would send the key elsewhere."""
    _known: KnownModels = KnownModels()

    async def choose_model(self, root: Path) -> bool:
        """Lets the user choose a model, and says whether it answers. Raises CannotRun."""
        # While a model is on trial, the key in force is its key.
        for trial in [job for job in self.jobs.active if job.kind == "model"]:
            trial.stop()
            await trial.wait()
        loaded = await self.editor.workspace.load_settings(root)
        settings = loaded.settings
        current = Choice(settings.model, settings.api_base, os.environ.get(OWN_KEY_VARIABLE))
        self._known = (await self._stored_models()).including(current)
        options = await self._options(current)
        index = await self.editor.client.pick(_TITLE, [(it.label, it.detail) for it in options])
        if index is None:
            return False
        choice: Choice | None = options[index].choice
        if options[index].is_provider:
            choice = await self._ask_details(options[index].choice.model, current)
        if choice is None:
            return False
        self._check_nothing_overrides(choice, loaded)
        if choice.destination:
            choice = replace(choice, key=choice.key or self._known.key_for(choice))
        elif not _has_role_elsewhere(current, settings):
            # This model uses neither, so they stay for the way back.
            address = current.api_base if loaded.sources.get("api_base") == self._store else None
            choice = replace(choice, api_base=address, key=current.key)
        job = self.jobs.start("model", Target(root), partial(self._adopt, choice, settings))
        return (await job.wait()).status == "passed" and choice.model != NO_MODEL

    async def allow(self, run: FixRun | None) -> bool:
        """Offer to grant what the run lacked, and say whether the user did. Raises CannotRun."""
        services = remedies.services(run.outcome, run.settings) if run and run.outcome else []
        grants = remedies.grants(run.outcome, run.settings) if run and run.outcome else []
        if not (run and (services or grants)):
            raise CannotRun("The last run did not say that its tests lack anything.")
        root = run.target.root
        choices: dict[str, dict[str, object]] = {
            f"Give its tests a throwaway {it.kind} on port {it.port}": {"services": [it]}
            for it in services
        }
        for each in grants:
            choices[f"Let its tests {each}"] = {each.setting: list(each.entries) or True}
        items = [(label, f"Stored in {user_config_file()}") for label in choices]
        title = f"Reflexion: allow for {root.name} only? Patches under test get it too."
        index = await self.editor.client.pick(title, [*items, ("Don't allow", "")])
        if index is None or index == len(items):
            return False
        grant(root, **choices[items[index][0]])
        self.editor.workspace.forget_settings()
        return True

    @property
    def _store(self) -> str:
        """Where a choice is kept, as `LoadedSettings.sources` names it."""
        in_editor = self.editor.client.can.settings
        return "the editor's settings" if in_editor else str(user_config_file())

    async def _stored_models(self) -> KnownModels:
        if not self.editor.client.can.keys:
            return self._known
        answer = await self.editor.client.ask("reflexion/earlierModels", {}, ANSWER_SECONDS)
        try:
            return decode(KnownModels, {"choices": answer})
        except ValueError:
            raise CannotRun("The editor could not read its stored keys. Try again.") from None

    async def _options(self, current: Choice) -> list[_Option]:
        uses_ollama = provider_of(current.model) == "ollama" and current.api_base
        ollama = uses_ollama or os.environ.get("OLLAMA_API_BASE") or _OLLAMA
        lent, names = await asyncio.gather(
            self.editor.models.available(), asyncio.to_thread(_ollama_models, ollama)
        )
        local = [Choice(f"ollama_chat/{name}", ollama) for name in names]
        earlier = [it for it in self._known.with_provider if not any(map(it.is_same_model, local))]
        options = [
            _Option(
                model.name,
                f"This editor's model, from {model.vendor}. No key is needed.",
                Choice(EDITOR_MODEL, editor_model=model.id),
            )
            for model in lent
        ]
        options += [_Option(it.model.partition("/")[2], f"Ollama at {ollama}", it) for it in local]
        options += [
            _Option(it.model, f"At {it.api_base or 'its usual address'}", replace(it, key=None))
            for it in earlier[:_MOST_EARLIER_SHOWN]
        ]
        if current.model == COMMAND_MODEL:
            options.append(_Option("Your program", "From your settings", Choice(COMMAND_MODEL)))
        options += [
            _Option(f"{name}…", "With your key", Choice(prefix), is_provider=True)
            for name, prefix in _PROVIDERS.items()
        ]
        options.append(_Option("No model", "Rules and search only", Choice(NO_MODEL)))
        in_use = [None, *(model.id for model in lent if model.chosen or len(lent) == 1)]
        return [
            replace(it, label=f"{it.label} (current)")
            if it.choice.is_same_model(current) and it.choice.editor_model in in_use
            else it
            for it in options
        ]

    async def _ask_details(self, prefix: str, current: Choice) -> Choice | None:
        ask, provider = partial(self.editor.client.input, _TITLE), prefix.rstrip("/")
        past = [*filter(None, [self._failed]), *self._known.with_provider]
        models = (it.model for it in past if it.destination and _prefix_of(it.model) == prefix)
        suggested = next(models, SUGGESTED.get(provider, ""))
        form = "as its provider spells it" if prefix else "as provider/name"
        name = await ask(f"The model's name, {form}.", suggested.removeprefix(prefix))
        if not name:
            return None
        model = prefix + name.removeprefix(prefix)
        addresses = (it.api_base for it in past if provider_of(it.model) == provider_of(model))
        unused_address = None if current.destination or past else current.api_base
        address = await self._ask_address(next(addresses, unused_address) or "")
        if address is None:
            return None
        choice = Choice(model, address or None)
        kept = self._known.key_for(choice) or self._known.unused_key
        otherwise = "to use the stored one" if kept else "if it needs none from you"
        key = await ask(f"The API key, or nothing {otherwise}.", secret=True)
        return None if key is None else replace(choice, key=key or kept)

    async def _ask_address(self, suggested: str) -> str | None:
        prompt = "The server's address, or nothing for the provider's own."
        while address := await self.editor.client.input(_TITLE, prompt, suggested):
            try:
                return str(setting_value("api_base", address, _TITLE))
            except CannotRun:
                prompt = "The server's address, starting with http:// or https://."
                suggested = address
        return address

    def _check_nothing_overrides(self, choice: Choice, loaded: LoadedSettings) -> None:
        """Raises if another source outranks the choice, so no key goes to an old address."""
        stores_itself = self.editor.client.can.settings
        wanted = {"model": choice.model, "actor_model": None}
        if choice.destination:
            wanted["api_base"] = choice.api_base
        for name, value in wanted.items():
            source = loaded.sources.get(name)
            outranked = stores_itself and value and not str(source).startswith("this project")
            replaced = name != "actor_model" and (source == self._store or outranked)
            if source and not replaced and getattr(loaded.settings, name) != value:
                raise CannotRun(
                    f"`{name}` is set in {source}, which would override this choice. "
                    "Change or remove it there."
                )

    async def _adopt(self, choice: Choice, settings: Settings, job: Job) -> Ending:
        """Tries the choice, and stores it if the model answers. Otherwise the old key stays."""
        client, old_key = self.editor.client, os.environ.get(OWN_KEY_VARIABLE)
        known = self._known.including(choice)
        stored = asdict(choice)
        if client.can.keys:  # Only such a client knows that this field holds secrets.
            stored["earlier"] = list(map(asdict, known.choices))
        job.report(f"Trying {choice.model}")
        use_key(choice.key)
        self.editor.models.on_trial = choice.editor_model
        try:
            if choice.model != NO_MODEL:
                tried = Settings(
                    model=choice.model,
                    api_base=choice.api_base,
                    model_command=settings.model_command,
                    context_window=settings.context_window,
                )
                models = self.engine.session.client()
                await self.engine.call(lambda: try_model(models, tried, job.cancel))
            if not client.can.settings:
                save_user_settings({"model": choice.model, "api_base": choice.api_base})
            elif not await client.ask("reflexion/storeModel", stored, None):
                raise CannotRun("The editor could not store the choice. Check its settings file.")
        except (CannotRun, Cancelled) as error:
            use_key(old_key)
            if isinstance(error, Cancelled):
                return CANCELLED
            self._failed = replace(choice, key=None)
            client.log(str(error))
            message = remedies.worded(error.finding, client.can)
            return Ending("cannot_run", message, "error", ("chooseModel",))
        finally:
            self.editor.models.on_trial = None
        self.editor.workspace.forget_settings()
        self._failed, self._known = None, known
        where = f" at {choice.api_base}" if choice.destination and choice.api_base else ""
        message = f"{choice.editor_model or choice.model}{where} answers, and is now the model."
        message = "No model is used." if choice.model == NO_MODEL else message
        if choice.key not in (None, old_key) and not client.can.settings:
            message += " The key lasts until the editor exits."
            message += f" To keep it, export {OWN_KEY_VARIABLE}."
        return Ending("passed", message)


def _prefix_of(model: str) -> str:
    """The entry of `_PROVIDERS` that a model comes under."""
    prefix = f"{provider_of(model)}/"
    return prefix if prefix in _PROVIDERS.values() else ""


def _has_role_elsewhere(current: Choice, settings: Settings) -> bool:
    """Whether a role's provider would inherit the key and address if the main model needed none."""
    roles = filter(None, (settings.evaluator_model, settings.reflector_model))
    others = {provider_of(model) for model in roles} - {"", provider_of(current.model)}
    return bool(current.destination and others)


def _ollama_models(address: str) -> list[str]:
    """The models of the Ollama at this address, or none if none answers."""
    from http.client import HTTPException
    from urllib.request import ProxyHandler, build_opener

    try:
        opener = build_opener(ProxyHandler({}))
        with opener.open(f"{address.rstrip('/')}/api/tags", timeout=GLANCE_SECONDS) as answer:
            return [str(model["name"]) for model in json.load(answer)["models"]]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return []
