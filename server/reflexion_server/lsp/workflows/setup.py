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
from reflexion_engine.models.providers import SUGGESTED
from reflexion_engine.settings import NO_MODEL, Settings
from reflexion_engine.time_limits import GLANCE_SECONDS
from reflexion_sandbox.errors import Cancelled
from reflexion_server.config import LoadedSettings, grant, save_user_settings
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.ending import CANCELLED, Ending
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.jobs import Job, Jobs
from reflexion_server.lsp.runs.target import Target
from reflexion_server.setting_values import setting_value

_KEY_VARIABLE = "REFLEXION_API_KEY"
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
class Choice:
    model: str
    api_base: str | None = None
    key: str | None = None
    editor_model: str | None = None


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
        os.environ[_KEY_VARIABLE] = key
    else:
        os.environ.pop(_KEY_VARIABLE, None)


@dataclass
class Setup:
    editor: Editor
    engine: Engine
    jobs: Jobs
    _failed: Choice | None = None
    """The last choice that failed. It is offered again, or a retry would send the key elsewhere."""

    async def choose_model(self, root: Path) -> bool:
        """Let the user choose a model, and say whether it answers. Raises CannotRun."""
        client = self.editor.client
        loaded = await self.editor.workspace.load_settings(root)
        options = await self._options(loaded.settings)
        index = await client.pick(_TITLE, [(option.label, option.detail) for option in options])
        if index is None:
            return False
        choice: Choice | None = options[index].choice
        if options[index].is_provider:
            choice = await self._ask_details(options[index].choice.model, loaded.settings)
        if choice is None:
            return False
        if choice.key is None and choice.model not in (NO_MODEL, "editor"):
            # Pressing Enter keeps the key, as long as it goes where it went before.
            went = loaded.settings.model.partition("/")[0], loaded.settings.api_base
            if went == (choice.model.partition("/")[0], choice.api_base):
                choice = replace(choice, key=os.environ.get(_KEY_VARIABLE))
        self._check_nothing_overrides(choice, loaded)
        job = self.jobs.start("model", Target(root), partial(self._adopt, choice, loaded.settings))
        return (await job.wait()).status == "passed" and choice.model != NO_MODEL

    async def allow(self, run: FixRun | None) -> bool:
        """Offer to grant what the run lacked, and say whether the user did. Raises CannotRun."""
        services = remedies.services(run.outcome, run.settings) if run and run.outcome else []
        grants = remedies.grants(run.outcome, run.settings) if run and run.outcome else []
        if not (run and (services or grants)):
            raise CannotRun("The last fix did not say that its tests lack anything.")
        root = run.target.root
        choices: dict[str, dict[str, object]] = {
            f"Give its tests a throwaway {it.kind} on port {it.port}": {"services": [it]}
            for it in services
        }
        for each in grants:
            choices[f"Let its tests {each}"] = {each.setting: [each.value] if each.value else True}
        items = [(label, f"Stored in {user_config_file()}") for label in choices]
        title = f"Reflexion: allow for {root.name} only? Patches under test get it too."
        index = await self.editor.client.pick(title, [*items, ("Don't allow", "")])
        if index is None or index == len(items):
            return False
        grant(root, **choices[items[index][0]])
        self.editor.workspace.forget_settings()
        return True

    async def _options(self, settings: Settings) -> list[_Option]:
        uses_ollama = settings.model.startswith("ollama") and settings.api_base
        ollama = uses_ollama or os.environ.get("OLLAMA_API_BASE") or _OLLAMA
        own, local = await asyncio.gather(
            self.editor.models.available(), asyncio.to_thread(_ollama_models, ollama)
        )
        return [
            *(
                _Option(
                    model.name,
                    f"This editor's model, from {model.vendor}. No key is needed.",
                    Choice("editor", editor_model=model.id),
                )
                for model in own
            ),
            *(
                _Option(name, f"Ollama at {ollama}", Choice(f"ollama_chat/{name}", ollama))
                for name in local
            ),
            *(
                _Option(f"{name}…", "With your key", Choice(prefix), is_provider=True)
                for name, prefix in _PROVIDERS.items()
            ),
            _Option("No model", "Rules and search only", Choice(NO_MODEL)),
        ]

    async def _ask_details(self, prefix: str, settings: Settings) -> Choice | None:
        ask = partial(self.editor.client.input, _TITLE)
        last = self._failed or Choice(settings.model, settings.api_base)
        is_current = last.model.startswith(prefix) and bool(prefix or self._failed)
        form = "as its provider spells it" if prefix else "as provider/name"
        suggested = last.model if is_current else SUGGESTED.get(prefix.rstrip("/"), "")
        name = await ask(f"The model's name, {form}.", suggested.removeprefix(prefix))
        if not name:
            return None
        address = await self._ask_address((last.api_base or "") if is_current else "")
        if address is None:
            return None
        key = await ask("The API key, or nothing to keep the current one or use none.", secret=True)
        if key is None:
            return None
        return Choice(prefix + name.removeprefix(prefix), address or None, key or None)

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
        ours = "the editor's settings" if stores_itself else str(user_config_file())
        wanted = {"model": choice.model, "actor_model": None}
        if choice.model not in (NO_MODEL, "editor"):
            wanted["api_base"] = choice.api_base
        for name, value in wanted.items():
            source = loaded.sources.get(name)
            outranked = stores_itself and value and not str(source).startswith("this project")
            replaced = name != "actor_model" and (source == ours or outranked)
            if source and not replaced and getattr(loaded.settings, name) != value:
                raise CannotRun(
                    f"`{name}` is set in {source}, which would override this choice. "
                    "Change or remove it there."
                )

    async def _adopt(self, choice: Choice, settings: Settings, job: Job) -> Ending:
        """Tries the choice, and stores it if the model answers. Otherwise the old key stays."""
        client, old_key = self.editor.client, os.environ.get(_KEY_VARIABLE)
        job.report(f"Trying {choice.model}")
        use_key(choice.key)
        self.editor.models.on_trial = choice.editor_model
        try:
            if choice.model != NO_MODEL:
                tried = Settings(model=choice.model, api_base=choice.api_base)
                tried = replace(tried, context_window=settings.context_window)
                models = self.engine.session.client()
                await self.engine.call(lambda: try_model(models, tried, job.cancel))
            if not client.can.settings:
                save_user_settings({"model": choice.model, "api_base": choice.api_base})
            elif not await client.ask("reflexion/storeModel", asdict(choice), None):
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
        self._failed = None
        where = f" at {choice.api_base}" if choice.api_base else ""
        message = f"{choice.editor_model or choice.model}{where} answers, and is now the model."
        message = "No model is used." if choice.model == NO_MODEL else message
        if choice.key and not client.can.settings:
            message += f" The key lasts until the editor exits. To keep it, export {_KEY_VARIABLE}."
        return Ending("passed", message)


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
