"""Loads the templates, the user's own first, and fits a prompt to its room."""

from collections.abc import Callable
from pathlib import Path

import jinja2
import jinja2.sandbox

from reflexion_engine.errors import CannotRun
from reflexion_engine.models.base import Prompt
from reflexion_engine.prompts.redact import Redactor
from reflexion_engine.records import Role
from reflexion_engine.settings import Settings

_LEAST_BRIEFING = 600


class Templates:
    def __init__(self, settings: Settings) -> None:
        folders = [Path(__file__).parent]
        if settings.prompts_dir:
            folders.insert(0, Path(settings.prompts_dir).expanduser())
            if not folders[0].is_dir():
                raise CannotRun(f"prompts_dir {folders[0]} is not a folder. Correct the setting.")
        self._jinja = jinja2.sandbox.SandboxedEnvironment(
            loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        english = settings.language.lower() in ("english", "en")
        self._jinja.globals["language"] = settings.language
        self._jinja.globals["in_language"] = "" if english else f" in {settings.language}"
        self.redactor = Redactor()

    def prompt(
        self, role: Role, room: int, briefing: Callable[[int], str], **values: object
    ) -> Prompt:
        """`briefing` is asked for as many characters as the rest of the prompt leaves."""
        rest = len(self._render(role, "", values).text)
        return self._render(role, briefing(max(room - rest, _LEAST_BRIEFING)), values)

    def _render(self, role: Role, briefing: str, values: dict[str, object]) -> Prompt:
        texts = []
        for name in ("system.txt", f"{role}.txt"):
            try:
                text = self._jinja.get_template(name).render(briefing=briefing, **values)
            except (jinja2.TemplateError, UnicodeError) as error:
                raise CannotRun(
                    f"The prompt template {name} is faulty: {error}. Correct it in prompts_dir."
                ) from None
            texts.append(self.redactor.hide(text.strip()))
        return Prompt(*texts)
